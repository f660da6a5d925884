"""Made-up sources of problems and changes, which a test sets at will. The real rules are tested in tests/domains.

A yard has contexts and namespaces, as Kubernetes has. The machines are the real target of hosts.
"""

import asyncio
import time
from typing import Annotated

from cockpit.domains.builtin.tools import problems as tools
from cockpit.domains.hosts.target import Host, HostArgs
from cockpit.domains.kubernetes.config import KubernetesKeys
from cockpit.framework.arguments import Args, name_of
from cockpit.framework.catalogue import Catalogue
from cockpit.framework.change import Change, Changes, ChangeSource
from cockpit.framework.problem import Cause, Problem, ProblemSource, Ref, machine_identities
from cockpit.framework.scope.names import matches, require_within
from cockpit.framework.target import Target
from cockpit.framework.tool import Call, Preview, Result, tool
from cockpit.protocol.records import Risk

NODE = Ref("Node", "n1")


class YardArgs(Args, frozen=True, kw_only=True):
    context: Annotated[str, name_of("The yard.")] = "east"
    namespace: Annotated[str, name_of("The part of it.")] | None = None


class MendArgs(YardArgs, frozen=True, kw_only=True):
    name: Annotated[str, name_of("What to mend.")]


class Yard(Target):
    title = "yard"
    arguments = ("context", "namespace")
    is_configured = True

    def __init__(self, workspace, environment, name, namespace=None):
        super().__init__(workspace, environment, current=name == "east")
        self.name, self.namespace = name, namespace

    @classmethod
    def resolve(cls, workspace, environment, args):
        if args.namespace:
            require_within(workspace, "allowed_namespaces", args.namespace)
        return cls(workspace, environment, args.context, args.namespace)

    @classmethod
    def each(cls, workspace, environment):
        return [cls(workspace, environment, name) for name in ("east", "west")]

    @property
    def key(self):
        return self.name, self.namespace

    @property
    def place(self):
        return f"in {self.name}"

    @property
    def explicit_args(self):
        return {"context": self.name} | ({"namespace": self.namespace} if self.namespace else {})

    def sees(self, ref):
        allowed = KubernetesKeys.of(self.workspace).allowed_namespaces
        return not ref.namespace or allowed is None or matches(allowed, ref.namespace)

    def named_by(self, other):
        return False

    async def probe(self):
        return "there"


def problem(name="web", namespace="shop", **more):
    workload = Ref("Deployment", name, namespace)
    usual = {
        "key": f"{namespace}/{name}",
        "kind": "missing-config-key",
        "severity": "error",
        "summary": f"{workload} has 0 of 3 pods ready",
        "cause": Cause(f"ConfigMap/{name} has no key DB_URL.", Ref("ConfigMap", name, namespace), "data.DB_URL"),
        "since": time.time() - 300,
        "affected": [workload, Ref("Pod", f"{name}-1", namespace)],
        "evidence": [f"Pod/{name}-1 is in CreateContainerConfigError"],
        "fixes": [mending(name, namespace)],
    }
    return Problem(**usual | more)


def evictions(**more):
    pods = [Ref("Pod", f"web-{number}", "shop") for number in range(10)]
    usual = {"kind": "node-disk-pressure", "summary": "Node/n1 has evicted 10 pods", "affected": [NODE, *pods]}
    usual |= {"cause": Cause("Node/n1 is short of disk.", NODE), "severity": "critical", "key": "n1"}
    return problem(**usual | {"identities": machine_identities(names=["N1"]), "explained_by": ["disk-*"]} | more)


def full_disk(name="n1"):
    cause = Cause("/var is 100% full.", disk := Ref("Disk", "/var"))
    about = {"kind": "disk-full", "summary": "/var is full", "cause": cause, "affected": [disk], "fixes": []}
    return problem(**about, identities=machine_identities(names=[name], addresses=["127.0.0.1"]))


def mending(name, namespace="shop", label="add the key"):
    return {"label": label, "tool": "yard_mend", "args": {"name": name, "namespace": namespace}}


def change(ago, kind="ConfigMap", name="web", namespace="shop", **more):
    usual = {"summary": "data.DB_URL was removed", "by": "kubectl-edit", "diff": "-DB_URL: db"}
    return Change(key=f"{kind} {name} {ago}", at=time.time() - ago, object=Ref(kind, name, namespace), **usual | more)


class Yards:
    def __init__(self):
        self.problems = {"east": [], "west": [], "local": []}
        self.changes, self.gaps, self.not_checked = [], [], []
        self.errors, self.starts, self.mended = {}, [], []
        self.recording = []
        self._changed = []
        shipped = (tools.find_problems, tools.find_changes, tools.snooze_problem, tools.unsnooze_problem)
        self.catalogue = Catalogue([*shipped, *self._tools()])

    def plug_into(self, service):
        about = {"name": "yards", "tool": "yard_list", "sees": Yard.sees}
        about["kind_named"] = lambda word: {"deploy": "Deployment"}.get(word, word)
        service.problems.sources = [
            ProblemSource(watch=self._watch, **about),
            ProblemSource(name="machines", tool="machine_list", watch=self._watch, polled=True),
        ]
        service.problems.change_sources = [ChangeSource(read=self._read, watch=self._record, **about)]

    def set(self, *problems, on="east"):
        self.problems[on] = problems
        for each in self._changed:
            each.set()

    async def _watch(self, target, feed):
        async def follow(part):
            while True:
                changed.clear()
                if target.name in self.errors:
                    raise self.errors[target.name]
                feed.set_not_checked(self.not_checked if target.name == "east" else [])
                part.replace(self.problems[target.name])
                await changed.wait()

        self.starts.append(target.name)
        self._changed.append(changed := asyncio.Event())
        await feed.part(None).keep_alive(follow)

    async def _read(self, yard, since, objects):
        return Changes(self.changes, self.gaps) if yard.name == "east" else Changes([], [])

    async def _record(self, yard):
        self.recording.append(yard.name)
        await asyncio.Event().wait()

    def _tools(self):
        about = {"noun": "yard", "keywords": "", "examples": [{}]}

        @tool("yard", Risk.READ, **about)
        async def yard_list(call: Call[Yard], args: YardArgs) -> Result:
            """List a yard."""
            return await call.find_problems("deploy/web")

        @tool("yard", Risk.READ, **about)
        async def yard_logs(call: Call[Yard], args: YardArgs) -> Result:
            """Read a yard's log."""
            return {}

        @tool("machine", Risk.READ, **about)
        async def machine_list(call: Call[Host], args: HostArgs) -> Result:
            """List a machine."""
            return {}

        async def preview(yard, args):
            return Preview(summary=f"Mend {args.name}.", command="", identity=args.name)

        @tool("yard", Risk.WRITE, subject="name", preview=preview, **about)
        async def yard_mend(call: Call[Yard], args: MendArgs) -> Result:
            """Mend something."""
            self.mended.append((args.context, args.namespace, args.name))
            return {"mended": args.name}

        return yard_list, yard_logs, machine_list, yard_mend
