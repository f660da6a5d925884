"""Kubernetes kinds: listed page by page, then watched."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial

from cockpit.backends.kube import tables
from cockpit.backends.kube.tables import ColumnDefinition, Kind, TableRow
from cockpit.errors import CockpitError
from cockpit.inventory.feed import Feed, Part
from cockpit.inventory.view import View
from cockpit.records import Action, Cell, Column, Health, Row
from cockpit.targets.kube import Kube
from cockpit.text import epoch

_LEFT_OUT = ("Nominated Node", "Readiness Gates")
_BUSY = re.compile(r"Pending|ContainerCreating|PodInitializing|Terminating|SchedulingGated|Init:\d+/\d+")


class _Follower:
    def __init__(self, kube: Kube, kind: Kind, feed: Feed) -> None:
        self._kube, self._kind, self._feed = kube, kind, feed
        self._spans_namespaces = kind.namespaced and kube.namespace is None
        self._definitions: list[ColumnDefinition] = []

    async def follow(self, namespace: str | None, part: Part) -> None:
        version = await self._list(namespace, part)
        try:
            while True:
                version = await self._watch(namespace, part, version)
                await asyncio.sleep(0.1)  # in case a proxy ends every watch at once
        except CockpitError as error:
            if error.code == "forbidden":  # it may list but not watch, so poll
                await asyncio.sleep(2)
            elif error.code != "gone":  # the place to resume from is too old, so list again
                raise

    async def _list(self, namespace: str | None, part: Part) -> str:
        listed: set[str] = set()
        version = ""
        async for page in tables.pages(self._kube.cluster, self._kind, namespace):
            self._set_columns(page.columns or [])
            rows = self._rows(page.rows)
            part.upsert(rows)
            listed.update(row.key for row in rows)
            version = page.metadata.version
        part.keep_only(listed)
        return version

    async def _watch(self, namespace: str | None, part: Part, version: str) -> str:
        async with aclosing(tables.watch(self._kube.cluster, self._kind, namespace, version)) as batches:
            async for events in batches:
                for event in events:
                    version = event.object.metadata.version or version
                    if event.type == "DELETED":
                        part.remove(row.object.metadata.uid for row in event.object.rows or ())
                    elif event.type != "BOOKMARK":
                        part.upsert(self._rows(event.object.rows))
                part.heard()
        return version

    def _set_columns(self, definitions: list[ColumnDefinition]) -> None:
        self._definitions = definitions or self._definitions
        self._feed.columns = [Column("NAMESPACE")] * self._spans_namespaces + [
            Column(
                each.name.upper(),
                "age" if each.name == "Age" else "number" if each.name == "Restarts" else "text",
                each.priority and index,
            )
            for index, each in enumerate(self._definitions)
            if each.name not in _LEFT_OUT
        ]

    def _rows(self, found: list[TableRow] | None) -> list[Row]:
        rows = []
        for row in found or ():
            about = row.object.metadata
            if not self._kube.sees(about.namespace or about.name):
                continue
            named = zip(self._definitions, row.cells, strict=False)
            cells: dict[str, Cell] = {each.name: cell for each, cell in named if each.name not in _LEFT_OUT}
            # The server words these two as of the moment it sent them, so they would go stale.
            cells["Age"] = epoch(about.creation_timestamp) if about.creation_timestamp else None
            if "Restarts" in cells:
                cells["Restarts"] = int(str(cells["Restarts"]).partition(" ")[0])
            args = {"name": about.name} | ({"namespace": about.namespace} if about.namespace else {})
            where: list[Cell] = [about.namespace] if self._spans_namespaces else []
            rows.append(Row(about.uid, about.name, [*where, *cells.values()], _health(cells), args))
        return rows


def _health(cells: dict[str, Cell]) -> Health:
    status = str(cells.get("Status", "Running"))
    ready, _, wanted = str(cells.get("Ready", "1/1")).partition("/")
    if status in ("Completed", "Succeeded") or wanted == "0":
        return "done"
    if status in ("Running", "Active"):
        return "ok" if ready == wanted else "busy" if "Status" in cells or ready != "0" else "bad"
    return "busy" if _BUSY.fullmatch(status) else "bad"


def _source(kind: Kind) -> Callable[[Kube, Feed], Awaitable[None]]:
    async def source(kube: Kube, feed: Feed) -> None:
        follower = _Follower(kube, kind, feed)
        namespaces = kube.namespaces() if kind.namespaced else [None]
        await asyncio.gather(*(feed.part(each).keep_alive(partial(follower.follow, each)) for each in namespaces))

    return source


PODS = View(
    name="pods",
    aliases=("pod", "po"),
    order=30,
    tool="k8s_get_pods",
    source=_source(tables.PODS),
    actions=(
        Action("l", "logs", "k8s_logs", "follow"),
        Action("d", "details", "k8s_describe_pod", "show"),
        Action("ctrl+d", "delete", "k8s_delete_pod"),
        Action("p", "previous logs", "k8s_logs", "show", {"previous": True}),
        Action("ctrl+k", "kill", "k8s_delete_pod", args={"grace": 1}),
    ),
)
DEPLOYMENTS = View(
    name="deployments",
    aliases=("deployment", "deploy", "dp"),
    order=40,
    tool="k8s_get_deployments",
    source=_source(tables.DEPLOYMENTS),
    actions=(Action("r", "restart", "k8s_restart_deployment"), Action("s", "scale", "k8s_scale_deployment", "form")),
)
NAMESPACES = View(
    name="namespaces",
    aliases=("namespace", "ns"),
    order=60,
    tool="k8s_get_namespaces",
    source=_source(tables.NAMESPACES),
)
