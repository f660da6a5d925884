"""What every part of the screen can reach: the model, the theme's styles, and the notice line."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, cast

from textual import events
from textual.binding import Binding, BindingType
from textual.dom import DOMNode
from textual.filter import LineFilter, NoColor
from textual.signal import Signal
from textual.timer import Timer

from cockpit.client.client import Client
from cockpit.presentation import headline, outcome
from cockpit.protocol import wire
from cockpit.protocol.records import Record, Status
from cockpit.ui.away import Away
from cockpit.ui.form_memory import FormMemory
from cockpit.ui.keyboard import OrderedKeysApp
from cockpit.ui.model import Model
from cockpit.ui.preferences import key_name
from cockpit.ui.styler import Styler
from cockpit.util.errors import CockpitError, Offer

_NOTICE_SECONDS = 6
_READING_SECONDS = 1
_KEY_NAMES = {
    "escape": "esc",
    "slash": "/",
    "ctrl+@": "ctrl+space",
    "colon": ":",
    "question_mark": "?",
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "less_than_sign": "<",
    "greater_than_sign": ">",
    "minus": "-",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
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
    """The key bar's hints: each shown binding under its first key, or with `every`, all under all their keys."""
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
    def __init__(self, client: Client, styler: Styler) -> None:
        super().__init__()
        self.client = client
        self.styler = styler
        self.notice: Notice | None = None
        self.verdict: Notice | None = None  # whether a problem went away after its fix
        self.failures: list[Record] = []  # failures of calls approved here, which stay on the screen until Esc
        self._failed_at = 0.0
        self.guide: str | None = None  # a line of advice that stays, for the demo
        self._drawers: list[tuple[DOMNode, Callable[[], object]]] = []
        self._redraw_due = False
        self.call_changed: Signal[Record] = Signal(self, "call_changed")
        self.model = Model(client, self.redraw, self._call_changed)
        self.away = Away(self.model, self.redraw)
        self.forms = FormMemory()
        self.running: dict[str, Record] = {}  # of what was approved here
        self.last_change: Record | None = None
        self._offers: list[Offer] = []
        self._tracked: set[str] = set()
        self._notice_timer: Timer | None = None

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Under NO_COLOR, Textual would turn the terminal's own colours into black on black."""
        return [NoColor()] if self.no_color else super().get_line_filters()

    @property
    def next_steps(self) -> list[Offer]:
        """The offers of running calls, then of the last call that ended, then of the view."""
        running = (offer for record in self.running.values() for offer in record.offers)
        where = (
            {"workspace": self.model.view_target.workspace} | self.model.view_target.target
            if self.model.view_target
            else {}
        )
        mending = [
            Offer(label=each["label"], tool=each["tool"], args=where | each["args"]) for each in self.model.view_offers
        ]
        return [*running, *self._offers, *mending]

    def offer(self, offers: list[Offer]) -> None:
        self._offers = offers
        self.redraw()

    def drill(self, view: str, view_args: dict[str, Any], within: str, identity: str | None) -> None:
        """Open a view from one of the inventory's rows."""

    def show_evidence(self, record: Record) -> None:
        """Open the list of what led to a call."""

    def at_each_redraw(self, node: DOMNode, draw: Callable[[], object]) -> None:
        """Call `draw` when the model, the notice, the theme or the keys have changed, for as long as the node lives."""
        self._drawers.append((node, draw))

    def redraw(self) -> None:
        """One key often changes several things, which are then drawn together."""
        if not self._redraw_due:
            self._redraw_due = self.call_later(self._redraw)

    def _redraw(self) -> None:
        self._redraw_due = False
        self._drawers = [(node, draw) for node, draw in self._drawers if node.is_running and node.is_attached]
        for node, draw in self._drawers.copy() if self.screen_stack else ():
            if node is self or node.screen in self.screen_stack:
                draw()

    def say(self, text: str, role: str = "text") -> None:
        """Show a notice. Good news fades, and anything else stays until the next key."""
        self.notice = Notice(text, role)
        if self._notice_timer is not None:
            self._notice_timer.stop()
        if role == "good":
            self._notice_timer = self.set_timer(_NOTICE_SECONDS, self._clear_notice)
        self.redraw()

    async def send_and_notify(self, request: wire.Request[Any], done: str = "") -> bool:
        """Send a request, then show `done` or what went wrong."""
        try:
            await self.client.ask(request)
        except CockpitError as error:
            self.say(error.text, "danger")
            return False
        if done:
            self.say(done, "good")
        return True

    def _clear_notice(self) -> None:
        if self.notice is not None:
            self.notice = None
            self.redraw()

    def key_arrived(self, event: events.Event) -> None:
        self._clear_notice()
        read_by_now = event.time > self._failed_at + _READING_SECONDS
        escapes = isinstance(event, events.Key) and event.key == "escape" and len(self.screen_stack) == 1
        if not self.away.key_pressed() and escapes:
            self.away.dismiss()
        if (self.failures or self._offers or self.verdict) and read_by_now and escapes:
            self.verdict = None
            self.failures.clear()
            self.offer([])

    def remapped(self, key: str) -> str:
        keys = self.model.personal.keys
        return next((key_name(acts_as) for pressed, acts_as in keys.items() if key_name(pressed) == key), key)

    def track(self, records: Iterable[Record]) -> None:
        """Report how these calls go."""
        self._tracked.update(record.id for record in records)

    def _call_changed(self, record: Record, arrived: bool) -> None:
        if arrived:
            self.bell()
        if record.id in self._tracked and record.status is not Status.PENDING:
            self.report(record)
        self.call_changed.publish(record)

    def _keep_in_sight(self, record: Record) -> None:
        self.failures.append(record)
        self.notice, self._failed_at = None, time.monotonic()
        self.redraw()

    def report(self, record: Record) -> None:
        self.running.pop(record.id, None)
        if record.settled:
            self._tracked.discard(record.id)
            if record.setback:
                self._offers = record.offers or self._offers
                self._keep_in_sight(record)
            else:
                self.say(f"{headline(record)}: {record.settled}")
        elif record.id in self.model.plans:  # it has a line of its own
            self.notice = None
            self.redraw()
        elif not record.status.final:
            self.running[record.id] = record
            self.notice = None
            self.redraw()
        else:
            if record.risk and record.risk.changes and not record.error:
                self.last_change = record
            self._offers = record.offers
            called_off = record.status is Status.WITHDRAWN or record.cancelled
            if (record.error and not called_off) or record.status is Status.PARTIAL:
                self._keep_in_sight(record)
            else:
                undo = ". U undoes it." if record.undo else ""
                self.say(
                    f"{headline(record)}: {outcome(record)}{undo}", "good" if record.status is Status.OK else "text"
                )


class AppAccess(DOMNode):
    """List it after the Textual class: default styles are inherited only through the first base."""

    @property
    def cockpit(self) -> BaseApp:
        return cast(BaseApp, self.app)

    @property
    def styler(self) -> Styler:
        return self.cockpit.styler

    @property
    def model(self) -> Model:
        return self.cockpit.model

    def hints(self) -> list[Hint]:
        """The keys to show while the focus is within this part."""
        return hints_of(vars(type(self)).get("BINDINGS", ()))
