"""The inventory: one live view at a time, and the ways from one to another."""

import time
from typing import Any, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container

from cockpit.protocol.views import Row, ViewInfo
from cockpit.ui.base import Hint
from cockpit.ui.breadcrumbs import ANY_KIND, KUBE_ARGS, Breadcrumbs, Location
from cockpit.ui.panes import captions
from cockpit.ui.panes.pane import Pane
from cockpit.ui.panes.report import ReportPanel, successor
from cockpit.ui.panes.row_keys import RowKeys
from cockpit.ui.subscription import ViewSubscription
from cockpit.ui.widgets.label import Label
from cockpit.ui.widgets.table import Table
from cockpit.util.errors import suggestion
from cockpit.util.text import age

_SORT_KEYS = {"N": "NAME", "A": "AGE", "S": "STATUS", "R": "RESTARTS", "C": "CPU", "M": "MEMORY"}
_BLOCKED_BY_PROBLEM = "Nothing can be shown until the problem above is mended."
_SIDE_BY_SIDE = 150


class InventoryPane(Pane):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,d", "open", "details", show=False, tooltip="drill into it, or its details"),
        Binding("W", "why", "why", show=False, tooltip="why it is failing: the problem that it is part of"),
        Binding("L", "log_beside", "log beside", show=False, tooltip="its log beside the list, or close that"),
        Binding("c", "copy", "copy", show=False, tooltip="copy its name"),
        Binding("Q", "ask", "ask", show=False, tooltip="ask the built-in agent about it"),
        Binding("right", "step_view(1)", "next view", show=False),
        Binding("left", "step_view(-1)", "previous view", show=False),
        Binding("minus", "last_view", "the view before this one", show=False),
        Binding("left_square_bracket", "step_history(-1)", "back through the views that you opened", show=False),
        Binding("right_square_bracket", "step_history(1)", "forward through them", show=False),
        Binding("space", "mark", "mark", show=False, tooltip="mark a row, to act on several"),
        Binding("ctrl+@", "mark_range", "mark a range", show=False, tooltip="mark from the nearest mark to here"),
        Binding("q", "clear", "back", show=False, tooltip="the same as esc"),
        Binding("ctrl+z", "faults", "faults", show=False, tooltip="only what is failing or not ready, or all"),
        Binding("ctrl+w", "wide", "wide", show=False, tooltip="the wide columns first, or the usual ones"),
        Binding("0", "all_namespaces", "all namespaces", show=False),
        *(Binding(key, f"sort('{name}')", f"sort by {name.lower()}", show=False) for key, name in _SORT_KEYS.items()),
        Binding("greater_than_sign", "step_sort(1)", "sort by the next column", show=False),
        Binding("less_than_sign", "step_sort(-1)", "sort by the previous column", show=False),
    ]

    def __init__(self, view: str | None, view_args: dict[str, Any]) -> None:
        super().__init__(Table())
        self.breadcrumbs = Breadcrumbs(view_args)
        self.beside = Container(self.table, id="beside")
        self._first_view = view
        self._must_choose_view = True  # no view has been chosen yet
        self._banner = Label(classes="state")
        self._report = ReportPanel()
        self._hints: list[Hint] = []

    @property
    def view(self) -> ViewInfo | None:
        return self.breadcrumbs.here.view if self.breadcrumbs.here else None

    def compose(self) -> ComposeResult:
        self.following = ViewSubscription(self.model, self.table, self._rows_changed)
        self.keys = RowKeys(self, self.breadcrumbs, self.beside, self.open, lambda: self.following.message)
        yield self._banner
        yield self.beside
        yield self._report

    def on_mount(self) -> None:
        self.set_interval(1, self._tick)
        self.cockpit.call_changed.subscribe(self, self.keys.fix_outcome.call_changed)

    def _tick(self) -> None:
        if self.following.as_of or self._report.display:
            self.update()

    def _rows_changed(self) -> None:
        following, here = self.following, self.breadcrumbs.here
        self._show_production(following.view_target.production if following.view_target else False)
        if following.view_target is not self.model.view_target or following.offers != self.model.view_offers:
            self.model.view_target, self.model.view_offers = following.view_target, following.offers
            if following.view_target and "context" in following.view_target.target and here and not here.within:
                self.breadcrumbs.view_args.setdefault("context", following.view_target.target["context"])
            if following.view_target and here and here.view.name == ANY_KIND and not here.plural:
                self.run_worker(self._name_kind(here), group="kind")
            self.cockpit.redraw()
        self.update()

    def _show_production(self, production: bool | list[dict[str, str]]) -> None:
        self.set_class(production is True, "-production")
        self.table.production = production if isinstance(production, list) else []

    async def _name_kind(self, place: Location) -> None:
        from cockpit.ui.kinds import plural_of

        place.plural = await plural_of(self.model, place.name)
        self.update()

    def _return_to_row(self, here: Location) -> None:
        rows = self.table.rows
        named = ((at, rows.all[key]) for at, key in enumerate(rows.order))
        at = next((at for at, row in named if here.selected in (row.identity or row.key, row.name)), None)
        if at is not None and not self.table.touched:
            self.table.touched = True
            self.table.select(at)
        if self.table.touched or self.following.state != "loading":
            here.selected = None

    def selection(self) -> Row | None:
        returning = self.breadcrumbs.here and self.breadcrumbs.here.selected and not self.table.touched
        if returning or (self.table.rows.lost and self.following.state == "loading"):
            self.cockpit.say("The row that you were on is still loading, so nothing was done.", "warning")
            return None
        return super().selection()

    def update(self) -> None:
        if self.breadcrumbs.here and self.breadcrumbs.here.selected:
            self._return_to_row(self.breadcrumbs.here)
        if self._must_choose_view and self.model.views and self.model.listed_for == self.model.workspace:
            self._choose_view()
        self.beside.set_class(self.size.width >= _SIDE_BY_SIDE, "-across")
        state, message, rows, here = (
            self.following.state,
            self.following.message,
            self.table.rows,
            self.breadcrumbs.here,
        )
        name = here.name if here else "inventory"
        stuck = here is None and self.model.settled.is_set()
        self.table.faded = state == "stale"
        self.table.message = (
            (_BLOCKED_BY_PROBLEM, "muted") if stuck else captions.why_empty(self.following, self.view, name)
        )
        since = f"Stale for {age(time.time() - self.following.as_of)}. " if self.following.as_of else "Incomplete. "
        self._banner.show(self.styler.text(f"! {since}{message}" if message and rows.all else "", "warning", bold=True))
        self.set_titles(
            (here and here.view.title) or name.capitalize(),
            captions.about(self.table, self.following, here),
            captions.footnote(self.styler, self.breadcrumbs.places, self._neighbour_views(), self.size.width),
        )
        self.keys.explain()
        self._show_report()
        self.table.restyle()
        if (hints := self.own_hints()) != self._hints:  # rows of several kinds have keys of their own
            self._hints = hints
            self.cockpit.redraw()

    def _show_report(self) -> None:
        rows = self.table.rows
        if (at := successor(rows)) is not None:
            self.table.select(at)
        row = rows.all[rows.order[rows.index]] if rows.order else None  # where the cursor is, even if its row has gone
        report = row.report if row and not self.keys.has_log else None
        self._banner.set_class(report is not None, "-short")
        width, height = self.size
        banner = min(2, -(-self._banner.content.cell_len // max(1, width - 2)))
        self._report.follow(report, self.keys.calls, len(rows.order), width, height - banner)

    def _neighbour_views(self) -> list[str]:
        """The views that the arrow keys step through."""
        views = self.model.views.values()
        return [view.name for view in views if (view.listed and view.available) or view == self.view]

    def find_view(self, word: str) -> ViewInfo | None:
        named = (view for view in self.model.views.values() if word.lower() in (view.name, *view.aliases))
        return next((view for view in named if not view.internal), None)

    def _choose_view(self) -> None:
        """Choose a view that has something to show. This happens at the start, and in a new workspace."""
        asked, self._first_view, self._must_choose_view = self._first_view, None, False
        if asked and self.open(asked):
            return
        if asked:
            self.cockpit.say(f"There is no view {asked!r}.{suggestion(asked, self.model.views)}", "danger")
        listed = (view for view in self.model.views.values() if view.listed or view == self.view)
        chosen = min(listed, key=lambda view: (not view.available, not self.view or view.name != self.view.name))
        if self.view is None or chosen.name != self.view.name:
            self.breadcrumbs.go(Location(chosen), instead=True)
            self._arrive()

    def _place(self, word: str, view_args: dict[str, Any]) -> Location | None:
        """Any word that is no view's name may be a Kubernetes kind."""
        word = view_args["kind"] if word == ANY_KIND and "kind" in view_args else word
        if view := self.find_view(word):
            return Location(view, view_args)
        any_kind = self.model.views.get(ANY_KIND)
        return Location(any_kind, view_args | {"kind": word}) if any_kind and any_kind.available else None

    def open(self, word: str | None = None, *, query: str = "", selector: str | None = None, **view_args: Any) -> bool:
        """Switch the view, its arguments, or both. Returns whether there is such a view."""
        if saved := self.model.personal.views.get(word or ""):
            view_args = {
                key: value for key in ("workspace", *KUBE_ARGS[:2]) if (value := getattr(saved, key))
            } | view_args
        place = self._place(saved.view if saved else word, {}) if word else None
        if word and place is None:
            return False
        if view_args.get("namespace") == "all":
            view_args = {key: value for key, value in view_args.items() if key != "namespace"} | {
                "all_namespaces": True
            }
        left = self._leave()
        if view_args:
            self.breadcrumbs.turn(view_args)
        self._follow_workspace(left)
        self._must_choose_view = word is None and ("workspace" in view_args or self.view is None)
        if place and saved:
            query, selector = saved.filter, saved.selector
            place.faults, self.table.wide = saved.faults, saved.wide
        if place:
            place.query = query
            place.view_args |= {"selector": selector} if selector else {}
        if place := place or next(
            (Location(each.view, each.view_args, faults=each.faults) for each in self.breadcrumbs.places), None
        ):
            self.breadcrumbs.go(place)
            self._arrive()
        return True

    def _leave(self) -> dict[str, Any]:
        """Keep the filter and the selection for a return. Gives the view arguments that are being left."""
        if here := self.breadcrumbs.here:
            row = self.table.rows.current
            here.query, here.selected = self.query_text, here.selected or ((row.identity or row.key) if row else None)
        return self.breadcrumbs.view_args

    def _follow_workspace(self, left: dict[str, Any]) -> None:
        now = self.breadcrumbs.view_args
        if any(now.get(key) != left.get(key) for key in ("workspace", "context")):
            self.cockpit.offer([])  # the offers are about the target that is being left, and stay in the Log
        self.model.choose_workspace(now.get("workspace"))

    def drill(self, view: str, view_args: dict[str, Any], within: str, identity: str | None) -> None:
        """If the row is in that view too, it stays selected."""
        place = self._place(view, view_args) if view == ANY_KIND else Location(self.model.views[view], view_args)
        if place and self.breadcrumbs.here:
            self._leave()
            place.within, place.selected = within, identity if "goes_to" in view_args else None
            self.breadcrumbs.places.append(place)
            self._arrive()

    def _arrive(self) -> None:
        place = self.breadcrumbs.places[-1]
        self.model.view_target, self.model.view_offers = None, []
        self.following = ViewSubscription(self.model, self.table, self._rows_changed)
        self.cockpit.hold_frame_for(self.following.answered)
        self.keys.close_log()
        self.table.clear()
        rows = self.table.rows
        rows.sort, rows.descending, rows.faults = place.view.sort or None, place.view.descending, place.faults
        self.query_text = rows.query = place.query
        self.reload()

    def reload(self) -> None:
        if place := self.breadcrumbs.here:
            self.run_worker(
                self.following.follow(place.view.name, self.breadcrumbs.full_view_args(place)), exclusive=True
            )
            self.cockpit.redraw()

    def own_hints(self) -> list[Hint]:
        faults = [Hint("ctrl+z", "all" if self.table.rows.faults else "faults")]
        return [*self.keys.hints(), Hint("/", "filter"), *faults, Hint("space", "mark")]

    def on_key(self, event: events.Key) -> None:
        if self.screen.focused is not self.table:
            return
        saved = self.model.saved_view_on(event.key)
        if self.keys.press(event.key) or (saved and self.open(saved)):
            event.stop()
        elif event.key in map(str, range(1, len(self.breadcrumbs.namespaces) + 1)):
            self.open(namespace=self.breadcrumbs.namespaces[int(event.key) - 1])

    def search(self, query: str) -> None:
        super().search("" if query.startswith(captions.BY_LABEL) else query)

    def searched(self, query: str) -> None:
        if query.startswith(captions.BY_LABEL):
            self._select_labels(query.removeprefix(captions.BY_LABEL).strip())

    def _select_labels(self, selector: str) -> None:
        if (here := self.breadcrumbs.here) and "selector" in here.view.takes:
            here.view_args = {key: value for key, value in here.view_args.items() if key != "selector"}
            here.view_args |= {"selector": selector} if selector else {}
            self._arrive()
        else:
            self.cockpit.say("Only Kubernetes objects, containers and images are filtered by label.", "warning")

    def action_clear(self) -> None:
        here, rows = self.breadcrumbs.here, self.table.rows
        if here is None or self.query_text or rows.marked:
            super().action_clear()
        elif self.keys.close_log():
            self.update()
        elif here.view_args.get("selector"):
            self._select_labels("")
        elif rows.faults:
            self.action_faults()
        elif len(self.breadcrumbs.places) > 1:
            self.breadcrumbs.places.pop()
            self._arrive()

    def action_open(self) -> None:
        self.keys.details()

    def action_why(self) -> None:
        self.keys.why()

    def action_log_beside(self) -> None:
        self.keys.log_beside()
        self.update()

    def action_ask(self) -> None:
        self.keys.ask()

    def action_copy(self) -> None:
        if row := self.selection():
            self.app.copy_to_clipboard(row.name)
            self.cockpit.say(f"Sent {row.name} to your terminal's clipboard.", "good")

    def action_step_view(self, step: int) -> None:
        if self.view is not None and self.view.name in (names := self._neighbour_views()):
            self.open(names[(names.index(self.view.name) + step) % len(names)])

    def action_last_view(self) -> None:
        if before := self.breadcrumbs.before:
            self._leave()
            self.breadcrumbs.go(before)
            self._arrive()

    def action_step_history(self, step: int) -> None:
        left = self._leave()
        if self.breadcrumbs.step(step):
            self._must_choose_view = False
            self._follow_workspace(left)
            self._arrive()
        else:
            self.cockpit.say(f"This is the {'first' if step < 0 else 'last'} view that you opened.")

    def action_mark(self) -> None:
        if row := self.selection():
            self.table.rows.marked ^= {row.key}
            self.table.changed()

    def action_mark_range(self) -> None:
        rows = self.table.rows
        if self.selection():
            marks = (at for key in rows.marked if (at := rows.position(key)) is not None)
            first, last = sorted([rows.index, min(marks, key=lambda at: abs(at - rows.index), default=rows.index)])
            rows.marked.update(rows.order[first : last + 1])
            self.table.changed()

    def action_faults(self) -> None:
        if here := self.breadcrumbs.here:
            rows = self.table.rows
            here.faults = rows.faults = not rows.faults
            rows.lost = None
            rows.refilter()
            failing = (index for index, key in enumerate(rows.order) if rows.all[key].health == "bad")
            self.table.select(next(failing, 0) if rows.faults else rows.index)

    def action_wide(self) -> None:
        self.table.wide = not self.table.wide
        self.update()

    def action_all_namespaces(self) -> None:
        if self.breadcrumbs.places and "namespace" in self.breadcrumbs.places[0].view.takes:
            self.open(all_namespaces=True)

    def action_sort(self, name: str) -> None:
        self.table.sort_by(name)

    def action_step_sort(self, step: int) -> None:
        self.table.sort_by_next(step)
