"""The commands that are long-running processes, and those that ask after the service."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from cockpit import presentation
from cockpit.cli.common import (
    home,
    home_option,
    json_option,
    say,
    say_json,
    service_options,
    tell,
    with_service,
)
from cockpit.cli.head_start import require_terminal
from cockpit.client.client import Client
from cockpit.client.launcher import Launcher
from cockpit.presentation.incidents import incident_text
from cockpit.protocol import wire
from cockpit.protocol.incidents import GetIncidents, Incident
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError


@click.command()
def demo() -> None:
    """Run a two-minute drill on real files and processes in a temporary folder."""
    require_terminal()
    from cockpit.demo.drill import run_drill

    say(run_drill())


@click.command()
@click.option("--config-dir", type=Path, metavar="DIR", help="Read config.toml from here, apart from the log.")
@click.option("--socket", type=Path, metavar="PATH", help="Listen here, for the accounts in [access].")
@home_option
def serve(config_dir: Path | None, socket: Path | None) -> None:
    """Run the service in the foreground. Any other command starts it on demand."""
    from cockpit.gate.config_check import load_checked, shipped_catalogue
    from cockpit.service import server

    place = home()._replace(config_dir=(config_dir or home().config_dir).resolve())
    config = load_checked(place, shipped_catalogue())
    if socket is not None:
        if config.access is None:
            raise CockpitError(
                ErrorCode.BAD_CONFIG, f"--socket is for a shared service. Add [access] to {place.config_file}."
            )
        if os.path.lexists(socket) and not socket.is_socket():
            raise CockpitError(ErrorCode.USAGE, f"{socket} exists, and is not a socket. Name a new file in a folder.")
        place = place._replace(public_socket=socket.absolute())
    server.serve(place, exit_when_idle=False, on_ready=lambda: tell(f"Listening on {place.socket}"))


@click.command()
@click.option("--agent", metavar="NAME", help="Whatever the client says, it is this agent.")
@click.option("--no-start", is_flag=True, help="Start no service.")
@home_option
def relay(agent: str | None, no_start: bool) -> None:
    """The far end of --ssh, and the command to force on an ssh key."""
    from cockpit.client.relay import relay

    if os.isatty(0):
        raise CockpitError(
            ErrorCode.USAGE, "This is what ssh runs on a bastion. From a laptop, use `cockpit --ssh HOST`."
        )
    relay(Launcher(home()), os.environ.get("COCKPIT_AGENT") or agent, starts=not no_start)


@click.command()
@service_options
def stop() -> None:
    """End the service. Waiting calls expire."""
    try:
        with_service(Client.stop_service, starts=False)
    except CockpitError as error:
        if error.code != ErrorCode.NOT_RUNNING:
            raise
        return say(error.text)
    return say("Stopped.")


@click.command()
@json_option
@service_options
def status(as_json: bool) -> None:
    """Show the service's pid, version and clients, and the open incidents. It exits with 1 if none is running."""
    incidents: list[Incident] = []

    async def work(client: Client) -> dict[str, Any]:
        state = await client.ask(wire.GetStatus())
        with suppress(CockpitError):  # an older service knows none, and a log that is down is among the problems
            incidents.extend(await client.ask(GetIncidents()))
        return state

    try:
        found = with_service(work, starts=False)
    except CockpitError as error:
        if error.code != ErrorCode.NOT_RUNNING:
            raise
        found = {"running": False, "pid": None, "version": None, "clients": []}
    if as_json:
        say_json(found | ({"incidents": incidents} if found["running"] else {}))
    else:
        say(
            "\n\n".join([presentation.result_text(found), *map(incident_text, incidents)])
            if found["running"]
            else "The service is not running. Any other command starts it."
        )
    sys.exit(not found["running"])
