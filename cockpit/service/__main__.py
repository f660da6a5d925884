"""The service as a client starts it: detached. Its arguments are the config and state folders, and any view to open.

The service closes its standard output once the socket listens. If it cannot start, it prints the reason there.
"""

import fcntl
import logging
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from cockpit.config.home import Home, is_listening
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.memory import exempt_from_gc

_MOST_DIAGNOSTICS = 1 << 20
_TURN_SECONDS = 20


def _redirect(descriptor: int, path: str | Path, flags: int = 0) -> None:
    opened = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | flags, 0o600)
    os.dup2(opened, descriptor)
    os.close(opened)


def _another_has_started(home: Home, folder: int) -> bool:
    """After a crash, every client starts a service at once. They take turns, so only one pays for the imports."""
    give_up = time.monotonic() + _TURN_SECONDS
    with suppress(OSError):  # where a folder cannot be locked, the service's own lock still decides
        while time.monotonic() < give_up:
            with suppress(BlockingIOError):
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.02)
    return is_listening(home.socket)


def main() -> None:
    if os.fork():  # so that ending the client's process tree leaves the service alone
        os._exit(0)
    home = Home(Path(sys.argv[1]), Path(sys.argv[2]), given=True)
    turn = os.open(home.state_dir, os.O_RDONLY)
    if _another_has_started(home, turn):
        return

    def ready() -> None:
        os.close(turn)
        _redirect(1, os.devnull)
        _redirect(2, os.devnull)
        with suppress(OSError):
            large = home.diagnostics_file.exists() and home.diagnostics_file.stat().st_size > _MOST_DIAGNOSTICS
            _redirect(2, home.diagnostics_file, os.O_TRUNC if large else 0)

    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        with exempt_from_gc():
            from cockpit.gate.config_check import shipped_catalogue
            from cockpit.service.late_domains import first_domain
            from cockpit.service.server import serve

            if not (first := first_domain(home, sys.argv[3]) if sys.argv[3:] else None):
                shipped_catalogue()
        serve(home, exit_when_idle=True, on_ready=ready, first=first)
    except CockpitError as error:
        if error.code != ErrorCode.ALREADY_RUNNING:
            print(error.text)


main()
