"""A table's rows, order, filter, selection and marks, apart from how they are drawn."""

import time
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable
from itertools import compress, count, filterfalse
from math import inf
from typing import Any

from cockpit.protocol.views import Cell, Column, Row
from cockpit.ui.widgets.row_filter import FUZZY, matcher
from cockpit.util.text import severity_rank

_FEW = 200  # up to this many rows are moved one by one, and more are sorted afresh
_SLICE = 200  # rows that are matched against a filter at a time
_MOMENTS = ("age", "kube_age")


class _Backwards(str):
    __lt__ = str.__gt__


class TableModel:
    """The selection is a row's key. When that row goes, nothing is selected until the user moves."""

    def __init__(self) -> None:
        self.columns: list[Column] = []
        self.all: dict[str, Row] = {}
        self.order: list[str] = []
        self.marked: set[str] = set()
        self.index = 0
        self.selected: str | None = None
        self.lost: Row | None = None
        self.came_instead: set[str] = set()  # the rows that arrived just as the lost one went
        self.query = ""
        self.faults = False  # show only rows that are failing or not yet well
        self.sort: str | None = None  # None keeps the order of arrival
        self.descending = False
        self._sorted: list[str] = []  # including the rows that are filtered out
        self._matched = 0  # how many of those the filter has been through
        self._by_name: list[int] = []  # places in `all`; empty once a name has come or gone
        self._arrivals: dict[str, int] = {}
        self._counter = count()
        self._texts: dict[str, str] = {}  # of the rows that a filter has been through

    @property
    def current(self) -> Row | None:
        return self.all.get(self.selected) if self.selected is not None else None

    @property
    def current_or_lost(self) -> Row | None:
        """The row that a key is meant for."""
        return self.current or self.lost

    @property
    def filtering(self) -> bool:
        """Whether `order` is only the start of what matches."""
        return self._matched < len(self._sorted)

    def apply(self, changed: Collection[Row], removed: Iterable[str] = ()) -> None:
        was, rank, gone = self.current, self._ranker(), [key for key in removed if key in self.all]
        changed = self._replace_unmoved(changed)
        few = len(changed) + len(gone) <= _FEW
        for key in (*gone, *(row.key for row in changed if row.key in self.all)) if few else ():
            if (at := _place(self._sorted, key, rank)) is not None:
                del self._sorted[at]
                self._matched -= at < self._matched
            if (at := _place(self.order, key, rank)) is not None:
                del self.order[at]
        if gone or not all(row.key in self.all and self.all[row.key].name == row.name for row in changed):
            self._by_name = []
        for key in gone:
            del self.all[key], self._arrivals[key]
            self.marked.discard(key)
        for key in (*gone, *(row.key for row in changed)) if self._texts else ():
            self._texts.pop(key, None)
        new = [row.key for row in changed if row.key not in self.all]
        self._arrivals.update(zip(new, self._counter, strict=False))
        self.all.update({row.key: row for row in changed})
        if few:
            self._insert([row.key for row in changed], rank)
        else:
            self._sorted = self._in_order()
            self.order, self._matched = self._filtered(self._sorted), len(self._sorted)
        self._find_selection(was)
        if was and self.lost:
            self.came_instead = set(new)

    def _replace_unmoved(self, changed: Collection[Row]) -> Collection[Row]:
        """Most changes, such as new figures of use, leave a row where it is. Returns the other rows."""
        if self.query or self.faults or not self.all:
            return changed
        at, others = (self._sorting() or [0])[0], []
        for row in changed:
            was = self.all.get(row.key)
            if was and was.name == row.name and was.cells[at : at + 1] == row.cells[at : at + 1]:
                self.all[row.key] = row
                self._texts.pop(row.key, None)
            else:
                others.append(row)
        return others

    def _insert(self, keys: list[str], rank: Callable[[str], Any]) -> None:
        shown = set(self._filtered(keys))
        for key in keys:
            self._sorted.insert(at := bisect_left(self._sorted, rank(key), key=rank), key)
            if at <= self._matched:
                self._matched += 1
                if key in shown:
                    insort(self.order, key, key=rank)

    def replace(self, rows: list[Row]) -> None:
        was, marked = self.current, self.marked
        self.all, self._sorted, self.order, self._arrivals, self._texts, self.marked = {}, [], [], {}, {}, set()
        self._by_name, self._matched, self.came_instead = [], 0, set()
        self.lost = self.lost or was  # until it turns up again
        self.apply(rows)
        self.marked = marked & self.all.keys()

    def arrange(self) -> None:
        """Order the rows again after the sort has changed."""
        self._sorted = self._in_order()
        self.refilter()

    def refilter(self, seconds: float = inf) -> None:
        """If that takes longer than `seconds`, the rest is left to `filter_on`."""
        self.order, self._matched = [], 0
        self.filter_on(seconds)

    def filter_on(self, seconds: float = inf) -> None:
        until = time.monotonic() + seconds
        while True:
            keys = self._sorted[self._matched : self._matched + _SLICE if self.query else None]
            self.order += self._filtered(keys)
            self._matched += len(keys)
            if not self.filtering or time.monotonic() >= until:
                return self._find_selection(None)

    def select(self, index: int) -> None:
        self.index = max(0, min(index, len(self.order) - 1))
        self.selected, self.lost = self.order[self.index] if self.order else None, None

    def position(self, key: str | None) -> int | None:
        return _place(self.order, key, self._ranker()) if key is not None and key in self.all else None

    def marked_rows(self) -> list[Row]:
        """The marked rows, including those that a filter hides. The title counts them, and the dialog lists them."""
        return sorted((self.all[key] for key in self.marked), key=lambda row: row.name)

    def _find_selection(self, vanished: Row | None) -> None:
        """`vanished` is the selected row as it was, if a change in the data took it away."""
        if self.lost is not None and self.position(self.lost.key) is not None:  # it was only away for a while
            self.selected, self.lost = self.lost.key, None
        if (at := self.position(self.selected)) is not None:
            self.index = at
        elif self.filtering and self.selected in self.all and self._filtered([self.selected]):
            self.index = 0  # the filter has yet to reach it
        elif vanished is not None or self.lost is not None:
            self.selected, self.lost = None, vanished or self.lost
            self.index = min(self.index, max(0, len(self.order) - 1))
        else:
            self.select(0)

    def _sorting(self) -> tuple[int, Callable[[Cell], Any], bool] | None:
        """The column that rows sort by, the number or word for each cell, and whether the largest comes first."""
        at = next((index for index, column in enumerate(self.columns) if column.name == self.sort), None)
        if at is None:
            return None
        wording = severity_rank if self.sort == "SEVERITY" else str.lower

        def value(cell: Cell) -> Any:
            return wording(cell) if type(cell) is str else cell[0] if type(cell) is tuple else cell or 0

        # An age is held as a moment, so the youngest is the largest.
        return at, value, self.descending != (self.columns[at].format in _MOMENTS)

    def _ranker(self) -> Callable[[str], Any]:
        """Words come after numbers. Ties go by name and then by arrival, so that they never swap places."""
        if (sorting := self._sorting()) is None:
            return lambda key: -self._arrivals[key] if self.descending else self._arrivals[key]
        at, value, backwards = sorting
        sign, word = (-1, _Backwards) if backwards else (1, str)

        def rank(key: str) -> Any:
            row = self.all[key]
            cell, tie = value(row.cells[at]), (row.name, self._arrivals[key])
            return (sign, word(cell), tie) if isinstance(cell, str) else (0, sign * cell, tie)

        return rank

    def _in_order(self) -> list[str]:
        """The ranker's order by stable sorts on plain values, which is several times as quick."""
        if (sorting := self._sorting()) is None:
            return list(reversed(self.all) if self.descending else self.all)
        column, value, backwards = sorting
        # Rows are read in the order of their arrival, which is their order in memory, and only numbers are moved.
        keys = list(self.all)
        cells: list[Any] = [row.cells[column] for row in self.all.values()]
        if (types := set(map(type, cells))) - {int, float}:
            cells = list(map(str.lower if types == {str} and self.sort != "SEVERITY" else value, cells))
        if not self._by_name:
            self._by_name = sorted(range(len(keys)), key=[row.name for row in self.all.values()].__getitem__)
        try:
            places = sorted(self._by_name, key=cells.__getitem__, reverse=backwards)
        except TypeError:  # words among numbers
            places = sorted(self._by_name, key=lambda at: (isinstance(cells[at], str), cells[at]), reverse=backwards)
        return [keys[at] for at in places]

    def _texts_of(self, keys: list[str]) -> Iterable[str]:
        if self.query.startswith(FUZZY):  # as in k9s: a whole row would hold the letters of almost anything
            return (f"{row.args.get('namespace', '')}/{row.name}".lower() for row in map(self.all.__getitem__, keys))
        searched = [index for index, each in enumerate(self.columns) if each.format in ("text", "number")]
        for key in filterfalse(self._texts.__contains__, keys):
            cells = self.all[key].cells
            self._texts[key] = " ".join([str(cells[at]) for at in searched if cells[at] is not None]).lower()
        return map(self._texts.__getitem__, keys)

    def _filtered(self, keys: list[str]) -> list[str]:
        keys = [key for key in keys if self.all[key].health in ("bad", "busy")] if self.faults else list(keys)
        return (
            list(compress(keys, map(matcher(self.query, lowered=True), self._texts_of(keys)))) if self.query else keys
        )


def _place(keys: list[str], key: str, rank: Callable[[str], Any]) -> int | None:
    return at if keys[(at := bisect_left(keys, rank(key), key=rank)) : at + 1] == [key] else None
