"""What the palette offers, and how it ranks it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from cockpit.presentation.tool_search import search
from cockpit.protocol import wire
from cockpit.protocol.records import ToolInfo
from cockpit.protocol.runbooks import GetRunbooks, RunbookInfo
from cockpit.protocol.views import ViewInfo
from cockpit.ui.base import BaseApp
from cockpit.ui.dialogs.palette import Command
from cockpit.ui.kinds import kind_called, learn_kinds
from cockpit.ui.main_screen import MainScreen
from cockpit.ui.styler import risk_word
from cockpit.ui.view_search import DescribedView, described_views
from cockpit.util.errors import CockpitError

_SPELLINGS = {"context": "ctx", "contexts": "ctx", "namespace": "ns", "workspace": "ws", "workspaces": "ws"}
_UNAVAILABLE = "unavailable"
_NARROWINGS = {"namespace": "in namespace", "context": "on", "selector": "with", "query": "matching"}


def _narrowing(word: str) -> tuple[str, str]:
    if key := {"/": "query", "@": "context"}.get(word[0]):
        return key, word[1:]
    return "selector" if "=" in word else "namespace", word


def _also(names: Sequence[str]) -> str:
    return f"also :{' :'.join(names)}" if names else ""


class Commands:
    def __init__(self, app: BaseApp, main: MainScreen, app_commands: Callable[[], list[Command]]) -> None:
        self._app, self._main, self._app_commands = app, main, app_commands
        self._contexts: list[str] = []
        self._runbooks: list[RunbookInfo] = []

    @property
    def _views(self) -> list[DescribedView]:
        views = sorted(self._app.model.views.values(), key=lambda view: not view.available)
        return described_views([view for view in views if not view.internal], self._app.model.tools)

    async def load(self) -> None:
        with suppress(CockpitError):
            self._contexts = await self._app.client.ask(wire.GetChoices("context"))
            self._runbooks = await self._app.client.ask(GetRunbooks())
        await learn_kinds(self._app.model)

    def find(self, query: str) -> list[Command]:
        first, _, rest = query.partition(" ")
        wanted = f"{_SPELLINGS.get(first, first)} {rest}".strip().lower()
        tools = self._app.model.tools.values()

        def rank(command: Command) -> int | None:
            name = command.name.lower()
            tests = (wanted in (name, *command.aliases), name.startswith(wanted), wanted in name)
            return tests.index(True) if any(tests) else None

        ranked = [
            (place, each) for each in (*self._places(), *map(self._tool, tools)) if (place := rank(each)) is not None
        ]
        ranked.sort(key=lambda pair: pair[0])
        exact, found = ([each for place, each in ranked if (place == 0) == is_exact] for is_exact in (True, False))
        names = {each.name for _, each in ranked}
        described: list[DescribedView | ToolInfo] = [*self._views, *tools]
        by_task = [
            self._tool(each) if isinstance(each, ToolInfo) else self._view(each.view)
            for each in search(described, query)
            if each.name not in names
        ]
        typed_out = self._typed_out(_SPELLINGS.get(first, first), rest.strip())
        guessed = self._guessed_kind(first, rest.strip())
        best_tool = next((each.name for each in by_task if each.name in self._app.model.tools), None)
        names_a_kind = best_tool == "k8s_get"  # its keywords are kinds
        rest_of_them = found + typed_out + (guessed + by_task if names_a_kind else by_task + guessed)
        return exact + sorted(rest_of_them, key=lambda each: each.kind == _UNAVAILABLE)

    def _places(self) -> list[Command]:
        app, main = self._app, self._main
        workspaces = app.model.state.workspaces if app.model.state else {}
        return [
            *(Command(name, "saved view", "", partial(main.open_view, name)) for name in app.model.personal.views),
            *(self._view(each.view) for each in self._views),
            *(
                Command(name, "kind", _also(others[1:]), partial(main.open_view, name), others)
                for name, others in app.model.kinds.items()
                if name not in app.model.views
            ),
            *(Command(name, "pane", "", partial(main.action_show, name)) for name in main.panes),
            *(
                Command(f"ws {name}", "workspace", ", ".join(flags), partial(main.open_view, workspace=name))
                for name, flags in workspaces.items()
            ),
            *(
                Command(f"ctx {name}", "context", "", partial(main.open_cluster_view, context=name))
                for name in self._contexts
            ),
            *self._app_commands(),
            *(Command(it.name, "runbook", it.summary, partial(self._run, it.name)) for it in self._runbooks),
        ]

    def _typed_out(self, verb: str, name: str) -> list[Command]:
        """`:ns shop`, `:pods shop` and `:ctx prod` need no list to pick from."""
        main = self._main
        if name and verb == "ctx" and name not in self._contexts:
            context = "*" if name == "all" else name
            return [
                Command(
                    f"ctx {name}",
                    "context",
                    "a,b or a* shows several",
                    partial(main.open_cluster_view, context=context),
                )
            ]
        if name and verb == "ns":
            return [
                Command(f"ns {name}", "namespace", "a,b shows several", partial(main.open_cluster_view, namespace=name))
            ]
        return self._narrowed_view(verb, name.split())

    def _narrowed_view(self, verb: str, words: list[str]) -> list[Command]:
        """As in k9s, a view's name may be followed by a namespace, `@context`, `app=web` and `/filter`."""
        find_view = self._main.inventory.find_view
        if view := find_view(" ".join([verb, *words[:1]])):  # such as `xray svc`
            words = words[1:]
        view = view or find_view(verb)
        name = view.name if view and "namespace" in view.takes else kind_called(self._app.model, verb)
        args = dict(map(_narrowing, words))
        if not name or not words or len(args) < len(words):
            return []
        about = ", ".join(f"{_NARROWINGS[key]} {value}" for key, value in args.items())
        return [Command(" ".join([name, *words]), "view", about, partial(self._main.open_view, name, **args))]

    def _guessed_kind(self, word: str, rest: str) -> list[Command]:
        if rest or not word or not self._contexts or self._app.model.kinds:
            return []
        return [Command(word, "kind", "look for a Kubernetes kind of that name", partial(self._main.open_view, word))]

    def _run(self, runbook: str) -> None:
        from cockpit.ui.dialogs.runbook import open_runbook

        open_runbook(self._app, {"name": runbook})

    def _view(self, view: ViewInfo) -> Command:
        kind, opens = "view" if view.available else _UNAVAILABLE, partial(self._main.open_view, view.name)
        return Command(view.name, kind, _also(view.aliases), opens, tuple(view.aliases))

    def _tool(self, tool: ToolInfo) -> Command:
        kind = risk_word(tool.risk) if tool.offered else _UNAVAILABLE
        return Command(tool.name, kind, tool.summary, partial(self._main.open_form, tool))
