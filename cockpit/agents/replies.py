"""A call's record in a few words, written for a model: what happened, and what to do next."""

from cockpit.display import headline, replay_note, result_text
from cockpit.records import Record, Status
from cockpit.text import visible

NO_ERROR = (Status.OK, Status.PENDING, Status.RUNNING)
_NEXT = {
    Status.REFUSED: "Nothing ran. Do not try to get around this; correct the call, or tell the user what you need.",
    Status.REJECTED: "Nothing ran. Do not ask again unchanged; follow the operator's reason.",
    Status.EXPIRED: "Ask again only if it is still needed, and tell the user that it needs approval.",
    Status.WITHDRAWN: "Ask again if it is still needed.",
    Status.FAILED: "Mend the cause before trying again.",
    Status.UNKNOWN: "Read the target's state first. A repeat always needs approval.",
    Status.PARTIAL: "Only some targets were done. Deal with the others one by one.",
}


def reply_text(record: Record) -> str:
    call = f"{headline(record)} (id {record.id})"
    wait = f'Call cockpit_wait with id "{record.id}"'
    if record.status is Status.PENDING:
        return (
            f"NOT RUN YET. {call} is waiting for an operator's approval until {record.expires_at}. "
            f"{wait} to keep waiting, or cockpit_withdraw to drop it. Do not say that it is done."
        )
    if record.status is Status.RUNNING:
        return f"STILL RUNNING. {call}. {visible(record.progress or '')} {wait} for its outcome."
    approved = f", approved by {record.decided_by.name}" if record.decided_by and record.status is Status.OK else ""
    lines = [
        f"{record.status.upper()}. {call}{approved}.",
        visible(record.error.text) if record.error else "",
        replay_note(record) if record.replayed else "",
        result_text(record.result),
        _NEXT.get(record.status),
    ]
    return "\n".join(filter(None, lines))
