"""Reading the log, and watching it grow."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from cockpit import wire
from cockpit.errors import CockpitError
from cockpit.log import search
from cockpit.records import Event, Record, Status, Verification
from cockpit.service.routing import Exchange, handles

_BACKLOG = 2000


def _brief(record: Record) -> Record:
    return replace(record, result=None)


@contextmanager
def _changes(exchange: Exchange, *, brief: bool) -> Iterator[AsyncIterator[Record]]:
    """Every change to a call from this moment. A client that stops reading is cut off, not buffered for."""
    backlog: asyncio.Queue[Record | None] = asyncio.Queue()
    listeners = exchange.service.gate.journal.listeners

    def listen(record: Record) -> None:
        if backlog.qsize() < _BACKLOG:
            backlog.put_nowait(_brief(record) if brief else record)
        else:
            listeners.discard(listen)
            backlog.put_nowait(None)

    async def read() -> AsyncIterator[Record]:
        while (record := await backlog.get()) is not None:
            yield record
        raise CockpitError("too_slow", "This reader fell too far behind the log. Start it again.")

    listeners.add(listen)
    try:
        yield read()
    finally:
        listeners.discard(listen)


@handles
async def search_log(exchange: Exchange, request: wire.SearchLog) -> list[Record]:
    return list(map(_brief, await exchange.service.log.newest(request)))


@handles
async def read_log(exchange: Exchange, request: wire.ReadLog) -> None:
    log, query = exchange.service.log, request.query
    told: dict[str, Status] = {}

    async def tell(records: list[Record]) -> None:
        for record in records:
            if told.get(record.id) is not record.status:
                told[record.id] = record.status
                await exchange.tell(wire.CallChanged(record))
            if len(told) > _BACKLOG:
                del told[next(iter(told))]

    with _changes(exchange, brief=False) as changes:
        if request.everything:
            page, place = await log.page(query, 0)
            while page:
                await tell(page)
                page, place = await log.page(query, place)
        else:
            await tell(await log.newest(query))
        if request.follow:
            async for record in changes:
                ended = record.id in told and told[record.id].final  # the listing may be ahead of the backlog
                if not ended and search.accepts(query, record):
                    await tell([record])


@handles
async def get_events(exchange: Exchange, request: wire.GetEvents) -> list[Event]:
    return await exchange.service.log.events(request.after)


@handles
async def verify_log(exchange: Exchange, request: wire.VerifyLog) -> Verification:
    return await exchange.service.log.verify(request.anchor)


@handles
async def watch(exchange: Exchange, request: wire.Watch) -> None:
    exchange.requester.require_operator("open the screen")
    service, changed = exchange.service, asyncio.Event()

    async def tell_state() -> None:
        told = None
        while True:
            changed.clear()
            if (state := service.state()) != told:
                await exchange.tell(told := state)
            await changed.wait()

    service.state_watchers.add(changed)
    with _changes(exchange, brief=True) as changes:
        waiting = wire.Waiting(service.gate.queue.pending)
        telling = asyncio.create_task(tell_state())
        try:
            await exchange.tell(waiting)
            async for record in changes:
                await exchange.tell(wire.CallChanged(record))
        finally:
            telling.cancel()
            service.state_watchers.discard(changed)
