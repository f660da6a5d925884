"""Turns a view's arguments into the targets that it shows, each admitted by the gate."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from cockpit.config.model import Workspace
from cockpit.framework.arguments import parameters
from cockpit.framework.limiter import Limiter
from cockpit.framework.scope.names import matches
from cockpit.framework.target import Target
from cockpit.framework.tool import Tool
from cockpit.framework.view import BaseView, CombinedView, View
from cockpit.gate.admission import Admission, workspaces_for
from cockpit.gate.gate import Gate
from cockpit.gate.requester import Requester
from cockpit.presentation.places import named_production, places_text, short_names
from cockpit.protocol.wire import ViewTarget
from cockpit.service.feeds import Feeds
from cockpit.service.used_targets import UsedTargets
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Refusal
from cockpit.util.text import pluralize
from cockpit.util.threads import in_thread

MOST_ADMITTING = 2  # admitting uses this machine's CPU and waits for no server
_LABEL_WIDTH = 60
_MOST_NAMED = 3  # in one list such as `shop,pay`


class AdmittedView(NamedTuple):
    views: list[tuple[View, Admission]]
    unseen: list[str]  # why some targets were left out
    merged: bool


@dataclass
class ViewTargets:
    gate: Gate
    feeds: Feeds
    used_targets: UsedTargets

    async def admit(self, requester: Requester, shown: BaseView, view_args: dict[str, Any]) -> AdmittedView:
        """The screen sends all its view arguments, and a view takes those that its tool has.

        A value such as `a,b` or `a*` means several targets.
        """
        gate, limiter = self.gate, Limiter(MOST_ADMITTING)
        admitted: dict[object, tuple[View, Admission]] = {}
        absent: list[CockpitError] = []
        refused: list[CockpitError] = []
        if isinstance(shown, CombinedView):  # it covers every target of the workspace
            view_args = {key: value for key, value in view_args.items() if key == "workspace"} | shown.args

        async def admit_one(view: View, args: dict[str, Any]) -> Admission | CockpitError:
            try:
                async with limiter.turn():
                    return await gate.admit_view(requester, view.tool, args)
            except CockpitError as error:
                return error

        for view in self.feeds.members(shown):
            tool = gate.catalogue.get(view.tool)
            if tool is None:  # a package's tools wait while the user's own have an error
                absent.append(
                    Refusal(ErrorCode.UNAVAILABLE, f"The tool {view.tool} is not loaded. Run `cockpit check`.")
                )
                continue
            given = (view_args | view.args).items()
            tool_args = {key: value for key, value in given if key in parameters(tool.arguments) and value is not None}
            several = any(_names_several(tool_args.get(name)) for name in tool.target.arguments)
            if view is shown and not view.all_targets and not several:
                return AdmittedView([(view, await gate.admit_view(requester, view.tool, tool_args))], [], merged=False)
            per_target = await self.args_for_each_target(requester, tool, tool_args, absent)
            for outcome in await asyncio.gather(*(admit_one(view, each) for each in per_target)):
                if isinstance(outcome, CockpitError):
                    refused.append(outcome)
                else:
                    admitted.setdefault((view.name, outcome.target.key), (view, outcome))
        unseen = [error.text for error in refused]
        if not admitted:
            texts = dict.fromkeys(unseen or [error.text for error in absent])
            unclear = {error.code for error in refused} == {ErrorCode.AMBIGUOUS}  # the screen then asks for them all
            code = ErrorCode.AMBIGUOUS if unclear else ErrorCode.UNAVAILABLE
            raise Refusal(code, " ".join(list(texts)[:4]) or "Nothing in scope matches that.")
        return AdmittedView(list(admitted.values()), unseen, merged=True)

    async def args_for_each_target(
        self,
        requester: Requester,
        tool: Tool,
        tool_args: dict[str, Any],
        absent: list[CockpitError],
        wanted: Callable[[Target, Tool], bool] = lambda target, tool: True,
    ) -> list[dict[str, Any]]:
        per_target = []

        def targets_in(workspace: Workspace) -> list[Target]:
            return [each for each in tool.target.each(workspace, requester.environment) if wanted(each, tool)]

        for workspace in workspaces_for(await self.gate.config(), requester, tool_args.get("workspace")):
            if workspace.domains is not None and tool.domain not in workspace.domains:
                continue
            try:
                targets = await in_thread(targets_in, workspace)
            except CockpitError as error:
                absent.append(error)
                continue
            for explicit in (target.explicit_args for target in targets):
                pairs = ((value, tool_args.get(name, value)) for name, value in explicit.items())
                if all(value == asked or matches(asked.split(","), value) for value, asked in pairs):
                    here = [tool_args | {"workspace": workspace.name} | explicit]
                    for name in (tool_args.keys() & tool.target.arguments) - explicit.keys():
                        here = [each | {name: value} for each in here for value in each[name].split(",")]
                    per_target += here
        return per_target


def _names_several(value: object) -> bool:
    return isinstance(value, str) and ("," in value or "*" in value)


def view_target(admissions: list[Admission]) -> ViewTarget:
    """What all the view's targets have in common."""
    first, *others = targets = [admission.target for admission in admissions]
    flags = {
        flag: guard.name for each in admissions for guard in reversed(each.governing_workspaces) for flag in guard.flags
    }
    common = {
        name: value
        for name, value in first.explicit_args.items()
        if all(other.explicit_args.get(name) == value for other in others)
    }
    workspace = first.workspace.name if all(each.workspace is first.workspace for each in targets) else ""
    production = [each.target for each in admissions if _is_production(each)]
    places = _places([*production, *targets])
    labels = {target.label for target in targets}
    label = first.label if len(labels) == 1 else places_text(places, _LABEL_WIDTH)
    shared = common | ({"workspace": workspace} if workspace else {})  # a row need not name these
    parts = [
        *(each.full_args for each in production),
        *(part for each in admissions for part in _protected_parts(each)),
    ]
    flagged = {ascii(part): {key: value for key, value in part.items() if key not in shared} for part in parts}
    return ViewTarget(
        workspace,
        common,
        label,
        flags,
        several=len(targets) > 1,
        places=places if len(labels) > 1 else {},
        production=len(production) == len(targets) or list(flagged.values()),
    )


def _is_production(admission: Admission) -> bool:
    target = admission.target
    return bool(admission.protected_by) or named_production(target.full_args | {"account_name": target.account_name})


def _protected_parts(admission: Admission) -> list[dict[str, str]]:
    """What protected workspaces name within a target that is wider than they are."""
    target = admission.target
    guards = (each for each in admission.config.workspaces.values() if each.protected and target.wider_than(each))
    return [target.full_args | part for each in guards if target.named_by(each) for part in target.parts_in(each)]


def _places(targets: list[Target]) -> dict[str, list[str]]:
    """Their names under their nouns, such as `east,west/shop` under `context`. An engine counts as its host."""
    found: dict[str, dict[str, dict[str, None]]] = {}
    inner_nouns = {}
    for target in targets:
        noun, *inner = target.arguments or ("place",)
        name = target.explicit_args.get(noun, target.label)
        within = found.setdefault(noun, {}).setdefault(name, {})
        if inner and inner[0] in target.explicit_args:
            within[target.explicit_args[inner[0]]], inner_nouns[noun] = None, inner[0]

    def listed(noun: str, names: dict[str, dict[str, None]]) -> list[str]:
        inner = [
            pluralize(len(each), inner_nouns[noun]) if len(each) > _MOST_NAMED else ",".join(each)
            for each in names.values()
        ]
        short = list(short_names(names).values())
        if len(set(inner)) == 1 and inner[0] and len(short) <= _MOST_NAMED:
            return [f"{','.join(short)}/{inner[0]}"]
        return [f"{name}/{within}" if within else name for name, within in zip(short, inner, strict=True)]

    return {noun: listed(noun, names) for noun, names in found.items()}
