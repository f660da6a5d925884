"""Requests that list and control agents, give grants, edit calls and answer questions."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from cockpit.gate.approvals import Approvals
from cockpit.protocol import wire
from cockpit.protocol.agents import AgentInfo, GrantInfo
from cockpit.protocol.records import Record
from cockpit.protocol.sandboxes import AllowHost
from cockpit.service.agent_admin import AgentAdmin
from cockpit.service.router import RequestContext
from cockpit.util.watchers import Watchers

_UPDATE_SECONDS = 0.5  # the least time between two updates
_EXPIRY_SECONDS = 5  # how often to look for expired grants, since nothing announces those


@dataclass
class AgentHandlers:
    agent_admin: AgentAdmin
    approvals: Approvals
    agent_watchers: Watchers

    async def get_agents(self, context: RequestContext, request: wire.GetAgents) -> list[AgentInfo]:
        return self.agent_admin.agents(context.requester)

    async def watch_agents(self, context: RequestContext, request: wire.WatchAgents) -> None:
        told = None
        with self.agent_watchers.watch() as changed:
            while True:
                changed.clear()
                if (agents := self.agent_admin.agents(context.requester)) != told:
                    await context.tell(wire.AgentsChanged(told := agents))
                    await asyncio.sleep(_UPDATE_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), _EXPIRY_SECONDS)

    async def control_agent(self, context: RequestContext, request: wire.ControlAgent) -> None:
        await self.agent_admin.control(context.requester, request)

    async def allow_host(self, context: RequestContext, request: AllowHost) -> None:
        await self.agent_admin.allow_host(context.requester, request)

    async def remove(self, context: RequestContext, request: wire.Remove) -> None:
        await self.agent_admin.remove(context.requester, request)

    async def approve_more(self, context: RequestContext, request: wire.ApproveMore) -> GrantInfo:
        return await self.approvals.approve_more(context.requester, request)

    async def edit_call(self, context: RequestContext, request: wire.EditCall) -> wire.Review:
        return await self.approvals.edit(context.requester, request.id, request.texts)

    async def respond(self, context: RequestContext, request: wire.Respond) -> Record:
        return await self.approvals.respond(context.requester, request.id, request.answers)
