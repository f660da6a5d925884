"""Making, approving and looking at calls."""

import asyncio
import sys
import time
from typing import Any

import click
import msgspec

from cockpit import display, wire
from cockpit.cli.common import (
    exit_status,
    home_option,
    json_option,
    say,
    say_json,
    tell,
    with_service,
    workspace_option,
)
from cockpit.client.calls import look_until, see_through
from cockpit.client.client import Client
from cockpit.client.terminal import attach
from cockpit.errors import CockpitError, Refusal
from cockpit.records import Record, Status
from cockpit.redaction import MASK
from cockpit.text import age, epoch
from cockpit.threads import in_thread

wait_option = click.option("--wait", type=click.FloatRange(0), metavar="SECONDS", help="Wait no longer than this.")


def _arguments(
    pairs: tuple[str, ...], as_json: str | None, **options: str | None
) -> tuple[dict[str, Any], dict[str, str]]:
    try:
        args = msgspec.json.decode(as_json or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise CockpitError("usage", f"--args must be a JSON object: {error}.") from None
    texts: dict[str, str] = {}
    for pair in (*pairs, *(f"{key}={value}" for key, value in options.items() if value is not None)):
        key, equals, value = pair.partition("=")
        if not equals:
            raise CockpitError("usage", f"Write arguments as KEY=VALUE, not {pair!r}. See `cockpit tool NAME`.")
        if key in texts or key in args:
            raise CockpitError("usage", f"{key} is given twice. Give it once.")
        texts[key] = value
    return args, texts


class _Progress:
    """Says on standard error what a call is waiting for, and prints a followed log as it comes."""

    def __init__(self) -> None:
        self.streamed = False
        self.call_id: str | None = None
        self._said = ""

    def __call__(self, update: wire.Update) -> None:
        if isinstance(update, wire.Lines):
            self.streamed = True
            say("\n".join(update.lines) or " ")
        elif isinstance(update, wire.CallChanged):
            record, self.call_id = update.record, update.record.id
            waiting = f"{display.headline(record)} waits for approval: `cockpit approve {record.id}`, or the screen."
            text = waiting if record.status is Status.PENDING else record.progress or ""
            if text and text != self._said:
                tell(text)
            self._said = text


async def _confirm(client: Client, call_id: str) -> None:
    """Show the preview and read one answer. Any but the right one raises, and the call goes on waiting."""
    review = await client.ask(wire.GetReview(call_id))
    record = review.record
    tell(display.record_text(record) + "\n")
    if MASK in f"{record.args}{record.reason}":
        tell(f"Some of this is masked. See it with `cockpit approve --reveal {call_id}`.")
    if review.outdated:
        tell(f"! {review.outdated}")
    away = review.away_seconds is not None and display.away_warning(review.away_seconds)
    while True:
        if away:
            tell(f"! {away}")
        print(
            f"Type {record.confirm} to run it: " if record.confirm else "Run it? [y/N] ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        answer = await in_thread(_read_line)
        try:
            await client.ask(wire.Approve([call_id], answer, told_away=bool(away)))
            return
        except Refusal as refusal:
            if refusal.code != "agent_away":
                raise
            away = refusal.text


def _read_line() -> str:
    """Unbuffered: a thread that holds the buffer's lock would abort the exit on Ctrl-C."""
    with open(0, "rb", buffering=0, closefd=False) as terminal:
        return terminal.readline().decode(errors="replace")


def _finish(record: Record, as_json: bool, *, streamed: bool = False) -> None:
    if as_json:
        say_json(record)
    elif record.status is Status.PREVIEWED and record.preview:
        say(record.preview.text)
        tell(f"Previewed only; nothing ran. Risk: {record.risk}; {record.rule}.")
    elif not streamed:
        say(display.result_text(record.result))
    if record.replayed:
        tell(display.replay_note(record))
    if not record.status.final:
        agent = "" if record.caller.is_operator else f" --agent {record.caller.name}"
        tell(f"Still {record.status}. Follow it with `cockpit show {record.id} --wait 60{agent}`.")
    elif record.error and not as_json:
        tell(display.outcome(record))
    for offer in () if as_json else record.offers:
        tell(display.offer_text(offer))
    sys.exit(exit_status(record))


@click.command()
@click.argument("tool")
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--args", "json_args", metavar="JSON", help="Arguments as one JSON object.")
@workspace_option
@click.option("--agent", metavar="NAME", help="Call as this agent.")
@click.option("--reason", metavar="TEXT", help="Why, for the approver and the log.")
@click.option("--preview", is_flag=True, help="Show what would happen, and run nothing.")
@wait_option
@json_option
@home_option
def call(
    tool: str,
    pairs: tuple[str, ...],
    json_args: str | None,
    workspace: str | None,
    agent: str | None,
    reason: str | None,
    preview: bool,
    wait: float | None,
    as_json: bool,
) -> None:
    """Make one call through the gate.

    At a terminal you are the operator, and confirm a change yourself. Otherwise it waits in the queue.
    """
    args, texts = _arguments(pairs, json_args, workspace=workspace, reason=reason)
    progress = _Progress()

    async def work(client: Client) -> Record:
        operator = client.caller.is_operator
        live = operator and not as_json and wait is None
        request = wire.Submit(
            tool, args, texts, wait=wait, preview_only=preview, tied=operator and wait is None, live=live
        )
        try:
            record = await see_through(client, request, progress)
            for problem in client.welcome.problems if client.welcome and not record.error else ():
                tell(f"Warning: {problem}")
            if operator and record.status is Status.PENDING:
                progress.call_id = record.id
                return await _confirm_own(client, tool, record.id, wait, progress)
            if operator and record.status is Status.RUNNING and await _is_interactive(client, tool):
                return await attach(client, record.id)
        except asyncio.CancelledError:  # Ctrl-C
            if progress.call_id is None:
                raise
            return await client.ask(wire.Withdraw(progress.call_id))
        return record

    _finish(with_service(work, agent=agent), as_json, streamed=progress.streamed)


async def _is_interactive(client: Client, tool: str) -> bool:
    return any(each.name == tool and each.interactive for each in await client.ask(wire.GetTools()))


async def _confirm_own(client: Client, tool: str, call_id: str, wait: float | None, progress: _Progress) -> Record:
    try:
        await _confirm(client, call_id)
    except Refusal as refusal:
        tell("That does not confirm it." if refusal.code == "wrong_answer" else refusal.text)
        return await client.ask(wire.Withdraw(call_id))
    if await _is_interactive(client, tool):
        return await attach(client, call_id)
    return await see_through(client, wire.Wait(call_id, wait), progress)


@click.command()
@json_option
@home_option
def queue(as_json: bool) -> None:
    """List the calls that wait for approval."""
    records = with_service(lambda client: client.ask(wire.GetQueue()))
    rows = [
        [
            each.id,
            each.caller.name,
            each.tool,
            each.target_text,
            str(each.risk),
            age(epoch(each.expires_at or "") - time.time()),
            each.reason or "",
        ]
        for each in records
    ]
    if as_json:
        say_json(records)
    else:
        say(
            display.table(["ID", "CALLER", "TOOL", "TARGET", "RISK", "LEFT", "REASON"], rows)
            if rows
            else "Nothing is waiting."
        )


@click.command()
@click.argument("call_id", metavar="ID")
@click.option("--reveal", is_flag=True, help="First show all that the caller supplied, unmasked. This is logged.")
@home_option
def approve(call_id: str, reveal: bool) -> None:
    """Read a waiting call's preview, and approve it. Only from a terminal."""

    async def work(client: Client) -> Record:
        if reveal:
            tell(display.outline(await client.ask(wire.Reveal(call_id))) + "\n")
        await _confirm(client, call_id)
        tell("Approved.")
        try:
            return await look_until(client, call_id, None)
        except asyncio.CancelledError:  # Ctrl-C ends the waiting, not the change
            return await look_until(client, call_id, 0)

    record = with_service(work)
    if record.status is Status.OK:
        tell(f"{display.headline(record)}: {display.outcome(record)}")
    _finish(record, as_json=False)


@click.command()
@click.argument("call_id", metavar="ID")
@click.option("--reason", metavar="TEXT", help="Why; the caller is told.")
@home_option
def reject(call_id: str, reason: str | None) -> None:
    """Reject a waiting call. Only from a terminal."""
    say(f"Rejected {display.headline(with_service(lambda client: client.ask(wire.Reject(call_id, reason))))}")


@click.command()
@click.argument("call_id", metavar="ID")
@click.option("--agent", metavar="NAME", help="As this agent, which collects its own call's outcome.")
@wait_option
@json_option
@home_option
def show(call_id: str, agent: str | None, wait: float | None, as_json: bool) -> None:
    """Show one call. The exit status is the call's."""
    record = with_service(lambda client: look_until(client, call_id, wait or 0), agent=agent)
    if as_json:
        say_json(record)
    else:
        say(display.record_text(record))
    sys.exit(exit_status(record))


def _set_freeze(frozen: bool, done: str) -> None:
    troubles = with_service(lambda client: client.ask(wire.SetFreeze(frozen)))
    say(done)
    for trouble in troubles:
        tell(f"Warning: {trouble}")


@click.command()
@home_option
def freeze() -> None:
    """Stop every agent's changes. Anyone may."""
    _set_freeze(True, "Frozen: no agent's change runs until an operator runs `cockpit thaw`.")


@click.command()
@home_option
def thaw() -> None:
    """Lift the freeze, which runs nothing. Only from a terminal."""
    _set_freeze(False, "Thawed. Calls that were waiting still need approval.")
