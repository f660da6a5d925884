"""One change to one object: its masked fields, its words, and the call that reverts it."""

import json
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from cockpit.domains.kubernetes.changes.settings import CLUSTER_MANAGERS
from cockpit.domains.kubernetes.client import patches, rollouts
from cockpit.framework.change import Change
from cockpit.framework.changes.snapshots import Masker, Snapshot, summary_of
from cockpit.framework.problem import Ref
from cockpit.redaction import MASK
from cockpit.util.errors import Offer
from cockpit.util.field_changes import ABSENT, FieldChange, diff_text, overlaps, within

TEMPLATE = "spec.template"
_RESTARTED = f"{TEMPLATE}.metadata.annotations.kubectl.kubernetes.io/restartedAt"
_LONGEST_REVERT = 20_000
_MOST_FIELDS = 100
# These only forbid, so deleting a new one loses nothing.
_RESTRICTIONS = (
    *("NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget", "ValidatingAdmissionPolicyBinding"),
    *("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"),
)
# Making one of these again would run it again, or would not bring back what it held.
_NOT_RESTORED = (
    *("Pod", "Job", "Node", "Namespace", "Secret", "CustomResourceDefinition"),
    *("PersistentVolume", "PersistentVolumeClaim"),
)


class Edit(NamedTuple):
    ref: Ref
    at: float
    by: str  # the field manager
    verb: Literal["created", "changed", "deleted"]
    fields: Sequence[FieldChange] = ()  # masked
    revert: Offer | None = None
    exact: bool = True  # If not, the fields are all that its manager owns, and one or more of them changed.
    when: str = ""  # If its time is not known, this says what is, and `at` is one end of that span.
    lead: str = ""  # words that go before its fields, such as "revision 3"

    def touches(self, *paths: str) -> bool:
        return any(overlaps(each.path, path) for each in self.fields for path in paths)

    @property
    def summary(self) -> str:
        brief = [each._replace(path=each.path.removeprefix(f"{TEMPLATE}.spec.")) for each in self.fields]
        words = [("restarted" if each.path == _RESTARTED else each) for each in brief]
        said = summary_of(words) if self.verb == "changed" else self.verb
        if not self.exact:
            said = f"one or more of {summary_of([each.path for each in brief])}" if brief[1:] else said
        return ": ".join(filter(None, [self.lead, said])) + (f" ({self.when})" if self.when else "")

    def as_change(self) -> Change:
        paths = [each.path for each in self.fields] if self.verb == "changed" else []
        if self.revert and self.revert["tool"] == "k8s_rollout_undo":
            paths.append(TEMPLATE)  # It restores the whole template.
        return Change(
            key=f"{self.ref.identity} {self.verb} {self.at:.6f} {self.by} {self.lead}",
            at=self.at,
            object=self.ref,
            summary=self.summary,
            by=self.by,
            diff=diff_text(self.fields if self.exact else self.fields[:10]),
            revert=self.revert,
            fields=paths if len(paths) <= _MOST_FIELDS else [],
        )


def _offer(label: str, tool: str, ref: Ref, **args: object) -> Offer | None:
    named = {} if "manifest" in args else {"kind": ref.kind.lower(), "name": ref.name}
    whole = named | ({"namespace": ref.namespace} if ref.namespace else {}) | args
    return Offer(label=label, tool=tool, args=whole) if len(str(whole)) <= _LONGEST_REVERT else None


def _contents(snapshot: Snapshot, *, gone: bool) -> list[FieldChange]:
    parts = ((key, value) for key, value in snapshot.shown.items() if key not in ("apiVersion", "kind", "metadata"))
    return [FieldChange(key, *((value, ABSENT) if gone else (ABSENT, value))) for key, value in parts]


def creation(ref: Ref, at: float, by: str, snapshot: Callable[[], Snapshot]) -> Edit:
    """Only a restriction shows its contents, since its mere being there can be a cause."""
    if ref.kind not in _RESTRICTIONS:
        return Edit(ref, at, by, "created")
    revert = _offer(f"delete {ref}", "k8s_delete_resource", ref)
    return Edit(ref, at, by, "created", _contents(snapshot(), gone=False), revert)


def deletion(ref: Ref, at: float, snapshot: Snapshot) -> Edit:
    manifest, revert = dict(snapshot.shown), None
    if ref.kind == "Service" and manifest["spec"].get("clusterIP") != "None":  # Its address may have been given away.
        manifest["spec"] = {key: value for key, value in manifest["spec"].items() if not key.startswith("clusterIP")}
    text = json.dumps(manifest, separators=(",", ":"))
    if ref.kind not in _NOT_RESTORED and not snapshot.digests and MASK not in text:
        revert = _offer(f"create {ref} again", "k8s_apply_manifest", ref, manifest=text)
    return Edit(ref, at, "", "deleted", _contents(snapshot, gone=True), revert)


def update(masker: Masker, ref: Ref, at: float, by: str, old: Snapshot, new: Snapshot) -> Edit:
    """A mask in the patch stands for a value that has not changed, and k8s_patch leaves that as it is."""
    fields, reversible = masker.compare(old, new)
    paths, revert = [each.path for each in fields if each.path != _RESTARTED], None
    if paths and reversible:
        back = patches.between(new.shown, old.shown)
        if MASK not in json.dumps(back) or old.digests.keys() == new.digests.keys():
            revert = _offer(f"revert the change to {ref}", "k8s_patch", ref, **back)
    if paths and not revert and rollouts.rolls_out(new.shown) and all(within(path, TEMPLATE) for path in paths):
        revert = _offer(f"roll back {ref}", "k8s_rollout_undo", ref)
    return Edit(ref, at, by, "changed", fields, revert)


def unless_automatic(edit: Edit) -> Edit:
    """An autoscaler would only make its change again."""
    return edit._replace(by="autoscaler", revert=None) if edit.by in CLUSTER_MANAGERS else edit
