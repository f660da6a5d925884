"""What lies below a folder that is in scope, less all that is denied."""

import asyncio
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from cockpit.backends.hosts.file_access import Entry, Files, Parts
from cockpit.catalogue.tool import Output, rows_from
from cockpit.scope.paths import PathScope, Place
from cockpit.targets.host import Host
from cockpit.text import timestamp
from cockpit.threads import in_thread

_MOST_KEPT = 200_000


def entry_row(found: Entry) -> dict[str, Any]:
    mode = stat.filemode(found.mode)
    return {"type": found.kind, "size_bytes": found.size, "mode": mode, "modified": timestamp(found.modified)}


def name_matches(parts: Parts, pattern: str) -> bool:
    """A glob with a slash is on the path below the folder, and one without on the name."""
    while pattern.startswith("**/") and "/" not in pattern[3:]:
        pattern = pattern[3:]
    if "/" not in pattern:
        return fnmatchcase(parts[-1], pattern)
    return any(fnmatchcase("/".join(parts), each) for each in (pattern, pattern.replace("**/", "")))


@dataclass
class Tree:
    files: Files
    path: str
    place: Place
    scope: PathScope
    seconds: float | None = None
    skipped: Sequence[str] = ()  # names of folders that are not worth entering
    unreadable: list[str] = field(default_factory=list)
    denied: int = 0
    incomplete: bool = False  # it ran out of time or of room

    @classmethod
    async def at(cls, host: Host, path: str, *, seconds: float | None = None) -> "Tree":
        place, scope = await host.locate(path)
        await host.files.folder(place)
        return cls(host.files, path, place, scope, seconds)

    def path_of(self, parts: Parts) -> str:
        return os.path.join(self.path, *parts)

    def _allowed(self, parts: Parts) -> bool:
        if any(name in parts for name in self.skipped):
            return False
        denied = self.scope.denial(self.path_of(parts)) is not None
        self.denied += denied
        return not denied

    async def visit(self, go_on: Callable[[Parts, Entry], bool], depth: int | None = None) -> None:
        self.incomplete = True
        with suppress(TimeoutError):
            walk = self.files.walk(self.place, self._allowed, self.unreadable, depth)
            async with asyncio.timeout(self.seconds), aclosing(walk):
                async for batch in walk:
                    if not all(go_on(*each) for each in batch):
                        return
            self.incomplete = False

    async def everything(
        self, wanted: Callable[[Parts, Entry], bool] = lambda parts, found: True, depth: int | None = None
    ) -> list[tuple[Parts, Entry]]:
        """In order of path, so that a folder comes before what it holds."""
        kept: list[tuple[Parts, Entry]] = []

        def keep(parts: Parts, found: Entry) -> bool:
            kept.extend([(parts, found)] * wanted(parts, found))
            return len(kept) < _MOST_KEPT

        await self.visit(keep, depth)
        return await in_thread(lambda: sorted(kept))

    @property
    def gaps(self) -> dict[str, Any]:
        return {"unreadable": self.unreadable[:20]} if self.unreadable else {}

    def listing(self, offset: int, name: str, rows: list[dict[str, Any]], *, narrow_with: str) -> Output:
        listed = rows_from(offset, name, rows, narrow_with=narrow_with)
        if self.incomplete:
            advice = f"It stopped before the end: narrow it with {narrow_with}, or give a smaller folder."
            return Output(listed.data | self.gaps, lambda _: advice, cut=True)
        return Output(listed.data | self.gaps, listed.more)
