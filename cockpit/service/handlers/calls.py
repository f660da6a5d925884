"""Making calls, waiting on them and deciding them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from cockpit import wire
from cockpit.errors import Refusal
from cockpit.gate.approvals import no_such_call
from cockpit.gate.call import FOR_GOOD, Call
from cockpit.records import Caller, Record, Status, ToolInfo
from cockpit.service.routing import Exchange, handles

_WIND_DOWN_SECONDS = 1  # what can be cancelled ends when it is withdrawn; any other change goes on


async def _attend(
    exchange: Exchange, call: Call, wait: float | None, holder: str | None, *, until_asked: bool = False
) -> Record:
    async def tell(record: Record) -> None:
        await exchange.tell(wire.CallChanged(record))

    queue = exchange.service.gate.queue
    return await queue.attend(call, exchange.requester, wait=wait, holder=holder, tell=tell, until_asked=until_asked)


def _with_notes(exchange: Exchange, record: Record) -> Record:
    """Not for a hook, nor for an inquiry that the agent has started: the agent itself would never read them."""
    service, requester = exchange.service, exchange.requester
    attached = service.clients.attached.get(requester.run)
    assistant = service.config.good and service.config.good.assistant
    inquiry = attached and attached.program == "ask" and not (assistant and assistant.agent == requester.caller.name)
    return record if record.run_by_agent or inquiry else service.gate.oversight.standings.with_notes(record)


def _holder(exchange: Exchange, tied: bool) -> str:
    return exchange.requester.run if tied else FOR_GOOD


async def _own(exchange: Exchange, call_id: str) -> tuple[Record, Call | None]:
    """Another caller's call looks just like one that does not exist."""
    record = await exchange.service.approvals.find(exchange.requester, call_id)
    if record.caller != exchange.requester.caller:
        raise no_such_call(call_id)
    return record, exchange.service.gate.queue.calls.get(call_id)


async def _why_absent(exchange: Exchange, tool: str) -> str | None:
    await exchange.service.config.refresh()
    if (down := await exchange.service.upstreams.look_for(tool)) and exchange.requester.confined:
        return f"MCP server {down.name} cannot be used now. Tell an operator."
    return down.problem if down else None


@handles
async def submit(exchange: Exchange, request: wire.Submit) -> Record:
    async def sink(lines: list[str]) -> None:
        await exchange.tell(wire.Lines(lines))

    why_absent = await _why_absent(exchange, request.tool) if request.tool.startswith("mcp__") else None
    operator = exchange.requester.caller.is_operator
    live = sink if request.live and operator else None
    call = await exchange.service.gate.submit(exchange.requester, request, live, why_absent=why_absent)
    replayed, holder = call.finished, _holder(exchange, request.tied or request.live)
    wait = 0 if call.admission and call.admission.tool.interactive else request.wait  # it waits for Attach
    record = await _attend(exchange, call, wait, holder, until_asked=operator)
    return _with_notes(exchange, structs.replace(record, replayed=replayed))


@handles
async def wait(exchange: Exchange, request: wire.Wait) -> Record:
    record, call = await _own(exchange, request.id)
    record = await _attend(exchange, call, request.wait, _holder(exchange, request.tied)) if call else record
    return _with_notes(exchange, record)


@handles
async def withdraw(exchange: Exchange, request: wire.Withdraw) -> Record:
    record, call = await _own(exchange, request.id)
    if call is None:
        return record
    exchange.service.gate.queue.withdraw(call, "Its caller withdrew it.")
    call.cancelled.set()
    await call.reaches(lambda now: now.status is not Status.PENDING)
    return await _attend(exchange, call, _WIND_DOWN_SECONDS, None)


@handles
async def cancel(exchange: Exchange, request: wire.Cancel) -> Record:
    return await exchange.service.approvals.cancel(exchange.requester, request.id)


@handles
async def show(exchange: Exchange, request: wire.Show) -> Record:
    record = await exchange.service.approvals.find(exchange.requester, request.id)
    if (call := exchange.service.gate.queue.calls.get(request.id)) is None:
        return record
    if record.caller == exchange.requester.caller:
        return await _attend(exchange, call, request.wait, None)
    with suppress(TimeoutError):
        async with asyncio.timeout(request.wait):
            await call.reaches(lambda now: now.status.final)
    return exchange.requester.sight.shown(await call.changed_from(None))


@handles
async def get_queue(exchange: Exchange, request: wire.GetQueue) -> list[Record]:
    return exchange.service.approvals.waiting(exchange.requester)


@handles
async def get_review(exchange: Exchange, request: wire.GetReview) -> wire.Review:
    return await exchange.service.approvals.review(exchange.requester, request.id)


@handles
async def reveal(exchange: Exchange, request: wire.Reveal) -> dict[str, Any]:
    return await exchange.service.approvals.reveal(exchange.requester, request.id)


@handles
async def approve(exchange: Exchange, request: wire.Approve) -> list[Record]:
    return await exchange.service.approvals.approve(exchange.requester, request)


@handles
async def reject(exchange: Exchange, request: wire.Reject) -> Record:
    return await exchange.service.approvals.reject(exchange.requester, request.id, request.reason)


@handles
async def set_freeze(exchange: Exchange, request: wire.SetFreeze) -> list[str]:
    gate = exchange.service.gate
    try:
        return await gate.freeze.switch(exchange.requester, request.frozen, gate.journal)
    finally:
        exchange.service.state_changed()


@handles
async def get_tools(exchange: Exchange, request: wire.GetTools) -> list[ToolInfo]:
    requester = exchange.requester
    if requester.confined and request.agent not in (None, requester.caller.name):
        raise Refusal("wrong_agent", "An agent sees only its own tools here. Leave out --agent.")
    if request.agent is not None:
        requester = replace(requester, caller=Caller("agent", request.agent), read_only=False)
    if exchange.service.clients.attached[requester.run].program != "screen":  # which is told when more come
        await exchange.service.upstreams.listed()
    return await exchange.service.gate.tools(requester, request.workspace)
