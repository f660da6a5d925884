"""Running the service: the lock that makes it the only one for its home, its socket, and its shutdown."""

import asyncio
import fcntl
import os
import resource
import signal
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from cockpit.config.home import Home, is_listening
from cockpit.config.variables import own_variables
from cockpit.domains.connections.contract import LIBPQ_VARIABLES
from cockpit.gate.config_check import shipped_catalogue
from cockpit.protocol.wire import MAX_REQUEST_BYTES
from cockpit.service.late_domains import FirstDomain
from cockpit.service.routes import add_routes
from cockpit.service.service import Service
from cockpit.service.session import Session
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.memory import return_large_blocks
from cockpit.util.threads import in_thread, shorten_switch_interval

_DESCRIPTORS = 10_240  # the most that macOS gives
_SOCKET_CHECK_SECONDS = 2
_HANDOVER_SECONDS = 20  # another service may be just starting, or just ending


@contextmanager
def _only_service(home: Home) -> Iterator[None]:
    give_up = time.monotonic() + _HANDOVER_SECONDS
    with (home.state_dir / "service.lock").open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if is_listening(home.socket) or time.monotonic() > give_up:
                    text = f"A service is already running for {home.state_dir}. End it with `cockpit stop`."
                    raise CockpitError(ErrorCode.ALREADY_RUNNING, text) from None
                time.sleep(0.02)
        yield


@asynccontextmanager
async def listening(service: Service) -> AsyncIterator[None]:
    sessions: dict[Session, asyncio.Task[None] | None] = {}

    async def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sessions[session := service.open_session(reader, writer)] = asyncio.current_task()
        try:
            await session.serve()
        finally:
            del sessions[session]

    async def listen() -> asyncio.Server:
        path = service.home.socket  # reading this property creates the folder again if it has gone
        path.unlink(missing_ok=True)
        server = await asyncio.start_unix_server(connected, path, limit=MAX_REQUEST_BYTES)
        path.chmod(0o666 if service.home.public_socket else 0o600)  # [access] guards a public one
        return server

    add_routes(service)
    await service.start()
    path = service.home.socket
    server = await listen()

    async def stay_reachable() -> None:
        """Cleaners remove old files from /tmp. If the whole home has gone, there is nobody left to serve."""
        nonlocal server
        try:
            while True:
                await asyncio.sleep(_SOCKET_CHECK_SECONDS)
                if not await in_thread(path.exists):
                    server.close()
                    server = await listen()
        except (OSError, CockpitError):
            service.stopping.set()

    watching = asyncio.create_task(stay_reachable())
    try:
        yield
    finally:
        watching.cancel()
        server.close()
        if not service.home.public_socket:  # left in place, it keeps clients from starting services of their own
            path.unlink(missing_ok=True)
        await service.close()  # before hanging up, so that those who wait learn what became of their calls
        serving = list(filter(None, sessions.values()))
        for session in list(sessions):
            session.hang_up()
        if serving:
            await asyncio.wait(serving, timeout=1)


def _allow_many_connections() -> None:
    """A shell usually allows 256 or 1,024 descriptors, and a view of many hosts would use them all."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def serve(
    home: Home, *, exit_when_idle: bool, on_ready: Callable[[], object], first: FirstDomain | None = None
) -> None:
    async def run(service: Service) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, service.stopping.set)
        async with listening(service):
            on_ready()
            await service.run(exit_when_idle=exit_when_idle)

    os.umask(0o077)
    return_large_blocks()
    shorten_switch_interval()
    _allow_many_connections()
    home.prepare()
    try:
        with _only_service(home):
            service = Service(home, first or shipped_catalogue(), None if exit_when_idle else own_variables())
            for name in LIBPQ_VARIABLES if exit_when_idle else ():  # they come from whichever shell came first
                os.environ.pop(name, None)
            asyncio.run(run(service))
    except OSError as error:
        places = " or ".join(map(str, filter(None, (home.state_dir, home.public_socket))))
        raise CockpitError(
            ErrorCode.NO_SERVICE, f"The service cannot use {places}: {error}. Mend that, or set COCKPIT_HOME."
        ) from None
