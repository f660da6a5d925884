"""A container runtime on a host, and the checks on its containers and images."""

import os
from typing import Any, Self

from cockpit.backends.containers.apple import NO_RESTART, AppleEngine
from cockpit.backends.containers.docker_engine import DockerEngine
from cockpit.backends.containers.endpoint import Endpoint, find_endpoint
from cockpit.backends.containers.engine import Engine
from cockpit.backends.containers.podman import usual_socket
from cockpit.backends.environment import Environment
from cockpit.backends.transport import authority
from cockpit.catalogue.target import Target
from cockpit.catalogue.tool import ScopeCheck
from cockpit.config.model import Workspace
from cockpit.errors import CockpitError
from cockpit.scope.names import matches, matches_spelling, out_of_scope
from cockpit.targets.host import HostArgs, require_host


def _endpoint(workspace: Workspace, environment: Environment) -> Endpoint:
    key = ("engine", workspace.runtime, workspace.docker_host)
    return environment.pinned(key, lambda: find_endpoint(workspace, environment))


def _address(endpoint: Endpoint, environment: Environment) -> str:
    """One spelling for an engine: /var/run is usually a link to /run."""
    url = endpoint.url or (f"unix://{usual_socket(environment)}" if endpoint.runtime == "podman" else endpoint.runtime)
    return os.path.realpath(url.removeprefix("unix://")) if url.startswith("unix://") else authority(url)


class Runtime(Target):
    title = "containers"
    arguments = ("host",)
    scope_keys = ("hosts", "runtime", "docker_host")

    def __init__(self, workspace: Workspace, environment: Environment, host: str) -> None:
        super().__init__(workspace, environment)
        self.host = host
        self._endpoint = _endpoint(workspace, environment)
        self.current = self._is_engine_of(Workspace())
        self.engine: Engine = environment.backends.connection(self._endpoint, self._new_engine)

    def _new_engine(self) -> Engine:
        if self._endpoint.runtime == "container":
            return AppleEngine(str(self._endpoint.program), self.environment)
        return DockerEngine(self._endpoint, self.environment)

    @classmethod
    def resolve(cls, workspace: Workspace, environment: Environment, args: HostArgs) -> Self:
        target = cls(workspace, environment, require_host(workspace, args.host))
        target.engine.adopt(environment)
        return target

    @classmethod
    def each(cls, workspace: Workspace, environment: Environment) -> list[Self]:
        return [cls(workspace, environment, require_host(workspace, None))]

    @property
    def key(self) -> tuple[str, Endpoint]:
        return self.host, self._endpoint

    @property
    def place(self) -> str:
        url = self._endpoint.url or "unix:"
        return f"on {self.engine.runtime} at {self.host if url.startswith('unix:') else url}"

    @property
    def explicit(self) -> dict[str, str]:
        return {"host": self.host}

    @property
    def details(self) -> dict[str, str]:
        return {"runtime": self.engine.runtime} | ({"endpoint": self._endpoint.url} if self._endpoint.url else {})

    def named_by(self, other: Workspace) -> bool:
        own_keys = (other.docker_host, other.allowed_containers, other.allowed_images)
        if not matches(other.hosts or (), self.host) and other.runtime == "auto" and own_keys == (None,) * 3:
            return False
        return self._is_engine_of(other)

    def _is_engine_of(self, other: Workspace) -> bool:
        try:
            return _address(_endpoint(other, self.environment), self.environment) == _address(
                self._endpoint, self.environment
            )
        except CockpitError:
            return False

    def cannot(self, tool: str) -> str | None:
        return NO_RESTART if (tool, self.engine.runtime) == ("container_restart", "container") else None

    async def probe(self) -> str:
        return await self.engine.version()


def spelled_within(key: str, argument: str) -> ScopeCheck:
    """Checks the caller's own spelling, with no look-up: what an id names can change before the call runs."""

    def check(runtime: Runtime, args: Any) -> None:
        patterns, value = getattr(runtime.workspace, key), getattr(args, argument)
        if patterns is not None and not matches_spelling(patterns, value):
            raise out_of_scope(runtime.workspace, key, value)

    return ScopeCheck((key,), check)
