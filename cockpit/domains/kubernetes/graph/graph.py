"""The store of objects, with the indexes that say what selects, owns and uses what."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import cast

from cockpit.domains.kubernetes.client.objects import part, selects
from cockpit.domains.kubernetes.graph.objects import Event, Obj, Pod
from cockpit.framework.problem import Ref
from cockpit.util.json_types import Json
from cockpit.util.text import epoch

Topic = Hashable  # what a read depends on: a Ref, a kind in a namespace, a label, or the users of a Ref
Listener = Callable[[Obj | None, Obj | None], None]

SELECTING = ("Service", "PodDisruptionBudget", "NetworkPolicy")
_INDEXED_BY_LABEL = ("Pod", "EndpointSlice", "ReplicaSet", "ControllerRevision")
_NO_HISTORY = ("Pod", "Event", "EndpointSlice", "ReplicaSet", "ControllerRevision")
_MOST_VERSIONS, _MOST_HISTORIES = 4, 2000
_NOT_SETTINGS = ("metadata", "status", "apiVersion", "kind")


def pod_selector(obj: Obj) -> Json | None:
    """The label selector of a Service, a budget or a network policy."""
    selector = obj.spec.get("podSelector", obj.spec.get("selector"))
    return ({"matchLabels": selector} if selector else None) if obj.kind == "Service" else selector


def _telling_label(selector: Json) -> tuple[str, ...]:
    """One label that it requires, or none. An application's name is best, since the fewest others share it."""
    labels = (selector.get("matchLabels") or {}).items()
    return min(labels, key=lambda label: (not label[0].endswith(("app", "name")), label), default=())


def _index_topics(obj: Obj) -> Iterator[Topic]:
    kind, namespace = obj.ref.kind, obj.ref.namespace
    for use in obj.uses:
        yield ("uses", use.ref, kind)
    if obj.owner:
        yield ("owner", obj.owner)
    if kind in _INDEXED_BY_LABEL:
        for label in obj.labels.items():
            yield (kind, namespace, *label)
    if kind in SELECTING and (selector := pod_selector(obj)) is not None:
        yield ("selects", kind, namespace, *_telling_label(selector))


def _settings(obj: Obj) -> object:
    return obj.labels, {key: value for key, value in obj.json.items() if key not in _NOT_SETTINGS}


def _as_event(found: Json) -> Event:
    series, made = part(found, "series"), found["metadata"]["creationTimestamp"]
    first = found.get("firstTimestamp") or found.get("eventTime") or made
    return Event(
        found.get("reason", ""),
        found.get("message", ""),
        epoch(series.get("lastObservedTime") or found.get("lastTimestamp") or first),
        epoch(first),
        series.get("count") or found.get("count") or 1,
        found["involvedObject"].get("fieldPath", "").partition("{")[2].removesuffix("}"),
    )


class GraphReader:
    """The ways to read a graph. Each tells `_note` what its answer depends on."""

    def __init__(self, graph: "GraphReader | None" = None) -> None:
        self._objects: dict[str, dict[str, dict[str, Obj]]] = graph._objects if graph else {}  # by kind and namespace
        self._index: dict[Topic, dict[Obj, None]] = graph._index if graph else {}
        self._listed: set[tuple[str, str | None]] = graph._listed if graph else set()
        self._history: dict[Ref, list[tuple[float, Obj]]] = graph._history if graph else {}
        self.sees: Callable[[str], bool] = graph.sees if graph else lambda _: True

    def _note(self, topic: Topic) -> None:
        pass

    def _indexed(self, topic: Topic) -> list[Obj]:
        self._note(topic)
        return list(self._index.get(topic, ()))

    def find(self, ref: Ref | None) -> Obj | None:
        if ref is None:
            return None
        self._note(ref)
        return self._objects.get(ref.kind, {}).get(ref.namespace, {}).get(ref.name)

    def get(self, kind: str, namespace: str, name: str) -> Obj | None:
        return self.find(Ref(kind, name, namespace))

    def all(self, kind: str, namespace: str | None = None) -> list[Obj]:
        self._note((kind, namespace))
        places = self._objects.get(kind, {})
        chosen = places.values() if namespace is None else [places.get(namespace, {})]
        return [obj for place in chosen for obj in place.values()]

    def kinds(self) -> list[str]:
        return list(self._objects)

    def knows(self, kind: str, namespace: str | None = None) -> bool:
        """Whether the kind has been listed there."""
        self._note(("listed", kind))
        listed = (kind, None) in self._listed or (kind, namespace) in self._listed
        return listed and (not namespace or self.sees(namespace))

    def missing(self, ref: Ref) -> bool:
        """Whether the object is known not to exist."""
        in_scope = ref.kind != "Namespace" or self.sees(ref.name)
        return self.find(ref) is None and in_scope and self.knows(ref.kind, ref.namespace)

    def selected(self, kind: str, namespace: str, selector: Json | None) -> list[Obj]:
        labels = (selector or {}).get("matchLabels") or {}
        if labels and kind in _INDEXED_BY_LABEL:
            topics = ((kind, namespace, *label) for label in labels.items())
            candidates = self._indexed(min(topics, key=lambda topic: len(self._index.get(topic, ()))))
        else:
            candidates = self.all(kind, namespace)
        return [each for each in candidates if selects(selector, each.labels)]

    def selecting(self, kind: str, namespace: str, labels: Json) -> list[Obj]:
        """The Services, budgets or network policies that select a pod with these labels."""
        topics = (("selects", kind, namespace, *label) for label in ((), *labels.items()))
        return [each for topic in topics for each in self._indexed(topic) if selects(pod_selector(each), labels)]

    def count(self, kind: str, namespace: str | None = None) -> int:
        """About how many there are. It is for choosing how to search, so nothing depends on it."""
        places = self._objects.get(kind, {})
        return sum(map(len, places.values())) if namespace is None else len(places.get(namespace, ()))

    def users(self, ref: Ref, kind: str | None = None) -> list[Obj]:
        """The objects that name it. Events count only if asked for."""
        kinds = [kind] if kind else [each for each in self._objects if each != "Event"]
        return [obj for each in kinds for obj in self._indexed(("uses", ref, each))]

    def owned(self, obj: Obj) -> list[Obj]:
        return self._indexed(("owner", obj.ref))

    def owners(self, obj: Obj) -> list[Obj]:
        """Its controller, that one's controller, and so on. A static pod's node does not count."""
        found = [obj]
        while (above := self.find(found[-1].owner)) and above not in found and above.kind != "Node":
            found.append(above)
        return found[1:]

    def top(self, obj: Obj) -> Obj:
        return [obj, *self.owners(obj)][-1]

    def descendants(self, obj: Obj) -> list[Obj]:
        found, seen = [obj], {obj}
        for each in found:
            if each.kind != "Pod":
                found += (below := [child for child in self.owned(each) if child not in seen])
                seen.update(below)
        return found[1:]

    def pods(self, obj: Obj) -> list[Pod]:
        """The pods that it selects, runs or owns."""
        if obj.kind == "Service":
            labels = obj.spec.get("selector")
            found = self.selected("Pod", obj.namespace, {"matchLabels": labels}) if labels else []
        elif obj.kind in ("PodDisruptionBudget", "NetworkPolicy"):
            found = self.selected("Pod", obj.namespace, obj.spec.get("podSelector", obj.spec.get("selector")))
        elif obj.kind == "Node":
            found = self.users(obj.ref, "Pod")
        else:
            found = [each for each in (obj, *self.descendants(obj)) if each.kind == "Pod"]
        return cast(list[Pod], found)

    def events(self, obj: Obj) -> list[Event]:
        """Its warnings, newest first, without those of an earlier object of the same name."""
        found = (each.json for each in self.users(obj.ref, "Event"))
        # A kubelet gives its node's name for a UID.
        its = (each for each in found if each["involvedObject"].get("uid") in (None, obj.uid, obj.name))
        return sorted(map(_as_event, its), key=lambda event: -event.at)

    def history(self, ref: Ref) -> list[tuple[float, Obj]]:
        """The last few versions that were seen to be changed or deleted, each with when that was. Oldest first."""
        self._note(ref)
        return self._history.get(ref, [])

    def earlier(self, ref: Ref) -> tuple[float, Obj] | None:
        return next(reversed(self.history(ref)), None)

    def deleted(self, kind: str, namespace: str | None = None) -> list[tuple[float, Obj]]:
        """Those that were seen to be deleted and are still gone, each with when that was."""
        self._note((kind, namespace))
        refs = (ref for ref in self._history if ref.kind == kind and namespace in (None, ref.namespace))
        return [self._history[ref][-1] for ref in refs if self.missing(ref)]


class Graph(GraphReader):
    def __init__(self, sees: Callable[[str], bool] = lambda _: True) -> None:
        super().__init__()
        self.sees = sees
        self.listeners: list[Listener] = []  # told of each change after its kind's first list
        self.revision = 0  # it rises at each change
        self.on_touch: Callable[[Ref | None, Iterable[Topic]], None] = lambda *_: None

    def put(self, obj: Obj, *, quietly: bool = False) -> None:
        ref = obj.ref
        if (scope := ref.name if ref.kind == "Namespace" else ref.namespace) and not self.sees(scope):
            return
        place = self._objects.setdefault(ref.kind, {}).setdefault(ref.namespace, {})
        before = place.get(ref.name)
        if before is None or not obj.version or before.version != obj.version:
            place[ref.name] = obj
            self._changed(ref, before, obj, quietly)

    def remove(self, ref: Ref) -> None:
        places = self._objects.get(ref.kind, {})
        if before := places.get(ref.namespace, {}).pop(ref.name, None):
            if not places[ref.namespace]:
                del places[ref.namespace]
            self._changed(ref, before, None, False)

    def mark_listed(self, kind: str, namespace: str | None, *, listed: bool = True) -> None:
        if listed != ((kind, namespace) in self._listed):
            self._listed ^= {(kind, namespace)}
            self._touch(None, [("listed", kind)])

    def forget(self, kind: str, namespace: str | None) -> None:
        """Drop what may no longer be read. It was not deleted, so no listener hears of it."""
        self.mark_listed(kind, namespace, listed=False)
        for obj in self.all(kind, namespace):
            del self._objects[kind][obj.namespace][obj.name]
            self._changed(obj.ref, obj, None, True)

    def _changed(self, ref: Ref, before: Obj | None, after: Obj | None, quietly: bool) -> None:
        touched: list[Topic] = [ref, (ref.kind, ref.namespace), (ref.kind, None)]
        if before:
            for topic in set(_index_topics(before)):
                del self._index[topic][before]
                if not self._index[topic]:
                    del self._index[topic]
                touched.append(topic)
        if after:
            for topic in _index_topics(after):
                self._index.setdefault(topic, {})[after] = None
                touched.append(topic)
        self._touch(ref, touched)
        if not quietly:
            if before and ref.kind not in _NO_HISTORY and (not after or _settings(before) != _settings(after)):
                self._remember(before)
            for listener in self.listeners:
                listener(before, after)

    def _touch(self, ref: Ref | None, topics: Iterable[Topic]) -> None:
        self.revision += 1
        self.on_touch(ref, topics)

    def _remember(self, obj: Obj) -> None:
        self._history[obj.ref] = [*self._history.pop(obj.ref, ()), (time.time(), obj)][-_MOST_VERSIONS:]
        if len(self._history) > _MOST_HISTORIES:
            del self._history[next(iter(self._history))]
