"""Making calls from the screen: a read opens in the viewer, and a change in the confirmation."""

from collections.abc import Callable

from msgspec.structs import replace

from cockpit import wire
from cockpit.records import ToolInfo
from cockpit.ui.base import BaseApp
from cockpit.ui.dialogs.confirm import Confirm
from cockpit.ui.dialogs.viewer import Viewer


def run_tool(
    app: BaseApp, tool: ToolInfo, requests: list[wire.Submit], title: str, then: Callable[[], None] = lambda: None
) -> None:
    """`then` is called once a change has been confirmed."""
    if tool.risk.changes:
        own = [replace(request, tied=True) for request in requests]
        app.push_screen(Confirm(title, own=own), lambda confirmed: then() if confirmed else None)
    else:
        app.push_screen(Viewer(title, requests[0]))
