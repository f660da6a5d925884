"""The service's parts, put together, and its life from start to idle exit."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cockpit import __version__
from cockpit.backends.environment import Backends, Environment
from cockpit.catalogue.registry import Catalogue
from cockpit.config.home import Home
from cockpit.config.model import DEFAULT_THEME, Limits
from cockpit.config.variables import FOLLOWED, followed_variables
from cockpit.errors import Refusal
from cockpit.gate.approvals import Approvals
from cockpit.gate.freeze import Freeze
from cockpit.gate.gate import Gate
from cockpit.gate.journal import Journal
from cockpit.gate.requester import Requester
from cockpit.inventory.feeds import Feeds
from cockpit.log.store import Log, short_id
from cockpit.service.live_config import LiveConfig
from cockpit.text import timestamp
from cockpit.threads import in_thread
from cockpit.wire import Hello, ServiceState

_TICK_SECONDS = 1


class Service:
    def __init__(self, home: Home, catalogue: Catalogue, variables: Mapping[str, str] | None = None) -> None:
        self.home = home
        catalogue = Catalogue(catalogue)  # its own copy, which the user's tools join
        self.backends = Backends(home)
        self.log = Log(home.log_file, self.state_changed)
        self.config = LiveConfig(home, catalogue, self._config_changed)
        self.gate = Gate(
            catalogue, self.config.current, Journal(self.log), Freeze(home.state_dir), self.backends.redactor
        )
        self.approvals = Approvals(self.gate)
        self.feeds = Feeds()
        self.gate.journal.listeners.add(self.feeds.call_changed)
        self.stopping = asyncio.Event()
        self.state_watchers: set[asyncio.Event] = set()
        self._variables = dict(followed_variables() if variables is None else variables)
        self._clients: dict[str, tuple[Requester, str]] = {}
        self._started = self._last_used = time.time()

    async def start(self) -> None:
        self.backends.redactor.learn_environment(f"{name}={value}" for name, value in os.environ.items())
        await self.gate.journal.catch_up()
        await self.config.refresh()

    async def run(self, *, exit_when_idle: bool) -> None:
        while not self.stopping.is_set():
            await self.config.refresh()
            await self.gate.journal.catch_up()
            if self._clients or self.gate.queue.busy:
                self._last_used = time.time()
            limits = self.config.good.limits if self.config.good else Limits()
            if exit_when_idle and time.time() - self._last_used > limits.idle_seconds:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), _TICK_SECONDS)

    async def close(self) -> None:
        self.feeds.close()
        await self.gate.close()
        await self.gate.journal.catch_up()
        await in_thread(self.backends.close)
        await self.log.close()

    async def attach(self, hello: Hello) -> Requester:
        if hello.caller.is_operator and hello.variables:
            self._variables = {name: value for name, value in hello.variables.items() if name in FOLLOWED}
        environment = Environment(self.backends, self._variables)
        await self.config.refresh()
        await in_thread(self._pin_defaults, environment)
        requester = Requester(hello.caller, f"r{short_id(7)}", environment, hello.read_only)
        self._clients[requester.run] = (requester, hello.program)
        self.state_changed()
        return requester

    def detach(self, requester: Requester) -> None:
        del self._clients[requester.run]
        self._last_used = time.time()
        self.gate.queue.disconnect(requester.run)
        self.state_changed()

    def state_changed(self) -> None:
        for watcher in self.state_watchers:
            watcher.set()

    def state(self) -> ServiceState:
        config = self.config.good
        calling = (each.caller for each, program in self._clients.values() if program in ("mcp", "call"))
        return ServiceState(
            frozen=self.gate.freeze.on,
            agents=sorted({caller.name for caller in calling if not caller.is_operator}),
            known_agents=list(config.agents or ()) if config else [],
            workspaces={name: each.flags for name, each in config.workspaces.items()} if config else {},
            theme=config.theme if config else DEFAULT_THEME,
            problems=[self.backends.redactor.text(each) for each in (self.config.problem, self.log.problem) if each],
            config_generation=self.config.generation,
            stopping=self.stopping.is_set(),
        )

    def status(self) -> dict[str, Any]:
        return {
            "running": True,
            "pid": os.getpid(),
            "version": __version__,
            "started_at": timestamp(self._started),
            "config": str(self.home.config_file),
            "log": str(self.home.log_file),
            "socket": str(self.home.socket),
            "frozen": self.gate.freeze.on,
            "waiting": len(self.gate.queue.pending),
            "problems": self.state().problems,
            "clients": [
                {"kind": each.caller.kind, "name": each.caller.name, "program": program, "run": run}
                for run, (each, program) in self._clients.items()
            ],
        }

    def _pin_defaults(self, environment: Environment) -> None:
        """Finding every target once pins the current ones, and marks the credential files as private."""
        kinds = {tool.target for tool in self.gate.catalogue}
        for workspace in self.config.good.workspaces.values() if self.config.good else ():
            for kind in kinds:
                with suppress(Exception):  # said when a call needs it; nothing may keep a client from freezing
                    kind.each(workspace, environment)

    async def _config_changed(self, told: Mapping[str, object]) -> None:
        await in_thread(self._pin_defaults, Environment(self.backends, self._variables))
        self.state_changed()
        with suppress(Refusal):
            await self.log.add_event("config", self.backends.redactor.value(told))
