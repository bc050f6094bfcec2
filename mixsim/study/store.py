"""The SQLite file that keeps every result, under a key made of all that determines it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mixsim.errors import InputError

FORMAT_VERSION = 1
STORE_NAME = "store.sqlite"
LOCK_NAME = ".store.lock"
WAIT_SECONDS = 60  # a report and a run take turns with the file

_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE recipes (key TEXT PRIMARY KEY, recipe TEXT NOT NULL);
CREATE TABLE results (
    key TEXT NOT NULL, replication INTEGER NOT NULL, records TEXT NOT NULL,
    PRIMARY KEY (key, replication)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    """Results are only ever added. Each call is one transaction, so a crash loses none of them."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def setting(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else None

    def describe(self, settings: dict[str, Any], recipes: Iterable[tuple[str, str]]) -> None:
        """Record the study that the folder now shows, and what its keys stand for."""
        with self._db:
            rows = [(name, json.dumps(value)) for name, value in settings.items()]
            self._db.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
            self._db.executemany("INSERT OR IGNORE INTO recipes VALUES (?, ?)", recipes)

    def add(self, rows: Iterable[tuple[str, int, str]]) -> None:
        with self._db:
            self._db.executemany("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", rows)

    def finished(self, key: str, replications: range) -> set[int]:
        query = (
            "SELECT replication FROM results WHERE key = ? AND replication >= ? AND replication < ?"
        )
        return {
            row[0] for row in self._db.execute(query, [key, replications.start, replications.stop])
        }

    def read(self, key: str, replications: range) -> dict[int, str]:
        query = (
            "SELECT replication, records FROM results "
            "WHERE key = ? AND replication >= ? AND replication < ? ORDER BY replication"
        )
        return dict(self._db.execute(query, [key, replications.start, replications.stop]))


@contextmanager
def open_store(folder: Path | None) -> Iterator[Store]:
    """Open a folder's store for a run, shutting out other runs. None gives one in memory."""
    if folder is None:
        with _connect(":memory:") as store:
            yield store
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / LOCK_NAME, timeout=0)
    except (OSError, sqlite3.OperationalError) as error:
        raise InputError(f"Cannot write in {folder} ({error}). Give another --out.") from error
    # SQLite's own lock is portable, and ends with its process however that ends.
    with closing(lock):
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise InputError(
                f"Another run is using {folder} ({error}). Wait for it, or give another --out."
            ) from error
        with _connect(folder / STORE_NAME) as store:
            yield store


@contextmanager
def peek_store(folder: Path | None) -> Iterator[Store]:
    """Open a store to read, even during a run. A folder without one gives an empty store."""
    exists = folder is not None and (folder / STORE_NAME).is_file()
    with _connect(folder / STORE_NAME if folder and exists else ":memory:") as store:
        yield store


@contextmanager
def _connect(path: Path | str) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                connection.executescript(_SCHEMA)
            elif version != FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this mixsim reads format {FORMAT_VERSION}. "
                    "Use the mixsim that wrote it, or another folder."
                )
            yield Store(connection)
    except sqlite3.OperationalError as error:
        raise OSError(
            f"Cannot use {path}: {error}. Finished work is safe: once that is put right, the same "
            "command goes on from there."
        ) from error
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{path} is damaged or not a mixsim store ({error}). Move it away, and run again."
        ) from error
