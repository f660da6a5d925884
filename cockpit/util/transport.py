"""What the HTTP clients have in common: streams of lines, and telling "never sent" from "no answer"."""

import socket
import ssl
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import Any

from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import AnswerLost, CockpitError

_LONGEST_LINE = 256 * 1024
_GATHER_SECONDS, _READ_SECONDS = 0.1, 0.005
_BEFORE_SENDING = (
    FileNotFoundError,
    PermissionError,
    ConnectionRefusedError,
    socket.gaierror,
    ssl.SSLCertVerificationError,
)


def authority(url: str) -> str:
    """A server's address in one spelling, whatever its case, its login or its scheme's usual port."""
    scheme, _, rest = url.lower().rpartition("://")
    host, _, path = rest.rpartition("@")[2].partition("/")
    usual = {"https": ":443", "http": ":80", "ssh": ":22"}.get(scheme, "")
    return f"{host.removesuffix(usual)}/{path}".rstrip("/")


def chunks(response: Any) -> Iterator[bytes]:
    """A urllib3 response's body, as soon as each piece arrives."""
    try:
        while chunk := response.read1(65536, decode_content=True):
            yield chunk
    finally:
        response.close()


def gathered_chunks(response: Any) -> Iterator[bytes]:
    """As `chunks`, but once it has caught up it lets more collect. Waking for a piece costs more than reading it."""
    from urllib3.util import wait_for_read

    resumed = float("-inf")
    for chunk in chunks(response):
        yield chunk
        # What has reached Python's own buffers does not show on the socket, so there is always some time to read that.
        if time.monotonic() - resumed > _READ_SECONDS and not response.closed and not wait_for_read(response, 0):
            time.sleep(_GATHER_SECONDS)
            resumed = time.monotonic()


async def lines_of(
    source: AsyncGenerator[list[bytes], None], *, opening: bool = False
) -> AsyncGenerator[list[str], None]:
    """Yield batches of whole lines, and with `opening` an empty one first. A very long line is split."""
    unfinished = b""
    async with aclosing(source):
        async for batch in source:
            if opening and not batch:
                yield []
            whole, newline, unfinished = (unfinished + b"".join(batch)).rpartition(b"\n")
            if len(unfinished) > _LONGEST_LINE:
                whole, newline, unfinished = whole + newline + unfinished, b"\n", b""
            if newline:
                yield [line.removesuffix("\r") for line in whole.decode(errors="replace").split("\n")]
    if unfinished:
        yield [unfinished.decode(errors="replace")]


def connection_failure(error: BaseException, place: str, advice: str) -> CockpitError:
    from urllib3.exceptions import ConnectTimeoutError, ProxyError

    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    why = getattr(chain[-1], "strerror", None) or str(chain[-1]) or type(chain[-1]).__name__
    if any(isinstance(each, (*_BEFORE_SENDING, ConnectTimeoutError, ProxyError)) for each in chain):
        return CockpitError(ErrorCode.UNREACHABLE, f"Cannot reach {place}: {why}. {advice}")
    return AnswerLost(f"No answer from {place}: {why}.")
