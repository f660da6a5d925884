"""An operator's own shell in a container."""

from cockpit.domains.containers.client.docker_engine import DockerEngine
from cockpit.domains.containers.client.docker_shell import DockerShell
from cockpit.domains.containers.client.engine import ContainerDetail
from cockpit.domains.containers.target import Runtime
from cockpit.domains.containers.tools.containers import ALLOWED, WEB, ContainerArgs, find_container, preview_container
from cockpit.framework.shell_session import best_shell, relay_terminal
from cockpit.framework.tool import Call, Preview, Result, tool
from cockpit.protocol.records import Risk
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError


async def _preview(runtime: Runtime, args: ContainerArgs) -> Preview[ContainerDetail]:
    preview = await preview_container(runtime, args, "Open a shell in", "exec", "-it")
    preview.command, preview.warnings = f"{preview.command} sh", []
    if not isinstance(runtime.engine, DockerEngine):
        raise CockpitError(ErrorCode.UNAVAILABLE, f"Apple's runtime has no API for a shell. Run: {preview.command}")
    if preview.pinned.state != "running":
        raise CockpitError(ErrorCode.WOULD_FAIL, f"Container {preview.name} is {preview.pinned.state}. Start it first.")
    return preview


@tool(
    "container",
    Risk.WRITE,
    noun="container",
    subject="container",
    scope=ALLOWED,
    preview=_preview,
    interactive=True,
    opens_at_once=True,
    examples=WEB,
    keywords="terminal bash exec inside",
)
async def container_shell(call: Call[Runtime, ContainerDetail], args: ContainerArgs) -> Result:
    """Open a shell in a container, on your terminal. What it prints is logged, masked, for operators to read."""
    engine, terminal = call.target.engine, await call.terminal()
    assert isinstance(engine, DockerEngine)
    found = call.pinned or await find_container(call.target, args.container)
    shell, said = await DockerShell.start(engine, found.reference, best_shell(terminal)), bytearray()
    await shell.resize(*terminal.size)
    status = await relay_terminal(terminal, shell, lambda chunk: said.extend(chunk[: 500 - len(said)]))
    if status in (126, 127) and b"executable file" in said:
        raise CockpitError(ErrorCode.NO_SHELL, f"Container {found.name} has no shell.")
    return {"exit_code": status}
