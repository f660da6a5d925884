"""The words around the inventory's rows: its title, its footnote, and why there is no row."""

from functools import lru_cache

from rich.text import Text

from cockpit.protocol.views import ViewInfo
from cockpit.ui.breadcrumbs import PROBLEMS, Location
from cockpit.ui.styler import Styler
from cockpit.ui.subscription import ViewSubscription
from cockpit.ui.widgets.table import Table

BY_LABEL = "-l"
_WAYS_OUT = {"context": ":ctx context", "namespace": ":ns namespace   0 all"}


def about(table: Table, following: ViewSubscription, here: Location | None) -> str:
    rows, state = table.rows, following.state
    count = (
        f"{'…' if rows.filtering else len(rows.order)}/{len(rows.all)}"
        if rows.query or rows.faults
        else str(len(rows.all))
    )
    is_counted = state in ("live", "partial") or bool(rows.all)
    words = ([f"({count})"] if is_counted else []) + ([state] if state != "live" else [])
    words += [f"of {here.within}"] if here and here.within and "goes_to" not in here.view_args else []
    namespace = following.view_target and following.view_target.target.get("namespace")
    if here and here.view.name == PROBLEMS and namespace and not here.within:  # so that nobody takes it for all
        words.append(f"only in {namespace}; 0 shows all")
    words += [f"{BY_LABEL} {here.view_args['selector']}"] if here and here.view_args.get("selector") else []
    words += (
        (["faults"] if rows.faults else [])
        + (["wide"] if table.wide else [])
        + ([f"{len(rows.marked)} marked"] if rows.marked else [])
    )
    return " ".join(words)


def why_empty(following: ViewSubscription, view: ViewInfo | None, name: str) -> tuple[str, str]:
    """The text to show when there is no row, and its role in the theme."""
    name = name.replace("-", " ")
    where, message = f" in {following.view_target.label}" if following.view_target else "", following.message
    own_ways = (keys for part, keys in _WAYS_OUT.items() if view and part in view.takes)
    ways_out = "   ".join(["← → views", ":ws workspace", *own_ways])
    if following.state == "loading":
        return f"Loading {name}{where}…\n{message}".rstrip(), "muted"
    if following.state == "live":
        return f"{(view and view.empty) or f'There are no {name}{where}.'}\n{ways_out}", "muted"
    if following.state == "forbidden":
        return f"You may not see these {name}.\n{message}", "danger"
    if following.state == "partial":
        return f"Nothing was found in what could be seen.\n{message}\n{ways_out}", "warning"
    return f"Cannot show {name}.\n{message}\n{ways_out}", "danger"


def footnote(styler: Styler, places: list[Location], stops: list[str], width: int) -> Text:
    """The path back from a drill-down, or else the neighbouring views."""
    if len(places) > 1:
        return styler.text(" › ".join(place.name for place in places) + "  esc goes back", "muted")
    if not places or places[0].view.name not in stops:
        return Text()
    here = places[0].name
    return _neighbours(styler, here, tuple(here if name == places[0].view.name else name for name in stops), width)


@lru_cache(maxsize=8)
def _neighbours(styler: Styler, here: str, stops: tuple[str, ...], width: int) -> Text:
    while len("  ".join(stops)) > width - 8 and len(stops) > 1:
        stops = stops[1:] if stops.index(here) > len(stops) // 2 else stops[:-1]
    shown = [styler.badge(name, "accent") if name == here else styler.text(f" {name} ", "muted") for name in stops]
    return styler.text("←", "muted") + Text().join(shown) + styler.text("→", "muted")
