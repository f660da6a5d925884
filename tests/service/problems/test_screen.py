"""The views of problems and changes, at 80x24."""

from cockpit.framework.problem import Cause, Ref
from cockpit.framework.view import View, failing_row
from cockpit.protocol.views import Action, Column, Row
from cockpit.util.errors import CockpitError
from tests.service.problems.yards import change, evictions, full_disk, mending, problem
from tests.support.screen import seat_at
from tests.support.waiting import until


def stacks(**more):
    async def source(yard, feed):
        feed.columns = [Column("NAME"), Column("STATE")]
        args = {"kind": "pods", "name": "web-1", "namespace": "shop"}
        feed.part(None).replace([Row("1", "web-1", ["web-1", "toppled"], "bad", args), Row("2", "x", ["x", "fine"])])

    return View(name="stacks", aliases=(), order=1, tool="yard_list", source=source, **more)


async def test_one_key_previews_the_fix_and_the_screen_says_what_came_of_it(open_yards, yards):
    web = problem(evidence=[f"line {number} of its log" for number in range(20)])
    others = [problem(f"api{number}", severity="warning") for number in range(30)]
    yards.set(web, *others)
    yards.changes, yards.not_checked = [change(320)], ["Secrets are forbidden. " * 20]
    async with seat_at(await open_yards()) as seat:
        await seat.shows(
            *("Problems (31) partial", "east: Secrets are forbidden", "Cause    ConfigMap/web has no key DB_URL."),
            *("Evidence line 0", "Affects  Deployment/web, Pod/web-1", "by kubectl-edit", "Fix      f: add the key"),
        )
        await seat.press("f")
        await seat.confirm("y")
        await seat.shows("The problem is still there: Deployment/web")
        assert yards.mended == [("east", "shop", "web")]
        yards.set(*others)
        await seat.shows("✓ The problem has gone: Deployment/web")
        yards.set(web)
        await seat.shows("The problem is back")
        yards.set(problem(key="next", summary="Deployment/web crashes"))
        await seat.shows("but there is another: Deployment/web crashes")
        yards.errors["east"] = CockpitError("forbidden", "It says no.")
        yards.set()
        await seat.shows("Cannot tell whether the problem has gone. east: It says no.")


async def test_another_fix_is_picked_and_one_that_lacks_a_value_opens_its_form(open_yards, yards):
    yards.set(problem(fixes=[{"label": "name it yourself", "tool": "yard_mend", "args": {}}, mending("web")]))
    async with seat_at(await open_yards()) as seat:
        await seat.shows("f: add the key", "o: name it yourself")
        await seat.press("o")
        await seat.type("yourself\r")
        await seat.shows("What to mend")
        await seat.type("other\r")
        await seat.confirm("y")
        await seat.shows("still there")
    assert yards.mended == [("east", None, "other")]


async def test_the_selection_follows_its_object_to_a_new_cause_and_is_never_moved_to_another(open_yards, yards):
    yards.set(problem(severity="critical"), problem("api"))
    async with seat_at(await open_yards()) as seat:
        await seat.shows("›!critical")
        yards.set(problem(key="next", severity="warning"), problem("api"))
        await seat.shows("› warning   Deployment/web")
        yards.set(problem("api"))
        await seat.shows("Problems (1)", "ConfigMap/api has no key")
        await seat.press("f")
        await seat.shows("web has gone, so nothing was done")


async def test_the_selection_goes_to_what_is_left_when_a_cause_is_mended(open_yards, yards):
    yards.set(evictions(severity="error"))
    yards.set(full_disk(), on="local")
    async with seat_at(await open_yards()) as seat:
        await seat.shows("Problems (1)", "Affects  Disk//var, Node/n1")
        yards.set(on="local")
        await seat.shows("›!error     Node/n1 has evicted 10 pods")


async def test_the_selection_is_not_moved_to_an_affected_objects_own_problem(open_yards, yards):
    web, api = Ref("Deployment", "web", "shop"), Ref("Deployment", "api", "shop")
    yards.set(problem(severity="critical", affected=[web, api]), problem("api"))
    async with seat_at(await open_yards()) as seat:
        await seat.shows("›!critical", "Problems (2)")
        yards.set(problem("api"))
        await seat.shows("Problems (1)", "ConfigMap/api has no key")
        await seat.press("f")
        await seat.shows("web has gone, so nothing was done")


async def test_a_snoozed_problem_sinks_and_is_woken(open_yards, yards):
    yards.set(problem(severity="critical"), problem("api"))
    async with seat_at(await open_yards()) as seat:
        await seat.shows("›!critical")
        await seat.press("z")
        await seat.shows("Why it can wait")
        await seat.type("known\r")
        await seat.confirm("y")
        await seat.shows("› snoozed", "Snoozed  by oncall for another 3h: known")
        assert [seat.table.rows.all[key].name for key in seat.table.rows.order] == ["api", "web"]
        assert "still there" not in seat.text()
        await seat.press("Z")
        await seat.confirm("y")
        await seat.shows("›!critical")


async def test_a_failing_row_leads_to_its_problem(open_yards, yards):
    yards.set(problem(), problem("api"))
    rig = await open_yards()
    rig.service.feeds.views["stacks"] = stacks()
    async with seat_at(rig, view="stacks") as seat:
        await seat.shows("W why")
        await seat.press("W")
        await seat.shows("Problems (1) of web-1", "ConfigMap/web has no key")
        await seat.press("escape")
        await seat.shows("Stacks (2)", "W why")
        await seat.press("down", "W")
        await seat.shows("No problem was found")


async def test_a_view_with_no_rules_gives_its_failing_rows_as_problems(open_yards):
    rig = await open_yards()
    rig.service.feeds.views["stacks"] = stacks(
        problem=lambda yard, row, cells: failing_row(row, Ref("Stack", row.name), cells["STATE"])
    )
    async with seat_at(rig, view="attention") as seat:
        await seat.shows("Problems (2)", "Stack/web-1: toppled", "Symptom  toppled")
    told = (await rig.agent.result("find_problems", context="west"))["problems"]
    assert [(each["kind"], each["cause"]["certainty"]) for each in told] == [("stack-failing", "unknown")]


async def test_a_namespace_narrows_the_view_and_says_so(open_yards, yards):
    yards.set(problem(), problem("mail", "office", severity="critical"))
    async with seat_at(await open_yards(), view_args={"namespace": "shop"}) as seat:
        await seat.shows("Problems (1) only in shop; 0 shows all")
        await seat.press("0")
        await seat.shows("Problems (2)", "Deployment/mail")


async def test_outside_text_stays_text(open_yards, yards):
    odd = "[bold]\x1b[2J日本語" * 30
    yards.set(problem(summary=f"web {odd}", cause=Cause(odd, Ref("ConfigMap", "web")), evidence=[odd]))
    async with seat_at(await open_yards()) as seat:
        await seat.shows(r"Cause    [bold]\x1b[2J日本語", r"─ web [bold]\x1b[2J", "f: add the key")
        await seat.press("v")
        await seat.shows("─ Details", r"[bold]\x1b[2J")


async def test_the_timeline_shows_a_diff_and_reverts_it(open_yards, yards):
    yards.changes = [change(20, revert=mending("web", label="put DB_URL back")), change(600, "Secret")]
    async with seat_at(await open_yards(), view="changes") as seat:
        await seat.shows("Changes (2)", "-DB_URL: db", "r: put DB_URL back")
        await seat.press("r")
        await seat.confirm("y")
        await until(lambda: yards.mended == [("east", "shop", "web")])
        await seat.press("down")
        await seat.shows("10m ago, Secret/web")
        assert "r revert" not in seat.text()


async def test_a_key_of_a_problem_that_has_gone_spares_marked_rows_of_another_kind(open_yards, yards):
    api = problem("api", severity="critical", view="heaps", args={"name": "api"})
    yards.set(api, problem(view="stacks", args={"name": "web"}))
    rig = await open_yards()
    rig.service.feeds.views["stacks"] = stacks(actions=[Action("m", "mend", "yard_mend")])
    async with seat_at(rig) as seat:
        await seat.shows("›!critical", "Problems (2)")
        await seat.press("space", "G")
        await seat.shows("m mend")
        yards.set(api)
        await seat.hides("Deployment/web")
        await seat.press("m")
        await seat.shows("of several kinds")
