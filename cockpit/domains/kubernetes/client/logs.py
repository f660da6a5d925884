"""Reads pods' logs. A followed log is resumed by the kubelet's timestamps, so no line is lost or repeated."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, nullcontext
from typing import NamedTuple

from cockpit.domains.kubernetes.client import objects, pods
from cockpit.domains.kubernetes.client.cluster import Cluster
from cockpit.domains.kubernetes.client.kinds import PODS
from cockpit.redaction.redactor import Redactor
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.json_types import Json
from cockpit.util.text import timestamp
from cockpit.util.transport import lines_of

MOST_STREAMS = 50
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S{1,20} ")
_SECOND = len("2026-01-01T00:00:00")
_QUIET_SECONDS = 60  # A quiet log looks like a dead connection, so we reopen it after this long.
_RESUME_SECONDS = 1
_NEW_PODS_SECONDS = 2
_BACKLOG_SECONDS = 0.5
_TRANSIENT_CODES = (
    ErrorCode.UNREACHABLE,
    ErrorCode.ANSWER_LOST,
    ErrorCode.CLUSTER_ERROR,
    ErrorCode.THROTTLED,
    ErrorCode.NOT_FOUND,
)

Batches = AsyncGenerator[list[str], None]
Tell = Callable[[str], object]


class LogOptions(NamedTuple):
    tail: int | None
    since: float | None = None
    previous: bool = False
    follow: bool = False


def strip_timestamp(line: str) -> str:
    return line[stamp.end() :] if (stamp := _STAMP.match(line)) else line


def _open(cluster: Cluster, pod: Json, container: str, **query: object) -> Batches:
    path = PODS.path(pod["metadata"]["namespace"], objects.name_of(pod), "log")
    query |= {"container": container, "timestamps": True}
    source = cluster.stream(path, query, iter, silence=_QUIET_SECONDS, may_be_quiet=bool(query.get("follow")))
    return lines_of(source, opening=True)


async def last_lines(
    cluster: Cluster, pod: Json, container: str, count: int, *, previous: bool, since: float = 0
) -> list[str]:
    start = {"sinceTime": timestamp(since)} if since else {}
    batches = _open(cluster, pod, container, tailLines=count, previous=previous, limitBytes=100_000, **start)
    return [strip_timestamp(line) async for batch in batches for line in batch if _STAMP.match(line)]


class _Place:
    """Tracks how far a log has been read.

    The server can only resume from a whole second, so we remember that second's lines and skip them the next time.
    """

    def __init__(self, start: str) -> None:
        self._second = start[:_SECOND]
        self._first: str | None = None
        self._seen: Counter[int] = Counter()
        self._replayed: Counter[int] | None = None

    def rewind(self) -> str:
        self._replayed = self._seen.copy()
        return f"{self._second}Z"

    def news(self, lines: list[str]) -> list[str]:
        fresh = []
        for line in lines:
            key = hash(line)
            if stamp := _STAMP.match(line):
                if self._first is None or line[:_SECOND] > self._second:
                    self._first, self._second, self._seen = self._first or stamp[0], line[:_SECOND], Counter()
                # The line is older than the tail that was asked for.
                if self._replayed is not None and stamp[0] < self._first:
                    continue
            if self._replayed and self._replayed[key] > 0:
                self._replayed[key] -= 1
            else:
                self._seen[key] += 1
                fresh.append(line)
        return fresh


async def stamped_lines(cluster: Cluster, pod: Json, container: str, wanted: LogOptions, tell: Tell) -> Batches:
    """Yield a container's log with timestamps. Following survives lost connections and restarts, until the pod ends."""
    first: Json = {"tailLines": wanted.tail, "previous": wanted.previous, "follow": wanted.follow}
    first["sinceTime"] = None if wanted.since is None else timestamp(wanted.since)
    queries, lost, about = [first], False, pod["metadata"]
    # A container may have written for a while before its status says that it has started.
    has_started = pods.has_log(pods.statuses(pod).get(container, {}), previous=False)
    place = _Place(timestamp() if has_started else first["sinceTime"] or about["creationTimestamp"])
    endless, answered = wanted.follow and not wanted.previous, False
    while True:
        try:
            for query in queries:
                resumed = {} if query is first else {"sinceTime": place.rewind()}
                async with aclosing(_open(cluster, pod, container, **query, **resumed)) as batches:
                    async for batch in batches:
                        if lost:
                            tell("Resumed.")
                        lost, answered = False, True
                        if fresh := place.news(batch):
                            yield fresh
            if not endless or pods.finished(pod) or container in _finished_init_containers(pod):
                return
        except CockpitError as error:
            if not endless or error.code not in _TRANSIENT_CODES:
                raise
            tell(f"{error.text} Trying again.")
            # A CLUSTER_ERROR is still an answer, for example that the container has not started yet.
            lost, answered = True, answered or error.code == ErrorCode.CLUSTER_ERROR
        await asyncio.sleep(_RESUME_SECONDS)
        try:
            now = await objects.get_or_none(cluster, PODS, about["namespace"], about["name"])
        except CockpitError as error:
            tell(f"{error.text} Trying again.")
            queries, lost = [], True
            continue
        if now is None or now["metadata"]["uid"] != about["uid"]:
            return
        before, after = (pods.statuses(each).get(container, {}).get("restartCount", 0) for each in (pod, now))
        missed = [{"previous": True}] if after > before else []
        pod, queries = now, [*missed, {"follow": True}] if answered else [first]


def _container_names(pod: Json) -> list[str]:
    return [each["name"] for each in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])]


def _finished_init_containers(pod: Json) -> set[str]:
    inits = pod.get("status", {}).get("initContainerStatuses", ())
    done = {each["name"] for each in inits if each.get("state", {}).get("terminated", {}).get("exitCode") == 0}
    return done - {each["name"] for each in pods.sidecars(pod)}


async def merged(
    cluster: Cluster,
    workload: Json,
    container: str | None,
    wanted: LogOptions,
    redactor: Redactor,
    tell: Tell,
    missed: Tell,
) -> AsyncGenerator[list[tuple[str, str]], None]:
    """Yield the lines of all the workload's containers, each with its container's label.

    Existing lines come first, sorted by time, and new ones follow as they arrive. `missed` is called for each log that
    exists but could not be read.
    """
    arrived: asyncio.Queue[list[tuple[str, str]]] = asyncio.Queue(MOST_STREAMS)
    readers: dict[tuple[str, str], asyncio.Task[None]] = {}
    # Finished init containers are read quickly, so they do not count against MOST_STREAMS.
    inits: set[tuple[str, str]] = set()
    turn = asyncio.Semaphore(MOST_STREAMS)
    one_pod = PODS.includes(workload)
    # A workload's pods come and go, so only the search for new pods reports connection problems.
    tell_of_one: Tell = tell if one_pod else lambda _: None

    async def read(pod: Json, name: str, label: str, wanted: LogOptions) -> None:
        try:
            async with (
                turn if name in _finished_init_containers(pod) else nullcontext(),
                aclosing(stamped_lines(cluster, pod, name, wanted, tell_of_one)) as batches,
            ):
                async for batch in batches:
                    await arrived.put([(line, label) for line in batch])
        except CockpitError as error:
            if pods.has_log(pods.statuses(pod).get(name, {}), previous=wanted.previous):
                missed(f"{objects.name_of(pod)}/{name}: {error.text}")
            await arrived.put([(f"{timestamp()} (not read: {error.text})", label)])

    async def start_readers(wanted: LogOptions) -> None:
        found = await objects.pods_of(cluster, workload)
        present = {pod["metadata"]["uid"] for pod in found}
        for gone in [key for key, reader in readers.items() if key[0] not in present and reader.done()]:
            del readers[gone]
            inits.discard(gone)
        for pod in found:
            pods.learn_secrets(pod, redactor)
            names = [container] if container else _container_names(pod)
            for name in (each for each in names if (pod["metadata"]["uid"], each) not in readers):
                if sum(not reader.done() for key, reader in readers.items() if key not in inits) >= MOST_STREAMS:
                    tell(note := f"Only {MOST_STREAMS} containers of its {len(found)} pods are read.")
                    missed(f"{note} Name one container, or read a pod with k8s_logs.")
                    return
                key, label = (
                    (pod["metadata"]["uid"], name),
                    objects.name_of(pod) + (f"/{name}" if len(names) > 1 else ""),
                )
                if name in _finished_init_containers(pod):
                    inits.add(key)
                own = wanted._replace(follow=False) if key in inits else wanted
                readers[key] = asyncio.create_task(read(pod, name, label, own))

    async def notice_new_pods(began: float) -> None:
        lost = False
        while wanted.follow:
            await asyncio.sleep(_NEW_PODS_SECONDS)
            try:
                await start_readers(LogOptions(None, began, follow=True))
            except CockpitError as error:
                tell(f"{error.text} Trying again.")
                lost = True
            else:
                if lost:
                    tell("Resumed.")
                lost = False

    await start_readers(wanted)
    noticing = asyncio.create_task(notice_new_pods(time.time() - _NEW_PODS_SECONDS))
    try:
        backlog: list[tuple[str, str]] = []
        sorted_by = time.monotonic() + (_BACKLOG_SECONDS if wanted.follow else float("inf"))
        while time.monotonic() < sorted_by and not (arrived.empty() and all(each.done() for each in readers.values())):
            backlog += [] if arrived.empty() else arrived.get_nowait()
            await asyncio.sleep(0.01 if arrived.empty() else 0)
        if backlog:
            yield sorted(backlog, key=lambda each: each[0].partition(" ")[0])
        while wanted.follow:
            yield await arrived.get()
    finally:
        for task in (tasks := [noticing, *readers.values()]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
