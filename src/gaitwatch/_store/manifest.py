"""Which segments make up a store. Readers trust this, never a listing of the folder."""

import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from gaitwatch._store import segments
from gaitwatch._store.database import READERS, lock, transaction
from gaitwatch._store.segments import Segment


def listed(database: sqlite3.Connection, folder: Path) -> list[Segment]:
    found = []
    for name, first, last, *facts in database.execute(
        "SELECT * FROM segments ORDER BY first"
    ).fetchall():
        dead = database.execute("SELECT seq FROM dead WHERE seq BETWEEN ? AND ?", (first, last))
        path = folder.absolute() / "segments" / name
        found.append(Segment._make((path, first, last, *facts, [seq for (seq,) in dead])))
    return found


def replace(database: sqlite3.Connection, old: Sequence[Segment], new: Segment | None) -> None:
    """Put `new` in the place of `old`, whose dead rows it has left out."""
    for segment in old:
        database.execute("DELETE FROM segments WHERE name = ?", (segment.path.name,))
        database.executemany("DELETE FROM dead WHERE seq = ?", zip(segment.dead))
    if new is not None and new.rows:
        database.execute(f"INSERT INTO segments VALUES (?{', ?' * 9})", (new.path.name, *new[1:-1]))


@contextmanager
def snapshot(folder: Path, after: int = 0) -> Iterator[tuple[list[Segment], Segment | None]]:
    """The store as it is now, from `seq` above `after`: its segments, and its inbox as one more."""
    with transaction(folder):
        pass  # A store that is missing or too new gets no lock file.
    with ExitStack() as stack:
        stack.enter_context(lock(folder / READERS, shared=True))
        with transaction(folder) as database:
            found = [segment for segment in listed(database, folder) if segment.last > after]
            waiting = database.execute("SELECT * FROM inbox WHERE seq > ?", (after,)).fetchall()
        inbox = None
        if waiting:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gaitwatch-")))
            lines = (body for _, body in waiting)
            inbox = segments.from_lines(scratch, lines, waiting[0][0], waiting[-1][0])
        del waiting
        yield found, inbox
