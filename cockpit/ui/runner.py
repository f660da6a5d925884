"""Running the screen in this terminal, and leaving quietly when the terminal goes away."""

import asyncio
import io
import os
import select
import signal
import sys
from typing import Any

from cockpit.client.client import Client, current_caller
from cockpit.client.launcher import Launcher
from cockpit.ui.app import CockpitApp
from cockpit.util.threads import in_thread, shorten_switch_interval


class _Terminal(io.FileIO):
    """Once a write fails, Textual's writing thread dies and the screen blocks on it for ever."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _wait_for_hangup() -> bool:
    """No signal comes under nohup or some multiplexers, and Textual would spin on the dead terminal."""
    poller = select.poll()
    poller.register(0, 0)
    return any(event & select.POLLHUP for _, event in poller.poll())


def run_app(app: CockpitApp) -> None:
    def hang_up() -> None:
        with open(os.devnull, "w") as nowhere:
            for descriptor in (1, 2):
                os.dup2(nowhere.fileno(), descriptor)
        app.exit()

    async def watch_terminal() -> None:
        if await in_thread(_wait_for_hangup):
            hang_up()

    async def run() -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, hang_up)
        loop.add_signal_handler(signal.SIGTERM, app.exit)
        watching = asyncio.create_task(watch_terminal())
        await app.run_async()
        watching.cancel()

    drawn_on = io.TextIOWrapper(io.BufferedWriter(_Terminal(2, "w", closefd=False)), encoding="utf-8")
    sys.__stderr__ = drawn_on  # type: ignore[misc]
    shorten_switch_interval()
    asyncio.run(run())


def run_screen(launcher: Launcher, *, view: str | None, view_args: dict[str, Any], read_only: bool) -> None:
    app = CockpitApp(Client(launcher, current_caller(), "screen", read_only=read_only), view, view_args)
    run_app(app)
    if app.startup_error:
        raise app.startup_error
    sys.exit(app.return_code)
