"""Lists and watches as server-side tables: kubectl's own columns, at a fraction of the cost of whole objects."""

from collections.abc import AsyncGenerator, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from cockpit.backends.kube.cluster import Cluster, resource_path
from cockpit.errors import CockpitError

_AS_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io"
_PAGE = 500
_WATCH_SECONDS = 60  # the server ends a watch by then, so longer silence means a dead connection


class Kind(NamedTuple):
    group: str
    plural: str
    namespaced: bool = True

    def path(self, namespace: str | None, *rest: str) -> str:
        return resource_path(self.group, self.plural, namespace if self.namespaced else None, *rest)


PODS = Kind("api/v1", "pods")
EVENTS = Kind("api/v1", "events")
NAMESPACES = Kind("api/v1", "namespaces", namespaced=False)
DEPLOYMENTS = Kind("apis/apps/v1", "deployments")
AUTOSCALERS = Kind("apis/autoscaling/v2", "horizontalpodautoscalers")


class Metadata(Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    creation_timestamp: str | None = None


class Partial(Struct, gc=False):
    metadata: Metadata


class TableRow(Struct, gc=False):
    cells: list[Any]
    object: Partial


class ColumnDefinition(Struct):
    name: str
    type: str = "string"
    priority: int = 0


class ListMetadata(Struct, rename={"version": "resourceVersion", "more": "continue"}):
    version: str = ""
    more: str = ""


class Table(Struct, rename={"columns": "columnDefinitions"}):
    metadata: ListMetadata = field(default_factory=ListMetadata)
    columns: list[ColumnDefinition] | None = None
    rows: list[TableRow] | None = None
    code: int = 0  # set where a watch sends a Status in place of a Table
    message: str = ""


class WatchEvent(Struct):
    type: str
    object: Table


_TABLE = msgspec.json.Decoder(Table)
_EVENT = msgspec.json.Decoder(WatchEvent)


async def pages(
    cluster: Cluster, kind: Kind, namespace: str | None, selector: str | None = None
) -> AsyncGenerator[Table, None]:
    more = None
    while more != "":
        query = {"limit": _PAGE, "continue": more, "labelSelector": selector}
        page = await cluster.fetch(kind.path(namespace), query, _TABLE.decode, _AS_TABLE)
        if namespace and more is None and not page.rows:
            await _require_namespace(cluster, namespace)
        yield page
        more = page.metadata.more


async def _require_namespace(cluster: Cluster, name: str) -> None:
    """The server lists a mistyped namespace as empty."""
    try:
        await cluster.get(NAMESPACES.path(None, name))
    except CockpitError as error:
        if error.code == "not_found":
            raise CockpitError(
                "not_found", f"There is no namespace {name!r}. List them with k8s_get_namespaces, or :ns."
            ) from None


def watch(cluster: Cluster, kind: Kind, namespace: str | None, version: str) -> AsyncGenerator[list[WatchEvent], None]:
    def events(chunks: Iterable[bytes]) -> Iterator[WatchEvent]:
        unfinished = b""
        for chunk in chunks:
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for event in map(_EVENT.decode, lines):
                if event.type == "ERROR":
                    raise cluster.failure(event.object.code, msgspec.json.encode(event.object))
                yield event

    query = {"watch": True, "resourceVersion": version, "allowWatchBookmarks": True}
    query["timeoutSeconds"] = _WATCH_SECONDS
    return cluster.stream(kind.path(namespace), query, events, accept=_AS_TABLE, silence=_WATCH_SECONDS + 10)
