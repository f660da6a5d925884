"""Showing a Kubernetes view before the other domains are imported, which takes a third of the service's start.

Until they are, the service answers only the few requests that draw that view. All others wait.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, NamedTuple

from cockpit.config.home import Home
from cockpit.domains.registry import declared_by, packages
from cockpit.framework.catalogue import Catalogue
from cockpit.framework.tool import Tool
from cockpit.framework.view import BaseView, View
from cockpit.gate.config_check import load_against
from cockpit.gate.custom_tools import tool_files
from cockpit.protocol.wire import GetViews, Hello, Request, Watch, WatchView
from cockpit.util.errors import CockpitError
from cockpit.util.threads import in_thread

_FIRST = "kubernetes"
_LATEST_SECONDS = 1


class FirstDomain(NamedTuple):
    catalogue: Catalogue
    views: dict[str, BaseView]


def first_domain(home: Home, view: str) -> FirstDomain | None:
    """None if the view is another domain's, or if the user's config or own tools can be checked only against all."""
    views: dict[str, BaseView] = {each.name: each for each in declared_by(_FIRST, View)}
    if not any(each.is_called(view) for each in views.values()) or tool_files(home) or any(packages()):
        return None
    with suppress(CockpitError):
        load_against(home, catalogue := Catalogue(declared_by(_FIRST, Tool)))
        return FirstDomain(catalogue, views)
    return None


class LateDomains:
    def __init__(self, first: FirstDomain | None) -> None:
        self._views = first.views if first else {}
        self._wanted, self._loaded = asyncio.Event(), asyncio.Event()
        if first is None:
            self._loaded.set()

    async def load(self, add_them: Callable[[], Awaitable[None]]) -> None:
        """The imports would slow the first rows. So they wait until the screen, having those, asks for every view."""
        if not self._loaded.is_set():
            await in_thread(import_module, "urllib3")  # the view needs it in a moment
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _LATEST_SECONDS)
            await add_them()
            self._loaded.set()

    async def ready_for(self, request: Request[Any]) -> None:
        match request:
            case Watch() | Hello(program="screen"):
                return
            case GetViews(only=str(name)) | WatchView(view=name) if self._has_view(name):
                return
            case GetViews() | Hello():
                self._wanted.set()
        await self._loaded.wait()

    def _has_view(self, name: str) -> bool:
        return any(each.is_called(name) for each in self._views.values())
