"""The panes: one at a time on a narrow terminal, and side by side on a wide one once there is news."""

import time
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from cockpit.protocol.agents import AgentInfo
from cockpit.protocol.records import Record, ToolInfo
from cockpit.ui.base import AppAccess, Hint
from cockpit.ui.panes.inventory import InventoryPane
from cockpit.ui.panes.pane import Pane
from cockpit.ui.widgets.bars import Header, KeyBar, NoticeLine, Problems
from cockpit.ui.widgets.incident_banner import PUT_BACK_KEYS, IncidentBanner
from cockpit.ui.widgets.label import LiveLabel

if TYPE_CHECKING:
    from cockpit.ui.agent_follower import AgentFollower

WIDE = 140
PANES = ("inventory", "catalogue", "approvals", "log", "agents")
_ON_THE_LEFT = ("inventory", "catalogue", "agents")
_PAUSE_SECONDS = 1.0  # the layout changes only when the keys have rested this long


class Tabs(LiveLabel):
    active = PANES[0]

    def compose_text(self, width: int) -> Text:
        styler, tabs = self.styler, []
        for number, name in enumerate(PANES, 1):
            waiting = len(self.model.queue) if name == "approvals" else 0
            label = f"F{number} {name.capitalize()}" + (f" ({waiting})" if waiting else "")
            idle = styler.text(f" {label} ", "warning" if waiting else "muted", bold=bool(waiting))
            tabs.append(styler.badge(label, "accent") if name == self.active else idle)
        return Text(" ") + Text(" ").join(tabs)

    def on_click(self, event: events.Click) -> None:
        number = self.content.plain[: event.x + 2].count("F")
        self.call_later(self.run_action, f"screen.show('{PANES[max(0, number - 1)]}')")


class MainScreen(Screen[None], AppAccess, inherit_bindings=False):
    BLANK = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "step(1)", "next pane"),
        Binding("shift+tab", "step(-1)", "previous pane"),
        Binding("f1", "show('inventory')", "inventory"),
        Binding("f2", "show('catalogue')", "catalogue"),
        Binding("f3,w", "show('approvals')", "approvals: what is waiting"),
        Binding("f4", "log", "log, or what happened while you were away"),
        Binding("f5", "show('agents')", "agents: their runs, grants, schedules and notes"),
        Binding("colon,ctrl+p,ctrl+a", "app.palette", "command palette: views, :ctx, :ns, :ws, tools, themes"),
        Binding("ctrl+o", "app.next_step", "take a next step that is on offer, or cancel a running call"),
        Binding("U", "app.undo", "undo your last change"),
        Binding("ctrl+n", "app.note", "add a note to the log"),
        Binding("f6", "incident", "the open incident, or open one"),
        *(
            Binding(key, f"put_back({place})", f"put back the {word} change that the incident has left")
            for place, (key, word) in enumerate(zip(PUT_BACK_KEYS, ("first", "second", "third"), strict=True))
        ),
        Binding("question_mark", "app.help", "help"),
        Binding("ctrl+r", "reload", "reload, and start the service if it was stopped"),
    ]

    def __init__(self, view: str | None, view_args: dict[str, Any]) -> None:
        super().__init__()
        self._opens_on_agents = view == "agents"
        self.inventory = InventoryPane(None if self._opens_on_agents else view, view_args)
        self._follower: AgentFollower | None = None
        self.panes: dict[str, Pane] = {"inventory": self.inventory}
        self._tabs = Tabs()
        self._left, self._right = Vertical(self.inventory, id="left"), Vertical(id="right")
        self._right.display = False
        self._on_the_left = "inventory"
        self._split = False  # on a wide terminal, Approvals and Log are beside the rest
        self._keyed_at = 0.0
        self._pausing = False

    @property
    def active(self) -> str:
        return self._tabs.active

    def compose(self) -> ComposeResult:
        self._arrange()
        yield Header()
        yield self._tabs
        yield Problems()
        yield IncidentBanner()
        yield Horizontal(self._left, self._right, id="panes")
        yield NoticeLine()
        yield KeyBar()

    async def add_other_panes(self) -> None:
        """Add these after the first frame, which they and their imports would delay."""
        from cockpit.ui.agent_follower import AgentFollower
        from cockpit.ui.panes.agents import AgentsPane
        from cockpit.ui.panes.approvals import ApprovalsPane
        from cockpit.ui.panes.catalogue import CataloguePane
        from cockpit.ui.panes.log import LogPane

        self.panes |= {
            "catalogue": CataloguePane(self.open_form),
            "approvals": ApprovalsPane(),
            "log": LogPane(),
            "agents": AgentsPane(self._follow),
        }
        self._arrange()
        await self._left.mount(self.panes["catalogue"], self.panes["agents"])
        await self._right.mount(self.panes["approvals"], self.panes["log"])
        if not self.is_running:  # the operator has quit already
            return
        self._follower = AgentFollower(self.cockpit, self.inventory)
        self.cockpit.call_changed.subscribe(self, self._follower.call_changed)
        self.cockpit.at_each_redraw(self, self._split_for_news)
        self.cockpit.call_changed.subscribe(self, lambda record: self._split_for_news(not record.caller.is_operator))
        self._split_for_news()
        if self._opens_on_agents:
            self.action_show("agents")

    def _follow(self, info: AgentInfo, latest: list[Record]) -> None:
        assert self._follower is not None
        self.action_show("inventory")
        self._follower.start(info, latest)

    def _stop_following(self) -> None:
        """Stop following an agent, so that the view does not move while the operator works."""
        if self._follower:
            self._follower.stop()

    @property
    def _has_news(self) -> bool:
        return bool(self.model.queue or (self.model.state and self.model.state.agents))

    def _split_for_news(self, agent_called: bool = False) -> None:
        """The table keeps its lines, its selection and the keys. It gets the room back when the operator moves on."""
        if self._split or self._pausing or not (agent_called or self._has_news):
            return

        def look_again() -> None:
            self._pausing = False
            self._split_for_news(agent_called)

        if (wait := self._keyed_at + _PAUSE_SECONDS - time.monotonic()) > 0:
            self._pausing = True
            self.set_timer(wait, look_again)
        else:
            self._split = True
            self._arrange()

    def on_key(self) -> None:
        self._keyed_at = time.monotonic()
        self._stop_following()

    def on_table_changed(self) -> None:
        if self._follower:
            self._follower.rows_changed()

    def hints(self) -> list[Hint]:
        waiting = [Hint("w", "waiting")] if self.model.queue and self.active != "approvals" else []
        return [*waiting, Hint(":", "go"), Hint("?", "help")] if self.focused is self.panes[self.active].table else []

    def on_resize(self) -> None:
        self._arrange()

    def on_screen_resume(self) -> None:
        self.cockpit.redraw()

    def on_screen_suspend(self) -> None:
        self._stop_following()
        self.cockpit.redraw()

    def on_descendant_focus(self) -> None:
        """A click moves the focus too."""
        within = self.focused.ancestors if self.focused else []
        self._tabs.active = next((name for name, pane in self.panes.items() if pane in within), self.active)
        self.cockpit.redraw()

    def _arrange(self) -> None:
        wide = self._split and self.app.size.width >= WIDE
        shown = {self._on_the_left, "approvals", "log"} if wide else {self.active}
        self.set_class(wide, "-wide")
        for name, pane in self.panes.items():
            pane.display = name in shown
        self._left.display = bool(shown.intersection(_ON_THE_LEFT))
        self._right.display = bool(shown & {"approvals", "log"})

    def action_show(self, name: str) -> None:
        self._tabs.active = name
        if name in _ON_THE_LEFT:
            self._on_the_left = name
        self._split = self._has_news or name not in _ON_THE_LEFT
        self._arrange()
        self.set_focus(self.panes[name].table)
        self.cockpit.redraw()

    def action_log(self) -> None:
        from cockpit.ui.panes.log import LogPane

        if (absence := self.cockpit.away.dismiss()) and isinstance(log := self.panes["log"], LogPane):
            log.show_since(absence.first, changes_only=absence.changes_only)
        self.action_show("log")

    def action_step(self, step: int) -> None:
        self.action_show(PANES[(PANES.index(self.active) + step) % len(PANES)])

    def action_incident(self) -> None:
        from cockpit.ui.incident_actions import show_open

        show_open(self.cockpit)

    def action_put_back(self, place: int) -> None:
        from cockpit.ui.incident_actions import put_back_at

        put_back_at(self.cockpit, place)

    def action_reload(self) -> None:
        self.cockpit.client.may_start = True
        self.inventory.reload()

    def open_view(self, view: str | None = None, **view_args: Any) -> None:
        self.action_show("inventory")
        self.inventory.open(view, **view_args)

    def open_form(self, tool: ToolInfo) -> None:
        """The form starts with the inventory's target, if the tool takes that kind of target."""
        from cockpit.ui.dialogs.form import FormDialog

        if tool.unavailable_reason:
            self.cockpit.say(tool.unavailable_reason, "warning")
            return
        here = self.inventory.keys.place()
        chosen = {"workspace": self.model.workspace} if self.model.workspace else {}
        same_kind = "connection" not in here and here.keys() <= tool.input_schema["properties"].keys()
        self.cockpit.push_screen(FormDialog(tool, chosen | here if same_kind else chosen))

    def open_cluster_view(self, **view_args: Any) -> None:
        showing = self.inventory.breadcrumbs.places[0].view if self.inventory.breadcrumbs.places else None
        stays = showing and "context" in showing.takes and showing.name not in ("namespaces", "contexts", "kinds")
        self.open_view(None if stays else "pods", **view_args)
