"""What processes hold open, and what they ask of the kernel."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from typing import Annotated, Any, Literal

from cockpit.backends.hosts.machine import CHUNK, Done
from cockpit.backends.hosts.sockets import sockets
from cockpit.catalogue.arguments import Offset, Timeout, described, invalid
from cockpit.catalogue.tool import Call, Output, Preview, Result, rows_from, tool
from cockpit.records import Risk
from cockpit.targets.host import Host, HostArgs, path_in_scope
from cockpit.targets.needs import needs
from cockpit.threads import in_thread
from cockpit.tools.linux.processes import Pid, process_facts, touchable

Port = Annotated[int, described("Only those that use this port.", ge=1, le=65535, expects="1 to 65535")]


class SocketFilter(HostArgs, frozen=True, kw_only=True):
    port: Port | None = None
    protocol: Annotated[Literal["tcp", "udp"], described("Only this protocol.")] | None = None
    offset: Offset = 0


class ListenerArgs(SocketFilter, frozen=True, kw_only=True):
    listening: Annotated[bool, described("Only listeners; false lists connections too.")] = True


class ConnectionArgs(SocketFilter, frozen=True, kw_only=True):
    state: Annotated[str, described("Only this state, such as `ESTAB` or `CLOSE-WAIT`.")] | None = None


class OpenFilesArgs(HostArgs, frozen=True, kw_only=True):
    pid: Pid | None = None
    port: Port | None = None
    path: Annotated[str, described("Only those that hold this path, within allowed_paths.", choices="path")] | None = (
        None
    )
    deleted: Annotated[bool, described("Only deleted files, which still take up disk.")] = False
    offset: Offset = 0
    timeout: Timeout = 60


class TraceArgs(HostArgs, frozen=True, kw_only=True):
    pid: Pid
    seconds: Annotated[float, described("How long to trace.", gt=0, le=20, expects="up to 20 seconds")] = 5
    calls: (
        Annotated[
            str,
            described(
                "Only these system calls or classes: `openat,%net`.", pattern=r"^%?\w+(,%?\w+)*$", expects="names"
            ),
        ]
        | None
    ) = None
    summary: Annotated[bool, described("Count the calls in place of listing them.")] = False


async def _sockets(host: Host, args: SocketFilter, *, listening: bool) -> list[dict[str, Any]]:
    return [
        each._asdict()
        for each in await sockets(host.machine, listening=listening)
        if args.protocol in (None, each.protocol) and (args.port is None or each.uses(args.port))
    ]


@needs()
@tool(
    "linux",
    Risk.READ,
    noun="socket",
    program="ss",
    platforms=["linux"],
    examples=[{}, {"port": 443}],
    keywords="netstat listening ports address already in use refused open",
)
async def linux_ss_sockets(call: Call[Host], args: ListenerArgs) -> Result:
    """List the ports that a host listens on, and by which process. Only root sees other accounts' processes."""
    rows = await _sockets(call.target, args, listening=args.listening)
    return rows_from(args.offset, "sockets", rows, narrow_with="port")


@needs()
@tool(
    "linux",
    Risk.READ,
    noun="socket",
    program="ss",
    platforms=["linux"],
    examples=[{"state": "CLOSE-WAIT"}],
    keywords="netstat connections established time-wait too many leak peers",
)
async def ss(call: Call[Host], args: ConnectionArgs) -> Result:
    """List all TCP and UDP sockets, with a count for each state."""
    rows = await _sockets(call.target, args, listening=False)
    state = (args.state or "").upper().replace("_", "-").replace("ESTABLISHED", "ESTAB")
    wanted = [row for row in rows if state in ("", row["state"])]
    listed = rows_from(args.offset, "sockets", wanted, narrow_with="state or port")
    return Output({"by_state": dict(Counter(row["state"] for row in rows).most_common())} | listed.data, listed.more)


def _open_files(printed: str) -> list[dict[str, Any]]:
    rows, process = [], {}
    for line in printed.split("\0\n"):
        fields = {each[0]: each[1:] for each in line.split("\0") if each}
        if "p" in fields:
            process = {"pid": int(fields["p"]), "command": fields.get("c"), "user": fields.get("L", fields.get("u"))}
        elif "f" in fields:
            held = {"fd": fields["f"] + fields.get("a", "").strip(), "type": fields.get("t")}
            size = int(fields["s"]) if "s" in fields else None
            rows.append(process | held | {"size_bytes": size, "name": fields.get("n", "")})
    return rows


@needs()
@tool(
    "linux",
    Risk.READ,
    noun="file",
    program="lsof",
    scope=[path_in_scope("path")],
    examples=[{"deleted": True}, {"port": 8080}],
    keywords="open files descriptors too many busy deleted disk full who holds port",
)
async def lsof(call: Call[Host], args: OpenFilesArgs) -> Result:
    """List open files and sockets, by process, port or path. Only root sees other accounts'."""
    host = call.target
    if args.port and (args.path or args.deleted):
        raise invalid("port cannot go with path or deleted.")
    filters = [f"-p{args.pid}"] * bool(args.pid) + [f"-i:{args.port}"] * bool(args.port) + ["+L1"] * args.deleted
    filters += ["--", str((await host.locate(args.path))[0])] if args.path else []
    argv = ["lsof", "-n", "-P", "-w", "-F0pcuLfatsn", *["-a"] * bool(filters), *filters]
    done = await host.machine.run(argv, privileged=True)
    if done.status and done.stderr and not done.stdout:  # with no complaint, 1 means that nothing matched
        raise host.machine.failure("lsof", done)

    def rows() -> list[dict[str, Any]]:
        scope = host.scope()
        found = _open_files(done.text)
        return [row for row in found if not scope.denial(row["name"].removesuffix(" (deleted)"))]

    listed = rows_from(args.offset, "files", await in_thread(rows), narrow_with="pid, port or path")
    listed.cut = done.cut
    return listed


def _strace(args: TraceArgs) -> list[str]:
    # -s 0 leaves out what is read and written, which would get round denied_paths.
    options = ["-c"] if args.summary else ["-tt", "-T", "-s", "0"]
    return ["strace", "-f", *options, *["-e", f"trace={args.calls}"] * bool(args.calls), "-p", str(args.pid)]


async def _preview_trace(host: Host, args: TraceArgs) -> Preview:
    found = await touchable(host, args.pid)
    return Preview(
        summary=f"Trace {found.name} (pid {args.pid}) for {args.seconds:g} s.",
        command=host.command("timeout", f"{args.seconds:g}", *_strace(args), privileged=True),
        identity=found.identity,
        name=found.name,
        facts=process_facts(host, found),
        warnings=["It runs much slower while it is traced."],
    )


@needs()
@tool(
    "linux",
    Risk.WRITE,
    noun="process",
    subject="pid",
    program="strace",
    platforms=["linux"],
    needs_root=True,
    preview=_preview_trace,
    cancellable=True,
    examples=[{"pid": 4321, "seconds": 3}],
    keywords="trace syscalls hung stuck slow blocked what is it doing",
)
async def strace(call: Call[Host], args: TraceArgs) -> Result:
    """Trace a process's system calls for a few seconds, without the data that they carry. It slows the process."""
    machine, kept = call.target.machine, bytearray()
    await touchable(call.target, args.pid)
    async with machine.running(_strace(args), privileged=True) as running:

        async def read() -> None:
            while chunk := await running.channel.stderr.read(CHUNK):
                kept.extend(chunk[: max(0, 4 * call.output_limit - len(kept))])

        reading = asyncio.create_task(read())
        try:
            await asyncio.wait([reading], timeout=args.seconds)
            status = await running.wait() if reading.done() else 0
            if not await running.end():
                raise machine.lost()
            with suppress(TimeoutError):
                await asyncio.wait_for(reading, 2)  # it prints its summary as it leaves
        finally:
            reading.cancel()
    text = kept.decode(errors="replace")
    if status and "attached" not in text:
        raise machine.failure("strace", Done(status, b"", text.strip()))
    if args.summary:
        text = re.sub(r"(?m)^strace: Process \d+ .*\n", "", text) or "strace counted no call, or had to be killed.\n"
    return Output({"text": text}, lambda _: "Narrow it with calls, or ask for the summary.")
