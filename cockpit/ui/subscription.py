"""Keeping a table current from one of the service's views."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from cockpit.client.client import Disconnected
from cockpit.protocol import wire
from cockpit.ui.model import Model
from cockpit.ui.widgets.table import Table
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Offer


class ViewSubscription:
    def __init__(self, model: Model, table: Table, on_change: Callable[[], object]) -> None:
        self.view_target: wire.ViewTarget | None = None
        self.state: wire.FeedState = "loading"
        self.message = ""
        self.as_of: float | None = None
        self.offers: list[Offer] = []
        self.answered = asyncio.Event()  # some rows have come, or the news that there are none
        self._model, self._table, self._on_change = model, table, on_change
        self._unconfirmed: set[str] = set()  # rows of an earlier watch, which stay until the new one has listed all

    async def follow(self, view: str, view_args: dict[str, Any]) -> None:
        while True:
            await self._model.connected.wait()
            try:
                await self._watch(view, view_args)  # this returns when the config changes
            except CockpitError as error:
                lost = isinstance(error, Disconnected) and self._table.rows.all
                if not lost:
                    self._table.replace([])
                self.state, self.message = "stale" if lost else "failed", error.text
                self.as_of = (self.as_of or time.time()) if lost else None
                self._on_change()
                await asyncio.sleep(1)

    async def _watch(self, view: str, view_args: dict[str, Any]) -> None:
        """If the arguments are ambiguous, use the first choice that works. A call would have to say which."""
        workspaces = [] if "workspace" in view_args or not self._model.state else list(self._model.state.workspaces)
        spans = [{}] if "namespace" in view_args else [{}, {"all_namespaces": True}]
        guesses = [where | span for where in [{}, *({"workspace": name} for name in workspaces)] for span in spans]
        if self.view_target and "context" in self.view_target.target:  # a reconnection keeps the cluster that was shown
            view_args = {"context": self.view_target.target["context"]} | view_args
        first = None
        for guess in guesses:
            try:
                return await self._model.client.ask(wire.WatchView(view, view_args | guess), self._apply)
            except CockpitError as error:
                if isinstance(error, Disconnected) or (first is None and error.code != ErrorCode.AMBIGUOUS):
                    raise
                first = first or error
        assert first is not None
        raise first

    def _apply(self, update: wire.Update) -> None:
        table = self._table
        if isinstance(update, wire.ViewTarget):
            self.view_target, self._unconfirmed = update, set(table.rows.all)
        elif isinstance(update, wire.RowsChanged):
            settling, before = self.state == "loading", self._condition()
            self.state, self.message = update.state, update.message
            self.as_of, self.offers = update.as_of, update.offers
            if update.columns:
                table.set_columns(update.columns)
            table.apply(update.changed, self._gone(update))
            if settling and (update.changed or update.state != "loading"):
                self.answered.set()
                table.cockpit.draw_soon()
            if settling and not table.touched and table.rows.index:
                table.select(0)
            if update.state != "loading" and not self._model.rows_shown.is_set():
                table.call_after_refresh(self._model.rows_shown.set)
            if self._condition() == before:
                return  # the table reports its own changes
        self._on_change()

    def _gone(self, update: wire.RowsChanged) -> list[str]:
        if self._unconfirmed:
            self._unconfirmed.difference_update(row.key for row in update.changed)
        if update.state == "loading":
            return update.removed
        gone, self._unconfirmed = [*self._unconfirmed.union(update.removed)], set()
        return gone

    def _condition(self) -> object:
        return self.state, self.message, self.as_of, self.offers
