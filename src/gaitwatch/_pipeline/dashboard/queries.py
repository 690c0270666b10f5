"""Grouped queries on the store. A segment never changes, so its answer is worked out once."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gaitwatch._core.selectors import Selector
from gaitwatch._pipeline.stores import Stores
from gaitwatch._store import segments
from gaitwatch._store.segments import Segment

Rows = list[tuple[Any, ...]]


def of_agent(agent: str | None) -> Selector:
    return Selector().narrow("agent", agent or "")


def grouped(stores: Stores, query: str, selector: Selector) -> Rows:
    """The rows that `query` gives for each segment, which it calls `runs`."""
    found: Rows = []
    for segment in stores.holding(selector):
        found += _answer(segment._replace(dead=tuple(segment.dead)), query, selector)
    return found


@lru_cache(maxsize=512)
def _answer(segment: Segment, query: str, selector: Selector) -> Rows:
    segment.verify()
    with segments.connect() as connection:
        source = segments.select(connection, [segment], selector)
        return connection.execute(f"WITH runs AS {source} {query}").fetchall()


def across(stores: Stores, query: str, selector: Selector) -> Rows:
    """One query on all segments together, for what no segment can answer by itself."""
    if not (held := stores.holding(selector)):
        return []
    for segment in held:
        segment.verify()
    with segments.connect() as connection:
        source = segments.select(connection, held, selector)
        return connection.execute(f"WITH RECURSIVE runs AS {source} {query}").fetchall()


def ascending(stores: Stores, column: str, selector: Selector) -> NDArray[np.int64]:
    """The known values of a column of whole numbers."""
    parts = [np.zeros(0, dtype=np.int64)]
    for segment in stores.holding(selector):
        with segments.connect() as connection:
            source = segments.select(connection, [segment], selector)
            query = f"SELECT {column} FROM {source} WHERE {column} NOT NULL"
            parts += map(np.asarray, connection.execute(query).fetchnumpy().values())
    return np.sort(np.concatenate(parts))
