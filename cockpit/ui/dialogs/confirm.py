"""Deciding a call. The dialog holds the records that it opened with, whatever the tables do meanwhile."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.widget import Widget

from cockpit import presentation
from cockpit.presentation.places import in_production
from cockpit.protocol import wire
from cockpit.protocol.records import Record, Status, confirmation
from cockpit.redaction import MASK
from cockpit.ui.base import BaseApp, Hint
from cockpit.ui.dialogs.dialog import Dialog
from cockpit.ui.dialogs.edit_call import EditCallDialog
from cockpit.ui.dialogs.grant import GrantDialog
from cockpit.ui.dialogs.reject import RejectDialog
from cockpit.ui.widgets import call_text
from cockpit.ui.widgets.field import Field
from cockpit.ui.widgets.label import Label
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.text import age, epoch, short_list

_PINNED_CHARACTERS = 240  # warnings longer than this are repeated whole where they can scroll
_WORDS_ROWS = 3  # of the caller's words, above the preview
_FROZEN = "Agents' changes are frozen. To approve this, lift the freeze with ctrl+x."


class ConfirmDialog(Dialog[bool]):
    """Closes with True once the calls have been decided."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "close", "close", tooltip="close: your own call is withdrawn, an agent's goes on waiting"),
        Binding("ctrl+r", "reject", "reject", tooltip="reject, with a reason"),
        Binding("ctrl+l", "evidence", "what led to it", tooltip="what led to it, and its earlier rejections"),
        Binding("ctrl+t", "reveal", "reveal", tooltip="reveal what is masked in the caller's arguments"),
        Binding("ctrl+g", "grant", "grant", priority=True, tooltip="approve it, and allow more like it"),
        Binding("ctrl+e", "edit", "edit", priority=True, tooltip="edit its arguments before approving"),
        Binding("down", "scroll(1)", "scroll down", show=False),
        Binding("up", "scroll(-1)", "scroll up", show=False),
        Binding("pagedown", "scroll(8)", "page down", show=False),
        Binding("pageup", "scroll(-8)", "page up", show=False),
    ]
    AUTO_FOCUS = ""  # otherwise, after another dialog closes, the hidden field would swallow the y

    def __init__(self, title: str, *, own: Sequence[wire.Submit | wire.Wait] | None = None, call_id: str = "") -> None:
        """For the operator's `own` calls, still to be made, or for one that waits in the queue."""
        super().__init__(title)
        self._own = own
        self._call_id = call_id
        self.records: list[Record] = []
        self._reviewed: wire.Review | None = None
        self._notes: list[str] = []
        self._revealed: list[str] = []
        self._told_away = False
        self._over: str | None = None
        self._deciding = self._may_only_reject = False
        self._shown_at = float("inf")
        self._heading, self._warnings, self._body = Label(), Label(classes="warnings"), Label()
        self._scroll = VerticalScroll(self._body, can_focus=False)
        self._prompt, self._field = Label(classes="prompt"), Field()

    def contents(self) -> Iterable[Widget]:
        self._heading.show(self.styler.text("Looking at the target…", "muted"))
        return (self._heading, self._warnings, self._scroll, Horizontal(self._prompt, self._field, classes="answer"))

    def on_mount(self) -> None:
        self.cockpit.at_each_redraw(self, self._draw)
        self.cockpit.call_changed.subscribe(self, self._call_changed)
        self.set_interval(1, self._draw)
        self.watch(self._scroll, "show_vertical_scrollbar", self.cockpit.redraw)
        self.run_worker(self._load())

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def on_unmount(self) -> None:
        if self._own and not self._deciding and not self._over:
            self.app.run_worker(_withdraw(self.cockpit, [each for each in self.records if not each.confirmed_at]))

    def hints(self) -> list[Hint]:
        if self._over or not self.records:
            return [*([Hint("^r", "reject")] if self._may_only_reject else []), Hint("esc", "close")]
        hints = [Hint("enter" if self._wanted else "y", self._view_args)]
        hints += [Hint("esc", "cancel")] if self._own else [Hint("^r", "reject"), Hint("esc", "leave it")]
        hints += [Hint("^g", "allow more")] if self._reviewed and not self._reviewed.no_grant else []
        hints += [Hint("^e", "edit")] if self._reviewed and not self._reviewed.no_edit else []
        hints += [Hint("^t", "reveal")] if MASK in f"{self.records[0].args}{self.records[0].reason}" else []
        return hints + ([Hint("↑↓", "scroll")] if self._scroll.show_vertical_scrollbar else [])

    @property
    def previewed(self) -> bool:
        """Whether the preview has been drawn. Until then, no key approves."""
        return self._shown_at < time.monotonic()

    @property
    def _wanted(self) -> str | None:
        return confirmation(self.records)

    @property
    def _view_args(self) -> str:
        return "ask a second person" if self.records[0].barred and self._is_callers_turn else "run it"

    @property
    def _is_callers_turn(self) -> bool:
        return bool(self._own) or self.records[0].caller == self.cockpit.client.caller

    async def _load(self, edited: wire.Review | None = None) -> None:
        self._shown_at = float("inf")
        try:
            if self._own:
                await self._submit(self._own)
            else:
                self._take(edited or await self.cockpit.client.ask(wire.GetReview(self._call_id)))
        except CockpitError as error:
            self.cockpit.say(error.text, "danger")
            return self.close()
        risk = max((each.risk for each in self.records if each.risk), key=lambda each: each.level)
        self.box.remove_class("-danger", "-warning").add_class("-danger" if risk.typed else "-warning")
        self.box.set_class(any(map(in_production, self.records)), "-production")
        if self.cockpit.client.read_only and not self._over:
            self._over = "This screen is read-only, so it cannot approve."
        if self._own and self.records[0].confirmed_at:
            self._over = f"It waits for another operator already: cockpit approve {self.records[0].id}"
        self._draw()
        self.set_focus(None if self._wanted is None or self._over else self._field)
        self.call_after_refresh(self._shown)
        return None

    def _shown(self) -> None:
        self._shown_at = time.monotonic()
        self.cockpit.redraw()

    async def _submit(self, requests: Sequence[wire.Submit | wire.Wait]) -> None:
        async def submit(request: wire.Submit | wire.Wait) -> None:
            record = await self.cockpit.client.ask(request)
            if record.status is Status.PENDING:
                self.records.append(record)
            else:
                self._notes.append(f"{presentation.headline(record)}: {presentation.outcome(record)}")
                self.cockpit.offer(record.offers)

        await asyncio.gather(*map(submit, requests))
        self.records.sort(key=lambda record: record.target_text)
        if not self.records:
            raise CockpitError(ErrorCode.NOT_WAITING, " ".join(self._notes))

    def _take(self, review: wire.Review) -> None:
        self._reviewed, self._revealed = review, []
        self.records, self._notes = [review.record], [review.outdated] if review.outdated else []
        self.retitle(self._title, f"Held: {review.record.rule}")
        if review.refusal:
            self._over, self._may_only_reject = review.refusal.text, review.refusal.code == ErrorCode.TWO_PERSON
        if review.away_seconds is not None:
            self._tell_away(presentation.away_warning(review.away_seconds))

    def _tell_away(self, warning: str) -> None:
        self._notes.insert(0, warning)
        self._told_away = True

    def _call_changed(self, record: Record) -> None:
        ours = any(each.id == record.id for each in self.records)
        if ours and record.status is not Status.PENDING and not self._deciding:
            self._over = f"No longer waiting. It is {presentation.outcome(record)}"
            self.set_focus(None)
            self.cockpit.redraw()

    def _draw(self) -> None:
        if not self.records or not self.is_attached:
            return
        styler, records, first = self.styler, self.records, self.records[0]
        frozen = self.model.state and self.model.state.frozen and not first.caller.is_operator and first.risk != "read"
        warnings = ([_FROZEN] if frozen else []) + self._notes
        warnings += [f"Needs a second person: someone other than {short_list(first.barred)}."] if first.barred else []
        warnings += call_text.warnings_of(records)
        pinned = call_text.warnings(styler, warnings)
        width = self.box.content_size.width or 70
        heading, body = self._about(width)
        if self._revealed:
            body.insert(0, call_text.quoted(styler, "As supplied, unmasked:", self._revealed, width))
        if len(pinned) > _PINNED_CHARACTERS or len(warnings) > 3:
            body.append(pinned)
        self._heading.show(heading)
        self._warnings.show(pinned)
        self._body.show(call_text.paragraphs(*body))
        self._prompt.show(question := self._question())
        self._prompt.visible = self.previewed  # the prompt appears only once it can be answered
        self.set_class(question.cell_len + len(self._wanted or "") + 2 > width, "-long-name")
        self._field.display = bool(self._wanted) and not self._over
        left = "" if self._own or self._over else f"{age(epoch(first.expires_at or '') - time.time())} left"
        leads = styler.text("^l", "accent", bold=True) + styler.text(" what led to it", "muted")
        known = len(records) == 1 and (first.evidence or first.rejections)
        self.footnote(Text(" · ").join(filter(None, [leads if known else None, styler.text(left, "muted")])))
        self.call_after_refresh(self._fit)

    def _about(self, width: int) -> tuple[Text, list[Text]]:
        """The heading, and the paragraphs that scroll."""
        styler, first = self.styler, self.records[0]
        if len(self.records) > 1:
            return call_text.about_several(styler, self.records, width - 1)
        if self._reviewed is None:
            return call_text.heading(styler, first), [call_text.findings(styler, first, width - 1)]
        gist, words = (call_text.callers_words(styler, first, width, rows) for rows in (_WORDS_ROWS, None))
        facts = call_text.why_it_waits(first, self._reviewed.duplicates)
        if len(f" {self._title} Held: {first.rule} ") <= width:  # the title has the whole of it
            facts.pop("Held", None)
        found = call_text.findings(styler, first, width - 1, **facts)
        return call_text.heading(styler, first), [call_text.paragraphs(gist, found, gap=0), *[words] * (words != gist)]

    def _fit(self) -> None:
        """Shrink only the preview, so that the target, the warnings and the input always stay in view."""
        parts = [part for part in self.box.children if part.display]
        fixed = sum(part.outer_size.height for part in parts if part is not self._scroll)
        around = self.box.gutter.height + sum(part.styles.margin.height for part in parts)
        self._scroll.styles.max_height = max(1, self.stage.size.height - fixed - around)

    def _question(self) -> Text:
        styler = self.styler
        if self._over:
            return styler.text(self._over, "danger", bold=True)
        if self._wanted is None:
            return call_text.press_y_prompt(styler, self._view_args)
        return call_text.type_name_prompt(styler, self._wanted, self._view_args)

    async def on_key(self, event: events.Key) -> None:
        if not self.records or self._over or event.key not in (["enter"] if self._wanted else ["enter", "y"]):
            return
        event.stop()
        if event.time <= self._shown_at or self._deciding:  # a key typed ahead of the preview approves nothing
            return
        if event.key == "enter" and not self._wanted:
            self.cockpit.say(call_text.ENTER_IS_NOT_Y, "warning")
        else:
            await self._approve(self._field.value if self._wanted else "y")

    def _approval(self, answer: str) -> wire.Approve:
        return wire.Approve([each.id for each in self.records], answer, self._told_away)

    async def _approve(self, answer: str) -> None:
        self._deciding = True
        self.cockpit.track(self.records)
        try:
            now = await self.cockpit.client.ask(self._approval(answer))
        except CockpitError as error:
            self._deciding = False
            if error.code == ErrorCode.AGENT_AWAY:
                self._tell_away(error.text)
                self.cockpit.say("Read the new warning, then confirm again.", "warning")
            else:
                self._field.fill("")
                self.cockpit.say(error.text, "danger")
        else:
            if now[0].status is Status.PENDING:
                self.cockpit.say(f"Waiting for another operator: cockpit approve {now[0].id}")
            self.close(True)

    def action_scroll(self, rows: int) -> None:
        self._scroll.scroll_relative(y=rows, animate=False, immediate=True)

    def action_reject(self) -> None:
        if self.records and not self._own and (self._may_only_reject or not self._over):
            self.app.push_screen(RejectDialog(self.records), lambda rejected: self.close(True) if rejected else None)

    def action_evidence(self) -> None:
        if len(self.records) == 1:
            self.cockpit.show_evidence(self.records[0])

    def action_grant(self) -> None:
        if self._reviewed is None or self._over or not self.previewed:
            return
        if why := self._reviewed.no_grant:
            self.cockpit.say(f"There is no grant for this call: {why}.", "warning")
        else:
            dialog = GrantDialog(self.records[0], self._reviewed.pattern, told_away=self._told_away)
            self.app.push_screen(dialog, lambda granted: self.close(True) if granted else None)

    def action_edit(self) -> None:
        if self._reviewed is None or self._over:
            return
        if (why := self._reviewed.no_edit) or (tool := self.model.tools.get(self.records[0].tool)) is None:
            self.cockpit.say(why or "Its tool is not known here yet.", "warning")
        else:
            self._field.fill("")
            self.app.push_screen(EditCallDialog(self.records[0], tool), self._edited)

    async def _edited(self, review: wire.Review | None) -> None:
        if review is not None:
            await self._load(review)

    async def action_reveal(self) -> None:
        if len(self.records) == 1:
            try:
                supplied = await self.cockpit.client.ask(wire.Reveal(self.records[0].id))
            except CockpitError as error:
                return self.cockpit.say(error.text, "danger")
            self._revealed = presentation.outline(supplied).split("\n")
            self._scroll.scroll_home(animate=False)
            self._draw()
        return None


async def _withdraw(app: BaseApp, records: list[Record]) -> None:
    await asyncio.gather(*(app.client.ask(wire.Withdraw(each.id)) for each in records), return_exceptions=True)
