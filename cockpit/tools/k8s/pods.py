"""One pod: what is wrong with it, its log, and deleting it."""

import time
from typing import Annotated

from cockpit.backends.kube.kubeconfig import Json
from cockpit.backends.kube.tables import EVENTS, PODS
from cockpit.backends.transport import lines_of
from cockpit.catalogue.arguments import Timeout, described, invalid, moment, name_of
from cockpit.catalogue.tool import Call, Preview, Result, tool
from cockpit.errors import CockpitError
from cockpit.records import Risk
from cockpit.targets.kube import Kube, KubeArgs
from cockpit.text import age, epoch, timestamp
from cockpit.tools.k8s import objects
from cockpit.tools.logs import Follow, Since, Tail

WEB = [{"name": "web-6d4cf56db6-x2m8q", "namespace": "shop"}]
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


class OnePod(KubeArgs, frozen=True, kw_only=True):
    name: Annotated[str, name_of("The pod's name.", choices="pods")]


class LogsArgs(OnePod, frozen=True, kw_only=True):
    container: Annotated[str, name_of("The pod's default container if left out.")] | None = None
    previous: Annotated[bool, described("The log of the run before the last restart.")] = False
    tail: Tail = 200
    since: Since | None = None
    follow: Follow = False
    timeout: Timeout = 30


class DeleteArgs(OnePod, frozen=True, kw_only=True):
    grace: Annotated[int, described("Seconds before it is killed; the pod's own if left out.", ge=1)] | None = None


def _containers(pod: Json) -> list[Json]:
    return [
        each for key in ("containers", "initContainers", "ephemeralContainers") for each in pod["spec"].get(key, [])
    ]


async def _find(kube: Kube, name: str) -> Json:
    pod = await objects.find(kube, PODS, name)
    variables = [variable for container in _containers(pod) for variable in container.get("env", [])]
    kube.environment.backends.redactor.learn_environment(
        f"{each['name']}={each.get('value', '')}" for each in variables
    )
    return pod


def _state(state: Json) -> str | None:
    for name, about in state.items():
        code = f"exit code {about['exitCode']}" if "exitCode" in about else None
        when = about.get("finishedAt") or about.get("startedAt")
        return ", ".join(filter(None, [name, about.get("reason"), code, when, about.get("message")]))
    return None


def _container(spec: Json, status: Json) -> Json:
    kept = ("command", "args", "ports", "resources", "env", "envFrom", "livenessProbe", "readinessProbe")
    described = {
        "name": spec["name"],
        "image": spec.get("image"),
        "state": _state(status.get("state", {})),
        "last_state": _state(status.get("lastState", {})),
        "ready": status.get("ready"),
        "restarts": status.get("restartCount"),
        "mounts": [f"{mount['mountPath']} from {mount['name']}" for mount in spec.get("volumeMounts", [])],
    }
    return _present(described | {key: spec.get(key) for key in kept})


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


async def _events(kube: Kube, pod: Json) -> list[str]:
    try:
        selector = f"involvedObject.uid={pod['metadata']['uid']}"
        found = await kube.cluster.get(EVENTS.path(kube.namespace), fieldSelector=selector)
    except CockpitError as error:
        return [f"Not known. {error.text}"]
    seen = [(epoch(each.get("lastTimestamp") or each.get("eventTime") or timestamp()), each) for each in found["items"]]
    return [
        f"{age(time.time() - when)} ago, {event.get('type')} {event.get('reason')}"
        + (f" x{event['count']}" if (event.get("count") or 1) > 1 else "")
        + f": {event.get('message')}"
        for when, event in sorted(seen, key=lambda pair: pair[0])
    ]


@tool(
    "k8s",
    Risk.READ,
    noun="pod",
    subject="name",
    examples=WEB,
    keywords="kubernetes crashloop crashing failing pending oom exit code broken stuck",
)
async def k8s_describe_pod(call: Call[Kube], args: OnePod) -> Result:
    """Show a pod's state, containers and conditions, with its events."""
    pod = await _find(call.target, args.name)
    about, status = pod["metadata"], pod.get("status", {})
    statuses = {each["name"]: each for key in status if key.endswith("ontainerStatuses") for each in status[key]}
    conditions = {
        each["type"]: ", ".join(filter(None, [each["status"], each.get("reason"), each.get("message")]))
        for each in status.get("conditions", [])
    }
    containers = [_container(spec, statuses.get(spec["name"], {})) for spec in _containers(pod)]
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
        "phase": "Terminating" if "deletionTimestamp" in about else status.get("phase"),
        "reason": status.get("reason"),
        "message": status.get("message"),
        "node": pod["spec"].get("nodeName"),
        "ip": status.get("podIP"),
        "controlled_by": objects.controller(pod),
        "created": about["creationTimestamp"],
        "uid": about["uid"],
        "containers": containers,
        "conditions": conditions,
        "labels": about.get("labels"),
        "annotations": about.get("annotations"),
    }
    return _present(described) | {"events": await _events(call.target, pod)}


@tool(
    "k8s",
    Risk.READ,
    noun="pod",
    subject="name",
    examples=[WEB[0] | {"previous": True}],
    keywords="kubernetes output errors crashloop crashing stdout tail",
)
async def k8s_logs(call: Call[Kube], args: LogsArgs) -> Result:
    """Read the end of a pod's log, or follow it."""
    kube, since = call.target, moment("since", args.since)
    pod = await _find(kube, args.name)
    names = [container["name"] for container in _containers(pod)]
    default = pod["metadata"].get("annotations", {}).get(_DEFAULT_CONTAINER)
    chosen = args.container or (default if default in names else names[0])
    if chosen not in names:
        raise invalid(f"Pod {args.name} has no container {chosen!r}. It has: {', '.join(names)}.")
    others = ", ".join(name for name in names if name != chosen)
    note = others and f"This is container {chosen}. The pod also has: {others}."
    call.progress(note)
    query = {"container": chosen, "previous": args.previous, "tailLines": args.tail, "follow": args.follow}
    query["sinceTime"] = None if since is None else timestamp(since)
    source = kube.cluster.stream(PODS.path(kube.namespace, args.name, "log"), query, iter)
    output = await call.lines(lines_of(source), follow=args.follow)
    output.data |= {"container": chosen} | ({"note": note} if note else {})
    return output


def _delete_options(args: DeleteArgs, uid: str | None) -> Json:
    return _present({"gracePeriodSeconds": args.grace, "preconditions": uid and {"uid": uid}})


async def _preview_delete(kube: Kube, args: DeleteArgs) -> Preview:
    pod = await _find(kube, args.name)
    uid, owner = pod["metadata"]["uid"], objects.controller(pod)
    await objects.dry_run(kube, "DELETE", PODS.path(kube.namespace, args.name), _delete_options(args, uid))
    state = f"{pod['status'].get('phase')} on {pod['spec'].get('nodeName', 'no node yet')}"
    warnings = [] if owner else ["Nothing controls this pod, so nothing will replace it."]
    if scratch := [volume["name"] for volume in pod["spec"].get("volumes", []) if "emptyDir" in volume]:
        warnings.append(f"The data in its emptyDir volumes is lost: {', '.join(scratch)}.")
    grace = [] if args.grace is None else [f"--grace-period={args.grace}"]
    return Preview(
        summary=f"Delete pod {args.name}." + (f" {owner} controls it, and should replace it." if owner else ""),
        command=kube.kubectl("delete", "pod", args.name, *grace),
        identity=uid,
        facts={"State": state} | objects.identity_facts(kube, pod),
        warnings=warnings,
        pinned=uid,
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
async def k8s_delete_pod(call: Call[Kube], args: DeleteArgs) -> Result:
    """Delete a pod: the very one that was previewed, never a later one of the same name."""
    kube = call.target
    gone = await objects.change(
        kube, "DELETE", PODS.path(kube.namespace, args.name), _delete_options(args, call.pinned)
    )
    grace = gone["metadata"].get("deletionGracePeriodSeconds")
    return {"pod": args.name, "state": f"terminating, within {grace} s" if grace else "deleted"}
