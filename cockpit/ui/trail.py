"""Where the inventory is, and the way back from a drill."""

from dataclasses import dataclass, field
from typing import Any

from cockpit.records import ViewInfo

KUBE_AIM = ("context", "namespace", "all_namespaces")
ANY_KIND = "resources"
PLACES = ("workspace", "host", "context", "namespace", "profile", "region", "project", "subscription", "cloud")


@dataclass
class Place:
    view: ViewInfo
    aim: dict[str, Any] = field(default_factory=dict)  # beyond the screen's own
    within: str = ""  # the row that was drilled into, whose aim is whole
    query: str = ""
    faults: bool = False
    selected: str | None = None  # the identity of the row to select once they are there
    plural: str = ""  # of a kind that was asked for by another of its names

    @property
    def name(self) -> str:
        return (self.plural or str(self.aim.get("kind", ANY_KIND))) if self.view.name == ANY_KIND else self.view.name


class Trail:
    def __init__(self, aim: dict[str, Any]) -> None:
        self.aim = aim  # the workspace, context and namespace, which hold across views
        self.places: list[Place] = []
        self.before: Place | None = None
        self.namespaces: list[str] = [aim["namespace"]] if "namespace" in aim else []  # on the keys 1 to 9

    @property
    def here(self) -> Place | None:
        return self.places[-1] if self.places else None

    def go(self, place: Place) -> None:
        if self.places and self.places[0].name != place.name:
            self.before = self.places[0]
        self.places = [place]

    def turn(self, aim: dict[str, Any]) -> None:
        """Each part of the aim resets those below it."""
        reset: tuple[str, ...] = KUBE_AIM if "workspace" in aim else KUBE_AIM[1:]
        if aim.keys() == {"context"} and self.aim.get("all_namespaces"):
            reset = ()
        self.aim = {key: value for key, value in self.aim.items() if key not in reset} | aim
        if (namespace := aim.get("namespace")) and namespace not in self.namespaces:
            self.namespaces = [*self.namespaces[:8], namespace]

    def whole_aim(self, place: Place) -> dict[str, Any]:
        return place.aim if place.within else self.aim | place.aim
