"""What the commands share: the home, the connection, printing, and exit statuses."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cockpit.cli import completion_values
from cockpit.client.launcher import Launcher
from cockpit.config.home import Home
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import USAGE_CODES, CockpitError, Refusal
from cockpit.util.text import parse_since, visible_block, visible_text

if TYPE_CHECKING:
    from cockpit.client.client import Client
    from cockpit.protocol.records import Record

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_EXIT_STATUSES = {"ok": 0, "previewed": 0, "failed": 1, "pending": 4, "running": 4, "unknown": 5, "partial": 6}


def _remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        context.meta[str(option.name)] = value


home_option = click.option(
    "--home", metavar="DIR", expose_value=False, callback=_remember, help="Keep the config and the log in DIR."
)
_ssh_option = click.option(
    "--ssh", metavar="HOST", expose_value=False, callback=_remember, help="Use the service on this host."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
workspace_option = click.option(
    "-w", "--workspace", metavar="NAME", shell_complete=completion_values.workspaces, help="The workspace to use."
)


def options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator."""

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


service_options = options(home_option, _ssh_option)  # for a command that only asks a service, wherever that is


def home() -> Home:
    if "ssh" in (given := click.get_current_context().meta):
        raise CockpitError(
            ErrorCode.USAGE, "This command works on this machine's own files. Run it on that host instead."
        )
    return Home.find(given.get("home"))


def find_launcher(agent: str | None = None) -> Launcher:
    given = click.get_current_context().meta
    if "ssh" not in given:
        return Launcher(home())
    from cockpit.client.client import current_caller
    from cockpit.client.ssh import SshLauncher

    return SshLauncher(Home.find(given.get("home")), given["ssh"], may_prompt=current_caller(agent).is_operator)


def with_service(work: "Callable[[Client], Awaitable[T]]", *, agent: str | None = None, starts: bool = True) -> T:
    """With `starts=False` it connects to a running service of any version, and starts none."""
    launcher = find_launcher(agent)
    if starts:
        launcher.warm_up()
    import asyncio

    from cockpit.client.client import Client, current_caller

    async def run() -> T:
        program = click.get_current_context().info_name or ""
        async with Client(launcher, current_caller(agent), program, any_version=not starts) as client:
            client.may_start = starts
            return await work(client)

    return asyncio.run(run())


def moment(option: str, text: str | None) -> float | None:
    try:
        return None if text is None else parse_since(text)
    except ValueError as error:
        raise CockpitError(ErrorCode.USAGE, f"{option}: {error}.") from None


async def say_if_confined(client: "Client") -> None:
    """Warn a caller who sees only its own calls, or `ssh bastion cockpit log` would seem to show an empty log."""
    await client.connect()
    if client.caller.is_named_agent or (client.welcome and client.welcome.shared and not client.caller.is_operator):
        tell(f"You are the agent {client.caller.name} here, and see only its calls. A person needs a terminal.")


def say(text: str) -> None:
    """Print a result on standard output."""
    if text:
        print(visible_text(text), flush=True)


def tell(text: str) -> None:
    """Print a prompt, progress or an error on standard error."""
    print(visible_block(text), file=sys.stderr, flush=True)


def say_json(value: Any) -> None:
    """Print JSON as ASCII, so that it is safe on a terminal too."""
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value)), flush=True)


def exit_status(record: "Record") -> int:
    if record.error and record.error.code in USAGE_CODES:
        return 2
    return _EXIT_STATUSES.get(record.status, 3)


def exit_status_of(error: CockpitError) -> int:
    if error.code in USAGE_CODES:
        return 2
    return 5 if error.code == ErrorCode.OUTCOME_UNKNOWN else 3 if isinstance(error, Refusal) else 1
