"""What a view is: a live source of rows, the read tool whose limits it keeps to, and the keys on its rows."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from cockpit.inventory.feed import Feed
from cockpit.records import Action


@dataclass(frozen=True, kw_only=True)
class View:
    name: str
    aliases: Sequence[str]
    order: int  # its place among the others on screen
    tool: str
    source: Callable[[Any, Feed], Awaitable[None]]  # fills a feed from a target, until cancelled
    actions: Sequence[Action] = ()
    sort: str = "NAME"
    descending: bool = False
    polled: bool = False  # so it stops as soon as nobody looks
