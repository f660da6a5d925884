"""The requests of `cockpit run`, which it makes from outside the sandbox."""

import os
from dataclasses import dataclass, replace

from cockpit.protocol.records import Caller
from cockpit.protocol.sandboxes import OpenSandbox, ReportHost
from cockpit.service.authentication import identify
from cockpit.service.clients import Clients
from cockpit.service.live_config import LiveConfig
from cockpit.service.router import RequestContext
from cockpit.service.sandboxes import Sandbox, Sandboxes
from cockpit.supervision.runs import Runs
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import Refusal
from cockpit.util.programs import path_without


@dataclass
class SandboxHandlers:
    sandboxes: Sandboxes
    config: LiveConfig
    clients: Clients
    runs: Runs

    async def open_sandbox(self, context: RequestContext, request: OpenSandbox) -> None:
        requester, config = context.requester, await self.config.current()
        if requester.sandboxed:
            raise Refusal(ErrorCode.NOT_PERMITTED, "This is inside `cockpit run` already. Run the program directly.")
        agent = identify(config, requester.account, Caller("agent", request.agent))
        sandbox = Sandbox(replace(requester, caller=agent), request.workspace)
        told = sandbox.rules(config)
        if not requester.shared:
            self._run_nothing_from(context, [request.folder, *told.writable_paths])
        with self.sandboxes.holding(sandbox), self.sandboxes.watchers.watch() as changed:
            self.runs.attach(agent, requester.run, f"sandbox for {request.program[:40]}")
            self.sandboxes.watchers.notify()  # the screen's header counts this agent
            await context.tell(told)
            while await changed.wait():
                changed.clear()
                if (rules := sandbox.rules(self.config.good or config)) != told:
                    await context.tell(told := rules)

    async def report_host(self, context: RequestContext, request: ReportHost) -> None:
        self.sandboxes.note_refusal(context.requester.run, request)

    def _run_nothing_from(self, context: RequestContext, folders: list[str]) -> None:
        """A project's own bin is often on the PATH, and the agent could put a login plugin there."""
        backends = context.requester.environment.backends
        backends.agents_folders |= {os.path.realpath(os.path.expanduser(each)) for each in folders}
        os.environ["PATH"] = path_without(os.environ.get("PATH", os.defpath), backends.agents_folders)
        for client in self.clients.attached.values():
            client.requester.environment.prune_path()
