"""The service's parts, put together, and its life from start to idle exit."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from cockpit.audit.forwarder import Forwarder
from cockpit.audit.store import AuditLog
from cockpit.config.home import Home
from cockpit.config.model import Limits
from cockpit.domains.registry import problem_kinds
from cockpit.framework.catalogue import Catalogue
from cockpit.framework.changes.store import ChangeStore
from cockpit.framework.environment import Backends
from cockpit.framework.runbooks.library import Library
from cockpit.gate.config_check import shipped_catalogue
from cockpit.gate.controls import Controls
from cockpit.gate.freeze import Freeze
from cockpit.gate.gate import Gate
from cockpit.gate.journal import Journal
from cockpit.gate.upstream.registry import Upstreams
from cockpit.redaction import vendor_tokens
from cockpit.service.api_ports import ApiPorts
from cockpit.service.apis import Apis
from cockpit.service.assistant import AssistantProcesses
from cockpit.service.authentication import schedule_creator
from cockpit.service.client_lifecycle import ClientLifecycle
from cockpit.service.clients import Clients
from cockpit.service.doctor import Doctor
from cockpit.service.environments import Environments, pin_defaults
from cockpit.service.feeds import Feeds, all_views
from cockpit.service.incidents.incidents import Incidents
from cockpit.service.late_domains import FirstDomain, LateDomains
from cockpit.service.live_config import LiveConfig
from cockpit.service.notifier import Notifier
from cockpit.service.problems.finder import CallFinder
from cockpit.service.problems.problems import Problems
from cockpit.service.router import Router
from cockpit.service.session import Session
from cockpit.service.slack.link import SlackLink
from cockpit.service.status import ServiceStatus
from cockpit.service.tokens import Tokens
from cockpit.service.used_targets import UsedTargets
from cockpit.service.view_targets import ViewTargets
from cockpit.supervision.runs import Runs
from cockpit.supervision.supervision import Supervision
from cockpit.util.errors import Refusal
from cockpit.util.memory import exempt_from_gc
from cockpit.util.threads import in_thread
from cockpit.util.watchers import Watchers

_TICK_SECONDS = 1
_PRELOAD_SECONDS = 3  # any sooner, loading the masking rules would slow the first view
_LAST_FORWARD_SECONDS = 3


class Service:
    def __init__(self, home: Home, tools: Catalogue | FirstDomain, variables: Mapping[str, str] | None = None) -> None:
        self.home = home
        first = tools if isinstance(tools, FirstDomain) else None
        self._late_domains = LateDomains(first)
        catalogue = Catalogue(tools.catalogue if isinstance(tools, FirstDomain) else tools)  # others are added to it
        self.backends = Backends(home)
        redactor = self.backends.redactor
        self.stopping = asyncio.Event()
        self.state_watchers, self.agent_watchers = Watchers(), Watchers()
        state_changed, agents_changed = self.state_watchers.notify, self.agent_watchers.notify

        self.config = LiveConfig(home, catalogue, self._config_changed)
        self.environments = Environments(self.backends, self.config, variables)
        environment = self.environments.for_service
        self.log = AuditLog(home.log_file, state_changed)
        self.forwarder = Forwarder(self.log)
        self.upstreams = Upstreams(home.state_dir, catalogue, self.log, environment, self._tools_changed)
        self._runbooks = runbooks = Library.serving(self.backends, catalogue, None if first else problem_kinds())

        runs = Runs(agents_changed)
        controls = Controls(home, self.log, on_agent_change=self._holds_or_grants_changed, on_problem=state_changed)
        self.gate = Gate(
            catalogue,
            self.config.current,
            Journal(self.log),
            Freeze(home.state_dir),
            redactor,
            controls,
            assign_branch=runs.assign_branch,
            supervisor_for=lambda call, admission: self.supervision.supervisor_for(call, admission),
        )
        self.slack = SlackLink(home.state_dir, self.gate, environment, state_changed)
        self.doctor = Doctor(
            home, self.config, catalogue, self.log, self.forwarder, self.upstreams, runbooks, self.slack, redactor
        )
        self.feeds = Feeds(first.views if first else all_views())
        self.view_targets = ViewTargets(self.gate, self.feeds, UsedTargets(home.state_dir))
        self.problems = Problems(home.state_dir, self.view_targets)
        self.incidents = Incidents(self.gate, self.problems, self.config)
        self.supervision: Supervision = Supervision(
            home.state_dir,
            self.gate,
            runs,
            creator_of=partial(schedule_creator, self.config, self.environments),
            diagnose=self.doctor.findings,
            finder_for=partial(CallFinder, self.problems),
            on_change=agents_changed,
        )
        self.notifier = Notifier(self.config.current, self.log, environment)
        self.gate.journal.listeners |= {
            self.slack.call_changed,
            self.feeds.call_changed,
            self.notifier.call_changed,
            ChangeStore.of(self.backends).call_changed,
            lambda record: controls.hooks.after(self.config.good, catalogue, record),
        }

        self.clients = Clients(self.log)
        self.status = ServiceStatus(
            home, self.config, self.gate, self.clients, runs, self._problems, self.state_watchers, self.stopping
        )
        self.router = Router()  # `add_routes` fills it
        self.tokens = Tokens(home.state_dir, self.log)
        self._lifecycle = ClientLifecycle(
            self.clients, self.config, self.environments, self.gate, runs, self.status, self.tokens, self._late_domains
        )
        self.apis = Apis(self.gate)
        self.api_ports = ApiPorts(home.state_dir, self.apis, self.tokens, self._lifecycle)
        self.open_session = partial(Session, self._lifecycle, self.router, redactor)
        self.assistant = AssistantProcesses(self.gate, self.backends, environment, self.open_session)

    async def start(self) -> None:
        self.backends.redactor.learn_environment(f"{name}={value}" for name, value in os.environ.items())
        await self.gate.journal.catch_up()
        await self.config.refresh()
        self.api_ports.reopen()
        self._forwarding = asyncio.create_task(self._keep_forwarding())

    async def run(self, *, exit_when_idle: bool) -> None:
        await self._late_domains.load(self._add_late_domains)
        last_busy = self.status.started_at
        preload_at = last_busy + _PRELOAD_SECONDS
        while not self.stopping.is_set():
            if time.time() > preload_at and not vendor_tokens.rules.cache_info().currsize:
                await in_thread(vendor_tokens.rules)
            await self.config.refresh()
            await self.gate.journal.catch_up()
            await self.supervision.schedules.tick(time.time())
            if self.clients.attached:
                self.upstreams.retry()
            self.api_ports.reopen()
            awaited = self.supervision.schedules.busy or self.tokens.certificates  # kubectl cannot start a service
            if self.clients.attached or self.gate.queue.busy or self.backends.busy or awaited:
                last_busy = time.time()
            limits = self.config.good.limits if self.config.good else Limits()
            if exit_when_idle and time.time() - max(last_busy, self._lifecycle.last_detached) > limits.idle_seconds:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), _TICK_SECONDS)

    async def _add_late_domains(self) -> None:
        def load() -> Catalogue:
            with exempt_from_gc():
                return shipped_catalogue()

        await self.config.add_shipped(await in_thread(load))
        self.feeds.views, self._runbooks.kinds = all_views(), problem_kinds()
        attached = [each.requester.environment for each in self.clients.attached.values()]
        for environment in (self.environments.for_service(), *attached):
            await in_thread(pin_defaults, environment, self.gate.catalogue, self.config.good)

    async def close(self) -> None:
        await self.incidents.recorder.close()
        self.feeds.close()
        await self.notifier.close()
        await self.gate.close()
        await self.slack.close()
        await self.api_ports.close()
        await self.gate.controls.hooks.close()
        await self.upstreams.close()
        await self.gate.journal.catch_up()
        self._forwarding.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._forward(), _LAST_FORWARD_SECONDS)
        await in_thread(self.backends.close)
        await self.log.close()

    def _problems(self) -> list[str]:
        controls, supervision = self.gate.controls, self.supervision
        stores = (
            controls.agent_holds.store,
            supervision.schedules.store,
            supervision.notebook,
            self.problems.snoozes.store,
            self.api_ports,
        )
        found = [each.problem for each in (self.config, self.log, self.forwarder, self.slack, *stores, controls.limits)]
        found += controls.hooks.problems(self.config.good) + self.upstreams.problems(brief=True)
        return [self.backends.redactor.text(problem) for problem in found if problem]

    async def _forward(self) -> None:
        before = self.forwarder.problem
        if self.config.good:
            await self.forwarder.catch_up(self.config.good.log)
        if self.forwarder.problem != before:
            self.state_watchers.notify()

    async def _keep_forwarding(self) -> None:
        while True:
            await self._forward()
            await asyncio.sleep(_TICK_SECONDS)

    async def _config_changed(self, event: Mapping[str, object]) -> None:
        """The work is shielded, because the edit may disconnect the very client whose request noticed it."""
        self.upstreams.follow(self.config.good.mcp_servers if self.config.good else {})
        self.assistant.follow(self.config.good)
        self.slack.follow(self.config.good)
        await asyncio.shield(self._follow_config(event))

    def _holds_or_grants_changed(self) -> None:
        self.agent_watchers.notify()
        self.incidents.log.watchers.notify()

    def _tools_changed(self) -> None:
        self.config.generation += 1  # this makes the screen list the tools again
        self.state_watchers.notify()

    async def _follow_config(self, event: Mapping[str, object]) -> None:
        if config := self.config.good:
            await self.clients.drop_outdated(config)
            if config.log.forward:
                await self.forwarder.begin()
        await in_thread(pin_defaults, self.environments.for_service(), self.gate.catalogue, self.config.good)
        self.state_watchers.notify()
        with suppress(Refusal):
            await self.log.add_event("config", self.backends.redactor.value(event))
