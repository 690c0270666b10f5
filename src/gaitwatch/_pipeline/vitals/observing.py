"""Finds the observations that a command is about: in sources, or in the store."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name

from gaitwatch._core.errors import InputError, TooFewRunsError
from gaitwatch._core.wording import most_common
from gaitwatch._pipeline.selecting import Inputs, is_selector
from gaitwatch._pipeline.vitals import observations
from gaitwatch._store.database import transaction
from gaitwatch.vitals._conversations import Conversation, Joiner
from gaitwatch.vitals._exchange import Exchange
from gaitwatch.vitals._observation import Observation
from gaitwatch.vitals._observer import Explained, Observer, Seen, settle
from gaitwatch.vitals._stated import Classifier

_BATCH = 2000


class SessionIntake:
    """Observes the conversations of a source that is being ingested, and stores what it sees."""

    def __init__(self, folder: Path, observer: Observer) -> None:
        self.observer, self._folder = observer, folder
        self.count = 0
        self._joiner = Joiner()
        self._seen: list[Seen] = []

    def add(self, exchange: Exchange) -> None:
        self._observe(self._joiner.add(exchange))

    def finish(self) -> None:
        self._observe(self._joiner.finish())
        if self.count:
            self._save(is_last=True)

    def _observe(self, conversations: Iterable[Conversation]) -> None:
        for conversation in conversations:
            self._seen.append(self.observer.explain(conversation).seen)
            self.count += 1
            if len(self._seen) >= _BATCH:
                self._save(is_last=False)

    def _save(self, *, is_last: bool) -> None:
        with transaction(self._folder, write=True, create=True) as database:
            observations.save(database, self._seen, self.observer.now)
            # Not sooner, as a return can be in a later batch than its session.
            if is_last:
                observations.forget(database, self.observer.now)
        self._seen = []


def load_classifier(name: str | None) -> Classifier | None:
    """`module:function`, found from the current folder too."""
    if name is None:
        return None
    sys.path.append(str(Path.cwd()))
    try:
        found: Classifier = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f'--classifier "{name}" cannot be loaded: {error}.') from None
    if not callable(found):
        raise InputError(f'--classifier "{name}" is no function. Write it as module:function.')
    return found


def explain(inputs: Inputs, sources: Sequence[str], user: str | None) -> Iterator[Explained]:
    if word := next(filter(is_selector, sources), None):
        raise InputError(
            f'"{word}" is no file or folder. For stored sessions name no source, '
            "and narrow them with --window and --agent."
        )
    is_empty = True
    for explained in Observer(inputs.now, user=user).explain_all(inputs.runs(sources)):
        is_empty = False
        yield explained
    if is_empty:
        raise TooFewRunsError(
            f"no run in {', '.join(sources)} has a person's turn, and vitals are read from those."
        )


def gather(
    inputs: Inputs, sources: Sequence[str], folder: Path, *, agent: str | None, user: str | None
) -> list[Observation]:
    """Oldest first."""
    if sources:
        found = settle((one.seen for one in explain(inputs, sources, user)), inputs.now)
    elif user:
        raise InputError("--user is for sources. For the store, give it to gaitwatch ingest.")
    else:
        found = observations.load(folder, inputs.now)
        # By the real clock, whatever time the report is for.
        observations.tidy(folder, datetime.now(UTC))
    if not found:
        raise TooFewRunsError(
            f"{folder} holds no session with a person. Ingest conversations, "
            "or record them with monitor.session()."
        )
    if agent is not None and not (own := [one for one in found if one.agent == agent]):
        agents = most_common(Counter(one.agent or "unnamed" for one in found))
        raise InputError(f'no session is of the agent "{agent}". There are {agents}.')
    return found if agent is None else own
