"""What every part of the screen can reach: the model, the theme's styles, and the notice line."""

import time
from collections.abc import Iterable
from typing import NamedTuple, cast

from textual import events
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.signal import Signal
from textual.timer import Timer

from cockpit.client.client import Client
from cockpit.display import headline, outcome
from cockpit.records import Record, Status
from cockpit.ui.ink import Ink
from cockpit.ui.keyboard import OrderedKeysApp
from cockpit.ui.model import Model

_NOTICE_SECONDS = 6
_READING_SECONDS = 1
_KEY_NAMES = {
    "escape": "esc",
    "slash": "/",
    "colon": ":",
    "question_mark": "?",
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "less_than_sign": "<",
    "greater_than_sign": ">",
    "pagedown": "pgdn",
    "pageup": "pgup",
}


class Hint(NamedTuple):
    keys: str
    label: str


class Notice(NamedTuple):
    text: str
    role: str


def hints_of(bindings: Iterable[BindingType], *, every: bool = False) -> list[Hint]:
    """For the key bar, the shown bindings under their first key; with `every`, all under all their keys."""
    hints = []
    for binding in bindings:
        if isinstance(binding, Binding) and (every or binding.show):
            keys = [_KEY_NAMES.get(key, key) for key in binding.key.split(",")]
            hints.append(
                Hint(" ".join(keys), binding.tooltip or binding.description)
                if every
                else Hint(keys[0], binding.description)
            )
    return hints


class BaseApp(OrderedKeysApp):
    def __init__(self, client: Client, ink: Ink) -> None:
        super().__init__()
        self.client = client
        self.ink = ink
        self.notice: Notice | None = None
        self.failures: list[Record] = []  # of what was approved here; they come unasked, so they stay until Esc
        self._failed_at = 0.0
        self.guide: str | None = None  # a standing line of advice, for the drill
        self.changed: Signal[None] = Signal(self, "changed")  # the model, the notice, the theme or the keys
        self.call_changed: Signal[Record] = Signal(self, "call_changed")
        self.model = Model(client, self.redraw, self._call_changed)
        self._tracked: set[str] = set()
        self._notice_timer: Timer | None = None

    def redraw(self) -> None:
        self.changed.publish(None)

    def say(self, text: str, role: str = "text") -> None:
        """Good news fades. Anything else stays until the next key."""
        self.notice = Notice(text, role)
        if self._notice_timer is not None:
            self._notice_timer.stop()
        if role == "good":
            self._notice_timer = self.set_timer(_NOTICE_SECONDS, self._clear_notice)
        self.redraw()

    def _clear_notice(self) -> None:
        if self.notice is not None:
            self.notice = None
            self.redraw()

    def key_arrived(self, event: events.Event) -> None:
        self._clear_notice()
        read_by_now = event.time > self._failed_at + _READING_SECONDS
        if self.failures and read_by_now and isinstance(event, events.Key) and event.key == "escape":
            self.failures.clear()
            self.redraw()

    def track(self, records: Iterable[Record]) -> None:
        """Report how these calls go."""
        self._tracked.update(record.id for record in records)

    def _call_changed(self, record: Record, arrived: bool) -> None:
        if arrived:
            self.bell()
        if record.id in self._tracked and record.status is not Status.PENDING:
            if record.status.final:
                self._tracked.remove(record.id)
            if record.error and record.status is not Status.WITHDRAWN:
                self.failures.append(record)
                self.notice, self._failed_at = None, time.monotonic()
                self.redraw()
            else:
                role = "good" if record.status is Status.OK else "text"
                self.say(f"{headline(record)}: {record.progress or outcome(record)}", role)
        self.call_changed.publish(record)


class Part(DOMNode):
    """List it after the Textual class: default styles are inherited only through the first base."""

    @property
    def cockpit(self) -> BaseApp:
        return cast(BaseApp, self.app)

    @property
    def ink(self) -> Ink:
        return self.cockpit.ink

    @property
    def model(self) -> Model:
        return self.cockpit.model

    def hints(self) -> list[Hint]:
        """The keys to show while the focus is within this part."""
        return hints_of(vars(type(self)).get("BINDINGS", ()))
