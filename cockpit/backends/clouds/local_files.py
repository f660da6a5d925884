"""The local side of a copy or an upload. It blocks, follows no symlink, and holds no file in memory."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from cockpit.backends.hosts import files
from cockpit.errors import CockpitError
from cockpit.scope.paths import Place


def status(place: Place) -> os.stat_result | None:
    return files.status(place)


def existing_file(place: Place) -> os.stat_result:
    found = files.existing(place)
    if not stat.S_ISREG(found.st_mode):
        raise CockpitError("would_fail", f"{place} is a {files.kind_of(found)}. Only a single file can be copied.")
    return found


def version(found: os.stat_result | None) -> str:
    return f"{found.st_ino} {found.st_size} {found.st_mtime_ns}" if found else "absent"


@contextmanager
def reading(place: Place) -> Iterator[BinaryIO]:
    """What fails while the file is open is the network's doing, and must not be blamed on the file."""
    with files._regular_file(place) as file:
        descriptor = os.dup(file.fileno())
    with open(descriptor, "rb") as file:
        yield file


def write(place: Place, read: Callable[[], bytes], *, replace: bool) -> None:
    """Under a passing name until it is whole, so that a failure leaves what was there."""
    (parent, name), passing = files._parent(place), f".cockpit-{os.urandom(6).hex()}"
    with files._explained(place), files._opened(parent, files._PASS_THROUGH) as folder:
        descriptor = os.open(passing, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        try:
            with open(descriptor, "wb") as file:
                if old := status(place):
                    os.fchmod(descriptor, stat.S_IMODE(old.st_mode) & 0o777)
                file.writelines(iter(read, b""))
            if not replace and status(place):
                raise CockpitError("conflict", f"{place} appeared during the copy, and was left as it is. Ask again.")
            os.rename(passing, name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(passing, dir_fd=folder)
            raise
