"""Every private name of Textual that the screen uses. tests/test_dependencies.py fails when an upgrade moves one."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import RenderableType
from textual._compositor import ChopsUpdate, LayoutUpdate
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.driver import Driver
from textual.geometry import Region, Size
from textual.keys import key_to_character
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget

Update = LayoutUpdate | ChopsUpdate


class HookedApp(App[None]):
    """An app that may draw its own updates and report its own faults. Textual has no public hook for either."""

    def __init__(self) -> None:
        super().__init__()
        self._disable_tooltips = self._disable_notifications = True  # or each dialog would mount a widget for them

    @property
    def current_driver(self) -> Driver | None:
        return self._driver

    @property
    def in_batch_update(self) -> bool:
        return bool(self._batch_count)

    def draw_update(self, screen: Screen[Any], update: Update) -> bool:
        """Return True to keep Textual from drawing it."""
        return False

    def draw_lines(self, widget: Widget, lines: list[int]) -> bool:
        """Return True if these lines of the widget have been drawn, and so need not be composed."""
        return False

    def draw_now(self) -> None:
        """Draw what has changed, without waiting for the next tick."""
        self.screen._on_timer_update()

    def fault_report(self, error: Exception) -> RenderableType:
        """What is printed once an unhandled error has ended the app."""
        raise NotImplementedError

    def _display(self, screen: Screen[Any], renderable: RenderableType | None) -> None:
        is_open = self._running and not self._closed
        if not (is_open and isinstance(renderable, Update) and self.draw_update(screen, renderable)):
            super()._display(screen, renderable)

    async def _check_bindings(self, key: str, priority: bool = False) -> bool:
        """Textual would copy and sift every binding of every node, twice for each key."""
        nodes, bound = (self.focused or self.screen).ancestors_with_self, []
        for node in nodes:
            bound += [(node, each) for each in node._bindings.key_to_bindings.get(key, ()) if each.priority == priority]
            if node.check_consume_key(key, key_to_character(key)) or (node.is_modal and not priority):
                break
        for node, binding in sorted(bound, key=lambda each: -nodes.index(each[0])) if priority else bound:
            if await self.run_action(binding.action, node):
                return True
        return False

    def _handle_exception(self, error: Exception) -> None:
        self._return_code = 1
        if self._exception is None:
            self._exception = error
            self._exception_event.set()
        self.panic(self.fault_report(error))


@contextmanager
def synchronized_output(app: App[Any]) -> Iterator[None]:
    """A terminal that supports it shows all that is written in here at once."""
    app._begin_update()
    yield
    app._end_update()


def is_idle(node: MessagePump) -> bool:
    """Whether it is waiting for a message, with none in hand."""
    queue: Any = node._message_queue
    return queue.empty() and bool(queue.ready_event._waiters)


class KeyParser(XTermParser):
    def seconds_left(self) -> float | None:
        """How long it will still wait for the rest of an escape sequence, or None if it waits for none."""
        return None if self._timeout_time is None else max(0, self._timeout_time - time.monotonic())

    def wait_at_most(self, seconds: float) -> None:
        if self._timeout_time is not None:
            self._timeout_time = min(self._timeout_time, time.monotonic() + seconds)


def place_of(widget: Widget) -> Region | None:
    """Where it was last composed, if all of it is in sight."""
    region, clip = widget.screen._compositor.visible_widgets.get(widget, (None, None))
    return region if region and clip and clip.contains_region(region) else None


def composed_size(screen: Screen[Any]) -> Size:
    return screen._compositor.size


def full_update(screen: Screen[Any]) -> Update:
    return screen._compositor.render_full_update()


def strips_of(update: Update) -> Iterator[tuple[int, int, Strip]]:
    """Each changed piece of a line, with its column and row."""
    if isinstance(update, LayoutUpdate):
        for y, line in enumerate(update.strips):
            yield 0, y, Strip.join(line)
        return
    for y, left, right in update.spans:
        for end, (x, strip) in zip(update.chop_ends[y], update.chops[y].items(), strict=False):
            if strip is not None and x < right and end > left:
                yield x, y, strip
