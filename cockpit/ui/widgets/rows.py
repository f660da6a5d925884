"""A table's rows, order, filter, selection and marks, apart from how they are drawn."""

from collections.abc import Callable, Iterable

from cockpit.records import Cell, Column, Row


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
        self.sort: str | None = None  # None keeps the order of arrival
        self.descending = False

    @property
    def current(self) -> Row | None:
        return self.all.get(self.selected) if self.selected is not None else None

    def apply(self, changed: Iterable[Row], removed: Iterable[str] = ()) -> None:
        was, column, disordered = self.current, self._sort_column(), bool(self.query)
        for row in changed:
            old = self.all.get(row.key)
            disordered = disordered or old is None or (column is not None and old.cells[column] != row.cells[column])
            self.all[row.key] = row
        for key in removed:
            disordered = self.all.pop(key, None) is not None or disordered
            self.marked.discard(key)
        if disordered:
            self.arrange(vanished=was)

    def replace(self, rows: list[Row]) -> None:
        was, self.all = self.current, {row.key: row for row in rows}
        self.marked &= self.all.keys()
        self.arrange(vanished=was)

    def arrange(self, vanished: Row | None = None) -> None:
        """`vanished` is the selected row as it was, where the data moved it out of sight rather than the user."""
        rows = list(self.all.values())
        if self.query:
            accepts = matcher(self.query)
            rows = [row for row in rows if accepts(self._searched(row))]
        if (column := self._sort_column()) is not None:
            rows.sort(key=lambda row: (row.name, row.key))  # so that ties never swap places
            is_age = self.columns[column].format == "age"  # held as a moment, so the youngest is the largest
            rows.sort(key=lambda row: _comparable(row.cells[column]), reverse=self.descending != is_age)
        elif self.descending:
            rows.reverse()
        self.order = [row.key for row in rows]
        if self.lost is not None and self.lost.key in self.order:  # it was only filtered out for a while
            self.selected, self.lost = self.lost.key, None
        if self.selected in self.order:
            self.index = self.order.index(self.selected)
        elif vanished is not None or self.lost is not None:
            self.selected, self.lost = None, vanished or self.lost
            self.index = min(self.index, max(0, len(self.order) - 1))
        else:
            self.select(0)

    def select(self, index: int) -> None:
        self.index = max(0, min(index, len(self.order) - 1))
        self.selected, self.lost = self.order[self.index] if self.order else None, None

    def marked_rows(self) -> list[Row]:
        """Those that a filter hides too: the title counts them, and the dialog lists them."""
        return sorted((self.all[key] for key in self.marked), key=lambda row: row.name)

    def _sort_column(self) -> int | None:
        return next((index for index, column in enumerate(self.columns) if column.name == self.sort), None)

    def _searched(self, row: Row) -> str:
        return " ".join(
            str(cell)
            for cell, column in zip(row.cells, self.columns, strict=False)
            if column.format in ("text", "number")
        )


def _comparable(cell: Cell) -> tuple[int, float, str]:
    return (1, 0, cell.lower()) if isinstance(cell, str) else (0, cell or 0, "")
