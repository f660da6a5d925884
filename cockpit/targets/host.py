"""A host, and the checks on its paths."""

import os
import socket
from functools import cached_property
from typing import Annotated, Any, Self

from msgspec.structs import replace

from cockpit.backends.containers.endpoint import docker_folder
from cockpit.backends.environment import Environment
from cockpit.catalogue.arguments import Args, described
from cockpit.catalogue.target import Target
from cockpit.catalogue.tool import ScopeCheck
from cockpit.config.model import Workspace
from cockpit.errors import CockpitError, Refusal
from cockpit.scope.names import matches, require_within
from cockpit.scope.paths import PathScope
from cockpit.threads import in_thread

LOCAL = "local"


class HostArgs(Args, frozen=True, kw_only=True):
    host: Annotated[str, described("`local` is the machine that Cockpit runs on.", choices="host")] | None = None


def require_host(workspace: Workspace, host: str | None) -> str:
    host = host or LOCAL
    require_within(replace(workspace, hosts=(LOCAL,)) if workspace.hosts is None else workspace, "hosts", host)
    if host != LOCAL:
        raise Refusal("unavailable", f"Only the host `local` can be reached. Run Cockpit on {host} itself.")
    return host


class Host(Target):
    title = "host"
    arguments = ("host",)
    scope_keys = ("hosts",)

    def __init__(self, workspace: Workspace, environment: Environment, name: str) -> None:
        super().__init__(workspace, environment)
        self.name = name

    @classmethod
    def resolve(cls, workspace: Workspace, environment: Environment, args: HostArgs) -> Self:
        return cls(workspace, environment, require_host(workspace, args.host))

    @classmethod
    def each(cls, workspace: Workspace, environment: Environment) -> list[Self]:
        return [cls.resolve(workspace, environment, HostArgs())]

    @property
    def key(self) -> str:
        return self.name

    @property
    def place(self) -> str:
        return f"on {self.name}"

    @property
    def explicit(self) -> dict[str, str]:
        return {"host": self.name}

    @cached_property
    def paths(self) -> PathScope:
        named = [str(docker_folder(self.environment)), self.environment.variables.get("DOCKER_CERT_PATH")]
        return PathScope(self.workspace, sorted(self.environment.backends.private_paths.union(filter(None, named))))

    def named_by(self, other: Workspace) -> bool:
        return matches(other.hosts or (), self.name)

    async def probe(self) -> str:
        for root in self.workspace.allowed_paths or ():
            if not await in_thread(os.path.exists, root):
                raise CockpitError("not_found", f"{root} in allowed_paths does not exist. Correct or remove it.")
        return socket.gethostname()


def path_in_scope(argument: str, *, write: bool = False) -> ScopeCheck:
    def check(host: Host, args: Any) -> None:
        host.paths.check(getattr(args, argument), write=write)

    def names(other: Workspace, host: Host, args: Any) -> bool:
        return other.hosts is None and PathScope(other, ()).overlaps(getattr(args, argument))

    return ScopeCheck(("allowed_paths", "denied_paths"), check, names)
