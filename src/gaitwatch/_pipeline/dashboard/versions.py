"""When an agent's model or prompt version changed."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from gaitwatch._core.selectors import Selector
from gaitwatch._pipeline.dashboard.periods import Period
from gaitwatch._pipeline.dashboard.queries import grouped
from gaitwatch._pipeline.stores import Stores
from gaitwatch._store.rows import moment_of

FIELDS = ("model", "prompt_version")

_FEWEST_RUNS = 5
_MOST_MARKS = 9


class Mark(NamedTuple):
    at: datetime
    field: str
    old: str
    new: str


@dataclass
class _Stretch:
    """A value's runs, over buckets that follow each other."""

    value: str
    runs: int
    first: int
    last: int
    first_bucket: int
    last_bucket: int


def marks_by_agent(stores: Stores, period: Period) -> defaultdict[str | None, list[Mark]]:
    """Each agent's latest changes, oldest first."""
    query = (
        f"SELECT agent, {period.bucket} AS bucket, model, labels ->> 'prompt_version', count(*), "
        "min(started_at), max(started_at) FROM runs GROUP BY ALL"
    )
    pieces = defaultdict(list)
    for agent, bucket, *values, runs, first, last in grouped(
        stores, query, period.narrow(Selector())
    ):
        for field, value in zip(FIELDS, values, strict=True):
            if value is not None:
                pieces[agent, field].append(_Stretch(value, runs, first, last, bucket, bucket))
    marks: defaultdict[str | None, list[Mark]] = defaultdict(list)
    for (agent, field), own in pieces.items():
        marks[agent] = sorted([*marks[agent], *_marks(field, _joined(own))])[-_MOST_MARKS:]
    return marks


def _joined(pieces: list[_Stretch]) -> list[_Stretch]:
    """Buckets in which the agent did nothing break no stretch."""
    rank = {bucket: n for n, bucket in enumerate(sorted({piece.first_bucket for piece in pieces}))}
    latest: dict[str, _Stretch] = {}
    stretches = []
    for piece in sorted(pieces, key=lambda piece: piece.first):
        piece.first_bucket = piece.last_bucket = rank[piece.first_bucket]
        if (known := latest.get(piece.value)) and piece.first_bucket - known.last_bucket <= 1:
            known.runs, known.last = known.runs + piece.runs, max(known.last, piece.last)
            known.last_bucket = piece.last_bucket
        else:
            stretches.append(piece)
            latest[piece.value] = piece
    return [stretch for stretch in stretches if stretch.runs >= _FEWEST_RUNS]


def _marks(field: str, stretches: list[_Stretch]) -> list[Mark]:
    """A value is news if it ends another's stretch, or is seen for the first time."""
    marks = []
    for place, new in enumerate(stretches):
        earlier = stretches[:place]
        if not (others := [one for one in earlier if one.value != new.value]):
            continue
        old = max(others, key=lambda one: (min(one.last, new.first), one.runs))
        # Two versions that share the traffic from the start are a split, and no change.
        is_new = len(others) == len(earlier) and new.first_bucket > stretches[0].first_bucket
        is_next = max(one.last for one in earlier) == old.last < new.first
        takes_over = old.last_bucket <= new.first_bucket + 1 < new.last_bucket
        if is_new or is_next or (takes_over and new.first_bucket > old.first_bucket):
            marks.append(Mark(moment_of(new.first), field, old.value, new.value))
    return marks
