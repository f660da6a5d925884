"""The far end of `--ssh`: joining standard input and output to this host's service, as this account."""

import os
import socket
import threading
from contextlib import suppress
from io import BufferedReader
from typing import Any

import msgspec

from cockpit.client.launcher import Launcher
from cockpit.client.ssh import ABSENT, READY
from cockpit.errors import CockpitError
from cockpit.records import Caller
from cockpit.wire import MAX_REQUEST_BYTES, Hello, RequestFrame

_CHUNK = 65536


def _as_agent(line: bytes, agent: str) -> bytes:
    """Whatever the far client claims, it is this agent. The service hangs up unless the first line is accepted."""
    try:
        frame = msgspec.json.decode(line, type=RequestFrame)
        hello = msgspec.json.decode(frame.params, type=Hello)
    except (ValueError, RecursionError):
        raise CockpitError("usage", "A connection must begin with Hello. Use `cockpit --ssh HOST`.") from None
    greeting: dict[str, Any] = {"id": frame.id, "method": "Hello"}
    return msgspec.json.encode(greeting | {"params": Hello(Caller("agent", agent), hello.program)}) + b"\n"


def _send_on(source: BufferedReader, service: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.read1(_CHUNK):
            service.sendall(chunk)
    with suppress(OSError):
        service.shutdown(socket.SHUT_WR)


def relay(launcher: Launcher, agent: str | None, *, starts: bool) -> None:
    service = launcher.connect_or_start() if starts else launcher.connect()
    os.write(1, READY if service else ABSENT)
    if service is None:
        return
    source = open(0, "rb", closefd=False)  # noqa: SIM115 - its thread may still be reading it at exit
    if agent is not None and (first := source.readline(MAX_REQUEST_BYTES)):
        service.sendall(_as_agent(first, agent))
    threading.Thread(target=_send_on, args=(source, service), daemon=True).start()
    with suppress(OSError), open(1, "wb", closefd=False) as out:
        while chunk := service.recv(_CHUNK):
            out.write(chunk)
            out.flush()
