"""The view of what a workload can be rolled back to: its own revisions, and those of its release or application."""

from typing import Any

from cockpit.domains.kubernetes.client import diffs, kinds, objects, owners, rollouts
from cockpit.domains.kubernetes.target import Kube
from cockpit.domains.kubernetes.views.poller import polled
from cockpit.protocol.views import KEY_SEPARATOR, Action, Column, Row
from cockpit.util.json_types import Json
from cockpit.util.threads import in_thread


async def _of_workload(kube: Kube, workload: Json, owner: owners.Owner | None) -> list[Row]:
    revisions, rows = await rollouts.revisions(kube.cluster, workload), []
    row_args = {"kind": workload["kind"].lower(), "name": objects.name_of(workload)}
    alone = f"Only {objects.title_of(workload)}, leaving the rest of the {owner.title}:\n" if owner else ""
    for each in reversed(revisions):
        current = each is revisions[-1]
        diff = await in_thread(diffs.diff, "", revisions[-1].template, each.template, kube.redactor)
        key = f"{each.number}{KEY_SEPARATOR}{workload['metadata']['uid']}"
        cells: list[Any] = [row_args["kind"], each.number, each.images, each.at]
        cells.append("current" if current else each.cause)
        args = row_args | {"to_revision": each.number} | ({"workload_only": True} if owner else {})
        rows.append(Row(key, row_args["name"], cells, "done" if current else "ok", args, detail=diff and alone + diff))
    return rows


def _of_owner(owner: owners.Owner) -> list[Row]:
    return [
        Row(
            f"{each.number}{KEY_SEPARATOR}{owner.identity}",
            owner.name,
            [owner.kind, each.number, each.version, each.at, "current" if each is owner.history[-1] else each.note],
            "ok" if each.useful else "done",
            each.args,
            view=f"{owner.kind}-history",
            detail=f"The whole {owner.title}, with its config.",
        )
        for each in reversed(owner.history)
    ]


async def _rows(kube: Kube, args: Any) -> list[Row]:
    """List the revisions. Those of whichever made the last change, the workload or its owner, come first.

    Asked about an earlier replica set, it puts that one's revision before them all, where the picker starts.
    """
    kube.require_reach(kind := await kube.kind(args.kind), args.name, change=False)
    found = await kube.cluster.get(kind.path(kube.namespace, args.name))
    workload = await rollouts.workload_of(kube.cluster, found)
    owner = await owners.owner_of(kube.cluster, kube.helm.history, workload, kube.sees)
    own = await _of_workload(kube, workload, owner)
    asked = rollouts.revision_of(found).number if kind is kinds.REPLICA_SETS else None
    first = [row for row in own[1:] if row.args["to_revision"] == asked]
    own = [row for row in own if row not in first]
    if owner is None or not (owner.rollback or owner.rolled_back):
        return first + own
    return first + (_of_owner(owner) + own if owner.delivered(workload) else own + _of_owner(owner))


REVISIONS = polled(
    _rows,
    [
        *(Column("OF"), Column("REVISION", "number"), Column("VERSION")),
        *(Column("AGE", "kube_age"), Column("NOTE", priority=1)),
    ],
    10,
    name="revisions",
    tool="k8s_rollout_history",
    internal=True,
    sort="",
    actions=[Action("enter", "roll back", "k8s_rollout_undo")],
)
