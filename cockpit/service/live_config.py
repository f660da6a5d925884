"""Following edits to the config. A broken one leaves the last good config in force."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import msgspec

from cockpit.catalogue.registry import Catalogue
from cockpit.config.home import Home
from cockpit.config.model import Config
from cockpit.errors import CockpitError
from cockpit.gate.config_check import load_checked
from cockpit.threads import in_thread

Stamp = tuple[int, ...] | None


class LiveConfig:
    def __init__(
        self, home: Home, catalogue: Catalogue, on_change: Callable[[Mapping[str, object]], Awaitable[None]]
    ) -> None:
        self.good: Config | None = None
        self.problem: str | None = None
        self.generation = 0
        self._home = home
        self._catalogue = catalogue
        self._on_change = on_change
        self._seen: Stamp = ()
        self._from_file = False
        self._loading = asyncio.Lock()

    async def current(self) -> Config:
        """Looks at the file first, so that no call runs under a rule that was just tightened."""
        await self.refresh()
        if self.good is None:
            raise CockpitError("bad_config", str(self.problem))
        return self.good

    async def refresh(self) -> None:
        async with self._loading:
            if (stamp := await in_thread(self._stamp)) == self._seen:
                return
            before = (self.good, self.problem)
            try:
                config = await in_thread(self._load, stamp)
            except CockpitError as error:
                self.problem = error.text + (" The last good config stays in force." if self.good else "")
            else:
                self.generation += config != self.good
                self.good, self.problem = config, None
                self._from_file = bool(stamp and stamp[-1])
            self._seen = stamp
        if (self.good, self.problem) != before:
            told = {"problem": self.problem} if self.problem else {"config": msgspec.to_builtins(self.good)}
            await self._on_change(told)

    def _stamp(self) -> Stamp:
        with suppress(OSError):
            found = self._home.config_file.stat()
            return found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size
        return None

    def _load(self, stamp: Stamp) -> Config:
        # Editors remove or empty a file as they save it, and no config at all is the laxest one.
        if self._from_file and not (stamp and stamp[-1]):
            raise CockpitError(
                "bad_config", f"{self._home.config_file} is gone or empty. To go without one, run `cockpit stop`."
            )
        return load_checked(self._home, self._catalogue)
