"""What the screen knows of the service, kept current across reconnections."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from cockpit.client.client import Client
from cockpit.client.plans import is_unfinished, unfinished_plans
from cockpit.config.preferences import Personal
from cockpit.protocol import wire
from cockpit.protocol.incidents import Incident, WatchIncidents
from cockpit.protocol.records import Record, Status, ToolInfo
from cockpit.protocol.views import ViewInfo
from cockpit.ui.preferences import key_name, read_personal
from cockpit.util.errors import CockpitError, Offer
from cockpit.util.threads import in_thread

_RETRY_SECONDS = 1
_SETTLE_SECONDS = 5
_PLANS_SECONDS = 7 * 86_400  # a plan that began before that is left to `cockpit plan list`
_HEAD_START_SECONDS = 0.25
_GREETING_SECONDS = 0.01


async def _wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


class Model:
    def __init__(
        self, client: Client, on_change: Callable[[], object], on_call: Callable[[Record, bool], object]
    ) -> None:
        """`on_call` is also told whether the call has just joined the queue."""
        self.client = client
        self.state: wire.ServiceState | None = None
        self.view_target: wire.ViewTarget | None = None  # where the inventory points
        self.workspace: str | None = None  # the one that the operator chose
        self.listed_for: str | None = None  # the workspace that `tools` and `views` were listed for
        self._unlisted = ""
        self._unfinished: set[str] = set()
        self._missed: set[str] = set()  # calls that were open when the connection was lost
        self.waiting: dict[str, Record] = {}
        self.plans: dict[str, Record] = {}  # those that are running, or have stopped part way
        self._plans_heard_of: set[str] | None = None  # what has changed since connecting, until the rest is loaded
        self.tools: dict[str, ToolInfo] = {}
        self.views: dict[str, ViewInfo] = {}
        self.view_offers: list[Offer] = []  # calls that could repair the inventory's view
        self.kinds: dict[str, tuple[str, ...]] = {}  # the cluster's, each with its short names
        self.personal = Personal()
        self.incidents: list[Incident] = []  # those that are open
        self.annotations = 0  # how many have been made since the screen opened
        self.connection_error: str | None = None
        self.connections = 0
        self.connected = asyncio.Event()
        self.settled = asyncio.Event()  # the first attempt to load has ended, one way or the other
        self.rows_shown = asyncio.Event()
        self._outdated = asyncio.Event()
        self._on_change = on_change
        self._on_call = on_call

    @property
    def queue(self) -> list[Record]:
        """The waiting calls, except duplicates and those that this screen's open dialog is confirming."""
        own = self.client.welcome and self.client.welcome.run
        rows = (record for record in self.waiting.values() if not record.duplicate_of)
        return [record for record in rows if record.run != own or record.confirmed_at or record.step]

    @property
    def problems(self) -> list[str]:
        reported = self.state.problems if self.state else []
        return (
            [self.connection_error]
            if self.connection_error
            else reported or ([self._unlisted] if self._unlisted else [])
        )

    def saved_view_on(self, key: str) -> str | None:
        return next(
            (name for name, each in self.personal.views.items() if each.key and key_name(each.key) == key), None
        )

    def choose_workspace(self, name: str | None) -> None:
        if name != self.workspace:
            self.workspace = name
            self._outdated.set()

    async def follow(self, opening: str | None) -> None:
        await asyncio.gather(self._watch(), self._keep_current(opening), self._follow_incidents())

    async def settle(self) -> None:
        """Wait for the first load, but not on a service that hangs."""
        await _wait_at_most(_SETTLE_SECONDS, self.settled)

    async def let_greeting_go_first(self) -> None:
        """Connect before drawing, so that the service works while the first frame is composed.

        Otherwise each step of connecting would wait for a frame.
        """
        await _wait_at_most(_GREETING_SECONDS, self.connected)

    async def let_rows_go_first(self) -> None:
        """Wait briefly for the first rows, which loading the catalogue and the other panes would delay."""
        await _wait_at_most(_HEAD_START_SECONDS, self.rows_shown)
        self.rows_shown.set()

    async def _watch(self) -> None:
        while True:
            try:
                await self.client.ask(wire.Watch(), self._apply)
            except CockpitError as error:
                if self.state and self.state.stopping and self.connected.is_set() and self.client.launcher.own:
                    self.client.may_start = False
                stopped = "The service was stopped, so nothing here is live. Press ctrl+r to start it."
                self.connection_error = f"{error.text} Trying again." if self.client.may_start else stopped
            self.connected.clear()
            self.waiting.clear()
            self.settled.set()
            self._on_change()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow_incidents(self) -> None:
        known = False
        while True:
            await self.connected.wait()
            try:
                now, known = await self.client.ask(WatchIncidents(self.incidents if known else None)), True
            except CockpitError as error:
                left = {it.id: [replace(each, unchecked=error.text) for each in it.left] for it in self.incidents}
                now, known = [replace(each, left=left[each.id]) for each in self.incidents], False
            if now != self.incidents:
                self.incidents = now
                self._on_change()
            await asyncio.sleep(0 if known else _RETRY_SECONDS)

    async def _keep_current(self, opening: str | None) -> None:
        while True:
            await self._outdated.wait()
            self._outdated.clear()
            workspace, ask = self.workspace, self.client.ask
            while self._missed:
                with suppress(CockpitError):
                    self._apply(wire.CallChanged(await ask(wire.Show(self._missed.pop()))))
            try:
                personal = await in_thread(read_personal, self.client.launcher.home)
                self.personal = personal or self.personal
                if opening and not self.views and opening not in self.personal.views:
                    await self._list_views(workspace, opening)
                await self._list_views(workspace)
                self.tools = {tool.name: tool for tool in await ask(wire.GetTools(None, workspace))}
            except CockpitError as error:
                self._unlisted = error.text
            self._on_change()
            self.settled.set()
            await self._load_plans()

    async def _list_views(self, workspace: str | None, only: str | None = None) -> None:
        if views := await self.client.ask(wire.GetViews(workspace, only)):
            self.views = {view.name: view for view in views}
            self.listed_for, self._unlisted = workspace, ""
            self._on_change()
            await self.let_rows_go_first()

    async def _load_plans(self) -> None:
        if (heard_of := self._plans_heard_of) is None:
            return
        with suppress(CockpitError):
            found = await unfinished_plans(self.client, time.time() - _PLANS_SECONDS)
            if heard_of is self._plans_heard_of:
                self.plans = {each.id: each for each in found if each.id not in heard_of} | self.plans
                self._plans_heard_of = None
                self._on_change()

    def _note_plan(self, plan: Record) -> None:
        if self._plans_heard_of is not None:
            self._plans_heard_of.add(plan.id)
        if is_unfinished(plan):
            self.plans[plan.id] = plan
        else:
            self.plans.pop(plan.id, None)
        self._on_change()

    def _apply(self, update: wire.Update) -> None:
        if isinstance(update, wire.CallChanged):
            record = update.record
            (self._unfinished.discard if record.status.final else self._unfinished.add)(record.id)
            if record.steps:
                self._note_plan(record)
            earlier = self.waiting.get(record.id)
            # Otherwise the operator is only reading their own preview.
            asks = record.confirmed_at or record.step or not (record.barred and record.caller.is_operator)
            arrived = (
                record.status is Status.PENDING
                and bool(asks)
                and not (earlier and earlier.confirmed_at == record.confirmed_at)
            )
            if record.status is Status.PENDING:
                self.waiting[record.id] = record
            elif self.waiting.pop(record.id, None) is None:
                self._on_call(record, False)
                return
            self._on_call(record, arrived and record in self.queue)
        elif isinstance(update, wire.QueueSnapshot):
            self.waiting = {record.id: record for record in update.records}
            self._missed, self._unfinished = self._unfinished - self.waiting.keys(), set(self.waiting)
            self.connection_error, self.client.may_start = None, True
            self.plans, self._plans_heard_of = {}, set()
            self.connections += 1
            self.connected.set()
            self._outdated.set()
        elif isinstance(update, wire.Annotation):
            self.annotations += 1
        elif isinstance(update, wire.ServiceState):
            if self.state and self.state.config_generation != update.config_generation:
                self._outdated.set()
            self.state = update
        self._on_change()
