"""Text that is composed afresh when something changes, and repainted only if it then differs."""

from rich.text import Text
from textual.widget import Widget

from cockpit.ui.base import AppAccess


class Label(Widget, AppAccess):
    """Takes only Text, so that no string is ever read as markup."""

    def __init__(self, content: Text | None = None, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.content = content or Text()
        self.display = bool(content)

    def show(self, content: Text) -> None:
        if content != self.content:
            fits = (
                max(content.cell_len, self.content.cell_len) <= self.size.width
                and "\n" not in content.plain + self.content.plain
            )
            same_height = fits and bool(content) == bool(self.content)
            self.content = content
            self.refresh(layout=not same_height)
        self.display = bool(content)

    def render(self) -> Text:
        return self.content


class LiveLabel(Label):
    def on_mount(self) -> None:
        self.cockpit.at_each_redraw(self, self.update)
        self.update()

    def on_resize(self) -> None:
        self.update()

    def update(self) -> None:
        if self.is_attached and self.app.screen_stack:
            self.show(self.compose_text(self.app.size.width))

    def compose_text(self, width: int) -> Text:
        return Text()
