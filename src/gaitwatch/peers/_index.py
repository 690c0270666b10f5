"""A cache of the log in SQLite, so that new feedback costs the same however long the log is.

It can always be deleted. Its write transaction is also the lock that writers of the log share.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from hashlib import blake2b
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from gaitwatch._core.errors import InputError
from gaitwatch._store.rows import microseconds
from gaitwatch.peers import _layout, _log
from gaitwatch.peers._feedback import Feedback, parse_line
from gaitwatch.peers._log import Place
from gaitwatch.peers._tally import UNIT, Row, Tallies, Tally

_FILE = "feedback-1.sqlite"
_PATIENCE_S = 300
_BATCH = 200_000
_KEPT_WINDOWS = 8
_ROW = "callee, task, status, accuracy, latency, violations"
_TABLES = (
    "CREATE TABLE place (body BLOB)",
    "CREATE TABLE faults (line INTEGER PRIMARY KEY, cause TEXT)",
    "CREATE TABLE windows (name TEXT UNIQUE, body BLOB)",
    f"CREATE TABLE entries (seq INTEGER PRIMARY KEY, key INT UNIQUE, time INT, tie INT, {_ROW})",
    "CREATE INDEX by_time ON entries (time)",
    "CREATE TRIGGER stale AFTER UPDATE ON entries BEGIN DELETE FROM windows; END",
)
# Of a repeated interaction the earliest counts, wherever a merge has put it.
_ADD = f"""INSERT INTO entries (time, key, tie, {_ROW}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (key) DO UPDATE SET (time, tie, {_ROW}) =
        (excluded.time, excluded.tie, {", ".join(f"excluded.{name}" for name in Row._fields)})
    WHERE (excluded.time, excluded.tie) < (time, tie)"""


class _Window(Struct, array_like=True):
    """The tallies of the entries up to `seq` whose time is in [since, until]."""

    since: int
    until: int
    seq: int
    tallies: Tallies


class Index:
    def __init__(self, database: sqlite3.Connection, log: Path) -> None:
        self._database, self._log = database, log
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in _TABLES:
                database.execute(statement)
        known = database.execute("SELECT body FROM place").fetchone()
        self._place = msgspec.json.decode(known[0], type=Place) if known else Place()
        if _log.stamp_of(log) != self._place.stamp:
            if self._place.has_tail or not _log.starts_as_before(log, self._place):
                self._place = Place()
            self._read_on()

    def append(self, entry: Feedback) -> bool:
        """False if its interaction is in the log already."""
        if self._database.execute("SELECT 1 FROM entries WHERE key = ?", (_key(entry),)).fetchone():
            return False
        _log.append(self._log, entry)
        self._read_on()
        return True

    def faults(self, most: int) -> tuple[int, list[tuple[int, str]]]:
        """How many lines are broken, and the first of them."""
        total = self._database.execute("SELECT count(*) FROM faults").fetchone()[0]
        return total, self._database.execute("SELECT * FROM faults LIMIT ?", (most,)).fetchall()

    def tallies(self, name: str, since: datetime, until: datetime) -> Tallies:
        """The window that was last asked for under `name` is moved, not added up again."""
        start, end = microseconds(since), microseconds(until)
        seq = self._database.execute("SELECT max(seq) FROM entries").fetchone()[0] or 0
        known = self._database.execute(
            "SELECT body FROM windows WHERE name = ?", (name,)
        ).fetchone()
        old = msgspec.json.decode(known[0], type=_Window) if known else None
        if old is None or not (old.since <= start <= old.until <= end):
            old = _Window(start, start - 1, seq, {})
        tallies = old.tallies
        # The unary plus makes SQLite look up the few new rows, and not the whole window.
        self._add(tallies, 1, "seq > ? AND +time BETWEEN ? AND ?", old.seq, old.since, old.until)
        self._add(tallies, 1, "time > ? AND time <= ?", old.until, end)
        self._add(tallies, -1, "time >= ? AND time < ?", old.since, start)
        tallies = {
            callee: left
            for callee, by_task in tallies.items()
            if (left := {task: tally for task, tally in by_task.items() if tally.calls})
        }
        body = msgspec.json.encode(_Window(start, end, seq, tallies))
        self._database.execute("INSERT OR REPLACE INTO windows VALUES (?, ?)", (name, body))
        oldest = "DELETE FROM windows WHERE rowid <= last_insert_rowid() - ?"
        self._database.execute(oldest, (_KEPT_WINDOWS,))
        return tallies

    def newest_first(self, since: datetime, until: datetime) -> Iterator[Row]:
        query = f"SELECT {_ROW} FROM entries WHERE time BETWEEN ? AND ? ORDER BY time DESC"
        return map(
            Row._make, self._database.execute(query, tuple(map(microseconds, (since, until))))
        )

    def _add(self, tallies: Tallies, times: int, condition: str, *values: int) -> None:
        for row in self._database.execute(f"SELECT {_ROW} FROM entries WHERE {condition}", values):
            by_task, task = tallies.setdefault(row[0], {}), row[1] or ""
            (by_task.get(task) or by_task.setdefault(task, Tally.empty())).add(row, times)

    def _read_on(self) -> None:
        database, place = self._database, self._place
        # Taken first, so that what is appended meanwhile is noticed next time.
        place.stamp = _log.stamp_of(self._log)
        if not place.offset:
            database.execute("DELETE FROM entries")
            database.execute("DELETE FROM windows")
        database.execute("DELETE FROM faults WHERE line > ?", (place.lines,))
        lines = _log.lines_after(self._log, place)
        while batch := list(islice(lines, _BATCH)):
            rows, faults = [], []
            for number, line in batch:
                try:
                    rows += [_row_of(parse_line(line))] if line.strip() else []
                except InputError as error:
                    faults.append((number, str(error)))
            database.executemany(_ADD, rows)
            database.executemany("INSERT INTO faults VALUES (?, ?)", faults)
        database.execute("DELETE FROM place")
        database.execute("INSERT INTO place VALUES (?)", (msgspec.json.encode(place),))


@contextmanager
def opened(repo: Path, *, to_append: bool = False) -> Iterator[Index]:
    """The index, up to date with the log, and held against other processes."""
    log, cache = repo / _layout.LOG, repo / _layout.CACHE
    try:
        with closing(_connect(cache, create=to_append or log.exists())) as database:
            yield Index(database, log)
            database.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        if "locked" not in str(error):
            _discard(cache)
        raise InputError(f"{cache} cannot be used: {error}. Try again.") from None
    except OSError as error:
        raise InputError(f"{log}: {error.strerror}.") from None


def _connect(cache: Path, *, create: bool) -> sqlite3.Connection:
    """A damaged cache is replaced. Where none can be written, the log is read into memory."""
    for _ in range(2 * create):
        try:
            if not cache.is_dir():
                cache.mkdir(parents=True, exist_ok=True)
                (cache / ".gitignore").write_text("*\n")
            return _begin(cache / _FILE)
        except (OSError, sqlite3.DatabaseError) as error:
            if "locked" in str(error):
                raise
            _discard(cache)
    return _begin(":memory:")


def _begin(path: Path | str) -> sqlite3.Connection:
    database = sqlite3.connect(path, _PATIENCE_S, isolation_level=None)
    try:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("PRAGMA cache_size = -100000")
        database.execute("BEGIN IMMEDIATE")
        database.execute("PRAGMA user_version = 1")
    except BaseException:
        database.close()
        raise
    return database


def _discard(cache: Path) -> None:
    with suppress(OSError):
        (cache / _FILE).unlink()


def _hash(value: object) -> int:
    return int.from_bytes(blake2b(msgspec.json.encode(value), digest_size=8).digest(), signed=True)


def _key(entry: Feedback) -> int:
    return _hash(entry.interaction)


def _row_of(entry: Feedback) -> tuple[object, ...]:
    score = entry.accuracy_score
    return (
        microseconds(entry.timestamp),
        _key(entry),
        _hash(entry),
        entry.callee_agent,
        entry.task_type,
        entry.completion_status,
        None if score is None else round(score * UNIT),
        entry.latency_ms,
        entry.policy_violations,
    )
