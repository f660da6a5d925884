"""Restarting and scaling a deployment."""

from typing import Annotated

from cockpit.backends.kube.kubeconfig import Json
from cockpit.backends.kube.tables import AUTOSCALERS, DEPLOYMENTS
from cockpit.catalogue.arguments import described, name_of
from cockpit.catalogue.tool import Call, Preview, Result, tool
from cockpit.errors import CockpitError
from cockpit.records import Risk
from cockpit.targets.kube import Kube, KubeArgs
from cockpit.text import counted, timestamp
from cockpit.tools.k8s import objects


class OneDeployment(KubeArgs, frozen=True, kw_only=True):
    name: Annotated[str, name_of("The deployment's name.", choices="deployments")]


class ScaleArgs(OneDeployment, frozen=True, kw_only=True):
    replicas: Annotated[int, described("How many pods it should have.", ge=0, lt=2**31, expects="0 or more")]


def _patch(uid: str | None, spec: Json) -> Json:
    return {"spec": spec} | ({"metadata": {"uid": uid}} if uid else {})


def _facts(kube: Kube, found: Json) -> dict[str, str]:
    images = ", ".join(each["image"] for each in found["spec"]["template"]["spec"]["containers"])
    ready = f"{found['status'].get('readyReplicas', 0)} of {found['spec']['replicas']}"
    return {"Ready": ready, "Image": images} | objects.identity_facts(kube, found)


def _restart(uid: str | None) -> Json:
    annotations = {"kubectl.kubernetes.io/restartedAt": timestamp()}
    return _patch(uid, {"template": {"metadata": {"annotations": annotations}}})


async def _preview_restart(kube: Kube, args: OneDeployment) -> Preview:
    found = await objects.find(kube, DEPLOYMENTS, args.name)
    uid, spec = found["metadata"]["uid"], found["spec"]
    if spec.get("paused"):
        resume = kube.kubectl("rollout", "resume", f"deployment/{args.name}")
        raise CockpitError("would_fail", f"Deployment {args.name} is paused. Resume it first: {resume}")
    await objects.dry_run(kube, "PATCH", DEPLOYMENTS.path(kube.namespace, args.name), _restart(uid))
    at_once = spec["strategy"]["type"] == "Recreate"
    return Preview(
        summary=f"Restart deployment {args.name}, replacing its {counted(spec['replicas'], 'pod')}.",
        command=kube.kubectl("rollout", "restart", f"deployment/{args.name}"),
        identity=uid,
        facts=_facts(kube, found),
        warnings=["Its strategy is Recreate: all pods stop before any new one starts."] * at_once,
        pinned=uid,
    )


@tool(
    "k8s",
    Risk.DESTRUCTIVE,
    noun="deployment",
    subject="name",
    preview=_preview_restart,
    examples=[{"name": "web", "namespace": "shop"}],
    keywords="kubernetes rollout bounce redeploy stuck",
)
async def k8s_restart_deployment(call: Call[Kube], args: OneDeployment) -> Result:
    """Replace all of a deployment's pods, by its own strategy."""
    path = DEPLOYMENTS.path(call.target.namespace, args.name)
    changed = await objects.change(call.target, "PATCH", path, _restart(call.pinned))
    return {"deployment": args.name, "state": "rollout started", "generation": changed["metadata"]["generation"]}


async def _autoscaler_warnings(kube: Kube, name: str) -> list[str]:
    try:
        autoscalers = (await kube.cluster.get(AUTOSCALERS.path(kube.namespace)))["items"]
    except CockpitError:
        return ["Autoscalers could not be listed. One may undo this."]
    return [
        f"The autoscaler {each['metadata']['name']} controls its replicas, and may undo this."
        for each in autoscalers
        if each["spec"]["scaleTargetRef"].items() >= {"kind": "Deployment", "name": name}.items()
    ]


async def _preview_scale(kube: Kube, args: ScaleArgs) -> Preview:
    found = await objects.find(kube, DEPLOYMENTS, args.name)
    uid, now = found["metadata"]["uid"], found["spec"]["replicas"]
    path = DEPLOYMENTS.path(kube.namespace, args.name, "scale")
    await objects.dry_run(kube, "PATCH", path, _patch(uid, {"replicas": args.replicas}))
    return Preview(
        summary=f"Scale deployment {args.name} from {now} to {counted(args.replicas, 'replica')}.",
        command=kube.kubectl("scale", f"deployment/{args.name}", f"--replicas={args.replicas}"),
        identity=uid,
        basis=str(now),  # from another count, a step up could be a step down
        facts=_facts(kube, found),
        warnings=["At 0 it serves nothing."] * (args.replicas == 0) + await _autoscaler_warnings(kube, args.name),
        pinned=uid,
    )


def _risk_of_scale(args: ScaleArgs) -> Risk | None:
    return Risk.DESTRUCTIVE if args.replicas == 0 else None


@tool(
    "k8s",
    Risk.WRITE,
    noun="deployment",
    subject="name",
    preview=_preview_scale,
    risk_of=_risk_of_scale,
    examples=[{"name": "web", "replicas": 5, "namespace": "shop"}],
    keywords="kubernetes up down capacity load traffic overloaded more pods",
)
async def k8s_scale_deployment(call: Call[Kube], args: ScaleArgs) -> Result:
    """Set how many replicas a deployment has. Scaling to 0 is destructive."""
    path = DEPLOYMENTS.path(call.target.namespace, args.name, "scale")
    await objects.change(call.target, "PATCH", path, _patch(call.pinned, {"replicas": args.replicas}))
    return {"deployment": args.name, "replicas": args.replicas}
