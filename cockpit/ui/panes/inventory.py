"""The inventory: one live view at a time, and the keys that act on its rows."""

import asyncio
import time
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from cockpit import wire
from cockpit.client.client import Disconnected
from cockpit.errors import CockpitError, suggestion
from cockpit.records import Action, Row, ViewInfo
from cockpit.text import age
from cockpit.ui.base import Hint
from cockpit.ui.panes.pane import Pane
from cockpit.ui.widgets.label import Label
from cockpit.ui.widgets.table import Table

_SORT_KEYS = {"N": "NAME", "A": "AGE", "S": "STATUS", "C": "CPU", "M": "MEMORY"}
_KUBE_AIM = ("context", "namespace", "all_namespaces")
_WAYS_OUT = "← → views   :ws workspace   :ctx context   :ns namespace   0 all"


class Inventory(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,d", "open", "details", show=False, tooltip="details; on a namespace, its pods"),
        Binding("right", "step_view(1)", "next view", show=False),
        Binding("left", "step_view(-1)", "previous view", show=False),
        Binding("space", "mark", "mark", show=False, tooltip="mark a row, to act on several"),
        Binding("0", "all_namespaces", "all namespaces", show=False),
        *(Binding(key, f"sort('{name}')", f"sort by {name.lower()}", show=False) for key, name in _SORT_KEYS.items()),
        Binding("greater_than_sign", "step_sort(1)", "sort by the next column", show=False),
        Binding("less_than_sign", "step_sort(-1)", "sort by the previous column", show=False),
    ]

    def __init__(self, view: str | None, aim: dict[str, Any]) -> None:
        super().__init__(Table())
        self.view: ViewInfo | None = None
        self.aim = aim
        self._first_view = view
        self._view_is_open = True  # to be chosen for the user
        self._rows = wire.Rows("loading", "", None, [], [], [])  # the last word on the feed's state
        self._starting = True  # the next rows replace all that is there
        self._banner = Label(classes="state")

    def compose(self) -> ComposeResult:
        yield self._banner
        yield self.table

    def on_mount(self) -> None:
        self.set_interval(1, self.update)

    def update(self) -> None:
        if self._view_is_open and self.model.views and self.model.listed_for == self.model.workspace:
            self._choose_view()
        state, message, rows = self._rows.state, self._rows.message, self.table.rows
        name = self.view.name if self.view else "inventory"
        where = f" in {self.model.aimed.label}" if self.model.aimed else ""
        nothing_to_show = self.view is None and self.model.settled.is_set()
        self.table.faded = state == "stale"
        self.table.message = {
            "loading": (
                "Nothing can be shown until the problem above is mended."
                if nothing_to_show
                else f"Loading {name}{where}…",
                "muted",
            ),
            "live": (f"There are no {name}{where}.\n{_WAYS_OUT}", "muted"),
            "forbidden": (f"You may not see these {name}.\n{message}", "danger"),
        }.get(state, (f"Cannot show {name}.\n{message}\n{_WAYS_OUT}", "danger"))
        since = f"Stale for {age(time.time() - self._rows.as_of)}. " if self._rows.as_of else "Incomplete. "
        self._banner.show(self.ink.text(f"! {since}{message}" if message and rows.all else "", "warning", bold=True))
        count = f"{len(rows.order)}/{len(rows.all)}" if rows.query else str(len(rows.all))
        about = [f"({count})"] * (state == "live" or bool(rows.all)) + [state] * (state != "live")
        self.entitle(
            name.capitalize(), " ".join(about + [f"{len(rows.marked)} marked"] * bool(rows.marked)), self._view_strip()
        )
        self.table.repaint()

    def _view_strip(self) -> Text:
        ink = self.ink
        names = [
            ink.badge(name, "accent") if self.view and name == self.view.name else ink.text(f" {name} ", "muted")
            for name in self.model.views
        ]
        return ink.text("←", "muted") + Text().join(names) + ink.text("→", "muted") if names else Text()

    def find_view(self, word: str) -> ViewInfo | None:
        return next((view for view in self.model.views.values() if word.lower() in (view.name, *view.aliases)), None)

    def _choose_view(self) -> None:
        """At the start, and in a new workspace: one that has something to show there."""
        asked, self._first_view, self._view_is_open = self._first_view, None, False
        if asked and not self.find_view(asked):
            self.cockpit.say(f"There is no view {asked!r}.{suggestion(asked, self.model.views)}", "danger")
        views = sorted(
            self.model.views.values(),
            key=lambda view: (not view.available, not self.view or view.name != self.view.name),
        )
        chosen = self.find_view(asked or ("pods" if self.aim.keys() & _KUBE_AIM and not self.view else "")) or views[0]
        if self.view is None or chosen.name != self.view.name:
            self.show(chosen)

    def show(self, view: ViewInfo | None = None, **aim: Any) -> None:
        """Switch the view, the aim, or both. Each part of the aim resets those below it."""
        if aim:
            reset = _KUBE_AIM if "workspace" in aim else _KUBE_AIM[1:]
            self.aim = {key: value for key, value in self.aim.items() if key not in reset} | aim
        self.model.choose_workspace(self.aim.get("workspace"))
        self._view_is_open = view is None and ("workspace" in aim or self.view is None)
        self.view = view or self.view
        if self.view is None:
            return
        self.query_text, self.model.aimed = "", None
        self.table.clear()
        self.table.rows.sort, self.table.rows.descending = self.view.sort, self.view.descending
        self._rows = wire.Rows("loading", "", None, [], [], [])
        self.reload()

    def reload(self) -> None:
        if self.view is not None:
            self.run_worker(self._follow(self.view), exclusive=True)
            self.cockpit.redraw()

    async def _follow(self, view: ViewInfo) -> None:
        while True:
            await self.model.connected.wait()
            try:
                await self._watch(view)  # which returns when the config changes
            except CockpitError as error:
                lost = isinstance(error, Disconnected) and self.table.rows.all
                if not lost:
                    self.table.replace([])
                as_of = (self._rows.as_of or time.time()) if lost else None
                self._rows = wire.Rows("stale" if lost else "failed", error.text, as_of, [], [], [])
                self.update()
                await asyncio.sleep(1)

    async def _watch(self, view: ViewInfo) -> None:
        """Where a call would have to say more, looking may simply start with the first that can serve."""
        workspaces = [] if "workspace" in self.aim or not self.model.state else list(self.model.state.workspaces)
        spans = [{}] if "namespace" in self.aim else [{}, {"all_namespaces": True}]
        guesses = [where | span for where in [{}, *({"workspace": name} for name in workspaces)] for span in spans]
        first = None
        for guess in guesses:
            try:
                return await self.cockpit.client.ask(wire.WatchView(view.name, self.aim | guess), self._apply)
            except CockpitError as error:
                if isinstance(error, Disconnected) or (first is None and error.code != "ambiguous"):
                    raise
                first = first or error
        assert first is not None
        raise first

    def _apply(self, update: wire.Update) -> None:
        if isinstance(update, wire.Aimed):
            self.model.aimed, self._starting = update, True
            if "context" in update.target:  # so that a reconnection keeps the cluster that was shown
                self.aim["context"] = update.target["context"]
            self.cockpit.redraw()
        elif isinstance(update, wire.Rows):
            self._rows = update
            if update.columns:
                self.table.set_columns(update.columns)
            if not self._starting:
                self.table.apply(update.changed, update.removed)
            elif update.changed or update.state != "loading":
                self._starting = False
                self.table.replace(update.changed)
            if not self.table.touched and update.state == "loading":
                self.table.select(0)
            self.update()

    def actions(self) -> list[Action]:
        """The keys on a row. Those that change things are absent where nothing may change."""
        locked = self.cockpit.client.read_only or bool(self.model.aimed and "read-only" in self.model.aimed.flags)
        known = [action for action in (self.view.actions if self.view else ()) if action.tool in self.model.tools]
        return [action for action in known if not (locked and self.model.tools[action.tool].risk.changes)]

    def own_hints(self) -> list[Hint]:
        return [
            *(Hint(action.key, action.label) for action in self.actions()),
            Hint("/", "filter"),
            Hint("space", "mark"),
        ]

    def on_key(self, event: events.Key) -> None:
        action = next((each for each in (self.view.actions if self.view else ()) if each.key == event.key), None)
        if action is None or self.screen.focused is not self.table:
            return
        event.stop()
        if action in self.actions():
            self._act(action)
        else:
            locker = self.model.aimed and self.model.aimed.flags.get("read-only")
            what = f"workspace {locker}" if locker else "this screen"
            self.cockpit.say(f"Cannot {action.label}: {what} is read-only.", "warning")

    def _act(self, action: Action) -> None:
        from cockpit.ui.row_actions import act

        rows: list[Row] = []
        if action.on_row:
            marked = self.table.rows.marked_rows() if action.style == "change" else []
            rows = marked or ([row] if (row := self.selection()) else [])
        if self.model.aimed and (rows or not action.on_row):
            act(self.cockpit, action, self.model.aimed, rows, then=self.table.rows.marked.clear)

    def action_open(self) -> None:
        from cockpit.ui.row_actions import show_cells

        if details := next((action for action in self.actions() if action.key == "d"), None):
            self._act(details)
        elif row := self.selection():
            if self.view and self.view.name == "namespaces":
                self.show(self.find_view("pods"), namespace=row.name)
            else:
                show_cells(self.cockpit, row, self.table.rows.columns)

    def action_step_view(self, step: int) -> None:
        if self.view is not None:
            names = list(self.model.views)
            self.show(self.model.views[names[(names.index(self.view.name) + step) % len(names)]])

    def action_mark(self) -> None:
        if row := self.selection():
            self.table.rows.marked ^= {row.key}
            self.table.changed()

    def action_all_namespaces(self) -> None:
        if self.model.aimed is None or "context" in self.model.aimed.target:
            self.show(all_namespaces=True)

    def action_sort(self, name: str) -> None:
        """The same key again turns the order round."""
        rows = self.table.rows
        if column := next((each for each in rows.columns if each.name == name), None):
            rows.descending = not rows.descending if rows.sort == name else column.format in ("percent", "bytes")
            rows.sort = name
            rows.arrange()
            self.table.select(rows.index if self.table.touched else 0)

    def action_step_sort(self, step: int) -> None:
        if names := [column.name for column in self.table.rows.columns]:
            at = names.index(self.table.rows.sort) if self.table.rows.sort in names else 0
            self.action_sort(names[(at + step) % len(names)])
