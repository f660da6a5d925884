"""Reloads the config and the custom tools when they are edited. If an edit is broken, the last good version stays."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec

from cockpit.config.home import Home
from cockpit.config.model import Config
from cockpit.config.stamps import Stamp, stamp
from cockpit.domains.registry import packages
from cockpit.framework.catalogue import Catalogue
from cockpit.gate.config_check import load_against
from cockpit.gate.custom_tools import custom_tools, tool_files
from cockpit.redaction import MASK
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.threads import in_thread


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
        self._shipped = Catalogue(catalogue)
        self._seen: tuple[Stamp | None, dict[str, Stamp | None]] | None = None
        self._tools_seen: dict[str, Stamp | None] | None = None
        self._from_file = False
        self._loading = asyncio.Lock()

    @property
    def shared(self) -> bool:
        """Whether several accounts share this service."""
        return self.good is not None and self.good.access is not None

    async def current(self) -> Config:
        """Check the file first, so that a rule which was just tightened applies to the next call."""
        await self.refresh()
        if self.good is None:
            raise CockpitError(ErrorCode.BAD_CONFIG, str(self.problem))
        return self.good

    async def refresh(self) -> None:
        async with self._loading:
            if (stamps := await in_thread(self._stamps)) == self._seen:
                return
            own, tool_stamps = stamps
            before = (self.good, self.problem, self.generation)
            catalogue, problems = await in_thread(self._with_custom_tools, tool_stamps)
            try:
                config = await in_thread(self._load, own, catalogue or self._catalogue)
            except CockpitError as error:
                problems.append(error.text + (" The last good config stays in force." if self.good else ""))
            else:
                self.generation += config != self.good or catalogue is not None
                self.good = config
                self._from_file = bool(own and own.size)
                if catalogue is not None:  # only now, since the config may name them
                    self._catalogue.become(catalogue)
                    self._tools_seen = tool_stamps
            self._seen, self.problem = stamps, " ".join(problems) or None
        if (self.good, self.problem, self.generation) != before:
            event: dict[str, Any] = {"problem": self.problem} if self.problem else {}
            if self.generation != before[2] or not self.problem:
                event |= {"config": _without_commands(msgspec.to_builtins(self.good))} | self._custom_tool_names()
            await self._on_change(event)

    async def add_shipped(self, shipped: Catalogue) -> None:
        """For a service that began with one domain's tools. Files that were edited since are checked against all."""
        async with self._loading:
            self._shipped = shipped
            self._catalogue.become(shipped.joined(self._catalogue))
            self._seen, self._tools_seen = None, None if self._tools_seen else self._tools_seen
        await self.refresh()

    def _custom_tool_names(self) -> dict[str, Any]:
        names = [
            tool.name for tool in self._catalogue if self._shipped.get(tool.name) is not tool and tool.domain != "mcp"
        ]
        return {"own_tools": names} if names else {}

    def _stamps(self) -> tuple[Stamp | None, dict[str, Stamp | None]]:
        return stamp(self._home.config_file), {path.name: stamp(path) for path in tool_files(self._home)}

    def _with_custom_tools(self, stamps: dict[str, Stamp | None]) -> tuple[Catalogue | None, list[str]]:
        """Returns the new catalogue and any problems. The catalogue is None if the current tools are to stay."""
        problems = list(packages()[1])
        if stamps == self._tools_seen:
            return None, problems
        try:
            return self._shipped.joined(custom_tools(self._home, self._shipped)), problems
        except CockpitError as error:
            return None, [*problems, f"{error.text} The last good tools stay in force."]

    def _load(self, own: Stamp | None, catalogue: Catalogue) -> Config:
        # Editors remove or empty a file as they save it, and no config at all is the laxest one.
        if self._from_file and not (own and own.size):
            raise CockpitError(
                ErrorCode.BAD_CONFIG,
                f"{self._home.config_file} is gone or empty. To go without one, run `cockpit stop`.",
            )
        return load_against(self._home, catalogue)


def _without_commands(table: Any) -> Any:
    """A command that prints a credential may hold it, as `echo` would."""
    if not isinstance(table, dict):
        return table
    return {
        key: MASK
        if value and key in ("token_command", "app_token_command", "password_command")
        else _without_commands(value)
        for key, value in table.items()
    }
