"""A widget that composes only the lines in sight, and sends the terminal only those that differ."""

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from cockpit.ui.base import AppAccess


class Canvas(Widget, AppAccess, can_focus=True):
    """It has no border or padding, and nothing overlaps it. So its lines can go straight to the terminal."""

    def __init__(self) -> None:
        super().__init__()
        self._drawn: list[Strip] = []
        self._styled: dict[int, Strip] = {}
        self._base: Style | None = None

    def on_mount(self) -> None:
        self.cockpit.at_each_redraw(self, self.repaint)

    def on_resize(self) -> None:
        self.repaint()

    def on_show(self) -> None:
        self.repaint()

    def on_focus(self) -> None:
        self.call_later(self.repaint)

    def on_blur(self) -> None:
        self.call_later(self.repaint)

    def draw(self, width: int, height: int) -> list[Strip]:
        return []

    def repaint(self) -> None:
        width, height = self.size
        if not width or not height:
            return
        drawn = [strip.adjust_cell_length(width) for strip in self.draw(width, height)[:height]]
        old, self._drawn = self._drawn, drawn + [Strip([Segment(" " * width)], width)] * (height - len(drawn))
        differing = [y for y, strip in enumerate(self._drawn) if old[y : y + 1] != [strip]]
        for y in differing:
            self._styled.pop(y, None)
        if differing and not self.cockpit.draw_lines(self, differing):
            self.refresh(*(Region(0, y, width, 1) for y in differing))

    def render_line(self, y: int) -> Strip:
        if y not in self._styled:
            if self._base is None:
                self._base, self._background = self.rich_style, self.background_colors[1]
            line = self._drawn[y] if y < len(self._drawn) else Strip.blank(self.size.width)
            segments = list(Segment.apply_style(line, self._base))
            for each in self.get_line_filters():
                segments = each.apply(segments, self._background)
            self._styled[y] = Strip(segments, line.cell_length)
        return self._styled[y]

    def render_lines(self, crop: Region) -> list[Strip]:
        lines = map(self.render_line, crop.line_range)
        return [line.adjust_cell_length(crop.right, self._base).crop(crop.x) for line in lines]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._base, self._styled = None, {}
        self.refresh()
        self.call_later(self.repaint)
