"""What a sync would do to each of an application's objects."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from cockpit.domains.kubernetes.client import argocd_cache, argocd_operations, diffs, objects
from cockpit.domains.kubernetes.client.argocd_cache import ManagedResource
from cockpit.domains.kubernetes.target import Kube
from cockpit.redaction.redactor import Redactor
from cockpit.util.errors import CockpitError
from cockpit.util.json_types import Json
from cockpit.util.text import short_list
from cockpit.util.threads import in_thread

_HOLDING_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition")
_AGAIN = "Argo CD is comparing it again. Ask again in a moment."

_Cached = dict[tuple[str, ...], ManagedResource]


class SyncDiff(NamedTuple):
    text: str  # empty if nothing changes
    warnings: list[str]
    cached: bool  # whether the manifests could be had
    loses_data: bool


def _key(resource: Json) -> tuple[str, ...]:
    return tuple(resource.get(key, "") for key in ("group", "kind", "namespace", "name"))


def _title(resource: Json) -> str:
    return f"{resource['kind'].lower()} {resource['name']}"


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _without_blanks(each))}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value


def _sources_of(spec: Json) -> Any:
    return _without_blanks(spec.get("sources") or [spec.get("source")])


async def _comparison(kube: Kube, app: Json, listed: list[Json]) -> _Cached | str:
    """The cached comparison, or why there is none.

    It names no revision, so it is taken only if it agrees with a status that stood still while it was read.
    """
    compared = app["status"]["sync"]
    if not app["spec"].get("sourceHydrator") and _sources_of(app["spec"]) != _sources_of(
        compared.get("comparedTo", {})
    ):
        return "Its source has changed since Argo CD compared it. Ask again in a moment."
    try:
        found = await argocd_cache.managed_resources(kube.cluster, app)
    except CockpitError as error:
        return error.text
    cached: _Cached = {(each.group, each.kind, each.namespace, each.name): each for each in found}
    for resource in listed:
        its = cached.get(_key(resource))
        # Argo CD calls a namespace that it manages for the application synced, whatever differs.
        if its is None or (its.out_of_sync != (resource["status"] == "OutOfSync") and its.kind != "Namespace"):
            return _AGAIN
    now = await argocd_operations.fetch(kube.cluster, app)
    return cached if objects.part(now, "status", "sync") == compared else _AGAIN


def _options(app: Json, state: str) -> set[str]:
    """The application's sync options, with those in one object's annotation."""
    own = objects.part(json.loads(state), "metadata", "annotations").get("argocd.argoproj.io/sync-options", "")
    return {*map(str.strip, own.split(",")), *(objects.part(app, "spec", "syncPolicy").get("syncOptions") or ())}


def _ignored(live: Any, compared: Any, target: Any, path: str = "") -> Iterator[str]:
    """The fields that differ from git, though Argo CD's comparison leaves them out."""
    if all(isinstance(each, dict) for each in (live, compared, target)):
        for key in target:
            if key in compared:
                yield from _ignored(live.get(key), compared[key], target[key], f"{path}.{key}")
            elif key in live and _without_blanks(target[key]) != _without_blanks(live[key]):
                yield f"{path}.{key}".removeprefix(".")
    elif all(isinstance(each, list) for each in (live, compared, target)):
        if len(live) != len(compared) and live != target:
            yield path.removeprefix(".")
        elif len(live) == len(target):
            for index, items in enumerate(zip(live, compared, target, strict=False)):
                yield from _ignored(items[0], items[1], items[2], f"{path}[{index}]")


def _object_diff(app: Json, resource: Json, its: ManagedResource, redactor: Redactor) -> tuple[str, list[str]]:
    """Its diff, and warnings of what the sync does beyond that."""
    title, options, warnings = _title(resource), _options(app, its.target_state), []
    if not its.out_of_sync and "ApplyOutOfSyncOnly=true" in options:
        return "", []
    live, before = json.loads(its.live_state), json.loads(its.normalized_live_state)
    ignored = list(_ignored(diffs.declared(live), diffs.declared(before), diffs.declared(json.loads(its.target_state))))
    if live and ignored and "RespectIgnoreDifferences=true" not in options:
        warnings.append(f"It also overwrites {short_list(ignored, 3)} of {title}, which Argo CD's diff ignores.")
    if live and "Replace=true" in options:
        how = "deleted and made again" if "Force=true" in options else "replaced whole"
        what = "Each object" if "Replace=true" in _options(app, "null") else f"The {title}"
        warnings.append(f"{what} is {how}, so it may change beyond the diff.")
    if not its.out_of_sync:
        return "", warnings
    diff = diffs.diff(title + ("" if live else " (new)"), before, json.loads(its.predicted_live_state), redactor)
    return diff or f"+ {title} is brought in line with git", warnings


def _assembled(app: Json, listed: list[Json], cached: _Cached, prune: bool, redactor: Redactor) -> SyncDiff:
    """What would be pruned comes first, where a small screen shows it."""
    extra, changed, warnings, lost = (list[str]() for _ in range(4))
    for resource in listed:
        its, title = cached.get(_key(resource)), _title(resource)
        if resource.get("requiresPruning"):
            options = _options(app, its.live_state if its else "null")
            if not prune or "Prune=false" in options:
                extra.append(f"  {title} is no longer in git, and stays")
                continue
            extra.append(f"- {title} is deleted{' once that is confirmed' if 'Prune=confirm' in options else ''}")
            lost += [title] if resource["kind"] in _HOLDING_DATA else []
        elif its:
            diff, said = _object_diff(app, resource, its, redactor)
            changed.append(diff)
            warnings += said
        elif resource["status"] == "OutOfSync":
            changed.append(f"+ {title} is brought in line with git")
    warnings = [f"The {title} is deleted, with its data." for title in lost] + list(dict.fromkeys(warnings))
    return SyncDiff("\n".join(filter(None, extra + changed)), warnings, bool(cached), bool(lost))


async def sync_diff(kube: Kube, app: Json, *, prune: bool) -> SyncDiff:
    """Only the objects in the application's status are shown, since those were checked against the scope."""
    listed = [
        each for each in objects.part(app, "status").get("resources", ()) if each.get("status", "Unknown") != "Unknown"
    ]
    cached = await _comparison(kube, app, listed) if listed else {}
    diff = await in_thread(_assembled, app, listed, {} if isinstance(cached, str) else cached, prune, kube.redactor)
    if isinstance(cached, str) and any(each["status"] == "OutOfSync" for each in listed):
        diff.warnings.append(
            f"The manifests are not shown. {cached} To see them, run: argocd app diff {objects.name_of(app)}"
        )
    return diff
