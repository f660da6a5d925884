"""Finding the service, and starting one's own. This imports little, so that it can come before all else."""

import os
import pwd
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from cockpit.config.home import SHARED_SOCKET, Home
from cockpit.config.variables import FOLLOWED, SECRETS, own_variables, target_digests
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError

_STARTS = 3


class Launcher:
    remote: str | None = None  # the host, where the service is reached over ssh

    def __init__(self, home: Home) -> None:
        self.home = home
        self._starting: subprocess.Popen[bytes] | None = None
        if named := os.environ.get("COCKPIT_SOCKET"):
            self.socket, self.own = Path(named), False
        elif not home.given and os.path.lexists(SHARED_SOCKET):
            self.socket, self.own = SHARED_SOCKET, False
        else:
            self.socket, self.own = home.socket, True

    def connect(self) -> socket.socket | None:
        """None if no service listens. Being turned away is an error, and starts no other."""
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(self.socket))
        except OSError as error:
            connection.close()
            if isinstance(error, FileNotFoundError | ConnectionRefusedError | NotADirectoryError):
                return None
            raise CockpitError(
                ErrorCode.NO_SERVICE,
                f"The service at {self.socket} turned us away: {error.strerror or error}. "
                "Ask its owner for access, or set COCKPIT_HOME to use one of your own.",
            ) from None
        return connection

    def look(self) -> socket.socket | None:
        """Like `connect`, for a client that is waiting for the service to come back."""
        return self.connect()

    def variables(self) -> dict[str, str]:
        """An operator's environment variables. They may hold passwords, so another account's service gets none."""
        with suppress(OSError):
            if self.own or self.socket.stat().st_uid == os.getuid():
                return own_variables()
        return {}

    def digests(self) -> dict[str, str]:
        """Digests of an agent's variables. A digest can be guessed, so another account's service gets no secret's."""
        if variables := self.variables():
            return target_digests(variables)
        public = FOLLOWED.difference(SECRETS)
        return target_digests({name: value for name, value in own_variables().items() if name in public})

    def warm_up(self, view: str | None = None) -> None:
        """Have the service start while this process is still importing. It loads what the view needs first."""
        if self.own and not self.socket.exists():
            self._start(*filter(None, [view]))

    def connect_or_start(self) -> socket.socket:
        if self._starting is None and (connection := self.connect()):
            return connection
        if not self.own:
            advice = (
                "Have its administrator run `systemctl start ops-cockpit`, or use your own with --home DIR."
                if self.socket == SHARED_SOCKET
                else "Start it, or unset COCKPIT_SOCKET and use --home."
            )
            raise CockpitError(ErrorCode.NO_SERVICE, f"No service listens at {self.socket}. {advice}")
        for _ in range(_STARTS):
            starting = self._starting or self._start()
            self._starting = None
            error_text = starting.communicate()[0].decode(errors="replace").strip()
            if connection := self.connect():
                return connection
            if error_text:  # a service that ends silently was killed, or gave way to one that was
                break
        why = error_text.rpartition("\n")[2] or "Run `cockpit serve` to see why."
        raise CockpitError(ErrorCode.NO_SERVICE, f"The service did not start. {why}")

    def _start(self, *view: str) -> "subprocess.Popen[bytes]":
        self.home.prepare()
        self._starting = subprocess.Popen(
            [sys.executable, "-P", "-m", "cockpit.service", self.home.config_dir, self.home.state_dir, *view],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd="/",
            env=os.environ | own_variables(),
            start_new_session=True,
        )
        return self._starting


def account_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid-{os.getuid()}"
