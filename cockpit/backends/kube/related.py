"""What an object is tied to: its owners, and its pods' services, config, volumes, budgets and node."""

from contextlib import suppress
from typing import NamedTuple, TypeGuard

from cockpit.backends.kube import kinds, objects
from cockpit.backends.kube.cluster import Cluster
from cockpit.backends.kube.kubeconfig import Json
from cockpit.errors import CockpitError

# The keys under which a spec names another object.
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), ("config", kinds.CONFIG_MAPS)),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), ("config", kinds.SECRETS)),
    "persistentVolumeClaim": ("volume", kinds.CLAIMS),
    "service": ("service", kinds.SERVICES),
}


class Relation(NamedTuple):
    role: str
    kind: str
    name: str


def _referred_to(value: object) -> list[Relation]:
    if isinstance(value, list):
        return [found for each in value for found in _referred_to(each)]
    found = []
    for key, item in value.items() if isinstance(value, dict) else ():
        if key in _REFERENCES and isinstance(item, dict):
            role, kind = _REFERENCES[key]
            found += [
                Relation(role, kind.plural, item[each]) for each in ("name", "secretName", "claimName") if each in item
            ]
        found += _referred_to(item)
    return found


def _is_reference(value: object) -> TypeGuard[Json]:
    return isinstance(value, dict) and value.keys() >= {"kind", "name"}


async def relations(cluster: Cluster, found: Json) -> list[Relation]:
    about, spec = found["metadata"], found.get("spec") or {}
    owners = [
        *about.get("ownerReferences", ()),
        found.get("involvedObject"),
        spec.get("scaleTargetRef"),
        spec.get("claimRef"),
    ]
    with suppress(CockpitError):
        if (top := await objects.top_owner(cluster, found)) is not found:
            owners.insert(0, top | {"name": objects.name_of(top)})
    related = [Relation("owner", kinds.word_for(each), each["name"]) for each in filter(_is_reference, owners)]
    pod = found if found["kind"] == kinds.PODS.name else spec.get("template")
    pod = pod if isinstance(pod, dict) else {}  # a custom kind's template may be anything
    labels = pod.get("metadata", {}).get("labels", {})
    for role, kind in (("service", kinds.SERVICES), ("budget", kinds.BUDGETS)) if pod else ():
        with suppress(CockpitError):
            for each in await objects.listed(cluster, kind, about.get("namespace")):
                selector = each["spec"].get("selector")
                if objects.selects({"matchLabels": selector} if selector and role == "service" else selector, labels):
                    related.append(Relation(role, kind.plural, objects.name_of(each)))
    related += _referred_to(spec)
    for key, role, kind in (("volumeName", "volume", kinds.VOLUMES), ("nodeName", "node", kinds.NODES)):
        related += [Relation(role, kind.plural, spec[key])] if spec.get(key) else []
    return list(dict.fromkeys(related))
