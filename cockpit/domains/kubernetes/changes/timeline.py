"""A cluster's timeline: what was recorded, with Helm's revisions, Argo CD's syncs and the gate's callers."""

import asyncio
import time
from collections.abc import Sequence

from msgspec.structs import replace

from cockpit.domains.kubernetes.changes.recorder import Attendance, Recorder, recording
from cockpit.domains.kubernetes.changes.reverts import with_same_as_revert
from cockpit.domains.kubernetes.changes.settings import is_helm_release
from cockpit.domains.kubernetes.client import managed_fields, recent_changes
from cockpit.domains.kubernetes.client.objects import selects
from cockpit.domains.kubernetes.graph.graph import Graph
from cockpit.domains.kubernetes.target import Kube
from cockpit.framework.change import Change, Changes
from cockpit.framework.changes import timeline
from cockpit.framework.changes.tables import GateCall, Tables, Watch
from cockpit.framework.problem import Ref
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError

_FIRST_PASS_SECONDS = 2  # The first problems come before it.
_ATTENDANCE_SECONDS = 5
_SYNCS_SECONDS = 10
_DELIVERY_SECONDS = 600  # A hook may run this long before the objects are written.
_UNWATCHED = "Of that time only the outcome is known."


def _watched_namespace(kube: Kube, graph: Graph) -> str:
    """It is empty where the watches cover all that is in scope."""
    whole = graph.knows("Pod", None) or kube.within(None).namespaces() != [None]
    return "" if whole else kube.namespace or kube.context.namespace


async def watch(kube: Kube) -> None:
    async with recording(kube) as recorder:
        await recorder.live.loaded(kube.namespace)
        attendance = Attendance(recorder, _watched_namespace(kube, recorder.live.graph))
        try:
            attendance.note()
            await asyncio.sleep(_FIRST_PASS_SECONDS)
            recorded = None
            while True:
                if recorded != (revision := recorder.live.graph.revision):  # a pass goes over every object
                    await recorder.catch_up(kube.namespace, gently=True)
                    recorded = revision
                attendance.note()
                await asyncio.sleep(_ATTENDANCE_SECONDS)
        finally:
            attendance.note()


class _Syncs(dict[str, tuple[float, list[Change]]]):
    """Argo CD's applications are mostly outside the namespaces that are watched, so they are polled."""


async def _syncs(kube: Kube, place: str) -> Changes:
    known = kube.environment.backends.domain_state.get(_Syncs)
    if known.get(place, (0, []))[0] < time.monotonic():
        try:
            known[place] = time.monotonic() + _SYNCS_SECONDS, await recent_changes.argo_syncs(kube.cluster, None)
        except CockpitError as error:
            if error.code != ErrorCode.UNAVAILABLE:
                return Changes([], [f"Argo CD's syncs, if it is installed: {error.text}"])
            known[place] = time.monotonic() + _SYNCS_SECONDS, []
    return Changes([each for each in known[place][1] if kube.sees(each.object.namespace)], [])


def _delivered_by(graph: Graph, change: Change) -> Ref | None:
    """Return the release or the application that made a change."""
    found = graph.find(change.object)
    managers = recent_changes.managers_of(found.json) if found else {}
    if change.by == "helm":
        return Ref(recent_changes.RELEASE, managers.get("release", ""), change.object.namespace)
    if change.by.startswith("argocd"):
        return Ref(recent_changes.APPLICATION, managers.get("application", ""), change.object.namespace)
    return None


def _reverting_whole(graph: Graph, change: Change, deliveries: dict[Ref, list[Change]]) -> Change:
    """What Helm or Argo CD last changed is reverted by rolling back all that came with it."""
    if not (change.by.startswith(("helm", "argocd")) and (owner := _delivered_by(graph, change))):
        return change
    if len(its := deliveries.get(owner, [])) < 2 or not change.fields:
        return replace(change, revert=None)
    # Helm stamps a revision before it writes the objects, and Argo CD stamps a sync afterwards.
    began = its[-1].at if owner.kind == recent_changes.RELEASE else its[-2].at + 1
    return replace(change, revert=its[-1].revert if began <= change.at < its[-1].at + _DELIVERY_SECONDS else None)


def _made(graph: Graph, call: GateCall, change: Change) -> bool:
    ref = change.object
    if (
        ref.namespace
        and call.target.get("namespace", ref.namespace) != ref.namespace
        and ref.namespace not in call.names
    ):
        return False
    if call.tool.startswith(("helm_", "argocd_")):
        return (_delivered_by(graph, change) or ref).name in call.names and bool(change.by)
    applies = call.tool.startswith("k8s_apply")
    managers = (managed_fields.SERVER_SIDE, managed_fields.CLIENT_SIDE) if applies else ("cockpit",)
    # A change that only removes has no manager, so the call must name its kind too.
    same_kind = ref.kind.partition(".")[0].lower() in (*call.names, call.target.get("kind"))
    return ref.name in call.names and (change.by in managers or (not change.by and same_kind))


def _deleted_pods(kube: Kube, calls: list[GateCall], changes: list[Change]) -> list[Change]:
    """A workload's pods come and go by themselves, so the watches leave them out."""
    seen = {each.object for each in changes}
    pods = ((call, Ref("Pod", call.target.get("name", ""), call.target.get("namespace", ""))) for call in calls)
    return [
        Change(key=call.id, at=call.ended, object=pod, summary="deleted", by=timeline.caller_of(call))
        for call, pod in pods
        if call.tool == "k8s_delete_pod" and pod not in seen and kube.namespace in (None, pod.namespace)
    ]


def _bears_on(graph: Graph, namespace: str, change: Change) -> bool:
    """A new cluster-wide object bears on a namespace only if it restricts it, and a webhook only if it selects it."""
    if change.object.namespace:
        return True
    found, place = graph.find(change.object), graph.get("Namespace", "", namespace)
    if change.summary == "created" and not (found and change.diff):
        return False
    rules = (found.json.get("webhooks") or [found.spec.get("matchResources") or {}]) if found else [{}]
    return not place or any(selects(each.get("namespaceSelector") or {}, place.labels) for each in rules)


def _stored(
    kube: Kube, recorder: Recorder, since: float, objects: Sequence[Ref], tables: Tables
) -> tuple[list[Change], list[GateCall], list[Watch], list[str]]:
    changes = tables.changes(recorder.place, since, objects, kube.namespace)
    watches = tables.watches(recorder.place, kube.namespace or kube.context.namespace)
    dropped = timeline.dropped(tables, recorder.place, since, changes)
    return changes, timeline.calls_on(tables, kube, since), watches, dropped


async def read(kube: Kube, since: float, objects: Sequence[Ref]) -> Changes:
    async with recording(kube) as recorder:
        live, graph = recorder.live, recorder.live.graph
        await live.loaded(kube.namespace)
        await recorder.catch_up(kube.namespace, objects)
        changes, calls, watches, gaps = await recorder.store.run(lambda it: _stored(kube, recorder, since, objects, it))
        if kube.namespace and not objects:
            changes = [each for each in changes if _bears_on(graph, kube.namespace, each)]
        definition = Ref("CustomResourceDefinition", "applications.argoproj.io")
        delivered = any(each.by.startswith("argocd") for each in changes)
        has_argo = graph.find(definition) or (delivered and not graph.missing(definition))
        syncs = await _syncs(kube, recorder.place) if has_argo else Changes([], [])
        releases = [each.json for each in graph.all("Secret", kube.namespace) if is_helm_release(each)]
        deliveries = sorted([*recent_changes.helm_revisions(releases), *syncs.changes], key=lambda each: each.at)
        by_owner: dict[Ref, list[Change]] = {}
        for each in deliveries:
            by_owner.setdefault(each.object, []).append(each)
        changes = [_reverting_whole(graph, each, by_owner) for each in changes]
        changes = timeline.without_stale_reverts([*changes, *(each for each in deliveries[::-1] if each.at >= since)])
        changes = list(with_same_as_revert(graph, changes))
        changes = timeline.with_callers(changes, calls, lambda call, change: _made(graph, call, change))
        began = live.since or time.time()  # The present watch may not be in the store yet.
        now = [] if any(each.ended >= began for each in watches) else [Watch(began, time.time())]
        gaps += timeline.unwatched(sorted([*watches, *now]), since, _UNWATCHED)
        gaps += [f"Not watched: {line}" for line in live.not_checked(kube.namespace)]
        return Changes([*changes, *_deleted_pods(kube, calls, changes)], gaps + syncs.gaps)
