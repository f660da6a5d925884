"""What needs attention: the faults of every other view, worst first."""

from dataclasses import replace as changed
from typing import Any

from msgspec.structs import replace

from cockpit.catalogue.target import Target
from cockpit.inventory.alerts import ALERTS, labels_of
from cockpit.inventory.clouds.instances import AZURE, FAILED_EC2, GCE, NOVA
from cockpit.inventory.view import Gathering, View
from cockpit.records import Action, Column, Row
from cockpit.scope.names import matches
from cockpit.targets.kube import Kube
from cockpit.targets.on_hosts import OnHosts
from cockpit.targets.runtime import Runtime

_OBJECT_LABELS = ("deployment", "statefulset", "daemonset", "job_name", "pod", "node")
_PASSING = ("Terminating", "ContainerCreating", "PodInitializing")
_UNCUT = 28
_GRANTING = ("hosts", "kube_contexts", "aws_profiles", "azure_subscriptions", "gcp_projects", "openstack_clouds")
# By view: what a row is, how bad it is when failing and when merely not well, and the cells that say why.
_SOURCES: dict[str, tuple[str, str, str | None, tuple[str, ...]]] = {
    "alerts": ("alert", "", None, ("SUMMARY",)),
    "incidents": ("incident", "critical", "warning", ("SUMMARY",)),
    "nodes": ("node", "critical", "warning", ("NOTE", "STATUS")),
    "deployments": ("deploy", "error", None, ("NOTE",)),
    "statefulsets": ("sts", "error", None, ("NOTE",)),
    "daemonsets": ("ds", "error", None, ("NOTE",)),
    "pods": ("pod", "error", "warning", ("STATUS", "NOTE")),
    "containers": ("container", "error", None, ("STATUS",)),
    "hosts": ("host", "error", None, ("WHY",)),
    "failed-units": ("unit", "error", None, ("WHY",)),
    **dict.fromkeys((FAILED_EC2.name, AZURE.name, GCE.name, NOVA.name), ("instance", "error", None, ("STATE",))),
}

OBJECT_ALERTS = changed(
    ALERTS,
    name="object-alerts",
    aliases=(),
    listed=False,
    internal=True,
    explain="why",
    actions=(
        Action("l", "logs", "k8s_workload_logs", "follow"),
        Action("b", "roll back", "revisions", "pick"),
        *ALERTS.actions,
    ),
)


def _alerted_object(row: Row) -> dict[str, Any]:
    """The Kubernetes object that its labels name, as kube-state-metrics writes them."""
    labels = labels_of(row)
    label = next(
        (each for each in _OBJECT_LABELS if each in labels and (each == "node" or "namespace" in labels)), None
    )
    if label is None:
        return {}
    kind, name = label.removesuffix("_name"), labels[label]
    where = {} if kind == "node" else {"namespace": labels["namespace"]}
    return {"kind": kind, "name": name, "goes_to": kind, "field_selector": f"metadata.name={name}"} | where


def _fault(view: View, target: Target, columns: list[Column], row: Row) -> Row | None:
    kind, if_failing, if_unwell, telling = _SOURCES[view.name]
    if row.health != "bad" and not (row.health == "busy" and if_unwell):
        return None
    cells = {column.name: cell for column, cell in zip(columns, row.cells, strict=True)}
    severity = (if_failing or cells["SEVERITY"]) if row.health == "bad" else if_unwell
    problem = ": ".join(str(cells[name]) for name in telling if cells.get(name))
    if kind == "host":  # each failed unit has a row of its own
        problem = "; ".join(
            each for each in problem.split("; ") if cells["STATE"] != "up" or not each.endswith(" failed")
        )
        severity = "critical" if cells["STATE"] == "down" else severity
    elif kind == "container" and problem.startswith("Exited"):
        severity = "warning"
    elif kind == "node":  # its note says that it is cordoned
        problem = problem.removesuffix(": Ready,SchedulingDisabled")
    elif kind == "alert" and cells["OBJECT"]:
        problem = f"{problem} ({cells['OBJECT']})".lstrip()
    elif problem == "Running":
        problem = f"only {cells['READY']} ready"
    if problem in _PASSING or (kind == "host" and not problem):
        return None
    place = f"{row.args['namespace']} on {target.explicit['context']}" if "namespace" in row.args else target.label
    about = _alerted_object(row) if kind == "alert" else {}
    args = row.args | {"goes_to": view.name.removeprefix("failed-")} | about
    health: Any = "busy" if severity in ("warning", "info") else "bad"
    shaped = [severity, kind, row.name, problem or "failing", place.removesuffix("/all"), cells.get("AGE")]
    # A narrow screen cuts PROBLEM, and has no room for WHERE.
    told = row.detail * (kind != "alert") or problem * (len(problem) > _UNCUT and not view.explain)
    detail = "\n".join(filter(None, [told, f"· where: {shaped[4]}" * (kind not in ("alert", "host", "unit"))]))
    return replace(row, cells=shaped, health=health, args=args, view=OBJECT_ALERTS.name if about else "", detail=detail)


def _configured(target: Target) -> bool:
    """Named by its workspace's own keys, and not merely by a `*` that takes in whatever the user's files hold."""
    if target.current and isinstance(target, Kube | Runtime):  # the user has pointed kubectl or docker at it
        return True
    workspace = target.workspace
    named = {key: tuple(each for each in getattr(workspace, key) or () if each != "*") or None for key in _GRANTING}
    if isinstance(target, Kube):
        return matches(named["kube_contexts"] or (), target.context.name)
    if isinstance(target, OnHosts) and not isinstance(target, Runtime):
        return target.name == "local" or matches(named["hosts"] or (), target.name)
    return "connection" in target.explicit or target.named_by(replace(workspace, **named))


ATTENTION = Gathering(
    name="attention",
    title="Needs attention",
    aliases=("faults", "home", "na"),
    order=0,
    empty="Nothing needs attention.",
    members=list(_SOURCES),
    args={"all_namespaces": True},
    connects=False,
    only=_configured,
    columns=(
        *(Column("SEVERITY", widest=8), Column("KIND"), Column("NAME", widest=26), Column("PROBLEM", widest=60)),
        *(Column("WHERE", priority=2), Column("AGE", "age", 3)),
    ),
    reshape=_fault,
    sort="SEVERITY",
    actions=[Action("enter", "go to it", "resources", "drill", {"kind": "{goes_to}", "name": None})],
)
