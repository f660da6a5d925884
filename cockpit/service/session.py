"""One client's connection: frames in, frames out, and a task for each request."""

import asyncio
import os
from contextlib import suppress
from functools import partial
from typing import cast

import msgspec

from cockpit.framework.diagnostics import report_error
from cockpit.framework.environment import Environment
from cockpit.gate.requester import Requester
from cockpit.protocol.records import Problem
from cockpit.protocol.wire import MAX_REQUEST_BYTES, Hello, ReplyFrame, RequestFrame, Update, Welcome
from cockpit.redaction.redactor import Redactor
from cockpit.service.authentication import peer_uid
from cockpit.service.client_lifecycle import ClientLifecycle
from cockpit.service.router import Handover, RequestContext, Router
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Refusal

_FRAME = msgspec.json.Decoder(RequestFrame)
_MOST_CONNECTIONS = 64  # of each account but the service's own
_MOST_REFUSED = 8  # this many more are told why they are refused; any others are just closed
_MOST_OPEN_REQUESTS = 10_000
_MOST_UNREAD_BYTES = 64 * 2**20


class Session:
    def __init__(
        self,
        lifecycle: ClientLifecycle,
        router: Router,
        redactor: Redactor,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        uid: int | None = None,
        environment: Environment | None = None,
    ) -> None:
        """`uid` and `environment` are for a process that the service itself has started on a client's behalf."""
        self._environment = environment
        self._lifecycle = lifecycle
        self._router = router
        self._redactor = redactor
        self._reader = reader
        self._writer = writer
        self._uid = peer_uid(writer.get_extra_info("socket")) if uid is None else uid
        self._requester: Requester | None = None
        self._requests: dict[int, asyncio.Task[None]] = {}
        self._over_limit = 0

    @property
    def run(self) -> str | None:
        """The run that this connection's calls are logged under, while its client is attached."""
        run = self._requester.run if self._requester else None
        return run if run in self._lifecycle.clients.attached else None

    async def serve(self) -> None:
        try:
            with suppress(ConnectionError), self._lifecycle.clients.counting(self._uid) as opened:
                self._over_limit = 0 if self._uid == os.getuid() else max(0, opened - _MOST_CONNECTIONS)
                if self._over_limit <= _MOST_REFUSED:
                    await self._read_frames()
        finally:
            for task in (unfinished := list(self._requests.values())):
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
            if self._requester is not None:
                self._lifecycle.detach(self._requester)
            self._writer.close()

    def hang_up(self) -> None:
        self._writer.close()
        self._reader.feed_eof()

    async def _read_frames(self) -> None:
        while True:
            try:
                if not (line := await self._reader.readline()):
                    return None
                frame = _FRAME.decode(line)
            except (ValueError, RecursionError):
                text = f"A request must be one line of JSON, of at most {MAX_REQUEST_BYTES >> 20} MiB and 32 levels."
                return await self._send(ReplyFrame(0, error=Problem(ErrorCode.USAGE, text)))
            if self._requester is None:
                await self._answer(frame)
                if self._requester is None:  # a relay vouches only for the first line
                    return None
            elif frame.method == "cancel":
                if task := self._requests.get(frame.id):
                    task.cancel()
            elif len(self._requests) >= _MOST_OPEN_REQUESTS:
                text = f"A connection may have {_MOST_OPEN_REQUESTS:,} requests open. Send fewer at a time."
                self._write(ReplyFrame(frame.id, error=Problem(ErrorCode.TOO_MANY_REQUESTS, text), refused=True))
            elif frame.id not in self._requests:
                self._requests[frame.id] = task = asyncio.create_task(self._answer(frame))
                task.add_done_callback(partial(self._requests.pop, frame.id))

    async def _answer(self, frame: RequestFrame) -> None:
        try:
            result = await (self._greet(frame) if self._requester is None else self._handle(frame, self._requester))
            if isinstance(result, Handover):
                await self._hand_over(frame, result)
                return
            reply = ReplyFrame(frame.id, result=msgspec.Raw(msgspec.json.encode(result)))
        except Exception as error:
            if isinstance(error, msgspec.ValidationError | RecursionError):
                error = CockpitError(
                    ErrorCode.USAGE, f"The service cannot read this {frame.method[:40]} request: {error}."
                )
            failure = report_error(error, self._redactor)
            problem = Problem(failure.code, self._redactor.text(failure.text))
            reply = ReplyFrame(frame.id, error=problem, refused=isinstance(failure, Refusal))
        await self._send(reply)

    async def _hand_over(self, frame: RequestFrame, handover: Handover) -> None:
        cast(asyncio.Transport, self._writer.transport).pause_reading()
        try:
            with suppress(OSError), self._writer.get_extra_info("socket").dup() as connection:
                await self._send(ReplyFrame(frame.id))
                await handover.serve(connection)
        finally:
            self.hang_up()

    async def _greet(self, frame: RequestFrame) -> Welcome:
        if frame.method != "Hello":
            raise CockpitError(ErrorCode.USAGE, "A connection must begin with Hello.")
        if self._over_limit:
            raise Refusal(
                ErrorCode.TOO_MANY_CONNECTIONS,
                f"An account may have {_MOST_CONNECTIONS} connections open. End some of its screens or agents.",
            )
        hello = msgspec.json.decode(frame.params, type=Hello)
        self._requester = await self._lifecycle.attach(hello, self._uid, self.hang_up, self._environment)
        return self._lifecycle.welcome(self._requester)

    async def _handle(self, frame: RequestFrame, requester: Requester) -> object:
        async def tell(update: Update) -> None:
            await self._send(ReplyFrame(frame.id, update))

        if frame.method not in self._router.routes:
            raise CockpitError(
                ErrorCode.USAGE, f"The service knows no request {frame.method[:40]!r}. Run `cockpit stop`."
            )
        if await self._lifecycle.access_changed(requester):
            self.hang_up()
            raise Refusal(ErrorCode.ACCESS_CHANGED, "Your access has changed. Ask again.")
        request_type, handler = self._router.routes[frame.method]
        await self._lifecycle.late_domains.ready_for(request := msgspec.json.decode(frame.params, type=request_type))
        return await handler(RequestContext(requester, tell), request)

    async def _send(self, frame: ReplyFrame) -> None:
        """Wait for a slow client, so that it costs no more memory than the socket's buffer."""
        self._write(frame)
        if not self._writer.is_closing():
            with suppress(ConnectionError):  # the reading side sees it too, and ends the session
                await self._writer.drain()

    def _write(self, frame: ReplyFrame) -> None:
        """Write without waiting. A client that keeps asking and never reads is cut off."""
        if self._writer.transport.get_write_buffer_size() > _MOST_UNREAD_BYTES:
            self._writer.transport.abort()
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode(frame) + b"\n")
