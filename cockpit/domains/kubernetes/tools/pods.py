"""Tools that describe and delete one pod."""

from contextlib import suppress
from typing import Annotated

from cockpit.domains.kubernetes.client import changed_fields, discovery, drains, kinds, objects, pods
from cockpit.domains.kubernetes.client.kinds import PODS
from cockpit.domains.kubernetes.target import Kube, KubeArgs
from cockpit.domains.kubernetes.tools import settlement
from cockpit.domains.kubernetes.tools.objects import (
    ChangeRequest,
    controller,
    dry_run,
    find,
    identity_facts,
    present,
    send,
)
from cockpit.framework.arguments import described, name_of
from cockpit.framework.tool import Call, Output, Preview, Result, tool
from cockpit.protocol.records import Risk
from cockpit.util.errors import CockpitError
from cockpit.util.json_types import Json

WEB = [{"name": "web-6d4cf56db6-x2m8q", "namespace": "shop"}]


class PodArgs(KubeArgs, frozen=True, kw_only=True):
    name: Annotated[str, name_of("The pod's name.", choices="pods")]


class PodContainerArgs(PodArgs, frozen=True, kw_only=True):
    container: Annotated[str, name_of("The pod's default container if left out.")] | None = None


class DeleteArgs(PodArgs, frozen=True, kw_only=True):
    grace: Annotated[int, described("Seconds before it is killed; the pod's own if left out.", ge=1)] | None = None


def _state(state: Json) -> str | None:
    for name, about in state.items():
        code = f"exit code {about['exitCode']}" if "exitCode" in about else None
        when = about.get("finishedAt") or about.get("startedAt")
        return ", ".join(filter(None, [name, about.get("reason"), code, when, about.get("message")]))
    return None


def _container(spec: Json, status: Json) -> Json:
    kept = ("command", "args", "ports", "resources", "env", "envFrom", "securityContext")
    probes = ("startupProbe", "livenessProbe", "readinessProbe")
    described = {
        "name": spec["name"],
        "image": spec.get("image"),
        "state": _state(status.get("state", {})),
        "last_state": _state(status.get("lastState", {})),
        "ready": status.get("ready"),
        "restarts": status.get("restartCount"),
        "mounts": [f"{mount['mountPath']} from {mount['name']}" for mount in spec.get("volumeMounts", [])],
    }
    return present(described | {key: spec.get(key) for key in (*kept, *probes)})


def _volume(volume: Json) -> str:
    """Its name, its type and what it names. Its other settings may hold a credential."""
    kind = next((key for key in volume if key != "name"), "emptyDir")
    source = objects.part(volume, kind)
    named = next((source[key] for key in ("claimName", "secretName", "name", "path", "driver") if key in source), "")
    return f"{volume['name']} ({f'{kind} {named}'.strip()})"


def _toleration(each: Json) -> str:
    taint = each.get("key", "any taint") + (f"={each['value']}" if each.get("value") else "")
    effect = f":{each['effect']}" if each.get("effect") else ""
    return f"{taint}{effect}" + (f" for {each['tolerationSeconds']}s" if "tolerationSeconds" in each else "")


def describe_pod(pod: Json) -> Json:
    about, status, statuses = pod["metadata"], pod.get("status", {}), pods.statuses(pod)
    containers = [_container(spec, statuses.get(spec["name"], {})) for spec in pods.containers(pod)]
    problems = [
        f"{each['name']} {tense} {each[key]}"
        for each in containers
        for key, tense in (("state", "is"), ("last_state", "was"))
        if key in each and not each.get("ready") and "exit code 0" not in each[key]
    ]
    described = {
        "name": about["name"],
        "namespace": about["namespace"],
        "not_ready": problems,
        "phase": "Terminating" if pods.leaving(pod) else status.get("phase"),
        "reason": status.get("reason"),
        "message": status.get("message"),
        "node": pod["spec"].get("nodeName"),
        "ip": status.get("podIP"),
        "controlled_by": controller(pod),
        "created": about["creationTimestamp"],
        "uid": about["uid"],
        "containers": containers,
        "conditions": objects.conditions_in_words(pod),
        "volumes": list(map(_volume, pod["spec"].get("volumes", ()))),
        "qos_class": status.get("qosClass"),
        "service_account": pod["spec"].get("serviceAccountName"),
        "priority_class": pod["spec"].get("priorityClassName"),
        "node_selector": pod["spec"].get("nodeSelector"),
        "tolerations": list(map(_toleration, pod["spec"].get("tolerations", ()))),
        "labels": about.get("labels"),
        "annotations": about.get("annotations"),
    }
    return present(described)


@tool(
    "k8s",
    Risk.READ,
    noun="pod",
    subject="name",
    examples=WEB,
    keywords="kubernetes crashloop crashing failing pending oom exit code broken stuck",
)
async def k8s_describe_pod(call: Call[Kube], args: PodArgs) -> Result:
    """Show a pod's state, containers and conditions, with its events."""
    pod = await find(call.target, PODS, args.name)
    return describe_pod(pod) | {"events": await objects.events_of(call.target.cluster, pod)}


def pod_facts(kube: Kube, pod: Json) -> dict[str, str]:
    state = f"{pods.fault(pod) or pod['status'].get('phase')} on {pod['spec'].get('nodeName', 'no node yet')}"
    return {"State": state} | identity_facts(kube, pod)


async def _has_ready_sibling(kube: Kube, pod: Json) -> bool:
    """Whether its controller has another pod that is ready. In doubt, it has none."""
    owner = objects.controller_of(pod)
    if owner is None or owner["kind"] == kinds.NODES.name:  # A node's static pods do not stand in for one another.
        return False
    with suppress(CockpitError):
        kind = await discovery.kind_of(kube.cluster, owner)
        found = kind and await objects.get_or_none(kube.cluster, kind, kube.namespace, owner["name"])
        if found and found["metadata"]["uid"] == owner["uid"] and not pods.leaving(found):
            selector = objects.pod_selector(found) if objects.part(found, "spec", "selector") else None
            return any(
                pods.ready(each) and not pods.leaving(each) and objects.name_of(each) != objects.name_of(pod)
                for each in objects.owned_by(found, await objects.listed(kube.cluster, PODS, kube.namespace, selector))
            )
    return False


async def _preview_delete(kube: Kube, args: DeleteArgs) -> Preview[ChangeRequest]:
    pod = await find(kube, PODS, args.name)
    uid, owner = pod["metadata"]["uid"], controller(pod)
    options = present({"gracePeriodSeconds": args.grace, "preconditions": {"uid": uid}})
    await dry_run(kube, request := ChangeRequest("DELETE", PODS.path(kube.namespace, args.name), options))
    warnings = [] if owner else ["Nothing controls this pod, so nothing will replace it."]
    if scratch := pods.scratch_volumes(pod):
        warnings.append(f"The data in its emptyDir volumes is lost: {', '.join(scratch)}.")
    with suppress(CockpitError):  # An account may be allowed to delete a pod but not to list budgets.
        budgets = await drains.budgets_over(kube.cluster, [pod] if pods.ready(pod) else [])
        warnings += [
            f"This breaks a disruption budget, which cannot stop a delete: {each}." for each in budgets if each.blocks
        ]
    grace = [] if args.grace is None else [f"--grace-period={args.grace}"]
    # An agent's delete is typed whatever its siblings do, so a drain's many evictions list none.
    routine = not kube.environment.of_agent and not pods.has_local_data(pod) and await _has_ready_sibling(kube, pod)
    return Preview(
        summary=f"Delete pod {args.name}." + (f" {owner} controls it, and should replace it." if owner else ""),
        command=kube.kubectl("delete", "pod", args.name, *grace),
        identity=uid,
        facts=pod_facts(kube, pod),
        warnings=warnings,
        effects=changed_fields.done_to(pod, "delete", *grace),
        routine="it has a ready sibling and no local data" if routine else "",
        pinned=request,
    )


@tool(
    "k8s",
    Risk.DESTRUCTIVE,
    noun="pod",
    subject="name",
    preview=_preview_delete,
    examples=WEB,
    keywords="kubernetes kill restart remove stuck bounce",
)
async def k8s_delete_pod(call: Call[Kube, ChangeRequest], args: DeleteArgs) -> Result:
    """Delete a pod: the very one that was previewed, never a later one of the same name."""
    unpinned = ChangeRequest(
        "DELETE", PODS.path(call.target.namespace, args.name), present({"gracePeriodSeconds": args.grace})
    )
    gone = await send(call.target, call.pinned or unpinned)
    grace = gone["metadata"].get("deletionGracePeriodSeconds")
    result = {"pod": args.name, "state": f"terminating, within {grace} s" if grace else "deleted"}
    return Output(result, settle=settlement.removal(call.target, gone))
