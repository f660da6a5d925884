"""The agents pane's two small dialogs."""

from collections.abc import Iterable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from cockpit import wire
from cockpit.agent_records import AgentInfo
from cockpit.errors import CockpitError
from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.widgets import call_text
from cockpit.ui.widgets.field import Field
from cockpit.ui.widgets.label import Label


class Sure(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "yes", "yes"), Binding("escape,n", "close", "no")]

    def __init__(self, title: str, consequence: str) -> None:
        super().__init__(title)
        self._consequence = consequence

    def contents(self) -> Iterable[Widget]:
        self.box.add_class("-warning")
        return Label(self.ink.text(self._consequence), classes="lead"), Label(call_text.press_y(self.ink, "go ahead"))

    def action_yes(self) -> None:
        self.close(True)


class NoteToAgent(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "send", "send it", priority=True),
        Binding("escape", "close", "close"),
    ]

    def __init__(self, info: AgentInfo) -> None:
        super().__init__(f"Note to {info.name}")
        self._info = info

    def contents(self) -> Iterable[Widget]:
        return Label(self.ink.text("It arrives with the agent's next result.", "muted")), Field()

    async def action_send(self) -> None:
        try:
            await self.cockpit.client.ask(wire.Steer(self._info.agent, note=self.query_one(Field).value))
        except CockpitError as error:
            return self.cockpit.say(error.text, "danger")
        self.cockpit.say(f"{self._info.name} gets your note with its next result.", "good")
        return self.close()
