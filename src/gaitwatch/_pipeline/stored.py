"""A store's segment as a shard of a comparison. SQL only adds up what was measured at ingest."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from gaitwatch._core.selectors import Selector
from gaitwatch._core.signals import DELEGATIONS, Path
from gaitwatch._drift.part import Row
from gaitwatch._drift.population import Draws, Hashes, Wanted
from gaitwatch._drift.table import Entries, Floats, Table
from gaitwatch._drift.totals import Census, Labels, Totals, labels_of
from gaitwatch._store import rows, segments
from gaitwatch._store.segments import Connection, Segment

_FACTS = 'id, agent, task, "case", session, parent, status, labels, model, seen, hidden, path'


def _link(column: str) -> str:
    """What joins a child to its parent. An id such as "r1" does so only under the same labels."""
    is_unique = f"regexp_matches({column}, '{rows.UNIQUE_ID}')"
    return f"CASE WHEN {is_unique} THEN hash({column}) ELSE hash({column}, labels) END"


def parent_links(segment: Segment) -> Hashes:
    """One for each child in the segment."""
    segment.verify()
    with segments.connect() as connection:
        source = segments.select(connection, [segment], Selector())
        return _arrays(connection, f"SELECT {_link('parent')} FROM {source} WHERE parent NOT NULL")[
            0
        ]


class StoredShard(NamedTuple):
    segment: Segment
    selector: Selector
    # The sorted `parent_links` of all segments, since a child can lie in any of them.
    parents: Hashes
    match_on: str | None = None

    def narrow(self, label: str, value: str) -> "StoredShard":
        return self._replace(selector=self.selector.narrow(label, value))

    def census(self) -> Census:
        self.segment.verify()
        census: Census = {}
        read_labels = cache(_labels)
        with segments.connect() as connection:
            source = self._select(connection)
            kinds = 'agent, task, "case" NOT NULL, labels, model, seen, hidden, iterations'
            found = connection.execute(f"SELECT {kinds}, count(*) FROM {source} GROUP BY ALL")
            for agent, task, has_case, labels, model, seen, hidden, steps, runs in found.fetchall():
                totals = census.setdefault(agent, Totals())
                totals.add_runs(runs, task, has_case, read_labels(labels, model), seen, hidden)
                if steps is not None:
                    totals.iterations[steps] += runs
            if not census:
                return census
            # Grouping by one column is twice as fast, and most segments hold one agent.
            agent = "agent" if len(census) > 1 else "NULL"
            entries = f"SELECT agent, unnest(keys) AS key, unnest(amounts) AS amount FROM {source}"
            found = connection.execute(
                f"SELECT {agent}, key, sum(amount), count(*) FROM ({entries}) GROUP BY ALL"
            )
            for agent, key, total, count in found.fetchall():
                totals = census[agent] if len(census) > 1 else totals
                totals.add_signal(rows.key_from_text(key), total, count)
            if len(self.parents):
                for agent, (links,) in _by_agent(connection, source, _link("id")).items():
                    if (counts := self._children(links)).any():
                        census[agent].add_signal(DELEGATIONS, counts.sum(), int((counts > 0).sum()))
        return census

    def draws(self) -> dict[str | None, Draws]:
        with segments.connect() as connection:
            found = _by_agent(connection, self._select(connection), "case_draw::UBIGINT, run_draw")
        return {agent: Draws(*arrays) for agent, arrays in found.items()}

    def fetch(self, wanted: Wanted) -> Table:
        with segments.connect() as connection:
            source = self._select(connection)
            conditions = [
                "agent IS NULL" if a is None else f"agent = {segments.quoted(a)}"
                for a in wanted.agents
            ]
            if len(wanted.draws):
                connection.register("wanted", {"draw": wanted.draws})
                conditions.append("run_draw IN (SELECT draw FROM wanted)")
            connection.execute(
                f"CREATE TABLE chosen AS SELECT {_FACTS}, keys, amounts FROM {source} "
                f"WHERE {' OR '.join(conditions) or 'false'}"
            )
            found = self._rows(connection.execute(f"SELECT {_FACTS} FROM chosen").fetchall())
            keys = connection.execute(
                "SELECT DISTINCT hash(k), k FROM (SELECT unnest(keys) k FROM chosen) ORDER BY 1"
            ).fetchall()
            numbers, hashes, amounts = _arrays(
                connection, "SELECT rowid, hash(unnest(keys)), unnest(amounts) FROM chosen"
            )
            (links,) = _arrays(connection, f"SELECT {_link('id')} FROM chosen")
        columns = np.searchsorted(np.array([code for code, _ in keys], dtype=np.uint64), hashes)
        entries = Entries(numbers, columns, amounts)
        table = Table(found, [rows.key_from_text(key) for _, key in keys], entries)
        return table.with_delegations(self._children(links))

    def _select(self, connection: Connection) -> str:
        return segments.select(connection, [self.segment], self.selector)

    def _children(self, links: Hashes) -> Floats:
        ends = [np.searchsorted(self.parents, links, side) for side in ("left", "right")]
        counts: Floats = (ends[1] - ends[0]).astype(np.float64)
        return counts

    def _rows(self, found: Sequence[tuple[Any, ...]]) -> list[Row]:
        read_labels, read_path = cache(_labels), cache(msgspec.json.Decoder(Path).decode)
        name = self.match_on and self.match_on.removeprefix("labels.")
        made = []
        for run_id, agent, task, case, session, parent, status, text, model, *bits, path in found:
            labels = read_labels(text, model)
            row = Row(
                run_id,
                agent,
                task,
                case,
                session,
                parent,
                None,
                None,
                None,
                labels,
                bits[0],
                bits[1],
                read_path(path),
            )
            if name:
                fields = {"agent": agent, "task": task, "case": case, "session": session}
                row.match = {**dict(labels), **fields, "status": status}.get(name)
            made.append(row)
        return made


def _labels(text: str, model: str | None) -> Labels:
    return labels_of(msgspec.json.decode(text), model)


def _arrays(connection: Connection, query: str) -> list[NDArray[Any]]:
    return [np.asarray(column) for column in connection.execute(query).fetchnumpy().values()]


def _by_agent(connection: Connection, source: str, columns: str) -> dict[str | None, list[Hashes]]:
    agents = connection.execute(f"SELECT DISTINCT agent, hash(agent) FROM {source}").fetchall()
    if len(agents) == 1:
        return {agents[0][0]: _arrays(connection, f"SELECT {columns} FROM {source}")}
    owners, *arrays = _arrays(connection, f"SELECT hash(agent), {columns} FROM {source}")
    return {agent: [array[owners == np.uint64(code)] for array in arrays] for agent, code in agents}
