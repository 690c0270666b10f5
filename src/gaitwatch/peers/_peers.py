"""One repository's peer feedback, and all that can be asked of it."""

import asyncio
import inspect
import json
import os
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from gaitwatch._capture.recording import current
from gaitwatch._core.containment import Guard
from gaitwatch._core.errors import InputError, InputWarning
from gaitwatch._core.events import Dispatcher, Listener
from gaitwatch._core.files import write_atomically
from gaitwatch._core.values import embedded
from gaitwatch._core.wording import count
from gaitwatch.peers import _alerts, _gate, _index, _layout, _log, _policy, _routing
from gaitwatch.peers._alerts import Alert, Check
from gaitwatch.peers._feedback import feedback_of, refuse_unknown
from gaitwatch.peers._gate import Clearance
from gaitwatch.peers._index import Index
from gaitwatch.peers._kpis import kpis_of
from gaitwatch.peers._listener import FeedbackListener
from gaitwatch.peers._policy import Policy
from gaitwatch.peers._routing import Route
from gaitwatch.peers._tally import Tallies
from gaitwatch.peers._tool import INPUT_SCHEMA

_FAULTS_NAMED = 5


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
        self._random = Random()
        self._loaded: tuple[Policy, list[str]] | None = None

    def submit(self, **fields: object) -> bool:
        """Append feedback, by the proposal's field names, and bring kpi.json up to date.

        It needs `callee_agent`, `interaction_id` and `completion_status`. Returns False if the
        interaction is in the log already. Raises `InputError`, which names the field at fault.
        """
        refuse_unknown(fields)
        fields["caller_agent"] = fields.get("caller_agent") or self._who_calls()
        fields["timestamp"] = fields.get("timestamp") or datetime.now(UTC)
        entry = feedback_of(fields)
        with _index.opened(self._repo, to_append=True) as index:
            is_new = index.append(entry)
            try:
                self._write_kpis(index, self._policy().window(), _clock(None))
            except InputError as error:
                _warn(f"the feedback is kept, but {_layout.KPIS} is not up to date: {error}")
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
        window = self._policy().window(window)
        with _index.opened(self._repo) as index:
            self._tell_faults(index)
            if write:
                return self._write_kpis(index, window, _clock(now))
            return kpis_of(_tallies(index, _clock(now), window), window)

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
        policy, names = self._policy(), [candidates] if isinstance(candidates, str) else candidates
        window = policy.window(window)
        with _index.opened(self._repo) as index:
            self._tell_faults(index)
            now = _clock(now)
            alerts = _alerts.check(policy, partial(_tallies, index, now), None).alerts
            held = {alert.agent for alert in alerts if alert.needs_review}
            tallies, exploring = _tallies(index, now, window), None
            if explore:
                rows = index.newest_first(_policy.start_of(window, now), now)
                exploring = rows, self._random if seed is None else Random(seed)
            return _routing.route(task_type.strip(), list(names), tallies, held, exploring)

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
        alerts = [alert for alert in self.alerts() if alert.agent == callee.strip()]
        _gate.advise(alerts)
        return alerts

    def _check(self, window: str | None, now: datetime | None) -> Check:
        policy = self._policy()
        window = policy.window(window) if window else None
        with _index.opened(self._repo) as index:
            self._tell_faults(index)
            return _alerts.check(policy, partial(_tallies, index, _clock(now)), window)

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
        write_atomically(self._repo / _layout.KPIS, json.dumps(kpis, indent=2) + "\n")
        return kpis

    def _tell_faults(self, index: Index) -> None:
        total, first = index.faults(_FAULTS_NAMED)
        if total:
            lines = (f"{_layout.LOG}, line {line}: {cause}" for line, cause in first)
            _warn("\n".join([f"skipped {count(total, 'line')} of the feedback log.", *lines]))


def _clock(now: datetime | None) -> datetime:
    """Read it while the index is held, or a wait for that could leave out the newest entries."""
    return datetime.now(UTC) if now is None else now if now.tzinfo else now.replace(tzinfo=UTC)


def _tallies(index: Index, now: datetime, window: str) -> Tallies:
    return index.tallies(window, _policy.start_of(window, now), now)


def _warn(message: str) -> None:
    warnings.warn(message, InputWarning, stacklevel=4)
