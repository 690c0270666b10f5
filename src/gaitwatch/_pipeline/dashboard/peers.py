"""What a repository's peer feedback says, gathered without writing to its log or kpi.json."""

from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from gaitwatch._core.errors import InputError, TooFewRunsError
from gaitwatch.peers import Peers, Route, _layout
from gaitwatch.peers._alerts import Check
from gaitwatch.peers._feedback import is_same_agent
from gaitwatch.peers._policy import Policy

_MOST_ROUTES = 40


class Standing(NamedTuple):
    has_log: bool
    window: str
    usual_window: str
    kpis: list[dict[str, Any]]
    # By the policy's own windows, as those decide whether a delegation is held.
    check: Check
    under_review: set[str]
    # For the busiest task types, in name order, and how many more there are.
    routes: dict[str, Route]
    more_tasks: int
    policy_fault: str | None
    # How many lines of the log are broken, and the first of them with their causes.
    broken: int
    faults: list[tuple[int, str]]


class _Reader(Peers):
    """It keeps what `Peers` would raise or warn of. Warnings cannot be caught for one thread."""

    def __init__(self, repo: Path) -> None:
        super().__init__(repo)
        self.faults: tuple[int, list[tuple[int, str]]] = 0, []
        self.policy_fault: str | None = None
        try:
            self.policy = super()._policy()
        except InputError as error:
            self.policy, self.policy_fault = Policy(), str(error)

    def _policy(self) -> Policy:
        return self.policy

    def _tell_faults(self, total: int, first: list[tuple[int, str]]) -> None:
        self.faults = total, first


def standing(repo: Path, window: str | None) -> Standing:
    peers, now = _Reader(repo), datetime.now(UTC)
    kpis = peers.kpis(window=window, now=now)
    calls: Counter[str] = Counter()
    for agent in kpis:
        for task, own in agent["by_task_type"].items():
            calls[task] += own["metrics"]["total_calls"]
    # With a broken policy an orchestrator gets an error, and no choice.
    tasks = [] if peers.policy_fault else sorted(calls, key=lambda task: (-calls[task], task))
    routes = {}
    for task in sorted(tasks[:_MOST_ROUTES], key=str.casefold):
        # Feedback without a task type is listed under a name that cannot be routed.
        with suppress(TooFewRunsError):
            routes[task] = peers.route(task, window=window, now=now)
    check = peers._check(None, now)
    held = {alert.agent for alert in check.alerts if alert.needs_review}
    names = held | {agent["agent"] for agent in kpis}
    return Standing(
        has_log=(repo.expanduser() / _layout.LOG).exists(),
        window=peers.policy.window(window),
        usual_window=peers.policy.window(),
        kpis=kpis,
        check=check,
        under_review={name for name in names if any(is_same_agent(name, one) for one in held)},
        routes=routes,
        more_tasks=len(tasks[_MOST_ROUTES:]),
        policy_fault=peers.policy_fault,
        broken=peers.faults[0],
        faults=peers.faults[1],
    )
