"""Follows an engine's events, and looks closely only at the containers that may be failing."""

import asyncio
import time
from contextlib import aclosing, suppress

from cockpit.domains.containers.client.docker_engine import DockerEngine
from cockpit.domains.containers.client.engine import Container
from cockpit.domains.containers.client.inspection import Events, inspection
from cockpit.domains.containers.problems.rules import container_problems
from cockpit.domains.containers.problems.symptoms import Inspected, Symptom, needs_inspecting, symptom_of
from cockpit.domains.containers.target import Runtime
from cockpit.framework.feed import FeedPart
from cockpit.framework.problem import Problem, ProblemFeed, ProblemSource
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import AnswerLost, CockpitError
from cockpit.util.threads import in_thread

_KINDS = """
    container-bad-command container-bad-mount container-cannot-connect container-cannot-start container-crash
    container-killed container-limit container-missing-variable container-not-permitted container-out-of-memory
    container-unhealthy dependency-missing dependency-stopped health-check-broken port-taken
"""
_QUIET_SECONDS = 10
_NO_ENGINE_SECONDS = 60
_BURST_SECONDS = 0.3
_HISTORY_SECONDS = 86_400
_MOST_INSPECTED = 300
_MOST_LOGS = 30
_LOG_LINES = 60
_LOG_SECONDS = 5
_AT_ONCE = 4


class _Watcher:
    def __init__(self, runtime: Runtime, engine: DockerEngine, feed: ProblemFeed) -> None:
        self._runtime, self._engine, self._feed = runtime, engine, feed
        self._events = Events()
        self._changed = asyncio.Event()
        self._inspected: dict[str, Inspected] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def _listen(self) -> None:
        try:
            async with aclosing(self._engine.events(time.time() - _HISTORY_SECONDS)) as batches:
                async for lines in batches:
                    for container_id in filter(None, map(self._events.add, filter(str.strip, lines))):
                        self._inspected.pop(container_id, None)
                        self._changed.set()
        finally:
            self._changed.set()

    async def _inspect(self, listed: Container) -> Inspected | None:
        found = self._inspected.get(listed.id)
        if found is None or found.listed.status != listed.status or found.detail.health in ("starting", "unhealthy"):
            try:
                async with self._turns:
                    detail = await self._engine.inspect(listed.id)
            except CockpitError as error:
                if error.code != ErrorCode.NOT_FOUND:  # It has been removed since it was listed.
                    raise
                return None
            self._runtime.environment.backends.redactor.learn_environment(detail.environment)
            found = self._inspected[listed.id] = Inspected(
                listed, detail, inspection(detail.native), self._engine.runtime
            )
        found.runs, found.last_oom = self._events.runs(listed.id), self._events.last_oom(listed.id)
        return found

    async def _read_log(self, found: Inspected, symptom: Symptom) -> None:
        if found.log or symptom == "cannot start":
            return
        # What an earlier run printed says nothing of this one, unless it is that run which keeps failing.
        since = None if symptom == "keeps restarting" else found.output_since or None
        source = self._engine.logs(found.detail, tail=_LOG_LINES, since=since, follow=False)
        with suppress(CockpitError, TimeoutError):  # Some log drivers cannot be read.
            async with self._turns, asyncio.timeout(_LOG_SECONDS), aclosing(source):
                lines = [line async for batch in source for line in batch]
                # A secret of several lines is recognised only while they are together.
                found.log = (await in_thread(self._feed.redactor.text, "\n".join(lines))).splitlines()

    async def _problems(self) -> list[Problem]:
        containers = await self._engine.containers()
        runtime, last_oom = self._engine.runtime, self._events.last_oom
        suspects = [each for each in containers if needs_inspecting(each, runtime, last_oom(each.id))]
        suspects.sort(key=lambda each: (each.state == "exited", -(each.created or 0)))
        left_out = len(suspects) - _MOST_INSPECTED
        self._feed.set_not_checked([f"The {left_out:,} oldest containers that may be failing."] if left_out > 0 else [])
        inspected = list(filter(None, await asyncio.gather(*map(self._inspect, suspects[:_MOST_INSPECTED]))))
        self._inspected = {key: self._inspected[key] for key in self._inspected.keys() & {it.id for it in suspects}}
        failing = [(each, symptom) for each in inspected if (symptom := symptom_of(each, time.time()))]
        await asyncio.gather(*(self._read_log(*each) for each in failing[:_MOST_LOGS]))
        return await in_thread(container_problems, self._runtime.host, containers, failing, inspected)

    async def follow(self, part: FeedPart[Problem]) -> None:
        await part.refreshed(self._engine.version())
        listening = asyncio.create_task(self._listen())
        try:
            await asyncio.sleep(_BURST_SECONDS)  # The past events say which containers were stopped on purpose.
            while True:
                self._changed.clear()
                part.replace(await part.refreshed(self._problems()))
                if listening.done():
                    raise listening.exception() or AnswerLost(f"{self._engine.runtime} stopped sending events.")
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _QUIET_SECONDS)
                await asyncio.sleep(_BURST_SECONDS)
        finally:
            listening.cancel()
            await asyncio.gather(listening, return_exceptions=True)


async def _wait_for_engine(runtime: Runtime, part: FeedPart[Problem]) -> None:
    """A host that has never had an engine has no containers to check. Any other failure is for the watcher to tell."""
    while runtime.may_lack_engine:
        try:
            await runtime.engine.version()
        except CockpitError as error:
            if runtime.has_no_engine(error):
                part.replace([])
                await asyncio.sleep(_NO_ENGINE_SECONDS)
                continue
        return


async def _watch(runtime: Runtime, feed: ProblemFeed) -> None:
    part = feed.part(None)
    if isinstance(engine := runtime.engine, DockerEngine):
        await _wait_for_engine(runtime, part)
        await part.keep_alive(lambda part: _Watcher(runtime, engine, feed).follow(part))
    else:
        feed.set_not_checked(["Apple's runtime does not say why a container has stopped."])
        part.replace([])


CONTAINER_PROBLEMS = ProblemSource(name="containers", tool="container_ps", watch=_watch, kinds=_KINDS.split())
