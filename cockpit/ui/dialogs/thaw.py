"""Lifting the freeze takes a second key, so that pressing the first one twice does not undo it."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.widgets import call_text
from cockpit.ui.widgets.label import Label


class Thaw(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "yes", "lift it"),
        Binding("escape,n", "close", "stay frozen"),
    ]

    def __init__(self) -> None:
        super().__init__("Lift the freeze?")

    def contents(self) -> Iterable[Widget]:
        meaning = self.ink.text("Agents can then ask for changes again. Nothing that waits runs by itself.")
        return Label(meaning, classes="lead"), Label(call_text.press_y(self.ink, "lift it"))

    def action_yes(self) -> None:
        self.close(True)
