"""The gate: every call passes its eight steps here, in order."""

import asyncio
import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from cockpit.catalogue.arguments import from_texts, invalid, too_deep
from cockpit.catalogue.registry import Catalogue
from cockpit.catalogue.search import unknown_tool
from cockpit.catalogue.tool import Preview, Tool
from cockpit.config.model import Config
from cockpit.errors import CockpitError, Refusal, explained
from cockpit.gate import follow_up, output, preview, two_person
from cockpit.gate.admission import Admission, aim
from cockpit.gate.call import Call, LineSink
from cockpit.gate.execution import Execution, OutcomeUnknown
from cockpit.gate.freeze import Freeze, frozen_refusal
from cockpit.gate.journal import Journal, stopped_problem
from cockpit.gate.listing import list_tools
from cockpit.gate.queue import Queue
from cockpit.gate.requester import Requester
from cockpit.records import Problem, Record, Risk, Status, ToolInfo
from cockpit.redaction import Redactor
from cockpit.text import age, timestamp
from cockpit.threads import in_thread
from cockpit.wire import Submit

_LAST_CHANCE_SECONDS = 10  # for running changes to finish when the service stops
_LOGGED_ARGS = 20_000


class Gate:
    def __init__(
        self,
        catalogue: Catalogue,
        config: Callable[[], Awaitable[Config]],
        journal: Journal,
        freeze: Freeze,
        redactor: Redactor,
    ) -> None:
        self.catalogue = catalogue
        self.config = config
        self.journal = journal
        self.freeze = freeze
        self.queue = Queue()
        self._redactor = redactor
        self._settling = follow_up.Settling(journal, redactor)
        self._closing = False
        self._entering = asyncio.Lock()
        self._drivers: dict[Call, asyncio.Task[None]] = {}

    async def submit(
        self, requester: Requester, request: Submit, sink: LineSink | None = None, *, stand_in: Tool | None = None
    ) -> Call:
        """Start a call, or find the one that it repeats. A refusal is a call like any other.

        A `stand_in` is judged in the place of a tool that the agent runs itself.
        """
        try:
            config: Config | CockpitError = await self.config()
        except CockpitError as error:
            config = error
        draft, admission, refusal = await in_thread(self._admit, config, requester, request, stand_in)
        key = None
        if admission and not refusal and not request.preview_only and not stand_in:
            operators_read = requester.caller.is_operator and not admission.risk.changes
            key = None if operators_read else admission.repeat_key
        async with self._entering:
            if repeated := self.queue.repeated(key):
                return repeated
            call = Call(draft, admission)
            call.note(id=await self.journal.log.new_id())
            call.sink = sink
            self.queue.add(call, key)
        self._drivers[call] = asyncio.create_task(self._drive(call, request, refusal))
        return call

    async def admit_view(self, requester: Requester, tool: str, args: dict[str, Any]) -> Admission:
        """A live view keeps to the limits of the tool whose job it does. Its refreshes are not logged."""
        requester.require_operator("open a live view")
        _, admission, refusal = await in_thread(self._admit, await self.config(), requester, Submit(tool, args))
        if refusal is not None:
            raise refusal
        assert admission is not None
        return admission

    async def tools(self, requester: Requester, workspace: str | None = None) -> list[ToolInfo]:
        config = await self.config()
        return await in_thread(list_tools, self.catalogue, config, requester, workspace, frozen=self.freeze.on)

    def require_open(self, record: Record) -> None:
        if self._closing:
            raise Refusal("service_stopped", "The service is stopping. It did not run. Ask again in a moment.")
        if self.freeze.on and not record.caller.is_operator and record.risk and record.risk.changes:
            raise frozen_refusal()

    async def close(self) -> None:
        self._closing = True
        for call in self._drivers:
            call.abandoned.set()
            if call.waiting:
                status, problem = stopped_problem(call.record)
                call.move(status, error=problem)
        if changing := [
            task for call, task in self._drivers.items() if call.status is Status.RUNNING or call.published
        ]:
            await asyncio.wait(changing, timeout=_LAST_CHANCE_SECONDS)
        for task in (remaining := list(self._drivers.values())):
            task.cancel()
        await asyncio.gather(*remaining, return_exceptions=True)
        await self._settling.close()

    def _admit(
        self, config: Config | CockpitError, requester: Requester, request: Submit, stand_in: Tool | None = None
    ) -> tuple[Record, Admission | None, CockpitError | None]:
        """Steps 1 to 3, and the record as far as they got. Masking large arguments is slow too, so it is here."""
        tool, admission, refusal = stand_in or self.catalogue.get(request.tool), None, None
        supplied = request.args | (from_texts(tool.arguments, request.texts) if tool else request.texts)
        try:
            if too_deep(supplied):
                supplied = {}
                raise invalid("The arguments are nested too deeply.")
            if isinstance(config, CockpitError):
                raise config
            if tool is None:
                listed = list_tools(self.catalogue, config, requester, None, frozen=False)
                raise unknown_tool(request.tool, [each for each in listed if each.decision != "deny"])
            admission = aim(config, requester, tool, supplied, self.catalogue)
            if plainly := getattr(admission.args, "plainly", lambda: None)():  # another tool's name and arguments
                where = {"workspace": admission.target.workspace.name, "reason": admission.args.reason}
                tool, supplied = self.catalogue.get(plainly[0]), plainly[1] | where | admission.target.explicit
                assert tool is not None
                admission = aim(config, requester, tool, supplied, self.catalogue)
            admission.check_scope()
            if request.reads_only and admission.risk.changes:
                raise Refusal(
                    "not_a_read", f"{tool.name} is {admission.risk}, not a read. Use cockpit_change, with a reason."
                )
        except Exception as error:
            refusal = self._explained(error)
        masked = output.shrunk(self._redactor.value(supplied), _LOGGED_ARGS)
        reason, workspace = masked.pop("reason", None), masked.pop("workspace", None)
        workspace = admission.target.workspace.name if admission else workspace
        record = Record(
            id="",
            tool=self._redactor.text(tool.name if tool else request.tool)[:100],
            args=masked,
            caller=requester.caller,
            run=requester.run,
            reason=reason if isinstance(reason, str) else None,
            workspace=workspace if workspace and isinstance(workspace, str) else None,
            target=self._redactor.value(admission.describe_target()) if admission else None,
            risk=admission.risk if admission else tool.risk if tool else None,
            status=Status.PENDING,
            requested_at=timestamp(),
            run_by_agent=stand_in is not None,
        )
        return record, admission, refusal

    async def _drive(self, call: Call, request: Submit, refusal: CockpitError | None) -> None:
        try:
            if refusal is not None:
                raise Refusal(refusal.code, refusal.text, refusal.offers)
            assert call.admission is not None
            await self._decide(call, call.admission, request)
            if call.status is Status.PENDING:
                await self._await_approval(call, call.admission.config.limits.approval_seconds)
            if call.status is Status.RUNNING:
                await self._run(call, call.admission)
        except Exception as error:
            self._fail(call, self._explained(error))
        except asyncio.CancelledError:
            if call.status is Status.RUNNING:
                status, problem = stopped_problem(call.record)
                call.move(status, error=problem)
            raise
        finally:
            call.admission = call.preview = call.sink = None  # which hold unmasked values
            call.note(progress=None)
            try:
                await self.journal.record(call)
            finally:
                self.queue.retire(call)
                del self._drivers[call]

    async def _decide(self, call: Call, admission: Admission, request: Submit) -> None:
        """Steps 4 and 5."""
        risk, name = admission.risk, None
        if not request.preview_only:
            self.require_open(call.record)
        if risk.changes or request.preview_only or admission.decide(risk).verdict == "ask":
            made = await preview.make(admission)
            if isinstance(made, Preview):
                call.preview, risk, name = made, risk.raised_to(made.risk), made.name
                if request.shown is not None and made.identity not in (None, request.shown):
                    raise preview.changed("the one on screen has gone, and another now has its name.")
            target = self._redactor.value(admission.describe_target(name))
            call.note(preview=preview.shown(made, admission), risk=risk, target=target)
        verdict, rule = admission.decide(risk)
        if verdict == "allow" and call.record.preview and call.record.preview.incomplete:
            verdict, rule = "ask", "a failed or cut preview always needs approval"
        if verdict == "allow" and self.journal.may_repeat_an_unknown(call.record):
            verdict, rule = "ask", "it may repeat a call whose outcome is unknown"
        call.note(rule=rule, protected_by=admission.protected_by if risk.changes else None)
        call.note(confirm=preview.text_to_type(admission, risk, name, self._redactor))
        call.note(barred=two_person.barred(admission, risk))
        if not call.waiting:  # withdrawn during the preview
            return
        if request.preview_only:
            call.move(Status.PREVIEWED)
        elif verdict == "ask":
            call.move(Status.PENDING, expires_at=timestamp(time.time() + admission.config.limits.approval_seconds))
        else:
            call.move(Status.RUNNING)

    async def _await_approval(self, call: Call, seconds: float) -> None:
        await self.journal.record(call, required=call.record.risk is not Risk.READ)
        with suppress(TimeoutError):
            await asyncio.wait_for(call.decided.wait(), seconds)
        if call.waiting:
            expire(call, seconds)

    async def _run(self, call: Call, admission: Admission) -> None:
        """Steps 6 to 8."""
        risk, checked = call.record.risk or admission.risk, None
        if risk.changes or call.record.decided_by or call.sink:
            await self.journal.record(call, required=risk.changes)
        else:
            self.journal.record_if_slow(call)
        if risk.changes or call.record.decided_by:
            admission = await self._check_again(call, admission, risk)
            checked = await preview.confirm_unchanged(admission, call.preview, risk)
            if await self.config() != admission.config:
                raise Refusal("policy_changed", "The config changed just as it was to run. It did not run. Ask again.")
            if call.cancelled.is_set():
                raise CockpitError("cancelled", "It was cancelled before it began. Nothing was done.")
            self.require_open(call.record)  # last, with no await between it and the run

        async def offered_tools() -> list[ToolInfo]:
            return [each for each in await self.tools(admission.requester, admission.args.workspace) if each.offered]

        began = time.perf_counter()
        try:
            made = await Execution(call, admission, self.journal, checked and checked.pinned, offered_tools).run()
        finally:
            call.note(duration_ms=round((time.perf_counter() - began) * 1000, 1))
        result, truncated = await in_thread(
            output.finish, made, self._redactor, admission.config.limits.output_characters
        )
        if call.record.preview is None:  # only now has the engine said what it is
            call.note(target=self._redactor.value(admission.describe_target()))
        undo = None if made.partial else preview.undo_of(checked, admission)
        call.move(Status.PARTIAL if made.partial else Status.OK, result=result, truncated=truncated, undo=undo)
        if made.settle:
            self._settling.follow(call, made.settle)

    async def _check_again(self, call: Call, admission: Admission, risk: Risk) -> Admission:
        now = await in_thread(admission.again, await self.config())
        if now.target.key != admission.target.key:
            raise preview.changed(
                f"its name now leads elsewhere ({now.target.details.get('endpoint', now.target.place)})."
            )
        verdict, rule = now.decide(risk)
        newly_protected = risk.changes and now.protected_by not in (None, call.record.protected_by)
        newly_barred = not set(two_person.barred(now, risk)) <= set(call.record.barred)
        if newly_protected or newly_barred or (verdict == "ask" and not call.record.decided_by):
            raise Refusal("policy_changed", f"The config has changed: now {rule}. It did not run. Ask again.")
        return now

    def _fail(self, call: Call, error: CockpitError) -> None:
        if call.status is not None and call.status.final:
            return
        if isinstance(error, OutcomeUnknown):
            status = Status.UNKNOWN
        else:
            status = Status.REFUSED if isinstance(error, Refusal) or call.status is Status.PENDING else Status.FAILED
        if error.offers:
            call.note(offers=follow_up.aimed(error.offers, call.admission, self._redactor))
        call.move(status, error=Problem(error.code, self._redactor.text(error.text)[:4000]))

    def _explained(self, error: Exception) -> CockpitError:
        failure = explained(error)
        if failure.code == "internal":
            logging.error(self._redactor.text("".join(traceback.format_exception(error))))
        return failure


def expire(call: Call, seconds: float) -> None:
    call.end(Status.EXPIRED, "expired", f"Nobody approved it within {age(seconds)}. It did not run.")
