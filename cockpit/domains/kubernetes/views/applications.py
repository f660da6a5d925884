"""Views of Argo CD applications and of their histories."""

from typing import Any

from cockpit.domains.kubernetes.client import argocd
from cockpit.domains.kubernetes.target import Kube
from cockpit.domains.kubernetes.views.poller import polled
from cockpit.protocol.views import KEY_SEPARATOR, Action, Column, Health, Row
from cockpit.util.text import epoch

_HEALTH: dict[str, Health] = {"Healthy": "ok", "Suspended": "done", "Degraded": "bad"}


async def _applications(kube: Kube, args: Any) -> list[Row]:
    rows = []
    for app in await kube.applications(args):
        about = argocd.summary(app)
        health = "bad" if about["problem"] else _HEALTH.get(about["health"], "busy")
        health = "busy" if health == "ok" and about["sync"] != "Synced" else health
        row_args = {"name": about["name"], "app_namespace": about.pop("app_namespace")}
        rows.append(
            Row(app["metadata"]["uid"], about["name"], list(about.values()), health, row_args, detail=about["problem"])
        )
    return rows


async def _application_history(kube: Kube, args: Any) -> list[Row]:
    return [
        Row(
            f"{each['id']}{KEY_SEPARATOR}{app['metadata']['uid']}",
            args.name,
            [each["id"], argocd.revision_text(each), epoch(each["deployedAt"])],
            "done" if each is app["status"]["history"][-1] else "ok",
            {"name": args.name, "app_namespace": app["metadata"]["namespace"], "id": each["id"]},
        )
        for app in await kube.applications(args)
        for each in app.get("status", {}).get("history", ())
    ]


APPLICATIONS = polled(
    _applications,
    [
        *(Column("NAME"), Column("SYNC"), Column("STATUS"), Column("AUTO-SYNC"), Column("REVISION")),
        *(Column("NAMESPACE", priority=1), Column("PROJECT", priority=2), Column("PROBLEM", wide=True)),
    ],
    5,
    name="applications",
    aliases=("application", "apps", "app", "argo"),
    tool="argocd_app_list",
    args={"namespace": None},  # The tool would take the screen's namespace for the one that they deploy to.
    actions=(
        Action("s", "sync", "argocd_app_sync"),
        Action("D", "diff", "argocd_app_diff", "show"),
        Action("b", "roll back", "application-history", "pick"),
        Action("x", "auto-sync off", "argocd_app_auto_sync", args={"enabled": False}),
        Action("u", "auto-sync on", "argocd_app_auto_sync", "form", {"enabled": True}),
        Action("d", "details", "argocd_app_list", "show"),
    ),
)
APPLICATION_HISTORY = polled(
    _application_history,
    [Column("ID", "number"), Column("REVISION"), Column("AGE", "kube_age")],
    30,
    name="application-history",
    tool="argocd_app_list",
    internal=True,
    sort="ID",
    descending=True,
    actions=[Action("enter", "roll back", "argocd_app_rollback")],
)
