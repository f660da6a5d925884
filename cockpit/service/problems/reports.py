"""Problems and changes as the JSON that callers get: masked first, then cut to size. Masking may block."""

import json
from collections.abc import Sequence

from cockpit.framework.arguments import parameters
from cockpit.framework.change import Change
from cockpit.framework.problem import Ref
from cockpit.protocol.runbooks import RUN_TOOL
from cockpit.redaction.redactor import Redactor
from cockpit.service.problems.found import OUTSIDE_SCOPE, Found
from cockpit.service.problems.history import PlacedChange
from cockpit.service.problems.runbook_fixes import runbook_fixes
from cockpit.service.problems.snoozes import Snooze
from cockpit.util.errors import Offer
from cockpit.util.json_types import Json
from cockpit.util.text import timestamp

BRIEF = 1475  # characters of JSON, for one of the problems that a tool returns
WHOLE = 6000  # for the screen
_MOST_AFFECTED = 30
_MOST_EVIDENCE = 20
_LONGEST_LINE = 240
_LONGEST_CAUSE = 600
_MOST_DIFF_LINES = 60
# While a problem is too long, each list in turn is cut down to so many entries.
_CUTS = (("affected", 4), ("evidence", 6), ("changes", 2), ("fixes", 3), ("evidence", 3), ("changes", 1))
_CUTS_AT_LAST = (("affected", 2), ("fixes", 2), ("evidence", 2))


def _cut(text: str, most: int = _LONGEST_LINE) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _present(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}


def _without_secret(offer: Offer | None, redactor: Redactor) -> Offer | None:
    """An offer that masking would alter could not be taken."""
    return offer if offer and redactor.value(offer) == offer else None


def problem_report(found: Found, changes: Sequence[Change], snooze: Snooze | None, room: int) -> Json:
    problem, cause, namespace = found.problem, found.problem.cause, found.lead.namespace
    affected = problem.affected[:_MOST_AFFECTED]
    redactor = found.place.admission.redactor
    mask = redactor.text

    def named(ref: Ref) -> str:
        return mask(f"{ref} -n {ref.namespace}" if ref.namespace not in ("", namespace) else str(ref))

    report = {"id": found.id, "kind": problem.kind, "severity": problem.severity}
    whole: Json = report | {"summary": _cut(mask(found.headline)), "where": mask(found.place.label)}
    whole |= _present(namespace=namespace, since=problem.since and timestamp(problem.since))
    whole["cause"] = {"text": _cut(mask(cause.text), _LONGEST_CAUSE), "object": None, "certainty": cause.certainty}
    if problem.kind != OUTSIDE_SCOPE:
        whole["cause"] |= _present(
            object=mask(str(cause.object)), namespace=cause.object.namespace, field=_cut(mask(cause.field))
        )
    evidence = mask("\n".join(problem.evidence)).split("\n")  # as one text, since a key may span lines
    whole |= {
        "affected": list(map(named, affected)),
        "evidence": [_cut(line) for line in evidence if line.strip()][:_MOST_EVIDENCE],
        "changes": [
            {"at": timestamp(it.at), "by": mask(it.by), "object": named(it.object), "summary": _cut(mask(it.summary))}
            for it in changes
        ],
        "fixes": _fixes(found, changes, redactor),
    }
    if snooze:
        whole["snoozed"] = {"until": snooze.until, "by": snooze.by, "reason": _cut(mask(snooze.reason))}
    for name, least in (*_CUTS, *_CUTS_AT_LAST):
        while len(whole[name]) > least and len(json.dumps(whole, ensure_ascii=False)) > room:
            whole[name].pop()
    if more := len(problem.affected) - len(whole["affected"]):
        whole["affected"].append(f"and {more:,} more")
    return whole


def _fixes(found: Found, changes: Sequence[Change], redactor: Redactor) -> list[Offer]:
    """The rules' own, then the revert of the likeliest change. Those that need nothing filled in come first.

    The user's runbooks follow the best of these, which keeps its key. Those that come with Cockpit are last.
    """
    offered = [*found.problem.fixes, _revert(changes, found.problem.fixes)]
    fixes: list[Offer] = []
    for fix in filter(None, (_without_secret(each, redactor) for each in offered)):
        if not any((fix["tool"], fix["args"]) == (each["tool"], each["args"]) for each in fixes):
            fixes.append(fix)

    def lacks_an_argument(fix: Offer) -> bool:
        if fix["tool"] == RUN_TOOL:
            return any(each.offer is fix and not each.complete for each in runbooks)
        tool = found.place.usable(fix["tool"])
        wanted = parameters(tool.arguments).items() if tool else ()
        return any(each.required and name not in fix["args"] for name, each in wanted)

    runbooks = [each for each in runbook_fixes(found) if _without_secret(each.offer, redactor)]
    fixes.sort(key=lacks_an_argument)
    fixes[1:1] = (each.offer for each in runbooks if not each.shipped)
    return sorted([*fixes, *(each.offer for each in runbooks if each.shipped)], key=lacks_an_argument)


def _revert(changes: Sequence[Change], fixes: Sequence[Offer]) -> Offer | None:
    """That of the likeliest change, unless a fix does the same."""
    if not changes:
        return None
    same = changes[0].same_as_revert
    return None if same and any(map(same, fixes)) else changes[0].revert


def change_report(placed: PlacedChange) -> Json:
    change, redactor = placed.change, placed.place.admission.redactor
    lines = redactor.text(change.diff).splitlines()
    rest = [f"… and {len(lines) - _MOST_DIFF_LINES:,} more lines"] if len(lines) > _MOST_DIFF_LINES else []
    return {
        "at": timestamp(change.at),
        "by": redactor.text(change.by),
        "object": redactor.text(str(change.object)),
        **_present(namespace=change.object.namespace),
        "where": redactor.text(placed.place.label),
        "summary": _cut(redactor.text(change.summary)),
        "diff": "\n".join([*map(_cut, lines[:_MOST_DIFF_LINES]), *rest]),
        "revert": _without_secret(change.revert, redactor),
    }
