"""Runs a command, a shell or a debug container inside a pod."""

import asyncio
import os
import shlex
from collections.abc import AsyncGenerator, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Annotated, Any, TypeVar

from cockpit.domains.kubernetes.client import channels, kinds, pods
from cockpit.domains.kubernetes.client.channels import Channels
from cockpit.domains.kubernetes.target import Kube
from cockpit.domains.kubernetes.tools import settlement
from cockpit.domains.kubernetes.tools.objects import ChangeRequest, dry_run, find, patch, previewed, send
from cockpit.domains.kubernetes.tools.pods import WEB, PodContainerArgs, pod_facts
from cockpit.framework.arguments import Timeout, described, image_reference
from cockpit.framework.shell_session import best_shell, relay_terminal
from cockpit.framework.terminal import Size, Terminal
from cockpit.framework.tool import Call, Preview, Result, tool
from cockpit.protocol.records import Risk
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Offer
from cockpit.util.json_types import Json
from cockpit.util.transport import lines_of

T = TypeVar("T")

_IMAGE_SECONDS = 120


class ExecArgs(PodContainerArgs, frozen=True, kw_only=True):
    command: Annotated[list[str], described("The program and its arguments; no shell.", free_text=True, min_length=1)]
    timeout: Timeout = 120


class DebugArgs(PodContainerArgs, frozen=True, kw_only=True):
    image: Annotated[str, image_reference("The image to run.")] = "busybox"


def in_container(
    kube: Kube, pod: str, container: str, command: list[str], **streams: bool
) -> AbstractAsyncContextManager[Channels]:
    """Run the command in the container. With no command, attach to the container's main process."""
    query = {"container": container, "command": command, "stdout": True, "stderr": not streams.get("tty")} | streams
    return channels.opened(kube.cluster, kinds.PODS.path(kube.namespace, pod, "exec" if command else "attach"), query)


def _debug_offer(args: PodContainerArgs) -> Offer:
    container = {"container": args.container} if args.container else {}
    return Offer(label="add a debug container", tool="k8s_debug", args={"name": args.name} | container)


async def preview_inside(kube: Kube, args: PodContainerArgs, doing: str, *words: str) -> Preview[str]:
    """Preview an action inside a running container. The preview pins the container's name."""
    pod = await find(kube, kinds.PODS, args.name)
    container = pods.chosen_container(pod, args.container)
    status = pods.statuses(pod).get(container, {})
    if "running" not in status.get("state", {}):
        why = pods.failure(status) or pod["status"].get("phase")
        offers = [] if pods.finished(pod) else [_debug_offer(args)]
        raise CockpitError(
            ErrorCode.WOULD_FAIL, f"Container {container} of pod {args.name} is not running: {why}.", offers
        )
    others = [each["name"] for each in pod["spec"]["containers"] if each["name"] != container]
    return Preview(
        summary=f"{doing} in container {container} of pod {args.name}.",
        command=kube.kubectl(words[0], "-c", container, *words[1:]),
        identity=pod["metadata"]["uid"],
        facts={"Image": status["image"]} | ({"Also has": ", ".join(others)} if others else {}) | pod_facts(kube, pod),
        pinned=container,
    )


async def _preview_exec(kube: Kube, args: ExecArgs) -> Preview[str]:
    return await preview_inside(kube, args, f"Run `{shlex.join(args.command)}`", "exec", args.name, "--", *args.command)


@tool(
    "k8s",
    Risk.IRREVERSIBLE,
    noun="pod",
    subject="name",
    preview=_preview_exec,
    examples=[WEB[0] | {"command": ["cat", "/etc/resolv.conf"]}],
    keywords="kubernetes run command inside container",
)
async def k8s_exec(call: Call[Kube], args: ExecArgs) -> Result:
    """Run one command in a pod, and return the end of its output with its exit code.

    Kubernetes cannot stop it, so past its timeout the outcome is unknown.
    """
    async with in_container(call.target, args.name, await previewed(call, _preview_exec, args), args.command) as link:

        async def printed() -> AsyncGenerator[list[bytes], None]:
            async for _, data in link.received():
                yield [data]

        output = await call.lines(lines_of(printed()), follow=False)
        code = link.exit_code()
    output.data |= {"exit_code": code} | ({"note": f"It exited with code {code}."} if code else {})
    output.more = lambda _: "Run a command that prints less."
    return output


async def _relay_shell(terminal: Terminal, link: Channels) -> Result:
    await (far_side := channels.PodTerminal(link)).resize(*terminal.size)
    return {"exit_code": await relay_terminal(terminal, far_side)}


async def _preview_shell(kube: Kube, args: PodContainerArgs) -> Preview[str]:
    return await preview_inside(kube, args, "Open a shell", "exec", "-it", args.name, "--", "sh")


@tool(
    "k8s",
    Risk.WRITE,
    noun="pod",
    subject="name",
    preview=_preview_shell,
    interactive=True,
    opens_at_once=True,
    examples=WEB,
    keywords="kubernetes terminal bash exec inside",
)
async def k8s_shell(call: Call[Kube], args: PodContainerArgs) -> Result:
    """Open a shell in a pod, on your terminal. What it prints is logged, masked, for operators to read."""
    container, terminal = await previewed(call, _preview_shell, args), await call.terminal()
    try:
        async with in_container(call.target, args.name, container, best_shell(terminal), stdin=True, tty=True) as link:
            return await _relay_shell(terminal, link)
    except CockpitError as error:
        if error.code != ErrorCode.NO_PROGRAM:
            raise
        raise CockpitError(ErrorCode.NO_SHELL, f"Container {container} has no shell.", [_debug_offer(args)]) from None


async def _unless_interrupted(terminal: Terminal, work: Coroutine[Any, Any, T]) -> T | None:
    """Await the work, or return None on Ctrl-C.

    The terminal is in raw mode, so Ctrl-C arrives as a key. Other keys are kept for the shell.
    """
    ahead: list[bytes | Size | None] = []

    async def interrupt() -> None:
        while (typed := await terminal.read()) is not None and not (isinstance(typed, bytes) and b"\x03" in typed):
            ahead.append(typed)

    working, interrupted = asyncio.create_task(work), asyncio.create_task(interrupt())
    try:
        await asyncio.wait([working, interrupted], return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        interrupted.cancel()
        await asyncio.wait([working, interrupted])
    while not terminal.typed.empty():
        ahead.append(terminal.typed.get_nowait())
    for each in ahead:
        terminal.typed.put_nowait(each)
    return working.result() if interrupted.cancelled() else None


async def _preview_debug(kube: Kube, args: DebugArgs) -> Preview[tuple[ChangeRequest, str]]:
    pod, name = await find(kube, kinds.PODS, args.name), f"debugger-{os.urandom(3).hex()}"
    target = pods.chosen_container(pod, args.container)
    running = "running" in pods.statuses(pod).get(target, {}).get("state", {})
    container: Json = {
        "name": name,
        "image": args.image,
        "stdin": True,
        "stdinOnce": True,
        "tty": True,
        "command": ["sh"],
    }
    container |= {"targetContainerName": target} if running else {}
    request = patch(
        kinds.PODS, pod, {"spec": {"ephemeralContainers": [container]}}, "ephemeralcontainers", how="STRATEGIC"
    )
    await dry_run(kube, request)
    return Preview(
        summary=f"Add a {args.image} container to pod {args.name}, and open its shell."
        + (f" It sees the processes of {target}, whose files are under /proc/1/root." if running else ""),
        command=kube.kubectl(
            "debug", "-it", args.name, f"--image={args.image}", *([f"--target={target}"] if running else [])
        ),
        identity=pod["metadata"]["uid"],
        facts=pod_facts(kube, pod),
        warnings=["It stops when you leave, but stays listed in the pod for the pod's life."],
        pinned=(request, name),
    )


@tool(
    "k8s",
    Risk.WRITE,
    noun="pod",
    subject="name",
    preview=_preview_debug,
    interactive=True,
    examples=[WEB[0] | {"image": "busybox:1.37"}],
    keywords="kubernetes ephemeral distroless no shell troubleshoot",
)
async def k8s_debug(call: Call[Kube], args: DebugArgs) -> Result:
    """Add a debug container to a pod that has no shell, and open one there."""
    kube, (request, name), terminal = call.target, await previewed(call, _preview_debug, args), await call.terminal()
    await send(kube, request)
    await terminal.write(f"Starting {name}. Ctrl-C stops waiting for it.\r\n".encode())

    async def look() -> tuple[bool, str]:
        status = pods.statuses(await kube.cluster.get(kinds.PODS.path(kube.namespace, args.name))).get(name, {})
        if why := pods.failure(status):
            raise CockpitError(
                ErrorCode.DEBUG_FAILED, f"{name} did not start: {why}. Try an image that the node can pull."
            )
        return "running" in status.get("state", {}), "it has not started"

    waited = await _unless_interrupted(terminal, settlement.wait_for(look, _IMAGE_SECONDS, call.progress))
    if waited is None:
        raise CockpitError(
            ErrorCode.CANCELLED, f"You stopped waiting for {name}. It stays in the pod, and may still start."
        )
    if not waited[0]:
        raise CockpitError(ErrorCode.TIMEOUT, f"{name} did not start within {_IMAGE_SECONDS} s. See the pod's events.")
    async with in_container(kube, args.name, name, [], stdin=True, tty=True) as link:
        await link.send(channels.STDIN, b"\n")  # The shell printed its first prompt before we attached.
        return await _relay_shell(terminal, link)
