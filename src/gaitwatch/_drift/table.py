"""The signals of many runs as a sparse table, with a row for each run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gaitwatch._core.signals import ASPECT_OF, DELEGATIONS, Key
from gaitwatch._drift.part import Part

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Entries(NamedTuple):
    """The values that are not zero, as three parallel arrays."""

    rows: Ints
    columns: Ints
    values: Floats

    def where(self, keep: Flags) -> "Entries":
        return Entries(self.rows[keep], self.columns[keep], self.values[keep])

    @staticmethod
    def join(parts: Iterable["Entries"]) -> "Entries":
        return Entries(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class Table:
    """The runs of one or more sources, each of which came in one or more parts."""

    def __init__(self, sources: Sequence[Sequence[Part]]) -> None:
        parts = [part for source in sources for part in source]
        self.rows = [row for part in parts for row in part.rows]
        sizes = [sum(len(part.rows) for part in source) for source in sources]
        self.source: Ints = np.repeat(np.arange(len(sources)), sizes)
        self.label_names = sorted({name for part in parts for name in part.label_names})
        self.rewrites = {name for part in parts for name in part.rewrites}
        # Sorted, so that nothing depends on the order in which runs arrived.
        self.keys = sorted({DELEGATIONS}.union(*(part.keys for part in parts)), key=repr)
        self.seen = np.array([row.seen for row in self.rows], dtype=np.intp)
        self.hidden = np.array([row.hidden for row in self.rows], dtype=np.intp)
        entries = Entries.join([*self._entries_of(parts), self._delegations()])
        bits = np.array([aspect_bit(key) for key in self.keys])
        entries = entries.where(self.hidden[entries.rows] & bits[entries.columns] == 0)
        order = np.argsort(entries.rows, kind="stable")
        self._columns, self._values = entries.columns[order], entries.values[order]
        self._starts = np.searchsorted(entries.rows[order], np.arange(len(self.rows) + 1))

    def entries(self, rows: Ints) -> Entries:
        """The entries of `rows`, which are numbered by their position in it."""
        starts, sizes = self._starts[rows], self._starts[rows + 1] - self._starts[rows]
        positions = np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
        numbers = np.repeat(np.arange(len(rows)), sizes)
        return Entries(numbers, self._columns[positions], self._values[positions])

    def _entries_of(self, parts: Iterable[Part]) -> Iterable[Entries]:
        numbers = {key: number for number, key in enumerate(self.keys)}
        first = 0
        for part in parts:
            renumber = np.array([numbers[key] for key in part.keys], dtype=np.intp)
            rows = np.repeat(np.arange(first, first + len(part.rows)), np.asarray(part.sizes))
            yield Entries(rows, renumber[np.asarray(part.columns)], np.asarray(part.values))
            first += len(part.rows)

    def _delegations(self) -> Entries:
        located = list(zip(self.source.tolist(), self.rows, strict=True))
        children = Counter((source, row.parent) for source, row in located if row.parent)
        counts = np.array([children.get((s, row.id), 0) for s, row in located if children])
        rows = np.flatnonzero(counts)
        column = np.full(len(rows), self.keys.index(DELEGATIONS))
        return Entries(rows, column, counts[rows].astype(np.float64))


def aspect_bit(key: Key) -> int:
    return 1 << ASPECT_OF[key[0]] if key[0] in ASPECT_OF else 0
