"""The hash chain: each event's hash covers the event and the hash before it."""

import hashlib
import sqlite3

from cockpit.records import Verification

GENESIS = "0" * 64

# The index must show each call's last event, and nothing that its events do not say.
_MISINDEXED = """
WITH told AS (
    SELECT json_extract(body, '$.id') AS id, max(seq) AS seq, json_extract(body, '$.status') AS status,
           json_extract(body, '$.caller.name') AS caller, json_extract(body, '$.requested_at') AS at
    FROM events WHERE kind = 'call' GROUP BY 1
), indexed AS (SELECT id, last_seq, status, caller, requested_at FROM calls)
SELECT * FROM (SELECT * FROM indexed EXCEPT SELECT * FROM told)
UNION ALL SELECT * FROM (SELECT * FROM told EXCEPT SELECT * FROM indexed) LIMIT 1
"""


def link(previous: str, seq: int, at: str, kind: str, body: str) -> str:
    return hashlib.sha256(f"{previous}\n{seq}\n{at}\n{kind}\n{body}".encode()).hexdigest()


def verify(database: sqlite3.Connection, anchor: str | None) -> Verification:
    head, count, anchored = GENESIS, 0, anchor in (None, GENESIS)

    def broken(problem: str) -> Verification:
        return Verification(ok=False, events=count, head=head, problem=problem)

    database.execute("BEGIN")  # one snapshot, while the service goes on writing
    for seq, at, kind, body, stored in database.execute("SELECT * FROM events ORDER BY seq"):
        if seq != count + 1:
            return broken(f"Event {count + 1} has been removed.")
        if link(head, seq, at, kind, body) != stored:
            return broken(f"Event {seq} ({kind} at {at}) has been edited.")
        head, count = stored, seq
        anchored = anchored or stored == anchor
    if not anchored:
        return broken("The anchor is not in the chain: the log's tail was cut, or the log was rewritten.")
    if misindexed := database.execute(_MISINDEXED).fetchone():
        return broken(f"Event {misindexed[1]} and the index disagree about call {misindexed[0]}.")
    return Verification(ok=True, events=count, head=head)
