"""What an operator sees of the agents, and can do to them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from cockpit.config.access import EVERY
from cockpit.gate.gate import Gate
from cockpit.gate.requester import Requester, not_permitted
from cockpit.protocol import wire
from cockpit.protocol.agents import AgentInfo
from cockpit.protocol.records import Caller, Note
from cockpit.protocol.sandboxes import AllowHost
from cockpit.redaction.redactor import Redactor
from cockpit.service.clients import Clients
from cockpit.service.live_config import LiveConfig
from cockpit.service.sandboxes import Sandboxes
from cockpit.supervision.supervision import Supervision
from cockpit.supervision.supervisor import enter_plan_mode
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Refusal
from cockpit.util.text import timestamp

_LONGEST_NOTE = 4000


class AgentAdmin:
    def __init__(
        self,
        gate: Gate,
        supervision: Supervision,
        clients: Clients,
        config: LiveConfig,
        redactor: Redactor,
        sandboxes: Sandboxes,
    ) -> None:
        self._gate = gate
        self._controls = gate.controls
        self._supervision = supervision
        self._clients = clients
        self._config = config
        self._redactor = redactor
        self._sandboxes = sandboxes

    def agents(self, viewer: Requester) -> list[AgentInfo]:
        viewer.require_operator("see the agents")
        supervision, controls, visibility = self._supervision, self._controls, viewer.visibility
        grants = [each for each in controls.grants.usable if visibility.sees(each.agent, each.workspace)]
        schedules = [
            each for each in supervision.schedules.store.items if visibility.sees(each.creator, each.workspace)
        ]
        memories = [each for each in supervision.notebook.items if visibility.sees(each.caller, each.workspace)]
        known = [*supervision.runs.agents, *controls.agent_holds.agents]
        callers = {each for each in known if visibility.owns(each) or self._is_in(each, viewer.rights.sees)}
        callers.update((it.agent for it in grants), (it.creator for it in schedules), (it.caller for it in memories))
        return [
            AgentInfo(
                agent=caller,
                attached=supervision.runs.is_attached(caller),
                paused=bool(controls.agent_holds.of(caller).paused_by),
                plan_mode=bool(controls.agent_holds.of(caller).plan_mode_by),
                unread_notes=len(controls.agent_holds.unread.get(caller, ())),
                runs=supervision.runs.of(caller, visibility),
                grants=[each for each in grants if each.agent == caller],
                schedules=[each for each in schedules if each.creator == caller],
                memories=[each for each in memories if each.caller == caller],
                hosts=self._sandboxes.hosts_of(caller),
            )
            for caller in sorted(callers, key=lambda each: (each.is_operator, each.name, each.account or ""))
        ]

    async def control(self, requester: Requester, asked: wire.ControlAgent) -> None:
        if asked == wire.ControlAgent(plan_mode=True):
            return await enter_plan_mode(self._gate, requester)
        requester.require_operator("pause, resume, disconnect or write to an agent, or end plan mode")
        if (agent := asked.agent) is None or agent.is_operator:
            raise CockpitError(ErrorCode.USAGE, "Name an agent. See them with `cockpit agents`.")
        agent_holds, by = self._controls.agent_holds, requester.caller
        self._require_may_control(requester, agent, asked)
        event: dict[str, Any] = {}
        if asked.note is not None:
            if not 0 < len(asked.note.strip()) <= _LONGEST_NOTE:
                raise CockpitError(ErrorCode.USAGE, f"A note takes from 1 to {_LONGEST_NOTE:,} characters.")
            event["note"] = self._redactor.text(asked.note.strip())
            agent_holds.leave_note(agent, Note(by.name, timestamp(), event["note"]))
        if asked.disconnect:
            event["disconnect"] = True
            self._disconnect(agent, by)
        # Clients reconnect by themselves, so a disconnected agent is also paused.
        wanted = {"paused": asked.disconnect or asked.paused, "plan_mode": asked.plan_mode}
        switched = {key: on for key, on in wanted.items() if on is not None}
        now = agent_holds.of(agent)  # whoever set a hold first stays its owner
        holds = {f"{key}_by": (getattr(now, f"{key}_by") or by) if on else None for key, on in switched.items()}
        try:
            if holds:
                await agent_holds.set(agent, **holds)
        finally:
            await self._record("steer", {"agent": agent, "by": by} | switched | event)
        return None

    async def allow_host(self, requester: Requester, asked: AllowHost) -> None:
        """The agent could send the host whatever it reads, so this needs an operator of each of its workspaces."""
        requester.require_write_access("allow a host")
        for workspace in sorted(self._workspaces(asked.agent)):
            if not requester.visibility.owns(asked.agent):
                requester.require_operator_of(workspace, f"allow {asked.agent.name} a host")
        self._sandboxes.allow(asked.agent, asked.run, asked.host)
        await self._record("steer", {"agent": asked.agent, "by": requester.caller, "host": asked.host})

    async def remove(self, requester: Requester, asked: wire.Remove) -> None:
        found = {
            (kind, each.id): (info.agent, each.workspace)
            for info in self.agents(requester)
            for kind, items in (("grant", info.grants), ("schedule", info.schedules), ("note", info.memories))
            for each in items
        }
        if (asked.kind, asked.id) not in found:
            raise CockpitError(
                ErrorCode.NOT_FOUND, f"There is no {asked.kind} {asked.id[:40]!r}. See `cockpit agents`."
            )
        owner, workspace = found[asked.kind, asked.id]
        requester.require_operator_of(workspace, f"remove a {asked.kind}")
        if asked.kind == "grant":
            self._controls.grants.revoke(asked.id)
        else:
            requester.require_write_access(f"remove a {asked.kind}")
            if asked.kind == "schedule":
                await self._supervision.schedules.remove(asked.id)
            else:
                await self._supervision.notebook.change(lambda items: [each for each in items if each.id != asked.id])
        await self._record("remove", {asked.kind: asked.id, "of": owner, "by": requester.caller})

    def _workspaces(self, agent: Caller) -> set[str]:
        config = self._config.good
        table = config.agent(agent.name) if config else None
        return set((config.workspaces if config else ()) if not table or table.workspaces is None else table.workspaces)

    def _is_in(self, agent: Caller, workspaces: Iterable[str]) -> bool:
        return not {EVERY, *self._workspaces(agent)}.isdisjoint(workspaces)

    def _require_may_control(self, requester: Requester, agent: Caller, asked: wire.ControlAgent) -> None:
        """An operator of any of an agent's workspaces may restrict it.

        Anything else affects all of its workspaces, and so needs an operator of each.
        """
        rights, hold = requester.rights, self._controls.agent_holds.of(agent)
        own = requester.visibility.owns(agent)
        if not own and not self._is_in(agent, rights.operates):
            raise not_permitted(requester.account, f"control {agent.name}", min(self._workspaces(agent), default=None))
        lifted = {hold.paused_by if asked.paused is False else None}
        lifted |= {hold.plan_mode_by if asked.plan_mode is False else None}
        if False in (asked.paused, asked.plan_mode) or asked.note is not None or asked.disconnect:
            requester.require_write_access("do that to an agent")
        theirs = {None, requester.caller, *([agent] if own else [])}
        if lifted - theirs or (not own and (asked.note is not None or asked.disconnect)):
            for workspace in sorted(self._workspaces(agent)):
                requester.require_operator_of(workspace, f"do that to {agent.name}, which works there")

    def _disconnect(self, agent: Caller, by: Caller) -> None:
        for grant in self._controls.grants.usable:
            if grant.agent == agent:
                self._controls.grants.revoke(grant.id)
        for call in list(self._gate.queue.calls.values()):
            if call.record.caller == agent:
                self._gate.queue.withdraw(call, f"{by.name} disconnected its agent.")
        for client in list(self._clients.attached.values()):
            if client.requester.caller == agent:
                client.hang_up()

    async def _record(self, kind: str, body: dict[str, Any]) -> None:
        with suppress(Refusal):  # pausing must work on a full disk, which the screen reports anyway
            await self._gate.journal.log.add_event(kind, body)
