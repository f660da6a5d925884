"""What dialogs share: a titled box over the panes, with its own notice and keys."""

from collections.abc import Iterable
from typing import TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget

from cockpit.ui.base import AppAccess
from cockpit.ui.widgets.bars import Header, KeyBar, NoticeLine

T = TypeVar("T")


class Dialog(ModalScreen[T], AppAccess):
    BLANK = True

    def __init__(self, title: str, *, name: str | None = None) -> None:
        super().__init__(name=name)
        self.stage, self.box = Vertical(classes="stage"), Vertical(classes="box")
        self._title = title
        self._footnote = Text()

    def compose(self) -> ComposeResult:
        yield Header()
        self.retitle(self._title)
        with self.stage, self.box:
            yield from self.contents()
        yield NoticeLine()
        yield KeyBar()

    def contents(self) -> Iterable[Widget]:
        return ()

    def retitle(self, title: str, about: str = "") -> None:
        self.box.border_title = self.styler.text(title, "accent", bold=True) + self.styler.text(about and f" {about}")

    def footnote(self, text: Text) -> None:
        if text != self._footnote:  # setting a border's title repaints the whole box
            self.box.border_subtitle = self._footnote = text

    def on_screen_resume(self) -> None:
        self.cockpit.redraw()

    def on_descendant_focus(self) -> None:
        self.cockpit.redraw()

    def close(self, result: T | None = None) -> None:
        """Close this dialog, and any that are open above it."""
        if self in self.app.screen_stack:
            while self.app.screen is not self:
                self.app.pop_screen()
            self.dismiss(result)

    def action_close(self) -> None:
        self.close()
