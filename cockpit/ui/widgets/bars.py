"""The lines that frame every screen: the header, current problems, the notice and the keys."""

from itertools import accumulate

from rich.cells import cell_len
from rich.text import Text

from cockpit.presentation import headline, outcome, status_word
from cockpit.presentation.places import named_production, places_text
from cockpit.presentation.plans import plan_name, standing, step_headline
from cockpit.protocol.records import Record
from cockpit.ui.base import AppAccess, Hint
from cockpit.ui.widgets.label import LiveLabel
from cockpit.ui.widgets.layout import shortened
from cockpit.util.text import pluralize, short_list, visible

_MARKS = {"good": "✓", "danger": "✗", "warning": "!"}


class Header(LiveLabel):
    def compose_text(self, width: int) -> Text:
        styler, model, view_target = self.styler, self.model, self.model.view_target
        right = []
        if not model.connected.is_set():
            right.append(
                styler.badge("offline", "danger") if model.connection_error else styler.text("connecting…", "muted")
            )
        elif model.state:
            waiting, agents = f"{len(model.queue)} waiting", model.state.agents
            names = f": {', '.join(agents)}" if agents and width >= 120 else ""
            right += [styler.badge("FROZEN", "danger")] if model.state.frozen else []
            right.append(styler.badge(waiting, "warning") if model.queue else styler.text(waiting, "muted"))
            right.append(
                styler.text(shortened(pluralize(len(agents), "agent") + names, 40), "agent" if agents else "muted")
            )
        status = Text("  ").join(right) + " "
        known = model.state.workspaces if model.state else {}
        name = (
            (view_target.workspace or "all workspaces")
            if view_target
            else model.workspace or (next(iter(known)) if len(known) == 1 else "")
        )
        flags = {
            *(view_target.flags if view_target else known.get(name, ())),
            *(["read-only"] if self.cockpit.client.read_only else []),
        }
        production = (
            view_target.production if view_target else "protected" in flags or named_production({"workspace": name})
        )
        badges = Text("").join(
            Text(" ") + styler.badge(flag, "accent" if flag == "read-only" else "warning") for flag in sorted(flags)
        )
        mark = styler.badge("PROD" if production is True else "P: PROD", "danger") + " " if production else Text()
        room = width - status.cell_len - badges.cell_len - mark.cell_len - 2
        workspace = styler.text(shortened(name, max(8, room // 2)), bold=True)
        target = visible(view_target.label if view_target else "")
        brand = styler.text(f"{self.cockpit.client.launcher.remote or 'cockpit'}  ", "accent", bold=True)
        brand = (
            brand if room >= workspace.cell_len + len(target) + 12 or self.cockpit.client.launcher.remote else Text()
        )
        room -= workspace.cell_len + brand.cell_len + 3
        if view_target and view_target.places:
            target = visible(places_text(view_target.places, room))
        where = styler.text(f" › {shortened(target, room, middle=True)}" if target else "")
        left = Text(" ") + mark + brand + workspace + where + badges
        return left + " " * max(1, width - left.cell_len - status.cell_len) + status


class Problems(LiveLabel):
    def compose_text(self, width: int) -> Text:
        lines = [self.styler.text(f"! {problem}", "danger", bold=True) for problem in self.model.problems]
        return Text("\n").join(
            [*lines, *([self.styler.text(self.cockpit.guide, "agent")] if self.cockpit.guide else [])]
        )


class NoticeLine(LiveLabel):
    def compose_text(self, width: int) -> Text:
        notice, failures, lines = self.cockpit.notice, self.cockpit.failures, []
        if len(failures) > 1:
            names = [f"{(each.target or {}).get('name', each.tool)} ({status_word(each)})" for each in failures]
            lines.append(
                self.styler.text(
                    f"✗ {len(failures)} calls went wrong: {short_list(names)}. F4 has each; esc dismisses.", "danger"
                )
            )
        elif failures:
            lines.append(
                self.styler.text(f"✗ {headline(failures[0])}: {outcome(failures[0])} (esc dismisses)", "danger")
            )
        for record in list(self.cockpit.running.values())[-2:] if self.screen is self.app.screen_stack[0] else ():
            lines.append(self.styler.text(f"… {headline(record)}: {record.progress or 'running'}", "warning"))
        if (plans := list(self.model.plans.values())) and self.screen is self.app.screen_stack[0]:
            lines.append(self._plan_line(plans, width))
        if (offers := self.cockpit.next_steps) and self.screen is self.app.screen_stack[0]:
            more = f", or {len(offers) - 1} more" if len(offers) > 1 else ""
            lines.append(self.styler.text("^o ", "accent", bold=True) + self.styler.text(f"{offers[0]['label']}{more}"))
        if (verdict := self.cockpit.verdict) and self.screen is self.app.screen_stack[0]:
            text = shortened(visible(f"{_MARKS[verdict.role]} {verdict.text}"), width - 2)
            lines.append(self.styler.text(text, verdict.role))
        if (absence := self.cockpit.away.absence) and self.screen is self.app.screen_stack[0]:
            summary = self.styler.text(shortened(f"{absence.text}.", width - 14), "warning")
            lines.append(summary + self.styler.text(" F4 shows it", "accent", bold=True))
        if notice:
            lines.insert(0, self.styler.text(f"{_MARKS.get(notice.role, '·')} {notice.text}", notice.role))
        return Text("\n").join(lines)

    def _plan_line(self, plans: list[Record], width: int) -> Text:
        """The newest plan that is running or has stopped."""
        plan, more = plans[-1], f" (and {len(plans) - 1} more)" if len(plans) > 1 else ""
        step = f": {step_headline(plan.next_step)}" if plan.next_step else ""
        line = self.styler.text("^o ", "accent", bold=True)
        line += self.styler.text(f"{plan_name(plan)}{more}, {standing(plan)}{step}", "warning", bold=plan.stopped)
        line.truncate(width - 2, overflow="ellipsis")
        return line


class KeyBar(LiveLabel):
    """As many of the focused part's keys as fit whole, then the screen's, which always do."""

    def compose_text(self, width: int) -> Text:
        if self.screen is not self.app.screen:
            return Text(" ")
        parts = [
            node for node in (self.screen.focused or self.screen).ancestors_with_self if isinstance(node, AppAccess)
        ]
        *inner, outer = [part.hints() for part in parts]
        always = self._joined(self._as_shown(outer))
        if not (own := self._as_shown([hint for hints in inner for hint in hints])):
            return Text(" ") + always
        ends = accumulate(cell_len(f"{keys} {label}  ") for keys, label in own)
        left = Text(" ") + self._joined(own[: sum(end + always.cell_len + 3 <= width for end in ends)])
        return left + " " * (width - left.cell_len - always.cell_len - 1) + always

    def _as_shown(self, hints: list[Hint]) -> list[Hint]:
        remapped = {acts_as: pressed for pressed, acts_as in self.model.personal.keys.items()}
        return [Hint(visible(remapped.get(key, key).replace("ctrl+", "^")), visible(label)) for key, label in hints]

    def _joined(self, hints: list[Hint]) -> Text:
        strong, muted = self.styler.bold("accent"), self.styler["muted"]
        parts = [part for keys, label in hints for part in ("  ", (keys, strong), (f" {label}", muted))]
        return Text.assemble(*parts[1:])
