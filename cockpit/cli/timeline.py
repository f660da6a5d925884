"""An incident's timeline as Markdown or CSV. Outside text stays text in both."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from cockpit import display
from cockpit.records import Record, Status
from cockpit.text import duration, visible, visible_block
from cockpit.wire import Remark

# What could begin emphasis, code, a link, HTML, an entity, a table, maths or an emoji; and what makes a bare link.
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=[/a-z+-])|(?<=www)\.", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+=.):])")
# Where a spreadsheet would begin a cell, also one that splits at semicolons, and then take it for a formula.
_FORMULA = re.compile(r"(^|[;\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


class Entry(NamedTuple):
    """Its fields are the CSV's columns: only add to the end."""

    time: str
    kind: str  # call, note, freeze, thaw, archive, rollout or alert
    who: str = ""
    role: str = ""
    what: str = ""
    target: str = ""
    workspace: str = ""
    risk: str = ""
    why: str = ""
    status: str = ""
    decided_by: str = ""
    decided_at: str = ""
    outcome: str = ""
    settled: str = ""
    command: str = ""
    id: str = ""
    summary: str = ""


def from_record(record: Record) -> Entry:
    as_a_call = f"cockpit call {record.tool} {display.arguments_text(record.args)}".rstrip()
    took = "" if record.duration_ms is None else f"took {duration(record.duration_ms)}"
    account = f" ({record.caller.account})" if record.caller.account else ""
    return Entry(
        time=record.requested_at,
        kind="call",
        who=record.caller.name + account,
        role=record.caller.kind,
        what=record.tool,
        target=record.target_text,
        workspace=record.workspace or "",
        risk=record.risk or "",
        why=record.reason or str(record.args.get("comment") or ""),  # a silence gives its reason as a comment
        status=record.status,
        decided_by=record.decided_by.name if record.decided_by else "",
        decided_at=record.decided_at or "",
        outcome=record.error.text if record.error else took,
        settled=record.settled or "",
        command=(record.preview and record.preview.command) or as_a_call,
        id=record.id,
        summary=record.preview.summary if record.preview and record.risk != "read" else "",
    )


def from_remark(remark: Remark) -> Entry:
    return Entry(remark.at, remark.kind, remark.by.name, remark.by.kind, remark.text, workspace=remark.workspace or "")


def as_csv(entries: Iterable[Entry]) -> str:
    written = io.StringIO()
    rows = ([_FORMULA.sub(r"\1'", visible_block(cell)) for cell in entry] for entry in entries)
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows([Entry._fields, *rows])
    return written.getvalue()


def as_markdown(entries: Sequence[Entry], span: str, gaps: Sequence[str]) -> str:
    """`gaps` say what is missing from it."""
    lines = ["# Timeline", "", f"{span} Times are UTC.", ""]
    for gap in gaps:
        lines += [f"**Incomplete:** {_text(visible(gap))}", ""]
    for day, that_day in groupby(entries, lambda entry: entry.time[:10]):
        lines += [f"## {day}", "", *(line for entry in that_day for line in _item(entry)), ""]
    return "\n".join(lines if entries else [*lines, "Nothing was logged.", ""])


def _item(entry: Entry) -> Iterator[str]:
    who = f"agent {_text(entry.who)}" if entry.role == "agent" else _text(entry.who)
    where = f" (workspace {_text(entry.workspace)})" if entry.workspace else ""
    told = {
        "note": f"Note by {who}{where}: {_text(entry.what)}",
        "freeze": f"{who} froze agents' changes. {_text(entry.what)}".rstrip(),
        "thaw": f"{who} lifted the freeze. {_text(entry.what)}".rstrip(),
        "archive": f"{who} archived older entries, which this leaves out. {_text(entry.what)}",
        "rollout": f"Rollout of {_text(entry.target)}{where}: {_text(entry.what)}",
        "alert": f"Alert {_code(entry.what)} {entry.status}" + f": {_text(entry.target)}" * bool(entry.target),
    }
    if entry.kind != "call":
        yield f"- **{entry.time[11:19]}** {told[entry.kind]}"
        return
    target = f": {_text(entry.target)}" if entry.target else ""
    about = ", ".join(
        filter(None, [entry.risk, entry.workspace and f"workspace {entry.workspace}", f"call {entry.id}"])
    )
    plain_read = entry.risk == "read" and entry.status == Status.OK and not entry.decided_by
    verb = "ran" if plain_read else "only previewed" if entry.status == Status.PREVIEWED else "asked for"
    yield f"- **{entry.time[11:19]}** {who} {verb} {_code(entry.what)}{target} ({_text(about)})"
    decided = "Rejected" if entry.status == Status.REJECTED else "Confirmed" if _own(entry) else "Approved"
    details = {
        "Change": _text(entry.summary),
        "Why": _text(entry.why),
        decided: entry.decided_by and f"by {_text(entry.decided_by)} at {entry.decided_at[11:19]}",
        "Outcome": "" if plain_read else _text("; ".join(filter(None, [entry.status, entry.outcome]))),
        "Settled": _text(entry.settled),
        "Command": _code(entry.command),
    }
    yield from (f"  - {label}: {text}" for label, text in details.items() if text)


def _own(entry: Entry) -> bool:
    return entry.role == "operator" and entry.who == entry.decided_by


def _text(text: str) -> str:
    lines = (_MARKUP.sub(r"\\\g<0>", line.strip()) for line in visible_block(text).split("\n") if line.strip())
    return "\\\n    ".join(_BLOCK_START.sub(r"\1\\\2", line) for line in lines)


def _code(text: str) -> str:
    text = visible(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " * ("`" in text)
    return f"{fence}{pad}{text}{pad}{fence}" if text.strip() else ""
