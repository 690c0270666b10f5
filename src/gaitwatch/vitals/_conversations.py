"""Joins runs into the protocol's sessions: one person's conversation, until it goes idle."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace

from gaitwatch.vitals._exchange import Exchange, Moment

IDLE = timedelta(minutes=30)

# Every reader gives a run and its children close together, so those without a session are joined
# a batch at a time, and their text is let go.
_BATCH = 2000
_LONGEST_WAIT = 50_000


@dataclass
class Conversation:
    exchanges: list[Exchange] = field(default_factory=list)
    delegated: list[Exchange] = field(default_factory=list)
    # Whether it takes up an earlier part after a pause, so that its first turn opens nothing.
    is_resumed: bool = False
    # Whether it is known that nothing more will be said.
    is_over: bool = False
    start: datetime | None = None
    end: datetime | None = None

    def add(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        self.start = self.start or exchange.start
        self.end = max(filter(None, (self.end, exchange.end)), default=None)

    @property
    def moments(self) -> list[Moment]:
        moments = [moment for exchange in self.exchanges for moment in exchange.moments]
        if all(moment.at for moment in moments):
            moments.sort(key=lambda moment: moment.at.timestamp() if moment.at else 0)
        return moments


class Joiner:
    """Takes exchanges in the order of their source."""

    def __init__(self) -> None:
        self._sessions: defaultdict[str, list[Exchange]] = defaultdict(list)
        self._batch: list[Exchange] = []
        self._seen: set[str] = set()
        self._awaited: set[str] = set()

    def add(self, exchange: Exchange) -> list[Conversation]:
        """The conversations that are complete by now."""
        if exchange.session:
            self._sessions[exchange.session].append(exchange)
            return []
        is_clean = not (exchange.is_delegated or self._awaited)
        is_due = len(self._batch) >= (_BATCH if is_clean else _LONGEST_WAIT)
        done = self._join_batch() if is_due else []
        self._batch.append(exchange)
        self._seen.add(exchange.run_id)
        self._awaited.discard(exchange.run_id)
        if exchange.parent and exchange.parent not in self._seen:
            self._awaited.add(exchange.parent)
        return done

    def finish(self) -> Iterator[Conversation]:
        yield from self._join_batch()
        while self._sessions:
            yield from split(self._sessions.popitem()[1])

    def _join_batch(self) -> list[Conversation]:
        batch, self._batch, self._seen, self._awaited = self._batch, [], set(), set()
        parts = [Conversation() for exchange in batch if not exchange.is_delegated]
        for part, root in zip(parts, (e for e in batch if not e.is_delegated), strict=True):
            part.add(root)
        _attach(parts, [exchange for exchange in batch if exchange.is_delegated])
        return list(filter(_has_person, parts))


def split(session: Iterable[Exchange]) -> list[Conversation]:
    """A host's session, cut wherever a person comes back after 30 idle minutes."""
    exchanges = list({exchange.key: exchange for exchange in session}.values())
    roots = [exchange for exchange in exchanges if not exchange.is_delegated]
    if all(root.start for root in roots):
        roots.sort(key=lambda root: root.start.timestamp() if root.start else 0)
    parts = [Conversation()]
    for root in _without_history(roots):
        part = parts[-1]
        if root.start and part.end and root.start - part.end > IDLE and _texts(root):
            part.is_over = True
            parts.append(part := Conversation(is_resumed=part.is_resumed or _has_person(part)))
        part.add(root)
    strays = _attach(parts, [exchange for exchange in exchanges if exchange.is_delegated])
    for stray in strays:
        begun = [p for p in parts if not (p.start and stray.start and p.start > stray.start)]
        (begun or parts[:1])[-1].delegated.append(stray)
    return list(filter(_has_person, parts))


def _attach(parts: list[Conversation], delegated: list[Exchange]) -> list[Exchange]:
    """Put each under its root. Returns those whose root is not there."""
    children = defaultdict(list)
    for exchange in delegated:
        children[exchange.parent].append(exchange)
    for part in parts:
        level = part.exchanges
        while level := [child for each in level for child in children.pop(each.run_id, ())]:
            part.delegated += level
    return [exchange for left in children.values() for exchange in left]


def _without_history(roots: list[Exchange]) -> Iterator[Exchange]:
    """A log of whole requests repeats the conversation so far in each of them."""
    before: list[str] = []
    for root in roots:
        texts = _texts(root)
        if before and len(texts) > len(before) and texts[: len(before)] == before:
            spoken = [i for i, moment in enumerate(root.moments) if moment.kind == "human"]
            yield replace(root, moments=root.moments[spoken[len(before)] :])
        else:
            yield root
        before = texts or before


def _texts(exchange: Exchange) -> list[str]:
    return [moment.text for moment in exchange.moments if moment.kind == "human"]


def _has_person(part: Conversation) -> bool:
    return any(map(_texts, part.exchanges))
