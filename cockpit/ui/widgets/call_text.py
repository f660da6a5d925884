"""A waiting call, worded for the person who decides. What the caller wrote is set apart from what was found."""

import textwrap

from rich.cells import chop_cells
from rich.text import Text

from cockpit.display import arguments_text
from cockpit.records import Record
from cockpit.text import visible
from cockpit.ui.ink import Ink

NEWLINE = Text("\n")


def heading(ink: Ink, record: Record) -> Text:
    badge = ink.risk_badge(record.risk) + " " if record.risk else Text()
    return badge + ink.text(record.tool, bold=True) + ink.text(f"  {record.target_text}", "accent", bold=True)


def warnings(ink: Ink, texts: list[str]) -> Text:
    return NEWLINE.join(ink.text(f"! {text}", "warning", bold=True) for text in texts)


def _rows(text: str, width: int) -> list[str]:
    width = max(width, 16)
    wrapped = textwrap.wrap(visible(text), width, break_on_hyphens=False)
    return [piece for row in wrapped for piece in chop_cells(row, width)]  # wide characters take two cells


def facts(ink: Ink, labelled: dict[str, str], width: int) -> Text:
    indent = max(map(len, labelled), default=0) + 2
    return NEWLINE.join(
        ink.text(("" if index else label).ljust(indent), "muted") + ink.text(row)
        for label, text in labelled.items()
        for index, row in enumerate(_rows(text, width - indent))
    )


def findings(ink: Ink, record: Record, width: int, **more: str) -> Text:
    preview = record.preview
    if preview is None:
        return Text()
    protector = "" if record.protected_by == record.workspace else f" by {record.protected_by}"
    workspace = f"{record.workspace}" + f" (protected{protector})" * bool(record.protected_by)
    command = ink.text(f"$ {preview.command}", "muted") if preview.command else Text()
    return paragraphs(
        ink.text(preview.summary),
        diff(ink, preview.diff),
        facts(ink, {"Workspace": workspace} | more | preview.facts, width),
        command,
        gap=0,
    )


def diff(ink: Ink, text: str) -> Text:
    def role(line: str) -> str:
        heads = line.startswith(("@@", "--- ", "+++ "))
        return "accent" if heads else {"+": "good", "-": "danger", "~": "warning"}.get(line[:1], "muted")

    return NEWLINE.join(ink.text(line, role(line)) for line in text.splitlines())


def quoted(ink: Ink, title: str, lines: list[str], width: int, most_rows: int | None = None) -> Text:
    """Every row gets the bar, so that no line break or padding can make a caller's words pass for ours."""
    rows = [row for line in lines for row in _rows(line, width - 4)]
    if most_rows is not None and len(rows) > most_rows:
        rows = [*rows[: most_rows - 1], f"{rows[most_rows - 1]} …"]
    return NEWLINE.join([ink.text(title, "agent", bold=True), *(ink.text(f"┃ {row}", "agent") for row in rows)])


def callers_words(ink: Ink, record: Record, width: int, most_rows: int | None = None) -> Text:
    lines = [record.reason or "(no reason given)", arguments_text(record.args)]
    return quoted(
        ink,
        f"{record.caller.kind.capitalize()} {record.caller.name} asks:",
        list(filter(None, lines)),
        width,
        most_rows,
    )


def paragraphs(*parts: Text, gap: int = 1) -> Text:
    return Text("\n" * (gap + 1)).join(part for part in parts if part)
