"""Lists, in kubectl's own columns."""

from typing import Annotated, Any

from cockpit.backends.kube.tables import DEPLOYMENTS, NAMESPACES, PODS, Kind, Table, pages
from cockpit.catalogue.arguments import Offset, described, invalid
from cockpit.catalogue.tool import Call, Output, Result, rows_from, tool
from cockpit.errors import CockpitError
from cockpit.records import Risk
from cockpit.targets.kube import Kube, KubeArgs

_WIDE_BUT_WANTED = ("Node", "Images")


class ListArgs(KubeArgs, frozen=True, kw_only=True):
    selector: Annotated[str, described("A label selector, such as app=web.")] | None = None
    offset: Offset = 0


class NamespacedListArgs(ListArgs, frozen=True, kw_only=True):
    all_namespaces: Annotated[bool, described("Every namespace in scope.")] = False

    def everywhere(self) -> bool:
        if self.all_namespaces and self.namespace:
            raise invalid("Give namespace or all_namespaces, not both.")
        return self.all_namespaces


class ClusterListArgs(ListArgs, frozen=True, kw_only=True):
    def everywhere(self) -> bool:
        return True


def _rows(kube: Kube, kind: Kind, page: Table) -> list[dict[str, Any]]:
    columns = [
        (index, column.name.lower())
        for index, column in enumerate(page.columns or ())
        if not column.priority or column.name in _WIDE_BUT_WANTED
    ]
    rows = []
    for row in page.rows or ():
        about = row.object.metadata
        if kube.sees(about.namespace or about.name):
            where = {"namespace": about.namespace} if kind.namespaced and kube.namespace is None else {}
            rows.append(where | {name: row.cells[index] for index, name in columns})
    return rows


async def _list(kube: Kube, kind: Kind, args: ListArgs) -> Output:
    rows, failures = [], []
    namespaces = kube.namespaces() if kind.namespaced else [None]
    for namespace in namespaces:
        try:
            async for page in pages(kube.cluster, kind, namespace, args.selector):
                rows += _rows(kube, kind, page)
        except CockpitError as error:
            failures.append(error.text)
            if error.code not in ("forbidden", "not_found") or len(failures) == len(namespaces):
                raise
    output = rows_from(args.offset, kind.plural, rows, narrow_with="selector or namespace")
    if failures:
        output.data["not_listed"], output.partial = failures, True
    return output


@tool("k8s", Risk.READ, noun="namespace", examples=[{}], keywords="kubernetes ns")
async def k8s_get_namespaces(call: Call[Kube], args: ClusterListArgs) -> Result:
    """List the namespaces that are in scope."""
    return await _list(call.target, NAMESPACES, args)


@tool(
    "k8s",
    Risk.READ,
    noun="pod",
    examples=[{"namespace": "shop", "selector": "app=web"}, {"all_namespaces": True}],
    keywords="kubernetes crashloop crashing failing pending down",
)
async def k8s_get_pods(call: Call[Kube], args: NamespacedListArgs) -> Result:
    """List pods, with their readiness, status and restarts."""
    return await _list(call.target, PODS, args)


@tool(
    "k8s",
    Risk.READ,
    noun="deployment",
    examples=[{"namespace": "shop"}],
    keywords="kubernetes rollout workloads version down",
)
async def k8s_get_deployments(call: Call[Kube], args: NamespacedListArgs) -> Result:
    """List deployments, with their ready replicas and images."""
    return await _list(call.target, DEPLOYMENTS, args)
