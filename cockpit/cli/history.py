"""Reading and verifying the log."""

import sys

import click

from cockpit import display, wire
from cockpit.cli.common import home_option, json_option, say, say_json, tell, with_service
from cockpit.client.client import Client, Disconnected
from cockpit.errors import CockpitError
from cockpit.records import Record, Status
from cockpit.text import counted, duration, parse_since, visible

_BEFORE_FOLLOWING = 20


def _line(record: Record) -> str:
    parts = [
        record.requested_at,
        record.id,
        f"{record.status:<9}",
        f"{record.caller.name:<14}",
        display.headline(record),
    ]
    if record.decided_by:
        parts.append(f"{'rejected' if record.status is Status.REJECTED else 'approved'} by {record.decided_by.name}")
    if record.duration_ms is not None:
        parts.append(duration(record.duration_ms))
    return visible("  ".join(parts))


@click.group(invoke_without_command=True)
@click.option("-f", "--follow", is_flag=True, help="Go on printing calls as their status changes.")
@click.option("--since", metavar="T", help="A span such as 2h, or an ISO time.")
@click.option("--agent", metavar="NAME", help="Only this caller's calls.")
@click.option("--search", metavar="TEXT", help="Only calls that hold all these words.")
@click.option("--last", type=click.IntRange(1, 10_000), metavar="N", help="Only the newest N.")
@json_option
@home_option
def log(
    follow: bool, since: str | None, agent: str | None, search: str | None, last: int | None, as_json: bool
) -> None:
    """Print the logged calls, oldest first."""
    if click.get_current_context().invoked_subcommand is not None:
        return
    try:
        began = None if since is None else parse_since(since)
    except ValueError as error:
        raise CockpitError("usage", f"--since: {error}.") from None
    told: dict[str, Status] = {}

    def show(update: wire.Update) -> None:
        if isinstance(update, wire.CallChanged) and told.get(update.record.id) is not update.record.status:
            told[update.record.id] = update.record.status
            if len(told) > 10_000:
                del told[next(iter(told))]
            if as_json:
                say_json(update.record)
            else:
                say(_line(update.record))

    async def work(client: Client) -> None:
        everything = last is None and (not follow or began is not None)
        query = wire.SearchLog(since=began, agent=agent, text=search, limit=last or _BEFORE_FOLLOWING)
        while True:
            try:
                return await client.ask(wire.ReadLog(query, everything, follow), show)
            except Disconnected:
                if not follow:
                    raise
                everything = False
                await client.service_returns()

    with_service(work)
    if not told and not as_json:
        tell("No call matches." if since or agent or search else "No call has been made yet.")


@log.command()
@click.option("--anchor", metavar="HASH", help="A head kept elsewhere, to catch a cut tail too.")
@json_option
@home_option
def verify(anchor: str | None, as_json: bool) -> None:
    """Check that no event has been edited or removed."""
    found = with_service(lambda client: client.ask(wire.VerifyLog(anchor)))
    if as_json:
        say_json(found)
    elif found.ok:
        say(f"The log is intact: {counted(found.events, 'event')}.\nHead: {found.head}")
    else:
        tell(f"The log is broken. {found.problem} Keep a copy of it as it is.")
    sys.exit(0 if found.ok else 1)


@log.command()
@home_option
def events() -> None:
    """Print every link of the chain as JSON: calls, freezes, reveals and config changes."""

    async def work(client: Client) -> None:
        after = 0
        while page := await client.ask(wire.GetEvents(after)):
            for event in page:
                say_json(event)
            after = page[-1].seq

    with_service(work)
