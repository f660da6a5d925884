"""The feeds that are running. One starts when someone looks, and lingers so that coming back is instant."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Hashable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from cockpit.domains.registry import packages, shipped
from cockpit.framework.feed import BaseFeed, Feed
from cockpit.framework.limiter import Limiter
from cockpit.framework.target import Target
from cockpit.framework.view import BaseView, CombinedView, View
from cockpit.protocol.records import Record
from cockpit.protocol.wire import RowsChanged
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, suggestion

F = TypeVar("F", bound=BaseFeed[Any])

_LINGER_SECONDS = 120
_MOST_LINGERING = 32


def all_views() -> dict[str, BaseView]:
    views = [*shipped(BaseView), *(view for package in packages()[0] for view in package.declared(View))]
    return {view.name: view for view in sorted(views, key=lambda view: view.order)}


def members(shown: BaseView, views: dict[str, BaseView]) -> list[View]:
    if isinstance(shown, CombinedView):
        return [view for view in views.values() if isinstance(view, View) and shown.includes(view)]
    return [shown] if isinstance(shown, View) else []


@dataclass
class _Running:
    target: Target
    feed: BaseFeed[Any]
    task: asyncio.Future[None]
    ending: asyncio.TimerHandle | None = None  # set while it lingers


class Feeds:
    def __init__(self, views: dict[str, BaseView]) -> None:
        self.views = views
        self._running: dict[Hashable, _Running] = {}
        self._lingering: dict[Hashable, None] = {}  # those that hold a watch open, oldest first

    def view(self, name: str) -> BaseView:
        if name not in self.views:
            raise CockpitError(ErrorCode.USAGE, f"There is no view {name!r}.{suggestion(name, self.views)}")
        return self.views[name]

    def members(self, shown: BaseView) -> list[View]:
        return members(shown, self.views)

    async def updates(
        self, view: View, target: Target, args: Any, limiter: Limiter
    ) -> AsyncGenerator[RowsChanged, None]:
        """`args` are those of the view's tool."""
        linger = 0 if view.polled else _LINGER_SECONDS
        with self.shared(
            target, args, limiter, view.name, Feed, view.source, linger=linger, even_loading=False
        ) as feed:
            async with aclosing(feed.updates()) as updates:
                async for update in updates:
                    yield update

    @contextmanager
    def shared(
        self,
        target: Target,
        args: Any,
        limiter: Limiter,
        name: Hashable,
        kind: type[F],
        fill: Callable[[Any, F], Awaitable[None]],
        *,
        linger: float,
        polled: bool = False,
        even_loading: bool = True,
    ) -> Iterator[F]:
        """The feed of that name, started if need be. Unless it has failed, it lingers after its last reader.

        With `even_loading` it does so before it has loaded too, so that a call that gave up on it need not start over.
        """
        key = (name, repr(target.workspace), target.key, repr(args.own(target.arguments)))
        if key in self._running and self._running[key].ending and self._running[key].feed.failed:
            self._end(key)  # it failed with nobody looking, and so was not tried again
        if key not in self._running:
            feed = kind(target.environment.backends.redactor, args, limiter, target.server_key)
            self._running[key] = _Running(target, feed, asyncio.ensure_future(fill(target, feed)))
        running = self._running[key]
        running.feed.limiter = limiter
        self._stop_lingering(key)
        try:
            yield cast(F, running.feed)
        finally:
            if self._running.get(key) is running and not running.feed.watched:
                if linger and (running.feed.live or (even_loading and not running.feed.failed)):
                    self._linger(key, linger, polled=polled)
                else:
                    self._end(key)

    def call_changed(self, record: Record) -> None:
        """A change is likely to show soon in what is polled from the same place."""
        if record.target and record.risk and record.risk.changes and record.status != "pending":
            for running in self._running.values():
                if running.target.explicit_args.items() <= record.target.items():
                    running.feed.request_refresh()

    def close(self) -> None:
        for key in list(self._running):
            self._end(key)

    def _linger(self, key: Hashable, seconds: float, *, polled: bool) -> None:
        self._running[key].ending = asyncio.get_running_loop().call_later(seconds, self._end, key)
        if not polled:
            self._lingering[key] = None
        if len(self._lingering) > _MOST_LINGERING:
            self._end(next(iter(self._lingering)))

    def _stop_lingering(self, key: Hashable) -> None:
        self._lingering.pop(key, None)
        if (running := self._running.get(key)) and running.ending:
            running.ending.cancel()
            running.ending = None

    def _end(self, key: Hashable) -> None:
        self._stop_lingering(key)
        if running := self._running.pop(key, None):
            running.task.cancel()
