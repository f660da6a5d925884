"""Helm releases."""

import asyncio
import shlex
from typing import Annotated

from cockpit.backends.kube import diffs, kinds, manifests, objects
from cockpit.backends.kube.helm import updated_at
from cockpit.backends.kube.kubeconfig import Json
from cockpit.catalogue.arguments import Offset, Timeout, described, name_of
from cockpit.catalogue.tool import Call, Output, Preview, Result, rows_from, tool
from cockpit.errors import CockpitError, Offer
from cockpit.records import Risk
from cockpit.targets.kube import Kube, KubeArgs
from cockpit.text import some, timestamp
from cockpit.threads import in_thread
from cockpit.tools.k8s import reverting, settling
from cockpit.tools.k8s.applying import place_of
from cockpit.tools.k8s.lists import SpanArgs
from cockpit.tools.k8s.objects import identity_facts, previewed

SHOP = [{"release": "shop", "namespace": "shop"}]


class ListArgs(SpanArgs, frozen=True, kw_only=True):
    offset: Offset = 0


class OneRelease(KubeArgs, frozen=True, kw_only=True):
    release: Annotated[str, name_of("The release's name.", choices="releases")]


class RollbackArgs(OneRelease, frozen=True, kw_only=True):
    revision: Annotated[int, described("The one before the current if left out.", ge=1)] | None = None
    timeout: Timeout = 330


@tool("helm", Risk.READ, noun="release", examples=[{"all_namespaces": True}], keywords="kubernetes charts installed")
async def helm_list(call: Call[Kube], args: ListArgs) -> Result:
    """List Helm releases, failed and pending ones too."""
    rows = [each | {"revision": int(each["revision"])} for each in await call.target.releases()]
    return rows_from(args.offset, "releases", rows, narrow_with="namespace")


@tool(
    "helm", Risk.READ, noun="release", subject="release", examples=SHOP, keywords="kubernetes chart revisions upgrades"
)
async def helm_history(call: Call[Kube], args: OneRelease) -> Result:
    """List a release's revisions, the current one first."""
    revisions = await call.target.helm.history(call.target.namespace, args.release)
    for each in revisions:
        if when := updated_at(each):
            each["updated"] = timestamp(when)  # Helm's nanoseconds would push the description off a narrow screen
    return {"revisions": revisions[::-1]}


async def _objects(kube: Kube, release: str, revision: int) -> dict[tuple[str, str, str], Json]:
    text = await kube.helm.manifest(kube.namespace, release, revision)
    found = [each.body for each in await in_thread(manifests.documents, text, may_be_empty=True)]
    return {
        (each["kind"].lower(), objects.name_of(each), each["metadata"].get("namespace") or ""): each for each in found
    }


async def _preview(kube: Kube, args: RollbackArgs) -> Preview:
    *earlier, current = await kube.helm.history(kube.namespace, args.release)
    numbers = [each["revision"] for each in earlier]
    if (wanted := args.revision or current["revision"] - 1) not in numbers:
        choices = f"Earlier ones: {some(list(map(str, numbers)))}." if numbers else "It has no earlier one."
        raise CockpitError("would_fail", f"Release {args.release} cannot go back to revision {wanted}. {choices}")
    before, after = await asyncio.gather(
        *(_objects(kube, args.release, each) for each in (current["revision"], wanted))
    )
    lines, warnings, workloads = [], [], []
    for key, body in (before | after).items():
        kind, namespace = await place_of(kube, manifests.Document(f"release {args.release}", body), ())
        title, redactor = f"{key[0]} {key[1]}", kube.environment.backends.redactor
        lines.append(await in_thread(diffs.diff, title, before.get(key), after.get(key), redactor))
        if key not in after:
            warnings.append(f"The {title} is deleted.")
        elif kind in kinds.ROLLING and (live := await objects.if_there(kube.cluster, kind, namespace, key[1])):
            workloads.append(live)
            warnings += await reverting.reverters(kube, live, helm=False)
    target = earlier[numbers.index(wanted)]
    warnings += [f"Revision {wanted} had failed."] * (target["status"] == "failed")
    words = ("rollback", args.release, str(wanted))
    forward = {"release": args.release, "revision": current["revision"]}
    return Preview(
        summary=f"Roll release {args.release} back from revision {current['revision']} to {wanted}. Its hooks run.",
        command=shlex.join(kube.helm.argv(kube.namespace, *words)),
        identity=f"{kube.namespace}/{args.release}",
        basis=f"{current['revision']} {current.get('updated')} {target.get('updated')}",
        facts={"Now": f"{current['chart']}, {current['status']}", "Then": target["chart"]} | identity_facts(kube),
        diff="\n".join(filter(None, lines)) or "Their manifests are the same.",
        warnings=list(dict.fromkeys(warnings)),
        inverse=Offer(label=f"return to revision {current['revision']}", tool="helm_rollback", args=forward),
        pinned=(words, workloads),
    )


@tool(
    "helm",
    Risk.DESTRUCTIVE,
    noun="release",
    subject="release",
    preview=_preview,
    examples=[SHOP[0] | {"revision": 3}],
    keywords="kubernetes chart revert undo roll back bad upgrade",
)
async def helm_rollback(call: Call[Kube], args: RollbackArgs) -> Result:
    """Roll a release back to an earlier revision."""
    kube, (words, workloads) = call.target, await previewed(call, _preview, args)
    await kube.helm.run(kube.namespace, *words)
    return Output(
        {"release": args.release, "rolled_back_to": int(words[2])}, settle=settling.rollouts_of(kube, workloads)
    )
