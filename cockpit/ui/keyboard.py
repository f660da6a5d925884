"""Keys, strictly one after another.

Textual hands a key to whatever has focus on arrival, and runs its binding later. So when a slow link delivers
`/web` at once, the letters would reach the table before `/` had opened the filter, and fire its actions.
"""

import asyncio
import gc
import time
from contextlib import ExitStack, suppress

from textual import events
from textual.message_pump import MessagePump
from textual.screen import UPDATE_PERIOD
from textual.worker import Worker

from cockpit.ui.textual_internals import HookedApp, is_idle

_TIMEOUT_SECONDS = 1  # a node that closes meanwhile never answers
_HELD_KEYS = frozenset({"up", "down", "pageup", "pagedown", "j", "k"})
_UNDRAWN_SECONDS = 0.2
_ANSWER_SECONDS = 0.025
_WRITING_SECONDS = 0.001  # the terminal's thread gets this long to send the frame


class OrderedKeysApp(HookedApp):
    def __init__(self) -> None:
        super().__init__()
        self._keys: asyncio.Queue[events.Event] = asyncio.Queue()
        self._holding: ExitStack | None = None  # set while a key is being delivered
        self._answer: asyncio.Event | None = None
        self._drawn_at = 0.0
        self.leaving = False  # a shell or an editor is taking over, so keys typed now are not for the screen

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self._keys.put_nowait(event)
        else:
            await super().on_event(event)

    async def deliver_keys(self) -> None:
        """If a held key repeats faster than frames can be drawn, frames are skipped. Keys never are."""
        while True:
            event = await self._keys.get()
            gc.disable()  # beside a long table, a collection takes longer than a frame
            try:
                await self._deliver_and_draw(event)
                if self._keys.empty():
                    await asyncio.sleep(_WRITING_SECONDS)
            finally:
                gc.enable()
            self._keys.task_done()

    async def _deliver_and_draw(self, event: events.Event) -> None:
        behind = isinstance(event, events.Key) and event.key in _HELD_KEYS and not self._keys.empty()
        # A letter and what it changes make one frame, or the second would wait its turn behind the first.
        typed = isinstance(event, events.Key) and (event.is_printable or event.key == "backspace") and self._typing
        if typed or (behind and time.monotonic() < self._drawn_at + _UNDRAWN_SECONDS):
            await self._deliver_undrawn(event)
        else:
            await self._deliver(event)
            if behind:
                await asyncio.sleep(UPDATE_PERIOD)
            self._drawn_at = time.monotonic()
        for screen in self.screen_stack[-1:]:
            if self._keys.empty() and screen.is_running:
                self.draw_now()
            screen.check_idle()  # nothing else tells it that a batch is over

    async def _deliver_undrawn(self, event: events.Event) -> None:
        with self.batch_update():
            await self._deliver(event)

    async def _deliver(self, event: events.Event) -> None:
        if self.leaving:
            return
        if isinstance(event, events.Key) and not (event.is_printable and self._typing):
            event.key = self.remapped(event.key)
        self.key_arrived(event)
        with ExitStack() as self._holding:
            await super().on_event(event)
            await self._settle()
            if answer := self._answer:
                with suppress(TimeoutError):
                    await asyncio.wait_for(answer.wait(), _ANSWER_SECONDS)
                await self._settle()
        self._holding = self._answer = None

    def hold_frame_for(self, answer: asyncio.Event) -> None:
        """Put off this key's frame for a moment, so that a quick answer is drawn with no "Loading" before it."""
        if self._holding is not None:
            self._holding.enter_context(self.batch_update())
            self._answer = answer

    def draw_soon(self) -> Worker[None]:
        """Draw once the messages on their way have arrived, without waiting for the next tick."""

        async def draw() -> None:
            await self._settle()
            if self.screen_stack and self.screen.is_running:
                self.draw_now()

        return self.run_worker(draw)

    async def keys_handled(self) -> None:
        await self._keys.join()

    @property
    def _typing(self) -> bool:
        return self.focused is not None and self.focused.check_consume_key("a", "a")

    def remapped(self, key: str) -> str:
        return key

    def key_arrived(self, event: events.Event) -> None:
        """Called just before each key is delivered."""

    async def _settle(self) -> None:
        """Follow a message up from the focused widget, until doing so no longer moves the focus."""
        unchanged = 0
        while unchanged < 2 and self.screen_stack:
            before = (self.screen, self.focused)
            for node in (self.focused or self.screen).ancestors_with_self:
                await _caught_up(node)
            unchanged = unchanged + 1 if self.screen_stack and (self.screen, self.focused) == before else 0


async def _caught_up(node: MessagePump) -> None:
    await asyncio.sleep(0)
    if is_idle(node):
        return
    reached = asyncio.Event()
    if node.call_later(reached.set):
        give_up = asyncio.get_running_loop().time() + _TIMEOUT_SECONDS
        while not reached.is_set() and asyncio.get_running_loop().time() < give_up:
            with suppress(TimeoutError):
                async with asyncio.timeout(0.02):
                    await reached.wait()
            if not node.is_attached:
                return
