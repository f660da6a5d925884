"""A table's rows, order, filter, selection and marks, apart from how they are drawn."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from itertools import count
from typing import Any

from cockpit.records import Column, Row
from cockpit.text import severity_rank

_FEW = 200  # up to this many rows are moved one by one, and more are sorted afresh
_PLAIN = re.compile(r"[\w /:=,-]*")
_MOMENTS = ("age", "kube_age")


def matcher(query: str) -> Callable[[str], bool]:
    """A regular expression in any case, as in k9s; `!` first inverts it. One half typed is taken literally."""
    import re2  # in linear time: `.*error` would keep Python's own engine on one long line for minutes

    inverse, pattern = query.startswith("!") and len(query) > 1, query.removeprefix("!")
    options = re2.Options()
    options.case_sensitive, options.log_errors, options.never_capture = False, False, True
    try:
        search = re2.compile(pattern, options).search
    except re2.error:
        search = re2.compile(re2.escape(pattern), options).search
    return lambda text: bool(search(text)) != inverse


class _Backwards(str):
    __lt__ = str.__gt__


class Rows:
    """The selection is a row's key. When that row goes, nothing is selected until the user moves."""

    def __init__(self) -> None:
        self.columns: list[Column] = []
        self.all: dict[str, Row] = {}
        self.order: list[str] = []
        self.marked: set[str] = set()
        self.index = 0
        self.selected: str | None = None
        self.lost: Row | None = None
        self.query = ""
        self.faults = False  # show only rows that are failing or not yet well
        self.sort: str | None = None  # None keeps the order of arrival
        self.descending = False
        self._sorted: list[str] = []  # with those that are filtered out
        self._ranks: dict[str, Any] = {}
        self._texts: dict[str, str] = {}
        self._arrivals = count()

    @property
    def current(self) -> Row | None:
        return self.all.get(self.selected) if self.selected is not None else None

    def apply(self, changed: Collection[Row], removed: Iterable[str] = ()) -> None:
        was, rank, gone = self.current, self._ranker(), [key for key in removed if key in self.all]
        few = len(changed) + len(gone) <= _FEW
        for key in (*gone, *(row.key for row in changed if row.key in self.all)) if few else ():
            for keys in (self._sorted, self.order):
                if keys[(at := self._place(keys, key)) : at + 1] == [key]:
                    del keys[at]
        for key in gone:
            del self.all[key], self._ranks[key], self._texts[key]
            self.marked.discard(key)
        fresh = [row.key for row in changed if row.key not in self.all]
        searched = [index for index, each in enumerate(self.columns) if each.format in ("text", "number")]
        for row in changed:
            self.all[row.key], self._ranks[row.key], cells = row, rank(row), row.cells
            self._texts[row.key] = " ".join([str(cells[at]) for at in searched if cells[at] is not None]).lower()
        if few:
            moved = [row.key for row in changed]
            for keys, joining in ((self._sorted, moved), (self.order, self._filtered(moved))):
                for key in joining:
                    keys.insert(self._place(keys, key), key)
        else:
            kept = [key for key in self._sorted if key in self.all] if gone else self._sorted
            self._sorted = sorted(kept + fresh, key=self._ranks.__getitem__)
            self.order = self._filtered(self._sorted)
        self._find_selection(was)

    def replace(self, rows: list[Row]) -> None:
        was, marked = self.current, self.marked
        self.all, self._sorted, self.order, self._ranks, self._texts, self.marked = {}, [], [], {}, {}, set()
        self.lost = self.lost or was  # until it turns up again
        self.apply(rows)
        self.marked = marked & self.all.keys()

    def arrange(self) -> None:
        """After the sort has changed."""
        rank = self._ranker()
        self._ranks = {key: rank(row) for key, row in self.all.items()}
        self._sorted.sort(key=self._ranks.__getitem__)
        self.refilter()

    def refilter(self) -> None:
        self.order = self._filtered(self._sorted)
        self._find_selection(None)

    def select(self, index: int) -> None:
        self.index = max(0, min(index, len(self.order) - 1))
        self.selected, self.lost = self.order[self.index] if self.order else None, None

    def position(self, key: str | None) -> int | None:
        if key is None or key not in self.all:
            return None
        return at if self.order[(at := self._place(self.order, key)) : at + 1] == [key] else None

    def marked_rows(self) -> list[Row]:
        """Those that a filter hides too: the title counts them, and the dialog lists them."""
        return sorted((self.all[key] for key in self.marked), key=lambda row: row.name)

    def _find_selection(self, vanished: Row | None) -> None:
        """`vanished` is the selected row as it was, where the data moved it out of sight rather than the user."""
        if self.lost is not None and self.position(self.lost.key) is not None:  # it was only away for a while
            self.selected, self.lost = self.lost.key, None
        if (at := self.position(self.selected)) is not None:
            self.index = at
        elif vanished is not None or self.lost is not None:
            self.selected, self.lost = None, vanished or self.lost
            self.index = min(self.index, max(0, len(self.order) - 1))
        else:
            self.select(0)

    def _place(self, keys: list[str], key: str) -> int:
        return bisect_left(keys, self._ranks[key], key=self._ranks.__getitem__)

    def _ranker(self) -> Callable[[Row], Any]:
        """Ties go by name, so that they never swap places."""
        at = next((index for index, column in enumerate(self.columns) if column.name == self.sort), None)
        if at is None:
            sign = -1 if self.descending else 1
            return lambda row: self._ranks.get(row.key) or (sign * next(self._arrivals),)
        # An age is held as a moment, so the youngest is the largest.
        sign = -1 if self.descending != (self.columns[at].format in _MOMENTS) else 1
        word = _Backwards if sign < 0 else str

        def rank(row: Row) -> Any:
            if isinstance(cell := row.cells[at], str) and self.sort == "SEVERITY":
                return 0, sign * severity_rank(cell), row.name, row.key
            if isinstance(cell, str):
                return sign, word(cell.lower()), row.name, row.key
            return 0, sign * (cell[0] if isinstance(cell, tuple) else cell or 0), row.name, row.key

        return rank

    def _filtered(self, keys: list[str]) -> list[str]:
        rows, texts = self.all, self._texts
        keys = [key for key in keys if rows[key].health in ("bad", "busy")] if self.faults else list(keys)
        if not self.query:
            return keys
        if _PLAIN.fullmatch(words := self.query.lower()):  # a hundred times as quick
            return [key for key in keys if words in texts[key]]
        accepts = matcher(self.query)
        return [key for key in keys if accepts(texts[key])]
