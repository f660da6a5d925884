"""What a change is, and how a domain declares a source of them."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from msgspec import Struct

from cockpit.framework.problem import Ref, Source
from cockpit.util.errors import Offer


class Change(Struct, frozen=True, kw_only=True):
    """Something that was changed, whether or not through Cockpit."""

    key: str  # the same each time that it is read, and unique within its source and target
    at: float
    object: Ref
    summary: str  # one line
    by: str = ""
    diff: str = ""
    revert: Offer | None = None  # the workspace and the target's arguments are added to it
    same_as_revert: Callable[[Offer], bool] | None = None  # whether another call would do the same; never stored
    fields: Sequence[str] = ()  # the paths of what changed


class Changes(NamedTuple):
    changes: list[Change]
    gaps: list[str]  # the times and the objects of which nothing is known


@dataclass(frozen=True, kw_only=True, eq=False)
class ChangeSource(Source):
    # Takes the target, the earliest moment, and the objects that are wanted, or none for all. It may give more.
    read: Callable[[Any, float, Sequence[Ref]], Awaitable[Changes]]
    # The read tools, beyond the source's own, whose data an object's changes show.
    readers: Callable[[Ref], Sequence[str]] = lambda ref: ()
    # Records changes until cancelled. It runs while anyone looks at the target's problems or changes, and lingers.
    watch: Callable[[Any], Awaitable[None]] | None = None
