"""A host's files and folders, within `allowed_paths`."""

import heapq
import os
import shlex
import stat
import time
from collections import Counter
from typing import Annotated, Any

from cockpit.backends.hosts import files
from cockpit.catalogue.arguments import Offset, Timeout, described, invalid
from cockpit.catalogue.tool import Call, Output, Preview, Result, rows_from, tool
from cockpit.errors import CockpitError, Refusal
from cockpit.records import Risk
from cockpit.scope.paths import Place
from cockpit.targets.host import Host, HostArgs, path_in_scope
from cockpit.text import size, timestamp
from cockpit.threads import in_thread

READABLE = [path_in_scope("path")]
_LARGEST = 20

Lines = Annotated[int, described("The most lines to read.", ge=1, le=1_000_000, expects="1 to 1000000")]


class OnePath(HostArgs, frozen=True, kw_only=True):
    path: Annotated[str, described("An absolute path within allowed_paths.", choices="path")]


class ListArgs(OnePath, frozen=True, kw_only=True):
    offset: Offset = 0


class SizeArgs(OnePath, frozen=True, kw_only=True):
    timeout: Timeout = 120


class ReadArgs(OnePath, frozen=True, kw_only=True):
    offset: Annotated[int, described("Lines to skip.", ge=0, expects="0 or more")] = 0
    limit: Lines = 500
    tail: Annotated[int, described("Read this many of the last lines instead.", ge=1, expects="1 or more")] | None = (
        None
    )


class MoveArgs(HostArgs, frozen=True, kw_only=True):
    source: Annotated[str, described("What to move.", choices="path")]
    destination: Annotated[str, described("Its new path, or a folder to move it into.", choices="path")]
    timeout: Timeout = 120


@tool(
    "linux",
    Risk.READ,
    noun="folder",
    subject="path",
    program="ls",
    scope=READABLE,
    examples=[{"path": "/var/log"}],
    keywords="ls files browse contents",
)
async def linux_directory_list(call: Call[Host], args: ListArgs) -> Result:
    """List a folder, with sizes, modes and times. Denied paths are left out."""

    def rows() -> list[dict[str, Any]]:
        paths = call.target.paths
        return [
            {"name": name, "type": files.kind_of(found), "size_bytes": found.st_size}
            | {"mode": stat.filemode(found.st_mode), "modified": timestamp(found.st_mtime)}
            for name, found in files.entries(paths.check(args.path))
            if not paths.denial(os.path.join(args.path, name))
        ]

    return rows_from(args.offset, "entries", await in_thread(rows))


@tool(
    "linux",
    Risk.READ,
    noun="folder",
    subject="path",
    program="du",
    scope=READABLE,
    examples=[{"path": "/var/log"}],
    keywords="du disk full space large big filling growing",
)
async def linux_directory_size(call: Call[Host], args: SizeArgs) -> Result:
    """Measure the disk that a folder takes, and find its largest parts and files.

    It stays on one file system and leaves out denied paths. Near its timeout it stops and says so.
    """
    return await in_thread(_measure, call.target, args, time.monotonic() + args.timeout * 0.9)


def _measure(host: Host, args: SizeArgs, give_up: float) -> Output:
    def allowed(parts: tuple[str, ...]) -> bool:
        return not host.paths.denial(os.path.join(args.path, *parts))

    by_part: Counter[str] = Counter()
    largest: list[tuple[int, str]] = []
    unreadable: list[str] = []
    linked: set[int] = set()
    count, late = 0, False
    for parts, found in files.walk(host.paths.check(args.path), allowed, unreadable):
        if late := time.monotonic() > give_up:
            break
        if found.st_ino in linked:
            continue
        by_part[parts[0]] += found.st_blocks * 512
        if stat.S_ISREG(found.st_mode):
            count += 1
            linked.update([found.st_ino] if found.st_nlink > 1 else [])
            keep = heapq.heappush if len(largest) < _LARGEST else heapq.heappushpop
            keep(largest, (found.st_blocks * 512, os.path.join(args.path, *parts)))
    data = {
        "total_bytes": by_part.total(),
        "files": count,
        "largest_parts": [{"name": name, "bytes": used} for name, used in by_part.most_common(_LARGEST)],
        "largest_files": [{"path": path, "bytes": used} for used, path in sorted(largest, reverse=True)],
    } | ({"unreadable": unreadable[:_LARGEST]} if unreadable else {})
    return Output(data, lambda _: "It ran out of time: give it a longer timeout or a smaller folder.", cut=late)


@tool(
    "linux",
    Risk.READ,
    noun="file",
    subject="path",
    program="cat",
    scope=READABLE,
    examples=[{"path": "/var/log/syslog", "tail": 100}],
    keywords="cat head tail log config view errors",
)
async def linux_file_read(call: Call[Host], args: ReadArgs) -> Result:
    """Read lines of a text file, from its start, an offset or its end."""
    if args.tail and args.offset:
        raise invalid("Give tail or offset, not both.")

    def read() -> files.Excerpt:
        # Far more than will be shown, so that a secret at the cut is still whole when it is masked.
        place, most = call.target.paths.check(args.path), 5 * call.output_limit
        if args.tail:
            return files.read_tail(place, args.tail, most)
        return files.read_lines(place, args.offset, args.limit, most)

    def more(shown: int) -> str:
        if args.tail:
            return "Ask for a shorter tail, or read from an offset."
        return f"Read on with offset={args.offset + shown}, or read the end with tail."

    found = await in_thread(read)
    return Output({"text": found.text, "size_bytes": found.size}, more, keep_end=bool(args.tail), cut=found.more)


def _plan_move(host: Host, args: MoveArgs) -> tuple[Place, Place]:
    """Both ends, once all that would move has been checked under its old and its new name."""
    source, target = host.paths.check(args.source, write=True), args.destination
    if not source.parts:
        raise Refusal("out_of_scope", f"{args.source} is a root of allowed_paths. Only what is in it can move.")
    there = files.status(host.paths.check(target, write=True))
    if there is not None and stat.S_ISDIR(there.st_mode):
        target = os.path.join(target, source.parts[-1])
    elif target.endswith("/"):
        raise CockpitError("not_found", f"There is no folder {target}.")
    destination = host.paths.check(target, write=True)
    if f"{destination}/".startswith(f"{source}/"):
        raise CockpitError("would_fail", f"{args.source} cannot be moved onto or into itself.")
    if stat.S_ISDIR(files.existing(source).st_mode):
        unreadable: list[str] = []
        for parts, _ in files.walk(source, lambda _: True, unreadable):
            for end in (args.source, target):
                if why := host.paths.denial(os.path.join(end, *parts), write=True):
                    raise Refusal("denied_path", f"The move would carry along a denied path below {end}: {why}.")
        if unreadable:
            raise Refusal("denied_path", f"{unreadable[0]} cannot be read, so it cannot be checked for denied paths.")
    return source, destination


def _describe(found: os.stat_result) -> str:
    return f"{files.kind_of(found)}, {size(found.st_size)}, modified {timestamp(found.st_mtime)}"


async def _preview_move(host: Host, args: MoveArgs) -> Preview:
    def preview() -> Preview:
        source, destination = _plan_move(host, args)
        moved, replaced = files.existing(source), files.status(destination)
        state = replaced and (replaced.st_ino, replaced.st_size, replaced.st_mtime_ns, replaced.st_ctime_ns)
        return Preview(
            summary=f"Move {source} to {destination}.",
            command=shlex.join(["mv", str(source), str(destination)]),
            identity=f"{moved.st_dev}:{moved.st_ino}",
            basis=f"{files.opening_digest(source, moved)} {destination} {state}",
            name=source.parts[-1],
            facts={"Moves": _describe(moved)},
            warnings=[f"It overwrites {destination} ({_describe(replaced)})."] if replaced else [],
            pinned=(source, destination),
        )

    return await in_thread(preview)


@tool(
    "linux",
    Risk.DESTRUCTIVE,
    noun="path",
    subject="source",
    program="mv",
    scope=[path_in_scope("source", write=True), path_in_scope("destination", write=True)],
    preview=_preview_move,
    examples=[{"source": "/var/log/app.log", "destination": "/var/log/app.log.1"}],
    keywords="move rename rotate aside file disk full",
)
async def linux_mv(call: Call[Host], args: MoveArgs) -> Result:
    """Move or rename a file or folder, replacing a file that is in the way."""
    source, destination = call.pinned or await in_thread(_plan_move, call.target, args)
    if why := await in_thread(files.move, source, destination):
        return Output({"copied": str(source), "to": str(destination), "not_removed": why}, partial=True)
    return {"moved": str(source), "to": str(destination)}
