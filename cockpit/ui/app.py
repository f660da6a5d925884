"""The application: a thin shell around the main screen, with the keys that work anywhere."""

import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from rich.console import Console
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.worker import Worker

from cockpit.client.client import Client
from cockpit.config.home import Home
from cockpit.config.model import DEFAULT_THEME
from cockpit.config.themes import find_theme, theme_files
from cockpit.config.toml_file import ConfigError, read_toml
from cockpit.protocol import wire
from cockpit.protocol.records import Record
from cockpit.ui.base import BaseApp
from cockpit.ui.main_screen import MainScreen
from cockpit.ui.paced_driver import PacedApp
from cockpit.ui.styler import Styler, with_grey_backgrounds
from cockpit.util.errors import CockpitError
from cockpit.util.text import visible_block

if TYPE_CHECKING:
    from cockpit.ui.dialogs.palette import Command

_EXPORTING = (
    "For the write-up, run this in a shell: cockpit incident export > incident.md (or cockpit log export --since 2h)"
)


def _styler_for(home: Home | None, name: str) -> Styler:
    """The theme, or as near as this terminal gets."""
    theme, console = find_theme(home, name), Console(force_terminal=True)
    if console.no_color or console.color_system == "standard":
        return Styler(name, find_theme(None, "16-colour"))
    return Styler(name, theme if console.color_system == "truecolor" else with_grey_backgrounds(theme))


def _initial_styler(home: Home) -> Styler:
    """The service says which theme applies. Reading the config first only avoids a flash of the default one."""
    with suppress(ConfigError, CockpitError):
        return _styler_for(home, str(read_toml(home.config_file).get("theme", DEFAULT_THEME)))
    return _styler_for(None, DEFAULT_THEME)


class CockpitApp(BaseApp, PacedApp, inherit_bindings=False):
    CSS_PATH = Path(__file__).with_name("cockpit.tcss")
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+x", "freeze", "freeze every agent's changes, or lift the freeze", priority=True),
        Binding("ctrl+c,ctrl+q", "quit", "quit; waiting calls go on waiting", priority=True),
    ]

    def __init__(self, client: Client, view: str | None = None, view_args: dict[str, Any] | None = None) -> None:
        super().__init__(client, _initial_styler(client.launcher.home))
        self.animation_level = "none"
        # An error in the command line, printed once the screen has closed.
        self.startup_error: CockpitError | None = None
        self._opening = (view, view_args or {})
        self.model.choose_workspace(self._opening[1].get("workspace"))
        self._configured_theme = self.styler.name
        self._apply_theme()
        self.stylesheet.set_variables(self.get_css_variables())
        self._styled_in = self.styler

    def refresh_css(self, animate: bool = True) -> None:
        """Textual asks for this after the first theme too, and would parse every style a second time."""
        if self._styled_in is not self.styler:
            self._styled_in = self.styler
            super().refresh_css(animate)

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(*self._opening)
        return self.main

    async def on_load(self) -> None:
        self.run_worker(self.model.follow(self._opening[0]))
        await self.model.let_greeting_go_first()

    def on_mount(self) -> None:
        self.at_each_redraw(self, self._follow_theme)
        self._follow_theme()
        self.at_each_redraw(self, self._follow_service)
        self.main.call_after_refresh(lambda: self.run_worker(self._take_keys()))

    async def _take_keys(self) -> None:
        """Hold the keys typed during start-up until the rows and panes that they refer to are there."""
        if self.model.connected.is_set():
            await self.model.let_rows_go_first()
        await self.main.add_other_panes()
        await self.model.settle()
        if self._opening[0]:
            self.run_worker(self._leave_if_no_view(self._opening[0]))
        self._follow_service()
        self._following_away: Worker[None] = self.run_worker(self.away.follow)  # a coroutine might never be started
        await self.deliver_keys()

    async def _leave_if_no_view(self, word: str) -> None:
        from cockpit.ui.startup_view import view_name_error

        if error := await view_name_error(word, self.main.inventory):
            self.startup_error = error
            self.exit()

    async def on_unmount(self) -> None:
        await self.away.save()
        await self.client.close()

    def _follow_service(self) -> None:
        self.away.model_changed()
        name, waiting = self.client.launcher.remote or "cockpit", len(self.model.queue)
        state = "offline" if self.model.connection_error else waiting and f"{waiting} waiting"
        self.set_terminal_title(f"({state}) {name}" if state else name)

    def _follow_theme(self) -> None:
        if self.model.state and self.model.state.theme != self._configured_theme:
            self._configured_theme = self.model.state.theme
            self.use_theme(self._configured_theme)

    def use_theme(self, name: str) -> None:
        try:
            self.styler = _styler_for(self.client.launcher.home, name)
        except (CockpitError, ConfigError) as error:
            return self.say(f"The theme is unchanged: {error}", "danger")
        self._apply_theme()
        return self.redraw()

    def _apply_theme(self) -> None:
        self.register_theme(theme := self.styler.textual_theme())
        self.theme = theme.name

    def action_palette(self) -> None:
        """The dialog is kept, since building one takes longer than a key may."""
        from cockpit.ui.commands import Commands
        from cockpit.ui.dialogs.palette import PaletteDialog

        if not self.is_screen_installed("palette"):
            commands = Commands(self, self.main, self._own_commands)
            self.install_screen(PaletteDialog("Go to, or run", commands.find, commands.load), "palette")
        self._themes = theme_files(self.client.launcher.home)
        self.push_screen("palette")

    def _own_commands(self) -> list["Command"]:
        from cockpit.ui.dialogs.palette import Command

        return [
            Command("note", "log", "add a note for the write-up", self.action_note),
            Command("export", "log", "how to get the write-up", partial(self.say, _EXPORTING), ("timeline",)),
            Command("freeze", "gate", "stop every agent's changes", partial(self.set_freeze, True)),
            Command("thaw", "gate", "lift the freeze", self.ask_to_thaw),
            *(Command(f"theme {name}", "theme", "", partial(self.use_theme, name)) for name in self._themes),
            Command("help", "", "every key", self.action_help, ("?",)),
            Command("quit", "", "waiting calls go on waiting", self.exit, ("q", "q!", "exit")),
        ]

    def action_next_step(self) -> None:
        from cockpit.ui.next_steps import choose_next

        choose_next(self, self.next_steps, [*self.running.values(), *self.model.plans.values()])

    def action_undo(self) -> None:
        from cockpit.ui.next_steps import undo

        undo(self, self.last_change)

    def action_note(self) -> None:
        from cockpit.ui.dialogs.note import NoteDialog

        about = "It stays in the log, and goes into `cockpit log export`."
        if self.model.incidents:
            about = "It goes into the incident, and shows above the panes unless another is pinned."
        self.push_screen(NoteDialog("Note", about, lambda text: wire.AddNote(text, self.model.workspace), "Noted."))

    def drill(self, view: str, view_args: dict[str, Any], within: str, identity: str | None) -> None:
        self.main.inventory.drill(view, view_args, within, identity)

    def show_evidence(self, record: Record) -> None:
        from cockpit.ui.dialogs.evidence import EvidenceDialog

        self.push_screen(EvidenceDialog(record))

    def action_help(self) -> None:
        from cockpit.ui.dialogs.viewer import ViewerDialog
        from cockpit.ui.key_reference import help_text, key_sections

        view, pane = self.main.inventory.view, self.main.active
        sections = key_sections(self.BINDINGS, {view.name: self.main.inventory.keys.actions()} if view else {})
        here = view.name if view and pane == "inventory" else pane
        self.push_screen(ViewerDialog("Keys", help_text(sections, here.capitalize())))

    def action_leave_for(self, pane: str) -> None:
        while self.screen is not self.main:
            self.pop_screen()
        self.main.action_show(pane)

    def action_freeze(self) -> None:
        if self.model.state and self.model.state.frozen:
            self.ask_to_thaw()
        else:
            self.set_freeze(True)

    def ask_to_thaw(self) -> None:
        from cockpit.ui.dialogs.are_you_sure import AreYouSureDialog

        if self.screen.name != "thaw":
            then = "Agents can then ask for changes again. Nothing that waits runs by itself."
            dialog = AreYouSureDialog("Lift the freeze?", then, "lift it", name="thaw")
            self.push_screen(dialog, lambda yes: self.set_freeze(False) if yes else None)

    def set_freeze(self, frozen: bool) -> None:
        async def ask() -> None:
            try:
                warnings = await self.client.ask(wire.SetFreeze(frozen))
            except CockpitError as error:
                return self.say(error.text, "danger")
            done = (
                "Frozen: no agent's change runs. Press ctrl+x again to lift it." if frozen else "The freeze is lifted."
            )
            return self.say(" ".join([done, *warnings]), "warning" if warnings else "good")

        self.run_worker(ask())

    def fault_report(self, error: Exception) -> Text:
        """Textual's own report prints every local variable, and so whatever secret was at hand."""
        from cockpit.redaction.redactor import Redactor

        cause = getattr(error, "error", error)  # a failed worker wraps it
        report = Redactor().text("".join(traceback.format_exception(cause)))
        advice = "The screen hit a fault of its own. The service and its queue are unharmed: run `cockpit` again."
        return Text(visible_block(report + advice))
