"""The live rows of one view of one target, shared by everyone who looks at it."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol

from msgspec.structs import replace
from typing_extensions import TypeVar

from cockpit.framework.diagnostics import report_error
from cockpit.framework.limiter import Limiter
from cockpit.protocol.views import Column, Row
from cockpit.protocol.wire import FeedState, RowsChanged
from cockpit.redaction.redactor import Redactor
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Offer, as_cockpit_error


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


T = TypeVar("T")
R = TypeVar("R", bound=Keyed, default=Any)  # what a feed has for rows

_OVERDUE_SECONDS = 10
_FIRST_RETRY_SECONDS = 0.5
_LAST_RETRY_SECONDS = 8
_THROTTLED_SECONDS = 300
_AFTER_CHANGE_SECONDS = 60  # for this long after a change, polls come quickly
_QUICK_POLL_SECONDS = 2
_GATHER_SECONDS = 0.1  # after an update, let more changes collect
_LOADING_STEPS = 10
_LONGEST_GATHER_SECONDS = 0.4  # while changes keep coming; nobody reads a table faster


@dataclass(eq=False)
class _Reader:
    dirty: dict[str, None]  # in order of arrival
    wake: asyncio.Event
    sent: set[str] = field(default_factory=set)


class FeedPart(Generic[R]):
    """One source of a feed's rows, such as one namespace. Parts load and fail apart from each other."""

    def __init__(self, feed: "BaseFeed[R]") -> None:
        self.keys: set[str] = set()
        self.loaded = False
        self.failure: CockpitError | None = None
        self.fresh_at: float | None = None
        self.overdue: CockpitError | None = None
        self.down = False  # its target did not answer last time, though that is shown as no failure
        self._took = 0.0
        self._feed = feed

    def upsert(self, rows: Iterable[R]) -> None:
        for row in rows:
            self.keys.add(row.key)
            self._feed.put(row)

    def remove(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.keys.discard(key)
            self._feed.drop(key)

    def keep_only(self, keys: set[str]) -> None:
        """Call this when a whole listing has arrived. It drops the rows that are not in it."""
        self.remove(self.keys - keys)
        self.loaded = True
        self.mark_fresh()

    def replace(self, rows: Sequence[R]) -> None:
        self.upsert(rows)
        self.keep_only({row.key for row in rows})

    def mark_fresh(self) -> None:
        """The source has shown that the rows are current."""
        self.failure, self.overdue, self.fresh_at = None, None, time.time()
        self._feed.wake()

    async def refreshed(self, listing: Awaitable[T]) -> T:
        """Await a listing once the limiter allows it.

        If it takes far longer than the last one did, the rows are marked as stale in the meantime.
        """
        why = "Its turn to be asked has not come yet."

        def is_late() -> None:
            if self.loaded and not self.down:
                self.overdue = CockpitError(ErrorCode.TIMEOUT, why)
                self._feed.wake()

        began = time.monotonic()
        alarm = asyncio.get_running_loop().call_later(max(_OVERDUE_SECONDS, 2 * self._took), is_late)
        try:
            async with self._feed.turn(retry=self.down or self.failure is not None):
                why = "It has stopped answering. Still waiting."
                if self.down:  # its rows already say so
                    alarm.cancel()
                self.down = False
                return await listing
        finally:
            alarm.cancel()
            self._took = time.monotonic() - began
            if asyncio.iscoroutine(listing):  # it may never have had its turn
                listing.close()

    async def poll(
        self, rows: Callable[[], Awaitable[Sequence[R]]], seconds: float, *, lasting: tuple[str, ...] = ()
    ) -> None:
        """Poll until cancelled. It speeds up after a change, and backs off while the error's code is `throttled`.

        After an error whose code is `lasting`, the next try waits for the next poll.
        """

        async def follow(_: FeedPart[R]) -> None:
            if self.failure and self.failure.code in lasting:
                await asyncio.sleep(seconds)
            while True:
                requested = self._feed.refresh_requested
                self.replace(await self.refreshed(rows()))
                lately = time.monotonic() - self._feed.refresh_requested_at < _AFTER_CHANGE_SECONDS
                with suppress(TimeoutError):
                    await asyncio.wait_for(requested.wait(), min(seconds, _QUICK_POLL_SECONDS) if lately else seconds)

        await self.keep_alive(follow)

    async def keep_alive(self, follow: Callable[["FeedPart[R]"], Awaitable[None]]) -> None:
        delay = _FIRST_RETRY_SECONDS
        while True:
            try:
                await follow(self)
                delay = _FIRST_RETRY_SECONDS
            except Exception as error:
                delay = delay if self.failure else _FIRST_RETRY_SECONDS
                failure = as_cockpit_error(error)
                if not self.failure or self.failure.text != failure.text:  # Each retry would log it again.
                    report_error(error, self._feed.redactor)
                self.failure = CockpitError(failure.code, failure.text, failure.offers)  # a copy without the traceback
                if self.failure.code == ErrorCode.FORBIDDEN:
                    self.remove(list(self.keys))
                if self.failure.code in self._feed.ignored:
                    self.keep_only(set())
                    self.down = True
                    delay = _LAST_RETRY_SECONDS
                self._feed.wake()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._feed.refresh_requested.wait(), delay)
            if self.failure:
                await self._feed.pause(0)
            throttled = self.failure is not None and self.failure.code == ErrorCode.THROTTLED
            delay = min(delay * 4, _THROTTLED_SECONDS) if throttled else min(delay * 2, _LAST_RETRY_SECONDS)


class BaseFeed(Generic[R]):
    """Rows of any type, with the state of the parts that they come from."""

    def __init__(self, redactor: Redactor, args: Any, limiter: Limiter, server: Hashable) -> None:
        self.limiter = limiter  # the limiter of the newest reader
        self.args = args  # the arguments of the view's tool
        self.ignored: tuple[str, ...] = ()  # the codes of failures that only mean no rows
        self.refresh_requested = asyncio.Event()
        self.refresh_requested_at = float("-inf")
        self.started_at = time.monotonic()
        self.rows: dict[str, R] = {}
        self.redactor = redactor
        self._server = server
        self._parts: dict[Hashable, FeedPart[R]] = {}
        self._readers: set[_Reader] = set()
        self._has_readers = asyncio.Event()

    @property
    def watched(self) -> bool:
        return bool(self._readers)

    @property
    def live(self) -> bool:
        return self.condition()[0] == "live"

    @property
    def failed(self) -> bool:
        return self.condition()[0] not in ("live", "loading")

    def turn(self, *, retry: bool = False) -> AbstractAsyncContextManager[None]:
        return self.limiter.retry() if retry else self.limiter.turn(self._server)

    def part(self, name: Hashable) -> FeedPart[R]:
        return self._parts.setdefault(name, FeedPart(self))

    def put(self, row: R) -> None:
        if self.rows.get(row.key) != row:
            self.rows[row.key] = row
            self._touch(row.key)

    def drop(self, key: str) -> None:
        if self.rows.pop(key, None) is not None:
            self._touch(key)

    async def pause(self, seconds: float) -> None:
        """Sleep for that long, and then until the feed has a reader."""
        await asyncio.sleep(seconds)
        await self._has_readers.wait()

    def request_refresh(self) -> None:
        self.refresh_requested.set()
        self.refresh_requested, self.refresh_requested_at = asyncio.Event(), time.monotonic()

    def wake(self) -> None:
        for reader in self._readers:
            reader.wake.set()

    @contextmanager
    def reading(self, wake: asyncio.Event) -> Iterator[_Reader]:
        """Be a reader, whose event is set at each change."""
        reader = _Reader(dict.fromkeys(self.rows), wake)
        self._readers.add(reader)
        self._has_readers.set()
        try:
            yield reader
        finally:
            self._readers.discard(reader)
            if not self._readers:
                self._has_readers.clear()

    def _touch(self, key: str) -> None:
        for reader in self._readers:
            if key in self.rows or key in reader.sent:
                reader.dirty[key] = None
                reader.wake.set()
            else:  # the row was added and removed before this reader saw it
                reader.dirty.pop(key, None)

    def offers(self) -> list[Offer]:
        return next((list(part.failure.offers) for part in self._parts.values() if part.failure), [])

    def condition(self) -> tuple[FeedState, str, float | None]:
        parts = self._parts.values()
        failed = [(part, failure) for part in parts if (failure := part.failure or part.overdue)]
        if not failed:
            return "live" if parts and all(part.loaded for part in parts) else "loading", "", None
        message = self.redactor.text(" ".join(dict.fromkeys(failure.text for _, failure in failed)))
        if all(failure.code == ErrorCode.FORBIDDEN for _, failure in failed):
            return "forbidden", message, None
        as_of = min((part.fresh_at for part, _ in failed if part.fresh_at), default=None)
        return "failed" if as_of is None else "stale", message, as_of


class Feed(BaseFeed[Row]):
    """A table's rows, which are masked as they arrive."""

    def __init__(self, redactor: Redactor, args: Any, limiter: Limiter, server: Hashable) -> None:
        super().__init__(redactor, args, limiter, server)
        self.columns: list[Column] = []

    def put(self, row: Row) -> None:
        mask = self.redactor.text
        texts = "\n".join([row.name, row.detail, *[cell for cell in row.cells if type(cell) is str]])
        if mask(texts) != texts:
            mask = self.redactor.with_exemptions([row.name, *map(str, row.args.values())]).text
            cells = [mask(cell) if isinstance(cell, str) else cell for cell in row.cells]
            row = replace(row, name=mask(row.name), cells=cells, detail=mask(row.detail), present=None)
        super().put(row)

    async def updates(self) -> AsyncGenerator[RowsChanged, None]:
        """Yield all rows, then what has changed since the last update, so a slow reader builds no backlog."""
        with self.reading(asyncio.Event()) as reader:
            sent, last_sent, seconds = reader.sent, None, _GATHER_SECONDS
            while True:
                reader.wake.clear()
                dirty, reader.dirty = reader.dirty, {}
                changed = [self.rows[key] for key in dirty if key in self.rows]
                removed = [key for key in dirty if key not in self.rows and key in sent]
                sent.difference_update(removed)
                sent.update(row.key for row in changed)
                condition = self.condition()
                if changed or removed or condition != last_sent:
                    last_sent = condition
                    yield RowsChanged(*condition, self.columns, changed, removed, self.offers())
                    if changed or removed:  # the first rows must not wait behind "loading"
                        await self._gather(seconds, condition[0])
                        churning = condition[0] != "loading" and bool(reader.dirty)
                        seconds = min(2 * seconds, _LONGEST_GATHER_SECONDS) if churning else _GATHER_SECONDS
                await reader.wake.wait()

    async def _gather(self, seconds: float, state: FeedState) -> None:
        """Let changes collect, but do not hold back the end of the first list."""
        steps = _LOADING_STEPS if state == "loading" else 1
        for _ in range(steps):
            await asyncio.sleep(seconds / steps)
            if self.condition()[0] != state:
                return
