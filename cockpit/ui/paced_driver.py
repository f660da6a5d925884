"""Drawing no faster than the terminal's link carries it.

sshd takes megabytes without pushing back, and a key's answer would queue behind them all. So frames are followed by
a query for the cursor's position. While too much is unanswered, only the newest frame is kept.
"""

import asyncio
import os
import threading
import time
from typing import Any, NamedTuple

from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS
from textual import events
from textual.app import App
from textual.driver import Driver
from textual.message import Message
from textual.screen import Screen
from textual.widget import Widget

from cockpit.ui.frames import Frames
from cockpit.ui.input_driver import InputDriver
from cockpit.ui.textual_internals import (
    HookedApp,
    Update,
    composed_size,
    full_update,
    place_of,
    strips_of,
    synchronized_output,
)
from cockpit.util.text import visible

_WINDOW_BYTES = 4096  # an eighth of a second at 256 kbit/s
_BYTES_PER_QUERY = 1024
_PATIENCE_SECONDS = 2
_ROW, _COLUMNS = 1, 16  # a query is identified by its column; an answer from the top row would look like shift+F3
_SCREENS_A_SECOND = 10
_PUSH_TITLE, _POP_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class _Query(NamedTuple):
    column: int
    bytes_before: int
    asked_at: float


class PacedDriver(InputDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self.app, self.loop = app, asyncio.get_running_loop()
        self.frames = Frames()
        self._drawing = False
        self._answers = False  # a terminal that has never answered is not waited for
        self._unanswered: list[_Query] = []
        self._answered = threading.Condition()
        self._column = self._unasked_bytes = 0
        self._retry: asyncio.TimerHandle | None = None
        # A multiplexer on this side of the link answers at once itself, so there only a fixed rate helps.
        self._blind = "SSH_CONNECTION" in os.environ and bool({"TMUX", "STY"} & os.environ.keys())
        self._drained_at = 0.0
        self._title = ""
        self._title_pushed = False

    def start_application_mode(self) -> None:
        super().start_application_mode()
        self._drawing = True
        self.frames.forget_shown()
        self.set_title(self._title)

    def stop_application_mode(self) -> None:
        if self._title_pushed:  # a terminal that keeps no earlier title is left with none, and not with an old count
            self._title_pushed = False
            self.write(f"\x1b]2;\x07{_POP_TITLE}")
        super().stop_application_mode()

    def set_title(self, title: str) -> None:
        """While a shell or an editor has the terminal, the title is only noted."""
        if title and self._drawing and (title != self._title or not self._title_pushed):
            self.write(f"{'' if self._title_pushed else _PUSH_TITLE}\x1b]2;{visible(title)}\x07")
            self.flush()
            self._title_pushed = True
        self._title = title

    def disable_input(self) -> None:
        """Wait for open queries first, since a late answer would be typed into the next program."""
        self._drawing = False
        with self._answered:
            self._answered.wait_for(lambda: not self._unanswered, self._seconds_to_answer())
            self._unanswered.clear()
        super().disable_input()

    def process_message(self, message: Message) -> None:
        """Runs on the thread that reads the keyboard."""
        if not isinstance(message, events.CursorPosition):
            return super().process_message(message)
        with self._answered:
            columns = [query.column for query in self._unanswered]
            if message.y == _ROW and message.x in columns:
                self._answers = True
                del self._unanswered[: columns.index(message.x) + 1]
                self._answered.notify()
        self.loop.call_soon_threadsafe(self.draw)
        return None

    def draw(self) -> None:
        if self._retry is not None:
            self._retry.cancel()
        if not self._drawing:
            return
        with self._answered:
            if (seconds := self._seconds_to_hold()) > 0:
                self._retry = self.loop.call_later(seconds, self.draw)
                return
            if not (changes := self.frames.take_changes()):
                return
            query = self._query_after(len(changes.encode()))
        x, y = self.app.cursor_position
        with synchronized_output(self.app):
            self.write(f"{changes}{query}\x1b[{y + 1};{x + 1}H")

    def _seconds_to_answer(self) -> float:
        return self._unanswered[-1].asked_at + _PATIENCE_SECONDS - time.monotonic() if self._unanswered else 0

    def _seconds_to_hold(self) -> float:
        if self._blind:
            return self._drained_at - _WINDOW_BYTES / self._blind_rate() - time.monotonic()
        full = self._answers and sum(query.bytes_before for query in self._unanswered) >= _WINDOW_BYTES
        return self._seconds_to_answer() if full else 0

    def _blind_rate(self) -> int:
        width, height = self.frames.size
        return max(width * height, 80 * 24) * _SCREENS_A_SECOND

    def _query_after(self, sent: int) -> str:
        if self._blind:
            self._drained_at = max(self._drained_at, time.monotonic()) + sent / self._blind_rate()
            return ""
        self._unasked_bytes += sent
        if self._unasked_bytes < _BYTES_PER_QUERY or (self._unanswered and not self._answers):
            return ""
        self._column = (self._column + 1) % _COLUMNS
        self._unanswered.append(_Query(self._column, self._unasked_bytes, time.monotonic()))
        del self._unanswered[:-_COLUMNS]
        self._unasked_bytes = 0
        return f"\x1b[{_ROW + 1};{self._column + 1}H\x1b[6n"


class PacedApp(HookedApp):
    _drawn_for: Screen[Any] | None = None
    _composing = False

    def get_driver_class(self) -> type[Driver]:
        return PacedDriver

    def set_terminal_title(self, title: str) -> None:
        if isinstance(self.current_driver, PacedDriver):
            self.current_driver.set_title(title)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Resize) and isinstance(self.current_driver, PacedDriver):
            self.current_driver.frames.forget_shown()  # the terminal has cut or moved it, even if the size is back
            for screen in self.screen_stack[-1:]:
                screen.refresh()
        await super().on_event(event)

    def draw_now(self) -> None:
        self._composing = True  # a new layout is composed twice
        super().draw_now()
        self._composing = False
        self._send_frame()

    def draw_lines(self, widget: Widget, lines: list[int]) -> bool:
        driver, screen = self.current_driver, widget.screen
        if not (isinstance(driver, PacedDriver) and screen.is_active and screen is self._drawn_for):
            return False
        if (place := place_of(widget)) is None or place.size != widget.size:
            return False
        for y in lines:
            driver.frames.put(place.x, place.y + y, widget.render_line(y), self._colours)
        screen.call_after_refresh(self._send_frame)
        return True

    def _send_frame(self) -> None:
        if isinstance(self.current_driver, PacedDriver) and not (self.in_batch_update or self._composing):
            self.current_driver.draw()

    @property
    def _colours(self) -> ColorSystem:
        return COLOR_SYSTEMS[self.console.color_system or "truecolor"]

    def draw_update(self, screen: Screen[Any], update: Update) -> bool:
        if not isinstance(driver := self.current_driver, PacedDriver):
            return False
        if driver.frames.size != (size := composed_size(screen)):
            driver.frames = Frames(*size)
            update = full_update(screen)
        if screen is not self._drawn_for:  # so a dialog is drawn whole, over whatever another program wrote
            self._drawn_for = screen
            driver.frames.forget_shown()
        for x, y, strip in strips_of(update):
            driver.frames.put(x, y, strip, self._colours)
        self._send_frame()
        return True
