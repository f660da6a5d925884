"""Tools for Argo CD applications. Scope applies to `namespace`, which is where an application deploys to."""

import time
from contextlib import suppress
from typing import Annotated

from cockpit.domains.kubernetes.client import argocd, diffs
from cockpit.domains.kubernetes.client import argocd_operations as operations
from cockpit.domains.kubernetes.client.argocd import APPLICATIONS
from cockpit.domains.kubernetes.target import ClusterArgs, Kube
from cockpit.domains.kubernetes.tools import owner_warnings, temporary
from cockpit.domains.kubernetes.tools.argocd_diff import sync_diff
from cockpit.domains.kubernetes.tools.argocd_progress import operate, termination
from cockpit.domains.kubernetes.tools.objects import (
    ChangeRequest,
    dry_run,
    identity_facts,
    patch,
    present,
    previewed,
    send,
)
from cockpit.framework.arguments import Offset, Timeout, described, name_of
from cockpit.framework.tool import Call, Output, Preview, Result, rows_from, tool
from cockpit.protocol.records import Risk
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Offer
from cockpit.util.json_types import Json
from cockpit.util.text import age, epoch, short_list

SHOP = [{"name": "shop"}]
_SOURCE_KEYS = ("source", "sources")


class AppsArgs(ClusterArgs, frozen=True, kw_only=True):
    app_namespace: Annotated[str, name_of("The namespace that holds the Application; any if left out.")] | None = None


class ListArgs(AppsArgs, frozen=True, kw_only=True):
    name: Annotated[str, name_of("Only this one, with its history.", choices="applications")] | None = None
    offset: Offset = 0


class NameArgs(AppsArgs, frozen=True, kw_only=True):
    name: Annotated[str, name_of("The application's name.", choices="applications")]


class DiffArgs(NameArgs, frozen=True, kw_only=True):
    offset: Annotated[int, described("Lines to skip, to read on after a cut.", ge=0)] = 0


class AppArgs(NameArgs, frozen=True, kw_only=True):
    timeout: Timeout = 300


class SyncArgs(AppArgs, frozen=True, kw_only=True):
    prune: Annotated[bool, described("Also delete what the revision no longer has.")] = False


class RollbackArgs(SyncArgs, frozen=True, kw_only=True):
    id: Annotated[int, described("An id from its history; the one before the last if left out.", ge=0)] | None = None


class AutoSyncArgs(AppArgs, frozen=True, kw_only=True):
    enabled: Annotated[bool, described("Whether it syncs by itself.")]
    prune: Annotated[bool, described("When it does, delete what git no longer has.")] = False
    self_heal: Annotated[bool, described("When it does, revert changes made in the cluster.")] = False


@tool(
    "argocd", Risk.READ, noun="application", examples=[{}, SHOP[0]], keywords="kubernetes gitops out of sync degraded"
)
async def argocd_app_list(call: Call[Kube], args: ListArgs) -> Result:
    """List Argo CD applications, with their sync state and health."""
    apps = await call.target.applications(args)
    output = rows_from(args.offset, "applications", list(map(argocd.summary, apps)))
    if args.name and len(apps) == 1:
        output.data["history"] = [
            {"id": each["id"], "revision": argocd.revision_text(each), "deployed_at": each["deployedAt"]}
            for each in reversed(apps[0].get("status", {}).get("history", ()))
        ]
    return output


async def _find(kube: Kube, args: NameArgs) -> Json:
    found = await kube.applications(args)
    if len(found) > 1:
        homes = ", ".join(each["metadata"]["namespace"] for each in found)
        raise CockpitError(
            ErrorCode.WOULD_FAIL, f"Several applications are named {args.name}. Say which app_namespace: {homes}."
        )
    if not found:
        raise CockpitError(ErrorCode.NOT_FOUND, f"There is no application {args.name!r} in scope. See argocd_app_list.")
    for each in found[0].get("status", {}).get("resources", ()):
        kind = APPLICATIONS._replace(name=each["kind"], namespaced=bool(each.get("namespace")))
        kube.within(each.get("namespace")).require_reach(kind, each["name"], change=True)
    return found[0]


def _compared(app: Json) -> Json:
    """Argo CD's last comparison with git."""
    compared: Json = app.get("status", {}).get("sync", {})
    if compared.get("status", "Unknown") == "Unknown":
        raise CockpitError(
            ErrorCode.WOULD_FAIL, f"Argo CD has not compared it with git. {argocd.summary(app)['problem']}"
        )
    return compared


@tool(
    "argocd",
    Risk.READ,
    noun="application",
    subject="name",
    examples=SHOP,
    keywords="kubernetes gitops drift difference compare manifests",
)
async def argocd_app_diff(call: Call[Kube], args: DiffArgs) -> Result:
    """Show how an application's live objects differ from git, as Argo CD last compared them."""
    app = await _find(call.target, args)
    against = f"Live objects against {argocd.revision_text(_compared(app))}."
    found = await sync_diff(call.target, app, prune=False)
    text = "\n".join((found.text or "Nothing is out of sync.").split("\n")[args.offset :])
    result = {"note": " ".join([against, *found.warnings]), "syntax": "diff", "text": text}
    return Output(result, lambda shown: f"Read on with offset={args.offset + shown}.")


async def _preview(kube: Kube, app: Json, summary: str, *words: str) -> Preview:
    about, destination = argocd.summary(app), app["spec"].get("destination", {})
    state = f"{about['sync']}, {about['health']}; auto-sync {about['auto_sync']}"
    facts = {
        "State": state,
        "Deploys to": f"{about['namespace']} on {destination.get('name') or destination.get('server')}",
    }
    return Preview(
        summary=summary,
        command=" ".join(["argocd", "app", *words]),
        identity=app["metadata"]["uid"],
        basis=repr(app["spec"]),
        facts=facts | identity_facts(kube, app),
        warnings=await owner_warnings.owner_warnings(kube, app),
    )


async def _with_operation(kube: Kube, app: Json, preview: Preview, operation: Json) -> Preview[tuple[Json, Json]]:
    preview.warnings += await operations.require_permitted(kube.cluster, app, operation)
    await dry_run(kube, patch(APPLICATIONS, app, operations.starting(operation)))
    if options := operation["sync"].get("syncOptions"):
        preview.facts["Options"] = ", ".join(options)
    if limit := operation.get("retry", {}).get("limit"):
        preview.facts["Retries"] = f"up to {limit}" if limit > 0 else "without end"
    preview.basis, preview.pinned = f"{preview.basis} {operation['sync']} {preview.diff}", (app, operation)
    return preview


async def _show_sync(kube: Kube, app: Json, preview: Preview, *, prune: bool) -> None:
    found = await sync_diff(kube, app, prune=prune)
    preview.diff = found.text
    preview.warnings += found.warnings
    preview.risk = Risk.IRREVERSIBLE if found.loses_data else None
    if found.cached:  # A fact would come after the diff, and so be out of sight.
        preview.summary += " The diff is from Argo CD's cache, which names no revision and has no hooks."


def _source_diff(kube: Kube, before: Json, after: Json) -> str:
    versions = [
        {"revision": argocd.revision_text(entry)} | present({key: entry.get(key) for key in _SOURCE_KEYS})
        for entry in (before, after)
    ]
    return diffs.of_masked("", versions, kube.redactor.value(versions))


async def _preview_sync(kube: Kube, args: SyncArgs) -> Preview[tuple[Json, Json]]:
    app = await _find(kube, args)
    operations.require_idle(app)
    compared = _compared(app)
    operations.require_compared(app)
    summary = f"Sync application {args.name} to {argocd.revision_text(compared)}."
    preview = await _preview(kube, app, summary, "sync", args.name, *(["--prune"] if args.prune else []))
    pinned = {key: compared.get(key) for key in ("revision", "revisions")}
    since_last = [_source_diff(kube, last, app["spec"] | pinned) for last in app["status"].get("history", [])[-1:]]
    await _show_sync(kube, app, preview, prune=args.prune)
    preview.diff = "\n".join(filter(None, [*since_last, preview.diff or "Nothing is out of sync."]))
    if looked := app["status"].get("reconciledAt"):
        preview.facts["Compared"] = f"{age(time.time() - epoch(looked))} ago; what was pushed since is left out"
    return await _with_operation(kube, app, preview, operations.sync(app, prune=args.prune))


@tool(
    "argocd",
    Risk.DESTRUCTIVE,
    noun="application",
    subject="name",
    preview=_preview_sync,
    examples=SHOP,
    keywords="kubernetes gitops deploy reconcile apply",
)
async def argocd_app_sync(call: Call[Kube], args: SyncArgs) -> Result:
    """Sync an application to the revision that was previewed. Nothing is pruned unless asked."""
    return await operate(call, args.timeout, *await previewed(call, _preview_sync, args))


async def _preview_rollback(kube: Kube, args: RollbackArgs) -> Preview[tuple[Json, Json]]:
    app = await _find(kube, args)
    operations.require_idle(app)
    history = {each["id"]: each for each in app.get("status", {}).get("history", ())}
    before_last = list(history)[-2] if len(history) > 1 else None
    wanted = history.get(before_last if args.id is None else args.id)
    if wanted is None:
        raise CockpitError(
            ErrorCode.WOULD_FAIL,
            f"It has no such earlier sync. Its ids: {short_list(list(map(str, history))) or 'none'}.",
        )
    operation = operations.rollback(app, wanted, prune=args.prune)
    summary = f"Roll application {args.name} back to sync {wanted['id']}, of {wanted['deployedAt']}. No hooks run."
    preview = await _preview(
        kube, app, summary, "rollback", args.name, str(wanted["id"]), *(["--prune"] if args.prune else [])
    )
    preview.diff = _source_diff(kube, history[max(history)], wanted)
    preview.facts["Manifests"] = f"not in Argo CD's cache; see `argocd app diff {args.name} --revision REVISION`"
    preview.warnings.append(f"What that revision lacks {'is deleted' if args.prune else 'stays, unless you prune'}.")
    return await _with_operation(kube, app, preview, operation)


@tool(
    "argocd",
    Risk.DESTRUCTIVE,
    noun="application",
    subject="name",
    preview=_preview_rollback,
    examples=SHOP,
    keywords="kubernetes gitops revert undo roll back",
)
async def argocd_app_rollback(call: Call[Kube], args: RollbackArgs) -> Result:
    """Sync an application to an earlier entry of its history. Its auto-sync must be off, and no hooks run."""
    return await operate(call, args.timeout, *await previewed(call, _preview_rollback, args))


async def _preview_terminate(kube: Kube, args: AppArgs) -> Preview[Json]:
    app = await _find(kube, args)
    if not operations.in_progress(app):
        raise CockpitError(ErrorCode.WOULD_FAIL, f"Application {args.name} has no sync in progress.")
    await dry_run(kube, patch(APPLICATIONS, app, operations.terminating(app)))
    state = operations.state_of(app)
    preview = await _preview(kube, app, f"Terminate the sync of application {args.name}.", "terminate-op", args.name)
    preview.facts["Sync"] = state.get("message") or "not begun"
    preview.warnings = ["Its running hooks are deleted. What it has applied so far stays."]
    preview.basis, preview.pinned = state.get("startedAt", ""), app
    return preview


@tool(
    "argocd",
    Risk.DESTRUCTIVE,
    noun="application",
    subject="name",
    preview=_preview_terminate,
    examples=SHOP,
    keywords="kubernetes gitops stop cancel abort stuck sync operation",
)
async def argocd_app_terminate(call: Call[Kube], args: AppArgs) -> Result:
    """Stop an application's sync that is running, retrying or waiting."""
    await operations.terminate(call.target.cluster, app := await previewed(call, _preview_terminate, args))
    await operations.keep_terminating(call.target.cluster, app)
    return Output({"application": args.name, "state": "terminating"}, settle=termination(call.target, app))


async def _preview_auto_sync(kube: Kube, args: AutoSyncArgs) -> Preview[ChangeRequest]:
    app = await _find(kube, args)
    was, policy = argocd.automation(app), {"prune": args.prune, "selfHeal": args.self_heal, "enabled": None}
    flags = (
        ["automated", *(["--auto-prune"] if args.prune else []), *(["--self-heal"] if args.self_heal else [])]
        if args.enabled
        else ["none"]
    )
    summary = f"Switch the auto-sync of application {args.name} {'on' if args.enabled else 'off'}."
    preview = await _preview(kube, app, summary, "set", args.name, "--sync-policy", *flags)
    preview.pinned = patch(APPLICATIONS, app, {"spec": {"syncPolicy": {"automated": policy if args.enabled else None}}})
    preview.temporary = await temporary.of_change(kube, APPLICATIONS, app, await dry_run(kube, preview.pinned))
    if args.enabled and argocd.summary(app)["sync"] == "OutOfSync":
        await _show_sync(kube, app, preview, prune=args.prune)
        when = "at once"
        with suppress(CockpitError):
            if why := await operations.blocking_window(kube.cluster, app, manual=False):
                when = f"by itself as soon as it may: {why}"
        preview.warnings.append(f"It is out of sync, so it syncs {when}.")
    back = {"enabled": was is not None} | {"prune": (was or {}).get("prune"), "self_heal": (was or {}).get("selfHeal")}
    back |= operations.app_args(app)
    preview.inverse = Offer(label="put its auto-sync back as it was", tool="argocd_app_auto_sync", args=present(back))
    return preview


@tool(
    "argocd",
    Risk.WRITE,
    noun="application",
    subject="name",
    preview=_preview_auto_sync,
    risk_of=lambda args: Risk.DESTRUCTIVE if args.enabled else None,
    examples=[SHOP[0] | {"enabled": False}],
    keywords="kubernetes gitops pause self heal stop reverting",
)
async def argocd_app_auto_sync(call: Call[Kube], args: AutoSyncArgs) -> Result:
    """Switch an application's automatic sync off or on. Switching it on is destructive."""
    await send(call.target, await previewed(call, _preview_auto_sync, args))
    return {"application": args.name, "auto_sync": args.enabled}
