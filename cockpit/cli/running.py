"""The commands that are long-running processes, and those that ask after the service."""

import sys
from contextlib import suppress
from typing import Any

import click

from cockpit import display, wire
from cockpit.cli.common import home, home_option, json_option, require_terminal, say, say_json, tell, with_service
from cockpit.client.client import Client
from cockpit.errors import CockpitError


@click.command()
@click.option("--agent", metavar="NAME", default="agent", show_default=True, help="The agent's name.")
@click.option(
    "--tools",
    "mode",
    type=click.Choice(["compact", "all"]),
    default="compact",
    show_default=True,
    help="Five tools that reach the rest, or each under its own name.",
)
@click.option(
    "--hold",
    type=click.FloatRange(0, 45),
    default=45,
    metavar="SECONDS",
    help="How long a call is held before it is answered as not run yet (45).",
)
@home_option
def mcp(agent: str, mode: str, hold: float) -> None:
    """Serve MCP on standard input and output, for an agent's client to start."""

    async def work(client: Client) -> None:
        from cockpit.agents.mcp_server import serve_stdio
        from cockpit.agents.mcp_tools import McpTools

        with suppress(CockpitError):  # attach now, to pin the default targets; a failure is told with each call
            await client.ask(wire.GetStatus())
        await serve_stdio(McpTools(client, compact=mode == "compact", hold=hold))

    with_service(work, agent=agent or "agent")


@click.command()
def demo() -> None:
    """Run a two-minute drill on real files and processes in a temporary folder."""
    require_terminal()
    from cockpit.demo.drill import run_drill

    say(run_drill())


@click.command()
@home_option
def serve() -> None:
    """Run the service in the foreground. Any other command starts it on demand."""
    from cockpit.gate.config_check import load_checked, shipped_catalogue
    from cockpit.service import server

    load_checked(home(), shipped_catalogue())
    server.serve(home(), exit_when_idle=False, on_ready=lambda: tell(f"Listening on {home().socket}"))


@click.command()
@home_option
def stop() -> None:
    """End the service. Waiting calls expire."""
    try:
        with_service(Client.stop_service, starts=False)
    except CockpitError as error:
        if error.code != "not_running":
            raise
        return say(error.text)
    return say("Stopped.")


@click.command()
@json_option
@home_option
def status(as_json: bool) -> None:
    """Show the service's pid, version and clients. It exits with 1 if none is running."""
    try:
        found: dict[str, Any] = with_service(lambda client: client.ask(wire.GetStatus()), starts=False)
    except CockpitError as error:
        if error.code != "not_running":
            raise
        found = {"running": False, "pid": None, "version": None, "clients": []}
    if as_json:
        say_json(found)
    else:
        say(
            display.result_text(found)
            if found["running"]
            else "The service is not running. Any other command starts it."
        )
    sys.exit(not found["running"])
