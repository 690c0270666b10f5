"""One agent's runs on both sides, laid out for the test."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaitwatch._core.signals import ASPECT_OF, ASPECTS, CONTEXT, ITERATIONS, QUANTITIES, Key
from gaitwatch._drift.matching import match
from gaitwatch._drift.sampling import one_per_session, sample
from gaitwatch._drift.settings import Settings
from gaitwatch._drift.table import Entries, Flags, Floats, Ints, Table, aspect_bit

RARE = "(rare)"
_POOLED = ("tool_used", "transition", "argument_shape", "gate")
_ECHOES = ("tool_count", "argument_shape")
_TAIL_QUANTILES = (0.9, 0.98)
_MAX_SIGNALS = 2000
# Where one side shows an aspect much less often than the other, those runs are not comparable.
_MIN_COVERAGE_RATIO = 0.75


class Block(NamedTuple):
    """Some signals of the tested runs, a column each. Unknown values are 0."""

    values: Floats
    known: Flags


class Group:
    """`rows` are all of the agent's runs; `tested` indexes them, sorted by stratum."""

    def __init__(
        self, table: Table, agent: str | None, sides: Sequence[list[int]], settings: Settings
    ) -> None:
        self.agent = agent
        numbers = np.array([*sides[0], *sides[1]], dtype=np.intp)
        self.rows = [table.rows[number] for number in numbers.tolist()]
        self.is_after: Flags = np.arange(len(numbers)) >= len(sides[0])
        self.runs = (len(sides[0]), len(sides[1]))
        self._seen, self._hidden = table.seen[numbers], table.hidden[numbers]
        entries = table.entries(numbers)
        present = np.bincount(entries.columns, minlength=len(table.keys)) > 0
        self.keys: list[Key] = [table.keys[column] for column in np.flatnonzero(present).tolist()]
        self.entries = entries._replace(columns=(np.cumsum(present) - 1)[entries.columns])
        self.observed = [self._is_observed(1 << number) for number in range(len(ASPECTS))]
        self._choose_runs(settings)
        self._add_tails()
        self.signals = self._choose_signals(settings)
        self._tested_entries = self._entries_of_tested()
        self.means = self._means()

    @property
    def weight(self) -> float:
        """How much the test has to go on: n/2 for n runs a side."""
        before, after = self.sizes - self.after_sizes, self.after_sizes
        return float((before * after / self.sizes).sum())

    def values_of(self, key: Key) -> tuple[Floats, Flags]:
        """One signal over all runs, and the runs that have an entry for it."""
        values, present = np.zeros(len(self.rows)), np.zeros(len(self.rows), dtype=np.bool_)
        if key in self.keys:
            found = self.entries.where(self.entries.columns == self.keys.index(key))
            values[found.rows], present[found.rows] = found.values, True
        return values, present

    def block(self, columns: Ints) -> Block:
        places = np.full(len(self.keys), -1)
        places[columns] = np.arange(len(columns))
        found = self._tested_entries.where(places[self._tested_entries.columns] >= 0)
        values = np.zeros((len(self.tested), len(columns)))
        values[found.rows, places[found.columns]] = found.values
        bits = np.array([aspect_bit(self.keys[column]) for column in columns], dtype=np.int16)
        return Block(values, self._hidden[self.tested, None].astype(np.int16) & bits == 0)

    def stratum_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=0)

    def centre(self, values: Floats, known: Flags) -> Floats:
        """`values` less the mean of their stratum, and 0 where unknown."""
        if known.all():
            return values - (self.stratum_sums(values) / self.sizes[:, None])[self.stratum]
        counts = self.stratum_sums(known.astype(np.float64))
        means = self.stratum_sums(values * known) / np.maximum(counts, 1)
        return np.where(known, values - means[self.stratum], 0)

    def centred_side(self, known: Flags) -> Floats:
        """1 for after and 0 for before, centred over the runs where each column is known."""
        return self.centre((self.side[:, None] & known).astype(np.float64), known)

    def _is_observed(self, bit: int) -> bool:
        coverage = []
        for side in (~self.is_after, self.is_after):
            seen, hidden = (np.count_nonzero(of[side] & bit) for of in (self._seen, self._hidden))
            coverage.append(seen / (seen + hidden) if seen + hidden else None)
        known = [share for share in coverage if share is not None]
        return bool(known and min(known) > 0 and min(known) >= _MIN_COVERAGE_RATIO * max(known))

    def _choose_runs(self, settings: Settings) -> None:
        rows, split = self.rows, self.runs[0]
        self.matching = matching = match((rows[:split], rows[split:]), settings)
        strata = list(map(matching.stratum_of, rows))
        matched = [
            [number for number in side if strata[number] in matching.shared]
            for side in (range(split), range(split, len(rows)))
        ]
        self.matched = (len(matched[0]), len(matched[1]))
        independent = [one_per_session(rows, side) for side in matched]
        self.independent = (len(independent[0]), len(independent[1]))
        before, after = sample(rows, independent, matching, settings.sample)
        tested = np.array(before + after, dtype=np.intp)
        names = sorted({strata[number] for number in before}, key=repr)
        numbering = {name: number for number, name in enumerate(names)}
        stratum = np.array([numbering[strata[number]] for number in before + after], dtype=np.intp)
        # Ordered by behaviour, so that the seeded test sees neither ids nor the input's order.
        weights = np.random.default_rng(0).random(len(self.keys))
        weights[[key[0] in CONTEXT for key in self.keys]] = 0
        spread = self.entries.values * weights[self.entries.columns]
        behaviour = np.bincount(self.entries.rows, spread, len(rows))[tested].round(6)
        order = np.lexsort((behaviour, self.is_after[tested], stratum))
        self.tested: Ints = tested[order]
        self.stratum: Ints = stratum[order]
        self.side: Flags = self.is_after[self.tested]
        self.sizes: Ints = np.bincount(self.stratum)
        self.after_sizes: Ints = np.bincount(self.stratum[self.side], minlength=len(self.sizes))
        self.starts: Ints = np.cumsum(self.sizes) - self.sizes

    def _add_flag(self, key: Key, rows: Ints) -> None:
        flag = Entries(rows, np.full(len(rows), len(self.keys)), np.ones(len(rows)))
        self.keys.append(key)
        self.entries = Entries.join([self.entries, flag])

    def _add_tails(self) -> None:
        # The thresholds come from both sides together, so they cannot favour a verdict.
        counts, known = self.values_of(ITERATIONS)
        if known.any():
            for limit in np.unique(np.quantile(counts[known], _TAIL_QUANTILES, method="lower")):
                key = ("iteration_tail", None, str(int(limit)))
                self._add_flag(key, np.flatnonzero(counts > limit))

    def _choose_signals(self, settings: Settings) -> Ints:
        """The columns to test. Flags that are too rare are pooled, a signal at a time."""
        tested = self._entries_of_tested()
        support = np.bincount(tested.columns, minlength=len(self.keys))
        totals = dict(
            zip(self.keys, np.bincount(tested.columns, tested.values, len(self.keys)), strict=True)
        )
        wanted = np.array(
            [
                key[0] in ASPECT_OF
                and self.observed[ASPECT_OF[key[0]]]
                and not settings.ignores_signal(key)
                # A count that never exceeds one, or an argument that is always there, only
                # repeats `tool_used`.
                and not (key[0] in _ECHOES and total == totals.get(("tool_used", key[1], None)))
                for key, total in totals.items()
            ],
            dtype=np.bool_,
        )
        common = wanted & (support >= self._floor())
        if common.sum() > _MAX_SIGNALS:
            common[np.argsort(-support * common, kind="stable")[_MAX_SIGNALS:]] = False
        chosen = np.flatnonzero(common).tolist()
        names = np.array([key[0] for key in self.keys], dtype=np.str_)
        entries = self.entries
        for signal in _POOLED:
            if (rare := wanted & ~common & (names == signal)).any():
                chosen.append(len(self.keys))
                self._add_flag((signal, None, RARE), np.unique(entries.rows[rare[entries.columns]]))
        return np.array(chosen, dtype=np.intp)

    def _floor(self) -> float:
        """The fewest runs that a signal must occur in. It grows with size and imbalance."""
        runs, smaller = len(self.side), max(1, min(self.side.sum(), (~self.side).sum()))
        return float(np.clip(max(runs / 500, 0.1 * runs / smaller), 2, 25))

    def _entries_of_tested(self) -> Entries:
        places = np.full(len(self.rows), -1)
        places[self.tested] = np.arange(len(self.tested))
        found = self.entries.where(places[self.entries.rows] >= 0)
        return found._replace(rows=places[found.rows])

    def _means(self) -> Floats:
        """Each column's mean before and after, over all runs that show it. NaN if none does."""
        bits = np.array([aspect_bit(key) for key in self.keys], dtype=np.intp)
        means = np.full((2, len(self.keys)), np.nan)
        for number, side in enumerate((~self.is_after, self.is_after)):
            found = self.entries.where(side[self.entries.rows])
            runs = np.bincount(found.columns, minlength=len(self.keys))
            for bit in np.unique(bits[bits > 0]):
                runs[bits == bit] = np.count_nonzero(self._hidden[side] & bit == 0)
            sums = np.bincount(found.columns, found.values, len(self.keys))
            np.divide(sums, runs, out=means[number], where=runs > 0)
        return means


def is_rate(key: Key) -> bool:
    return key[0] not in QUANTITIES and key[0] not in CONTEXT
