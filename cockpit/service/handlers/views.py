"""Live views, and the names that a form offers."""

import asyncio
from collections.abc import Coroutine
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from cockpit.config.model import Config
from cockpit.framework.catalogue import Catalogue
from cockpit.framework.limiter import Limiter
from cockpit.framework.merged_feed import MemberFeed, MergedFeed
from cockpit.framework.runbooks.library import Library
from cockpit.framework.view import BaseView, SpanningView, View
from cockpit.gate.admission import workspaces_for
from cockpit.gate.tool_list import offered_names
from cockpit.protocol import wire
from cockpit.protocol.runbooks import GetRunbooks, RunbookInfo
from cockpit.protocol.views import Row, ViewInfo
from cockpit.service.feeds import Feeds
from cockpit.service.incidents import view as incidents_view
from cockpit.service.incidents.incidents import Incidents
from cockpit.service.live_config import LiveConfig
from cockpit.service.problems import live
from cockpit.service.problems.problems import Problems
from cockpit.service.router import RequestContext
from cockpit.service.view_targets import ViewTargets, view_target
from cockpit.util.errors import CockpitError
from cockpit.util.threads import in_thread
from cockpit.util.watchers import Watchers

_CHOICES_SECONDS = 5


@dataclass
class ViewHandlers:
    feeds: Feeds
    view_targets: ViewTargets
    problems: Problems
    incidents: Incidents
    catalogue: Catalogue
    config: LiveConfig
    state_watchers: Watchers

    async def get_views(self, context: RequestContext, request: wire.GetViews) -> list[ViewInfo]:
        requester = context.requester
        views = {name: it for name, it in self.feeds.views.items() if not request.only or it.is_called(request.only)}
        reads = {name: self._tools_of(view) for name, view in views.items()}
        wanted = {tool for names in reads.values() for tool in names}
        tools = {tool.name: tool for tool in self.catalogue if tool.name in wanted}
        config = await self.config.current()
        usable = await in_thread(offered_names, tools.values(), config, requester, request.workspace)
        offered = {name for name, its in reads.items() if usable.intersection(its)}
        return [
            ViewInfo(
                name=name,
                aliases=list(view.aliases),
                actions=list(view.actions),
                sort=view.sort,
                descending=view.descending,
                available=name in offered or name == incidents_view.NAME,
                listed=view.listed and (name in offered or name != incidents_view.NAME),
                internal=view.internal,
                empty=view.empty,
                explain=view.explain if isinstance(view, View) else None,
                title=view.title,
                reads=reads[name],
                args=view.args if isinstance(view, View) else {},
                takes=list(tools[view.tool].arguments.__struct_fields__)
                if isinstance(view, View)
                else ["namespace"]
                if isinstance(view, SpanningView)
                else [],
            )
            for name, view in views.items()
            if not isinstance(view, View) or view.tool in tools  # a package's tool may have failed to load
        ]

    def _tools_of(self, view: BaseView) -> list[str]:
        """The tools as whose calls a view's rows are read."""
        if isinstance(view, SpanningView):
            sources = self.problems.change_sources if view.tool == "find_changes" else self.problems.all_sources()
            return [each.tool for each in sources]
        return [each.tool for each in self.feeds.members(view)]

    async def watch_view(self, context: RequestContext, request: wire.WatchView) -> None:
        if request.view != incidents_view.NAME:
            return await self._watch_view(context, request)
        config = await self.config.current()
        has_pagerduty = await in_thread(self._has_targets, context, config, request.view)

        async def theirs(tell: incidents_view.Tell) -> None:
            await self._watch_view(context._replace(tell=tell), request)

        rows = incidents_view.watch(self.incidents, context.requester, theirs if has_pagerduty else None, context.tell)
        return await self._while_in_force(config, rows)

    def _has_targets(self, context: RequestContext, config: Config, view: str) -> bool:
        tools = filter(None, map(self.catalogue.get, self._tools_of(self.feeds.view(view))))
        return bool(offered_names(tools, config, context.requester, None))

    async def _watch_view(self, context: RequestContext, request: wire.WatchView) -> None:
        shown = self.feeds.view(request.view)
        if isinstance(shown, SpanningView):
            config = await self.config.current()
            rows = live.watch(self.problems, shown, context.requester, config, request.args, context.tell)
            return await self._while_in_force(config, rows)
        admitted = await self.view_targets.admit(context.requester, shown, request.args)
        await context.tell(view_target([each for _, each in admitted.views]))
        if shown.connects:
            await self.view_targets.used_targets.add(each.target for _, each in admitted.views)
        limiter = Limiter()
        origins = [
            MemberFeed(view, each.target, self.feeds.updates(view, each.target, each.args, limiter))
            for view, each in admitted.views
        ]

        async def tell_rows() -> None:
            if admitted.merged:
                return await MergedFeed(shown, origins, admitted.unseen).run(context.tell)
            async with aclosing(origins[0].updates) as updates:
                async for update in updates:
                    await context.tell(update)
            return None

        return await self._while_in_force(admitted.views[0][1].config, tell_rows())

    async def _while_in_force(self, config: Config, rows: Coroutine[Any, Any, None]) -> None:
        """Under a new config the view must be admitted again."""
        telling = asyncio.create_task(rows)
        with self.state_watchers.watch() as changed:
            telling.add_done_callback(lambda _: changed.set())
            try:
                while self.config.good == config:
                    await changed.wait()
                    changed.clear()
                    if telling.done():
                        telling.result()  # otherwise a failure would leave old rows on screen as if they were live
            finally:
                telling.cancel()

    async def get_runbooks(self, context: RequestContext, request: GetRunbooks) -> list[RunbookInfo]:
        requester = context.requester
        requester.require_operator("list names")

        def masked() -> list[RunbookInfo]:
            found = msgspec.to_builtins(Library.of(requester.environment).described())
            return msgspec.convert(requester.redactor.value(found), list[RunbookInfo])

        return await in_thread(masked)

    async def get_choices(self, context: RequestContext, request: wire.GetChoices) -> list[str]:
        context.requester.require_operator("list names")
        source = request.source
        config = await self.config.current()
        if source == "workspace":
            return [each.name for each in workspaces_for(config, context.requester, None)]
        workspaces = workspaces_for(config, context.requester, request.args.get("workspace"))
        if source == "path":
            return [root for workspace in workspaces for root in workspace.allowed_paths or ()]
        if source in self.feeds.views:
            return await self._row_names(context, self.feeds.view(source), request.args)
        names: dict[str, None] = {}
        tools = (tool for tool in self.catalogue if request.args.get("tool") in (None, tool.name))
        for kind in {tool.target for tool in tools if source in tool.target.arguments}:
            for workspace in workspaces:
                with suppress(CockpitError):
                    targets = await in_thread(kind.each, workspace, context.requester.environment)
                    names |= dict.fromkeys(
                        each.explicit_args[source] for each in targets if source in each.explicit_args
                    )
        return list(names)

    async def _row_names(self, context: RequestContext, shown: BaseView, args: dict[str, Any]) -> list[str]:
        """Each row's identifying argument, followed by a tab and the row's name if that differs."""
        view, admission = (await self.view_targets.admit(context.requester, shown, args)).views[0]
        updates = self.feeds.updates(view, admission.target, admission.args, Limiter())
        names: dict[str, str] = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHOICES_SECONDS), aclosing(updates):
                async for update in updates:
                    named = (row for row in update.changed if row.name)
                    names |= {str(next(iter(row.args.values()))): _called(shown, row) for row in named}
                    if update.state != "loading":
                        break
        return [
            value if value == name else f"{value}\t{name}"
            for value, name in sorted(names.items(), key=lambda each: each[1])
        ]


def _called(view: BaseView, row: Row) -> str:
    """A kind is also known by its short names."""
    return f"{row.name} {row.cells[1]}".strip() if view.name == "kinds" else row.name
