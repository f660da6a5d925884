"""The tools that the gate evaluates for an agent's hooked calls. Running one does nothing."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Annotated, Any

from cockpit.config.model import Workspace
from cockpit.framework.arguments import Args, described
from cockpit.framework.local import LOCAL
from cockpit.framework.scope.names import matches, out_of_scope
from cockpit.framework.scope.paths import PathScope, RemoteDisk
from cockpit.framework.target import CockpitTarget
from cockpit.framework.tool import Preview, Result, ScopeCheck, Tool
from cockpit.protocol.records import Risk
from cockpit.util.diffs import unified
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import Refusal
from cockpit.util.threads import in_thread

SHELL = "shell_exec_irreversible"
SUBJECTS = {SHELL: "command", "git_status": "cwd", "git_diff": "cwd"}
SUBJECTS |= dict.fromkeys(("read_file", "list_files", "grep", "write_file", "edit_file", "patch_file"), "path")
LEFT_TO_THE_AGENT = {"text": "Left to the agent to run."}

_Text = Annotated[str, described("As the agent gave it.", free_text=True)]
_Texts = Annotated[list[str], described("As the agent gave them.", free_text=True)]
_Flag = Annotated[bool, described("As its hook found it.")]
_PLAIN_WORDS = re.compile(r"[A-Za-z -]+")


class HookedArgs(Args, frozen=True, kw_only=True, omit_defaults=True):
    command: _Text | None = None
    cwd: _Text | None = None
    path: _Text | None = None
    other_paths: _Texts | None = None
    real_paths: _Texts | None = None  # where symlinks lead
    denied_files: _Texts | None = None  # some of those that a search or a diff would print
    unchecked: _Text | None = None  # why the hook cannot tell which files it reaches
    content: _Text | None = None
    old_string: _Text | None = None
    new_string: _Text | None = None
    diff: _Text | None = None
    pattern: _Text | None = None
    glob: _Text | None = None
    replace_all: _Flag | None = None
    destroys: _Flag | None = None
    deletes: _Flag | None = None

    @property
    def paths(self) -> list[str]:
        return [self.path or self.cwd or "", *(self.other_paths or ())]


class AgentMachine(CockpitTarget):
    title = "the agent's machine"
    key = "the agent's machine"
    place = "on the agent's machine"


def plain_name(tool: str, args: dict[str, Any]) -> str:
    """The tool that a hooked call counts as. A plain `git status` or `git diff` counts as that read tool."""
    from cockpit.domains.hosts.contract import CommandArgs

    command = args.get("command")
    if tool == SHELL and isinstance(command, str) and _PLAIN_WORDS.fullmatch(command) and command.split():
        specific = CommandArgs(argv=command.split(), cwd="/").specific_call()
        return specific.tool if specific else tool
    return tool


def hooked_tool(real: Tool, *, shared: bool) -> Tool:
    """Make the hooked version of a real tool.

    On a shared service, `local` is not the agent's machine, and the service's disk says nothing about the agent's
    paths.
    """

    def check(workspace: Workspace, machine: AgentMachine, args: HookedArgs) -> None:
        from cockpit.domains.hosts.contract import switched_off

        if not shared and not matches((LOCAL,) if workspace.hosts is None else workspace.hosts, LOCAL):
            raise out_of_scope(workspace, "hosts", LOCAL)
        if real.name == SHELL:
            if not workspace.shell:
                raise Refusal(ErrorCode.OUT_OF_SCOPE, switched_off("The shell", workspace, "shell"))
            return
        scope = PathScope(workspace, machine.environment.backends.private_paths, disk=RemoteDisk() if shared else None)
        for path in args.paths + ((args.real_paths or []) if shared else []):
            scope.check(path, write=real.risk.changes)
        if args.unchecked:
            raise Refusal(ErrorCode.OUT_OF_SCOPE, args.unchecked)
        for path in args.denied_files or ():
            if why := scope.denial(path):
                raise Refusal(
                    ErrorCode.DENIED_PATH,
                    f"It would read {path!r}, which is denied: {why}. Name a subfolder, a file or an ending such as "
                    "*.py, or use Cockpit's own grep or git_diff, which leave denied files out.",
                )

    def names(other: Workspace, machine: AgentMachine, args: HookedArgs) -> bool:
        if other.hosts is not None:
            return matches(other.hosts, LOCAL)
        if real.name == SHELL:
            return other.shell
        return any(map(PathScope(other, ()).overlaps, args.paths))

    async def preview(machine: AgentMachine, args: HookedArgs) -> Preview:
        return await in_thread(_preview, args)

    return replace(
        real,
        arguments=HookedArgs,
        target=AgentMachine,
        run=_leave_to_agent,
        preview=preview if real.risk.changes else None,
        subject=SUBJECTS[real.name],
        scope=[ScopeCheck((), lambda machine, args: check(machine.workspace, machine, args), names)],
        risk_of=lambda args: Risk.DESTRUCTIVE if args.destroys or args.deletes else None,
        equivalent_tools=_equivalent_tools(real),
    )


def denials(workspaces: list[Workspace], private: Iterable[str], *, shared: bool) -> list[str]:
    """The denied paths that a hook looks for in a folder.

    A shared service's private files are left out, because they are not on the agent's disk.
    """
    scopes = (PathScope(each, (), disk=RemoteDisk()) if shared else PathScope(each, private) for each in workspaces)
    return list(dict.fromkeys(scope.unreadable for scope in scopes))


def _equivalent_tools(real: Tool) -> Callable[[Any], Any] | None:
    return (lambda args: ["run_command"]) if real.name == SHELL else real.equivalent_tools


async def _leave_to_agent(call: object, args: HookedArgs) -> Result:
    return dict(LEFT_TO_THE_AGENT)


def _preview(args: HookedArgs) -> Preview:
    warnings = ["The agent runs this itself, so Cockpit cannot pin its target."]
    if args.command is not None:
        short = len(args.command) <= 200 and "\n" not in args.command
        return Preview(
            summary="Let the agent run a command.",
            command=args.command if short else "",
            identity=None,
            name=next(iter(args.command.split()), "").rpartition("/")[2] or "command",
            facts={"In": args.cwd or "its own folder"},
            warnings=[*warnings, "No scope applies to what it does: this approval is its only check."],
            diff="" if short else args.command,
        )
    writes = args.old_string is None and args.new_string is None
    verb = "delete" if args.deletes else "patch" if args.diff else "overwrite" if args.destroys else "create"
    old, new = (
        each.removesuffix("\n") + "\n" if each else "" for each in (args.old_string, args.content or args.new_string)
    )
    return Preview(
        summary=f"Let the agent {verb if writes else 'edit'} {', '.join(args.paths)}.",
        command="",
        identity=None,
        name=args.paths[0].rpartition("/")[2],
        facts={"Really": ", ".join(args.real_paths)} if args.real_paths else {},
        warnings=warnings + (["It replaces every match."] if args.replace_all else []),
        diff=args.diff or unified(old, new, args.paths[0]),
    )
