"""What belongs to the inventory's selected row: its keys, why it is failing, and its log beside the list."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rich.text import Text
from textual.widget import Widget

from cockpit.presentation.places import PLACES
from cockpit.protocol import wire
from cockpit.protocol.views import Action, Row, ViewInfo
from cockpit.ui.base import Hint
from cockpit.ui.breadcrumbs import PROBLEMS, Breadcrumbs
from cockpit.ui.fix_outcome import FixOutcome
from cockpit.ui.panes.pane import Pane
from cockpit.ui.preferences import as_written, bound_actions
from cockpit.ui.row_requests import Subject, own_args, request_for, title_of, where
from cockpit.util.text import short_list, visible

if TYPE_CHECKING:
    from cockpit.ui.dialogs.reader import Reader

_LINGER_SECONDS = 0.15  # before asking why a row fails, so that passing over it costs nothing
_FIXING = ("offer", "offers", "change", "form", "edit", "pick")


class RowKeys:
    def __init__(
        self,
        pane: Pane,
        breadcrumbs: Breadcrumbs,
        beside: Widget,
        open_view: Callable[..., object],
        not_checked: Callable[[], str],
    ) -> None:
        """A row's log is mounted in `beside`."""
        self._breadcrumbs, self._beside, self._open_view = breadcrumbs, beside, open_view
        self._pane, self._table, self._model = pane, pane.table, pane.model
        self._not_checked = not_checked
        self.fix_outcome = FixOutcome(pane.cockpit)
        self.calls: list[str] = []  # those made lately on the selected problem's object
        self._explained: object = None
        self._log: Reader | None = None

    def _view_of(self, row: Row | None) -> ViewInfo | None:
        shown = self._breadcrumbs.here.view if self._breadcrumbs.here else None
        return self._model.views.get(row.view, shown) if row else shown

    def actions(self) -> list[Action]:
        """The operator's own first, then the table's, then those of the row's own view."""
        here, view = self._breadcrumbs.here, self._view_of(self._table.rows.current_or_lost)
        if here is None or view is None:
            return []
        own = bound_actions(
            self._model.personal, [view.name, *view.aliases, here.name, *here.view.aliases], self._model.tools
        )
        by_key: dict[str, Action] = {}
        taken = {action.key for action in here.view.actions}  # so that a key means one thing throughout the table
        for action in (*own, *here.view.actions, *(each for each in view.actions if each.key not in taken)):
            if action.tool in (self._model.views if action.opens_view else self._model.tools) and self._fits(action):
                by_key.setdefault(action.key, action)
        return list(by_key.values())

    def _fits(self, action: Action) -> bool:
        row = self._table.rows.current_or_lost
        if not action.needs or row is None:
            return not action.needs
        needed = (row.report or {}).get(action.needs, row.args.get(action.needs))
        return len(needed or ()) > 1 if action.style == "offers" else bool(needed)

    def _read_only_source(self, action: Action) -> str | None:
        """The workspace or screen whose being read-only forbids this action, if any."""
        tool = self._model.tools.get(
            self._model.views[action.tool].actions[0].tool if action.style == "pick" else action.tool
        )
        if action.style in ("drill", "switch") or tool is None or not tool.risk.changes:
            return None
        view_target = self._model.view_target
        if view_target and not view_target.several and "read-only" in view_target.flags:
            return f"workspace {view_target.flags['read-only']}"
        return "this screen" if self._pane.cockpit.client.read_only else None

    def hints(self) -> list[Hint]:
        actions = [each for each in self.actions() if self._table.rows.current or not each.needs]
        hints = [Hint(as_written(action.key), action.label) for action in actions if not self._read_only_source(action)]
        if (
            (row := self._table.rows.current)
            and row.health == "bad"
            and not row.report
            and PROBLEMS in self._model.views
        ):
            hints.insert(0, Hint("W", "why"))
        if self._table.rows.all and not any(
            action.key in ("enter", "d") or action.style == "report" for action in actions
        ):
            hints.append(Hint("enter", "details"))
        return hints

    def press(self, key: str) -> bool:
        if (action := next((each for each in self.actions() if each.key == key), None)) is None:
            return False
        row = self._table.rows.current
        fixing = row and row.report and "cause" in row.report and not action.tool.endswith("snooze_problem")
        self.fix_outcome.expect(row.report if row and fixing and action.style in _FIXING else None)
        if action.style in ("offer", "offers", "report"):
            self._act_on_report(action.style)
        elif action.style == "incident":
            self._take_incident()
        elif source := self._read_only_source(action):
            self._pane.cockpit.say(f"Cannot {action.label}: {source} is read-only.", "warning")
        elif subjects := self._subjects(action):
            self._act(action, subjects)
        return True

    def _take_incident(self) -> None:
        from cockpit.ui.incident_actions import take

        if self._model.view_target and (row := self._pane.selection()):
            self._pane.cockpit.run_worker(take(self._pane.cockpit, row, self._subject(row).args))

    def _act_on_report(self, style: str) -> None:
        from cockpit.ui.row_actions import act_on_report

        if (row := self._pane.selection()) and row.report:
            act_on_report(self._pane.cockpit, style, row.report, self._not_checked())

    def _act(self, action: Action, subjects: list[Subject]) -> None:
        from cockpit.ui.row_actions import act

        if action.style == "follow" and len(subjects) > 1:
            from cockpit.ui.dialogs.viewer import ViewerDialog

            if logs := self._logs(action, subjects):
                self._pane.app.push_screen(
                    ViewerDialog(title_of(action, short_list([each.name for each in subjects], 3)), logs)
                )
            return None
        if action.style != "switch":
            return act(self._pane.cockpit, action, subjects, then=self._table.rows.marked.clear)
        all_view_args = [own_args(action, subject) for subject in subjects]
        view_args = {key: ",".join(dict.fromkeys(each[key] for each in all_view_args)) for key in all_view_args[0]}
        self._open_view(view_args.pop("kind", action.tool), **view_args)
        return None

    def _logs(self, action: Action, subjects: list[Subject]) -> dict[str, wire.Submit]:
        """The marked rows' logs, by their labels."""
        from cockpit.ui.merged_log import MOST_LOGS, labels_of

        tool = self._model.tools[action.tool]
        if "follow" not in tool.input_schema["properties"]:
            self._pane.cockpit.say(f"Cannot {action.label} marked rows. Press esc to clear the marks.", "warning")
            return {}
        if len(subjects) > MOST_LOGS:
            self._pane.cockpit.say(f"At most {MOST_LOGS} logs can be merged. Mark fewer rows.", "warning")
            return {}
        return {
            label: request_for(tool, action, each) for label, each in zip(labels_of(subjects), subjects, strict=True)
        }

    def _subject(self, row: Row | None) -> Subject:

        view_target, here, view = self._model.view_target, self._breadcrumbs.here, self._view_of(row)
        assert view_target and here and view
        args: dict[str, Any] = {"kind": here.view_args["kind"]} if "kind" in here.view_args else {}
        args |= {key: value for key, value in view.args.items() if value is not None} | where(view_target)
        return Subject(row.name, args | row.args, row.identity or None, row.present) if row else Subject("", args, None)

    def _subjects(self, action: Action) -> list[Subject]:
        if self._model.view_target is None:
            return []
        if not action.on_row:
            return [self._place_of_row() if self._model.view_target.several else self._subject(None)]
        if action.style == "compare":
            return self._compared()
        marked = self._table.rows.marked_rows() if action.style in ("change", "switch", "follow") else []
        if len({row.view for row in (*marked, self._table.rows.current_or_lost) if row}) > 1:
            self._pane.cockpit.say(
                "The marked rows and the selected one are of several kinds. Take one at a time.", "warning"
            )
            return []
        rows = marked or filter(None, [self._pane.selection()])
        return [self._subject(row)._replace(marked=bool(marked)) for row in rows]

    def _compared(self) -> list[Subject]:
        """The two marked rows, or the selected row with the marked one if there is one."""
        rows = self._table.rows.marked_rows()
        if len(rows) > 2:
            self._pane.cockpit.say("Two rows are compared at a time. Press esc to clear the marks.", "warning")
            return []
        if len(rows) < 2 and (selected := self._pane.selection()) and selected not in rows:
            rows = [*rows, selected]
        if not rows:
            return []
        one, other = self._subject(rows[-1]), {f"other_{key}": value for key, value in rows[0].args.items()}
        return [one._replace(args=one.args | other) if len(rows) == 2 else one]

    def _place_of_row(self) -> Subject:
        """In a table of several targets, an action that is about the target uses the selected row's."""
        return self._subject(self._table.rows.current_or_lost)._replace(name="", identity=None)

    def place(self) -> dict[str, Any]:
        """Where the operator is looking: the view's target, or among several, the selected row's."""

        view_target, row = self._model.view_target, self._table.rows.current
        of_row = row.args.items() if view_target and view_target.several and row else ()
        return (where(view_target) if view_target else {}) | {
            key: value for key, value in of_row if key in (*PLACES, "connection")
        }

    def details(self) -> None:
        from cockpit.ui.row_actions import show_cells

        if self.press("d") or (row := self._pane.selection()) is None:
            return
        if row.report:
            self._act_on_report("report")
        else:
            show_cells(self._pane.cockpit, row, self._table.rows.columns)

    def why(self) -> None:
        """Open the problems that the selected row's object is part of."""
        if PROBLEMS in self._model.views and self._model.view_target and (row := self._pane.selection()):
            args = self._subject(row).args
            about = f"{args['kind']}/{args.get('name', row.name)}" if "kind" in args else args.get("name", row.name)
            where = {key: args[key] for key in (*PLACES, "connection") if key in args}
            view_args = {"workspace": where.pop("workspace", None), "about": about, "where": where}
            self._pane.cockpit.drill(PROBLEMS, view_args, row.name, None)

    def ask(self) -> None:
        from cockpit.ui.dialogs.ask import ask_about

        if (row := self._pane.selection()) and (view := self._view_of(row)) and self._model.view_target:
            ask_about(self._pane.cockpit, view.name, row, self._table.rows.columns, self._subject(row).args)

    def explain(self) -> None:
        """Keeps the lines under the selected row in step with it."""
        row = self._table.rows.current
        asking = row if row and row.health in ("bad", "busy") and self._model.view_target else None
        if asking is None:
            self._table.under = row.detail if row else ""
        if (about := asking and (asking.key, asking.detail)) != self._explained:
            self._explained, self.calls = about, []
            self._pane.workers.cancel_group(self._pane, "why")
            if asking and (view := self._view_of(asking)):
                self._table.under = asking.detail
                self._pane.run_worker(self._explain(view, asking), group="why")

    async def _explain(self, view: ViewInfo, row: Row) -> None:
        await asyncio.sleep(_LINGER_SECONDS)
        from cockpit.ui.row_diagnosis import follow_explanation

        def show(text: str) -> None:
            if row.report:
                self.calls = [line.removeprefix("· ") for line in text.splitlines()]
                self._pane.update()
            else:
                self._table.under = text
                self._table.repaint()

        if self._model.view_target:
            await follow_explanation(
                self._model.client, None if row.report else view.explain, self._subject(row), row.detail, show
            )

    def log_beside(self) -> None:
        from cockpit.ui.dialogs.reader import Reader

        action = next((each for each in self.actions() if each.style == "follow"), None)
        if action is None:
            return self._pane.cockpit.say("These rows have no log.", "warning")
        if not (subjects := self._subjects(action)):
            return None
        tool, name = self._model.tools[action.tool], short_list([each.name for each in subjects], 3)
        source = self._logs(action, subjects) if len(subjects) > 1 else request_for(tool, action, subjects[0])
        again = self._log is not None and self._log.opened_with == source
        self.close_log()
        if source and not again:
            self._log = reader = Reader(name, source, lambda _: None)
            reader.border_title, reader.pager.can_focus = Text(f" {visible(name)} "), False
            self._beside.mount(reader)
        return None

    @property
    def has_log(self) -> bool:
        return self._log is not None

    def close_log(self) -> bool:
        log, self._log = self._log, None
        if log is not None:
            log.remove()
        return log is not None
