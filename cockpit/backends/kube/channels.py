"""Exec, attach and port-forward: numbered channels over a websocket of their own, apart from the pool."""

import asyncio
import importlib
import json
import urllib.parse
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from cockpit.backends.kube.cluster import Cluster
from cockpit.backends.kube.kubeconfig import Json
from cockpit.errors import AnswerLost, CockpitError
from cockpit.threads import in_thread

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

    from cockpit.backends.kube.login import Login

STDIN, STDOUT, STDERR, STATUS, RESIZE = range(5)
_PING_SECONDS = 5
_SILENT_SECONDS = 15
_SURELY_READ_BYTES = 32_000  # a pipe holds this much, so a ping behind it is answered however slow the pod


class Channels:
    def __init__(self, socket: "ClientConnection") -> None:
        self._socket = socket
        self._status = b""
        self._answered = False
        self._ahead_of_ping = 0  # bytes sent that no answer has yet shown to have been read

    async def send(self, channel: int, data: bytes) -> None:
        from websockets import ConnectionClosed

        self._ahead_of_ping += len(data)
        with suppress(ConnectionClosed):  # the reading side sees it too
            await self._socket.send(bytes([channel]) + data)

    async def received(self) -> AsyncIterator[tuple[int, bytes]]:
        from websockets import ConnectionClosed

        with suppress(ConnectionClosed):
            while True:
                message = await self._next_message()
                if message[:1] == bytes([STATUS]):
                    self._status += message[1:]
                elif message[1:]:
                    yield message[0], message[1:]

    async def keep_pinging(self) -> None:
        from websockets import ConnectionClosed

        with suppress(ConnectionClosed):
            while True:
                await asyncio.sleep(_PING_SECONDS)
                ahead, answer = self._ahead_of_ping, await self._socket.ping()
                await answer
                self._ahead_of_ping, self._answered = self._ahead_of_ping - ahead, True

    async def _next_message(self) -> bytes:
        """The library's own ping timeout would also end a connection whose reader, here or there, is only slow."""
        while True:
            self._answered = False
            with suppress(TimeoutError):
                async with asyncio.timeout(_SILENT_SECONDS):
                    return await self._socket.recv(decode=False)
            if not self._answered and self._ahead_of_ping < _SURELY_READ_BYTES:
                raise AnswerLost("The pod has stopped answering. Check its node and the network, then connect again.")

    async def close(self) -> None:
        await self._socket.close()

    def exit_code(self) -> int:
        """Once all has been received."""
        if not self._status:
            raise AnswerLost("The connection to the pod ended before its command did.")
        status = json.loads(self._status)
        if status.get("status") == "Success":
            return 0
        for cause in status.get("details", {}).get("causes", ()):
            if cause.get("reason") == "ExitCode":
                return int(cause["message"])
        said = status.get("message", "")
        if "executable file not found" in said or "no such file" in said:
            raise CockpitError("no_program", f"The container has no such program: {said.rpartition('exec: ')[2]}.")
        raise CockpitError("cluster_error", f"It did not start: {said}.")


class PodTerminal:
    """Channels that were opened with a terminal."""

    def __init__(self, link: Channels) -> None:
        self._link, self._received, self._ended = link, link.received(), False

    async def read(self) -> bytes:
        async for _, data in self._received:
            return data
        self._ended = True
        return b""

    async def write(self, data: bytes) -> None:
        await self._link.send(STDIN, data)

    async def resize(self, columns: int, rows: int) -> None:
        await self._link.send(RESIZE, json.dumps({"Width": columns, "Height": rows}).encode())

    async def hang_up(self) -> int | None:
        return self._link.exit_code() if self._ended else None


async def _connect(login: "Login", path: str, query: Json) -> "ClientConnection":
    from websockets import Subprotocol
    from websockets.asyncio.client import connect

    given = urllib.parse.urlencode({key: value for key, value in query.items() if value}, doseq=True)
    tls: dict[str, Any] = {"server_hostname": login.server_name} if login.tls and login.server_name else {}
    return await connect(
        f"ws{login.context.server.removeprefix('http')}{path}?{given}",
        subprotocols=[Subprotocol("v4.channel.k8s.io")],
        additional_headers=list(login.headers().items()),
        proxy=login.proxy,
        ssl=login.tls,
        compression=None,
        ping_interval=None,
        close_timeout=1,
        **tls,
    )


@asynccontextmanager
async def opened(cluster: Cluster, path: str, query: Json) -> AsyncIterator[Channels]:
    await in_thread(importlib.import_module, "websockets.asyncio.client")
    from websockets import InvalidStatus, WebSocketException

    login = await in_thread(cluster.logged_in)
    try:
        with cluster.translated():
            try:
                socket = await _connect(login, path, query)
            except InvalidStatus as refusal:
                if refusal.response.status_code != 401:
                    raise
                socket = await _connect(await in_thread(cluster.logged_in, login), path, query)
    except InvalidStatus as refusal:  # so nothing has started
        failure = cluster.failure(refusal.response.status_code, bytes(refusal.response.body))
        raise CockpitError(failure.code.replace("answer_lost", "cluster_error"), failure.text) from None
    except WebSocketException as error:
        raise AnswerLost(f"Context {login.context.name} did not open a stream: {error}.") from None
    async with socket:
        link = Channels(socket)
        pinging = asyncio.create_task(link.keep_pinging())
        try:
            yield link
        finally:
            pinging.cancel()
