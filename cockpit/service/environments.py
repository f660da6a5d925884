"""Which environment variables each client's calls get.

An operator's calls get the operator's own. An agent supplies none, since a kubeconfig can run a program. It gets those
of its own variables whose values an operator has had too, or the service itself.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from weakref import WeakSet

from cockpit.config.credentials import known_credentials
from cockpit.config.model import Config
from cockpit.config.variables import FOLLOWED, own_variables, picks_target, target_digests
from cockpit.framework.environment import Backends, Environment
from cockpit.framework.tool import Tool
from cockpit.service.live_config import LiveConfig

_MOST_KNOWN = 1000


class Environments:
    def __init__(self, backends: Backends, config: LiveConfig, configured: Mapping[str, str] | None) -> None:
        """`configured` are the variables of a service that someone set up, rather than one started on demand."""
        self._backends = backends
        self._config = config
        self.configured = configured or {}
        self._own = self._latest = own_variables() if configured is None else configured
        defaults = {
            name: os.path.expanduser(value) for each in known_credentials() for name, value in each.defaults.items()
        }
        self._always_known = _by_digest(self._own) | _by_digest(defaults)
        self._known: dict[tuple[str, str], str] = {}
        self._of_agents: WeakSet[Environment] = WeakSet()

    def for_service(self) -> Environment:
        """For the service's own work, such as notifications, which needs a live PATH, proxy and ssh agent."""
        return self.shared({}) if self._config.shared else Environment(self._backends, self._latest)

    def for_operator(self, variables: Mapping[str, str]) -> Environment:
        self._latest = variables
        newest = _by_digest(variables)
        older = [each for each in self._known.items() if each[0] not in newest]
        self._known = dict(older[-_MOST_KNOWN:]) | newest
        for environment in self._of_agents:
            environment.resolve(newest)
        return Environment(self._backends, variables)

    def for_agent(self, digests: Mapping[str, str], defaults: Mapping[str, str]) -> Environment:
        """It takes the `defaults` for each kind of target that it has no variable of its own for.

        Where it would then have no target at all, it borrows the last operator's.
        """
        shell = {name: value for name, value in self._own.items() if name not in FOLLOWED and not picks_target(name)}
        shell |= {name: value for name, value in self._latest.items() if name in FOLLOWED and not picks_target(name)}
        borrowed: dict[str, str] = {}
        for domain in known_credentials():
            names = domain.variables.keys()
            if digests.keys() & names:
                continue
            if defaults.keys() & names:
                shell |= {name: defaults[name] for name in names if name in defaults}
            elif not any(os.path.exists(os.path.expanduser(path)) for path in domain.usual_files):
                borrowed |= {name: self._latest[name] for name in names if name in self._latest}
        self._of_agents.add(environment := Environment(self._backends, shell, digests, borrowed))
        environment.resolve(self._always_known | self._known)
        return environment

    def shared(self, digests: Mapping[str, str]) -> Environment:
        """A shared service never takes a client's variables, not even one's from before it was shared."""
        unknown = dict(digests.items() - target_digests(self._own).items())
        return Environment(self._backends, self._own, unknown, shared=True)


def pin_defaults(environment: Environment, tools: Iterable[Tool], config: Config | None) -> None:
    """Find every target once. That pins the current ones, and marks their credential files as private."""
    environment.backends.redactor.learn_environment(f"{name}={value}" for name, value in environment.shell.items())
    kinds = {tool.target for tool in tools}
    for workspace in config.workspaces.values() if config else ():
        for kind in kinds:
            with suppress(Exception):  # a call reports the failure later; a client must still be able to freeze
                kind.each(workspace, environment)


def _by_digest(variables: Mapping[str, str]) -> dict[tuple[str, str], str]:
    return {(name, digest): variables[name] for name, digest in target_digests(variables).items()}
