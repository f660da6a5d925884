"""The rollouts and alerts of a stretch of time, read through the gate as ordinary calls."""

import math
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from cockpit import display, wire
from cockpit.cli.timeline import Entry
from cockpit.client.calls import see_through
from cockpit.client.client import Client
from cockpit.errors import CockpitError
from cockpit.records import Record, Status
from cockpit.text import epoch, timestamp

_FINEST_STEP = 5
_MOST_STEPS = 240


class Span(NamedTuple):
    start: float
    end: float

    def holds(self, stamp: str) -> bool:
        return int(self.start) <= epoch(stamp) <= self.end


class Reading(NamedTuple):
    client: Client
    aim: dict[str, str]
    gaps: list[str]  # what the timeline lacks

    async def __call__(self, tool: str, target: str, **args: Any) -> Record:
        where = {name: value for name, value in self.aim.items() if name in ("workspace", target)}
        request = wire.Submit(tool, args | where | {"reason": "for the timeline"}, reads_only=True, tied=True)
        record = await see_through(self.client, request)
        if record.status not in (Status.OK, Status.PARTIAL):
            raise CockpitError(record.error.code if record.error else "failed", display.outcome(record))
        if record.truncated or record.status is Status.PARTIAL:
            self.gaps.append(f"{tool} gave only a part. Export a shorter time, or see `cockpit show {record.id}`.")
        return record


async def rollouts(read: Reading, span: Span) -> list[Entry]:
    record = await read("k8s_recent_changes", "context", all_namespaces=True, since=timestamp(span.start))
    return [
        Entry(
            timestamp(epoch(change["at"])),
            "rollout",
            what=change["what"],
            target=" in ".join(filter(None, [change["object"], change["namespace"]])),
            workspace=record.workspace or "",
        )
        for change in record.result["changes"]
        if span.holds(change["at"])
    ]


async def alerts(read: Reading, span: Span) -> list[Entry]:
    """Prometheus remembers them. Alertmanager knows only those that still fire."""
    try:
        return await _from_prometheus(read, span)
    except CockpitError as error:
        try:
            found = await _from_alertmanager(read, span)
        except CockpitError:
            raise error from None
        read.gaps.append(f"Alerts that have ended are missing, since only Alertmanager answered. {error.text}")
        return found


async def _from_prometheus(read: Reading, span: Span) -> list[Entry]:
    step = max(_FINEST_STEP, math.ceil((span.end - span.start) / _MOST_STEPS))
    times = {"since": timestamp(span.start), "until": timestamp(span.end), "step": f"{step}s"}
    record = await read("prometheus_query", "connection", query='ALERTS{alertstate="firing"}', **times)
    return [entry for series in record.result["series"] for entry in _spells(series, span, step)]


def _spells(series: dict[str, Any], span: Span, step: int) -> Iterator[Entry]:
    """An alert has a point at each step while it fires, so a gap is its end."""
    if not (moments := [point[0] for point in series["points"]]):
        return
    marks = [(moments[0], "was already firing" if moments[0] <= span.start else "began to fire")]
    for before, after in pairwise(moments):
        if after - before > 1.5 * step:
            marks += [(before + step, "ended"), (after, "began to fire")]
    if moments[-1] + step <= int(span.end):
        marks.append((moments[-1] + step, "ended"))
    for at, status in marks:
        yield _alert(at, series["labels"], status)


async def _from_alertmanager(read: Reading, span: Span) -> list[Entry]:
    record = await read("alertmanager_alert_list", "connection")
    begun = ((epoch(each["starts_at"]), each["labels"]) for each in record.result["alerts"])
    return [
        _alert(max(at, span.start), labels, "was already firing" if at < span.start else "began to fire")
        for at, labels in begun
        if at <= min(span.end, time.time())
    ]


def _alert(at: float, labels: dict[str, str], status: str) -> Entry:
    rest = {name: value for name, value in labels.items() if name not in ("__name__", "alertname", "alertstate")}
    about = ", ".join(f"{name}={value}" for name, value in sorted(rest.items()))
    return Entry(timestamp(at), "alert", what=labels.get("alertname", "unnamed"), target=about, status=status)


SOURCES: dict[str, Callable[[Reading, Span], Awaitable[list[Entry]]]] = {"rollouts": rollouts, "alerts": alerts}
