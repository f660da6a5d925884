"""A note for the log, and so for the write-up."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from cockpit import wire
from cockpit.errors import CockpitError
from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.widgets.field import Field
from cockpit.ui.widgets.label import Label


class Note(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "add", "add it", priority=True),
        Binding("escape", "close", "close"),
    ]

    def __init__(self) -> None:
        super().__init__("Note")

    def contents(self) -> Iterable[Widget]:
        return Label(self.ink.text("It stays in the log, and goes into `cockpit log export`.", "muted")), Field()

    async def action_add(self) -> None:
        try:
            await self.cockpit.client.ask(wire.AddNote(self.query_one(Field).value, self.model.workspace))
        except CockpitError as error:
            return self.cockpit.say(error.text, "danger")
        self.cockpit.say("Noted.", "good")
        return self.close()
