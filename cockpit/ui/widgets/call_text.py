"""A waiting call, worded for the person who decides. What the caller wrote is set apart from what was found."""

import textwrap
from collections.abc import Sequence

from rich.cells import chop_cells
from rich.text import Text

from cockpit.presentation import arguments_text, duplicates_text, question_text, rejection_text
from cockpit.presentation.places import in_production
from cockpit.protocol.records import Record, Step
from cockpit.ui.styler import Styler, diff_role
from cockpit.ui.widgets.layout import shortened
from cockpit.ui.widgets.step_list import step_line
from cockpit.util.text import pluralize, short_list, visible

NEWLINE = Text("\n")
_LONGEST_REJECTION = 150  # so that it cannot push the preview's own warnings out of sight


def _production_badge(styler: Styler, *records: Record | Step) -> Text:
    return styler.badge("PROD", "danger") + " " if any(map(in_production, records)) else Text()


def heading(styler: Styler, record: Record | Step, targets: str = "", others: Sequence[Record] = ()) -> Text:
    badge = styler.risk_badge(record.risk) + " " if record.risk else Text()
    return (
        _production_badge(styler, record, *others)
        + badge
        + styler.text(record.tool, bold=True)
        + styler.text(f"  {targets or record.target_text}", "accent", bold=True)
    )


def about_several(styler: Styler, records: list[Record], width: int) -> tuple[Text, list[Text]]:
    """One heading, then their targets, then what was found of each."""
    targets = pluralize(len(records), (records[0].target or {}).get("kind", "target"))
    listed = NEWLINE.join(
        styler.text("· ") + _production_badge(styler, each) + styler.text(each.target_text) for each in records
    )
    return heading(styler, records[0], targets, records), [listed, *(findings(styler, each, width) for each in records)]


def warnings(styler: Styler, texts: list[str]) -> Text:
    return NEWLINE.join(styler.text(f"! {text}", "warning", bold=True) for text in texts)


def warnings_of(records: list[Record]) -> list[str]:
    """Each warning once, with the targets that it is about if that is not all of them."""
    about: dict[str, list[str]] = {}
    for record in records:
        rejected = [shortened(rejection_text(each), _LONGEST_REJECTION) for each in record.rejections[:1]]
        for text in (*rejected, *(record.preview.warnings if record.preview else ())):
            about.setdefault(text, []).append((record.target or {}).get("name", record.id))
    return [text if len(names) == len(records) else f"{short_list(names)}: {text}" for text, names in about.items()]


def type_name_prompt(styler: Styler, wanted: str, purpose: str) -> Text:
    return styler.text("Type ") + styler.text(wanted, "danger", bold=True) + styler.text(f" to {purpose}: ")


ENTER_IS_NOT_Y = "Enter does not confirm this. Press y, or esc to go back."


def press_y_prompt(styler: Styler, purpose: str) -> Text:
    return styler.text("Press ") + styler.text("y", "accent", bold=True) + styler.text(f" to {purpose}.")


def _rows(text: str, width: int) -> list[str]:
    width = max(width, 16)
    wrapped = textwrap.wrap(visible(text), width, break_on_hyphens=False)
    return [piece for row in wrapped for piece in chop_cells(row, width)]  # wide characters take two cells


def facts(styler: Styler, labelled: dict[str, str], width: int) -> Text:
    indent = max(map(len, labelled), default=0) + 2
    return NEWLINE.join(
        styler.text(("" if index else label).ljust(indent), "muted") + styler.text(row)
        for label, text in labelled.items()
        for index, row in enumerate(_rows(text, width - indent))
    )


def why_it_waits(record: Record, duplicates: Sequence[Record] = ()) -> dict[str, str]:
    """Facts for an approver: the problem that a call addresses, the rule that holds it, and who else asks."""
    about = {
        "Problem": next((each.text for each in record.evidence if each.kind == "problem"), ""),
        "Held": record.rule or "",
        "Also asked": duplicates_text(list(duplicates)) if duplicates else "",
    }
    return {label: text for label, text in about.items() if text}


def findings(styler: Styler, record: Record | Step, width: int, **more: str) -> Text:
    preview = record.preview
    if preview is None:
        return Text()
    protector = "" if record.protected_by == record.workspace else f" by {record.protected_by}"
    if isinstance(record, Record) and record.run_by_agent:
        more["Run by"] = "the agent itself, not by Cockpit"
    if isinstance(record, Record) and record.part_of:
        more["Made by"] = (
            f"step {record.step} of plan {record.part_of}" if record.step else f"schedule {record.part_of}"
        )
        more |= {"Asks again": record.asks_again} if record.asks_again else {}
    steps = record.steps if isinstance(record, Record) else []
    workspace = (record.workspace or "several or none") + (f" (protected{protector})" if record.protected_by else "")
    command = styler.text(f"$ {preview.command}", "muted") if preview.command else Text()
    return paragraphs(
        styler.text(preview.summary),
        *(step_line(styler, step, width) for step in steps),
        diff(styler, preview.diff, width),
        facts(styler, {"Workspace": workspace} | more | preview.facts, width),
        command,
        gap=0,
    )


def diff(styler: Styler, text: str, width: int) -> Text:
    def fitted(line: str) -> str:
        """An unchanged line that is cut already need not wrap too."""
        return shortened(line, max(width, 16)) if line.startswith(" ") and line.endswith("…") else line

    return NEWLINE.join(styler.text(fitted(line), diff_role(line)) for line in text.splitlines())


def quoted(styler: Styler, title: str, lines: list[str], width: int, most_rows: int | None = None) -> Text:
    """Every row gets the bar, so that no line break or padding can make a caller's words pass for ours."""
    rows = [row for line in lines for row in _rows(line, width - 4)]
    if most_rows is not None and len(rows) > most_rows:
        rows = [*rows[: most_rows - 1], shortened(f"{rows[most_rows - 1]} …", max(width - 4, 16))]
    return paragraphs(
        styler.text(title, "agent", bold=True), *(styler.text(f"┃ {row}", "agent") for row in rows), gap=0
    )


def who(record: Record) -> str:
    return f"{record.caller.kind.capitalize()} {record.caller.name}"


def callers_words(styler: Styler, record: Record, width: int, most_rows: int | None = None) -> Text:
    if record.questions:
        asked = [line for question in record.questions for line in question_text(question).split("\n")]
        return quoted(styler, f"{who(record)} asks:", [*filter(None, [record.reason]), *asked], width)
    args = {} if record.steps else record.edited.asked if record.edited else record.args
    lines = list(filter(None, [record.reason or "(no reason given)", arguments_text(args)]))
    words = quoted(styler, f"{who(record)} asks:", lines, width, most_rows)
    if record.edited is None:
        return words
    now = quoted(styler, f"As edited by {record.edited.by}:", [arguments_text(record.args)], width, most_rows)
    return paragraphs(words, now, gap=0)


def paragraphs(*parts: Text, gap: int = 1) -> Text:
    return Text("\n" * (gap + 1)).join(part for part in parts if part)
