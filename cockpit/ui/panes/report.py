"""The panel under the list, which tells all that fits of the selected problem or change."""

import textwrap
from dataclasses import dataclass

from rich.text import Text

from cockpit.presentation.problems import change_line, place_of, problem_facts
from cockpit.ui.styler import Styler
from cockpit.ui.widgets import call_text
from cockpit.ui.widgets.label import Label
from cockpit.ui.widgets.layout import shortened
from cockpit.ui.widgets.table_model import TableModel
from cockpit.util.json_types import Json
from cockpit.util.text import visible

_INDENT = 9
_USUAL_LINES = 14  # it does not vary with the row, so that the list stays still
_LEAST_OF_LIST = 5
_CAUSE_LINES = 4
_MOST_WRAPPED = 4
_ROLES = {"Fix": "good", "Evidence": "muted", "Calls": "muted", "Snoozed": "muted"}


@dataclass
class _Entry:
    label: str
    place: int  # among those of its label
    text: str
    lines: int = 0


def _wrapped(text: str, width: int, most: int) -> list[str]:
    lines = textwrap.wrap(visible(text), width, break_on_hyphens=False) or [""]
    kept = [*lines[: most - 1], " ".join(lines[most - 1 :])] if len(lines) > most else lines
    return [shortened(line, width, middle="->" in line) for line in kept]  # a change ends with its new value


def _fitted(facts: dict[str, list[str]], width: int, height: int) -> list[_Entry]:
    """Each label gets a line, and the cause a few. Further entries come next, and then the rest of long ones."""
    entries = [_Entry(label, place, text) for label, texts in facts.items() for place, text in enumerate(texts)]
    cause = entries[0]
    by_need = sorted(entries, key=lambda each: (each.place, each is not cause, each.label != "Fix"))
    early = [each for each in by_need if each.place < (1 if each.label in ("Changed", "Calls") else 3)]
    wishes = [(each, 1) for each in by_need if not each.place] + [(cause, _CAUSE_LINES)]
    wishes += [(each, most) for most in (1, 2) for each in early] + [(cause, height)]
    wishes += [(each, most) for most in (1, _MOST_WRAPPED) for each in by_need]
    for entry, most in wishes:
        more = max(0, min(len(_wrapped(entry.text, width, most)) - entry.lines, height))
        entry.lines, height = entry.lines + more, height - more
    return [each for each in entries if each.lines]


def _problem_lines(styler: Styler, problem: Json, calls: list[str], width: int, height: int) -> list[Text]:
    facts = problem_facts(problem, lambda fix: f"{'f' if fix is problem['fixes'][0] else 'o'}: {fix['label']}")
    entries = _fitted(facts | ({"Calls": calls} if calls else {}), width - _INDENT, height)
    return [
        styler.text(("" if index or each.place else each.label).ljust(_INDENT), "accent")
        + styler.text(line, _ROLES.get(each.label, "text"), bold=each is entries[0])
        for each in entries
        for index, line in enumerate(_wrapped(each.text, width - _INDENT, each.lines))
    ]


def _diff_rows(line: str, width: int) -> list[str]:
    """Each row of a long line repeats its sign, and so keeps its colour."""
    rows = textwrap.wrap(line[1:], width - 1, subsequent_indent="    ", break_on_hyphens=False)
    return [shortened(line[:1] + row, width) for row in rows or [""]]


def _change_lines(styler: Styler, change: Json, width: int, height: int) -> list[Text]:
    lines = [styler.text(line) for line in _wrapped(change_line(change), width, 2)]
    if change["revert"]:
        lines.append(styler.text(shortened(visible(f"r: {change['revert']['label']}"), width), "good"))
    diff = [row for line in change["diff"].splitlines() for row in _diff_rows(visible(line), width)]
    if len(diff) > (room := max(1, height - len(lines))):
        diff[room - 1 :] = [f"… enter shows {len(diff) - room + 1} more lines"]
    return [*lines, call_text.diff(styler, "\n".join(diff), width)]


def _affects(problem: Json, other: Json) -> bool:
    """Whether the object that stands for the other problem is among those that this one affects."""
    lead, namespace = other["affected"][0], other.get("namespace")
    return (lead if namespace in (None, problem.get("namespace")) else f"{lead} -n {namespace}") in problem["affected"]


def successor(rows: TableModel) -> int | None:
    """The place of the problem that took over from one that has gone: its cause, or a symptom that outlasts it."""
    if not rows.lost or not (lost := rows.lost.report) or not lost.get("affected"):
        return None
    for index, key in enumerate(rows.order):
        if not (report := rows.all[key].report) or not report.get("affected"):
            continue
        is_elsewhere = report["affected"][0] == lost["affected"][0] and report["where"] != lost["where"]
        if not is_elsewhere and (_affects(report, lost) or (key in rows.came_instead and _affects(lost, report))):
            return index
    return None


class ReportPanel(Label):
    def __init__(self) -> None:
        super().__init__(classes="detail")

    def follow(self, report: Json | None, calls: list[str], rows: int, width: int, height: int) -> None:
        """The width and the height are what it shares with the list of so many rows."""
        lines = max(height - rows - 2, min(_USUAL_LINES, height - _LEAST_OF_LIST - 1))
        if report is None or lines < 1:
            return self.show(Text())
        styler, width = self.styler, max(2 * _INDENT, width - 2)
        is_problem = "cause" in report
        title = styler.text(f" {report['summary' if is_problem else 'object']} ", bold=True)
        title += styler.text(f"({place_of(report)}) ", "muted")
        if self.border_title != title.markup:
            self.border_title = title
        self.styles.height = lines + 1
        if is_problem:
            return self.show(Text("\n").join(_problem_lines(styler, report, calls, width, lines)))
        return self.show(Text("\n").join(_change_lines(styler, report, width, lines)))
