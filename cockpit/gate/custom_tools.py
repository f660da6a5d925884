"""The tools that the user adds: TOML files beside the config, and installed packages."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from cockpit.config.home import Home
from cockpit.domains.registry import packages
from cockpit.framework.tool import Tool
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError


@cache
def starter_tools() -> list[Tool]:
    from cockpit.domains.hosts.contract import STARTER_SET, declared_tools

    return declared_tools(STARTER_SET)


def tool_files(home: Home) -> list[Path]:
    """Not the hidden files that editors keep beside one."""
    return sorted(path for path in (home.config_dir / "tools").glob("*.toml") if not path.name.startswith("."))


def custom_tools(home: Home, shipped: Iterable[Tool]) -> list[Tool]:
    """One may take the place of a starter tool, and of no other."""
    if not tool_files(home) and not packages()[0]:
        return []
    from cockpit.domains.hosts.contract import declared_tools, with_fan_out

    starters = {each.name for each in starter_tools()}
    origins = {each.name: "Cockpit itself" for each in shipped if each.name not in starters}
    declared = [(str(path), each) for path in tool_files(home) for each in declared_tools(path)]
    packaged = [(package.origin, each) for package in packages()[0] for each in package.declared(Tool)]
    for origin, each in (added := [*packaged, *declared]):
        if origins.setdefault(each.name, origin) != origin or each.name.startswith(("cockpit_", "mcp__")):
            taken = origins[each.name] if origins[each.name] != origin else "Cockpit itself"
            raise CockpitError(
                ErrorCode.BAD_CONFIG, f"{origin}: the name {each.name} is taken by {taken}. Choose another."
            )
    return [with_fan_out(each) for _, each in added]
