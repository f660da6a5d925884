"""Telling that a file has changed, without reading it."""

import os
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    inode: int
    modified: int
    changed: int
    size: int


def stamp(path: str | Path) -> Stamp | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return Stamp(found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size)
