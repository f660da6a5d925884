"""Every key, read from the bindings themselves: for `?`, and for the manual."""

from collections.abc import Iterable

from textual.binding import BindingType

from cockpit.records import Action
from cockpit.ui.base import Hint, hints_of
from cockpit.ui.dialogs.confirm import Confirm
from cockpit.ui.dialogs.form import Form
from cockpit.ui.dialogs.plan import ConfirmPlan
from cockpit.ui.dialogs.question import Answering
from cockpit.ui.dialogs.viewer import Viewer
from cockpit.ui.main_screen import MainScreen
from cockpit.ui.panes.agents import Agents
from cockpit.ui.panes.approvals import Approvals
from cockpit.ui.panes.catalogue import Catalogue
from cockpit.ui.panes.inventory import Inventory
from cockpit.ui.panes.log import Log
from cockpit.ui.panes.pane import Pane
from cockpit.ui.widgets.reader import Reader
from cockpit.ui.widgets.table import Table


def key_sections(everywhere: list[BindingType], views: dict[str, Iterable[Action]]) -> dict[str, list[Hint]]:
    def every(*bindings: BindingType) -> list[Hint]:
        return hints_of(bindings, every=True)

    on_rows = {name.capitalize(): [Hint(each.key, each.label) for each in actions] for name, actions in views.items()}
    return {
        "Anywhere": every(*everywhere),
        "Panes": every(*MainScreen.BINDINGS),
        "Tables": every(*Table.BINDINGS, *Pane.BINDINGS),
        "Inventory": [*every(*Inventory.BINDINGS), Hint("1-9", "the namespaces that you have used, in order")],
        **{name: hints for name, hints in on_rows.items() if hints},
        "Catalogue": every(*Catalogue.BINDINGS),
        "Approvals": every(*Approvals.BINDINGS),
        "Log": every(*Log.BINDINGS),
        "Agents": every(*Agents.BINDINGS),
        "Confirming": [
            Hint("y", "run a write"),
            Hint("enter", "run it, once its name is typed"),
            *every(*Confirm.BINDINGS),
        ],
        "Plans": every(*ConfirmPlan.BINDINGS),
        "Questions": every(*Answering.BINDINGS),
        "Forms": every(*Form.BINDINGS),
        "Viewer": every(*Reader.BINDINGS, *Viewer.BINDINGS),
    }


def help_text(sections: dict[str, list[Hint]], first: str) -> str:
    """With the section for where the user is at the top."""
    ordered = sorted(sections.items(), key=lambda section: section[0] != first)
    return "\n\n".join(
        "\n".join([name, *(f"  {keys:<15}  {label}" for keys, label in hints)]) for name, hints in ordered
    )
