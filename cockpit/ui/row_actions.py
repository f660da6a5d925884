"""What a key on a row does."""

from collections.abc import Callable
from typing import Any

from cockpit import wire
from cockpit.display import facts_text
from cockpit.records import Action, Column, Row
from cockpit.ui.base import BaseApp
from cockpit.ui.calling import run_tool
from cockpit.ui.dialogs.form import Form
from cockpit.ui.dialogs.viewer import Viewer
from cockpit.ui.widgets.layout import cell_text


def where(aimed: wire.Aimed) -> dict[str, Any]:
    """The arguments that send a call to just what the header shows."""
    return ({"workspace": aimed.workspace} if aimed.workspace else {}) | aimed.target


def act(app: BaseApp, action: Action, aimed: wire.Aimed, rows: list[Row], then: Callable[[], None]) -> None:
    tool, follows = app.model.tools[action.tool], action.style == "follow"
    args = where(aimed) | action.args | ({"follow": True, "tail": 1000} if follows else {})
    aims: list[tuple[dict[str, Any], str | None]] = [(args | row.args, row.identity) for row in rows] or [(args, None)]
    if action.style == "form":
        app.push_screen(Form(tool, *aims[0]))
        return
    requests = [wire.Submit(tool.name, each, shown=key, live=follows) for each, key in aims]
    subject = rows[0].name if len(rows) == 1 else f"{len(rows)} marked" if rows else ""
    run_tool(app, tool, requests, f"{action.label.capitalize()} {subject}".strip(), then)


def show_cells(app: BaseApp, row: Row, columns: list[Column]) -> None:
    """For a row with no tool of its own to describe it: every column, uncut."""
    cells = {
        f"{column.name.lower()}:": cell_text(cell, column) for cell, column in zip(row.cells, columns, strict=True)
    }
    app.push_screen(Viewer(f"Details {row.name}", facts_text(cells)))
