"""Going back to an earlier revision of a workload."""

import time
from typing import Annotated

from cockpit.backends.kube import diffs, kinds, objects, rollouts
from cockpit.backends.kube.kubeconfig import Json
from cockpit.catalogue.arguments import described
from cockpit.catalogue.tool import Call, Preview, Result, tool
from cockpit.errors import CockpitError, Offer
from cockpit.records import Risk
from cockpit.targets.kube import Kube
from cockpit.text import age, some
from cockpit.threads import in_thread
from cockpit.tools.k8s import reverting
from cockpit.tools.k8s.objects import Request, dry_run, identity_facts, patch, previewed
from cockpit.tools.k8s.rollouts import WEB, OneWorkload, find_workload, require_unpaused, roll_out, strategy_warnings

_CONTROLLERS_NOTES = ("deployment.kubernetes.io/", "deprecated.deployment.rollback.to", diffs.LAST_APPLIED)


class UndoArgs(OneWorkload, frozen=True, kw_only=True):
    to_revision: Annotated[int, described("The one before the current if left out.", ge=1)] | None = None


def _request(kind: kinds.Kind, workload: Json, revision: rollouts.Revision) -> Request:
    """As kubectl: a deployment takes the revision's template and its annotations, and the others its stored patch."""
    if kind is not kinds.DEPLOYMENTS:
        return patch(kind, workload, revision.source["data"], how="STRATEGIC")
    about = workload["metadata"]
    notes = {
        key: value
        for source, own in ((workload, True), (revision.source, False))
        for key, value in source["metadata"].get("annotations", {}).items()
        if key.startswith(_CONTROLLERS_NOTES) == own
    }
    changes = {"/metadata/uid": about["uid"], "/spec/template": revision.template, "/metadata/annotations": notes}
    operations = [{"op": "add", "path": path, "value": value} for path, value in changes.items()]
    return Request("JSON", kind.path(about["namespace"], about["name"]), operations)


async def _preview(kube: Kube, args: UndoArgs) -> Preview:
    kind, workload = await find_workload(kube, args)
    name, revisions = objects.name_of(workload), await rollouts.revisions(kube.cluster, workload)
    require_unpaused(workload)
    earlier = {each.number: each for each in revisions[:-1]}
    if not earlier:
        raise CockpitError("would_fail", f"The {objects.title_of(workload)} has no earlier revision.")
    if (wanted := earlier.get(args.to_revision or max(earlier))) is None:
        why = "is the current one" if args.to_revision == revisions[-1].number else "does not exist"
        raise CockpitError(
            "would_fail", f"Revision {args.to_revision} {why}. Earlier ones: {some(list(map(str, earlier)))}."
        )
    after = await dry_run(kube, request := _request(kind, workload, wanted))
    current, templates = revisions[-1].number, (workload["spec"]["template"], after["spec"]["template"])
    forward = {"kind": kind.singular, "name": name, "to_revision": current}
    return Preview(
        summary=f"Roll {kind.singular} {name} back from revision {current} to {wanted.number}, "
        f"made {age(time.time() - wanted.created)} ago.",
        command=kube.kubectl("rollout", "undo", f"{kind.singular}/{name}", f"--to-revision={wanted.number}"),
        identity=workload["metadata"]["uid"],
        basis=repr(templates),
        name=name,
        facts={"Ready": rollouts.progress(workload).ready} | identity_facts(kube, workload),
        diff=await in_thread(diffs.diff, "", *templates, kube.redactor),
        warnings=strategy_warnings(workload) + await reverting.reverters(kube, workload),
        inverse=Offer(label=f"return to revision {current}", tool="k8s_rollout_undo", args=forward),
        pinned=(request, wanted.number),
    )


@tool(
    "k8s",
    Risk.DESTRUCTIVE,
    noun="workload",
    subject="name",
    preview=_preview,
    examples=[WEB[0], WEB[0] | {"to_revision": 3}],
    keywords="kubernetes rollback roll back revert previous version bad deploy",
)
async def k8s_rollout_undo(call: Call[Kube], args: UndoArgs) -> Result:
    """Roll a workload back to an earlier revision, even while its rollout is stalled."""
    request, number = await previewed(call, _preview, args)
    return await roll_out(call, request, to_revision=number)
