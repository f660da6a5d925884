"""Objects as YAML, and how two of them differ, with no Secret's values."""

import difflib
from typing import Any

from cockpit.backends.kube.kubeconfig import Json
from cockpit.redaction import Redactor

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_LONGEST_CONTEXT = 70
_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


def as_yaml(value: Any) -> str:
    import yaml

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return str(yaml.dump(value, Dumper=dumper, allow_unicode=True, width=10_000))


def _without(mapping: Json | None, *keys: str) -> Json:
    return {key: value for key, value in (mapping or {}).items() if key not in keys}


def without_field_managers(found: Json) -> Json:
    return found | {"metadata": _without(found["metadata"], "managedFields")}


def declared(found: Json | None) -> Json:
    """What someone asked for, without what the cluster keeps up by itself."""
    if not found:
        return {}
    about = _without(found.get("metadata"), *_BOOKKEEPING)
    about["annotations"] = _without(about.get("annotations"), LAST_APPLIED)
    return _without(found, "status") | {"metadata": {key: value for key, value in about.items() if value}}


def _hidden_changes(path: str, *versions: Any) -> list[str]:
    """`versions` are the old and the new, then each as it is shown."""
    old, new, shown_old, shown_new = versions
    if old == new:
        return []
    if all(isinstance(each, list) for each in versions):
        versions = tuple(dict(enumerate(each)) for each in versions)
    if not all(isinstance(each, dict) for each in versions):
        return [path] * (shown_old == shown_new)
    shared = (key for key in versions[0] if all(key in each for each in versions))
    return [found for key in shared for found in _hidden_changes(f"{path}.{key}", *(each[key] for each in versions))]


def _tidied(line: str) -> str:
    """A line that stays is only there to show the place."""
    if line.startswith(" ") and len(line) > _LONGEST_CONTEXT:
        return f"{line[:_LONGEST_CONTEXT]}…"
    return "@@" if line.startswith("@@") else line


def diff(title: str, before: Json | None, after: Json | None, redactor: Redactor) -> str:
    """Empty if they are the same. A masked value that differs is named, never shown. Slow on large objects."""
    versions = [declared(before), declared(after)]
    shown = [redactor.value(each) for each in versions]
    old, new = (as_yaml(each).splitlines() if each else [] for each in shown)
    hunks = list(map(_tidied, difflib.unified_diff(old, new, n=2, lineterm="")))[3:]
    hunks += [f"~ {path[1:]} gets another hidden value" for path in _hidden_changes("", *versions, *shown)]
    return "\n".join([f"--- {title}"] * bool(title) + hunks) if hunks else ""
