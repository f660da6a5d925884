"""Where one service keeps its config, its log and its socket."""

import os
import stat
from pathlib import Path
from typing import NamedTuple

from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError

SHARED_SOCKET = Path("/run/ops-cockpit/service.sock")
SANDBOX_SOCKET = "/run/cockpit/service.sock"  # inside `cockpit run`
_LONGEST_SOCKET_PATH = 100  # the kernel takes 104 bytes on macOS, 108 on Linux


class Home(NamedTuple):
    config_dir: Path
    state_dir: Path
    given: bool
    public_socket: Path | None = None  # a shared service's, which every account can reach

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None = None) -> "Home":
        if given := given or os.environ.get("COCKPIT_HOME"):
            folder = Path(given).expanduser().resolve()
            return cls(folder, folder, given=True)
        return cls(_xdg("XDG_CONFIG_HOME", ".config"), _xdg("XDG_STATE_HOME", ".local/state"), given=False)

    @property
    def config_file(self) -> Path:
        return self.config_dir / "config.toml"

    @property
    def log_file(self) -> Path:
        return self.state_dir / "log.sqlite"

    @property
    def diagnostics_file(self) -> Path:
        return self.state_dir / "service.err"

    @property
    def socket(self) -> Path:
        return self.public_socket or self.socket_named("service")

    def socket_named(self, name: str) -> Path:
        """A socket's path. No variable affects it: agent clients start us with few of them set."""
        beside_log = self.state_dir / f"{name}.sock"
        if len(os.fsencode(beside_log)) <= _LONGEST_SOCKET_PATH:
            return beside_log
        import hashlib  # it would delay every start of the service

        digest = hashlib.sha256(os.fsencode(beside_log)).hexdigest()[:20]
        return _private_folder(Path(f"/tmp/cockpit-{os.getuid()}")) / f"{digest}.sock"

    def prepare(self) -> None:
        try:
            self.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise CockpitError(
                ErrorCode.BAD_CONFIG,
                f"Cannot use {self.state_dir} for Cockpit's state: {error.strerror}. "
                "Point COCKPIT_HOME at a folder that you can write to.",
            ) from None


def _xdg(variable: str, fallback: str) -> Path:
    value = os.environ.get(variable, "")
    return ((Path(value) if os.path.isabs(value) else Path.home() / fallback) / "cockpit").resolve()


def in_sandbox() -> bool:
    return os.environ.get("COCKPIT_SOCKET") == SANDBOX_SOCKET


def is_listening(path: Path) -> bool:
    import socket  # a hook may import this module, and has no time for that one

    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def _private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise CockpitError(
            ErrorCode.BAD_CONFIG, f"{folder} is not private to you. Remove it, or use a home with a shorter path."
        )
    return folder
