"""Chooses the runs that are tested: independent ones, and not more than the test needs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from hashlib import blake2b

from gaitwatch._drift.matching import Matching
from gaitwatch._drift.part import Row

# A sample keeps about this many runs of a stratum, and otherwise takes fewer strata.
_RUNS_PER_STRATUM = 4


def draw(*parts: object) -> float:
    """A number from 0 to 1 that depends on `parts` alone."""
    text = repr(parts).encode(errors="backslashreplace")
    return int.from_bytes(blake2b(text, digest_size=8).digest()) / 2**64


def one_per_session(rows: Sequence[Row], numbers: Sequence[int]) -> list[int]:
    """Of `numbers`, one hash-chosen run from each session, or from each parent's children."""
    chosen: list[int] = []
    sessions: dict[str, list[int]] = defaultdict(list)
    for number in numbers:
        session = rows[number].session or rows[number].parent
        (sessions[session] if session else chosen).append(number)
    for session, members in sessions.items():
        if len(members) > 1:
            members.sort(key=lambda number: _rank(session, rows[number]))
        chosen.append(members[0])
    return chosen


def _rank(session: str, row: Row) -> tuple[float, float]:
    # What follows "@" in a derived id depends on the file's path, which must not sway a verdict.
    return draw(session, row.id.partition("@")[0]), draw(row.id)


def sample(
    rows: Sequence[Row], sides: Sequence[list[int]], matching: Matching, limit: int
) -> list[list[int]]:
    """About `limit` runs a side at most. A stratum is taken on both sides or on neither."""
    strata = [[matching.stratum_of(rows[number]) for number in side] for side in sides]
    kept = set(strata[0]) & set(strata[1])
    if min(map(len, sides)) > limit and len(kept) * _RUNS_PER_STRATUM > limit:
        smaller = Counter(strata[len(strata[1]) < len(strata[0])])
        depth = min(_RUNS_PER_STRATUM, smaller.total() / len(smaller))
        share = limit / (len(kept) * depth)
        kept = {stratum for stratum in kept if draw("stratum", stratum) < share}
    thinned = [
        _thin(rows, [(n, s) for n, s in zip(side, of, strict=True) if s in kept], limit)
        for side, of in zip(sides, strata, strict=True)
    ]
    kept = {s for _, s in thinned[0]} & {s for _, s in thinned[1]}
    return [[number for number, stratum in side if stratum in kept] for side in thinned]


def _thin(
    rows: Sequence[Row], side: list[tuple[int, Hashable]], limit: int
) -> list[tuple[int, Hashable]]:
    if len(side) <= limit:
        return side
    # Every stratum keeps its lowest draw, so that thinning one side orphans none of the other.
    lowest: dict[Hashable, float] = {}
    draws = [draw("run", rows[number].id) for number, _ in side]
    for (_, stratum), value in zip(side, draws, strict=True):
        lowest[stratum] = min(value, lowest.get(stratum, 1))
    share = max(0, limit - len(lowest)) / len(side)
    return [
        entry
        for entry, value in zip(side, draws, strict=True)
        if value < share or value == lowest[entry[1]]
    ]
