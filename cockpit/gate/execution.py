"""The one place where a tool's function is called: with a deadline, an output cap, and no second try."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

from cockpit.catalogue.tool import Output
from cockpit.errors import AnswerLost, CockpitError, explained
from cockpit.gate.admission import Admission
from cockpit.gate.call import Call
from cockpit.gate.journal import UNKNOWN_ADVICE, Journal
from cockpit.records import ToolInfo
from cockpit.redaction import LineRedactor
from cockpit.threads import in_thread

_DEFAULT_SECONDS = 30
_PROGRESS_SECONDS = 0.2


class OutcomeUnknown(CockpitError):
    """A change was sent, and may or may not have happened."""


class Execution:
    """What a running tool sees as its `call`."""

    def __init__(
        self,
        call: Call,
        admission: Admission,
        journal: Journal,
        pinned: Any,
        offered_tools: Callable[[], Awaitable[list[ToolInfo]]],
    ) -> None:
        self.target = admission.target
        self.pinned = pinned
        self.output_limit = admission.config.limits.output_characters
        self.offered_tools = offered_tools
        self._call = call
        self._admission = admission
        self._journal = journal
        self._redactor = admission.requester.environment.backends.redactor
        self._seconds: float = getattr(admission.args, "timeout", _DEFAULT_SECONDS)
        self._deadline = asyncio.timeout(self._seconds)
        self._progress_at = 0.0

    async def run(self) -> Output:
        admission = self._admission
        try:
            async with self._deadline:
                result = await admission.tool.run(self, admission.args)
        except Exception as error:
            late = self._deadline.expired()
            failure = (
                CockpitError("timeout", f"There was no answer within {self._seconds:g} s.")
                if late
                else explained(error)
            )
            if admission.risk.changes and (late or isinstance(failure, AnswerLost) or failure.code == "internal"):
                raise OutcomeUnknown(failure.code, f"{failure.text} {UNKNOWN_ADVICE}") from error
            if late:
                raise CockpitError("timeout", f"{failure.text} Check the connection with `cockpit doctor`.") from None
            raise
        return result if isinstance(result, Output) else Output(result)

    def progress(self, text: str) -> None:
        if text and time.monotonic() - self._progress_at > _PROGRESS_SECONDS:
            self._progress_at = time.monotonic()
            self._call.note(progress=self._redactor.text(text)[:500])
            if self._call.published:  # which means that it is in the log
                self._journal.announce(self._call, self._call.record)

    async def lines(self, source: AsyncGenerator[list[str], None], *, follow: bool) -> Output:
        sink = self._call.sink if follow else None
        masking = LineRedactor(self._redactor)
        kept: deque[str] = deque()
        length, dropped = 0, False
        room = 2 * self.output_limit  # only what is kept gets masked, and the gate does that before it cuts

        async def read() -> None:
            nonlocal length, dropped
            async with aclosing(source):
                async for lines in source:
                    kept.extend(lines)
                    length += sum(map(len, lines)) + len(lines)
                    while length > room and len(kept) > 1:
                        length -= len(kept.popleft()) + 1
                        dropped = True
                    if sink is not None:
                        await sink(await in_thread(masking.lines, lines))
                    elif follow and dropped:
                        return

        if follow:
            await self._follow(read(), endless=sink is not None)
        else:
            await read()
        advice = "Ask for a shorter tail or a later since; an operator can read it all by following it."
        return Output({"text": "".join(f"{line}\n" for line in kept)}, lambda _: advice, keep_end=True, cut=dropped)

    async def _follow(self, reading: Awaitable[None], *, endless: bool) -> None:
        """Following has no end of its own, so running out of time is how it succeeds."""
        until = None if endless else self._deadline.when()
        self._deadline.reschedule(None)
        work = [asyncio.ensure_future(reading), asyncio.ensure_future(self._call.abandoned.wait())]
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(until):
                    done, _ = await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
                    await asyncio.gather(*done)
        finally:
            for each in work:
                each.cancel()
            await asyncio.gather(*work, return_exceptions=True)
