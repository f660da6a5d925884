"""Writes each change of a call to the log, and only then announces it to listeners."""

import asyncio
import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from cockpit.audit.store import AuditLog
from cockpit.gate.background_tasks import Background
from cockpit.gate.call import GateCall
from cockpit.protocol.records import Caller, Problem, Record, Status, Step
from cockpit.protocol.wire import SearchLog
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Refusal
from cockpit.util.text import timestamp

_MOST_RECOVERED = 100_000
_MOST_KEPT = 1000
_QUICK_SECONDS = 0.1
UNKNOWN_ADVICE = "It may or may not have happened. Look at the target before asking again."


def stopped_problem(record: Record) -> tuple[Status, Problem | None]:
    """What becomes of an unfinished call when the service ends."""
    if record.status is Status.PENDING:
        advice = "Ask again."
        if record.duplicate_of:
            advice = "Another call may have made the same change. Look at the target before asking again."
        return Status.EXPIRED, Problem(
            ErrorCode.SERVICE_STOPPED, f"The service stopped while it waited. It did not run. {advice}"
        )
    if record.resumable and not any(step.in_doubt for step in record.steps):
        changed = any(step.risk.changes and step.status is Status.OK for step in record.steps)
        if record.next_step is None:
            return Status.OK, None
        why = f"The service stopped before step {record.next_step.number} was done."
        return Status.PARTIAL if changed else Status.FAILED, Problem(ErrorCode.SERVICE_STOPPED, why)
    if record.changes:
        return Status.UNKNOWN, Problem(ErrorCode.SERVICE_STOPPED, f"The service stopped while it ran. {UNKNOWN_ADVICE}")
    return Status.UNKNOWN, Problem(
        ErrorCode.SERVICE_STOPPED, "The service stopped while it ran. It changes nothing: ask again."
    )


class Journal:
    def __init__(self, log: AuditLog) -> None:
        self.log = log
        self.listeners: set[Callable[[Record], None]] = set()
        self.unwritten: dict[str, Record] = {}  # outcomes that the log could not take
        self._recovered = False
        self._ours: set[str] = set()
        self._unknown: set[str] = set()
        self._missed_annotations: deque[tuple[str, dict[str, object]]] = deque(maxlen=_MOST_KEPT)
        self._catching_up = asyncio.Lock()
        self._recording = Background()

    async def catch_up(self) -> None:
        """Write what the log has missed.

        The log reports its own failures, and the service calls this again each tick.
        """
        async with self._catching_up:
            with suppress(CockpitError):
                for record in list(self.unwritten.values()):
                    await self.log.add_call(record, durable=False)
                    self.unwritten.pop(record.id, None)
                while self._missed_annotations:
                    await self.log.add_annotation(*self._missed_annotations[0])
                    self._missed_annotations.popleft()
                if not self._recovered:
                    await self._recover()
                elif self.log.problem:
                    await self.log.open()

    async def annotation(self, kind: str, by: Caller) -> None:
        """Log an action that takes effect even if the log is down. In that case this raises, and logs it later."""
        try:
            await self.catch_up()  # keeps the annotations in order
            await self.log.add_annotation(kind, {"by": by})
        except Refusal:
            late = f"This was at {timestamp()}, while the log was down."
            self._missed_annotations.append((kind, {"by": by, "text": late}))
            raise

    async def _recover(self) -> None:
        """End the calls that the last service left open. None goes on by itself."""
        await self.log.open()
        for record in await self.log.newest(
            SearchLog(statuses=[Status.PENDING, Status.RUNNING], limit=_MOST_RECOVERED)
        ):
            if record.id not in self._ours:
                ended = replace(record, steps=[await self._as_it_ended(step) for step in record.steps])
                status, problem = stopped_problem(ended)
                await self.log.add_call(replace(ended, status=status, error=problem), durable=False)
        lost = SearchLog(statuses=[Status.UNKNOWN], changes_only=True, limit=_MOST_KEPT)
        self._unknown.update(map(_repeat_key, await self.log.newest(lost)))
        self._recovered = True
        self._ours.clear()

    async def _as_it_ended(self, step: Step) -> Step:
        """A plan logs each step's id before the step begins, so the step's own call says what became of it."""
        if step.status is None or step.status.final:
            return step
        own = await self.log.call(step.id) if step.id and not (step.check or step.manual) else None
        if own is None:
            return replace(step, id=None, status=None, outcome=None)
        status = own.status if own.status.final else stopped_problem(own)[0]
        return replace(step, status=status, risk=step.risk.raised_to(own.risk), outcome=None)

    async def record(self, call: GateCall, *, required: bool = False) -> None:
        """With `required`, a log that cannot be written is a refusal. Otherwise the caller still gets its answer."""
        record = call.record
        if not self._recovered and not record.status.final:
            self._ours.add(record.id)
        try:
            await self.log.add_call(record, durable=record.changes)
        except Refusal:
            if required:
                raise
            if record.status.final and (record.decided_by or len(self.unwritten) < _MOST_KEPT):
                self.unwritten[record.id] = record
        if record.changes and record.status is Status.UNKNOWN:
            self._unknown.add(_repeat_key(record))
        elif record.changes and record.status is Status.OK:
            self._unknown.discard(_repeat_key(record))
        self.announce(call, record)

    def record_if_slow(self, call: GateCall) -> None:
        """A quick read is logged once, with its outcome, which halves its cost and its share of the log."""

        async def record() -> None:
            if call.status is Status.RUNNING:
                await self.record(call)

        def look() -> None:
            if call.status is Status.RUNNING:  # otherwise this could start a task while the service's loop is ending
                self._recording.start(record())

        asyncio.get_running_loop().call_later(_QUICK_SECONDS, look)

    def announce(self, call: GateCall, record: Record) -> None:
        call.publish(record)
        for listener in list(self.listeners):
            listener(record)

    def may_repeat_an_unknown(self, record: Record) -> bool:
        if not self._recovered and record.changes:
            return True
        return bool(self._unknown) and _repeat_key(record) in self._unknown


def _repeat_key(record: Record) -> str:
    """The key is made from the record, so that it survives a restart.

    It leaves out the arguments, so when in doubt a call needs approval.
    """
    varying = ("text", "runtime", "account_name")
    target = {key: value for key, value in (record.target or {}).items() if key not in varying}
    return json.dumps([record.caller.name, record.tool, target], sort_keys=True)
