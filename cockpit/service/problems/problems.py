"""What the service keeps for problems and changes: their sources, the snoozes, and the ids that it has given out."""

import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from cockpit.domains.registry import packages, shipped
from cockpit.framework.change import ChangeSource
from cockpit.framework.problem import ProblemSource, Ref, Severity
from cockpit.framework.view import View
from cockpit.gate.requester import Requester
from cockpit.protocol.records import Record
from cockpit.service.problems.found import Found
from cockpit.service.problems.history import History
from cockpit.service.problems.places import Places, admit
from cockpit.service.problems.query import Query
from cockpit.service.problems.snoozes import Snoozes
from cockpit.service.problems.survey import RowSource, Survey
from cockpit.service.view_targets import ViewTargets
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.text import epoch

_MOST_REMEMBERED = 10_000
_MOST_OBJECTS = 30
_REMEMBERED_SECONDS = 900  # for how long a person may be acting on what they read


class Reported(NamedTuple):
    """What is kept of a problem that somebody was told of, so that they can name it by its id."""

    summary: str
    severity: Severity
    query: Query  # for whatever is wrong with its object
    kind: str
    objects: Sequence[Ref]  # its cause first
    told: tuple[float, float]  # when first, and when last

    def nearness(self, call: Record) -> tuple[bool, float] | None:
        """How well it fits as what a change was meant to mend. None if it was not known then, or is elsewhere."""
        at, target, (first, last) = epoch(call.requested_at), call.target or {}, self.told
        elsewhere = any(target.get(key) != value for key, value in self.query.where.items() if key != "namespace")
        if elsewhere or not int(first) <= at <= last + _REMEMBERED_SECONDS:  # a record has whole seconds
            return None
        name, namespace = target.get("name", "").removesuffix(".service"), target.get("namespace", "")
        hits = [ref.name.removesuffix(".service") == name and ref.namespace in ("", namespace) for ref in self.objects]
        return (hits[0], min(last, at)) if any(hits) else None


class Inquiry(NamedTuple):
    places: Places[ProblemSource]
    survey: Survey
    history: History


class Problems:
    def __init__(self, folder: Path, targets: ViewTargets) -> None:
        self.snoozes = Snoozes(folder)
        self._targets = targets
        self._reported: dict[tuple[str, str], Reported] = {}  # by workspace and id

    @cached_property
    def sources(self) -> list[ProblemSource]:
        return [*shipped(ProblemSource), *(it for each in packages()[0] for it in each.declared(ProblemSource))]

    @cached_property
    def change_sources(self) -> list[ChangeSource]:
        return [*shipped(ChangeSource), *(it for each in packages()[0] for it in each.declared(ChangeSource))]

    def all_sources(self) -> list[ProblemSource]:
        views = self._targets.feeds.views.values()
        return [*self.sources, *(RowSource.of(each) for each in views if isinstance(each, View) and each.problem)]

    @asynccontextmanager
    async def inquiry(self, requester: Requester, query: Query) -> AsyncIterator[Inquiry]:
        places = await admit(self._targets, requester, self.all_sources(), query)
        places.require_some(query)
        with Survey.of(self._targets.feeds, places.admitted, query) as survey:
            changing = await admit(self._targets, requester, self.change_sources, query)
            with History.of(self._targets.feeds, changing.admitted) as history:
                yield Inquiry(places, survey, history)

    @asynccontextmanager
    async def history(self, requester: Requester, query: Query) -> AsyncIterator[tuple[Places[ChangeSource], History]]:
        places = await admit(self._targets, requester, self.change_sources, query)
        places.require_some(query)
        with History.of(self._targets.feeds, [each for each in places.admitted if each.asked]) as history:
            yield places, history

    def remember(self, problems: Iterable[Found]) -> None:
        now = time.time()
        for found in problems:
            target = found.place.target
            query = Query(target.workspace.name, target.explicit_args, source=found.place.source.name, ref=found.lead)
            problem, before = found.problem, self._reported.pop(key := (target.workspace.name, found.id), None)
            told = before.told[0] if before and before.kind == problem.kind else now, now
            objects = (problem.cause.object, *problem.affected[:_MOST_OBJECTS])
            self._reported[key] = Reported(found.headline, problem.severity, query, problem.kind, objects, told)
        for key in list(islice(self._reported, max(0, len(self._reported) - _MOST_REMEMBERED))):
            del self._reported[key]

    def kind_mended_by(self, call: Record) -> str | None:
        """The kind of the problem that was being shown about a change's object when the change was asked for."""
        known = (each for (workspace, _), each in self._reported.items() if workspace == call.workspace)
        near = [(nearness, each.kind) for each in known if (nearness := each.nearness(call))]
        return max(near)[1] if near else None

    def reported(self, problem: str, workspaces: Iterable[str]) -> Reported:
        for workspace in workspaces:
            if known := self._reported.get((workspace, problem)):
                return known
        raise CockpitError(ErrorCode.NOT_FOUND, f"No problem has the id {problem}. Get its id from find_problems.")
