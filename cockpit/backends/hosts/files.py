"""This host's files. Everything here blocks.

A path is opened one component at a time from its root, following no symlink, so one that is swapped in after
the scope check leads nowhere.
"""

import errno
import hashlib
import io
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

from cockpit.errors import CockpitError
from cockpit.scope.paths import Place

_NO_SURPRISES = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_PASS_THROUGH = os.O_DIRECTORY | getattr(os, "O_PATH", 0)  # needs no right to list the folder
_BLOCK = 1 << 20
_ERROR_CODES = {errno.ENOENT: "not_found", errno.EACCES: "forbidden", errno.EPERM: "forbidden"}


class Excerpt(NamedTuple):
    text: str
    size: int
    more: bool  # the file goes on beyond it, in the direction that was read


@contextmanager
def _explained(place: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        why = "it is a symlink" if error.errno == errno.ELOOP else error.strerror or error
        raise CockpitError(_ERROR_CODES.get(error.errno or 0, "file_error"), f"{place}: {why}.") from None


@contextmanager
def _opened(place: Place, flags: int = 0) -> Iterator[int]:
    steps = [place.root, *place.parts]
    descriptor = None
    try:
        for index, step in enumerate(steps, 1):
            parent = descriptor
            descriptor = os.open(step, _NO_SURPRISES | (flags if index == len(steps) else _PASS_THROUGH), dir_fd=parent)
            if parent is not None:
                os.close(parent)
        assert descriptor is not None
        yield descriptor
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _parent(place: Place) -> tuple[Place, str]:
    if place.parts:
        return Place(place.root, place.parts[:-1]), place.parts[-1]
    return Place(os.path.dirname(place.root), ()), os.path.basename(place.root) or "."


def status(place: Place) -> os.stat_result | None:
    """None if it is absent from a folder that exists."""
    parent, name = _parent(place)
    with _explained(parent), _opened(parent, _PASS_THROUGH) as folder, suppress(FileNotFoundError):
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    return None


def existing(place: Place) -> os.stat_result:
    if (found := status(place)) is None:
        raise CockpitError("not_found", f"{place} does not exist. See what does with linux_directory_list.")
    return found


def kind_of(found: os.stat_result) -> str:
    kinds = {stat.S_IFDIR: "folder", stat.S_IFREG: "file", stat.S_IFLNK: "symlink", stat.S_IFIFO: "pipe"}
    return (kinds | {stat.S_IFSOCK: "socket"}).get(stat.S_IFMT(found.st_mode), "device")


def entries(place: Place) -> list[tuple[str, os.stat_result]]:
    found = []
    with _explained(place), _opened(place, os.O_DIRECTORY) as folder:
        for name in sorted(os.listdir(folder)):
            with suppress(FileNotFoundError):
                found.append((name, os.stat(name, dir_fd=folder, follow_symlinks=False)))
    return found


def walk(
    place: Place, enter: Callable[[tuple[str, ...]], bool], unreadable: list[str]
) -> Iterator[tuple[tuple[str, ...], os.stat_result]]:
    """All that `enter` accepts below a folder, by relative parts. It stays on one file system."""
    device = existing(place).st_dev
    folders: list[tuple[str, ...]] = [()]
    while folders:
        below = folders.pop()
        here = Place(place.root, place.parts + below)
        try:
            listed = entries(here)
        except CockpitError:
            if not below:
                raise
            unreadable.append(str(here))
            continue
        for name, found in listed:
            if enter(parts := (*below, name)):
                yield parts, found
                if stat.S_ISDIR(found.st_mode) and found.st_dev == device:
                    folders.append(parts)


@contextmanager
def _regular_file(place: Place) -> Iterator[BinaryIO]:
    if (kind := kind_of(existing(place))) != "file":
        cure = " List it with linux_directory_list." if kind == "folder" else ""
        raise CockpitError("not_a_file", f"{place} is a {kind}, not a file.{cure}")
    with _explained(place), _opened(place) as descriptor, open(descriptor, "rb", closefd=False) as file:
        yield file


def _excerpt(place: Place, data: bytes, file: BinaryIO, more: bool) -> Excerpt:
    if b"\0" in data.lstrip(b"\0")[:8192]:  # a log that was truncated under its writer begins with zeros
        raise CockpitError("binary_file", f"{place} is binary, or text that is not UTF-8. It is not shown.")
    return Excerpt(data.lstrip(b"\0").decode("utf-8-sig", "replace"), os.fstat(file.fileno()).st_size, more)


def read_lines(place: Place, offset: int, limit: int, most_bytes: int) -> Excerpt:
    with _regular_file(place) as file:
        data = b""
        while offset and (block := file.read(_BLOCK)):
            if (count := block.count(b"\n")) >= offset:
                data, count = block.split(b"\n", offset)[-1], offset
            offset -= count
        data += file.read(max(0, most_bytes + 1 - len(data)))
        kept = b"".join(islice(io.BytesIO(data[:most_bytes]), limit))
        return _excerpt(place, kept, file, len(kept) < len(data))


def read_tail(place: Place, lines: int, most_bytes: int) -> Excerpt:
    with _regular_file(place) as file:
        start = max(0, os.fstat(file.fileno()).st_size - most_bytes)
        file.seek(start)
        data = file.read(most_bytes)
        ending = b"\n" if data.endswith(b"\n") else b""
        found = data.removesuffix(b"\n").split(b"\n")
        return _excerpt(place, b"\n".join(found[-lines:]) + ending, file, start > 0 and len(found) <= lines)


def opening_digest(place: Place, found: os.stat_result) -> str:
    """Tells a file from one made in its place, though inode numbers are reused and a log keeps growing."""
    opening = b""
    if stat.S_ISREG(found.st_mode):
        with suppress(CockpitError), _regular_file(place) as file:
            opening = file.readline(256)
    return hashlib.sha256(opening).hexdigest()


def move(source: Place, destination: Place) -> str | None:
    """Returns why the source is still there, if it was copied but could not be removed."""
    (source_folder, source_name), (destination_folder, destination_name) = (_parent(source), _parent(destination))
    with (
        _explained(source),
        _opened(source_folder, _PASS_THROUGH) as old,
        _opened(destination_folder, _PASS_THROUGH) as new,
    ):
        try:
            os.rename(source_name, destination_name, src_dir_fd=old, dst_dir_fd=new)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            return _move_across(source, old, new, destination_name)
    return None


def _move_across(source: Place, old: int, new: int, name: str) -> str | None:
    """Copy a file to another file system under a passing name, so that a failure leaves both ends whole."""
    found, passing = existing(source), f".cockpit-{os.urandom(6).hex()}"
    if not stat.S_ISREG(found.st_mode):
        raise CockpitError("file_error", f"{source}: only a file can be moved to another file system.")
    if not os.access(".", os.W_OK, dir_fd=old):
        raise CockpitError("forbidden", f"{source} cannot be removed from its folder, so it was not moved.")
    descriptor = os.open(passing, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=new)
    try:
        with open(descriptor, "wb") as copy, _regular_file(source) as original:
            shutil.copyfileobj(original, copy)
            copy.flush()
            with suppress(PermissionError):  # as mv does, when only root could keep the owner
                os.fchown(descriptor, found.st_uid, found.st_gid)
            os.fchmod(descriptor, stat.S_IMODE(found.st_mode) & 0o777)
            os.utime(descriptor, ns=(found.st_atime_ns, found.st_mtime_ns))
            os.fsync(descriptor)
        os.rename(passing, name, src_dir_fd=new, dst_dir_fd=new)
    except BaseException:
        os.unlink(passing, dir_fd=new)
        raise
    try:
        os.unlink(_parent(source)[1], dir_fd=old)
    except OSError as error:
        return error.strerror
    return None
