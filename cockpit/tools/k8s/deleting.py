"""Deleting any object, having shown what goes with it."""

import asyncio

from cockpit.backends.kube import discovery, kinds, objects
from cockpit.backends.kube.kinds import Kind
from cockpit.backends.kube.kubeconfig import Json
from cockpit.catalogue.tool import Call, Output, Preview, Result, tool
from cockpit.errors import CockpitError
from cockpit.records import Risk
from cockpit.targets.kube import Kube, OneObject
from cockpit.text import some
from cockpit.tools.k8s import reverting, settling
from cockpit.tools.k8s.objects import (
    MAY_CHANGE,
    Request,
    doing_the_job_of,
    dry_run,
    find_any,
    identity_facts,
    previewed,
    send,
)

_KINDS_AT_ONCE = 8
_LOOKING_SECONDS = 10


async def _everything(kube: Kube, among: list[Kind], namespace: str | None) -> tuple[list[Json], list[str]]:
    """Their metadata, and the kinds that could not be listed."""
    found: list[Json] = []
    unlisted, turn = {kind.plural for kind in among}, asyncio.Semaphore(_KINDS_AT_ONCE)

    async def look(kind: Kind) -> None:
        async with turn:
            found.extend(await objects.listed(kube.cluster, kind, namespace, brief=True))
        unlisted.discard(kind.plural)

    await asyncio.gather(*(asyncio.wait_for(look(kind), _LOOKING_SECONDS) for kind in among), return_exceptions=True)
    return found, sorted(unlisted)


async def _going_with(kube: Kube, kind: Kind, found: Json) -> tuple[list[Json], list[str]]:
    about, served = found["metadata"], await discovery.listable(kube.cluster)
    if kind is kinds.DEFINITIONS:
        return await _everything(kube, [each for each in served if each.full_name == about["name"]], None)
    if kind is kinds.NODES:
        on_it = f"spec.nodeName={about['name']}"
        return await objects.listed(kube.cluster, kinds.PODS, None, fields=on_it, brief=True), []
    stored = [each for each in served if "delete" in each.verbs or each in kinds.BUILT_IN]
    inside = kind.namespaced or kind is kinds.NAMESPACES
    among = [each for each in stored if each.plural != "events" and (each.namespaced or not inside)]
    others, unlisted = await _everything(kube, among, about.get("namespace", about["name"]) if inside else None)
    if kind is kinds.NAMESPACES:
        return others, unlisted
    going, doomed = [], {about["uid"]}
    while orphans := [
        each
        for each in others
        if each["metadata"]["uid"] not in doomed
        and (owners := {owner["uid"] for owner in each["metadata"].get("ownerReferences", ())})
        and owners <= doomed
    ]:
        going += orphans
        doomed.update(each["metadata"]["uid"] for each in orphans)
    return going, unlisted


async def _data_warnings(kube: Kube, kind: Kind, found: Json, going: list[Json]) -> list[str]:
    if kind is kinds.CLAIMS and (name := found["spec"].get("volumeName")):
        try:
            policy = (await kube.cluster.get(kinds.VOLUMES.path(None, name)))["spec"]["persistentVolumeReclaimPolicy"]
        except CockpitError:
            return [f"Volume {name} could not be looked at. Its data may be destroyed."]
        return [f"Volume {name} and its data are destroyed with it."] * (policy == "Delete")
    takes_claims = any(each["kind"] == kinds.CLAIMS.name for each in going)
    return ["Its volume claims go too, and their data may be destroyed."] * takes_claims


async def _preview(kube: Kube, args: OneObject) -> Preview:
    kind, found = await find_any(kube, args, change=True)
    options = {"preconditions": {"uid": found["metadata"].get("uid")}, "propagationPolicy": "Background"}
    await dry_run(kube, request := Request("DELETE", kind.path(kube.namespace, args.name), options))
    going, unlisted = await _going_with(kube, kind, found)
    by_kind: dict[str, list[str]] = {}
    for each in going:
        by_kind.setdefault(each["kind"], []).append(objects.name_of(each))
    warnings = [*await _data_warnings(kube, kind, found, going), *await reverting.reverters(kube, found)]
    warnings += [f"More may go with it: {some(unlisted, 4)} could not be listed."] * bool(unlisted)
    if finalizers := found["metadata"].get("finalizers"):
        warnings.append(f"It lingers until its finalizers are done: {', '.join(finalizers)}.")
    return Preview(
        summary=f"Delete {kind.singular} {args.name}. "
        + (f"With it go {len(going):,} more:" if going else "Nothing goes with it."),
        command=kube.kubectl("delete", kinds.reference(kind), args.name),
        identity=found["metadata"].get("uid"),
        facts=identity_facts(kube, found),
        diff="\n".join(f"- {name} ({len(names)}): {some(sorted(names), 4)}" for name, names in sorted(by_kind.items())),
        warnings=warnings,
        pinned=(request, found),
    )


@tool(
    "k8s",
    Risk.IRREVERSIBLE,
    noun="object",
    subject="name",
    scope=MAY_CHANGE,
    stands_for=doing_the_job_of(pods="k8s_delete_pod"),
    preview=_preview,
    examples=[{"kind": "job", "name": "migrate", "namespace": "shop"}],
    keywords="kubernetes remove destroy custom resource",
)
async def k8s_delete_resource(call: Call[Kube], args: OneObject) -> Result:
    """Delete an object of any kind, with all that it owns."""
    request, found = await previewed(call, _preview, args)
    await send(call.target, request)
    return Output({"deleted": objects.title_of(found)}, settle=settling.removal(call.target, found))
