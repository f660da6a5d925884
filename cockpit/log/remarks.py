"""Finding what people did besides calls: notes, freezes and thaws."""

import sqlite3

import msgspec

from cockpit.log.sight import Sight
from cockpit.text import timestamp
from cockpit.wire import Remark, SearchLog

KINDS = ("note", "freeze", "thaw")


def from_event(seq: int, at: str, kind: str, body: str) -> Remark:
    return msgspec.convert(msgspec.json.decode(body) | {"seq": seq, "at": at, "kind": kind}, Remark)


def matching(database: sqlite3.Connection, query: SearchLog, sight: Sight) -> list[Remark]:
    """Oldest first. No index holds them, so the scan goes back no further than `since`."""
    first = 0
    if query.since is not None:
        before = "SELECT seq FROM events WHERE at < ? ORDER BY seq DESC LIMIT 1"
        (first,) = database.execute(before, [timestamp(query.since)]).fetchone() or (0,)
    rows = database.execute(
        "SELECT seq, at, kind, body FROM events WHERE seq > ? AND kind IN (?, ?, ?) ORDER BY seq", [first, *KINDS]
    )
    return [remark for row in rows if accepts(query, sight, remark := from_event(*row))]


def accepts(query: SearchLog, sight: Sight, remark: Remark) -> bool:
    seen = sight.rights.may_see(remark.workspace) if remark.workspace else bool(sight.rights.sees)
    words = f"{remark.kind} {remark.by.name} {remark.workspace or ''} {remark.text}".lower()
    return (
        seen
        and query.statuses is None
        and query.agent in (None, remark.by.name)
        and query.spans(remark.at)
        and all(term in words for term in (query.text or "").lower().split())
    )
