"""A SQLite database that threads and processes share. Each transaction has a connection of its own."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from llmwiki.errors import BusyError, DamagedDataError
from llmwiki.files import make_folder
from llmwiki.locks import Lock, Rank, in_order

AMONG = "IN (SELECT value FROM json_each(?))"  # Takes `array(...)`.
_IDLE_CONNECTIONS = 4
_PAGE_BYTES = 16_384  # `scrub` takes half as long as with SQLite's default.
_WAIT_SECONDS = 30
_GLANCE_SECONDS = 0.5


def array(items: Iterable[int | str]) -> str:
    return json.dumps(list(items))


def glance(path: Path, sql: str, *arguments: Any) -> list[Any]:
    """Query one column as it stands. Empty if the database is missing, busy, damaged or of another shape."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", timeout=_GLANCE_SECONDS, uri=True)) as connection:
            return [row[0] for row in connection.execute(sql, arguments)]
    except (sqlite3.Error, UnicodeEncodeError):
        return []


class Connection(sqlite3.Connection):
    inode: int | None = None

    def column(self, sql: str, *arguments: Any) -> list[Any]:
        return [row[0] for row in self.execute(sql, arguments)]

    def insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def meta(self) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in self.execute("SELECT key, value FROM meta")}

    def set_meta(self, **values: Any) -> None:
        self.executemany("REPLACE INTO meta VALUES (?, ?)", [(key, json.dumps(one)) for key, one in values.items()])


class Database:
    """A database that is made on first use, and emptied if it has another version. Without a path, in memory."""

    def __init__(self, path: Path | None, schema: str, version: int) -> None:
        self.path, self._version = path, version
        self._schema = f"CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID; {schema}"
        self._idle: list[Connection] = []
        self._one_at_a_time = threading.RLock()  # In memory there can be only one connection.

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """Lend a connection. What is not committed by the end is rolled back."""
        with translated_errors(), nullcontext() if self.path else self._one_at_a_time:
            connection = self._borrow()
            try:
                yield connection
            finally:
                connection.rollback()
                if len(self._idle) < _IDLE_CONNECTIONS:
                    self._idle.append(connection)
                else:
                    connection.close()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Begin a transaction whose queries all see what the first one saw, whatever is written meanwhile."""
        with self.connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self.connection() as connection, in_order(Rank.DATABASE):
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def meta(self) -> dict[str, Any]:
        with self.connection() as connection:
            return connection.meta()

    def wipe_log(self) -> None:
        """Empty the write-ahead log, where deleted text lingers."""
        with self.connection() as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def scrub(self) -> None:
        """Leave no byte of what was deleted. `secure_delete` misses the copies that balancing a tree leaves behind."""
        with self.connection() as connection, in_order(Rank.DATABASE):
            connection.execute("VACUUM")
            if connection.column("PRAGMA wal_checkpoint(TRUNCATE)")[0]:
                raise BusyError("Another process is still reading llmwiki's database. Try again later.")

    def delete(self) -> None:
        self.close()
        if not self.path:
            return
        try:
            for ending in ("", "-wal", "-shm"):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)
        except PermissionError:  # Windows keeps a file that another process has open.
            with closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS)) as connection:
                _empty(connection)

    def move_to_memory(self) -> None:
        self.close()
        self.path = None

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _borrow(self) -> Connection:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            if connection.inode != _inode(self.path):
                connection.close()
                connection = self._connect()
            if connection.column("PRAGMA user_version") != [self._version]:
                self._create(connection)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _connect(self) -> Connection:
        if self.path and not self.path.exists():
            make_folder(self.path.parent)
            self.path.touch(0o600)
        inode = _inode(self.path)
        connection = sqlite3.connect(
            self.path or ":memory:",
            timeout=_WAIT_SECONDS,
            factory=Connection,
            check_same_thread=False,
            isolation_level=None,
        )
        connection.inode = inode
        try:  # What is forgotten should not linger in free space.
            connection.executescript("PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON; PRAGMA cache_size=-32000")
        except sqlite3.Error:
            connection.close()  # Or Windows could not delete the damaged file.
            raise
        return connection

    def _create(self, connection: Connection) -> None:
        lock = Lock(self.path and self.path.with_suffix(".lock"), Rank.NEW_DATABASE, f"creating {self.path}")
        with lock.held(_WAIT_SECONDS):
            if (found := connection.column("PRAGMA user_version")[0]) != self._version:
                if found:
                    _empty(connection)
                connection.executescript(f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL")
                connection.executescript(f"BEGIN; {self._schema}; PRAGMA user_version = {self._version}; COMMIT")


def _inode(path: Path | None) -> int | None:
    with suppress(FileNotFoundError, NotADirectoryError):
        return path.stat().st_ino if path else None
    return None


def _empty(connection: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(":memory:")) as nothing:
        [page_size] = connection.execute("PRAGMA page_size").fetchone()  # A backup cannot change it.
        nothing.executescript(f"PRAGMA page_size = {page_size}; PRAGMA user_version = 0")
        nothing.backup(connection)
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            raise BusyError("Another process holds llmwiki's database locked. Try again later.") from error
        raise DamagedDataError(str(error)) from error
