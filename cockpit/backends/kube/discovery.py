"""The kinds that a cluster serves, custom ones too."""

import asyncio
import json
import time
from weakref import WeakKeyDictionary

from cockpit.backends.kube.cluster import Cluster
from cockpit.backends.kube.kinds import Kind, built_in
from cockpit.backends.kube.kubeconfig import Json
from cockpit.errors import CockpitError, suggestion

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
_FRESH_SECONDS = 300
_known: WeakKeyDictionary[Cluster, tuple[float, list[Kind]]] = WeakKeyDictionary()


async def served(cluster: Cluster, *, within: float = _FRESH_SECONDS) -> list[Kind]:
    """In every version, the preferred ones first."""
    if cluster not in _known or time.monotonic() - _known[cluster][0] >= within:
        core, named = await asyncio.gather(_kinds_under(cluster, "/api"), _kinds_under(cluster, "/apis"))
        _known[cluster] = (time.monotonic(), core + named)
    return _known[cluster][1]


async def listable(cluster: Cluster) -> list[Kind]:
    """As they are now, each in its preferred version."""
    preferred: dict[tuple[str, str], Kind] = {}
    for kind in await served(cluster, within=0):
        if "list" in kind.verbs:
            preferred.setdefault((kind.group, kind.plural), kind)
    return list(preferred.values())


async def kind_called(cluster: Cluster, word: str) -> Kind:
    if kind := built_in(word):
        return kind
    for within in (_FRESH_SECONDS, 0):  # it may have been defined a moment ago
        kinds = await served(cluster, within=within)
        if kind := next((each for each in kinds if each.is_called(word)), None):
            return kind
    cure = suggestion(word, (each.plural for each in kinds)) or " List them with k8s_get_kinds, or :kinds."
    raise CockpitError("not_found", f"This cluster has no kind {word!r}.{cure}")


async def kind_of(cluster: Cluster, document: Json) -> Kind | None:
    for within in (_FRESH_SECONDS, 0):
        for kind in await served(cluster, within=within):
            if (kind.api_version, kind.name) == (document["apiVersion"], document["kind"]):
                return kind
    return None


async def _kinds_under(cluster: Cluster, root: str) -> list[Kind]:
    found = await cluster.fetch(root, {}, json.loads, _AGGREGATED)
    if "items" not in found:
        return await _one_group_at_a_time(cluster, root, found)
    return [
        _kind(f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/"), each)
        for group in found["items"]
        for version in group.get("versions", ())
        for each in version.get("resources", ())
        if each.get("responseKind")
    ]


async def _one_group_at_a_time(cluster: Cluster, root: str, index: Json) -> list[Kind]:
    """For clusters before 1.30, and proxies that hide the aggregated form."""
    named = (each["groupVersion"] for group in index.get("groups", ()) for each in group["versions"])
    versions = [*index.get("versions", ()), *named]
    answers = await asyncio.gather(*(cluster.get(f"{root}/{each}") for each in versions), return_exceptions=True)
    return [
        _kind(version, each)
        for version, answer in zip(versions, answers, strict=True)
        if isinstance(answer, dict)  # one add-on that is down must not hide the rest
        for each in answer["resources"]
        if "/" not in each["name"]
    ]


def _kind(api_version: str, about: Json) -> Kind:
    plural = about.get("resource") or about["name"]
    if (known := built_in(plural)) and known.api_version == api_version:
        return known
    name = about.get("responseKind", about)["kind"]
    namespaced = about.get("namespaced", about.get("scope") == "Namespaced")
    return Kind(api_version, name, plural, tuple(about.get("shortNames", ())), namespaced, tuple(about["verbs"]))
