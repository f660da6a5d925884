"""What a view is: a live source of rows, the read tool whose scope applies to it, and the keys on its rows."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cockpit.framework.feed import Feed
from cockpit.framework.problem import Cause, Problem, Ref
from cockpit.framework.target import Target
from cockpit.protocol.views import Action, Cell, Column, Row

Cells = dict[str, Cell]  # a row's cells, by the names of their columns


def failing_row(row: Row, ref: Ref, symptom: str, **known: Any) -> Problem:
    """The problem that a row stands for where no rule knows its cause. `known` sets further fields of it."""
    usual: dict[str, Any] = {
        "key": row.key,
        "kind": f"{ref.kind.lower()}-failing",
        "severity": "error",
        "summary": f"{ref}: {symptom or 'failing'}",
        "cause": Cause(symptom or f"{ref} is failing.", ref, certainty="unknown"),
        "affected": [ref],
        "evidence": [line for line in row.detail.splitlines() if line != symptom],
        "row_identity": row.identity,
    }
    return Problem(**usual | known)


@dataclass(frozen=True, kw_only=True)
class BaseView:
    name: str
    aliases: Sequence[str]
    order: int  # its place among the others on screen
    title: str = ""  # if its name does not make a good title
    args: dict[str, Any] = field(default_factory=dict)  # for its tool, and for those on its rows
    listed: bool = True  # the arrow keys step through listed views; others open by name or from a row
    internal: bool = False  # it can be opened only from a row of another view
    connects: bool = True  # if so, opening it counts as using its targets
    empty: str = ""  # what to say when it has no rows
    actions: Sequence[Action] = ()
    sort: str = "NAME"
    descending: bool = False

    def is_called(self, word: str) -> bool:
        """Whether the word opens it."""
        return not self.internal and word.lower() in (self.name, *self.aliases)


@dataclass(frozen=True, kw_only=True)
class View(BaseView):
    tool: str
    source: Callable[[Any, Feed], Awaitable[None]]  # fills a feed from a target, until cancelled
    polled: bool = False  # a polled view stops as soon as nobody looks
    all_targets: bool = False  # it shows every target in scope at once, unless one is named
    explain: str | None = None  # the view whose rows' `detail` goes under a failing row
    instances: bool = False  # its rows are cloud machines, which the instances view shows too
    # For a view with no source of problems: the problem that a `bad` or `busy` row stands for, or None if it is none.
    problem: Callable[[Any, Row, Cells], Problem | None] | None = None


@dataclass(frozen=True, kw_only=True)
class SpanningView(BaseView):
    """The live form of find_problems or find_changes. Its rows come from every domain's sources."""

    tool: str


@dataclass(frozen=True, kw_only=True)
class CombinedView(BaseView):
    """The rows of several views, each over all of its targets, in one table. A row keeps its own view's keys."""

    includes: Callable[[View], bool]  # picks its members from all the views
    columns: Sequence[Column] = ()  # a member's cells go to the columns of the same name
    reshape: Callable[[View, Target, list[Column], Row], Row | None] | None = None  # or this places them, or drops it
