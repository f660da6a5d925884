"""One line of input that costs a slow link nothing while it waits."""

from typing import Any

from textual.widgets import Input


class Field(Input):
    def __init__(self, value: str = "", **options: Any) -> None:
        super().__init__(value, compact=True, select_on_focus=False, **options)
        self.cursor_blink = False

    def fill(self, value: str) -> None:
        self.value = value
        self.cursor_position = len(value)
