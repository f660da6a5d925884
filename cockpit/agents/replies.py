"""A call's record in a few words, written for a model: what happened, and what to do next."""

from cockpit.display import decided, headline, replay_note, result_text, told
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
_STOPPED_PLAN = "Do not repeat the steps that were done. Mend the cause, and propose the rest anew."


def reply_text(record: Record) -> str:
    """Operators' words come before any result, which could imitate them."""
    state, _, rest = _outcome(record).partition("\n")
    return "\n".join(filter(None, [state, *told(record), rest]))


def _outcome(record: Record) -> str:
    call = f"{headline(record)} (id {record.id})"
    wait = f'Call cockpit_wait with id "{record.id}"'
    if record.status is Status.PENDING:
        wanted = "answer" if record.questions else "approval"
        return (
            f"NOT RUN YET. {call} is waiting for an operator's {wanted} until {record.expires_at}. "
            f"{wait} to keep waiting, or cockpit_withdraw to drop it. Do not say that it is done."
        )
    if record.status is Status.RUNNING:
        return f"STILL RUNNING. {call}. {visible(record.progress or '')} {wait} for its outcome."
    approved = f", {decided(record)}" if record.decided_by and record.status is Status.OK else ""
    lines = [
        f"{record.status.upper()}. {call}{approved}.",
        visible(record.error.text) if record.error else "",
        replay_note(record) if record.replayed else "",
        result_text(record.result),
        _STOPPED_PLAN if record.steps and record.status is Status.PARTIAL else _NEXT.get(record.status),
    ]
    return "\n".join(filter(None, lines))
