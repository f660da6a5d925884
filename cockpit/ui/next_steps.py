"""What can follow a call: what it offers, undoing it, or cancelling it."""

from collections.abc import Iterable
from functools import partial

from cockpit import wire
from cockpit.display import headline, status_word
from cockpit.errors import CockpitError, Offer
from cockpit.records import Record
from cockpit.ui.base import BaseApp
from cockpit.ui.calling import take_offer
from cockpit.ui.dialogs.palette import Command, Palette


def choose_next(app: BaseApp, offers: Iterable[Offer], running: Iterable[Record]) -> None:
    def take(offer: Offer) -> None:
        app.offer([])
        take_offer(app, offer)

    commands = [Command(each["label"], "", "", partial(take, each)) for each in offers]
    lone_offer = len(commands) == 1
    commands += [Command(f"cancel {headline(each)}", "", "", partial(cancel, app, each)) for each in running]
    if not commands:
        app.say("There is no next step on offer.")
    elif lone_offer and len(commands) == 1:
        commands[0].run()
    else:
        app.push_screen(Palette("What next?", lambda words: [each for each in commands if words in each.name]))


def cancel(app: BaseApp, record: Record) -> None:
    async def ask() -> None:
        try:
            app.track([record])
            await app.client.ask(wire.Cancel(record.id))
        except CockpitError as error:
            app.say(error.text, "danger")

    app.run_worker(ask())


def undo(app: BaseApp, record: Record | None) -> None:
    if record is None:
        app.say("You have changed nothing from this screen. To undo another call, pick it in the Log (F4).")
    elif record.undo is None:
        why = "it has no true inverse" if record.status == "ok" else f"it is {status_word(record)}"
        app.say(f"Cannot undo {headline(record)}: {why}.", "warning")
    else:
        take_offer(app, record.undo)
