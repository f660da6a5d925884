"""The catalogue, its forms, the log, the palette and help."""

import random

import pytest

from tests.support.screen import seat_at
from tests.support.waiting import until


async def test_the_catalogue_counts_filters_and_answers_for_a_chosen_agent(staged):
    staged.configure('[agents.helper]\ndeny = ["crate_burn"]')
    async with seat_at(staged) as seat:
        await seat.press("f2")
        await seat.shows("7 tools, 3 need approval")
        await seat.type("rr")
        await seat.shows("1 tool, 1 need approval", "crate_paint")
        await seat.press("escape", "d", "d")
        await seat.shows("5 tools", "domain crates")
        await seat.press("escape")
        await seat.type("a/burn\r")
        await seat.shows("irreversible!", "helper: denied", "'crate_burn' in deny")
        await seat.press("y")
        await seat.shows("name (string, required)", "cockpit call crate_burn name=b")


async def test_an_unavailable_tool_gives_the_reason_and_the_cure(start):
    async with seat_at(await start(), view="containers") as seat:
        await seat.shows("Cannot show containers", "set docker_host")
        await seat.press("f2")
        await seat.type("/k8s_logs\r")
        await seat.shows("unavailable", "Found no Kubernetes context")
        await seat.type(":proc\r")
        await seat.shows("Processes (", "PID")


async def test_a_form_offers_live_names_and_runs_the_tool(staged, stage):
    async with seat_at(staged) as seat:
        await seat.type(":paint\r\r")
        await seat.shows("name is needed", "picks from 3")
        await seat.press("down", "down", "tab", *"black", "tab", *"soon", "enter")
        await seat.shows("timeout must be a number", "colour")
        await seat.press(*["backspace"] * 4, "enter")
        await seat.confirm("c\r")
        await seat.shows("Crates (3)", "done")
        assert stage.ran == ["paint c"]
        await seat.type(":crate_list\r\r")
        await seat.shows("crates:", "- d")


async def test_a_preview_keeps_its_forms_title_only_while_it_is_about_that_row(staged):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("e", "enter")
        await seat.shows("─ Recolour b ", "Press y")
        await seat.press("escape", "shift+tab", "backspace", "c", "enter")
        await seat.shows("─ crate_paint ", "c on local", "Press y")


async def test_the_log_shows_calls_as_they_happen_and_opens_filters_and_searches(staged):
    await staged.agent.call("crate_list", reason="earlier")
    async with seat_at(staged) as seat:
        await seat.press("f4")
        await seat.shows("Log (1)")
        record = await staged.client("agent", "other").call("crate_drop", name="b", reason="it leaks")
        await seat.shows("pending", "other")
        await staged.operator.approve(record)
        await seat.hides("pending")
        assert seat.app.main.panes["log"].table.rows.current.name == "crate_list"
        await seat.press("k", "enter")
        await seat.shows("agent other", "approved by oncall", "name=b", "done: drop")
        await seat.press("escape", "f")
        await seat.shows("Log (1)", "crate_drop")
        await seat.press("escape", "a")
        await seat.shows("Log (1)", "caller helper", "crate_list")
        await seat.press("escape")
        await seat.type("/leak\r")
        await seat.shows("Log (1) /leak", "crate_drop")


async def test_help_lists_the_keys_for_where_one_is_first(staged):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.type("?")
        await seat.shows("ctrl+d", "freeze every agent's changes")
        assert "Crates" in seat.text().split("\n")[2]


async def test_the_palette_switches_theme_and_quits(staged):
    async with seat_at(staged) as seat:
        await seat.type(":theme 16\r")
        await until(lambda: seat.app.styler.name == "16-colour")
        await seat.shows("Crates (3)")
        await seat.type(":q")
        await seat.shows("› quit")


async def test_a_crash_report_holds_no_local_variable(staged, capsys):
    def fault():
        held = "MARK" + "ER"
        raise RuntimeError(f"password={held}")

    with pytest.raises(RuntimeError):
        async with seat_at(staged) as seat:
            seat.app.call_later(fault)
            await until(lambda: seat.app.return_code)
    printed = "".join(capsys.readouterr())
    assert "queue are unharmed" in " ".join(printed.split())
    assert "MARKER" not in printed


@pytest.mark.parametrize("seed", range(3))
async def test_random_keys_never_crash_it_or_approve_a_typed_call(staged, stage, seed):
    chance = random.Random(seed)
    keys = [
        *"jkgGlpeafrdywNS<>/:? 0",
        *["escape"] * 5,
        *["enter"] * 3,
        "tab",
        "f1",
        "f2",
        "f4",
        "down",
        "right",
        "ctrl+d",
        "ctrl+r",
        "ctrl+t",
    ]
    async with seat_at(staged) as seat:
        for turn in range(30):
            await staged.agent.call("crate_burn", name="b")
            stage.make(f"c{turn % 4}")
            await seat.press(*chance.choices(keys, k=6))
            if turn % 6 == 0:
                await seat.pilot.resize_terminal(*chance.choice([(80, 24), (150, 40), (20, 5)]))
        assert seat.app.return_code is None
    assert not [each for each in stage.ran if each.startswith(("burn", "drop"))]


async def test_a_chosen_workspace_governs_the_first_view_the_header_and_the_catalogue(start):
    rig = await start('[workspaces.prod]\nprotected = true\ndomains = ["linux"]\n[workspaces.dev]')
    async with seat_at(rig, view_args={"workspace": "prod"}) as seat:
        await seat.shows("Problems (", "prod › local")
        await seat.type(":containers\r")
        await seat.shows("Cannot show containers", "prod  protected")
        await seat.press("f2")
        await seat.type("/container_ps\r")
        await seat.shows("You: denied")
        await seat.type(":ws dev\r")
        await seat.press("f2")
        await seat.shows("You: allowed")
    async with seat_at(rig, view_args={"workspace": "prdo"}) as seat:
        await seat.shows("Did you mean 'prod'")
        await seat.type(":ws prod\r")
        await seat.shows("Problems (")


async def test_the_palette_starts_afresh_each_time(staged):
    async with seat_at(staged) as seat:
        await seat.type(":nothing-like-it")
        await seat.press("escape")
        await seat.type(":")
        await seat.shows("a view or kind")
        await seat.type("catalogue\r")
        assert seat.app.main.active == "catalogue"
