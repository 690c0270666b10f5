"""What a metrics backend must accept."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class BehavioralMetrics(Protocol):
    """Only bounded names and derived numbers reach a sink: no id, signature or content."""

    def record_iterations(self, agent_role: str, task_name: str, iterations: int) -> None:
        """The model calls of a finished run."""

    def increment_response_type(self, agent_role: str, response_type: str) -> None:
        """What one model call did: `TOOL_CALLS` or `FINAL_ANSWER`."""

    def increment_tool_selection(self, agent_role: str, tool_name: str) -> None:
        """The model asked for a tool, whether or not it then ran."""

    def record_novelty_ratio(self, agent_role: str, task_name: str, ratio: float) -> None:
        """Distinct calls over all calls, of a finished run that made two or more."""

    def record_delegation_depth(self, agent_role: str, depth: int) -> None:
        """`agent_role` was handed work, this many levels below the root."""

    def increment_validation_outcome(self, gate: str, agent_role: str, outcome: str) -> None:
        """A guardrail, output repair or review decided."""


@runtime_checkable
class ToolMetrics(Protocol):
    """A sink that has this method as well is also told of executions."""

    def increment_tool_execution(self, agent_role: str, tool_name: str, outcome: str) -> None:
        """A tool ran: `ok`, `error`, or `unknown` where its end was not seen."""


class NoOpMetrics:
    """Accepts everything and does nothing. Subclass it to take only some of the metrics."""

    def record_iterations(self, agent_role: str, task_name: str, iterations: int) -> None: ...
    def increment_response_type(self, agent_role: str, response_type: str) -> None: ...
    def increment_tool_selection(self, agent_role: str, tool_name: str) -> None: ...
    def increment_tool_execution(self, agent_role: str, tool_name: str, outcome: str) -> None: ...
    def record_novelty_ratio(self, agent_role: str, task_name: str, ratio: float) -> None: ...
    def record_delegation_depth(self, agent_role: str, depth: int) -> None: ...
    def increment_validation_outcome(self, gate: str, agent_role: str, outcome: str) -> None: ...
