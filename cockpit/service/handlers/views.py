"""Live views, and the names that a form offers."""

import asyncio
from contextlib import aclosing, suppress
from typing import Any

from cockpit import wire
from cockpit.catalogue.arguments import parameters
from cockpit.errors import CockpitError
from cockpit.gate.admission import Admission, workspaces_for
from cockpit.inventory.view import View
from cockpit.records import ViewInfo
from cockpit.service.routing import Exchange, handles
from cockpit.threads import in_thread

_CHOICES_SECONDS = 5


async def _admit(exchange: Exchange, view: View, args: dict[str, Any]) -> Admission:
    """The screen sends its whole aim; a view takes the parts that it has."""
    gate = exchange.service.gate
    tool = gate.catalogue.get(view.tool)
    taken = {key: value for key, value in args.items() if tool and key in parameters(tool.arguments)}
    return await gate.admit_view(exchange.requester, view.tool, taken)


@handles
async def get_views(exchange: Exchange, request: wire.GetViews) -> list[ViewInfo]:
    tools = {tool.name: tool for tool in await exchange.service.gate.tools(exchange.requester, request.workspace)}
    return [
        ViewInfo(
            name=view.name,
            aliases=list(view.aliases),
            actions=list(view.actions),
            sort=view.sort,
            descending=view.descending,
            available=tools[view.tool].offered,
        )
        for view in exchange.service.feeds.views.values()
    ]


@handles
async def watch_view(exchange: Exchange, request: wire.WatchView) -> None:
    service, changed = exchange.service, asyncio.Event()
    view = service.feeds.view(request.view)
    admission = await _admit(exchange, view, request.args)
    target = admission.target
    flags = {flag: workspace.name for workspace in reversed(admission.guardians) for flag in workspace.flags}
    await exchange.tell(wire.Aimed(target.workspace.name, target.explicit, target.label, flags))

    async def tell_rows() -> None:
        async with aclosing(service.feeds.updates(view, admission.target)) as updates:
            async for update in updates:
                await exchange.tell(update)

    telling = asyncio.create_task(tell_rows())
    service.state_watchers.add(changed)
    try:
        while service.config.good == admission.config:  # under another config it must be admitted afresh
            await changed.wait()
            changed.clear()
    finally:
        telling.cancel()
        service.state_watchers.discard(changed)


@handles
async def get_choices(exchange: Exchange, request: wire.GetChoices) -> list[str]:
    exchange.requester.require_operator("list names")
    service, source = exchange.service, request.source
    config = await service.config.current()
    if source == "workspace":
        return list(config.workspaces)
    workspaces = workspaces_for(config, exchange.requester, request.args.get("workspace"))
    if source == "path":
        return [root for workspace in workspaces for root in workspace.allowed_paths or ()]
    if source in service.feeds.views:
        return await _row_names(exchange, service.feeds.view(source), request.args)
    names: dict[str, None] = {}
    for kind in {tool.target for tool in service.gate.catalogue if source in tool.target.arguments}:
        for workspace in workspaces:
            with suppress(CockpitError):
                targets = await in_thread(kind.each, workspace, exchange.requester.environment)
                names |= dict.fromkeys(target.explicit[source] for target in targets)
    return list(names)


async def _row_names(exchange: Exchange, view: View, args: dict[str, Any]) -> list[str]:
    """Each row's own argument, and after a tab its name where that differs."""
    target = (await _admit(exchange, view, args)).target
    names: dict[str, str] = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(_CHOICES_SECONDS), aclosing(exchange.service.feeds.updates(view, target)) as updates:
            async for update in updates:
                names |= {str(next(iter(row.args.values()))): row.name for row in update.changed}
                if update.state != "loading":
                    break
    return [
        value if value == name else f"{value}\t{name}"
        for value, name in sorted(names.items(), key=lambda each: each[1])
    ]
