"""One line of input that costs a slow link nothing while it waits."""

from collections.abc import Sequence
from typing import Any

from textual import events
from textual.geometry import Size
from textual.reactive import Reactive
from textual.widgets import Input


class Field(Input):
    virtual_size = Reactive(Size(0, 0))  # Textual would lay out the whole screen again for each letter

    def __init__(self, value: str = "", **options: Any) -> None:
        super().__init__(value, compact=True, select_on_focus=False, **options)
        self.cursor_blink = False

    def on_key(self, event: events.Key) -> None:
        if event.key == "backspace":  # as a binding, it would first pass through every ancestor
            event.stop().prevent_default()
            self.action_delete_left()

    def fill(self, value: str) -> None:
        self.value = value
        self.cursor_position = len(value)

    def step_through(self, values: Sequence[str], step: int) -> None:
        """From any other value, down goes to the first and up to the last."""
        at = values.index(self.value) if self.value in values else min(0, -step)
        self.fill(values[(at + step) % len(values)])
