"""A bounded view of lines, for logs and results alike."""

import asyncio
import re
import time
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count
from math import inf
from typing import ClassVar

from rich.cells import chop_cells
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.worker import Worker

from cockpit.ui.styler import diff_role
from cockpit.ui.widgets.canvas import Canvas
from cockpit.ui.widgets.log_filter import LogFilter
from cockpit.ui.widgets.log_lines import coloured, readable
from cockpit.ui.widgets.row_filter import matcher
from cockpit.ui.widgets.table import MOVES

MOST_LINES = 20_000
MOST_CHARACTERS = 8_000_000
_SIDEWAYS = 20
_SLICE = 100  # lines that are filtered at a time
_FILTER_SECONDS = 0.002
_CONTEXTS = {0: 3, 3: 10, 10: 0, None: 0}  # each with the next
_FOUND = Style(bold=True, underline=True)
_LEAD = re.compile(r"^ *[^ -]\S*( \S+){0,2}  +|^[ !-]*")  # a first column, or a bullet
_OUTLINE_KEY = re.compile(r"^[ -]*[\w./-]+:(?= |$)|^[A-Z]\w+$")


class Pager(Canvas):
    BINDINGS: ClassVar[list[BindingType]] = [
        *MOVES,
        Binding("right", f"shift({_SIDEWAYS})", "scroll right", show=False),
        Binding("left", f"shift(-{_SIDEWAYS})", "scroll left", show=False),
    ]

    def __init__(self, *, following: bool) -> None:
        super().__init__()
        self.wraps = True
        self.outlined = False  # colour the keys of `key: value` lines
        self.diff = False  # colour the lines that were added and removed
        self.is_log = following  # the filter keeps an entry of several lines whole
        self.query_text = ""
        self.context: int | None = 0  # lines to show around each match; None shows them all
        self.match: tuple[int, int] | None = None  # which match was gone to, and of how many
        self._match_line: int | None = None
        self._filter: LogFilter | None = None
        self._unfiltered: deque[str] = deque()  # the lines that the filter has yet to see
        self._worker: Worker[None] | None = None
        self.dropped = 0
        self.unseen = 0  # lines that arrived while the reader had scrolled up
        self.lines: deque[str] = deque()
        self._characters = 0
        self._matching: deque[str] = deque(maxlen=MOST_LINES)
        # While the reader is not at the end, they read a copy: no flood can move or evict their place.
        self._held: list[str] | None = None if following else []
        self._follows = following
        self._top = (0, 0)  # a line, and a row of it when wrapped
        self._left = 0
        self._readable = False
        self._rows = lru_cache(maxsize=256)(self._split)

    @property
    def following(self) -> bool:
        return self._held is None

    @property
    def filtering(self) -> bool:
        return bool(self._unfiltered)

    def extend(self, lines: list[str]) -> None:
        self.lines.extend(lines)
        self._characters += sum(map(len, lines))
        while len(self.lines) > MOST_LINES or self._characters > MOST_CHARACTERS:
            self._characters -= len(self.lines.popleft())
            self.dropped += 1
        if self._filter:
            self._unfiltered.extend(lines)
        self._filter_next(len(lines))
        if self._follows and self._held is not None:
            self.unseen += len(lines)

    def replace(self, lines: list[str]) -> None:
        """Take the same lines in another order, with more. A reader who has scrolled up keeps their place."""
        unseen = self.unseen + len(lines) - len(self.lines)
        self.lines, self._characters = deque(), 0
        self._refilter()
        self.extend(lines)
        self.unseen = 0 if self.following else unseen

    def filter(self, query: str) -> None:
        if query != self.query_text:
            self.query_text = query
            self._rows.cache_clear()
            self._show_context(self.context or 0)

    def next_context(self) -> None:
        self._show_context(_CONTEXTS[self.context])

    def _show_context(self, context: int) -> None:
        self.context, self._top, self.unseen = context, (0, 0), 0
        self._refilter()
        self._held, self.match, self._match_line = None if self._follows else [], None, None
        self._filter_for(_FILTER_SECONDS)
        if self.filtering and (self._worker is None or self._worker.is_finished):
            self._worker = self.run_worker(self._filter_on)
        self.repaint()

    def _refilter(self) -> None:
        self._filter = None
        if self.query_text and self.context is not None:
            self._filter = LogFilter(self.query_text, self.context, by_entry=self.is_log)
        self._matching.clear()
        self._unfiltered = self.lines.copy() if self._filter else deque()

    def _filter_next(self, most: int) -> None:
        if self._filter:
            lines = [self._unfiltered.popleft() for _ in range(min(most, len(self._unfiltered)))]
            self._matching.extend(self._filter.passed(lines))
            while len(self._matching) > len(self.lines) * (2 if self.context else 1):  # gaps are lines too
                self._matching.popleft()
        if not self._follows and not self.filtering:
            self._held = list(self._live)

    def _filter_for(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        self._filter_next(_SLICE)
        while self.filtering and time.monotonic() < until:
            self._filter_next(_SLICE)

    async def _filter_on(self) -> None:
        while self.filtering:
            await asyncio.sleep(_FILTER_SECONDS / 2)  # a real pause, or the terminal's threads never get their turn
            await self.cockpit.keys_handled()
            self._filter_for(_FILTER_SECONDS)
        self.repaint()

    def _finish_filtering(self) -> None:
        """For a key that acts on the result, such as one that scrolls or copies it."""
        if self.filtering:
            self._filter_for(inf)

    def repaint(self) -> None:
        """A long text is filtered between keys. What was drawn stays meanwhile, so that no half result flashes by."""
        if not self.filtering:
            super().repaint()

    def find(self, step: int) -> bool:
        """Go to the next or the previous match among all the lines, round the end. Returns whether there is one."""
        accepts = matcher(self.query_text)
        lines = self._held if self._held and not self._filter else list(self.lines)
        if not (matches := list(compress(count(), map(accepts, lines)))):
            return False
        if self._match_line is not None and self._top[0] <= self._match_line < self._top[0] + self.size.height:
            start = self._match_line + (step > 0)
        elif self.following or not self.shown:
            start = len(lines)
        else:  # from the top line in sight, wherever that is in the whole text
            top = self.shown[self._top[0]]
            start = next((at for at, line in enumerate(lines) if line is top), 0) if self._filter else self._top[0]
        which = (bisect_left(matches, start) - (step < 0)) % len(matches)
        if lines is not self._held:
            self.context, self._held, self.unseen = None, lines, 0
            self._refilter()
        self.match, self._match_line = (which + 1, len(matches)), matches[which]
        self._top = self._stepped((matches[which], 0), -(self.size.height // 3))
        self.repaint()
        return True

    def clear(self) -> None:
        self.lines, self._characters, self.dropped = deque(), 0, 0
        self._show_context(self.context or 0)

    def toggle_readable(self) -> None:
        self._readable, self._top = not self._readable, (self._top[0], 0)
        self._rows.cache_clear()
        self.repaint()

    def toggle_wrap(self) -> None:
        self.wraps, self._left, self._top = not self.wraps, 0, (self._top[0], 0)
        self.repaint()

    def toggle_following(self) -> None:
        if self._follows:
            self._held, self.unseen = list(self._live) if self.following else None, 0
            self.match = self._match_line = None
            self.repaint()

    def action_move(self, step: int) -> None:
        if self.following and step > 0:
            return
        if self.following:
            self._top, self._held = self._last_top(), list(self._live)
        last = self._last_top()
        if abs(step) < MOST_LINES:
            self._top = min(self._stepped(self._top, step), last)
        else:
            self._top = (0, 0) if step < 0 else last
        if self._follows and step > 0 and self._top == last:
            self._held, self.unseen, self.match, self._match_line = None, 0, None, None
        self.repaint()

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(1, self.size.height - 1))

    def action_shift(self, cells: int) -> None:
        self._left = 0 if self.wraps else max(0, self._left + cells)
        self.repaint()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    @property
    def _live(self) -> Sequence[str]:
        self._finish_filtering()
        return self._matching if self._filter else self.lines

    @property
    def shown(self) -> Sequence[str]:
        self._finish_filtering()
        return self._live if self._held is None else self._held

    @property
    def position(self) -> int:
        return self._top[0]

    def _rows_of(self, index: int) -> list[Text]:
        return self._rows(self.shown[index], self.size.width if self.wraps else 0)

    def _split(self, line: str, width: int) -> list[Text]:
        text = readable(line, self.styler) if self._readable else coloured(line)
        if self.query_text and isinstance(found := matcher(self.query_text)(text.plain), re.Match):
            text.stylize(_FOUND, *found.span())
        if self.diff:
            text.stylize(self.styler[diff_role(line)])
        if not width or text.cell_len <= width:
            return [text]
        if self.outlined:  # prose breaks at words; a log line must keep every space
            indent = min(len(line) - len(_LEAD.sub("", line)), width // 2)
            hang = 2 if _OUTLINE_KEY.match(line) else 0  # or the rest of a value would pass for the next key
            first, *rest = text[indent:].wrap(self.app.console, width - indent - hang)
            return [text[:indent] + first, *(Text(" " * (indent + hang)) + row for row in rest)]
        offsets = [0]
        for row in chop_cells(text.plain, width)[:-1]:
            offsets.append(offsets[-1] + len(row))
        return list(text.divide(offsets[1:]))

    def _stepped(self, place: tuple[int, int], step: int) -> tuple[int, int]:
        line, row = place[0], place[1] + step
        while row < 0 and line > 0:
            line -= 1
            row += len(self._rows_of(line))
        while line < len(self.shown) and row >= (height := len(self._rows_of(line))):
            line, row = line + 1, row - height
        return line, max(0, row)

    def _last_top(self) -> tuple[int, int]:
        return self._stepped((len(self.shown), 0), -self.size.height)

    def draw(self, width: int, height: int) -> list[Strip]:
        self._top = self._last_top() if self.following else min(self._top, self._last_top())
        line, skip = self._top
        strips: list[Strip] = []
        while line < len(self.shown) and len(strips) < height:
            for row in self._rows_of(line)[skip : skip + height]:
                strip = self._strip(row[: self._left + 2 * width]).crop(self._left, self._left + width)
                lit = line == self._match_line
                strips.append(strip.adjust_cell_length(width).apply_style(self.styler.selected) if lit else strip)
            line, skip = line + 1, 0
        return strips[:height]

    def _strip(self, row: Text) -> Strip:
        if self.outlined and (key := _OUTLINE_KEY.match(row.plain)):
            row.stylize(self.styler["accent"], 0, key.end())
        return Strip(Segment.apply_style(row.render(self.app.console), self.styler["text"]))
