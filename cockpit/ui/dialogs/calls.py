"""Making calls from the screen: a read opens in the viewer, and a change in the confirmation."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from cockpit import presentation
from cockpit.client.terminal import attach
from cockpit.presentation.places import in_production
from cockpit.protocol import wire
from cockpit.protocol.plans import PLAN_TOOLS
from cockpit.protocol.records import Record, Status, ToolInfo
from cockpit.ui.base import BaseApp
from cockpit.ui.dialogs.confirm import ConfirmDialog
from cockpit.ui.dialogs.plan import PlanDialog
from cockpit.ui.dialogs.plan_progress import PlanProgressDialog
from cockpit.ui.dialogs.viewer import ViewerDialog
from cockpit.util.errors import CockpitError


def run_tool(
    app: BaseApp,
    tool: ToolInfo,
    requests: list[wire.Submit],
    title: str,
    then: Callable[[], None] = lambda: None,
    if_cancelled: str = "",
) -> None:
    """`then` is called once a change has been confirmed, or a read has been given the terminal."""

    def closed(confirmed: bool | None) -> None:
        if confirmed:
            then()
            if len(dialog.records[0].steps) > 1:
                app.push_screen(PlanProgressDialog(dialog.records[0]))
            if tool.interactive:
                app.leaving = not dialog.records[0].barred
                app.run_worker(_hand_over(app, wire.Wait(dialog.records[0].id, tied=True)))
        elif if_cancelled and app.notice is None:  # a dialog that closes by itself has said why
            app.say(if_cancelled)

    if tool.opens_at_once and len(requests) == 1 and requests[0].shown:
        app.leaving = True
        app.run_worker(_open_shell(app, replace(requests[0], tied=True), title))
    elif tool.interactive and len(requests) > 1:
        app.say("A terminal goes to one row at a time. Press esc to clear the marks.", "warning")
    elif tool.risk.changes:
        kind = PlanDialog if tool.name in PLAN_TOOLS else ConfirmDialog
        app.push_screen(dialog := kind(title, own=[replace(each, tied=True) for each in requests]), closed)
    elif tool.interactive:
        then()
        app.run_worker(_hand_over(app, replace(requests[0], tied=True)))
    else:
        app.push_screen(ViewerDialog(title, requests[0]))


def _needs_reading(record: Record) -> bool:
    """Whether a shell's preview holds anything that the operator should see before the shell opens."""
    preview = record.preview
    unusual = preview is None or preview.incomplete or bool(preview.warnings)
    return unusual or bool(record.confirm or record.barred) or in_production(record)


async def _open_shell(app: BaseApp, request: wire.Submit, title: str) -> None:
    """Opening a shell changes nothing yet, so the key pressed on its row stands for the `y`."""
    try:
        record = await app.client.ask(request)
        waiting = wire.Wait(record.id, tied=True)
        if record.status is not Status.PENDING:
            return app.report(record)
        if _needs_reading(record):
            app.leaving = False
            closed: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()
            app.push_screen(ConfirmDialog(title, own=[replace(waiting, wait=0)]), closed.set_result)
            if not await closed:
                return None
            app.leaving = not record.barred
        else:
            await app.client.ask(wire.Approve([record.id], "y"))
        return await _hand_over(app, waiting)
    except CockpitError as error:
        return app.say(error.text, "danger")
    finally:
        app.leaving = False


@contextmanager
def suspended(app: BaseApp) -> Iterator[None]:
    """The screen goes on following the service meanwhile, and draws nothing."""
    failure = None
    with app.batch_update(), app.suspend():
        try:
            yield
        except Exception as error:  # Textual would not take the terminal back
            failure = error
    if failure:
        raise failure


async def _running(app: BaseApp, request: wire.Submit | wire.Wait) -> Record:
    record = await app.client.ask(replace(request, wait=0))
    while record.status is Status.PENDING:  # it waits for a second person's approval
        record = await app.client.ask(wire.Wait(record.id, 0.5, tied=True))
    return record


async def _hand_over(app: BaseApp, request: wire.Submit | wire.Wait) -> None:
    try:
        record = await _running(app, request)
        if not record.status.final:
            app.track([record])
            with suspended(app):
                print(
                    f"\x1b[2J\x1b[H{presentation.headline(record)}. When it ends, you are back in Cockpit.", flush=True
                )
                await attach(app.client, record.id)
        elif isinstance(request, wire.Submit):
            app.report(record)
    except CockpitError as error:
        app.say(error.text, "danger")
    finally:
        app.leaving = False
