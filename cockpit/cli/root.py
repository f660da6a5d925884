"""The `cockpit` command. With no subcommand, it opens the screen."""

import importlib
import sys

import click

from cockpit import __version__
from cockpit.cli import completion_values
from cockpit.cli.common import exit_status_of, find_launcher, service_options, workspace_option
from cockpit.cli.head_start import require_terminal
from cockpit.client.launcher import Launcher
from cockpit.util.errors import as_cockpit_error, suggestion
from cockpit.util.memory import exempt_from_gc
from cockpit.util.text import visible

_COMMANDS = {
    "problems": ("why",),
    "call_and_undo": ("call", "undo"),
    "runbooks": ("runbook",),
    "approvals": ("queue", "approve", "reject", "show", "freeze", "thaw"),
    "supervision": ("answer", "grants", "agents"),
    "plans": ("plan",),
    "catalogue": ("tools", "tool", "schema"),
    "history": ("log",),
    "incidents": ("incident",),
    "setup": ("init", "check", "doctor"),
    "completion": ("completion",),
    "run": ("run",),
    "env": ("env",),
    "agents": ("mcp", "hook", "connect"),
    "assistant": ("ask",),
    "tokens": ("token",),
    "mcp_servers": ("servers",),
    "service": ("demo", "serve", "relay", "stop", "status"),
}
_MODULES = {command: module for module, commands in _COMMANDS.items() for command in commands}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            if ctx.resilient_parsing:
                return None
            raise click.UsageError(f"No such command {cmd_name!r}.{suggestion(cmd_name, _MODULES)}", ctx)
        command: click.Command = getattr(importlib.import_module(f"cockpit.cli.{_MODULES[cmd_name]}"), cmd_name)
        return command


@click.group(
    "cockpit", cls=_LazyGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.option("--view", metavar="KIND", shell_complete=completion_values.views, help="Open on this view, such as pods.")
@workspace_option
@click.option(
    "--context",
    metavar="NAME",
    shell_complete=completion_values.contexts,
    help="The Kubernetes context. Several, with commas or a *, make one table.",
)
@click.option("-n", "--namespace", metavar="NAME", help="The namespace. Several, with commas or a *, make one table.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace in scope.")
@click.option("--read-only", is_flag=True, help="A screen that can neither change nor approve.")
@service_options
@click.version_option(__version__, prog_name="cockpit")
def cockpit(view: str | None, read_only: bool, **view_args: str | bool | None) -> None:
    """An operations cockpit, with one gate for your calls and your agents'. With no command: the screen."""
    context = click.get_current_context()
    given = {name: value for name, value in view_args.items() if value}
    if context.invoked_subcommand is not None:
        if view or read_only or given:  # ignoring one of these could send a call to the wrong target
            raise click.UsageError("Those options are the screen's. Put a command's own after its name.")
        return
    if "namespace" in given and "all_namespaces" in given:
        raise click.UsageError("Give -n or -A, not both.")
    require_terminal()
    if (launcher := context.obj) is None:
        (launcher := find_launcher()).warm_up(view)
    with exempt_from_gc():
        from cockpit.ui.runner import run_screen

    run_screen(launcher, view=view, view_args=given, read_only=read_only)


def run(warmed_up: Launcher | None) -> None:
    try:
        cockpit.main(prog_name="cockpit", obj=warmed_up)
    except Exception as error:
        failure = as_cockpit_error(error)
        print(f"cockpit: {visible(failure.text)}", file=sys.stderr)
        sys.exit(exit_status_of(failure))
