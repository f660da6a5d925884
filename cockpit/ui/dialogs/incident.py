"""One incident: what is left changed, then all that has happened in it, newest first."""

import time
from collections.abc import Callable, Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from cockpit.presentation import decided, headline, outcome, status_word
from cockpit.presentation.incidents import left_line
from cockpit.protocol import incidents, wire
from cockpit.protocol.incidents import Incident, IncidentReport, LeftChange
from cockpit.protocol.records import Record, Status
from cockpit.protocol.views import Column, Health, Row
from cockpit.ui.base import Hint
from cockpit.ui.dialogs.are_you_sure import AreYouSureDialog
from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.dialogs.note import NoteDialog
from cockpit.ui.widgets.incident_banner import put_back_label
from cockpit.ui.widgets.table import Table
from cockpit.util.errors import CockpitError
from cockpit.util.text import epoch, pluralize, visible

_COLUMNS = (Column("AGE", "age"), Column("STATE", widest=12), Column("BY", priority=1, widest=12), Column("WHAT"))
_MOST_LISTED = 8


def _row(item: str, at: str | None, state: str, by: str, what: str, *detail: str, health: Health = "ok") -> Row:
    cells = [epoch(at) if at else None, state, by, " ".join(what.split())]
    return Row(f"{item} {state} {what}", item, list(cells), health, detail="\n".join(filter(None, [what, *detail])))


def _left_row(left: LeftChange) -> Row:
    return _row(left.id, left.at, "left changed", left.by.name, left_line(left), left.unchecked, health="busy")


def _entry_row(entry: Record | wire.Annotation) -> Row:
    if isinstance(entry, wire.Annotation):
        return _row(incidents.note_id(entry), entry.at, entry.kind, entry.by.name, entry.text)
    what = entry.preview.summary if entry.preview and entry.preview.summary else headline(entry)
    facts = "· " + "; ".join(filter(None, [entry.reason, decided(entry), outcome(entry)]))
    health: Health = "ok" if entry.status is Status.OK else "done" if entry.status.final else "busy"
    return _row(entry.id, entry.requested_at, status_word(entry), entry.caller.name, what, facts, health=health)


def _seen_rows(report: IncidentReport) -> Iterable[Row]:
    for it in report.changes:
        yield _row(it.id, it.at, "change", it.by, f"{it.object} ({it.place}): {it.summary}")
    for each in report.problems:
        state, at = "problem gone" if each.ended_at else "problem", each.since or each.seen_at
        what = f"{each.summary} ({each.place})"
        yield _row(each.id, at, state, "", what, f"· {each.cause}", health="done" if each.ended_at else "bad")


class IncidentDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "put_back", "put back", tooltip="put back what is left changed"),
        Binding("n", "note", "note", tooltip="add a note, and pin it"),
        Binding("x", "drop", "drop", tooltip="drop an unrelated item"),
        Binding("c", "close_incident", "close incident"),
        Binding("escape,f6", "close", "back"),
    ]

    def __init__(self, incident: str, put_back: Callable[[LeftChange], None]) -> None:
        super().__init__("Incident")
        self._id_asked, self._put_back = incident, put_back
        self._table = Table(_COLUMNS)
        self._shown: Incident | None = None
        self._read_for: object = None
        self._closing_asked = False

    def contents(self) -> Iterable[Widget]:
        self._table.message = ("Reading…", "muted")
        return (self._table,)

    def on_mount(self) -> None:
        self.cockpit.at_each_redraw(self, self._follow)
        self.cockpit.call_changed.subscribe(self, self._call_changed)
        self._follow()

    def _follow(self) -> None:
        if self._read_for != (now := (self.model.incidents, self.model.annotations, self.model.connections)):
            self._read_for = now
            self.run_worker(self._read(), group="read", exclusive=True)

    def _call_changed(self, record: Record) -> None:
        if record.changes and record.status.final:
            self.run_worker(self._read(), group="read", exclusive=True)

    async def _read(self) -> None:
        rows: list[Row] = []

        def collect(update: wire.Update) -> None:
            if isinstance(update, wire.Annotation):
                rows.append(_entry_row(update))
            elif isinstance(update, wire.CallChanged) and not update.record.abandoned:
                rows.append(_entry_row(update.record))

        request = incidents.ReadIncident(self._id_asked, changes_only=True, catch_up=False)
        try:
            report = await self.cockpit.client.ask(request, collect)
        except CockpitError as error:
            self._table.message = (error.text, "danger")
            return self._table.replace([])
        self._shown = incident = report.incident
        happened = sorted([*_seen_rows(report), *rows], key=lambda row: float(str(row.cells[0] or time.time())))
        self._table.replace([*map(_left_row, incident.left), *reversed(happened)])
        if not self._table.touched:
            self._table.select(0)
        self.retitle(visible(f"Incident {incident.id}{' (closed)' if incident.closed_at else ''}: {incident.title}"))
        self.footnote(self.styler.text(f"For the post-mortem: cockpit incident export {incident.id}", "muted"))
        if self._closing_asked:
            self.action_close_incident()
        return self.cockpit.redraw()

    def on_table_changed(self) -> None:
        row = self._table.rows.current
        self._table.under = row.detail if row else ""
        self._table.repaint()
        self.cockpit.redraw()

    def _left(self) -> LeftChange | None:
        row, left = self._table.rows.current, self._shown.left if self._shown else []
        return next((each for each in left if row and _left_row(each).key == row.key), None)

    def hints(self) -> list[Hint]:
        label = put_back_label(left) if (left := self._left()) else ""
        is_open = self._shown and not self._shown.closed_at
        wanted = {"x", "esc", *(["n", "c"] if is_open else [])}
        return [*([Hint("enter", label)] if label else []), *(it for it in super().hints() if it.keys in wanted)]

    def action_put_back(self) -> None:
        if left := self._left():
            self._put_back(left)

    def action_note(self) -> None:
        about = "Everyone who starts Cockpit sees it, until another is pinned or the incident is closed."
        self.app.push_screen(
            NoteDialog("Pin a note", about, lambda text: incidents.NoteIncident(text, self._id_asked, pin=True), "")
        )

    def action_drop(self) -> None:
        if row := self._table.rows.current:
            done = f"Dropped. To take it back: cockpit incident drop --undo {row.name} -i {self._id_asked}"
            self.run_worker(self.cockpit.send_and_notify(incidents.DropFromIncident(row.name, self._id_asked), done))

    def action_close_incident(self) -> None:
        self._closing_asked = (incident := self._shown) is None  # the key may come before the rows
        if incident is None or incident.closed_at:
            return
        left = incident.left

        async def close(yes: bool | None) -> None:
            done = f"Closed. For the post-mortem: cockpit incident export {incident.id} > incident.md"
            if yes and await self.cockpit.send_and_notify(incidents.CloseIncident(incident.id, [it.id for it in left])):
                self.cockpit.say(done)
                self.close()

        lines = [f"! {left_line(each)}" for each in left[:_MOST_LISTED]]
        lines += [f"and {len(left) - _MOST_LISTED:,} more"] if len(left) > _MOST_LISTED else []
        lines += ["", "The export will list this as still open. To put it back first, press esc, then enter on it."]
        asked = lines if left else "Nothing is left changed."
        purpose = f"close it, and leave {pluralize(len(left), 'change')} in place" if left else "close it"
        dialog = AreYouSureDialog("Close the incident?", asked, purpose)
        self.app.push_screen(dialog, close)
