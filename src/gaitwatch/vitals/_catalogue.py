"""The twelve vitals, defined once for the wire, the diagnosis and the reports."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from gaitwatch.vitals._observation import Observation


class Vital(NamedTuple):
    # The field of an observation.
    name: str
    # Its key in an upload.
    wire: str
    title: str
    kind: Literal["service", "operational"]
    # "rate" for a share of sessions.
    unit: Literal["rate", "count", "s", "ms", "usd"]
    # 1 if more is better, -1 if less is, 0 if neither.
    better: int

    @property
    def is_rate(self) -> bool:
        return self.unit == "rate"

    def known(self, observations: Iterable[Observation]) -> list[float]:
        """Its value in each session where it was observed."""
        values = (getattr(one, self.name) for one in observations)
        return [float(value) for value in values if value is not None]


VITALS = (
    Vital("abandonment", "abandonment_rate", "abandonment", "service", "rate", -1),
    Vital("gratitude", "gratitude_rate", "gratitude", "service", "rate", 1),
    Vital("frustration", "frustration_rate", "frustration", "service", "rate", -1),
    Vital("follow_up", "follow_up_48h_rate", "returns within 48 h", "service", "rate", -1),
    Vital("revisions", "revision_cycles", "revisions", "service", "count", -1),
    Vital("duration_s", "duration_s", "engaged time", "service", "s", 0),
    Vital("tokens", "tokens_per_session", "tokens", "operational", "count", -1),
    Vital("cost_usd", "cost_per_session_usd", "cost", "operational", "usd", -1),
    Vital(
        "first_response_ms", "first_response_latency_ms", "first response", "operational", "ms", -1
    ),
    Vital("wall_time_s", "total_wall_time_s", "wall time", "operational", "s", -1),
    Vital("llm_calls", "llm_calls_per_session", "model calls", "operational", "count", -1),
    Vital("tool_calls", "tool_calls_per_session", "tool calls", "operational", "count", -1),
)
BY_NAME = {vital.name: vital for vital in VITALS}
