"""The queue: who asks, why, for what, and how long it may still wait."""

import time
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from cockpit.presentation import askers
from cockpit.protocol.records import Record
from cockpit.protocol.views import Column, Row
from cockpit.ui.base import Hint
from cockpit.ui.dialogs.reject import RejectDialog
from cockpit.ui.dialogs.waiting import open_waiting
from cockpit.ui.panes.pane import Pane
from cockpit.ui.styler import risk_word
from cockpit.ui.widgets import call_text
from cockpit.ui.widgets.label import Label
from cockpit.ui.widgets.table import Table
from cockpit.util.text import epoch

_COLUMNS = [Column("CALLER"), Column("TOOL"), Column("TARGET"), Column("RISK"), Column("LEFT", "age")]
_REASON_ROWS = 3  # the dialog has all of it
_EMPTY = "Nothing is waiting.\nWhat an agent asks to change appears here, with a bell."


class ApprovalsPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a,enter", "approve", "review and approve", tooltip="read the preview, then approve"),
        Binding("r", "reject", "reject", tooltip="reject it, or the marked rows, with a reason"),
        Binding("ctrl+l", "evidence", "what led to it", tooltip="what led to it, and its earlier rejections"),
        Binding("space", "mark", "mark", tooltip="mark a row, to reject several"),
    ]

    def __init__(self) -> None:
        super().__init__(Table(_COLUMNS, worded=["RISK"]))
        self._listed: list[Row] = []
        self._hints: list[Hint] = []
        self._decided: list[str] = []
        self._detail = Label(classes="detail")

    def compose(self) -> ComposeResult:
        yield self.table
        yield self._detail

    def update(self) -> None:
        rows, styler = self.table.rows, self.styler
        duplicates = [each for each in self.model.waiting.values() if each.duplicate_of]
        if (queue := [_row(each, duplicates) for each in self.model.queue]) != self._listed:
            if not rows.order:
                rows.lost = None  # the queue is empty, so a new call cannot be mistaken for the one that left
            self._listed = queue
            self.table.replace(queue)
        if rows.lost and rows.lost.key in self._decided:  # the operator made it go, so moving on is no surprise
            self.table.select(rows.index)
        self.table.message = (
            _EMPTY if self.model.connected.is_set() else "The queue is not known while offline.",
            "muted",
        )
        listed = max(2, min(len(rows.order) + 1, self.size.height // 2))
        self.table.styles.max_height = listed if rows.order else "100%"  # None would lay out the screen every time
        self.set_titles("Approvals", f"({len(queue)})" + (f" {len(rows.marked)} marked" if rows.marked else ""))
        record = self.model.waiting.get(rows.selected or "")
        if record is None:
            return self._detail.show(Text())
        warnings = call_text.warnings(styler, call_text.warnings_of([record]))
        words = call_text.callers_words(styler, record, self.size.width - 2, most_rows=_REASON_ROWS)
        asked = time.strftime("%H:%M:%S", time.localtime(epoch(record.requested_at)))
        facts = call_text.why_it_waits(record, [each for each in duplicates if each.duplicate_of == record.id])
        facts["Seen"] = f"at {asked}; press a to look again"
        found = call_text.findings(styler, record, self.size.width - 2, **facts)
        parts = (call_text.heading(styler, record), warnings, words, found)
        return self._detail.show(call_text.paragraphs(*parts, gap=int(self.size.height >= 20)))

    def on_table_changed(self) -> None:
        if (hints := self.own_hints()) != self._hints:
            self._hints = hints
            self.cockpit.redraw()

    def own_hints(self) -> list[Hint]:
        record = self.model.waiting.get(self.table.rows.selected or "")
        if record and record.questions:
            return [Hint("a", "answer"), Hint("r", "decline")]
        return super().own_hints() if self._listed else []

    def _selected(self) -> list[Record]:
        row = self.selection()
        return [self.model.waiting[row.key]] if row and row.key in self.model.waiting else []

    def action_approve(self) -> None:
        for record in self._selected():
            open_waiting(self.cockpit, record, partial(self._dialog_closed, [record]))

    def action_evidence(self) -> None:
        for record in self._selected():
            self.cockpit.show_evidence(record)

    def action_mark(self) -> None:
        self.table.rows.marked ^= {record.id for record in self._selected()}
        self.table.changed()

    def action_reject(self) -> None:
        marked = [each for each in self.model.queue if each.id in self.table.rows.marked]
        if records := marked or self._selected():
            self.app.push_screen(RejectDialog(records), partial(self._dialog_closed, records))

    def _dialog_closed(self, records: list[Record], decided: bool | None) -> None:
        self._decided = [each.id for each in records] if decided else []
        self.update()


def _row(record: Record, duplicates: list[Record]) -> Row:
    what = [record.tool + (" (its own)" if record.run_by_agent else ""), record.target_text, risk_word(record.risk)]
    caller = askers(record, duplicates)
    cells = [caller, *(["question", record.questions[0].question, ""] if record.questions else what)]
    return Row(
        record.id,
        f"The request for {record.tool}",
        [*cells, epoch(record.expires_at or "")],
        "bad" if record.rejections else "ok",
    )
