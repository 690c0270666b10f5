"""Writes what runs and gates did to the standard `logging` module."""

import json
import logging

from msgspec.structs import asdict

from gaitwatch._core.events import GuardrailEvaluated, Listener, OutputRepair, ReviewDecision
from gaitwatch._core.run import Run, iterations


class AuditListener(Listener):
    """Logs each run's start and end and each gate's decision, at INFO, to `gaitwatch.audit`.

    A record's `gaitwatch` attribute holds the same fields as a dict. A guardrail's reason and a
    reviewer's name are content, and are logged only with `content=True`.
    """

    def __init__(self, logger: logging.Logger | None = None, *, content: bool = False) -> None:
        self._logger = logger or logging.getLogger("gaitwatch.audit")
        self.wants_content = content

    def on_run_start(self, run: Run) -> None:
        self._log("run started", run_id=run.id, agent=run.agent, task=run.task, parent=run.parent)

    def on_run_end(self, run: Run) -> None:
        self._log(
            "run ended",
            run_id=run.id,
            agent=run.agent,
            status=run.status,
            iterations=iterations(run),
            calls=len(run.calls),
            duration_ms=run.duration_ms,
        )

    def on_guardrail(self, event: GuardrailEvaluated) -> None:
        self._log("guardrail evaluated", **asdict(event))

    def on_output_repair(self, event: OutputRepair) -> None:
        self._log("output repair", **asdict(event))

    def on_review(self, event: ReviewDecision) -> None:
        self._log("review decided", **asdict(event))

    def _log(self, event: str, **fields: object) -> None:
        if not self._logger.isEnabledFor(logging.INFO):
            return
        # Another listener may have asked for content.
        private = () if self.wants_content else ("reason", "reviewer")
        fields = {k: v for k, v in fields.items() if v is not None and k not in private}
        # As JSON, a value cannot forge a line of the log.
        text = " ".join(f"{k}={json.dumps(v, default=str)}" for k, v in fields.items())
        self._logger.info("%s: %s", event, text, extra={"gaitwatch": {"event": event, **fields}})
