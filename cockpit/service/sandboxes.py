"""The sandboxes that `cockpit run` has open: the rules that each is given, and the hosts that it was refused."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from cockpit.config import allowed_hosts
from cockpit.config.model import Config
from cockpit.framework.local.scope import private_paths
from cockpit.gate import policy
from cockpit.gate.admission import workspaces_for
from cockpit.gate.requester import Requester
from cockpit.protocol import wire
from cockpit.protocol.agents import HostInfo
from cockpit.protocol.records import Caller
from cockpit.protocol.sandboxes import ReportHost
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.watchers import Watchers

_MOST_REFUSED = 20  # for each sandbox


@dataclass
class Sandbox:
    requester: Requester  # the connection that holds it open, as the agent inside
    workspace: str | None
    hosts: dict[str, HostInfo] = field(default_factory=dict)

    def rules(self, config: Config) -> wire.SandboxRules:
        agent = policy.known_agent(config, self.requester.caller)
        workspaces_for(config, self.requester, self.workspace)
        return wire.SandboxRules(
            hosts=[*agent.hosts, *(each.host for each in self.hosts.values() if each.allowed)],
            paths=list(agent.paths),
            writable_paths=list(agent.writable_paths),
            variables=list(agent.variables),
            private_paths=[] if self.requester.shared else private_paths(self.requester.environment),
            gates_hooks=agent.hook_mode == "gate",
        )


class Sandboxes:
    def __init__(self, watchers: Watchers, on_change: Callable[[], None]) -> None:
        self.watchers = watchers  # notified when a sandbox's rules may have changed
        self._on_change = on_change
        self._open: dict[str, Sandbox] = {}  # by the run of the connection that holds it open

    @contextmanager
    def holding(self, sandbox: Sandbox) -> Iterator[None]:
        if sandbox.requester.run in self._open:
            raise CockpitError(ErrorCode.USAGE, "A connection may hold one sandbox open.")
        self._open[sandbox.requester.run] = sandbox
        try:
            yield
        finally:
            del self._open[sandbox.requester.run]
            self._on_change()

    def hosts_of(self, agent: Caller) -> list[HostInfo]:
        return [host for each in self._open.values() if each.requester.caller == agent for host in each.hosts.values()]

    def note_refusal(self, run: str, refusal: ReportHost) -> None:
        hosts, host = self._open[run].hosts if run in self._open else {}, _spelled(refusal.host)
        if host not in hosts:
            for old in [each for each in hosts.values() if not each.allowed][: 1 - _MOST_REFUSED]:
                del hosts[old.host]
        known = hosts.get(host) or HostInfo(run=run, host=host, private=refusal.private, asked_as=refusal.asked_as)
        hosts[host] = replace(known, refusals=known.refusals + 1)
        self._on_change()

    def allow(self, agent: Caller, run: str | None, entry: str) -> None:
        host = _spelled(entry)
        found = {key: each for key, each in self._open.items() if each.requester.caller == agent and run in (None, key)}
        if not found:
            raise CockpitError(
                ErrorCode.NOT_FOUND,
                f"{agent.name} is not in `cockpit run` now. To allow {host} for good, add it to hosts under "
                f"[agents.{agent.name}].",
            )
        for key, sandbox in found.items():
            sandbox.hosts[host] = replace(sandbox.hosts.get(host) or HostInfo(run=key, host=host), allowed=True)
        self.watchers.notify()
        self._on_change()


def _spelled(entry: str) -> str:
    try:
        return str(allowed_hosts.Host.parse(entry))
    except ValueError:
        raise CockpitError(ErrorCode.USAGE, f"{entry[:80]!r} is no host. {allowed_hosts.SPELLING}") from None
