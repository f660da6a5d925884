"""Lists and watches whole objects. They are decoded by the thread that reads them, a few at a time."""

from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from cockpit.domains.kubernetes.client.cluster import Cluster
from cockpit.domains.kubernetes.client.kinds import Kind
from cockpit.domains.kubernetes.client.tables import ListMetadata
from cockpit.domains.kubernetes.graph.objects import Obj
from cockpit.util.json_types import Json

Decode = Callable[[Raw], Obj]

_METADATA = "application/json;as=PartialObjectMetadata{};v=v1;g=meta.k8s.io,application/json"
_NEXT_ITEM = b',{"metadata":{"name":"'
_PIECE_BYTES = 50_000  # A block of over 128 kB is fetched from the system each time, which is slow.
_LIST_SECONDS = 60
_GRACE_SECONDS = 5


class Listing(NamedTuple):
    """What one list and its watch cover."""

    kind: Kind
    namespace: str | None
    fields: str | None = None
    metadata_only: bool = False
    limit: int | None = None


class Piece(NamedTuple):
    objects: list[Obj]
    metadata: ListMetadata


class Update(NamedTuple):
    type: str
    obj: Obj


class _List(Struct):
    metadata: ListMetadata = field(default_factory=ListMetadata)
    items: list[Raw] | None = None


class _WatchEvent(Struct):
    type: str
    object: Raw


_LIST, _EVENT = msgspec.json.Decoder(_List), msgspec.json.Decoder(_WatchEvent)


def _short_lists(chunks: Iterable[bytes]) -> Iterator[_List]:
    """Cut one long list into short ones, to bound memory. A cut inside an item leaves brackets open, and is undone."""
    unfinished, tried = bytearray(), 0
    for chunk in chunks:
        unfinished += chunk
        if len(unfinished) > _PIECE_BYTES and (cut := unfinished.rfind(_NEXT_ITEM, tried)) > 0:
            with suppress(msgspec.DecodeError):
                yield _LIST.decode(bytes(unfinished[:cut]) + b"]}")
                unfinished[: cut + 1] = b'{"items":['
        tried = max(0, len(unfinished) - len(_NEXT_ITEM))
    yield _LIST.decode(bytes(unfinished))


def pieces(cluster: Cluster, listing: Listing, decode: Decode) -> AsyncGenerator[list[Piece], None]:
    """Without a limit the list comes from the apiserver's cache. That may lag, but the watch makes up for it."""

    def read(chunks: Iterable[bytes]) -> Iterator[Piece]:
        for each in _short_lists(chunks):
            yield Piece([decode(item) for item in each.items or ()], each.metadata)

    query = {"fieldSelector": listing.fields, "limit": listing.limit, "resourceVersion": None if listing.limit else "0"}
    accept = _METADATA.format("List") if listing.metadata_only else "application/json"
    return cluster.stream(listing.kind.path(listing.namespace), query, read, accept=accept, silence=_LIST_SECONDS)


def updates(
    cluster: Cluster, listing: Listing, decode: Decode, version: str, seconds: int
) -> AsyncGenerator[list[Update], None]:
    def read(chunks: Iterable[bytes]) -> Iterator[Update]:
        unfinished = b""
        for chunk in chunks:
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for event in map(_EVENT.decode, lines):
                if event.type == "ERROR":
                    raise cluster.failure(msgspec.json.decode(event.object).get("code", 500), bytes(event.object))
                yield Update(event.type, decode(event.object))

    query: Json = {"fieldSelector": listing.fields, "watch": True, "resourceVersion": version}
    query |= {"allowWatchBookmarks": True, "timeoutSeconds": seconds}
    accept = _METADATA.format("") if listing.metadata_only else "application/json"
    path = listing.kind.path(listing.namespace)
    return cluster.stream(path, query, read, accept=accept, silence=seconds + _GRACE_SECONDS)
