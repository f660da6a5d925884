"""Records, results and tools as plain text, for the command line, the screen and models alike.

What these functions return is safe to print: outside text in it has passed through `visible`.
"""

import json
import shlex
import time
from collections.abc import Sequence
from typing import Any

from cockpit.agent_records import GrantInfo
from cockpit.artifacts import artifact_result
from cockpit.charts import chart_text, is_chart
from cockpit.errors import Offer
from cockpit.records import Question, Record, Status, Step, ToolInfo
from cockpit.text import age, counted, duration, epoch, size, visible, visible_block

# Where the reader's width is not known: a table may run wide, but a chart that wraps cannot be read.
_TABLE_WIDTH = 160
_CHART_WIDTH = 76


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[visible(cell) for cell in line] for line in (header, *rows)]
    widths = [min(60, max(len(line[index]) for line in lines)) for index in range(len(header))]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def result_text(result: Any, width: int | None = None) -> str:
    """`text` as it is, `series` as charts, a list of rows as a table, and anything else as an outline.

    Rows that are only a part of a result go in the outline too, where their table would not fit the width.
    """
    if not isinstance(result, dict):
        return "" if result is None else outline(result)
    body = {key: value for key, value in result.items() if key != "cut"}
    if isinstance(body.get("text"), str):
        parts = [visible_block(body["text"].removesuffix("\n"))]
        parts += [f"[{visible(body['note'])}]"] if body.get("note") else []
    elif is_chart(body.get("series")):
        series, unit, *period = (body.pop(key, None) for key in ("series", "unit", "start", "end"))
        parts = [outline(body)] * bool(body) + [chart_text(series, unit or "", width or _CHART_WIDTH, *period)]
    elif _is_by_host(body):
        parts = _by_host(body["hosts"], width)
    elif is_one_table(result):
        parts = [_rows_text(*body.values())]
    else:
        parts = []
        for key, value in body.items():
            rows = _indented(_rows_text(value)) if _is_table(value) else ""
            fits = rows and max(map(len, rows.split("\n"))) <= (width or _TABLE_WIDTH)
            parts.append(f"{visible(key)}:\n{rows}" if fits else outline({key: value}))
    if "cut" in result:
        parts.append(f"[{visible(str(result['cut']))}]")
    return "\n".join(parts)


def _is_by_host(body: dict[str, Any]) -> bool:
    hosts = body.get("hosts")
    return isinstance(hosts, dict) and bool(hosts) and all(_is_outcome(each) for each in hosts.values())


def _is_outcome(value: Any) -> bool:
    return isinstance(value, dict) and "status" in value and value.keys() <= {"status", "result", "error"}


def _by_host(hosts: dict[str, dict[str, Any]], width: int | None) -> list[str]:
    """Trouble first. Then one table if the results fit in one, or else each answer once under all who gave it."""
    results = {name: each.get("result", {}) for name, each in hosts.items() if each["status"] == "ok"}
    rows = [
        {"host": name} | row
        for name, result in results.items()
        for row in (next(iter(result.values())) if is_one_table(result) else [result])
    ]
    plain = _is_table(rows) and not any(isinstance(v, list) or "\n" in str(v) for row in rows for v in row.values())
    merged = _rows_text(rows) if plain else ""
    merged *= max(map(len, merged.split("\n"))) <= (width or _TABLE_WIDTH)
    alike: dict[tuple[str, str], list[str]] = {}
    for name, each in sorted(hosts.items(), key=lambda item: item[0] in results):
        if not (merged and name in results):
            text = visible(each.get("error", {}).get("text", "")) or result_text(
                each.get("result"), width and width - 2
            )
            alike.setdefault((each["status"], text), []).append(name)
    blocks = [
        visible(f"{', '.join(names)}: {status.replace('_', ' ')}") + f"\n{_indented(text)}" * bool(text)
        for (status, text), names in alike.items()
    ]
    return blocks + [merged] * bool(merged)


def is_one_table(result: dict[str, Any]) -> bool:
    tables = [_is_table(value) for key, value in result.items() if key != "cut"]
    return tables == [True] and not is_chart(result.get("series"))


def _rows_text(rows: list[dict[str, Any]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    cells = [[_scalar(column, row.get(column)) for column in columns] for row in rows]
    return table([_label(column).upper() for column in columns], cells)


def _label(key: str) -> str:
    return visible(key.removesuffix("_bytes"))  # the value carries its own unit


def outline(value: Any) -> str:
    return "\n".join(_outline(value, ""))


def _outline(value: Any, key: str) -> list[str]:
    if isinstance(value, dict) and value:
        lines = []
        for name, item in value.items():
            inner = _outline(item, name)
            if len(inner) == 1 and not (isinstance(item, dict | list) and item):
                lines.append(f"{_label(name)}: {inner[0]}")
            else:
                lines += [f"{visible(name)}:", *(f"  {line}" for line in inner)]
        return lines
    if isinstance(value, list) and value:
        blocks = (_outline(item, "") for item in value)
        return [("  " if index else "- ") + line for block in blocks for index, line in enumerate(block)]
    return visible_block(_scalar(key, value) or "-").split("\n")


def _is_table(value: Any) -> bool:
    def flat(cell: Any) -> bool:
        return not isinstance(cell, dict) and not (isinstance(cell, list) and len(str(cell)) > 400)

    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(row, dict) and len(row) <= 12 and all(map(flat, row.values())) for row in value)
    )


def _scalar(key: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ",".join(_scalar(key, item) for item in value) or "(none)"
    if key.endswith("bytes") and isinstance(value, int):
        return size(value)
    return json.dumps(value, ensure_ascii=False)


def arguments_text(args: dict[str, Any]) -> str:
    """Arguments as they would be typed after `cockpit call TOOL`."""
    values = {key: value if isinstance(value, str) else json.dumps(value) for key, value in args.items()}
    return visible(" ".join(f"{key}={shlex.quote(value)}" for key, value in values.items()))


def headline(record: Record) -> str:
    whose = " (run by the agent)" * record.run_by_agent
    return visible(f"{record.tool}{whose}: {record.target_text}".removesuffix(": "))


def step_text(step: Step) -> str:
    """Its preview is indented, so that nothing in that can pass for another step."""
    body = [arguments_text(step.args), visible_block(step.preview.text) if step.preview else ""]
    heading = visible(f"Step {step.number}  {step.tool}: {step.target_text}  ({step.risk})")
    return "\n".join([heading, *map(_indented, filter(None, body))])


def question_text(question: Question) -> str:
    options = [f"  {label}  {option}" for label, option in zip(question.labels, question.options, strict=True)]
    return "\n".join(map(visible, [question.question, *options]))


def answer_prompt(question: Question) -> str:
    labels = question.labels
    if not labels:
        return "Type your answer."
    several = f"some of {labels[0]} to {labels[-1]}, such as {labels[0]},{labels[1]}"
    picks = several if question.kind == "several_of" else f"{', '.join(labels[:-1])} or {labels[-1]}"
    return f"Type {picks}, or anything else in your own words."


def grant_text(grant: GrantInfo) -> str:
    left = f"{counted(grant.uses_left, 'time')} within {age(epoch(grant.expires_at) - time.time() + 1)}"
    return visible(f"{grant.agent.name} may call {grant.tool} on {grant.reach} ({grant.workspace}), {left}.")


def told(record: Record) -> list[str]:
    """What operators have said or done that a call's agent must know."""
    lines = [f"NOTE FROM OPERATOR {note.by}: {note.text}" for note in record.notes]
    if record.edited:
        lines.append(f"{record.edited.by} edited the arguments. They are now: {arguments_text(record.args)}")
    if struck := [str(step.number) for step in record.steps if step.struck]:
        lines.append(f"The operator struck out step {', '.join(struck)}. Do not do that in another way.")
    return list(map(visible, lines))


def status_word(record: Record) -> str:
    """Its status, or a truer word where that would mislead."""
    return "cancelled" if record.cancelled else "went bad" if record.setback else str(record.status)


def _complaint(record: Record, text: str) -> str:
    return f"{status_word(record)}: {text.removeprefix('It was cancelled. ')}"


def outcome(record: Record) -> str:
    """What became of a call, in a line."""
    took = f" in {duration(record.duration_ms)}" if record.duration_ms is not None else ""
    if record.error:
        return visible(_complaint(record, record.error.text))
    if record.setback:
        return visible(f"done, but then {record.settled}")
    return f"{'done' if record.status is Status.OK else record.status}{took}"


def outcome_lines(record: Record) -> list[str]:
    """Where there is room for a program's whole complaint. Indented, so that none of it passes for our own words."""
    whole = visible_block(_complaint(record, record.error.text)) if record.error else outcome(record)
    return whole.replace("\n", "\n  ").split("\n")


def offer_text(offer: Offer) -> str:
    return visible(f"To {offer['label']}: cockpit call {offer['tool']} {arguments_text(offer['args'])}")


def replay_note(record: Record) -> str:
    return f"This is the outcome of your same call at {record.requested_at}. Nothing new ran; ask again for that."


def away_warning(seconds: float) -> str:
    return f"The agent has not asked about this call for {age(seconds)}. It may have moved on."


def decided(record: Record) -> str:
    if record.decided_by is None:
        return ""
    verb = "answered" if record.questions else "granted" if record.grant else "approved"
    return visible(f"{'rejected' if record.status is Status.REJECTED else verb} by {record.decided_by.name}")


def record_facts(record: Record) -> dict[str, str]:
    decision = record.decided_by and (f"{decided(record)} at {record.decided_at}")
    facts = {
        "Call": f"{record.id}  {record.tool}" + (f"  ({record.risk})" if record.risk else ""),
        "Status": outcome_lines(record)[0] if record.error else f"{record.status}  {record.progress or ''}".rstrip(),
        "Asked by": f"{record.caller.kind} {record.caller.name} at {record.requested_at}",
        "Reason": record.reason,
        "Workspace": record.workspace,
        "Target": record.target_text,
        "Arguments": None if record.steps or record.questions or _is_artifact(record) else arguments_text(record.args),
        "Edited": record.edited and f"by {record.edited.by}, from {arguments_text(record.edited.asked)}",
        "Run by": "the agent itself, not by Cockpit" if record.run_by_agent else None,
        "Part of": record.part_of,
        "Steps": ", ".join(f"{step.number} {step.state} {step.id or ''}".strip() for step in record.steps),
        "Rule": record.rule,
        "Decision": decision,
        "Took": None if record.duration_ms is None else duration(record.duration_ms),
        "Settled": record.settled,
        "Undo": record.undo and offer_text(record.undo),
        "Expires": record.expires_at if record.status is Status.PENDING else None,
    }
    return {label: visible(text) for label, text in facts.items() if text}


def facts_text(facts: dict[str, str]) -> str:
    width = max(map(len, facts), default=0)
    return "\n".join(f"{visible(label):<{width}}  {visible(text)}" for label, text in facts.items())


def record_text(record: Record, width: int | None = None) -> str:
    parts = [facts_text(record_facts(record))]
    if len(complaint := outcome_lines(record)) > 1:
        parts.append("\n".join(complaint))
    if record.preview:
        parts.append("Preview\n" + _indented(visible_block(record.preview.text)))
    if record.questions:
        parts.append("Asks\n" + _indented("\n".join(map(question_text, record.questions))))
    if _is_artifact(record):
        parts.append(
            f"{visible(str(record.args.get('title')))}\n{_indented(_artifact_text(record, width and width - 2))}"
        )
    elif record.result is not None:
        parts.append("Result\n" + _indented(result_text(record.result, width and width - 2)))
    return "\n\n".join([*parts, *map(offer_text, record.offers)])


def _is_artifact(record: Record) -> bool:
    return record.tool == "emit_execution_artifact" and record.status is Status.OK


def _artifact_text(record: Record, width: int | None) -> str:
    content = str(record.args.get("content"))
    try:
        return result_text(artifact_result(content, record.args.get("format", "markdown")), width)
    except ValueError:  # masking can spoil its shape
        return visible_block(content)


def _indented(text: str) -> str:
    return "\n".join(f"  {line}" for line in text.split("\n"))


def argument_type(schema: dict[str, Any]) -> str:
    return "|".join(map(str, schema["enum"])) if "enum" in schema else str(schema.get("type", "any"))


def argument_rows(tool: ToolInfo) -> list[tuple[str, str, str]]:
    """Each argument's name, type and meaning."""
    rows = []
    for name, schema in tool.input_schema["properties"].items():
        kind = argument_type(schema)
        if name in tool.input_schema["required"]:
            kind += ", required"
        elif "default" in schema:
            kind += f", default {_scalar('', schema['default'])}"
        rows.append((name, kind, schema.get("description", "")))
    return rows


def example_commands(tool: ToolInfo) -> list[str]:
    return [f"cockpit call {tool.name} {arguments_text(example)}".rstrip() for example in tool.examples]


def tool_text(tool: ToolInfo) -> str:
    facts = {"Risk": str(tool.risk), "Domain": tool.domain, "Decision": f"{tool.decision}: {tool.rule}"}
    facts["Scope keys"] = ", ".join(tool.scope_keys) or "none"
    if tool.unavailable_reason:
        facts["Unavailable"] = tool.unavailable_reason
    arguments = "\n".join(f"{name} ({kind})\n    {meaning}" for name, kind, meaning in argument_rows(tool))
    return "\n\n".join(
        [
            f"{tool.name}\n{tool.description}",
            facts_text(facts),
            "Examples\n" + _indented("\n".join(example_commands(tool))),
            "Arguments\n" + _indented(arguments),
        ]
    )
