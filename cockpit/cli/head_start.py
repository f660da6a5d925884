"""Starting the screen's service before click is imported. Any unusual command line is left to click."""

import os
from contextlib import suppress

from cockpit.client.launcher import Launcher
from cockpit.config.home import Home
from cockpit.config.variables import agent_variable
from cockpit.util.errors import CockpitError

_USUAL = {"--view", "-A", "-n", "--context", "-w"}


def warmed_up(words: list[str]) -> Launcher | None:
    """`words` are none, or begin with `--view`."""
    is_person = os.isatty(0) and os.isatty(1) and not (os.environ.get("COCKPIT_AGENT") or agent_variable())
    if is_person and _USUAL.issuperset(word for word in words if word.startswith("-")):
        with suppress(CockpitError):  # the usual way reports it
            (launcher := Launcher(Home.find())).warm_up(*words[1:2])
            return launcher
    return None
