"""The log: every call as it happens, newest first."""

import asyncio
from datetime import date, datetime
from typing import ClassVar

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.worker import Worker

from cockpit.presentation import status_word
from cockpit.protocol import wire
from cockpit.protocol.records import Record, Status
from cockpit.protocol.runbooks import SAVE_TOOL
from cockpit.protocol.views import Column, Row
from cockpit.ui import next_steps, run_again
from cockpit.ui.dialogs.viewer import ViewerDialog
from cockpit.ui.panes.pane import Pane, next_of
from cockpit.ui.widgets.table import Table
from cockpit.util.errors import CockpitError
from cockpit.util.text import duration, epoch, timestamp

_MOST_ROWS = 500
_REQUERY_SECONDS = 0.2
_BATCH_SECONDS = 0.4
_NO_MATCH = "No call matches. The search takes words, not a pattern. Press esc to clear it and the filters."
_PROBLEMS = [
    str(status)
    for status in (Status.FAILED, Status.UNKNOWN, Status.PARTIAL, Status.REFUSED, Status.REJECTED, Status.EXPIRED)
]
_COLUMNS = [
    *(Column("TIME"), Column("STATUS"), Column("CALLER"), Column("TOOL"), Column("TARGET")),
    *(Column("TOOK", "number", 1), Column("DECIDED BY", priority=2), Column("REASON", priority=3)),
]


class LogPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "open", tooltip="its input, preview and output"),
        Binding("slash", "search", "search", tooltip="search the whole log"),
        Binding("r", "again", "again", tooltip="make this call again as yourself, on the same target"),
        Binding("f", "next_kind", "changes/problems", tooltip="show changes only, problems only, or all"),
        Binding("a", "next_caller", "caller", tooltip="show the next caller only"),
        Binding("U", "undo", "undo", tooltip="propose the call that undoes it"),
        Binding("c", "copy", "copy", tooltip="copy it as a command to your terminal's clipboard (OSC 52)"),
        Binding("n", "app.note", "note", tooltip="add a note"),
        Binding("space", "mark", "mark", show=False, tooltip="mark a call, to save several as one runbook"),
        Binding("S", "save", "save", tooltip="save the marked calls, or this one, as a runbook"),
        Binding("ctrl+o", "next_step", "next step", show=False, tooltip="what it offers, or cancel it if it runs"),
    ]

    def __init__(self) -> None:
        super().__init__(Table(_COLUMNS, worded=["STATUS"]))
        self.table.rows.descending = True
        self._kind: str | None = None
        self._caller: str | None = None
        self._since: float | None = None
        self._callers: dict[str, None] = {}
        self._records: dict[str, Record] = {}
        self._arrived: dict[str, Record] = {}
        self._resting = False
        self._seen: tuple[int, int, list[str]] = (0, 0, [])
        self._outdated = asyncio.Event()
        self._loading = True
        self._archived: tuple[wire.SearchLog | None, list[Record | wire.Annotation] | None] = (None, [])

    def compose(self) -> ComposeResult:
        yield self.table

    def on_mount(self) -> None:
        self.table.message = ("Loading…", "muted")
        self.cockpit.call_changed.subscribe(self, self._call_changed)
        self._loader: Worker[None] = self.run_worker(self._keep_loaded)  # a coroutine might never be started

    def update(self) -> None:
        if self._seen != (seen := (self.model.connections, self.model.annotations, self.model.problems)):
            self._seen = seen
            self._outdated.set()
        current = self.table.rows.current
        if self.table.under != (under := current.detail if current else ""):
            self.table.under = under
            self.table.repaint()
        count = len(self.table.rows.all)
        filters = {"show": self._kind or "all", "caller": self._caller or "any"}
        filters |= {"since": _when(timestamp(self._since))} if self._since else {}
        marked = f" {len(self.table.rows.marked)} marked" if self.table.rows.marked else ""
        about = f"({'newest ' if count >= _MOST_ROWS else ''}{count}){marked}"
        self.set_titles("Log", about, self.filters_note(filters))

    @property
    def _narrowed(self) -> bool:
        return bool(self.query_text or self._kind or self._caller or self._since)

    async def _keep_loaded(self) -> None:
        while True:
            await self._outdated.wait()
            self._outdated.clear()
            self._loading = True
            statuses = _PROBLEMS if self._kind == "problems" else None
            changes_only = self._kind == "changes"
            query = wire.SearchLog(self._since, self._caller, self.query_text, statuses, changes_only, _MOST_ROWS)
            empty = _NO_MATCH if self._narrowed else "No call has been made yet."
            try:
                entries = await self._entries(query)
                if (older := self._older(query, entries)) is None:
                    empty = "Searching the archives…"
                known = set(map(_key, entries))
                entries = [*(each for each in older or () if _key(each) not in known), *entries]
                self.table.message = (empty, "muted")
            except CockpitError as error:
                entries, self.table.message = [], (error.text, "danger")
            self._loading, self._records = False, {}
            self.table.replace(
                [self._row(each) if isinstance(each, Record) else _annotation_row(each) for each in entries]
            )
            self._keep_selection()
            await asyncio.sleep(_REQUERY_SECONDS)

    def _older(
        self, query: wire.SearchLog, live: list[Record | wire.Annotation]
    ) -> list[Record | wire.Annotation] | None:
        """What a search finds in the archives, or None until that is known. It is slow, so it is asked for once."""

        async def look() -> None:
            known, older = set(map(_key, live)), []
            try:
                older = [each for each in await self._entries(replace(query, archived=True)) if _key(each) not in known]
            except CockpitError as error:
                self.cockpit.say(error.text, "warning")
            self._archived = query, older
            self._outdated.set()

        if not query.text or len(live) >= _MOST_ROWS:
            self.workers.cancel_group(self, "archives")
            self._archived = None, []
        elif self._archived[0] != query:
            self._archived = query, None
            self.run_worker(look(), group="archives", exclusive=True)
        return self._archived[1]

    async def _entries(self, query: wire.SearchLog) -> list[Record | wire.Annotation]:
        records = await self.cockpit.client.ask(query)
        since = epoch(records[0].requested_at) if len(records) == _MOST_ROWS else query.since
        annotations = await self.cockpit.client.ask(wire.GetAnnotations(replace(query, since=since)))
        entries: list[Record | wire.Annotation] = [*records, *annotations]
        return sorted(entries, key=lambda each: each.requested_at if isinstance(each, Record) else each.at)

    def _call_changed(self, record: Record) -> None:
        self._arrived[record.id] = record
        if not self._resting:
            self._take_arrivals()

    def _take_arrivals(self) -> None:
        """Each new row moves all the others, so busy agents' calls are drawn in batches."""
        arrived, self._arrived = list(self._arrived.values())[-_MOST_ROWS:], {}
        self._resting = bool(arrived)
        if not arrived:
            return None
        self.set_timer(_BATCH_SECONDS, self._take_arrivals)
        if self._narrowed or self._loading:
            return self._outdated.set()
        rows, ids = self.table.rows.all, {record.id for record in arrived}
        oldest = [key for key in rows if key not in ids][: max(0, len(rows.keys() | ids) - _MOST_ROWS)]
        for key in oldest:
            self._records.pop(key, None)
        self.table.apply(list(map(self._row, arrived)), oldest)
        return self._keep_selection()

    def _keep_selection(self) -> None:
        """Keep the newest row selected, unless the operator has moved to another."""
        reading = self.table.touched or self.screen.focused is self.table
        if not reading or self.table.rows.lost:
            self.table.select(0)

    def _row(self, record: Record) -> Row:
        self._callers[record.caller.name], self._records[record.id] = None, record
        cells = [
            *(_when(record.requested_at), status_word(record)),
            *(record.caller.name, record.tool + (" (its own)" if record.run_by_agent else ""), record.target_text),
            "" if record.duration_ms is None else duration(record.duration_ms),
            *(record.decided_by.name if record.decided_by else "", record.reason or ""),
        ]
        own = "Run by the agent itself, not by Cockpit." if record.run_by_agent else ""
        detail = record.settled or (record.error.text if record.error else record.progress) or own
        return Row(record.id, record.tool, list(cells), "bad" if record.setback else "ok", detail=detail)

    def search(self, query: str) -> None:
        self.query_text = query
        self._outdated.set()

    def show_since(self, moment: float, *, changes_only: bool) -> None:
        self.action_clear()
        self._since, self._kind = moment, "changes" if changes_only else None

    def action_clear(self) -> None:
        self._kind = self._caller = self._since = None
        self.table.touched = False
        self.table.rows.marked.clear()
        self.search("")

    def action_next_kind(self) -> None:
        self._kind = next_of(["changes", "problems"], self._kind)
        self._outdated.set()

    def action_next_caller(self) -> None:
        self._caller = next_of(sorted(self._callers), self._caller)
        self._outdated.set()

    def _record(self) -> Record | None:
        """The call's latest record, though its row may be waiting for the next batch."""
        row = self.selection()
        return self._arrived.get(row.key) or self._records.get(row.key) if row else None

    def action_open(self) -> None:
        if row := self.selection():
            is_call = row.key in self._records
            self.app.push_screen(
                ViewerDialog(f"Call {row.key}", wire.Show(row.key)) if is_call else ViewerDialog(row.name, row.detail)
            )

    def action_again(self) -> None:
        if record := self._record():
            run_again.run_again(self.cockpit, record)

    def action_copy(self) -> None:
        if record := self._record():
            run_again.copy_command(self.cockpit, record)

    def action_undo(self) -> None:
        if record := self._record():
            next_steps.undo(self.cockpit, record)

    def action_mark(self) -> None:
        if record := self._record():
            self.table.rows.marked ^= {record.id}
            self.table.touched = True
            self.table.changed()

    def action_save(self) -> None:
        from cockpit.ui.dialogs.form import FormDialog

        marked = self.table.rows.marked
        calls = [each for each in self._records.values() if each.id in marked] or list(filter(None, [self._record()]))
        if calls and (tool := self.model.tools.get(SAVE_TOOL)):
            ids = ",".join(each.id for each in sorted(calls, key=lambda each: each.decided_at or each.requested_at))
            self.app.push_screen(FormDialog(tool, {"calls": ids}, title="Save as a runbook"))
            marked.clear()
            self.table.changed()

    def action_next_step(self) -> None:
        if record := self._record():
            open_ended = record.status is Status.RUNNING or record.steps
            next_steps.choose_next(self.cockpit, record.offers, [record] if open_ended else [])


def _key(entry: Record | wire.Annotation) -> str:
    return entry.id if isinstance(entry, Record) else f"remark {entry.seq}"


def _when(stamp: str) -> str:
    moment = datetime.fromtimestamp(epoch(stamp))
    return moment.strftime("%H:%M:%S" if moment.date() == date.today() else "%b %d")


def _annotation_row(annotation: wire.Annotation) -> Row:
    cells = [_when(annotation.at), annotation.kind, annotation.by.name, "", annotation.text, "", "", ""]
    return Row(_key(annotation), annotation.kind.capitalize(), list(cells), detail=annotation.text)
