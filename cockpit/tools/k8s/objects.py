"""Finding one object, and changing exactly that one."""

from typing import Any

from cockpit.backends.kube.kubeconfig import Json
from cockpit.backends.kube.tables import Kind, pages
from cockpit.errors import CockpitError, suggestion
from cockpit.targets.kube import Kube


async def find(kube: Kube, kind: Kind, name: str) -> Json:
    try:
        return await kube.cluster.get(kind.path(kube.namespace, name))
    except CockpitError as error:
        if error.code != "not_found":
            raise
    try:
        page = await anext(pages(kube.cluster, kind, kube.namespace))
        cure = suggestion(name, (row.object.metadata.name for row in page.rows or ()))
    except CockpitError:
        cure = ""
    cure = cure or f" List them with k8s_get_{kind.plural}."
    raise CockpitError("not_found", f"There is no {kind.plural[:-1]} {name!r} {kube.place}.{cure}")


async def change(kube: Kube, method: str, path: str, body: Json, **query: Any) -> Json:
    """Send a change that carries a UID, which the server holds it to."""
    try:
        return await kube.cluster.change(method, path, body, **query)
    except CockpitError as error:
        if error.code == "conflict" or "metadata.uid" in error.text:
            raise CockpitError("changed_since_preview", f"It has changed since preview. {error.text}") from None
        raise


async def dry_run(kube: Kube, method: str, path: str, body: Json) -> None:
    """Let rights, quotas and admission webhooks object before anyone is asked to approve."""
    try:
        if method == "DELETE":  # the apiserver ignores ?dryRun on a DELETE that has a body
            await kube.cluster.change(method, path, body | {"dryRun": ["All"]})
        else:
            await kube.cluster.change(method, path, body, dryRun="All")
    except CockpitError as error:
        if error.code in ("forbidden", "cluster_error"):
            raise CockpitError("would_fail", f"The dry run failed. {error.text}") from None
        raise


def identity_facts(kube: Kube, found: Json) -> dict[str, str]:
    return {"Cluster": f"{kube.context.server} as {kube.context.user_name}", "UID": found["metadata"]["uid"]}


def controller(found: Json) -> str | None:
    owners = found["metadata"].get("ownerReferences", [])
    return next((f"{owner['kind']} {owner['name']}" for owner in owners if owner.get("controller")), None)
