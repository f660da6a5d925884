"""Finding calls in the log."""

import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec

from cockpit.log.sight import Sight
from cockpit.records import Record
from cockpit.text import timestamp
from cockpit.wire import SearchLog

_RECORD = msgspec.json.Decoder(Record)
_CALLS = "calls JOIN events ON events.seq = calls.last_seq"

Placed = tuple[int, Record]  # with the event at which the call began


def words(record: Record) -> str:
    """What a search can find a call by."""
    people = (record.caller.name, record.decided_by and record.decided_by.name)
    parts = (record.id, record.tool, record.status, record.risk, record.workspace, record.target_text, *people)
    details = (record.reason, record.error and record.error.text, record.settled, record.args, record.result)
    return " ".join(_leaves([*parts, *details]))


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)


def one(database: sqlite3.Connection, call_id: str) -> Record | None:
    found = database.execute(f"SELECT body FROM {_CALLS} WHERE id = ?", (call_id,)).fetchone()
    return _RECORD.decode(found[0]) if found else None


def newest(database: sqlite3.Connection, query: SearchLog, sight: Sight) -> list[Placed]:
    conditions, values = _conditions(query, sight)
    source, order = _CALLS, "first_seq"
    if match := _match(query):
        # Walking the text index backwards stops at the limit; ranking would read all of it.
        source = "search CROSS JOIN calls ON last_seq = search.rowid JOIN events ON seq = last_seq"
        order = "search.rowid"
        conditions, values = f"search MATCH ? AND {conditions}", [match, *values]
    rows = database.execute(
        f"SELECT first_seq, body FROM {source} WHERE {conditions} ORDER BY {order} DESC LIMIT ?", [*values, query.limit]
    )
    return _shown(sorted(rows), query, sight)


def page(database: sqlite3.Connection, query: SearchLog, sight: Sight, after: int) -> tuple[list[Placed], int]:
    """The matching calls that began after a place in the log, and the place to go on from."""
    conditions, values = _conditions(query, sight)
    if match := _match(query):
        conditions += " AND last_seq IN (SELECT rowid FROM search WHERE search MATCH ? AND rowid > ?)"
        values += [match, after]
    rows = database.execute(
        f"SELECT first_seq, body FROM {_CALLS} WHERE first_seq > ? AND {conditions} ORDER BY first_seq LIMIT 200",
        [after, *values],
    ).fetchall()
    return _shown(rows, query, sight), rows[-1][0] if rows else after


def _shown(rows: list[tuple[int, str]], query: SearchLog, sight: Sight) -> list[Placed]:
    """A word that is only in a withheld result must not find its call."""
    found = ((seq, record := _RECORD.decode(body), sight.shown(record)) for seq, body in rows)
    return [(seq, shown) for seq, whole, shown in found if shown is whole or accepts(query, shown)]


def accepts(query: SearchLog, record: Record) -> bool:
    """Whether a call that is happening now belongs in a search's results."""
    if query.agent is not None and record.caller.name != query.agent:
        return False
    if not query.spans(record.requested_at):
        return False
    terms = (query.text or "").lower().split()
    searched = words(record).lower() if terms else ""
    return all(term in searched for term in terms)


def _conditions(query: SearchLog, sight: Sight) -> tuple[str, list[Any]]:
    seen, values = sight.condition()
    conditions = ["changes" if query.changes_only else "1", seen]
    if query.until is not None:
        conditions.append("requested_at <= ?")
        values.append(timestamp(query.until))
    if query.since is not None:
        conditions.append("requested_at >= ?")
        values.append(timestamp(query.since))
    if query.agent is not None:
        conditions.append("caller = ?")
        values.append(query.agent)
    if query.statuses is not None:
        conditions.append(f"status IN ({','.join('?' * len(query.statuses))})")
        values += query.statuses
    return " AND ".join(conditions), values


def _match(query: SearchLog) -> str:
    """Each word quoted, so that none is read as FTS5 syntax, and taken as a prefix."""
    terms = (query.text or "").replace("\0", " ").split()
    return " ".join('"' + term.replace('"', '""') + '"*' for term in terms)
