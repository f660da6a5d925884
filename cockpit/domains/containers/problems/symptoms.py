"""Whether a container is failing at all. One that was stopped on purpose, or that has ended well, is not."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cockpit.domains.containers.client.engine import Container, ContainerDetail
from cockpit.domains.containers.client.inspection import Inspection, Run
from cockpit.domains.containers.client.labels import SERVICE
from cockpit.framework.problem import Ref

Symptom = Literal["cannot start", "keeps restarting", "has crashed", "is unhealthy", "is dead", "ran out of memory"]

_SIGNALLED = (130, 137, 143)  # by INT, KILL or TERM
_LOOP_RESTARTS = 2
_SHORT_RUN_SECONDS = 10
_SLOWEST_START_SECONDS = 5
_LOOP_SECONDS = 600
_OOM_SECONDS = 1800
_ONE_OFF_SECONDS = 86_400
_YOUNG = re.compile(r"second|a minute|\b\d minutes")


@dataclass
class Inspected:
    listed: Container
    detail: ContainerDetail
    fields: Inspection
    runtime: str = "docker"
    runs: Sequence[Run] = ()
    last_oom: float = 0
    log: Sequence[str] = ()

    @property
    def ref(self) -> Ref:
        return Ref("Container", self.listed.name)

    @property
    def is_service(self) -> bool:
        """As opposed to a command that someone ran once."""
        labels, host = self.listed.labels, self.fields.host_config
        composed = SERVICE in labels and labels.get("com.docker.compose.oneoff", "").lower() != "true"
        return composed or host.restart_policy.name not in ("", "no") or bool(host.port_bindings)

    @property
    def exit_code(self) -> int | None:
        """That of its last run, which the engine forgets as soon as the next begins."""
        if self.fields.state.status != "running":
            return self.fields.state.exit_code
        return self.runs[-1].exit_code if self.runs else None

    @property
    def output_since(self) -> float:
        """Where its last run begins in the log. Docker may note the start only after the first lines are printed."""
        state = self.fields.state
        ends = [each.ended for each in self.runs] + ([state.finished] if state.status == "running" else [])
        return max([0, state.started - _SLOWEST_START_SECONDS, *(end for end in ends if end < state.started)])

    def out_of_memory(self, symptom: Symptom) -> bool:
        state = self.fields.state
        if symptom == "keeps restarting" and self.runs and self.runs[-1].out_of_memory:
            return True
        return state.oom_killed or self.last_oom > state.started


def needs_inspecting(container: Container, runtime: str, last_oom: float) -> bool:
    """Most containers are seen to be well from the list alone. Podman's does not give their health."""
    if "io.kubernetes.pod.name" in container.labels:  # The cluster knows more about those.
        return False
    if container.state == "running":
        doubtful = last_oom or "unhealthy" in container.status or _YOUNG.search(container.status)
        return runtime == "podman" or bool(doubtful)
    return container.state not in ("paused", "removing") and (container.state, "(0)" in container.status) != (
        "exited",
        True,
    )


def _loops(found: Inspected, now: float) -> bool:
    state = found.fields.state
    if found.fields.restart_count < _LOOP_RESTARTS:
        return False
    if state.status != "running":  # A job that works for a while, ends well and is started again is meant to.
        return state.exit_code != 0 or state.finished - state.started < 1
    recent = [each for each in found.runs if each.ended > now - _LOOP_SECONDS and not each.stopped]
    failed = [each for each in recent if each.exit_code]
    if not found.runs:  # The engine has forgotten, so only the count speaks.
        return now - state.started < _SHORT_RUN_SECONDS
    if len(failed) < _LOOP_RESTARTS or found.runs[-1] != failed[-1]:
        return False
    # It has recovered once it has clearly outlived the runs that failed.
    return now - state.started < max(_SHORT_RUN_SECONDS, 2 * max(each.seconds or 0 for each in failed[-3:]))


def symptom_of(found: Inspected, now: float) -> Symptom | None:
    state, config = found.fields.state, found.fields.config
    if state.status == "dead":
        return "is dead"
    if state.status in ("running", "restarting"):
        if _loops(found, now):
            return "keeps restarting"
        if state.status == "running" and found.detail.health == "unhealthy":
            return "is unhealthy"
        # The kernel may kill a worker and leave the first process alive, so that the container runs on.
        return "ran out of memory" if found.last_oom > max(state.started, now - _OOM_SECONDS) else None
    stale = not found.is_service and now - (state.finished or found.listed.created or now) > _ONE_OFF_SECONDS
    if stale or (config.tty and config.open_stdin and not found.is_service):  # someone's shell
        return None
    if state.error:
        return "cannot start"
    last = found.runs[-1] if found.runs and found.runs[-1].ended >= state.started else None
    if (
        state.status not in ("exited", "stopped")
        or not state.exit_code
        or state.stopped_by_user
        or (last and last.stopped)
    ):
        return None
    if found.fields.host_config.restart_policy.name in ("always", "unless-stopped"):
        # Podman shows this between two runs. If it lasts, someone has stopped it.
        return "keeps restarting" if now - state.finished < 3 and _loops(found, now) else None
    # A signal is someone's `stop`, unless the engine saw the end and no such request.
    # Podman does not always record the request, nor that memory ran out, so there a limit is the best sign.
    unasked = last and (found.runtime == "docker" or (found.fields.host_config.memory and state.exit_code == 137))
    return "has crashed" if state.oom_killed or unasked or state.exit_code not in _SIGNALLED else None
