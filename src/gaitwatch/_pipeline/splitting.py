"""Splits the runs of one source into before and after."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from gaitwatch._core.errors import InputError
from gaitwatch._drift.compare import known_fields
from gaitwatch._drift.table import Table

_LISTED = 12


class Split(NamedTuple):
    # The numbers of the table's rows that are before, and of those that are after.
    sides: Sequence[list[int]]
    names: tuple[str, str]
    remarks: list[str]


def by_value(table: Table, field: str, chosen: Sequence[str]) -> Split:
    """The runs with two values of `field`. Without a choice there must be just two."""
    counts = Counter(row.split for row in table.rows if row.split is not None)
    if not counts:
        labels = (name for row in table.rows for name, _ in row.labels)
        raise InputError(f'no run has a "{field}". {known_fields(labels)}')
    listed = ", ".join(f"{value} ({runs:,})" for value, runs in counts.most_common(_LISTED))
    listed += ", ..." * (len(counts) > _LISTED)
    for value in chosen:
        if value not in counts:
            raise InputError(f'no run has {field} "{value}". The values (and runs) are {listed}.')
    if not chosen and len(counts) != 2:
        advice = f"Name two: --by {field} BEFORE AFTER." if len(counts) > 2 else "Two are needed."
        raise InputError(f"the values of {field} (and their runs) are {listed}.\n{advice}")
    before, after = chosen or _in_order(table, list(counts))
    if before == after:
        raise InputError(f'both sides are {field} "{before}". Name two different values.')
    sides = [[n for n, row in enumerate(table.rows) if row.split == v] for v in (before, after)]
    missing = len(table.rows) - counts.total()
    remarks = [f"Left out: {missing:,} runs without a {field}."] * bool(missing)
    return Split(sides, (f"{field}={before}", f"{field}={after}"), remarks)


def _in_order(table: Table, values: list[str]) -> list[str]:
    """The value that started first comes first; without times, the one that was read first."""
    never = datetime.max.replace(tzinfo=UTC)
    starts = [min(r.started_at or never for r in table.rows if r.split == v) for v in values]
    return values[::-1] if never not in starts and starts[1] < starts[0] else values


def at_time(table: Table, moment: datetime) -> Split:
    times = {number: row.started_at for number, row in enumerate(table.rows) if row.started_at}
    if not times:
        raise InputError("no run has a start time. Point it out with --field time=PATH.")
    sides = [[n for n, time in times.items() if (time >= moment) == late] for late in (False, True)]
    when = f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    if not all(sides):
        first, last = (f"{f(times.values()):%Y-%m-%d %H:%M:%S}" for f in (min, max))
        word = "at or after" if sides[0] else "before"
        raise InputError(f"no run starts {word} {when}. They start from {first} to {last} UTC.")
    missing = len(table.rows) - len(times)
    remarks = [f"Left out: {missing:,} runs without a start time."] * bool(missing)
    return Split(sides, (f"before {when}", f"from {when}"), remarks)
