"""Live conversations: what a person says, joined with the runs that answer them."""

import atexit
import os
import threading
from collections import OrderedDict
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import partial
from sqlite3 import Connection
from typing import Any, Self

from msgspec.structs import replace

from gaitwatch._capture.recorder import Recorder, key_of
from gaitwatch._capture.recording import current_session
from gaitwatch._core.events import Listener
from gaitwatch._core.names import as_name
from gaitwatch._core.run import Run
from gaitwatch._core.transcript import text_of
from gaitwatch._pipeline.vitals import observations
from gaitwatch._store.writer import Change, Writer
from gaitwatch.vitals._conversations import Conversation, split
from gaitwatch.vitals._exchange import Exchange, Moment, exchange_of
from gaitwatch.vitals._observation import Observation
from gaitwatch.vitals._observer import Observer
from gaitwatch.vitals._sittings import IDLE
from gaitwatch.vitals._stated import Classifier, checked

MAX_OPEN_SESSIONS = 10_000

# What each open `with` block replaced. Not kept on a session, which several tasks can be inside.
_outer: ContextVar[tuple[str | None, ...]] = ContextVar("gaitwatch_outer_sessions", default=())


class Session:
    """One person's conversation with an agent. Get it from `Monitor.session`.

    Its text stays in memory until it ends: by `end()`, after 30 idle minutes, or with its `with`
    block. One that the host gave an id outlasts the block, as the next request may go on with it.
    No method raises.
    """

    def __init__(self, sessions: "Sessions", id: str, agent: str | None) -> None:
        self.id = id
        self._sessions, self._agent = sessions, agent
        self._user: str | None = None
        self._classifier: Classifier | None = None
        self._told: list[Exchange] = []
        self._runs: list[Exchange] = []
        self._stated: dict[str, Any] = {}
        self._is_over = self._has_news = False
        self._is_named = self._is_left = False
        self._running = 0
        self._touched = datetime.now(UTC)

    def human(self, text: str) -> None:
        """The person said this. Pass only what they typed."""
        self._tell(Moment("human"), text)

    def reply(self, text: str = "") -> None:
        """The agent's answer began to show. A recorded run's replies need no such call."""
        self._tell(Moment("agent"), text)

    def interrupt(self) -> None:
        """The person stopped the agent, or rejected what it did."""
        self._tell(Moment("interrupt"), "")

    def state(self, **values: object) -> None:
        """Set fields of the observation, as in `abandonment=False`. They win over detectors."""
        for name, value in values.items():
            with self._sessions.guard:
                self._stated |= checked({name: value})
        self._has_news = True
        if self._is_over or self._is_left:
            self._sessions.write(self)

    def end(self) -> None:
        self._sessions.end(self)

    def observation(self) -> Observation | None:
        """What is observed so far, or None before the person has spoken."""
        with self._sessions.guard:
            for conversation in self._conversations()[-1:]:
                seen = self._observer(datetime.now(UTC)).explain(conversation, self._stated).seen
                return replace(seen.observation, follow_up=self._stated.get("follow_up"))
        return None

    def __enter__(self) -> Self:
        _outer.set((*_outer.get(), current_session.get()))
        current_session.set(self.id)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        *rest, outer = _outer.get() or (None,)
        _outer.set(tuple(rest))
        current_session.set(outer)
        self._sessions.leave(self)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def _tell(self, moment: Moment, text: object) -> None:
        with self._sessions.guard:
            if self._sessions.touch(self):
                keeps = moment.kind == "human" or self._classifier
                moment = moment._replace(text=text_of(text) if keeps else "", at=self._touched)
                self._told.append(Exchange(key=_new_id(), start=moment.at, moments=[moment]))

    def _observer(self, now: datetime) -> Observer:
        on_fault = partial(self._sessions.guard.fault, where="classifying a session")
        return Observer(now, classifier=self._classifier, on_fault=on_fault)

    def _conversations(self) -> list[Conversation]:
        told = {moment.kind for each in self._told for moment in each.moments} - {"interrupt"}
        # What the host tells is not counted again where a run recorded it too.
        runs = [
            replace(run, moments=[moment for moment in run.moments if moment.kind not in told])
            for run in self._runs
        ]
        found = split(
            replace(each, agent=self._agent, user=self._user) for each in (*self._told, *runs)
        )
        for conversation in found:
            conversation.is_over |= self._is_over or self._is_left
        return found


class Sessions(Listener):
    """The open sessions of one monitor, the least recently used first."""

    def __init__(self, recorder: Recorder, writer: Writer | None, *, is_on: bool) -> None:
        self.guard = recorder.guard
        self._writer, self._is_on = writer, is_on
        self._open: OrderedDict[str | None, Session] = OrderedDict()
        self._lock = threading.RLock()
        recorder.observed = self._open
        recorder.events.add(self)
        if writer is not None:
            atexit.register(self._at_exit, writer)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)

    def get(self, agent: str, id: object, user: object, classifier: Classifier | None) -> Session:
        session = Session(self, _new_id(), as_name(agent))
        with self.guard, self._lock:
            if key := key_of(id):
                session.id, session._is_named = key, True
            if known := self._open.get(session.id):
                is_other = user is not None and known._user not in (None, str(user))
                if known._is_left and (is_other or known._agent != session._agent):
                    self.end(known)
                else:
                    session = known
            session._user = session._user if user is None else str(user)
            session._classifier = classifier or session._classifier
            self.touch(session)
        return session

    def touch(self, session: Session) -> bool:
        """Note that it is in use, and end those that are not. False if gaitwatch is off."""
        if not self._is_on:
            return False
        with self._lock:
            now = datetime.now(UTC)
            self._end_idle(now)
            if session._is_over:
                session._told, session._runs, session._stated = [], [], {}
            session._touched, session._has_news, session._is_over = now, True, False
            session._is_left = False
            self._open[session.id] = session
            self._open.move_to_end(session.id)
        return True

    def on_run_start(self, run: Run) -> None:
        if session := self._open.get(run.session):
            self.touch(session)
            session._running += 1

    def on_run_end(self, run: Run) -> None:
        if session := self._open.get(run.session):
            self.touch(session)
            session._running = max(0, session._running - 1)
            session._runs.append(exchange_of(run, replies=session._classifier is not None))

    def leave(self, session: Session) -> None:
        """Its block is over. A named one is written as ended, and replaced if it goes on."""
        with self._lock:
            if not session._is_named:
                self.end(session)
            elif self._open.get(session.id) is session:
                session._is_left = session._has_news = True
                self.write(session)

    def end(self, session: Session) -> None:
        with self._lock:
            if self._open.get(session.id) is session:
                del self._open[session.id]
                session._is_over = True
                session._has_news |= not session._is_left
                self.write(session)

    def end_all(self) -> None:
        with self._lock:
            for session in list(self._open.values()):
                self.end(session)

    def save(self) -> None:
        """Write the open sessions as they stand. Each is replaced when it goes on."""
        with self._lock:
            self._end_idle(datetime.now(UTC))
            for session in list(self._open.values()):
                self.write(session)

    def write(self, session: Session) -> None:
        with self.guard:
            if self._writer is not None and session._has_news:
                session._has_news = False
                for conversation in session._conversations():
                    stated = dict(session._stated)
                    self._writer.submit(partial(self._observe, session, conversation, stated))

    def _observe(
        self, session: Session, conversation: Conversation, stated: dict[str, Any]
    ) -> Change:
        """On the writer's thread, so that neither detectors nor a classifier delay the agent."""
        now = datetime.now(UTC)
        seen = session._observer(now).explain(conversation, stated).seen

        def change(database: Connection) -> None:
            observations.save(database, [seen], now)
            observations.forget(database, now)

        return change

    def _end_idle(self, now: datetime) -> None:
        for _ in range(len(self._open)):
            oldest = next(iter(self._open.values()))
            if len(self._open) <= MAX_OPEN_SESSIONS and now - oldest._touched <= IDLE:
                return
            if oldest._running and len(self._open) <= MAX_OPEN_SESSIONS:
                oldest._touched = now
                self._open.move_to_end(oldest.id)
            else:
                self.end(oldest)

    def _at_exit(self, writer: Writer) -> None:
        self.end_all()
        writer.flush()

    def _start_afresh(self) -> None:
        """In a forked child. The open sessions are the parent's to write."""
        self._lock = threading.RLock()
        self._open.clear()


def _new_id() -> str:
    return os.urandom(8).hex()
