"""The runs of one side, wherever they lie: in memory, or in the segments of a store."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gaitwatch._core.draws import case_draw, run_draw
from gaitwatch._core.signals import ITERATIONS
from gaitwatch._drift.table import Table
from gaitwatch._drift.totals import Census, Totals

Hashes = NDArray[np.uint64]


class Draws(NamedTuple):
    """`case_draw` and `run_draw` of each of an agent's runs."""

    cases: Hashes
    runs: Hashes


class Wanted(NamedTuple):
    """All runs of some agents, and of the others those with one of these draws."""

    agents: list[str | None]
    draws: Hashes


class Shard(Protocol):
    """A part of a side that is small enough to be worked on in one process."""

    def census(self) -> Census: ...
    def draws(self) -> dict[str | None, Draws]: ...
    def fetch(self, wanted: Wanted) -> Table: ...
    def narrow(self, label: str, value: str) -> "Shard": ...


class Population(NamedTuple):
    shards: Sequence[Shard]
    # Applies a function to each shard, here or on a cluster.
    map: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]] = map
    # The aliases and ignored tools that applied to some run.
    rewrites: frozenset[str] = frozenset()

    def narrow(self, label: str, value: str) -> "Population":
        return self._replace(shards=[shard.narrow(label, value) for shard in self.shards])


class InMemory:
    def __init__(self, table: Table) -> None:
        self._table = table

    @cached_property
    def _agents(self) -> dict[str | None, Table]:
        return self._table.by_agent()

    @cached_property
    def _draws(self) -> dict[str | None, Draws]:
        return {
            agent: Draws(
                np.array([case_draw(row.case) for row in rows], dtype=np.uint64),
                np.array([run_draw(r.id, agent, r.session or r.parent) for r in rows], np.uint64),
            )
            for agent, (rows, _, _) in self._agents.items()
        }

    def census(self) -> Census:
        return {agent: _totals(table) for agent, table in self._agents.items()}

    def draws(self) -> dict[str | None, Draws]:
        return self._draws

    def fetch(self, wanted: Wanted) -> Table:
        whole = set(wanted.agents)
        return Table.join(
            [
                table
                if agent in whole
                else table.take(
                    np.flatnonzero(np.isin(self._draws[agent].runs, wanted.draws)).tolist()
                )
                for agent, table in self._agents.items()
                if agent in whole or len(wanted.draws)
            ]
        )

    def narrow(self, label: str, value: str) -> "InMemory":
        rows = enumerate(self._table.rows)
        return InMemory(self._table.take([n for n, row in rows if (label, value) in row.labels]))


def _totals(table: Table) -> Totals:
    totals = Totals()
    kinds = Counter((r.task, r.case is not None, r.labels, r.seen, r.hidden) for r in table.rows)
    for kind, runs in kinds.items():
        totals.add_runs(runs, *kind)
    _, columns, values = table.entries
    sums, entries = np.bincount(columns, values), np.bincount(columns)
    for column in np.flatnonzero(entries).tolist():
        totals.add_signal(table.keys[column], float(sums[column]), int(entries[column]))
        if table.keys[column] == ITERATIONS:
            totals.iterations.update(values[columns == column].astype(int).tolist())
    return totals
