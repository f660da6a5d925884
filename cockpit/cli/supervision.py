"""Supervising agents without the screen."""

from typing import Any

import click

from cockpit import presentation
from cockpit.cli import completion_values
from cockpit.cli.common import json_option, say, say_json, service_options, with_service
from cockpit.cli.decisions import answer_questions
from cockpit.cli.prompts import finish
from cockpit.client.client import Client
from cockpit.presentation.agent_tree import flattened
from cockpit.protocol import wire
from cockpit.protocol.records import Caller
from cockpit.protocol.sandboxes import AllowHost
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, suggestion

_OWN_TOOLS = 'Its own shell and file tools stop only under hook_mode = "gate". `cockpit freeze` stops their changes.'
_name = click.argument("name", metavar="AGENT")
_account = click.option("--account", metavar="LOGIN", help="On a shared service, whose agent of that name.")


@click.command()
@click.argument("call_id", metavar="ID", shell_complete=completion_values.waiting_calls)
@service_options
def answer(call_id: str) -> None:
    """Answer an agent's questions. Only from a terminal."""
    finish(with_service(lambda client: answer_questions(client, call_id)), as_json=False)


@click.group(invoke_without_command=True)
@json_option
@service_options
def grants(as_json: bool) -> None:
    """List the grants that `approve --grant` has made. Only from a terminal."""
    if click.get_current_context().invoked_subcommand:
        return None
    found = [grant for info in with_service(lambda client: client.ask(wire.GetAgents())) for grant in info.grants]
    if as_json:
        return say_json(found)
    return say("\n".join(f"{each.id}  {presentation.grant_text(each)}" for each in found) or "There is no grant.")


@grants.command()
@click.argument("grant_id", metavar="ID")
@service_options
def revoke(grant_id: str) -> None:
    """End a grant."""
    with_service(lambda client: client.ask(wire.Remove("grant", grant_id)))
    say(f"Revoked grant {grant_id}.")


@click.group(invoke_without_command=True)
@json_option
@service_options
def agents(as_json: bool) -> None:
    """List the agents, with their runs, grants, schedules and notes. Only from a terminal."""
    if click.get_current_context().invoked_subcommand:
        return None
    found = with_service(lambda client: client.ask(wire.GetAgents()))
    if as_json:
        return say_json(found)
    rows = [[lines + node.label, node.state, node.text] for lines, node in flattened(found)]
    return say(presentation.table(["AGENT", "STATE", "WHAT"], rows) if rows else "No agent has called yet.")


async def _find(client: Client, name: str, account: str | None) -> Caller:
    """Find the agent first, so that a misspelt name does not seem to have been paused."""
    known = [info.agent for info in await client.ask(wire.GetAgents()) if not info.agent.is_operator]
    found = [each for each in known if each.name == name and account in (None, each.account)]
    if len(found) > 1:
        raise CockpitError(
            ErrorCode.AMBIGUOUS, f"Say whose with --account: {', '.join(str(it.account) for it in found)}."
        )
    if not found:
        advice = suggestion(name, (each.name for each in known)) or " See `cockpit agents`."
        raise CockpitError(ErrorCode.USAGE, f"No agent {name!r} has called since the service started.{advice}")
    return found[0]


def _control_agent(name: str, account: str | None, done: str, **changes: Any) -> None:
    async def work(client: Client) -> None:
        itself = not client.caller.is_operator and name == client.caller.name
        await client.ask(wire.ControlAgent(None if itself else await _find(client, name, account), **changes))

    with_service(work)
    say(done)


@agents.command()
@_name
@_account
@service_options
def pause(name: str, account: str | None) -> None:
    """Refuse all of an agent's calls."""
    _control_agent(name, account, f"Paused {name}, until `cockpit agents resume {name}`.\n{_OWN_TOOLS}", paused=True)


@agents.command()
@_name
@_account
@service_options
def resume(name: str, account: str | None) -> None:
    """End a pause."""
    _control_agent(name, account, f"Resumed {name}.", paused=False)


@agents.command("plan-mode")
@_name
@click.option("--end", is_flag=True, help="End it. Only an operator can.")
@_account
@service_options
def plan_mode(name: str, end: bool, account: str | None) -> None:
    """Let an agent only read and propose. An agent may name itself."""
    _control_agent(
        name, account, "Plan mode has ended." if end else f"{name} may only read and propose.", plan_mode=not end
    )


@agents.command()
@_name
@_account
@service_options
def disconnect(name: str, account: str | None) -> None:
    """Close an agent's connections, withdraw its waiting calls, revoke its grants and pause it."""
    _control_agent(name, account, f"Disconnected and paused {name}.\n{_OWN_TOOLS}", disconnect=True)


@agents.command()
@_name
@click.argument("text")
@_account
@service_options
def tell(name: str, text: str, account: str | None) -> None:
    """Send an agent a note, which arrives with its next result."""
    _control_agent(name, account, f"{name} gets your note with its next result.", note=text)


@agents.command()
@_name
@click.argument("host")
@_account
@service_options
def allow(name: str, host: str, account: str | None) -> None:
    """Let an agent in `cockpit run` reach a host, until that run ends."""

    async def work(client: Client) -> None:
        await client.ask(AllowHost(await _find(client, name, account), host))

    with_service(work)
    say(f"{name} may reach {host} for this run.")


@agents.command()
@click.argument("kept_id", metavar="ID")
@service_options
def forget(kept_id: str) -> None:
    """Delete a note that an agent has kept, or a schedule."""

    async def work(client: Client) -> str:
        schedules = {each.id for info in await client.ask(wire.GetAgents()) for each in info.schedules}
        await client.ask(removal := wire.Remove("schedule" if kept_id in schedules else "note", kept_id))
        return removal.kind

    say(f"Deleted {with_service(work)} {kept_id}.")


@agents.command()
@click.argument("call_id", metavar="ID", shell_complete=completion_values.recent_calls)
@service_options
def cancel(call_id: str) -> None:
    """Stop a running call, if its tool can be stopped."""
    record = with_service(lambda client: client.ask(wire.Cancel(call_id)))
    say(f"{presentation.headline(record)}: {presentation.outcome(record)}")
