"""A namespace, or all that are in scope, of one Kubernetes context."""

import shlex
from typing import Annotated, Self

from cockpit.backends.environment import Environment
from cockpit.backends.kube.cluster import Cluster
from cockpit.backends.kube.kubeconfig import KubeContext, kubeconfig_paths, read_kubeconfig
from cockpit.backends.transport import authority
from cockpit.catalogue.arguments import Args, described, invalid, name_of
from cockpit.catalogue.target import Target
from cockpit.config.model import Workspace
from cockpit.config.variables import CLOUD_ACCOUNTS
from cockpit.errors import CockpitError, Refusal, suggestion
from cockpit.scope.names import is_literal, matches, out_of_scope, require_within
from cockpit.text import some


class KubeArgs(Args, frozen=True, kw_only=True):
    context: Annotated[str, described("The kube context; the current one if left out.", choices="context")] | None = (
        None
    )
    namespace: Annotated[str, name_of("The context's own if left out.", choices="namespaces")] | None = None

    def everywhere(self) -> bool:
        """Whether the call spans all namespaces."""
        return False


class _Contexts:
    """A workspace's kubeconfig as it is now, with the current context as it was when the client connected."""

    def __init__(self, workspace: Workspace, environment: Environment) -> None:
        self.paths = kubeconfig_paths(workspace.kubeconfig, environment)
        now = read_kubeconfig(self.paths, environment.backends)
        self.then = environment.pinned(("kubeconfig", self.paths), lambda: now) if now.contexts else now
        self.all = now.contexts
        self.in_scope = [name for name in now.contexts if matches(workspace.kube_contexts or (), name)]
        self._workspace = workspace

    def none_in_scope(self) -> Refusal:
        if not self.all:
            return Refusal(
                "unavailable",
                f"Found no Kubernetes context in {', '.join(self.paths)}. "
                f"Set KUBECONFIG, or kubeconfig under [workspaces.{self._workspace.name}].",
            )
        if self._workspace.kube_contexts:
            return Refusal(
                "out_of_scope",
                f"kube_contexts of [workspaces.{self._workspace.name}] matches no context. "
                f"They are: {some(list(self.all))}.",
            )
        return out_of_scope(self._workspace, "kube_contexts", self.then.current or next(iter(self.all)))

    def choose(self, name: str | None) -> KubeContext:
        if name is None:
            if not self.in_scope:
                raise self.none_in_scope()
            if self.then.current not in self.in_scope and len(self.in_scope) > 1:
                raise Refusal("ambiguous", f"Say which context: {some(self.in_scope, 20)}.")
            name = self.then.current if self.then.current in self.in_scope else self.in_scope[0]
        if not self.all:
            raise self.none_in_scope()
        if name not in self.all:
            cure = suggestion(name, self.in_scope) or " See `kubectl config get-contexts`."
            raise invalid(f"There is no context {name!r}.{cure}")
        if name not in self.in_scope:
            raise out_of_scope(self._workspace, "kube_contexts", name)
        return self.all[name]


class Kube(Target):
    title = "kubernetes"
    arguments = ("context", "namespace")
    scope_keys = ("kube_contexts", "kubeconfig", "allowed_namespaces")

    def __init__(
        self, workspace: Workspace, environment: Environment, contexts: _Contexts, context: KubeContext
    ) -> None:
        super().__init__(workspace, environment, current=context.name == contexts.then.current)
        self.context = context
        self.namespace: str | None = None  # None for all
        # A login plugin picks its account from these, so clients that differ in them share no login.
        profile = tuple(map(environment.variables.get, CLOUD_ACCOUNTS)) if "exec" in context.user else ()
        self._login = (contexts.paths, context.name, context.account, profile)
        self.cluster = environment.backends.connection(
            self._login, lambda: Cluster(contexts.paths, context, environment)
        )

    @classmethod
    def resolve(cls, workspace: Workspace, environment: Environment, args: KubeArgs) -> Self:
        contexts = _Contexts(workspace, environment)
        context = contexts.choose(args.context)
        target = cls(workspace, environment, contexts, context)
        target.cluster.adopt(environment)
        if args.everywhere():
            return target
        target.namespace = args.namespace or contexts.then.contexts.get(context.name, context).namespace
        if args.namespace is None and not target.sees(target.namespace) and workspace.allowed_namespaces:
            only, *others = workspace.allowed_namespaces
            if others or not is_literal(only):
                raise Refusal("ambiguous", f"Say which namespace: {some([only, *others], 20)}.")
            target.namespace = only
        require_within(workspace, "allowed_namespaces", target.namespace)
        return target

    @classmethod
    def each(cls, workspace: Workspace, environment: Environment) -> list[Self]:
        contexts = _Contexts(workspace, environment)
        if not contexts.in_scope:
            raise contexts.none_in_scope()
        return [cls(workspace, environment, contexts, contexts.all[name]) for name in contexts.in_scope]

    @property
    def key(self) -> tuple[object, ...]:
        return *self._login, self.namespace

    @property
    def place(self) -> str:
        return f"in {self.namespace or 'all namespaces'} on {self.context.name}"

    @property
    def explicit(self) -> dict[str, str]:
        return {"context": self.context.name} | ({"namespace": self.namespace} if self.namespace else {})

    @property
    def label(self) -> str:
        return f"{self.context.name}/{self.namespace or 'all'}"

    @property
    def details(self) -> dict[str, str]:
        return {"endpoint": self.context.server, "account": self.context.user_name}

    def sees(self, namespace: str) -> bool:
        allowed = self.workspace.allowed_namespaces
        return allowed is None or matches(allowed, namespace)

    def namespaces(self) -> list[str | None]:
        """What to list, None being the whole cluster. Named ones go singly: the account may see only those."""
        allowed = self.workspace.allowed_namespaces
        if self.namespace is None and allowed and all(map(is_literal, allowed)):
            return list(allowed)
        return [self.namespace]

    def kubectl(self, *words: str) -> str:
        return shlex.join(["kubectl", "--context", self.context.name, "-n", str(self.namespace), *words])

    def named_by(self, other: Workspace) -> bool:
        """By server, not by name: two contexts, even in two files, may be the same cluster."""
        allowed = other.allowed_namespaces
        if not other.kube_contexts or (allowed and self.namespace and not matches(allowed, self.namespace)):
            return False
        try:
            contexts = _Contexts(other, self.environment)
        except CockpitError:  # its file is unreadable: go by the name
            return matches(other.kube_contexts, self.context.name)
        return any(authority(contexts.all[name].server) == authority(self.context.server) for name in contexts.in_scope)

    def wider_than(self, other: Workspace) -> bool:
        return self.namespace is None and bool(other.allowed_namespaces)

    async def probe(self) -> str:
        await self.cluster.get("/api")  # unlike /version, this needs a login
        return f"Kubernetes {(await self.cluster.get('/version'))['gitVersion']} at {self.context.server}"
