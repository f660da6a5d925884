"""Confirming an action that is not a call, so that pressing its key twice by accident does not undo it."""

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.widgets import call_text
from cockpit.ui.widgets.label import Label


class AreYouSureDialog(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "yes", "yes"), Binding("escape,n", "close", "no")]

    def __init__(
        self, title: str, consequence: str | list[str], purpose: str = "go ahead", *, name: str | None = None
    ) -> None:
        super().__init__(title, name=name)
        self._lines, self._purpose = [consequence] if isinstance(consequence, str) else consequence, purpose

    def contents(self) -> Iterable[Widget]:
        self.box.add_class("-warning")
        return Label(Text("\n").join(map(self.styler.text, self._lines)), classes="lead"), Label(
            call_text.press_y_prompt(self.styler, self._purpose)
        )

    def key_enter(self) -> None:
        self.cockpit.say(call_text.ENTER_IS_NOT_Y, "warning")

    def action_yes(self) -> None:
        self.close(True)
