"""What the screen can do before click is imported: check its terminal, and start its service."""

import os
from contextlib import suppress

from cockpit.client.launcher import Launcher
from cockpit.config.home import Home
from cockpit.config.variables import agent_variable
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError

_USUAL = {"--view", "-A", "-n", "--context", "-w"}


def require_terminal() -> None:
    if found := ("COCKPIT_AGENT",) if os.environ.get("COCKPIT_AGENT") else agent_variable():
        raise CockpitError(
            ErrorCode.USAGE,
            f"The screen is for people, and {found[0]} is set, which marks an agent's shell. "
            "An agent uses `cockpit call` or `cockpit mcp`; a person opens a terminal of their own.",
        )
    if not (os.isatty(0) and os.isatty(1)):
        raise CockpitError(
            ErrorCode.USAGE, "The screen needs a terminal (over ssh, add -t). For scripts, see `cockpit --help`."
        )


def warmed_up(words: list[str]) -> Launcher | None:
    """`words` are none, or begin with `--view`. Any unusual command line is left to click."""
    if _USUAL.issuperset(word for word in words if word.startswith("-")):
        with suppress(CockpitError):  # the usual way reports it
            require_terminal()
            (launcher := Launcher(Home.find())).warm_up(*words[1:2])
            return launcher
    return None
