"""Saving a fix as a runbook, and being offered it when the problem comes back."""

import asyncio
import tomllib

import pytest

from cockpit.domains.builtin.tools import plans, runbooks
from cockpit.framework.problem import Ref
from cockpit.protocol import wire
from cockpit.protocol.incidents import OpenIncident
from cockpit.util.text import timestamp
from tests.service.problems.yards import change, mending, problem
from tests.support.command import Command
from tests.support.screen import seat_at
from tests.support.waiting import until

MEND = """\
description = "Mend it."
mends = "missing-config-key"
parameters.configmap = {}
[[steps]]
tool = "yard_mend"
args = { name = "{configmap}" }
"""


@pytest.fixture
async def rig(open_yards, yards, monkeypatch):
    monkeypatch.setattr("cockpit.supervision.waits._QUIET_SECONDS", 0.01)
    yards.catalogue = yards.catalogue.joined(
        [plans.request_subplan, runbooks.runbook_list, runbooks.runbook_run, runbooks.runbook_save]
    )
    return await open_yards()


def write(rig, name, text):
    (folder := rig.home.config_dir / "runbooks").mkdir(exist_ok=True)
    (folder / f"{name}.toml").write_text(text)


async def test_no_file_tool_reaches_the_folder_that_a_link_leads_to(start, tmp_path):
    (team := tmp_path / "repository/runbooks").mkdir(parents=True)
    rig = await start(f'[workspaces.a]\nallowed_paths = ["{team.parent}"]')
    (rig.home.config_dir / "runbooks").symlink_to(team)
    beside, inside = [
        await rig.agent.call("write_file", path=f"{it}/a.toml", content="x") for it in (team.parent, team)
    ]
    assert (beside.status, inside.error.code) == ("pending", "denied_path")


async def fixes(client):
    return (await client.result("find_problems"))["problems"][0]["fixes"]


async def test_a_runbook_is_offered_second_and_reaches_the_place_that_has_the_problem(rig, yards):
    write(rig, "mend", MEND)
    write(rig, "elsewhere", MEND.replace('" }', '", context = "east" }'))
    write(rig, "other-kind", MEND.replace("missing-config-key", "bad-image"))
    yards.set(problem("api", "till", fixes=[mending("a"), mending("b")]), on="west")
    offered = await fixes(rig.agent)
    assert [each["label"] for each in offered] == ["add the key", "run the runbook mend", "add the key"]
    asked = await rig.agent.call("runbook_run", **offered[1]["args"])
    assert (asked.status, yards.mended) == ("pending", [])
    assert (await rig.operator.approve(asked)).status == "ok"
    assert yards.mended == [("west", "till", "api")]


async def test_a_runbook_for_another_kind_of_workload_is_not_offered_with_its_default(rig, yards):
    for kind in ("deployment", "statefulset"):
        write(rig, kind, MEND.replace("configmap", kind).replace("= {}", '= { default = "db" }'))
    yards.set(problem(fixes=[]))
    assert [each["label"] for each in await fixes(rig.agent)] == ["run the runbook deployment"]


async def test_a_description_without_a_full_stop_does_not_run_into_the_summary(rig):
    write(rig, "mend", MEND.replace("Mend it.", "the key is missing"))
    asked = await rig.agent.call("runbook_run", name="mend", parameters={"configmap": "web"})
    assert asked.preview.summary.startswith("the key is missing. Run 1 step")


async def test_a_file_grants_nothing(rig, yards):
    write(rig, "mend", MEND)
    yards.set(problem())
    run = {"name": "mend", "parameters": {"configmap": "web", "namespace": "shop"}}
    for config, code in (
        ('[workspaces.a]\n[agents.helper]\ndeny = ["yard_mend"]', "not_offered"),
        ('[workspaces.a]\n[agents.helper]\ndeny = ["runbook_run"]', "not_offered"),
        ("[workspaces.a]\nread_only = true", "read_only"),
    ):
        rig.configure(config)
        await rig.operator.ask(wire.GetTools())
        agent = rig.client("agent", "helper")
        assert "runbook_run" not in str(await fixes(agent))
        assert (await agent.call("runbook_run", **run)).error.code == code
    rig.configure('[workspaces.a]\n[agents.helper]\nauto_approve = ["runbook_run"]')
    assert (await agent.call("runbook_run", **run)).status == "pending"
    assert (await agent.call("runbook_save", name="x", calls=["abc"])).error.code == "not_offered"
    await rig.operator.ask(wire.SetFreeze(True))
    assert (await agent.call("runbook_run", name="mend", parameters={"configmap": "api"})).error.code == "frozen"
    assert yards.mended == []


async def test_what_was_approved_runs_though_the_file_has_changed_or_gone(rig, yards):
    write(rig, "mend", MEND)
    first, second = [await rig.agent.call("runbook_run", name="mend", parameters={"configmap": it}) for it in "ab"]
    write(rig, "mend", MEND.replace("{configmap}", "{configmap}-other"))
    await rig.operator.approve(first)
    (rig.home.config_dir / "runbooks/mend.toml").unlink()
    await rig.operator.approve(second)
    assert [name for _, _, name in yards.mended] == ["a", "b"]


async def test_saving_refuses_what_the_log_does_not_hold_whole_and_asks_before_it_overwrites(rig, yards):
    done = await rig.operator.do("yard_mend", name="web", reason="Put the key back.")
    waiting = await rig.agent.call("yard_mend", name="api")
    assert (
        "Save only what succeeded" in (await rig.operator.do("runbook_save", name="a", calls=[waiting.id])).error.text
    )
    assert "There is no" in (await rig.operator.do("runbook_save", name="a", calls=["nothing"])).error.text
    assert (await rig.operator.do("runbook_save", name="../a", calls=[done.id])).status == "refused"
    path = rig.home.config_dir / "runbooks/a.toml"
    asked = await rig.operator.call("runbook_save", name="a", calls=[done.id])
    assert (asked.confirm, '+description = "Put the key back."' in asked.preview.diff) == (None, True)
    write(rig, "a", MEND)
    assert ((await rig.operator.approve(asked)).error.code, path.read_text()) == ("changed_since_preview", MEND)
    asked = await rig.operator.call("runbook_save", name="a", calls=[done.id], fixed=["yard"])
    assert (asked.confirm, asked.preview.warnings) == ("a", ["It replaces the runbook of that name."])
    await rig.operator.approve(asked)
    assert tomllib.loads(path.read_text())["steps"][0]["args"] == {"name": "web", "context": "{context}"}


async def test_a_plan_is_saved_with_its_waits_and_checks_and_without_what_was_struck_out(rig, yards):
    steps = [
        mending("web"),
        mending("api"),
        {"wait": "problem_gone", "args": {"about": "Yard/web", "namespace": "shop"}},
        {"tool": "yard_list", "args": {"namespace": "shop"}, "check": {"field": "problems", "at_most": 0}},
    ]
    steps = [{key: value for key, value in each.items() if key != "label"} for each in steps]
    plan = await rig.agent.call("request_subplan", steps=steps)
    await rig.operator.ask(wire.Approve([plan.id], "y", struck=[2]))
    done = await rig.agent.wait(plan)
    await rig.operator.result("runbook_save", name="a", calls=[plan.id, done.steps[0].id])
    again = await rig.operator.do("runbook_run", name="a", parameters={"yard": "db", "namespace": "till"})
    assert [each.status for each in again.steps] == ["ok"] * 3
    assert (again.steps[1].target_text, again.steps[2].check.field) == (
        "until Yard/db in till has no problem",
        "problems",
    )
    assert yards.mended == [("east", "shop", "web"), ("east", "till", "db")]


async def test_marked_calls_are_saved_with_the_kind_that_they_mended_and_run_from_the_problems_row(rig, yards):
    yards.set(problem(affected=[Ref("Yard", "web", "shop")]))
    async with seat_at(rig) as seat:
        await seat.shows("f: add the key", "f fix")
        await seat.press("f")
        await seat.confirm("y")
        await seat.shows("still there")
        await seat.press("f4")
        log = seat.app.main.panes["log"].table.rows
        await until(lambda: log.current and "ok" in log.current.cells, seat.text)
        await seat.press("space")
        await seat.shows("1 marked")
        await seat.press("S")
        await seat.shows("A name for the runbook")
        await seat.type("keys\r")
        await seat.shows('mends = "missing-config-key"', "Its parameters are context, yard")
        await seat.confirm("y")
        await until((rig.home.config_dir / "runbooks/keys.toml").exists)
    yards.set(problem("api", "till", affected=[Ref("Yard", "api", "till")]))
    async with seat_at(rig) as seat:
        await seat.shows("o: run the runbook keys", "o all fixes")
        await seat.press("o")
        await seat.shows("Which fix?", "runbook_run")
        await seat.press("down", "enter")
        await seat.confirm("y")
        await until(lambda: yards.mended[1:] == [("east", "till", "api")])


async def test_marked_calls_are_saved_in_the_order_in_which_they_ran(rig):
    ran_last, ran_first = [await rig.agent.call("yard_mend", name=name) for name in ("web", "api")]
    done = await rig.operator.approve(ran_first)
    await until(lambda: timestamp() > done.decided_at)
    await rig.operator.approve(ran_last)
    async with seat_at(rig) as seat:
        await seat.press("f4")
        await seat.shows("Log (2)")
        await seat.press("g", "space", "j", "space", "S")
        await seat.shows(f"{ran_first.id},{ran_last.id}")


async def test_the_view_and_the_palette_open_a_form_of_the_parameters_and_show_a_mistake(rig, yards):
    write(rig, "mend", MEND)
    write(rig, "bad", MEND.replace("yard_mend", "yard_mnd"))
    async with seat_at(rig, view="runbooks") as seat:
        await seat.shows("It has a mistake.", "line 5", "Mend it.")
        await seat.type("/Mend it\r")
        await seat.shows("enter run")
        await seat.press("enter")
        await seat.shows("Runbook mend", "configmap*")
        await seat.press("escape", ":")
        await seat.type("mend")
        await seat.shows("runbook  ")
        await seat.press("enter")
        await seat.shows("configmap*")
        await seat.type("web\r")
        await seat.confirm("y")
        await until(lambda: yards.mended == [("east", None, "web")])


async def test_a_revert_is_left_out_where_a_fix_takes_the_same_change_back(rig, yards):
    yards.set(problem())
    revert = mending("old", label="revert it")
    yards.changes = [change(320, revert=revert, same_as_revert=lambda fix: fix["label"] == "add the key")]
    assert [each["label"] for each in await fixes(rig.agent)] == ["add the key"]
    yards.changes = [change(320, revert=revert, same_as_revert=lambda fix: False)]
    assert [each["label"] for each in await fixes(rig.agent)] == ["add the key", "revert it"]


async def test_a_run_that_stopped_part_way_is_still_open_in_the_post_mortem(rig):
    write(rig, "mend", MEND + '[[steps]]\ntool = "yard_list"\ncheck = { field = "problems", at_least = 1 }\n')
    await rig.operator.ask(OpenIncident("Down"))
    ran = await rig.operator.do("runbook_run", name="mend", parameters={"configmap": "web"})
    written = await asyncio.to_thread(Command(rig.home.state_dir), "incident", "export", typed="")
    assert f"**A plan that stopped at step 2 of 2:** `runbook_run` mend (call {ran.id})" in written.stdout
