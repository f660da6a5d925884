"""Reading a result, a record or a log, with the keys that every log has."""

import asyncio
import re
import time
from collections.abc import Callable
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from cockpit import presentation
from cockpit.protocol import wire
from cockpit.protocol.records import Record, Status
from cockpit.ui.base import AppAccess, Hint
from cockpit.ui.dialogs.confirm import ConfirmDialog
from cockpit.ui.merged_log import MergedLog
from cockpit.ui.widgets.label import Label
from cockpit.ui.widgets.log_lines import looks_like_json, plain
from cockpit.ui.widgets.pager import Pager
from cockpit.ui.widgets.search_bar import SearchBar
from cockpit.util.errors import CockpitError
from cockpit.util.text import pluralize, short_list
from cockpit.util.threads import in_thread

_FRAME_SECONDS = 0.1  # however fast lines come, a slow link carries ten frames a second at most
_MOST_COPIED = 70_000  # characters; terminals drop a longer OSC 52
_WINDOWS = {"0": None, "2": "1m", "3": "5m", "4": "15m", "5": "30m", "6": "1h"}
_WHOLE_WINDOW = 20_000

Source = str | wire.Submit | wire.Show | dict[str, wire.Submit]  # the last is several logs to merge, by their labels


class Reader(Vertical, AppAccess):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "filter", tooltip="show only what matches; a stack trace stays whole"),
        Binding("n", "find(1)", "next", tooltip="go to the next match, among all the lines"),
        Binding("N", "find(-1)", "back up", tooltip="go to the previous match"),
        Binding("x", "context", "context", tooltip="show the matches with 3, 10 or no lines around them"),
        Binding("a", "toggle_argument('all_containers')", "all containers", tooltip="all of a pod's, merged, or one"),
        Binding("J", "readable", "JSON", tooltip="make JSON lines readable, or show them as written"),
        Binding("w", "wrap", "wrap", tooltip="wrap long lines, or not"),
        Binding("s", "follow", "autoscroll", tooltip="hold your place in a log, or follow it again"),
        Binding("t", "toggle_argument('timestamps')", "timestamps", tooltip="show each line's time, or not"),
        Binding("p", "toggle_argument('previous')", "previous", tooltip="the run before the last restart, or this one"),
        Binding("c", "copy", "copy", tooltip="copy what is shown to your terminal's clipboard (OSC 52)"),
        Binding("ctrl+s", "save", "save", tooltip="save what is shown to a file"),
        *(
            Binding(key, f"window({span!r})", f"the last {span}" if span else "the last lines", show=False)
            for key, span in _WINDOWS.items()
        ),
    ]

    def __init__(self, title: str, source: Source, footnote: Callable[[Text], object]) -> None:
        super().__init__()
        self.opened_with = source
        self._logs = source if isinstance(source, dict) else {}
        self._merged: MergedLog | None = None
        self.source = source = next(iter(source.values())) if isinstance(source, dict) else source
        self._title, self._footnote = title, footnote
        self._live = isinstance(source, wire.Submit) and source.live
        self.pager = Pager(following=self._live)
        self._state = Label(classes="state")
        self._ended = self._has_json = False
        self._has_note = False  # the result came with a note, as a pod's log does when it has other containers
        self._draw_for_width: Callable[[int], str] | None = None  # draws a chart or a table for a given width
        self._text: str | None = None

    def compose(self) -> ComposeResult:
        yield self._state
        yield self.pager

    def on_mount(self) -> None:
        self.set_interval(_FRAME_SECONDS, self._draw)
        if isinstance(self.source, str):
            self._show(self.source)
        else:
            self.run_worker(self._ask(self.source), exclusive=True)

    def on_resize(self) -> None:
        self._fit()

    def _takes(self, argument: str) -> bool:
        tool = self.model.tools.get(self.source.tool) if isinstance(self.source, wire.Submit) else None
        return tool is not None and argument in tool.input_schema["properties"]

    def hints(self) -> list[Hint]:
        useful = {"JSON": self._has_json, "autoscroll": self._live and not self._ended}
        useful |= dict.fromkeys(("next", "back up", "context"), bool(self.pager.query_text))
        useful |= {name: self._takes(name) for name in ("timestamps", "previous")}
        useful["all containers"] = self._takes("all_containers") and self._has_note
        return [hint for hint in super().hints() if useful.get(hint.label, True) and self.pager.has_focus]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.pager.has_focus

    @property
    def _while_empty(self) -> str:
        since = self.source.args.get("since") if isinstance(self.source, wire.Submit) else None
        return f"No lines yet since {since}…" if since else "No lines yet…"

    async def _ask(self, request: wire.Submit | wire.Show) -> None:
        self._ended, self._draw_for_width, self._text = False, None, None
        self._state.show(self.styler.text(self._while_empty if self._live else "Asking…", "muted"))
        try:
            await (self._merge(request) if self._logs and isinstance(request, wire.Submit) else self._read(request))
        except CockpitError as error:
            self._state.show(self.styler.text(f"{error.text} Press esc, and open this again.", "danger"))
        self._ended = True
        self._draw()
        self.cockpit.redraw()

    async def _read_on(self, request: wire.Submit, record: Record) -> None:
        """A document that is too long for one result is read to its end, so that all of it can be searched."""
        while record.truncated and "syntax" in record.result and self._takes("offset") and not self.pager.dropped:
            if not record.result["text"].endswith("\n"):
                self.pager.extend(["… The line above is cut."])
            offset = int(record.args.get("offset", 0)) + max(1, record.result["text"].count("\n"))
            texts = {key: value for key, value in request.texts.items() if key != "offset"}
            record = await self.cockpit.client.ask(
                replace(request, args=request.args | {"offset": offset}, texts=texts)
            )
            if record.error or record.result["text"]:
                self._finish(record)

    async def _read(self, request: wire.Submit | wire.Show) -> None:
        record = await self.cockpit.client.ask(request, self._update)
        if isinstance(request, wire.Submit) and record.status is Status.PENDING:
            record = await self._confirmed(record)
        self._finish(record)
        if isinstance(request, wire.Submit):
            await self._read_on(request, record)

    async def _merge(self, first: wire.Submit) -> None:
        """Each log is asked for its times, to sort by. One that fails or ends is named, and the others go on."""
        merged = self._merged = MergedLog(
            self.pager, keeps_times=first.args.get("timestamps", not self._takes("timestamps"))
        )
        common: dict[str, Any] = {"timestamps": True} if self._takes("timestamps") else {}
        common |= {"tail": min(first.args["tail"], _WHOLE_WINDOW // len(self._logs))} if "tail" in first.args else {}
        failed: dict[str, list[str]] = {}
        ended: list[str] = []

        def take(label: str, update: wire.Update) -> None:
            if isinstance(update, wire.Lines):
                self._notice(update.lines)
                merged.add(label, update.lines)

        async def follow(label: str, request: wire.Submit) -> None:
            try:
                record = await self.cockpit.client.ask(
                    replace(request, args=request.args | common), partial(take, label)
                )
                error = record.error.text if record.error else ""
            except CockpitError as lost:
                error = lost.text
            (failed.setdefault(error, []) if error else ended).append(label)
            notes = [self.styler.text(f"{short_list(labels, 3)}: {text}", "danger") for text, labels in failed.items()]
            notes += [self.styler.text(f"Ended: {short_list(ended, 3)}.", "warning")] if ended else []
            self._state.show(Text("\n").join(notes[-3:]))

        await asyncio.gather(*starmap(follow, self._logs.items()))

    async def _confirmed(self, record: Record) -> Record:
        """A read may turn out to be a change, as a statement of SQL can."""
        closed: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()
        self.app.push_screen(ConfirmDialog(self._title, own=[wire.Wait(record.id, 0, tied=True)]), closed.set_result)
        if not await closed:
            return await self.cockpit.client.ask(wire.Withdraw(record.id))
        return await self.cockpit.client.ask(wire.Wait(record.id, tied=True), self._update)

    def _update(self, update: wire.Update) -> None:
        if isinstance(update, wire.Lines):
            self._extend(update.lines)
        elif isinstance(update, wire.CallChanged) and update.record.progress:
            self._state.show(self.styler.text(update.record.progress, "muted"))
            self._has_note = True
            self.cockpit.redraw()

    def _extend(self, lines: list[str]) -> None:
        self._notice(lines)
        self.pager.extend(lines)

    def _notice(self, lines: list[str]) -> None:
        if lines and not self.pager.lines and self._state.content.plain.endswith("…"):
            self._state.show(Text())
        if not self._has_json and any(map(looks_like_json, lines[-20:])):
            self._has_json = True
            self.cockpit.redraw()

    def _finish(self, record: Record) -> None:
        if isinstance(self.source, wire.Show):
            self._draw_for_width = partial(presentation.record_text, record)
            return self._fit()
        self.cockpit.offer(record.offers)
        if record.error:
            return self._state.show(
                Text("\n").join(self.styler.text(each, "danger") for each in presentation.outcome_lines(record))
            )
        if self._live:
            stopped = self._takes("follow") and not record.args.get("previous")
            return self._state.show(
                self.styler.text("The log has ended: what wrote it has stopped." if stopped else "", "warning")
            )
        result = record.result
        if not isinstance(result.get("text"), str):
            self.pager.wraps = not presentation.is_one_table(result)  # a table scrolls sideways
            self._draw_for_width = partial(presentation.result_text, result)
            return self._fit()
        self.pager.outlined = "yaml" in (record.args.get("output"), result.get("syntax"))
        self.pager.is_log = self._takes("follow")
        self.pager.diff = result.get("syntax") == "diff"
        self._extend(result["text"].replace("\r\n", "\n").removesuffix("\n").split("\n"))  # with its colours
        if self._takes("follow"):  # a log is read from its end
            self.pager.action_move(1_000_000_000)
        notes = [result.get("note"), result.get("cut"), None if result["text"] else "It is empty."]
        return self._state.show(self.styler.text(" ".join(filter(None, notes)), "muted"))

    def _fit(self) -> None:
        if self._draw_for_width and (text := self._draw_for_width(self.app.size.width - 4)) != self._text:
            self._show(text)

    def _show(self, text: str) -> None:
        self._state.show(Text())
        self._text, self.pager.outlined = text, True
        self.pager.clear()
        self.pager.extend(text.split("\n"))
        self._draw()

    def _draw(self) -> None:
        pager, args = self.pager, self.source.args if isinstance(self.source, wire.Submit) else {}
        if self._merged:
            self._merged.flush()
        if pager.filtering:
            return
        pager.repaint()
        parts = (["previous run"] if args.get("previous") else []) + (
            [f"since {args.get('since')}"] if args.get("since") else []
        )
        parts += [f"/{pager.query_text}"] if pager.query_text else []
        parts += [f"±{pager.context} lines"] if pager.query_text and pager.context else []
        parts += [f"match {pager.match[0]:,} of {pager.match[1]:,}"] if pager.match else []
        if pager.following:
            parts += [pluralize(len(pager.shown), "line"), "ended" if self._ended else "following"]
        elif pager.shown:
            parts.append(f"line {pager.position + 1:,} of {len(pager.shown):,}")
            parts += [f"held, {pager.unseen:,} new"] if self._live else []
        elif pager.query_text:
            parts.append("no match")
        parts += ["← → scroll"] if not pager.wraps else []
        parts += [f"{pager.dropped:,} dropped"] if pager.dropped else []
        self._footnote(self.styler.text(" · ".join(parts), "muted"))

    def _ask_again(self, **changes: Any) -> None:
        if isinstance(self.source, wire.Submit) and all(map(self._takes, changes)):
            texts = {key: value for key, value in self.source.texts.items() if key not in changes}
            self.source = replace(self.source, args=self.source.args | changes, texts=texts)
            self._logs = {label: replace(each, args=each.args | changes) for label, each in self._logs.items()}
            self._merged = None
            self.pager.clear()
            self.run_worker(self._ask(self.source), exclusive=True)

    def action_toggle_argument(self, name: str) -> None:
        if isinstance(self.source, wire.Submit):
            self._ask_again(**{name: not self.source.args.get(name)})

    def action_window(self, span: str | None) -> None:
        self._ask_again(since=span, tail=_WHOLE_WINDOW if span else 1000)

    async def action_search(self) -> None:
        await self.mount(SearchBar(self.pager.query_text, self.pager.filter, self.pager))

    async def action_find(self, step: int) -> None:
        if not self.pager.query_text:
            await self.action_search()
        elif not self.pager.find(step):
            self.cockpit.say(f"No line matches /{self.pager.query_text}.", "warning")

    def action_context(self) -> None:
        if self.pager.query_text:
            self.pager.next_context()

    def action_wrap(self) -> None:
        self.pager.toggle_wrap()

    def action_readable(self) -> None:
        self.pager.toggle_readable()

    def action_follow(self) -> None:
        self.pager.toggle_following()

    def action_copy(self) -> None:
        kept, room = [], _MOST_COPIED
        for line in map(plain, reversed(self.pager.shown)):
            if (room := room - len(line) - 1) < 0:
                break
            kept.append(line)
        self.app.copy_to_clipboard("\n".join(reversed(kept)))
        last = "the last " if room < 0 else ""
        self.cockpit.say(f"Sent {last}{pluralize(len(kept), 'line')} to your terminal's clipboard.", "good")

    async def action_save(self) -> None:
        name = f"{re.sub(r'[^a-z0-9.]+', '-', self._title.lower())[:80]}-{time.strftime('%Y%m%d-%H%M%S')}.log"
        path = self.cockpit.client.launcher.home.state_dir / "saved" / name
        try:
            await in_thread(_save, path, lines := list(self.pager.shown))
        except OSError as error:
            return self.cockpit.say(f"Cannot write {path}: {error.strerror}.", "danger")
        return self.cockpit.say(f"Saved {pluralize(len(lines), 'line')} as {path}")


def _save(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_text("".join(f"{plain(line)}\n" for line in lines), encoding="utf-8")
