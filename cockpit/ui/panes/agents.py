"""The agents: what each is doing, what it has been granted, and what it keeps.

It is a pane of its own and not a view, because following an agent needs the inventory to be free.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any, ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from cockpit.presentation.agent_tree import AgentTreeNode, flattened
from cockpit.protocol import wire
from cockpit.protocol.agents import AgentInfo, CallLine
from cockpit.protocol.records import Record, Status
from cockpit.protocol.sandboxes import AllowHost
from cockpit.protocol.views import Column, Health, Row
from cockpit.ui.base import Hint
from cockpit.ui.dialogs.are_you_sure import AreYouSureDialog
from cockpit.ui.dialogs.note import NoteDialog
from cockpit.ui.dialogs.viewer import ViewerDialog
from cockpit.ui.dialogs.waiting import open_waiting
from cockpit.ui.panes.pane import Pane
from cockpit.ui.styler import WORD_ROLES
from cockpit.ui.widgets import call_text
from cockpit.ui.widgets.label import Label
from cockpit.ui.widgets.table import Table
from cockpit.util.errors import CockpitError
from cockpit.util.text import epoch, timestamp, visible

_COLUMNS = [Column("AGENT", widest=28), Column("STATE"), Column("WHAT")]
_EMPTY = "No agent has called yet.\nStart one with `cockpit run -- claude`, or have its client start `cockpit mcp`."
_SLOW_SECONDS = 2
_REMOVING = {"grant": "revoke", "schedule": "delete", "note": "delete", "call": "cancel"}
_HEALTH: dict[str, Health] = {"ended": "done", "away": "done", "pending": "busy", "running": "busy", "refused": "busy"}


class _Details(Label):
    """It fills the room that is left, so new text needs no new layout."""

    def show(self, content: Text) -> None:
        if content != self.content:
            self.content, self.display = content, bool(content)
            self.refresh()


class AgentsPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="an agent's or a run's calls, or the artifact, note or call itself"),
        Binding("f", "follow", "follow", tooltip="keep the inventory on what it looks at"),
        Binding("p", "pause", "pause", tooltip="pause it, or resume it"),
        Binding("P", "plan_mode", "plan mode", tooltip="let it only read and propose, or end that"),
        Binding("n", "note", "note", tooltip="send it a note"),
        Binding("a", "allow_host", "allow", tooltip="let its sandbox reach a refused host, for this run"),
        Binding("x", "disconnect", "disconnect", tooltip="disconnect and pause it"),
        Binding("ctrl+d", "remove", "remove", tooltip="cancel a call, revoke a grant, or delete a note or a schedule"),
    ]

    def __init__(self, follow: Callable[[AgentInfo, list[Record]], object]) -> None:
        super().__init__(Table(_COLUMNS))
        self.table.touched = True  # so the cursor stays in sight as rows come above it
        self._follow = follow
        self._agents: list[AgentInfo] = []
        self._nodes_by_key: dict[str, AgentTreeNode] = {}
        self._detail = _Details(classes="detail")
        self._hints: list[Hint] = []

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._detail

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self._tick, pause=True)

    def on_show(self) -> None:
        """Watch the agents only while this pane is visible, so that busy agents cost nothing otherwise."""
        self.table.message = ("Loading…", "muted")
        self.run_worker(self._watch(), group="watch", exclusive=True)
        self._clock.resume()

    def on_hide(self) -> None:
        self.workers.cancel_group(self, "watch")
        self._clock.pause()

    async def _watch(self) -> None:
        while True:
            await self.model.connected.wait()
            try:
                await self.cockpit.client.ask(wire.WatchAgents(), self._apply)
            except CockpitError as error:
                self._apply(wire.AgentsChanged([]))
                self.table.message = (error.text, "danger")
            await asyncio.sleep(1)

    def _apply(self, update: wire.Update) -> None:
        if isinstance(update, wire.AgentsChanged):
            self._agents, self.table.message = update.agents, (_EMPTY, "muted")
            self._list()

    def _list(self) -> None:
        """A call gets a row once it has run for a while, so that quick reads do not keep moving the others."""
        nodes = flattened(self._agents, running_since=timestamp(time.time() - _SLOW_SECONDS))
        self._nodes_by_key = {_key(node): node for _, node in nodes}
        rows = [_row(lines, node) for lines, node in nodes]
        if rows != list(self.table.rows.all.values()):
            self.table.replace(rows)
        else:
            self.table.changed()

    def _tick(self) -> None:
        lines = (line for info in self._agents for run in info.runs for line in run.recent)
        if self.display and any(line.status is Status.RUNNING for line in lines):
            self._list()

    @property
    def _current(self) -> AgentTreeNode | None:
        return self._nodes_by_key.get(self.table.rows.selected or "")

    def update(self) -> None:
        rows = self.table.rows
        self.set_titles("Agents", f"({sum(node.kind == 'agent' for node in self._nodes_by_key.values())})")
        listed = max(2, min(len(rows.order) + 1, self.size.height * 3 // 5))
        self.table.styles.max_height = listed if rows.order else "100%"
        room = self.size.height - listed - 1
        self._detail.show(self._details(self._current, self.size.width - 2, room) if self._current else Text())
        if (hints := self.own_hints()) != self._hints:
            self._hints = hints
            self.cockpit.redraw()

    def _details(self, node: AgentTreeNode, width: int, room: int) -> Text:
        """The checklist is shortened to make room for the latest refusal and calls. Enter shows all of each."""
        styler, checklist = self.styler, node.checklist
        if not node.runs:
            return call_text.quoted(styler, "", node.more, width) if node.more else styler.text("It has made no call.")
        fits = max(2, room - 3 - len(node.more))
        first = next((index for index, line in enumerate(checklist) if not line.startswith("[x]")), 0)
        lines = [styler.text(f"┃ {line}", "agent") for line in node.more]
        lines += [
            styler.text(f"┃ {it}", "agent") for it in checklist[max(0, min(first, len(checklist) - fits)) :][:fits]
        ]
        calls = node.calls[: max(1, room - len(lines))]
        if node.refusals and node.refusals[0] not in calls and len(calls) > 1:
            calls[-1] = node.refusals[0]
        lines += map(self._call_line, calls)
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return call_text.NEWLINE.join(lines)

    def _call_line(self, call: CallLine) -> Text:
        styler = self.styler
        status = styler.text(f" {call.status:<8} ", WORD_ROLES.get(call.status, "text"))
        return styler.text(_clock(call), "muted") + status + styler.text(f"{call.tool}  {call.why or call.target_text}")

    def own_hints(self) -> list[Hint]:
        if (node := self._current) is None:
            return []
        removing = [Hint("ctrl+d", _REMOVING[node.kind])] if node.kind in _REMOVING else []
        if node.agent.agent.is_operator:
            return removing
        if node.host and not node.host.allowed:
            removing = [Hint("a", "allow for this run")]
        pause = Hint("p", "resume" if node.agent.paused else "pause")
        plan_mode = Hint("P", "end plan mode" if node.agent.plan_mode else "plan mode")
        interventions = [Hint("f", "follow"), pause, Hint("n", "note"), Hint("x", "disconnect"), plan_mode]
        return (
            [*removing, *interventions]
            if node.runs or node.host
            else [Hint("enter", "open"), *removing, *interventions]
        )

    def _selected(self) -> AgentTreeNode | None:
        return self._nodes_by_key.get(row.key) if (row := self.selection()) else None

    def _ask(self, request: wire.Request[Any], done: str) -> None:
        self.app.run_worker(self.cockpit.send_and_notify(request, done))

    def _ask_if_sure(self, title: str, consequence: str, request: wire.Request[Any], done: str) -> None:
        self.app.push_screen(
            AreYouSureDialog(title, consequence), lambda sure: self._ask(request, done) if sure else None
        )

    def action_open(self) -> None:
        if (node := self._selected()) is None:
            return
        if waiting := self.model.waiting.get(node.id) if node.kind == "call" else None:
            open_waiting(self.cockpit, waiting)
        elif node.kind in ("call", "artifact"):
            self.app.push_screen(ViewerDialog(node.label, wire.Show(node.id)))
        else:
            self.app.push_screen(ViewerDialog(node.label, _in_full(node)))

    async def action_follow(self) -> None:
        if node := self._selected():
            try:
                latest = await self.cockpit.client.ask(wire.SearchLog(agent=node.agent.agent.name, limit=20))
            except CockpitError:
                latest = []
            self._follow(node.agent, latest)

    def action_pause(self) -> None:
        if (node := self._selected()) is None:
            return
        info = node.agent
        if info.paused:
            resume = wire.ControlAgent(info.agent, paused=False)
            self._ask_if_sure(f"Resume {info.name}?", "Its calls pass the gate again.", resume, f"Resumed {info.name}.")
        else:
            hooked = any(run.purpose == "own tools" for run in info.runs)
            beyond = ' Its own tools stop only under hook_mode = "gate"; ctrl+x stops their changes.' if hooked else ""
            self._ask(
                wire.ControlAgent(info.agent, paused=True), f"Paused {info.name}: none of its calls runs.{beyond}"
            )

    def action_plan_mode(self) -> None:
        if (node := self._selected()) is None:
            return
        info = node.agent
        if info.plan_mode:
            ending, then = wire.ControlAgent(info.agent, plan_mode=False), "Its grants and auto_approve hold again."
            self._ask_if_sure(f"End plan mode for {info.name}?", then, ending, "Plan mode has ended.")
        else:
            self._ask(wire.ControlAgent(info.agent, plan_mode=True), f"{info.name} may now only read and propose.")

    def action_note(self) -> None:
        if node := self._selected():
            info, about = node.agent, "It arrives with the agent's next result."
            done = f"{info.name} gets your note with its next result."
            self.app.push_screen(
                NoteDialog(f"Note to {info.name}", about, lambda text: wire.ControlAgent(info.agent, note=text), done)
            )

    def action_allow_host(self) -> None:
        if (node := self._selected()) is None:
            return None
        if (host := node.host) is None:
            return self.cockpit.say("Move to a refused host first.", "warning")
        request = AllowHost(node.agent.agent, host.host, host.run)
        done = f"{node.agent.name} may reach {host.host} for this run."
        if host.private:
            then = "It is a private address. What listens there may hand out credentials, or ask for no login."
            return self._ask_if_sure(f"Allow {host.host}?", then, request, done)
        return self._ask(request, done)

    def action_disconnect(self) -> None:
        if node := self._selected():
            name = node.agent.name
            then = "Its waiting calls are withdrawn and its grants revoked. It stays paused if it connects again."
            request = wire.ControlAgent(node.agent.agent, disconnect=True)
            self._ask_if_sure(f"Disconnect {name}?", then, request, f"Disconnected and paused {name}.")

    def action_remove(self) -> None:
        if (node := self._selected()) is None:
            return
        if node.kind == "grant":
            self._ask(wire.Remove("grant", node.id), f"Revoked {node.label}.")
        elif node.kind == "schedule" or node.kind == "note":
            self._ask_if_sure(f"Delete {node.label}?", node.text, wire.Remove(node.kind, node.id), "Deleted.")
        elif node.kind == "call" and node.state == "running":
            self._ask_if_sure(f"Cancel {node.label}?", node.text, wire.Cancel(node.id), f"Call {node.id} has ended.")
        elif node.kind == "call":
            self.cockpit.say("That call has not begun. Press enter, then ctrl+r to reject it.", "warning")


def _key(node: AgentTreeNode) -> str:
    return f"{node.agent.name} {node.label}" + (f" {node.host.run} {node.host.host}" if node.host else "")


def _row(lines: str, node: AgentTreeNode) -> Row:
    held = node.kind == "agent" and (node.agent.paused or node.agent.plan_mode)
    health = "busy" if held else _HEALTH.get(node.state, "ok")
    return Row(_key(node), node.label.capitalize(), [lines + node.label, node.state, node.text], health)


def _clock(call: CallLine) -> str:
    return time.strftime("%H:%M:%S", time.localtime(epoch(call.at)))


def _in_full(node: AgentTreeNode) -> str:
    def listed(calls: list[CallLine]) -> list[str]:
        return [f"{_clock(it)}  {it.id}  {it.status:<8}  {it.tool} {it.target_text}  {it.why}" for it in calls]

    parts = {"Checklist": node.checklist, "Latest refusals": listed(node.refusals), "Latest calls": listed(node.calls)}
    sections = ["\n".join([title, *(f"  {visible(it)}" for it in lines)]) for title, lines in parts.items() if lines]
    return "\n\n".join(filter(None, ["\n".join(map(visible, node.more)), *sections])) or "It has made no call."
