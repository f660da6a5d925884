"""Containers, on Docker, Podman or Apple's runtime."""

import time
from functools import partial
from typing import Annotated, Any

import msgspec

from cockpit.domains.containers.client.engine import ContainerDetail
from cockpit.domains.containers.target import Runtime, spelled_within
from cockpit.domains.hosts.contract import HostArgs
from cockpit.framework.arguments import Offset, Timeout, described, moment, name_of
from cockpit.framework.log_arguments import Follow, Since, Tail, Timestamps
from cockpit.framework.settlement import follow
from cockpit.framework.tool import BadOutcome, Call, Output, Preview, Result, rows_from, tool
from cockpit.protocol.records import Risk
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Offer, suggestion
from cockpit.util.text import age, short_list

ALLOWED = [spelled_within("allowed_containers", "container")]
WEB = [{"container": "web"}]
_STEADY_SECONDS = 3  # A container with no health check counts as started after running this long.
_MANAGERS = {
    "com.docker.swarm.service.name": "Swarm service",
    "io.kubernetes.pod.name": "Kubernetes pod",
    "PODMAN_SYSTEMD_UNIT": "systemd unit",
}

LabelSelector = Annotated[str, described("A label selector, such as app=web or app!=web.")]


class ListArgs(HostArgs, frozen=True, kw_only=True):
    all: Annotated[bool, described("Include stopped containers.")] = True
    full: Annotated[bool, described("Every field that the runtime gives, not a compact row.")] = False
    selector: LabelSelector | None = None
    offset: Offset = 0


class ContainerArgs(HostArgs, frozen=True, kw_only=True):
    container: Annotated[str, name_of("The container's name or id.", choices="containers")]


class LogsArgs(ContainerArgs, frozen=True, kw_only=True):
    tail: Tail = 200
    since: Since | None = None
    follow: Follow = False
    timestamps: Timestamps = False
    timeout: Timeout = 30


class ChangeArgs(ContainerArgs, frozen=True, kw_only=True):
    timeout: Timeout = 120


class StopArgs(ChangeArgs, frozen=True, kw_only=True):
    grace: Annotated[int, described("Seconds before it is killed; the container's own if left out.", ge=0)] | None = (
        None
    )


class RemoveArgs(ChangeArgs, frozen=True, kw_only=True):
    force: Annotated[bool, described("Kill it first if it runs.")] = False


async def find_container(runtime: Runtime, name: str) -> ContainerDetail:
    try:
        found = await runtime.engine.inspect(name)
    except CockpitError as error:
        if error.code != ErrorCode.NOT_FOUND:
            raise
        names = [each.name for each in await runtime.engine.containers()]
        cure = suggestion(name, names) or " List them with container_ps."
        raise CockpitError(ErrorCode.NOT_FOUND, f"There is no container {name!r} {runtime.place}.{cure}") from None
    runtime.environment.backends.redactor.learn_environment(found.environment)
    return found


async def preview_container(runtime: Runtime, args: ContainerArgs, verb: str, *words: str) -> Preview[ContainerDetail]:
    found = await find_container(runtime, args.container)
    up = f" for {age(time.time() - found.started)}" if found.started else ""
    facts = {"State": found.state + up, "Image": found.image, "Id": found.id[:12]}
    if found.health and found.state == "running":
        facts["Health"] = found.health_text
    if project := found.labels.get("com.docker.compose.project"):
        facts["Compose project"] = project
    return Preview(
        summary=f"{verb} container {found.name}.",
        command=runtime.engine.command(*words, found.name),
        identity=found.id,
        name=found.name,
        facts=facts,
        warnings=[
            f"The {manager} {found.labels[label]} manages it, and may undo this."
            for label, manager in _MANAGERS.items()
            if label in found.labels
        ],
        pinned=found,
    )


async def _reference(call: Call[Runtime, ContainerDetail], args: ContainerArgs) -> str:
    found: ContainerDetail = call.pinned or await find_container(call.target, args.container)
    return found.reference


async def _afterwards(runtime: Runtime, name: str, reference: str) -> dict[str, Any]:
    """Return the container's new state. The change is already done, so a failure to look must not fail the call."""
    try:
        found = await runtime.engine.inspect(reference)
    except CockpitError as error:
        return {"container": name, "state": "removed" if error.code == ErrorCode.NOT_FOUND else "not known"}
    return {"container": found.name, "state": found.state}


async def _started(call: Call[Runtime], name: str, reference: str) -> Output:
    began = time.monotonic()

    async def look() -> tuple[bool, str]:
        try:
            found = await call.target.engine.inspect(reference)
        except CockpitError as error:
            if error.code != ErrorCode.NOT_FOUND:
                raise
            return True, "it has been removed"
        if found.state != "running":
            ending = f"it is {found.state}" + ("" if found.exit_code is None else f", with code {found.exit_code}")
            return True, ending if (found.state, found.exit_code) == ("exited", 0) else BadOutcome(ending)
        if found.health == "unhealthy":
            return True, BadOutcome(f"it is {found.health_text}")
        if found.health:
            return found.health == "healthy", "healthy in {took}" if found.health == "healthy" else "not yet healthy"
        return time.monotonic() - began > _STEADY_SECONDS, "started, and still up after {took}"

    return Output(await _afterwards(call.target, name, reference), settle=partial(follow, look))


def _grace(args: StopArgs) -> list[str]:
    return [] if args.grace is None else ["-t", str(args.grace)]


@tool(
    "container",
    Risk.READ,
    noun="container",
    examples=[{}, {"all": False}],
    keywords="list ls docker podman running exited unhealthy down crashed ports",
)
async def container_ps(call: Call[Runtime], args: ListArgs) -> Result:
    """List containers, with their state and ports."""
    selected = await call.target.selected(await call.target.engine.containers(), args.selector)
    found = [each for each in selected if args.all or each.state == "running"]
    return rows_from(args.offset, "containers", [each.native if args.full else each.brief for each in found])


@tool(
    "container",
    Risk.READ,
    noun="container",
    subject="container",
    examples=WEB,
    keywords="docker podman describe config environment mounts health exit code oom",
)
async def container_inspect(call: Call[Runtime], args: ContainerArgs) -> Result:
    """Show all that the runtime knows of a container. Values that look secret are masked."""
    return (await find_container(call.target, args.container)).native


@tool(
    "container",
    Risk.READ,
    noun="container",
    subject="container",
    examples=[{"container": "web", "since": "10m"}],
    keywords="docker podman output errors crash stdout tail",
)
async def container_logs(call: Call[Runtime], args: LogsArgs) -> Result:
    """Read the end of a container's log, or follow it."""
    since = moment("since", args.since)
    found = await find_container(call.target, args.container)
    source = call.target.engine.logs(found, tail=args.tail, since=since, follow=args.follow, timestamps=args.timestamps)
    return await call.lines(source, follow=args.follow)


@tool(
    "container",
    Risk.READ,
    noun="container",
    subject="container",
    examples=WEB,
    keywords="docker podman usage slow high leak top",
)
async def container_stats(call: Call[Runtime], args: ContainerArgs) -> Result:
    """Measure a container's CPU, memory, network and disk use.

    A CPU figure of 100 is one whole core. Memory leaves out cache that can be reclaimed.
    """
    found = await find_container(call.target, args.container)
    if found.state not in ("running", "paused"):
        raise CockpitError(
            ErrorCode.NOT_RUNNING, f"{found.name} is {found.state}, so it uses nothing. See container_logs."
        )
    return {"container": found.name} | msgspec.structs.asdict(await call.target.engine.usage(found))


async def _preview_start(runtime: Runtime, args: ChangeArgs) -> Preview[ContainerDetail]:
    preview = await preview_container(runtime, args, "Start", "start")
    if preview.pinned.state == "running":
        preview.warnings.append("It is running already, so nothing will change.")
    elif not preview.pinned.removed_on_exit:
        preview.inverse = Offer(label="stop it again", tool="container_stop", args={"container": preview.name})
    return preview


@tool(
    "container",
    Risk.WRITE,
    noun="container",
    subject="container",
    scope=ALLOWED,
    preview=_preview_start,
    examples=WEB,
    keywords="docker podman up down exited",
)
async def container_start(call: Call[Runtime], args: ChangeArgs) -> Result:
    """Start a stopped container."""
    await call.target.engine.start(reference := await _reference(call, args))
    return await _started(call, args.container, reference)


async def _preview_stop(runtime: Runtime, args: StopArgs) -> Preview[ContainerDetail]:
    preview = await preview_container(runtime, args, "Stop", "stop", *_grace(args))
    if preview.pinned.removed_on_exit:
        preview.warnings.append("It was started with --rm: stopping it also removes it for good.")
        preview.risk = Risk.IRREVERSIBLE
    elif preview.pinned.state == "running":
        preview.inverse = Offer(label="start it again", tool="container_start", args={"container": preview.name})
    return preview


@tool(
    "container",
    Risk.DESTRUCTIVE,
    noun="container",
    subject="container",
    scope=ALLOWED,
    preview=_preview_stop,
    examples=[{"container": "web", "grace": 30}],
    keywords="docker podman halt kill shut down",
)
async def container_stop(call: Call[Runtime], args: StopArgs) -> Result:
    """Stop a container, killing it if it outlasts its grace."""
    await call.target.engine.stop(reference := await _reference(call, args), args.grace)
    return await _afterwards(call.target, args.container, reference)


async def _preview_restart(runtime: Runtime, args: StopArgs) -> Preview[ContainerDetail]:
    preview = await preview_container(runtime, args, "Restart", "restart", *_grace(args))
    if preview.pinned.removed_on_exit and runtime.engine.runtime == "podman":
        raise CockpitError(
            ErrorCode.WOULD_FAIL,
            f"{preview.name} was started with --rm, so Podman would remove it, not restart it. Run it anew.",
        )
    return preview


@tool(
    "container",
    Risk.DESTRUCTIVE,
    noun="container",
    subject="container",
    scope=ALLOWED,
    preview=_preview_restart,
    examples=WEB,
    keywords="docker podman bounce reboot stuck hung unhealthy",
)
async def container_restart(call: Call[Runtime], args: StopArgs) -> Result:
    """Stop a container and start it again."""
    await call.target.engine.restart(reference := await _reference(call, args), args.grace)
    return await _started(call, args.container, reference)


async def _preview_remove(runtime: Runtime, args: RemoveArgs) -> Preview[ContainerDetail]:
    preview = await preview_container(runtime, args, "Remove", "rm", *(["--force"] if args.force else []))
    found: ContainerDetail = preview.pinned
    preview.basis = found.state  # Approval to remove a stopped container does not allow killing a running one.
    if found.state == "running":
        preview.warnings.append(
            "It is running, and will be killed." if args.force else "It is running: without force, this will fail."
        )
    preview.warnings.append("Its log and the files written inside it are lost for good.")
    if found.mounts:
        preview.facts["Mounts kept"] = short_list(found.mounts)
    return preview


@tool(
    "container",
    Risk.IRREVERSIBLE,
    noun="container",
    subject="container",
    scope=ALLOWED,
    preview=_preview_remove,
    examples=[{"container": "old-web"}],
    keywords="docker podman delete clean up",
)
async def container_rm(call: Call[Runtime], args: RemoveArgs) -> Result:
    """Remove a container, with its log and the files written inside it. Volumes stay."""
    await call.target.engine.remove(await _reference(call, args), force=args.force)
    return {"container": args.container, "state": "removed"}
