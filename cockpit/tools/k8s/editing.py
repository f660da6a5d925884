"""What an operator changed in an editor, as a patch: values that were masked there are never sent back."""

from typing import Annotated, Any

from cockpit.backends.kube import diffs, kinds, objects
from cockpit.catalogue.arguments import described
from cockpit.catalogue.tool import Call, Output, Preview, Result, tool
from cockpit.errors import CockpitError
from cockpit.records import Risk
from cockpit.targets.kube import Kube, OneObject
from cockpit.threads import in_thread
from cockpit.tools.k8s import reverting, settling
from cockpit.tools.k8s.objects import MAY_CHANGE, Request, dry_run, find_any, identity_facts, previewed, send

_STRICTLY = {"fieldValidation": "Strict", "fieldManager": "kubectl-edit"}


class EditArgs(OneObject, frozen=True, kw_only=True):
    patch: Annotated[list[dict[str, Any]], described("A JSON Patch.", min_length=1)]
    based_on: Annotated[str, described("The generation that was edited, or else the resourceVersion.")] | None = None


async def _preview(kube: Kube, args: EditArgs) -> Preview:
    kind, found = await find_any(kube, args, change=True)
    about = found["metadata"]
    key = "generation" if "generation" in about else "resourceVersion"
    if args.based_on not in (None, str(about[key])):
        raise CockpitError("would_fail", f"Someone changed the {objects.title_of(found)} while you were editing it.")
    if any(each.get("op") in ("copy", "move", "test") for each in args.patch) and kind is kinds.SECRETS:
        raise CockpitError("would_fail", "A Secret's values are not copied, moved or tested: that would show them.")
    unchanged = [{"op": "test", "path": f"/metadata/{each}", "value": about[each]} for each in ("uid", key)]
    request = Request("JSON", kind.path(kube.namespace, args.name), unchanged + args.patch)
    after = await dry_run(kube, request, **_STRICTLY)
    if not (diff := await in_thread(diffs.diff, "", found, after, kube.redactor)):
        raise CockpitError("would_fail", "That edit changes nothing. The cluster keeps the status by itself.")
    return Preview(
        summary=f"Edit {kind.singular} {args.name}.",
        command=kube.kubectl("edit", kinds.reference(kind), args.name),
        identity=about["uid"],
        basis=str(about[key]),
        facts=identity_facts(kube, found),
        diff=diff,
        warnings=await reverting.reverters(kube, found),
        pinned=request,
    )


@tool(
    "k8s",
    Risk.DESTRUCTIVE,
    noun="object",
    subject="name",
    scope=MAY_CHANGE,
    preview=_preview,
    operators_only=True,
    examples=[
        {"kind": "deployment", "name": "web", "patch": [{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]}
    ],
    keywords="kubernetes patch change editor yaml",
)
async def k8s_edit(call: Call[Kube], args: EditArgs) -> Result:
    """Patch any object. On screen, `e` makes the patch from what you change in your editor."""
    changed = await send(call.target, await previewed(call, _preview, args), **_STRICTLY)
    return Output({"edited": objects.title_of(changed)}, settle=settling.rollouts_of(call.target, [changed]))
