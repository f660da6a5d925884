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

    def on_resize(self) -> None:
        """What is typed before the field has a width scrolls out of sight, and would stay there."""
        self.scroll_to(x=max(0, self.cursor_position + 1 - self.size.width), animate=False, immediate=True, force=True)
