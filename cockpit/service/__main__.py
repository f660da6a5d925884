"""The service as a client starts it: detached, with the config and state folders as its arguments.

Standard output tells the starter how it went: it is closed once the socket listens, or holds why not.
"""

import logging
import os
import sys
from contextlib import suppress
from pathlib import Path

from cockpit.config.home import Home
from cockpit.errors import CockpitError
from cockpit.garbage import made_to_last

_MOST_DIAGNOSTICS = 1 << 20


def _redirect(descriptor: int, path: str | Path, flags: int = 0) -> None:
    opened = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | flags, 0o600)
    os.dup2(opened, descriptor)
    os.close(opened)


def main() -> None:
    if os.fork():  # so that ending the client's process tree leaves the service alone
        os._exit(0)
    with made_to_last():
        from cockpit.gate.config_check import shipped_catalogue
        from cockpit.service.server import serve

        shipped_catalogue()

    home = Home(Path(sys.argv[1]), Path(sys.argv[2]), given=True)

    def ready() -> None:
        _redirect(1, os.devnull)
        _redirect(2, os.devnull)
        with suppress(OSError):
            large = home.diagnostics_file.exists() and home.diagnostics_file.stat().st_size > _MOST_DIAGNOSTICS
            _redirect(2, home.diagnostics_file, os.O_TRUNC if large else 0)

    logging.basicConfig(format="%(asctime)s %(message)s")
    try:
        serve(home, exit_when_idle=True, on_ready=ready)
    except CockpitError as error:
        if error.code != "already_running":
            print(error.text)


main()
