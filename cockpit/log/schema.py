"""The log's tables. `events` is the truth; `calls` and `search` only index it."""

import os
import sqlite3
from pathlib import Path

VERSION = 1

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, at TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL
);
CREATE TRIGGER events_never_change BEFORE UPDATE ON events
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TRIGGER events_never_go BEFORE DELETE ON events
    BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END;
CREATE TABLE calls (
    first_seq INTEGER PRIMARY KEY, last_seq INTEGER NOT NULL UNIQUE, id TEXT NOT NULL UNIQUE,
    requested_at TEXT NOT NULL, caller TEXT NOT NULL, status TEXT NOT NULL, changes INTEGER NOT NULL
);
CREATE INDEX calls_by_status ON calls (status);
CREATE INDEX calls_by_caller ON calls (caller);
CREATE VIRTUAL TABLE search USING fts5(words, content='');
PRAGMA user_version = {VERSION};
COMMIT;
"""


def open_for_writing(path: Path) -> sqlite3.Connection:
    if not path.exists():  # SQLite gives the WAL the same mode
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    database = sqlite3.connect(path, timeout=5)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise sqlite3.DatabaseError(f"it has format {version}, from a newer Cockpit; upgrade this one")
        database.execute("PRAGMA journal_mode = WAL")
        if version == 0:
            database.executescript(_TABLES)
    except BaseException:
        database.close()
        raise
    return database


def open_for_reading(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=5)
