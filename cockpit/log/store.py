"""The log as the service uses it: one writing thread keeps events in order, and readers never hold it up."""

import asyncio
import os
import secrets
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cockpit.errors import CockpitError, Refusal
from cockpit.log import chain, remarks, schema, search
from cockpit.log.sight import EVERYTHING, Sight
from cockpit.records import Event, Record, Verification
from cockpit.text import timestamp
from cockpit.threads import in_thread
from cockpit.wire import Remark, SearchLog

T = TypeVar("T")

_IDS_AT_ONCE = 64
_LETTERS = "abcdefghjkmnpqrstuvwxyz"  # none that is easily taken for another


def short_id(length: int = 6) -> str:
    return secrets.choice(_LETTERS) + "".join(secrets.choice(_LETTERS + "23456789") for _ in range(length - 1))


class Log:
    def __init__(self, path: Path, on_health_change: Callable[[], None] = lambda: None) -> None:
        self.path = path
        self.problem: str | None = None
        self.remark_listeners: set[Callable[[Remark], None]] = set()
        self._on_health_change = on_health_change
        self._writer = ThreadPoolExecutor(1, "log")
        self._database: sqlite3.Connection | None = None
        self._unwritten_ids: set[str] = set()
        self._spare_ids: list[str] = []

    async def open(self) -> None:
        await self._write(lambda _: None)

    async def close(self) -> None:
        await asyncio.wrap_future(self._writer.submit(self._disconnect))
        self._writer.shutdown(wait=False)

    async def new_id(self) -> str:
        """An id that no call in this log has had."""

        def unused() -> list[str]:
            candidates = {short_id() for _ in range(_IDS_AT_ONCE)} - self._unwritten_ids
            with suppress(sqlite3.Error, OSError):  # a read still needs an id while the log is down
                query = f"SELECT id FROM calls WHERE id IN ({','.join('?' * len(candidates))})"
                candidates -= {taken for (taken,) in self._connect().execute(query, list(candidates))}
            self._unwritten_ids |= candidates
            return list(candidates)

        while not self._spare_ids:
            self._spare_ids = await asyncio.wrap_future(self._writer.submit(unused))
        return self._spare_ids.pop()

    async def add_call(self, record: Record, *, durable: bool) -> None:
        def add(database: sqlite3.Connection) -> None:
            seq, *_ = _append(database, "call", record)
            changes = record.risk is not None and record.risk.changes
            database.execute(
                "INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE "
                "SET last_seq = excluded.last_seq, status = excluded.status, changes = excluded.changes",
                (seq, seq, record.id, record.requested_at, record.caller.name, record.status, changes),
            )
            database.execute("INSERT INTO search (rowid, words) VALUES (?, ?)", (seq, search.words(record)))
            self._unwritten_ids.discard(record.id)

        await self._write(add, durable=durable)

    async def add_event(self, kind: str, body: dict[str, Any]) -> None:
        await self._write(lambda database: _append(database, kind, body), durable=True)

    async def add_remark(self, kind: str, body: dict[str, Any]) -> Remark:
        remark = remarks.from_event(*await self._write(lambda database: _append(database, kind, body), durable=True))
        for listener in list(self.remark_listeners):
            listener(remark)
        return remark

    async def remarks(self, query: SearchLog, sight: Sight) -> list[Remark]:
        return await self._read(lambda database: remarks.matching(database, query, sight))

    async def length(self) -> int:
        return await self._read(lambda database: database.execute("SELECT max(seq) FROM events").fetchone()[0] or 0)

    async def call(self, call_id: str) -> Record | None:
        return await self._read(lambda database: search.one(database, call_id))

    async def newest(self, query: SearchLog, sight: Sight = EVERYTHING) -> list[Record]:
        return [record for _, record in await self.last_page(query, sight)]

    async def last_page(self, query: SearchLog, sight: Sight) -> list[search.Placed]:
        return await self._read(lambda database: search.newest(database, query, sight))

    async def page(self, query: SearchLog, sight: Sight, after: int) -> tuple[list[search.Placed], int]:
        return await self._read(lambda database: search.page(database, query, sight, after))

    async def events(self, after: int) -> list[Event]:
        def read(database: sqlite3.Connection) -> list[Event]:
            rows = database.execute("SELECT * FROM events WHERE seq > ? ORDER BY seq LIMIT 200", (after,))
            return [Event(seq, at, kind, msgspec.json.decode(body), link) for seq, at, kind, body, link in rows]

        return await self._read(read)

    async def verify(self, anchor: str | None) -> Verification:
        return await self._read(lambda database: chain.verify(database, anchor))

    async def _write(self, change: Callable[[sqlite3.Connection], T], *, durable: bool = False) -> T:
        def commit() -> T:
            database = self._connect()
            database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with database:
                database.execute("BEGIN IMMEDIATE")
                return change(database)

        try:
            # Shielded: an event that was handed over is written even if its sender is cancelled.
            made = await asyncio.shield(asyncio.wrap_future(self._writer.submit(commit)))
        except (sqlite3.Error, OSError) as error:
            problem = (
                f"The log {self.path} cannot be written ({error}), so no change can run. Free some space or "
                "mend its permissions. To start a new one, move it aside and run `cockpit stop`."
            )
            self._set_problem(problem)
            raise Refusal("log_unavailable", problem) from None
        self._set_problem(None)
        return made

    async def _read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        def read() -> T:
            with closing(schema.open_for_reading(self.path)) as database:
                return query(database)

        try:
            return await in_thread(read)
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise CockpitError(
                "log_unreadable",
                f"The log {self.path} cannot be read ({error}). "
                "To start a new one, move it aside and run `cockpit stop`.",
            ) from None

    def _set_problem(self, problem: str | None) -> None:
        if problem != self.problem:
            self.problem = problem
            self._on_health_change()

    def _connect(self) -> sqlite3.Connection:
        if self._database is None:
            self._database, self._opened = schema.open_for_writing(self.path), self.path.stat()
        if not self.path.exists() or not os.path.samestat(self._opened, self.path.stat()):
            raise sqlite3.OperationalError("it has been removed or replaced")  # and what we write would be lost
        return self._database

    def _disconnect(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None


def _append(database: sqlite3.Connection, kind: str, body: object) -> tuple[int, str, str, str]:
    last = database.execute("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1").fetchone()
    seq, previous = (last[0] + 1, last[1]) if last else (1, chain.GENESIS)
    at, text = timestamp(), msgspec.json.encode(body).decode()
    link = chain.link(previous, seq, at, kind, text)
    database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", (seq, at, kind, text, link))
    return seq, at, kind, text
