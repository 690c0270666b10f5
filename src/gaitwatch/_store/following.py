"""Reads a store's runs in the order in which they were stored, from a given point on."""

from collections.abc import Iterator
from pathlib import Path

from gaitwatch._core.run import Run
from gaitwatch._core.selectors import Selector
from gaitwatch._store import manifest, rows, segments
from gaitwatch._store.database import READERS, lock, transaction


def end_of(folder: Path) -> int:
    with transaction(folder) as database:
        found: int = database.execute("SELECT value FROM counters WHERE name = 'seq'").fetchone()[0]
    return found


def runs_after(folder: Path, position: int) -> Iterator[tuple[int, Run]]:
    """Each run with its position. One that was updated comes again."""
    with lock(folder / READERS, shared=True):
        with transaction(folder) as database:
            listed = manifest.listed(database, folder)
            waiting = database.execute("SELECT * FROM inbox WHERE seq > ?", (position,)).fetchall()
        for segment in listed:
            if segment.last > position:
                segment.verify()
                yield from segments.numbered_runs(segment, Selector(), f"seq > {position}")
    for seq, body in waiting:
        yield seq, rows.decode(body)
