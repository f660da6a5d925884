"""Telling whether a rule's fix would do the same as a change's revert."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from cockpit.domains.kubernetes.changes.edits import TEMPLATE
from cockpit.domains.kubernetes.client import patches
from cockpit.domains.kubernetes.graph.graph import Graph
from cockpit.domains.kubernetes.graph.objects import Obj
from cockpit.framework.change import Change
from cockpit.framework.problem import Ref
from cockpit.util.errors import CockpitError, Offer
from cockpit.util.field_changes import overlaps, within
from cockpit.util.json_types import Json


@dataclass(frozen=True)  # The problems view compares changes, to tell whether a row must be built again.
class _SameAsRevert:
    now: Obj
    revert: Offer
    is_last_rollout: bool  # and changed nothing but the template

    def __call__(self, fix: Offer) -> bool:
        if any(fix["args"].get(key) != self.revert["args"].get(key) for key in ("kind", "name", "namespace")):
            return False
        if fix["tool"] == "k8s_rollout_undo":
            return self.is_last_rollout
        return (outcome := self._outcome(fix)) is not None and outcome == self._outcome(self.revert)

    def _outcome(self, call: Offer) -> Json | None:
        """The object as the call would leave it, if that can be worked out here."""
        args, found = call["args"], self.now.json
        patch = {"spec": {"replicas": args.get("replicas")}} if call["tool"] == "k8s_scale" else args.get("patch")
        try:
            return patches.applied(found, patch, args.get("type") or patches.usual_type(found)) if patch else None
        except CockpitError:
            return None


def with_same_as_revert(graph: Graph, newest_first: Iterable[Change]) -> Iterator[Change]:
    rolled_out: set[Ref] = set()
    for change in newest_first:
        only_template = bool(change.fields) and all(within(path, TEMPLATE) for path in change.fields)
        is_last_rollout = only_template and change.object not in rolled_out
        if any(overlaps(path, TEMPLATE) for path in change.fields):
            rolled_out.add(change.object)
        if change.revert and (now := graph.find(change.object)):
            yield replace(change, same_as_revert=_SameAsRevert(now, change.revert, is_last_rollout))
        else:
            yield change
