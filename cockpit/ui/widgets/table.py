"""The one table. It draws only the rows in sight, so its size costs nothing."""

import asyncio
import textwrap
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import ClassVar, NamedTuple

from msgspec.structs import replace
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.timer import Timer
from textual.worker import Worker

from cockpit.presentation.places import is_among
from cockpit.protocol.views import Column, Row
from cockpit.ui.styler import WORD_ROLES
from cockpit.ui.widgets.canvas import Canvas
from cockpit.ui.widgets.layout import cell_text, column_widths, shortened, widened
from cockpit.ui.widgets.table_model import TableModel
from cockpit.util.text import visible

_HEALTH_ROLES = {"ok": "text", "busy": "warning", "bad": "danger", "done": "muted"}
_NO_FAULTS = "None is failing. Press esc to see them all."
_TIMED = ("age", "kube_age", "restarts")  # formats whose text changes by the clock
_FILTER_SECONDS = 0.002
_LONG = 10_000
_GUTTER = 2
_FLAG = Style(reverse=True, bold=True)
_MOST_UNDER = 9
_RESTARTS_WIDTH = len("12 (5m30s ago)")
# So that columns do not shift as figures change.
_FIXED_WIDTHS = {"age": 5, "kube_age": 5, "cores": 5, "percent": 6, "bytes": 8}

MOVES: list[BindingType] = [
    Binding("down,j", "move(1)", "down", show=False),
    Binding("up,k", "move(-1)", "up", show=False),
    Binding("pagedown,ctrl+f", "page(1)", "page down", show=False),
    Binding("pageup,ctrl+b", "page(-1)", "page up", show=False),
    Binding("home,g", "move(-1000000000)", "top", show=False),
    Binding("end,G", "move(1000000000)", "bottom", show=False),
]


class _Line(NamedTuple):
    source: object  # what it was made from
    times: list[str]  # the texts in it that change by the clock
    strip: Strip


class Table(Canvas):
    BINDINGS: ClassVar[list[BindingType]] = MOVES

    class Changed(Message):
        """The rows or the selection have changed."""

    def __init__(self, columns: Iterable[Column] = (), *, worded: Iterable[str] = (), headed: bool = True) -> None:
        """`worded` are the columns whose words, such as a risk, carry their own colour."""
        super().__init__()
        self.rows = TableModel()
        self.message = ("", "muted")  # what to say while there is no row, and in which role
        self.faded = False
        self.wide = False
        self.production: list[dict[str, str]] = []  # the places whose rows are flagged, in a table that has others too
        self.under = ""  # lines that go under the selected row
        self.touched = False  # the user has picked a row, so keep it in sight
        self._worded = set(worded)
        self._headed = int(headed)
        self._natural: list[int] = []
        self._filled: set[int] = set()  # the columns in which some row has had a value
        self._top = 0
        self._due = False
        self._drawn_as: object = None
        self._filtering: Worker[None] | None = None
        self._gap = 2
        self._lines: dict[str, _Line] = {}  # those in sight
        self._timed: list[tuple[int, Column]] = []
        self._clock: Timer | None = None
        self.set_columns(list(columns))

    def set_columns(self, columns: list[Column]) -> None:
        if columns != self.rows.columns:
            self.rows.columns = columns
            self.rows.replace([])
            self._filled = set()
            self._natural = [max(len(each.name), _FIXED_WIDTHS.get(each.format, 0)) for each in columns]

    def clear(self) -> None:
        self.rows, self._top, self.touched, self.under = TableModel(), 0, False, ""
        self.changed()

    def apply(self, changed: list[Row], removed: Iterable[str] = ()) -> None:
        before = self._in_sight()
        self._measure(changed)
        self.rows.apply(changed, removed)
        if self._in_sight() != before:  # in a long table, most changes are elsewhere
            self.changed()

    def _in_sight(self) -> object:
        rows = self.rows
        shown = [rows.all[key] for key in rows.order[self._top : self._top + self.size.height]]
        return shown, rows.current, rows.index, len(rows.order), len(rows.all), [*self._natural], len(self._filled)

    def replace(self, rows: list[Row]) -> None:
        self._measure(rows)
        self.rows.replace(rows)
        self.changed()

    def select(self, index: int) -> None:
        self.rows.select(index)
        self._reveal()
        self.changed()

    def filter(self, query: str) -> None:
        """The first rows that match are drawn at once. In a long table, the rest are found between keys."""
        self.rows.query, self.rows.lost = query, None
        self.rows.refilter(0)
        self._reveal()
        self.changed()
        if self.rows.filtering and (self._filtering is None or self._filtering.is_finished):
            self._filtering = self.run_worker(self._filter_on())

    async def _filter_on(self) -> None:
        while self.rows.filtering:
            await asyncio.sleep(_FILTER_SECONDS / 2)  # a real pause, or the terminal's threads never get their turn
            await self.cockpit.keys_handled()
            found = len(self.rows.order)
            self.rows.filter_on(_FILTER_SECONDS)
            if not self.rows.filtering or found < min(self._top + self._page, len(self.rows.order)):
                self._reveal()
                self.changed()

    def sort_by(self, name: str) -> None:
        """Sort by a column. Choosing the same column again reverses the order."""
        rows = self.rows
        if column := next((each for each in rows.columns if each.name == name), None):
            largest_first = column.format in ("percent", "bytes", "cores", "restarts")
            rows.sort, rows.descending = name, not rows.descending if rows.sort == name else largest_first
            if len(rows.all) > _LONG:  # the heading's arrow shows at once, and the order follows
                self._repaint()
                self.cockpit.draw_now()
            rows.arrange()
            self.select(rows.index if self.touched else 0)

    def sort_by_next(self, step: int) -> None:
        if names := [column.name for column in self.rows.columns if self.wide or not column.wide]:
            at = names.index(self.rows.sort) if self.rows.sort in names else 0
            self.sort_by(names[(at + step) % len(names)])

    def changed(self) -> None:
        self.repaint()
        self.post_message(self.Changed())

    def repaint(self) -> None:
        """Schedule one repaint, however many times this is called before it happens."""
        if not self._due and self.is_running:
            self._due = self.call_later(self._repaint)

    def restyle(self) -> None:
        """Repaint if one of the attributes that say how it looks has been set since."""
        if self._drawn_as != self._looks():
            self.repaint()

    def _looks(self) -> object:
        return self.message, self.faded, self.wide, self.under, self.production

    def _repaint(self) -> None:
        self._due, self._drawn_as = False, self._looks()
        super().repaint()

    def action_move(self, step: int) -> None:
        rows, near = self.rows, abs(step) == 1
        if rows.filtering:
            rows.filter_on()
        if near and self.drifted:
            rows.index, step = self._top, 0
        self.touched = True
        self.select(rows.index + (min(step, 0) if rows.lost and near else step))

    def action_page(self, direction: int) -> None:
        self._top += direction * self._page
        self.action_move(direction * self._page)

    def on_click(self, event: events.Click) -> None:
        index = self._top + event.y - self._headed
        index = max(self.rows.index, index - len(self._lines_under())) if index > self.rows.index else index
        if index < len(self.rows.order) and event.y >= self._headed:
            self.touched = True
            self.select(index)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    @property
    def drifted(self) -> bool:
        """Whether a selection that the user never made has been sorted out of sight."""
        return not self.touched and not self._top <= self.rows.index < self._top + self._page

    @property
    def _gutter(self) -> int:
        return _GUTTER + bool(self.production)

    @property
    def _page(self) -> int:
        return max(1, self.size.height - self._headed - len(self._lines_under()))

    def _lines_under(self) -> list[str]:
        """A log's line or a change is cut, and any other is wrapped."""
        width = max(20, self.size.width - _GUTTER - 3)
        parts = map(visible, self.under.expandtabs().splitlines() if self.rows.current else ())
        lines = [
            line
            for part in parts
            for line in (
                [shortened(part, width)]
                if part[:1] in "│·"
                else textwrap.wrap(part, width, max_lines=3, placeholder=" …")
            )
        ]
        return lines[: min(_MOST_UNDER, self.size.height // 2)]

    def _reveal(self) -> None:
        self._top = min(max(self._top, self.rows.index - self._page + 1), self.rows.index)

    def _tick(self) -> None:
        shown = ((self.rows.all.get(key), line) for key, line in self._lines.items())
        if self.screen.is_current and any(row and self._times_of(row) != line.times for row, line in shown):
            self.repaint()

    def _times_of(self, row: Row) -> list[str]:
        return [cell_text(row.cells[at], column) for at, column in self._timed if at < len(row.cells)]

    def _measure(self, rows: list[Row]) -> None:
        cells_by_column = zip(*[row.cells for row in rows], strict=False)
        for index, (column, cells) in enumerate(zip(self.rows.columns, cells_by_column, strict=False)):
            if cells[0] is None and cells.count(None) == len(cells):
                continue
            self._filled.add(index)
            if column.format not in _FIXED_WIDTHS:
                values = list({*cells} - {None})
                lengths = [len(text) if text.isascii() else cell_len(visible(text)) for text in map(str, values)]
                longest = values[lengths.index(max(lengths))]
                width = _RESTARTS_WIDTH if isinstance(longest, tuple) else cell_len(cell_text(longest, column))
                self._natural[index] = max(self._natural[index], min(column.widest, width))

    def draw(self, width: int, height: int) -> list[Strip]:
        rows = self.rows
        if rows.filtering and not rows.order:
            return []
        if not rows.order:
            hidden = f"Nothing matches /{rows.query}. Press esc to clear it." if rows.query else _NO_FAULTS
            text, role = (hidden, "muted") if rows.all else self.message
            lines = [
                line for part in text.split("\n") for line in textwrap.wrap(visible(part), max(10, min(72, width - 4)))
            ]
            middle = [Strip([Segment(line.center(width), self.styler[role])]) for line in lines]
            return [Strip([])] * ((height - len(lines)) // 3) + middle
        if self.touched:
            self._reveal()
        self._top = max(0, min(self._top, len(rows.order) - self._page))
        arrows = [len(each.name) + (each.name == rows.sort) for each in rows.columns]
        columns = {
            index: replace(each, priority=0) if each.name == rows.sort else each  # what it is sorted by stays in sight
            for index, each in enumerate(rows.columns)
            if (self.wide or not each.wide) and (index in self._filled or not each.priority)
        }
        natural, room = list(map(max, self._natural, arrows)), width - self._gutter - 1
        widths, self._gap = column_widths(widened(columns) if self.wide else columns, natural, room)
        unwell = rows.current is not None and rows.current.health in ("bad", "busy")
        strips = [self._heading(widths)] if self._headed else []
        manner = (widths, width, self._gap, self.styler, self.faded, self.has_focus, rows.columns, self.production)
        self._timed = [(at, rows.columns[at]) for at in widths if rows.columns[at].format in _TIMED]
        if self._timed and self._clock is None:
            self._clock = self.set_interval(1, self._tick)
        earlier, self._lines = self._lines, {}
        for index, key in enumerate(rows.order[self._top : self._top + self._page], self._top):
            row, picked = rows.all[key], (key == rows.selected, key in rows.marked, rows.lost and index == rows.index)
            source, times, line = (row, picked, manner), self._times_of(row), earlier.get(key)
            if line is None or (line.source, line.times) != (source, times):
                line = _Line(source, times, self._line(index, widths, width))
            self._lines[key] = line
            strips.append(line.strip)
            for text in self._lines_under() if key == rows.selected else ():
                strips.append(
                    Strip(
                        [Segment(f"    {text}", self.styler["warning" if unwell and text[:1] not in "│·" else "muted"])]
                    )
                )
        return strips

    def _heading(self, widths: dict[int, int]) -> Strip:
        segments = [Segment(" " * self._gutter)]
        for index, width in widths.items():
            column = self.rows.columns[index]
            arrow = "↓" if self.rows.descending else "↑"
            name, role = (column.name + arrow, "accent") if column.name == self.rows.sort else (column.name, "muted")
            segments.append(Segment(_padded(name, width, column) + " " * self._gap, self.styler.bold(role)))
        return Strip(segments)

    def _line(self, position: int, widths: dict[int, int], width: int) -> Strip:
        rows, styler = self.rows, self.styler
        row = rows.all[rows.order[position]]
        selected, marked = row.key == rows.selected, row.key in rows.marked
        role = "muted" if self.faded else "agent" if marked else _HEALTH_ROLES[row.health]
        cursor = "›" if selected else "·" if rows.lost and position == rows.index else " "
        sign, sign_role = ("*", "accent") if marked else ("!" if row.health == "bad" else " ", role)
        segments = [Segment(cursor, styler.bold("accent")), Segment(sign, styler[sign_role])]
        for index, room in widths.items():
            column = rows.columns[index]
            text = cell_text(row.cells[index], column)
            own = WORD_ROLES.get(text) if column.name in self._worded and row.health != "done" else None
            segments.append(Segment(_padded(text, room, column) + " " * self._gap, styler[own or role]))
        lit = selected and (self.has_focus or not self.can_focus)
        rest = width - _GUTTER - sum(widths.values()) - self._gap * len(widths)
        segments = _merged([*segments, Segment(" " * rest, styler[role])])  # one bar, also when reversed
        strip = Strip(Segment.apply_style(segments, post_style=styler.selected) if lit else segments)
        if not self.production:
            return strip
        flag = Segment("P", styler["danger"] + _FLAG) if is_among(self.production, row.args) else Segment(" ")
        return Strip([flag, *strip.crop(0, width - 1)])


def _merged(segments: list[Segment]) -> list[Segment]:
    """Each segment costs its time again at every later step of drawing."""
    return [Segment("".join([each.text for each in run]), style) for style, run in groupby(segments, itemgetter(1))]


def _padded(text: str, width: int, column: Column) -> str:
    to_the_left = column.format in ("text", "restarts")
    if len(text) <= width and text.isascii():
        return text.ljust(width) if to_the_left else text.rjust(width)
    is_path = column.name == "TARGET" and text.startswith("/")  # the end of a path says the most
    if column.format == "restarts" and len(text) > width:
        text = text.partition(" ")[0]
    ends_differ = column.name in ("NAME", "OBJECT", "CONTEXT", "NAMESPACE", "HOST", "WHERE", "CHANGE")
    text = shortened(text[::-1], width)[::-1] if is_path else shortened(text, width, middle=ends_differ)
    space = " " * (width - cell_len(text))
    return text + space if to_the_left else space + text
