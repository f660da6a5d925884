"""Lists and watches objects as server-side tables.

Tables give kubectl's own columns for any kind. Decoded by msgspec, they cost far less than whole objects or the
`kubernetes` library's models.
"""

import itertools
import time
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from cockpit.domains.kubernetes.client.cluster import Cluster
from cockpit.domains.kubernetes.client.kinds import NAMESPACES, ROLLING, SECRETS, Kind
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.json_types import Json
from cockpit.util.text import epoch, kubectl_age

_AS_TABLE = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"
_PAGE = 200
_LATER_PAGES = 10  # Later pages are this many times longer. The first is short so that a view can show it quickly.
_PIECE_BYTES = 50_000  # A block of over 128 kB is fetched from the system each time, which is slow.
_NEED_WHOLE_OBJECT = (
    *ROLLING,
    SECRETS,
)  # We need the whole object for these kinds, because their columns do not say enough.
_LIST_SECONDS = 60
# A quiet watch sends nothing, so its punctual end is the only sign that the connection is alive. That is why each watch
# is short, and is renewed.
_WATCH_SECONDS = 10
_GRACE_SECONDS = 5


class Metadata(Struct, rename="camel", gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    generation: int = 0
    creation_timestamp: str | None = None

    @property
    def key(self) -> str:
        return self.uid or f"{self.namespace}/{self.name}"  # Computed kinds have no UID.


class PartialObject(Struct, gc=False):
    metadata: Metadata
    spec: Any = None
    status: Any = None
    data: Raw = Raw(b"null")

    @property
    def keys(self) -> list[str]:
        """The keys of a Secret. Its values are never decoded."""
        return list(msgspec.json.decode(self.data, type=dict[str, Raw] | None) or ())


class TableRow(Struct, gc=False):
    cells: list[Any]
    object: PartialObject


class ColumnDefinition(Struct):
    name: str
    type: str = "string"
    priority: int = 0


class ListMetadata(Struct, rename={"version": "resourceVersion", "more": "continue"}):
    version: str = ""
    more: str = ""


class ServerTable(Struct, rename={"columns": "columnDefinitions"}):
    metadata: ListMetadata = field(default_factory=ListMetadata)
    columns: list[ColumnDefinition] | None = None
    rows: list[TableRow] | None = None
    code: int = 0  # This is set when a watch sends a Status instead of a Table.
    message: str = ""
    items: list[PartialObject] | None = None  # This is set when an aggregated API cannot make tables.

    def __post_init__(self) -> None:
        if self.items is not None:  # kubectl shows these two columns in that case.
            self.columns = [ColumnDefinition("Name"), ColumnDefinition("Age", "date")]
            self.rows = [TableRow([each.metadata.name, _age(each.metadata)], each) for each in self.items]


def _age(about: Metadata) -> str:
    return kubectl_age(time.time() - epoch(about.creation_timestamp)) if about.creation_timestamp else "<unknown>"


class WatchEvent(Struct):
    type: str
    object: ServerTable


class Query(NamedTuple):
    kind: Kind
    namespace: str | None
    labels: str | None = None
    fields: str | None = None

    @property
    def path(self) -> str:
        return self.kind.path(self.namespace)

    @property
    def parameters(self) -> Json:
        whole = "Object" if self.kind in _NEED_WHOLE_OBJECT else None
        return {"labelSelector": self.labels, "fieldSelector": self.fields, "includeObject": whole}


_TABLE = msgspec.json.Decoder(ServerTable)
_EVENT = msgspec.json.Decoder(WatchEvent)


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number repeated column names, as in state and state_2. A CRD may give two columns the same name."""
    used, found = set(taken), []
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(2))
        found.append(next(each for each in itertools.chain([name], numbered) if each not in used))
        used.add(found[-1])
    return found


async def pages(cluster: Cluster, query: Query) -> AsyncGenerator[ServerTable, None]:
    more = None
    while more != "":
        paging = {"limit": _PAGE * (_LATER_PAGES if more else 1), "continue": more}
        page = await cluster.fetch(query.path, query.parameters | paging, _TABLE.decode, _AS_TABLE)
        if query.namespace and query.kind.namespaced and more is None and not page.rows:
            await _require_namespace(cluster, query.namespace)
        yield page
        more = page.metadata.more


async def list_from_cache(cluster: Cluster, query: Query) -> AsyncGenerator[ServerTable, None]:
    """Stream the whole list from the apiserver's cache.

    Pages come from etcd, which takes about three times as long. The cache may lag, but the watch that follows the list
    makes up for that.
    """
    parameters = query.parameters | {"resourceVersion": "0"}
    read = cluster.stream(query.path, parameters, split_table, accept=_AS_TABLE, silence=_LIST_SECONDS)
    async with aclosing(read):
        async for pieces in read:
            for piece in pieces:
                with cluster.translated():
                    table = _TABLE.decode(piece)
                yield table


def split_table(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Split one long table into short ones, to bound memory.

    The marker that we cut at cannot occur inside a JSON string, where its quotes would be escaped.
    """
    unfinished = b""
    for chunk in chunks:
        unfinished += chunk
        if len(unfinished) > _PIECE_BYTES and (cut := unfinished.rfind(b',{"cells":[')) > 0:
            yield unfinished[:cut] + b"]}"
            unfinished = b'{"rows":[' + unfinished[cut + 1 :]
    yield unfinished


async def _require_namespace(cluster: Cluster, name: str) -> None:
    """Raise if the namespace does not exist. The server would list a mistyped one as empty."""
    try:
        await cluster.get(NAMESPACES.path(None, name))
    except CockpitError as error:
        if error.code == ErrorCode.NOT_FOUND:
            raise CockpitError(
                ErrorCode.NOT_FOUND, f"There is no namespace {name!r}. List them with k8s_get_namespaces, or :ns."
            ) from None


def watch(cluster: Cluster, query: Query, version: str) -> AsyncGenerator[list[WatchEvent], None]:
    def events(chunks: Iterable[bytes]) -> Iterator[WatchEvent]:
        unfinished = b""
        for chunk in chunks:
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for event in map(_EVENT.decode, lines):
                if event.type == "ERROR":
                    raise cluster.failure(event.object.code, msgspec.json.encode(event.object))
                yield event

    watching = {"watch": True, "resourceVersion": version, "allowWatchBookmarks": True}
    parameters = query.parameters | watching | {"timeoutSeconds": _WATCH_SECONDS}
    return cluster.stream(query.path, parameters, events, accept=_AS_TABLE, silence=_WATCH_SECONDS + _GRACE_SECONDS)
