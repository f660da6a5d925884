"""Where a call runs. A subclass is a kind of target, and an instance is one pinned endpoint and account.

The class methods may read local files, so they are called off the event loop. They open no connection.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any, ClassVar, Self

from cockpit.config.model import Workspace
from cockpit.config.variables import TARGET_VARIABLES
from cockpit.framework.environment import Environment


class ProbeWarning(str):
    """A probe's answer from a target that works but should be set up otherwise. `doctor` shows it as a note."""


class Target(ABC):
    title: ClassVar[str] = ""
    arguments: ClassVar[tuple[str, ...]] = ()
    scope_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, workspace: Workspace, environment: Environment, *, current: bool = False) -> None:
        self.workspace = workspace
        self.environment = environment
        self.current = current  # true if kubectl, docker or the like would use it by default

    @classmethod
    @abstractmethod
    def resolve(cls, workspace: Workspace, environment: Environment, args: Any) -> Self:
        """The target that a call means within a workspace. Raises if it is unclear, absent or out of scope."""

    @classmethod
    @abstractmethod
    def each(cls, workspace: Workspace, environment: Environment) -> list[Self]:
        """Every target of this kind in a workspace. If there is none, it raises an error that says what to do."""

    @classmethod
    def selecting_variables(cls, workspace: Workspace, args: Any) -> dict[str, str | None]:
        """The variables that decide what `resolve` gives, each with the argument that could decide it instead."""
        variables = TARGET_VARIABLES.get(cls.title, {})
        return {name: argument for name, argument in variables.items() if not (argument and getattr(args, argument))}

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Equal for two targets only if a call on either would reach the same place as the same account."""

    @property
    @abstractmethod
    def place(self) -> str:
        """The words that end a call's headline, such as `on docker at local`."""

    @property
    @abstractmethod
    def explicit_args(self) -> dict[str, str]:
        """The target arguments that name it in full."""

    @property
    def full_args(self) -> dict[str, str]:
        """Those with its workspace."""
        return {"workspace": self.workspace.name} | self.explicit_args

    @property
    def label(self) -> str:
        """A short name for the screen's header."""
        return self.place.partition(" ")[2]

    @property
    def account_name(self) -> str:
        """What people call its account, where the arguments give only an id or the name of a login."""
        return ""

    @property
    def details(self) -> dict[str, str]:
        """What a call's record says about this target, beyond its arguments."""
        return {}

    @property
    def server_key(self) -> Hashable:
        """Equal for targets that one server answers for, and that would therefore hang together."""
        return self.title, self.details.get("endpoint", "").rpartition("@")[2] or self.explicit_args.get("region")

    def check_scope(self) -> None:  # noqa: B027
        """Raises a Refusal for what `resolve` lets through, but no tool of this kind may reach."""

    def host_with_service_rights(self) -> str | None:
        """The name of a host in this target on which a program would have the rights of Cockpit's own service."""
        return None

    @abstractmethod
    def named_by(self, other: Workspace) -> bool:
        """Whether a workspace's own keys name this target. If so, that workspace's flags apply to it too."""

    @abstractmethod
    async def probe(self) -> str:
        """Connect, and say what answered."""

    @property
    def is_configured(self) -> bool:
        """Whether the user chose it, and it is not merely taken in by a `*`. The opening view connects to these."""
        return self.named_by(self.workspace.without_wildcards())

    def wider_than(self, other: Workspace) -> bool:
        """Whether a workspace that names this target names only a part of it."""
        return False

    def parts_in(self, other: Workspace) -> list[dict[str, str]]:
        """Those parts, each as the arguments that lead into it. A value may be a pattern."""
        return []

    def why_unavailable(self, tool: str) -> str | None:
        """Why a tool of this kind cannot run on this one target."""
        return None


class CockpitTarget(Target):
    """For tools that only consult Cockpit, and so need no workspace."""

    @classmethod
    def resolve(cls, workspace: Workspace, environment: Environment, args: Any) -> Self:
        return cls(workspace, environment)

    @classmethod
    def each(cls, workspace: Workspace, environment: Environment) -> list[Self]:
        return [cls(workspace, environment)]

    key = "cockpit"
    place = "in Cockpit"

    @property
    def explicit_args(self) -> dict[str, str]:
        return {}

    def named_by(self, other: Workspace) -> bool:
        return False

    def why_unavailable(self, tool: str) -> str | None:
        return self.environment.backends.unavailable.get(tool)

    async def probe(self) -> str:
        return "running"
