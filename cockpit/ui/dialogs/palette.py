"""The command palette: type a few letters, and Enter runs the best match."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.widget import Widget

from cockpit.protocol.views import Column, Row
from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.widgets.field import Field
from cockpit.ui.widgets.table import Table

_LOADING_SECONDS = 2
_COLUMNS = [Column("COMMAND"), Column("KIND", priority=1), Column("ABOUT", priority=1)]


class Command(NamedTuple):
    name: str
    kind: str
    description: str
    run: Callable[[], object]
    aliases: tuple[str, ...] = ()


class PaletteDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "go", priority=True),
        Binding("down", "move(1)", "next"),
        Binding("up", "move(-1)", "previous"),
        Binding("escape", "close", "close"),
    ]

    def __init__(
        self, title: str, find: Callable[[str], list[Command]], load: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        """`load` fetches what `find` cannot know at once. It can be opened again, and then starts afresh."""
        super().__init__(title)
        self._find, self._load = find, load
        self._loaded = asyncio.Event()
        self._commands: list[Command] = []
        self._field = Field(placeholder="a view or kind, ctx, ns, ws, theme, or a task's words" if load else "")
        self._table = Table(worded=["KIND"], headed=False)
        self._table.can_focus = False
        self._table.message = ("Nothing matches.", "muted")

    def contents(self) -> Iterable[Widget]:
        return self._field, self._table

    def on_screen_resume(self) -> None:
        async def load() -> None:
            if self._load:
                await self._load()
            self._loaded.set()
            if not self._table.touched:
                self._list()

        self.retitle(self._title)  # the theme may have changed
        self._loaded.clear()
        self._table.touched = False
        with self.prevent(Field.Changed):
            self._field.value = ""
        self._list()
        self.run_worker(load(), exclusive=True)

    def on_input_changed(self) -> None:
        self._list()

    def _list(self) -> None:
        self._commands = self._find(self._field.value.strip())
        self._table.set_columns([])  # or they would stay as wide as an earlier match made them
        self._table.set_columns(_COLUMNS)
        self._table.replace(
            [
                Row(str(index), each.name, [each.name, each.kind or None, each.description or None])
                for index, each in enumerate(self._commands)
            ]
        )
        self._table.select(0)

    def action_move(self, step: int) -> None:
        self._table.action_move(step)

    async def action_choose(self) -> None:
        typed = self._field.value.strip().lower()
        if " " not in typed and not any(typed in (each.name, *each.aliases) for each in self._commands[:1]):
            with suppress(TimeoutError):  # it may be a kind that the cluster has yet to name
                await asyncio.wait_for(self._loaded.wait(), _LOADING_SECONDS)
        if self._commands:
            self.close()
            self._commands[self._table.rows.index].run()
