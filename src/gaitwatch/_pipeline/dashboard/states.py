"""Whether each agent is steady or has changed. That takes a comparison, so it is kept."""

import dataclasses
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Literal, NamedTuple

from gaitwatch._core.containment import log
from gaitwatch._core.errors import InputError
from gaitwatch._drift.result import Comparison
from gaitwatch._drift.settings import Settings
from gaitwatch._pipeline.dashboard import comparisons
from gaitwatch._pipeline.dashboard.periods import Agent, period_of
from gaitwatch._pipeline.dashboard.sides import latest_against_earlier, sides_of
from gaitwatch._pipeline.dashboard.versions import marks_by_agent
from gaitwatch._pipeline.stores import Stores
from gaitwatch._pipeline.watching import Ledger, read_ledger
from gaitwatch._readers.format import Options

# Stricter than a single comparison's, since an overview is looked at often and for many agents.
ALPHA = 0.01

_PATIENCE_S = 2.0
_QUICK_S = 1.0
# A slow comparison may take up one part in this many of the time.
_REST = 20


class State(NamedTuple):
    kind: Literal["steady", "changed", "too little data", "checking", "unknown"]
    # What was compared, or why nothing was.
    about: str = ""
    # The parameters of the page with the comparison.
    asked: dict[str, str] | None = None
    comparison: Comparison | None = None


_KINDS: dict[str, Literal["steady", "changed", "too little data"]] = {
    "no_drift": "steady",
    "drift": "changed",
    "not_enough_data": "too little data",
}


@dataclass
class _Kept:
    state: State = State("checking")  # noqa: RUF009
    # What the agent's runs and alerts were when it was asked for.
    version: object = None
    fresh_until: float = 0
    is_quick: bool = True
    work: Future[None] | None = None


class Dashboard:
    """What the pages of one server share."""

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        reading: Options,
        repo: Path,
        notice: str | None = None,
    ) -> None:
        self.folder, self.settings, self.reading, self.repo = folder, settings, reading, repo
        # Shown on every page.
        self.notice = notice
        self._kept: dict[str | None, _Kept] = {}
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "gaitwatch-states")

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def states(self, agents: Sequence[Agent], ledger: Ledger) -> dict[str | None, State]:
        """It waits briefly for new comparisons. A slow one shows its last result meanwhile."""
        awaited = []
        with self._lock:
            for agent in agents:
                kept = self._kept.setdefault(agent.name, _Kept())
                own = [(a.id, a.state) for a in ledger.alerts if a.agent == agent.name]
                is_due = kept.version != (agent, own) and monotonic() >= kept.fresh_until
                if is_due and (kept.work is None or kept.work.done()):
                    kept.version = agent, own
                    kept.work = self._worker.submit(self._refresh, agent, kept)
                awaited += [kept.work] if kept.work and kept.is_quick else []
        wait(awaited, _PATIENCE_S)
        return {agent.name: self._kept[agent.name].state for agent in agents}

    def _refresh(self, agent: Agent, kept: _Kept) -> None:
        started = monotonic()
        try:
            kept.state = self._judge(agent)
        except Exception as error:
            is_ours = not isinstance(error, InputError)
            log.error("An agent could not be checked: %s", error, exc_info=is_ours)
            kept.state = State("unknown", "See the server's log." if is_ours else str(error))
            kept.version = None
        took = monotonic() - started
        kept.is_quick = took < _QUICK_S
        kept.fresh_until = 0 if kept.is_quick else started + _REST * took

    def _judge(self, agent: Agent) -> State:
        ledger = read_ledger(self.folder)
        alerts = [alert for alert in ledger.alerts if alert.agent == agent.name]
        with Stores([self.folder]) as stores:
            period = period_of([agent])
            marks = marks_by_agent(stores, period)[agent.name] if period else []
            if (chosen := latest_against_earlier(stores, agent, marks, alerts)) is None:
                about = "Its runs have no start times or versions to tell earlier from later."
                return State("too little data", about if agent.runs > 1 else "It has one run.")
            asked, about = chosen
            settings = dataclasses.replace(self.settings, alpha=ALPHA)
            sides = sides_of(asked, stores, ledger)
            found = comparisons.compare(sides, stores, settings, self.reading)
        return State(_KINDS[found.verdict], about, asked | {"alpha": str(ALPHA)}, found)
