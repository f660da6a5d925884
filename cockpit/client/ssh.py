"""Reaching a bastion's service through the user's own ssh, with `cockpit relay` at the far end."""

import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress

from cockpit.client.launcher import Launcher
from cockpit.config.home import Home
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError

READY, ABSENT = b"cockpit-relay ready\n", b"cockpit-relay absent\n"

_OPTIONS = (
    *("RequestTTY=no", "RemoteCommand=none", "ClearAllForwardings=yes", "ForwardAgent=no", "ForwardX11=no"),
    *("ConnectTimeout=15", "ServerAliveInterval=10", "ServerAliveCountMax=3"),
)
_UNATTENDED_SECONDS = 60
_MOST_LOGIN_OUTPUT = 65536  # bytes that login scripts may print before the relay starts
_LONGEST_PAUSE = 60


class SshLauncher(Launcher):
    def __init__(self, home: Home, host: str, *, may_prompt: bool) -> None:
        if not host or host.startswith("-") or not host.isprintable() or " " in host:
            raise CockpitError(ErrorCode.USAGE, "--ssh takes one host as ssh knows it, such as bastion or me@bastion.")
        self.home, self.remote, self.own = home, host, False
        self._host = host
        self._may_prompt = may_prompt
        self._first: socket.socket | None = None
        self._failure: CockpitError | None = None
        self._pause = self._not_before = 0.0

    def variables(self) -> dict[str, str]:
        return {}

    def digests(self) -> dict[str, str]:
        """This machine's variables mean nothing there. The relay gives its own."""
        return {}

    def warm_up(self, view: str | None = None) -> None:
        """A person's first connection is made now, while ssh can still ask its questions on the terminal."""
        if self._may_prompt:
            self._first = self.connect_or_start()

    def connect(self) -> socket.socket | None:
        return self._open("--no-start")

    def look(self) -> socket.socket | None:
        with suppress(CockpitError):
            if time.monotonic() >= self._not_before:
                return self.connect()
        return None

    def connect_or_start(self) -> socket.socket:
        first, self._first = self._first, None
        if connection := first or self._open():
            return connection
        raise CockpitError(ErrorCode.NO_SERVICE, f"No service runs on {self._host}.")

    def _open(self, *flags: str) -> socket.socket | None:
        """Failures are spaced out: a bastion bans an address that keeps failing to log in."""
        if self._failure and time.monotonic() < self._not_before:
            raise self._failure.with_traceback(None)
        connection, self._failure = None, None
        try:
            connection = self._run_relay(flags)
        except CockpitError as error:
            self._failure = error
            raise
        finally:
            self._pause = 0 if connection else min(_LONGEST_PAUSE, self._pause * 2 or 1)
            self._not_before = time.monotonic() + self._pause
        return connection

    def _run_relay(self, flags: tuple[str, ...]) -> socket.socket | None:
        prompts, self._may_prompt = self._may_prompt, False  # later, the screen has the terminal
        options = [f"-o{each}" for each in (*_OPTIONS, *(["BatchMode=yes"] if not prompts else []))]
        # Ctrl-C must leave ssh running, to carry the withdrawal.
        argv = ["/bin/sh", "-c", 'trap "" INT; exec ssh "$@"', "sh", *options, "--", self._host, "cockpit", "relay"]
        ours, theirs = socket.socketpair()
        with tempfile.TemporaryFile() as stderr_file:
            with theirs:
                ssh = subprocess.Popen(
                    [*argv, *flags], stdin=theirs.fileno(), stdout=theirs.fileno(), stderr=stderr_file
                )
            greeting = None
            try:
                ours.settimeout(None if prompts else _UNATTENDED_SECONDS)
                greeting = _greeting(ours)
            finally:
                if greeting != READY:
                    ours.close()
                    with suppress(subprocess.TimeoutExpired):
                        ssh.wait(1)
                    ssh.terminate()
                threading.Thread(target=ssh.wait, daemon=True).start()
            if greeting is not None:
                return ours if greeting == READY else None
            stderr_file.seek(0)
            raise self._explained(ssh.returncode, stderr_file.read().decode(errors="replace"))

    def _explained(self, status: int | None, error_text: str) -> CockpitError:
        said = error_text.strip().rpartition("\n")[2].removeprefix("cockpit: ").rstrip(".")[:500] or "no answer"
        cures = {
            127: " Install ssh here, and Cockpit on that host's PATH for commands run over ssh.",
            255: f" Check that `ssh {self._host}` works; to connect again, or for an agent, it must ask nothing.",
        }
        return CockpitError(
            ErrorCode.NO_SERVICE, f"Cannot reach Cockpit on {self._host}: {said}.{cures.get(status or 0, '')}"
        )


def _greeting(link: socket.socket) -> bytes | None:
    """Read up to the relay's greeting. Nothing follows that until we have spoken, so no frame is consumed."""
    heard = b""
    with suppress(OSError):
        while len(heard) < _MOST_LOGIN_OUTPUT and (chunk := link.recv(4096)):
            heard += chunk
            if found := next((each for each in (READY, ABSENT) if each in heard), None):
                return found
    return None
