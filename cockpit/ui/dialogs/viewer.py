"""A result, a record or a followed log, over the whole screen."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from cockpit import display, wire
from cockpit.errors import CockpitError
from cockpit.records import Record
from cockpit.text import counted
from cockpit.ui.base import Hint
from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.widgets.label import Label
from cockpit.ui.widgets.pager import Pager
from cockpit.ui.widgets.search_bar import SearchBar

_FRAME_SECONDS = 0.1  # however fast lines come, a slow link carries ten frames a second at most


class Viewer(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "filter", tooltip="show only the lines that match"),
        Binding("w", "wrap", "wrap", tooltip="wrap long lines, or not"),
        Binding("s", "follow", "autoscroll", tooltip="hold your place in a log, or follow it again"),
        Binding("f3", "app.leave_for('approvals')", "waiting", tooltip="go to the approvals"),
        Binding("escape,q", "back", "back", tooltip="clear the filter, then go back"),
    ]

    def __init__(self, title: str, source: str | wire.Submit | wire.Show) -> None:
        super().__init__(title)
        self._source = source
        self._live = isinstance(source, wire.Submit) and source.live
        self.pager = Pager(following=self._live)
        self._state = Label(classes="state")
        self._ended = False

    def contents(self) -> Iterable[Widget]:
        return self._state, self.pager

    def on_mount(self) -> None:
        self.set_interval(_FRAME_SECONDS, self._draw)
        if isinstance(self._source, str):
            self._show(self._source)
        else:
            self._state.show(self.ink.text("Waiting for the first line…" if self._live else "Asking…", "muted"))
            self.run_worker(self._ask(self._source))

    def hints(self) -> list[Hint]:
        hints = super().hints() if self.focused is self.pager else []
        idle = {"autoscroll": not self._live, "waiting": not self.model.queue}
        return [hint for hint in hints if not idle.get(hint.label)]

    async def _ask(self, request: wire.Submit | wire.Show) -> None:
        try:
            record = await self.cockpit.client.ask(request, self._update)
        except CockpitError as error:
            self._state.show(self.ink.text(f"{error.text} Press esc, and open this again.", "danger"))
        else:
            self._finish(record)
        self._ended = True

    def _update(self, update: wire.Update) -> None:
        if isinstance(update, wire.Lines):
            if not self.pager.lines and self._state.content.plain.endswith("…"):
                self._state.show(self.ink.text(""))
            self.pager.extend(update.lines)
        elif isinstance(update, wire.CallChanged) and update.record.progress:
            self._state.show(self.ink.text(update.record.progress, "muted"))

    def _finish(self, record: Record) -> None:
        if isinstance(self._source, wire.Show):
            return self._show(display.record_text(record, self.app.size.width - 4))
        if record.error:
            return self._state.show(self.ink.text(display.outcome(record), "danger"))
        if self._live:
            return self._state.show(self.ink.text("The log has ended: what wrote it has stopped.", "warning"))
        result = record.result
        if not isinstance(result.get("text"), str):
            self.pager.wraps = not display.is_one_table(result)  # a table scrolls sideways
            return self._show(display.result_text(result, self.app.size.width - 4))
        self.pager.extend(result["text"].replace("\r\n", "\n").removesuffix("\n").split("\n"))  # with its colours
        notes = [result.get("note"), result.get("cut"), None if result["text"] else "It is empty."]
        return self._state.show(self.ink.text(" ".join(filter(None, notes)), "muted"))

    def _show(self, text: str) -> None:
        self._state.show(self.ink.text(""))
        self.pager.outlined = True
        self.pager.extend(text.split("\n"))
        self._draw()

    def _draw(self) -> None:
        pager = self.pager
        pager.repaint()
        parts = [f"/{pager.query_text}"] * bool(pager.query_text)
        if pager.following:
            parts += [counted(len(pager.shown), "line"), "ended" if self._ended else "following"]
        elif pager.shown:
            parts.append(f"line {pager.position + 1:,} of {len(pager.shown):,}")
            parts += [f"held, {pager.unseen:,} new"] * self._live
        parts += ["← → scroll"] * (not pager.wraps)
        parts += [f"{pager.dropped:,} dropped"] * bool(pager.dropped)
        self.footnote(self.ink.text(" · ".join(parts), "muted"))

    async def action_search(self) -> None:
        await self.box.mount(SearchBar(self.pager.query_text, self.pager.filter, self.pager))

    def action_wrap(self) -> None:
        self.pager.toggle_wrap()

    def action_follow(self) -> None:
        self.pager.toggle_following()

    def action_back(self) -> None:
        if self.pager.query_text:
            self.pager.filter("")
        else:
            self.close()
