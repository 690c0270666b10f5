"""Runs the comparison that a page asks for, and lists what can be compared."""

from collections.abc import Sequence
from datetime import UTC, datetime

from gaitwatch._core.containment import log
from gaitwatch._core.errors import InputError, TooFewRunsError
from gaitwatch._core.selectors import Selector, parse_selector
from gaitwatch._drift.compare import compare_sides
from gaitwatch._drift.population import InMemory, Population, censuses_of
from gaitwatch._drift.result import Comparison
from gaitwatch._drift.settings import Settings
from gaitwatch._drift.table import Table
from gaitwatch._pipeline.dashboard.sides import Sides
from gaitwatch._pipeline.loading import load
from gaitwatch._pipeline.selecting import is_selector
from gaitwatch._pipeline.stores import Stores
from gaitwatch._readers.format import Options

_MOST_FIELDS, _MOST_VALUES = 12, 100


class _Quiet:
    def progress(self, done: int, total: int) -> None:
        pass

    def warn(self, message: str) -> None:
        log.warning(message)


def compare(sides: Sides, stores: Stores, settings: Settings, reading: Options) -> Comparison:
    populations: Sequence[Population] = (
        _baseline(sides.before, sides.after, stores, settings, reading)
        if isinstance(sides.before, str)
        else stores.population(sides.before, settings),
        stores.population(sides.after, settings),
    )
    censuses = censuses_of(populations)
    for name, census in zip(sides.names, censuses, strict=True):
        if not census:
            raise TooFewRunsError(f"there is no run for {name}.")
    return compare_sides(populations, settings, censuses=censuses, over_time=sides.over_time)


def _baseline(
    word: str, after: Selector, stores: Stores, settings: Settings, reading: Options
) -> Population:
    agent = dict(after.values)["agent"][0]
    if is_selector(word):
        selector = parse_selector(word, datetime.now(UTC)).narrow("agent", agent)
        earlier = after.stored and (0, after.stored[0] - 1)
        return stores.population(selector._replace(stored=earlier), settings)
    try:
        if word == "-":
            raise InputError("it came from standard input.")
        table = Table.of(load([[word]], reading, settings, _Quiet())[0])
    except InputError as error:
        raise InputError(f"the alert's baseline cannot be read again: {error}") from None
    own = [number for number, row in enumerate(table.rows) if (row.agent or "") == agent]
    return Population([InMemory(table.take(own))])


def choices(stores: Stores, selector: Selector) -> dict[str, dict[str, int]]:
    """The fields and labels with several values, and each value's runs, the oldest first."""
    found = {}
    for name in dict.fromkeys(["prompt_version", "model", *stores.names()[:_MOST_FIELDS]]):
        values = [(value, runs) for value, (runs, _) in stores.values(name, selector).items()]
        if len(values) > 1:
            found[name] = dict(values[-_MOST_VALUES:])
    return found
