"""Compares the runs in sources. Each function also returns what to call the two sides."""

from datetime import datetime

from gaitwatch._core.errors import InputError
from gaitwatch._drift.compare import compare_sides, in_memory
from gaitwatch._drift.population import InMemory, Population
from gaitwatch._drift.result import Comparison
from gaitwatch._drift.settings import Settings
from gaitwatch._drift.table import Table
from gaitwatch._pipeline import splitting
from gaitwatch._pipeline.loading import Observer, load
from gaitwatch._pipeline.splitting import Split
from gaitwatch._readers.format import Options
from gaitwatch._readers.sources import STDIN, exists

Named = tuple[Comparison, tuple[str, str]]


def two_sources(
    sources: list[str], options: Options, settings: Settings, observer: Observer
) -> Named:
    if len(sources) != 2:
        advice = "Put a glob in quotes." if len(sources) > 2 else "Or add --by or --split-at."
        raise InputError(f"expected two sources, BEFORE and AFTER, not {len(sources)}. {advice}")
    before, after = sources
    if before == after == STDIN:
        raise InputError("standard input can be only one of the two sides.")
    sides = [in_memory(parts) for parts in load([[before], [after]], options, settings, observer)]
    return compare_sides(sides, settings), (before, after)


def by_value(words: list[str], options: Options, settings: Settings, observer: Observer) -> Named:
    """`words` are sources, and perhaps the two values to compare: those that are no sources."""
    values = [word for word in words if not exists(word)]
    if len(values) != 2 or len(words) < 3:
        # A value can also be the name of a folder here.
        values = words[-2:] if len(words) >= 3 and values and values[0] in words[-2:] else []
    sources = [word for word in words if word not in values]
    (parts,) = load([sources], options, settings, observer)
    table = Table.of(parts)
    return _compare(table, splitting.by_value(table, str(settings.split_on), values), settings)


def at_time(
    sources: list[str], moment: datetime, options: Options, settings: Settings, observer: Observer
) -> Named:
    (parts,) = load([sources], options, settings, observer)
    table = Table.of(parts)
    return _compare(table, splitting.at_time(table, moment), settings)


def _compare(table: Table, split: Split, settings: Settings) -> Named:
    comparison = compare_sides(
        [Population([InMemory(table.take(s))]) for s in split.sides], settings
    )
    comparison.notes += split.remarks
    return comparison, split.names
