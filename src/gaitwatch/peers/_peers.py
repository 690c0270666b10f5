"""One repository's peer feedback, and all that can be asked of it."""

import asyncio
import inspect
import json
import os
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import msgspec

from gaitwatch._capture.recording import current
from gaitwatch._core.containment import Guard
from gaitwatch._core.errors import InputError, InputWarning
from gaitwatch._core.events import Dispatcher, Listener
from gaitwatch._core.files import write_atomically
from gaitwatch._core.values import embedded
from gaitwatch._core.wording import count
from gaitwatch.peers import _alerts, _gate, _index, _layout, _log, _policy, _routing
from gaitwatch.peers._alerts import Alert, Check
from gaitwatch.peers._feedback import feedback_of, is_same_agent, refuse_unknown
from gaitwatch.peers._gate import Clearance
from gaitwatch.peers._index import Index
from gaitwatch.peers._kpis import kpis_of
from gaitwatch.peers._listener import FeedbackListener
from gaitwatch.peers._policy import Policy
from gaitwatch.peers._routing import Route
from gaitwatch.peers._tally import Tallies, overall
from gaitwatch.peers._tool import INPUT_SCHEMA

T = TypeVar("T")

_FAULTS_NAMED = 5
_CLOCK_SKEW = timedelta(minutes=5)


class Peers:
    """The feedback that is kept in `repo`. Safe to share between threads and processes.

    `caller` is who gives feedback: by default the current run's agent, or else the name in
    agent.yaml, or else the folder's. `listeners` hear of reviews that happen outside a run. Broken
    lines of the log are skipped with an `InputWarning`.
    """

    def __init__(
        self,
        repo: str | os.PathLike[str] = ".",
        *,
        caller: str | None = None,
        listeners: Iterable[Listener] = (),
    ) -> None:
        self._repo = Path(repo).expanduser().absolute()
        if not self._repo.is_dir():
            raise InputError(f"there is no folder {repo}.")
        self._caller = caller
        self._events = Dispatcher(listeners, Guard())
        self._loaded: tuple[Policy, list[str]] | None = None

    def submit(self, **fields: object) -> bool:
        """Append feedback, by the proposal's field names, and bring kpi.json up to date.

        It needs `callee_agent`, `interaction_id` and `completion_status`. Returns False if the
        interaction is in the log already. Raises `InputError`, which names the field at fault.
        """
        refuse_unknown(fields)
        if fields.get("caller_agent") in (None, ""):
            fields["caller_agent"] = self._who_calls()
        if fields.get("timestamp") in (None, ""):
            fields["timestamp"] = _clock(None)
        entry, is_new = feedback_of(fields), False

        def append(index: Index) -> InputError | None:
            # A second attempt finds the line that the first one wrote.
            nonlocal is_new
            if not index.has(entry):
                _log.append(self._repo / _layout.LOG, entry)
                is_new = True
                index.read_on()
            try:
                self._write_kpis(index, self._policy().window(), _clock(None))
            except InputError as error:
                return error
            return None

        if error := self._ask(append, to_append=True):
            _warn(f"the feedback is kept, but {_layout.KPIS} is not up to date: {error}")
        if entry.timestamp > _clock(None) + _CLOCK_SKEW:
            _warn(
                "the timestamp is in the future, and the feedback counts only from then. "
                "A time without a zone is read as UTC."
            )
        return is_new

    def handle_tool_call(self, arguments: str | Mapping[str, object]) -> str:
        """Answer a model's call of `feedback_tool`, with JSON. A fault is told, not raised."""
        try:
            if not isinstance(fields := embedded(arguments), Mapping):
                raise InputError("the arguments must be a JSON object.")
            # The caller and the time are not the model's to choose.
            refuse_unknown(fields, tuple(INPUT_SCHEMA["properties"]))
            return json.dumps({"ok": True, "duplicate": not self.submit(**fields)})
        except InputError as error:
            return json.dumps({"ok": False, "error": str(error)})

    def listener(self) -> Listener:
        """For `Monitor(listeners=...)`: it gives feedback on each delegation that ends."""
        return FeedbackListener(self.submit)

    def kpis(
        self, *, window: str | None = None, now: datetime | None = None, write: bool = False
    ) -> list[dict[str, Any]]:
        """What kpi.json holds: one object for each agent. With `write`, that file is replaced."""
        age = self._policy().window(window)
        if write:
            return self._ask(lambda index: self._write_kpis(index, age, _clock(now)))
        return kpis_of(self._ask(lambda index: _tallies(index, _clock(now), age)), age)

    def alerts(self, *, window: str | None = None, now: datetime | None = None) -> list[Alert]:
        """The rules of the policy that are broken."""
        return self._check(window, now).alerts

    def route(
        self,
        task_type: str,
        candidates: Iterable[str] = (),
        *,
        explore: bool = False,
        seed: int | None = None,
        window: str | None = None,
        now: datetime | None = None,
    ) -> Route:
        """Choose among `candidates`, by default all that have feedback on this kind of task.

        It takes the best proven record. With `explore` it draws by recent work instead, so that a
        newcomer is tried and an agent that gets worse soon loses the work.
        """
        policy = self._policy()
        age, given = (
            policy.window(window),
            [candidates] if isinstance(candidates, str) else candidates,
        )
        names = [name.strip() for name in given if name.strip()]

        def choose(index: Index) -> Route:
            moment = _clock(now)
            alerts = _alerts.check(policy, partial(_tallies, index, moment), None).alerts
            held = {alert.agent for alert in alerts if alert.needs_review}
            tallies, exploring = _tallies(index, moment, age), None
            if explore:
                # With one seed for every call, the same draws would shut a newcomer out for good.
                calls = sum(overall(by_task).calls for by_task in tallies.values())
                random = Random(None if seed is None else f"{seed} {calls}")
                exploring = index.newest_first(_policy.start_of(age, moment), moment), random
            return _routing.route(task_type.strip(), names, tallies, held, exploring)

        return self._ask(choose)

    def gate(
        self,
        callee: str,
        review: Callable[[list[Alert]], bool | str],
        *,
        reviewer: str | None = None,
    ) -> Clearance:
        """Call it before delegating to `callee`, and go ahead only if the result is true.

        Advisory alerts are logged. If one requires a review, this waits for `review(alerts)` to
        return True or False, and emits the review event under the name `reviewer`.
        """
        alerts = self._alerts_on(callee)
        if not any(alert.needs_review for alert in alerts):
            return Clearance(allowed=True, alerts=alerts)
        return _gate.decided(review(alerts), alerts, reviewer, self._who_calls(), self._events)

    async def gate_async(
        self,
        callee: str,
        review: Callable[[list[Alert]], Awaitable[bool | str] | bool | str],
        *,
        reviewer: str | None = None,
    ) -> Clearance:
        """As `gate`, and other tasks go on while the reviewer decides."""
        alerts = await asyncio.to_thread(self._alerts_on, callee)
        if not any(alert.needs_review for alert in alerts):
            return Clearance(allowed=True, alerts=alerts)
        answer = await asyncio.to_thread(review, alerts)
        decision = await answer if inspect.isawaitable(answer) else answer
        return _gate.decided(decision, alerts, reviewer, self._who_calls(), self._events)

    def _alerts_on(self, callee: str) -> list[Alert]:
        alerts = [alert for alert in self.alerts() if is_same_agent(alert.agent, callee.strip())]
        _gate.advise(alerts)
        return alerts

    def _check(self, window: str | None, now: datetime | None) -> Check:
        policy = self._policy()
        window = policy.window(window) if window else None
        return self._ask(
            lambda index: _alerts.check(policy, partial(_tallies, index, _clock(now)), window)
        )

    def _policy(self) -> Policy:
        """Read again only once one of its files has changed."""
        loaded = self._loaded
        if loaded is None or loaded[1] != list(map(_log.stamp_of, loaded[0].files)):
            policy = _policy.load(self._repo)
            loaded = self._loaded = policy, list(map(_log.stamp_of, policy.files))
        return loaded[0]

    def _who_calls(self) -> str:
        recording = current.get()
        if name := self._caller or (recording.run.agent if recording else None):
            return name
        try:
            name = self._policy().name
        except InputError:
            name = _policy.name_in(self._repo)
        return name or self._repo.resolve().name

    def _write_kpis(self, index: Index, window: str, now: datetime) -> list[dict[str, Any]]:
        kpis = kpis_of(_tallies(index, now, window), window)
        # The standard library indents in Python, which is slow for every submit.
        text = msgspec.json.format(json.dumps(kpis), indent=2)
        write_atomically(self._repo / _layout.KPIS, text + "\n")
        return kpis

    def _ask(self, work: Callable[[Index], T], *, to_append: bool = False) -> T:
        faults: tuple[int, list[tuple[int, str]]] = 0, []

        def noting_faults(index: Index) -> T:
            nonlocal faults
            faults = index.faults(_FAULTS_NAMED)
            return work(index)

        try:
            return _index.use(self._repo, noting_faults, to_append=to_append)
        finally:
            self._tell_faults(*faults)

    def _tell_faults(self, total: int, first: list[tuple[int, str]]) -> None:
        if total:
            lines = (f"{_layout.LOG}, line {line}: {cause}" for line, cause in first)
            _warn("\n".join([f"skipped {count(total, 'line')} of the feedback log.", *lines]), 5)


def _clock(now: datetime | None) -> datetime:
    """Read it while the index is held, or a wait for that could leave out the newest entries."""
    return datetime.now(UTC) if now is None else now if now.tzinfo else now.replace(tzinfo=UTC)


def _tallies(index: Index, now: datetime, window: str) -> Tallies:
    return index.tallies(window, _policy.start_of(window, now), now)


def _warn(message: str, depth: int = 3) -> None:
    warnings.warn(message, InputWarning, stacklevel=depth)
