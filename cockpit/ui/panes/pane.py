"""What the panes share: a titled border, a table, and the `/` line."""

from importlib import import_module
from typing import ClassVar, Self

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.geometry import Region

from cockpit.protocol.views import Row
from cockpit.ui.base import AppAccess, Hint
from cockpit.ui.widgets.table import Table


class Pane(Vertical, AppAccess):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "filter", show=False, tooltip="filter or search"),
        Binding("escape", "clear", "clear", show=False, tooltip="clear the filter, then the marks, then go back"),
    ]

    def __init__(self, table: Table) -> None:
        self._border: list[Region] = []
        super().__init__()
        self.table = table
        self.query_text = ""
        self._title = self._footnote = Text()

    def on_mount(self) -> None:
        self.cockpit.at_each_redraw(self, self.update)
        self.update()

    def on_table_changed(self) -> None:
        self.update()

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        """Bring all but the rows up to date."""

    def hints(self) -> list[Hint]:
        return self.own_hints() if self.screen.focused is self.table else []

    def own_hints(self) -> list[Hint]:
        return super().hints()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.screen.focused is self.table  # not while the filter is being typed

    def set_titles(self, name: str, about: str, footnote: Text | None = None) -> None:
        styler = self.styler
        title = styler.text(name, "accent", bold=True) + styler.text(f" {about}" if about else "")
        title += styler.text(f" /{self.query_text}" if self.query_text else "", "warning")
        (width, height), footnote = self.outer_size, footnote or Text()
        if title != self._title:
            self._border = [Region(-1, -1, width, 1)] if width else []
            self.border_title = self._title = title
        if footnote != self._footnote:
            self._border = [Region(-1, height - 2, width, 1)] if width else []
            self.border_subtitle = self._footnote = footnote
        self._border = []

    def refresh(self, *regions: Region, **options: bool) -> Self:
        """Repaint only its line of the border for a new title. Textual would repaint and send the whole pane."""
        return super().refresh(*regions or self._border, **options)

    def filters_note(self, filters: dict[str, str]) -> Text:
        styler = self.styler
        return Text("  ").join(
            styler.text(f"{name} ", "muted") + styler.text(value, "accent") for name, value in filters.items()
        )

    def selection(self) -> Row | None:
        """The selected row. If it has gone, say so, and act on no other in its place."""
        rows = self.table.rows
        if rows.filtering:
            rows.filter_on()
            self.table.changed()
        if rows.lost:
            self.cockpit.say(f"{rows.lost.name} has gone, so nothing was done.", "warning")
            self.table.select(rows.index)
            return None
        if self.table.drifted:
            self.cockpit.say("No row in sight was selected, so nothing was done. Pick one.", "warning")
            self.table.action_move(1)
            return None
        return rows.current

    def search(self, query: str) -> None:
        self.query_text = query
        self.table.filter(query)

    def searched(self, query: str) -> None:
        """Called when Enter is pressed in the filter."""

    async def action_search(self) -> None:
        from cockpit.ui.widgets.search_bar import SearchBar

        await self.mount(SearchBar(self.query_text, self.search, self.table, self.searched))
        self.call_after_refresh(import_module, "re2")  # or the first pattern that needs it would wait

    def action_clear(self) -> None:
        if self.query_text:
            self.search("")
        else:
            self.table.rows.marked.clear()
            self.table.changed()


def next_of(choices: list[str], current: str | None) -> str | None:
    """Step through the choices, then back to none of them."""
    following = choices[choices.index(current) + 1 :] if current in choices else choices
    return following[0] if following else None
