"""What happens when a client connects and when it leaves."""

import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field

from cockpit import __version__
from cockpit.audit.store import short_id
from cockpit.config.access import Account
from cockpit.config.model import Config
from cockpit.framework.environment import Environment
from cockpit.gate.gate import Gate
from cockpit.gate.requester import Requester
from cockpit.protocol import apis
from cockpit.protocol.records import Caller
from cockpit.protocol.wire import Hello, Welcome
from cockpit.service import authentication
from cockpit.service.clients import AGENT_PROGRAMS, Clients, ConnectedClient, is_outdated
from cockpit.service.environments import Environments, pin_defaults
from cockpit.service.late_domains import LateDomains
from cockpit.service.live_config import LiveConfig
from cockpit.service.status import ServiceStatus
from cockpit.service.tokens import Tokens
from cockpit.supervision.runs import Runs
from cockpit.util.errors import Refusal
from cockpit.util.threads import in_thread


@dataclass
class ClientLifecycle:
    clients: Clients
    config: LiveConfig
    environments: Environments
    gate: Gate
    runs: Runs
    status: ServiceStatus
    tokens: Tokens
    late_domains: LateDomains
    last_detached: float = field(default_factory=time.time)

    async def attach(
        self, hello: Hello, uid: int, hang_up: Callable[[], None], environment: Environment | None = None
    ) -> Requester:
        await self.late_domains.ready_for(hello)
        account = await in_thread(Account.of, uid)
        await self.config.refresh()
        config = self.config.good or Config()
        try:
            rights = authentication.require_known(config, account)
            caller = authentication.identify(config, account, hello.caller)
        except Refusal as refusal:
            await self.clients.turned_away(account, refusal)
            raise
        # The built-in agent is given its asker's environment. It gets a copy, so that the asker's is not changed.
        environment, run = copy(environment) or self._environment_of(caller, hello), f"r{short_id(7)}"
        environment.of_agent = not caller.is_operator
        environment.workspace = environment.workspace or hello.workspace
        shared = self.config.shared
        requester = Requester(caller, run, environment, hello.read_only, account, rights, shared, hello.sandboxed)
        if hello.program not in ("hook", apis.PROGRAM):  # these have no default targets, and must be quick
            pinned = None
            while pinned != (tools := list(self.gate.catalogue)):  # the late domains may arrive meanwhile
                await in_thread(pin_defaults, environment, pinned := tools, self.config.good)
        self.clients.attached[run] = ConnectedClient(requester, hello.program[:40], hang_up)
        if not caller.is_operator and hello.program in AGENT_PROGRAMS:
            self.runs.attach(caller, run, hello.program)
        self.status.watchers.notify()
        return requester

    def welcome(self, client: Requester) -> Welcome:
        viewer = not client.rights.operates
        return Welcome(__version__, client.run, self.status.problems(client), client.caller, client.shared, viewer)

    async def access_changed(self, client: Requester) -> bool:
        if client.shared:  # a client must not use rights that were taken away a moment ago
            await self.config.refresh()
        return self.config.good is not None and is_outdated(client, self.config.good, client.account)

    def detach(self, client: Requester) -> None:
        del self.clients.attached[client.run]
        self.last_detached = time.time()
        self.gate.queue.disconnect(client.run)
        self.runs.detach(client.run)
        self.status.watchers.notify()

    def _environment_of(self, caller: Caller, hello: Hello) -> Environment:
        if self.config.shared:
            return self.environments.shared(hello.digests)
        if caller.is_operator and hello.variables:
            return self.environments.for_operator(hello.variables)
        # MCP clients pass few variables on, so their agents follow the screen on which an operator watches them.
        for client in () if hello.sandboxed else reversed(self.clients.attached.values()):
            if hello.program == "mcp" and client.program == "screen" and client.requester.caller.is_operator:
                return self.environments.for_agent(hello.digests, client.requester.environment.variables)
        # `cockpit env` has replaced this agent's own variables, so it keeps the targets that they named.
        kept = {} if hello.sandboxed else self.tokens.variables_of(caller.name)
        return self.environments.for_agent(hello.digests, {**self.environments.configured, **kept})
