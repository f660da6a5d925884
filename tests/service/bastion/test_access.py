"""What each role may do and see, request by request."""

import asyncio
import os

import pytest

from cockpit.client.launcher import Launcher
from cockpit.client.ssh import SshLauncher
from cockpit.config.home import Home
from cockpit.protocol import apis, incidents, wire
from cockpit.protocol.records import Caller
from cockpit.protocol.runbooks import GetRunbooks
from cockpit.protocol.sandboxes import AllowHost, OpenSandbox, ReportHost
from tests.lab.servers import require
from tests.service.bastion.conftest import CONFIG, NAMES, SERVICES_PATH, UIDS, refusal
from tests.support.waiting import PATIENCE, until

pytestmark = pytest.mark.lab


def ids(records):
    return [record.id for record in records]


async def test_the_kernel_says_who_calls(team, workshop):
    record = await team.ana.call("anything_get", workspace="prod")
    assert (record.caller, workshop.accounts) == (Caller("operator", NAMES["ana"]), [UIDS["ana"]])
    for claim in (None, "script", "helper"):
        record = await team.login("bot", claim).call("anything_get", workspace="prod")
        assert record.caller == Caller("agent", "helper", NAMES["bot"])


async def test_strangers_and_impostors_are_turned_away_and_logged_once(team):
    for _ in range(3):
        assert await refusal(team.login("stranger").ask(wire.SetFreeze(True))) == "wrong_account"
    assert await refusal(team.login("bot", "rival").ask(wire.GetQueue())) == "wrong_agent"
    assert await refusal(team.login("ana", "helper").ask(wire.GetQueue())) == "wrong_agent"
    logged = [each.body["account"] for each in await team.ana.ask(wire.GetEvents()) if each.kind == "turned_away"]
    assert logged == [NAMES["stranger"], NAMES["bot"], NAMES["ana"]]


async def test_no_clients_environment_is_taken(team):
    for client in (team.ana, team.bot):
        assert (await client.result("anything_get", workspace="prod"))["path"] == SERVICES_PATH


def test_cloud_secrets_are_offered_only_to_ones_own_service(tmp_path, monkeypatch):
    require()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mine")
    monkeypatch.setenv("COCKPIT_SOCKET", str(listening := tmp_path / "service.sock"))
    listening.touch()
    home = Home.find(tmp_path)
    assert Launcher(home).variables()["AWS_SECRET_ACCESS_KEY"] == "mine"
    assert SshLauncher(home, "bastion", may_prompt=False).variables() == {}
    os.chown(listening, UIDS["stranger"], -1)
    assert Launcher(home).variables() == {}


async def test_an_agent_learns_nothing_of_anothers_call_by_any_request(team, workshop):
    theirs = await team.rival.call("crate_drop", name="b", workspace="prod", reason="theirs")
    await team.ana.ask(wire.AddNote("theirs"))
    await team.ana.ask(incidents.OpenIncident("theirs"))
    bot, heard = team.login("bot"), []  # which claims to be a person
    own = await bot.call("crate_drop", name="b", workspace="prod")
    assert (own.status, own.id != theirs.id) == ("pending", True)
    refused = {
        "unknown_call": [wire.Show(theirs.id), wire.Wait(theirs.id), wire.Withdraw(theirs.id)],
        "not_an_operator": [
            *(wire.Approve([own.id], "b"), wire.Reject(theirs.id), wire.Cancel(theirs.id), wire.Reveal(theirs.id)),
            *(wire.GetReview(theirs.id), wire.Attach(theirs.id, (80, 24), "xterm"), wire.SetFreeze(False)),
            *(wire.Watch(), wire.GetChoices("workspace"), wire.GetEvents(), wire.VerifyLog(), wire.AddNote("x")),
            *(wire.ApproveMore(own.id, "b"), wire.EditCall(theirs.id, {"name": "c"}), wire.Respond(theirs.id, [])),
            *(
                wire.GetAgents(),
                wire.WatchAgents(),
                wire.ControlAgent(theirs.caller, paused=True),
                wire.Remove("grant", "g"),
            ),
            *(wire.IssueToken("rival"), wire.RevokeToken("rival"), wire.GetTokens(), wire.GetMcpServers()),
            *(wire.AcceptDefinition("mcp__a__b", ""), wire.WatchView("processes", {"workspace": "prod"})),
            *(wire.ArchiveLog(0), AllowHost(own.caller, "example.com"), apis.OpenPorts("rival")),
            GetRunbooks(),
            *(wire.PausePlan(theirs.id), wire.DiscardPlan(theirs.id)),
            *(incidents.OpenIncident("x"), incidents.NoteIncident("x"), incidents.DropFromIncident(theirs.id)),
            *(incidents.CloseIncident(), incidents.WatchIncidents()),
        ],
        "not_found": [incidents.ReadIncident(), incidents.GetIncidentChanges()],
        "not_permitted": [wire.Stop()],
        "wrong_agent": [wire.GetTools("rival"), OpenSandbox("rival", "sh", "/srv")],
        "usage": [wire.HookedCall("crate_drop", {"name": "b"}), apis.Tunnel("none")],
        "unavailable": [wire.Ask("What has rival asked for?")],
    }
    team.service.feeds.views = {"processes": workshop.stage.views["crates"]}
    for code, requests in refused.items():
        assert [await refusal(bot.ask(each)) for each in requests] == [code] * len(requests)
    everything = wire.SearchLog()
    answered = [
        *(wire.GetQueue(), everything, wire.SearchLog(agent="rival"), wire.SearchLog(text="theirs")),
        *(wire.ReadLog(everything, annotations=True, interventions=True), wire.GetAnnotations(everything)),
        *(wire.GetStatus(), wire.Diagnose(), wire.GetMissingArchive(), incidents.GetIncidents(closed=True)),
        *(wire.GetViews(), wire.TerminalInput(theirs.id, b"x"), wire.CheckToken("guess")),
        *(wire.HookedCallEnded("", theirs.id, "ran"), wire.GetDenials(), apis.GetApis(), ReportHost("a.test")),
    ]
    told = str([await bot.ask(each, heard.append) for each in answered] + heard)
    assert own.id in told
    assert [word for word in (theirs.id, "theirs", "rival", NAMES["ana"] + "')") if word in told] == []
    tried = {type(each).__name__ for each in (*answered, *(each for some in refused.values() for each in some))}
    assert team.service.router.routes.keys() - tried == {"Submit"}, (
        "decide what each role may do with a new request, and add it here"
    )
    assert (workshop.stage.ran, team.service.stopping.is_set()) == ([], False)


async def test_an_agent_is_not_told_what_is_wrong_with_the_config(team):
    team.configure(CONFIG + "secret_plan = 1")
    assert "secret_plan" in str(await team.ana.ask(wire.GetStatus()))
    assert "secret_plan" not in str([await team.bot.ask(wire.GetStatus()), team.bot.welcome])


async def test_all_operators_see_one_queue_and_the_first_decision_wins(team, workshop):
    record = await team.bot.call("crate_paint", name="b", workspace="prod")
    assert ids(await team.ana.ask(wire.GetQueue())) == ids(await team.ben.ask(wire.GetQueue())) == [record.id]
    decisions = (each.ask(wire.Approve([record.id], "y")) for each in (team.ana, team.ben))
    outcomes = await asyncio.gather(*decisions, return_exceptions=True)
    assert sorted(getattr(each, "code", "approved") for each in outcomes) == ["approved", "not_waiting"]
    assert ((await team.bot.wait(record)).status, workshop.stage.ran) == ("ok", ["paint b"])


async def test_an_operator_neither_sees_nor_decides_outside_their_workspaces(team):
    sam, heard = team.sam, []
    following = [wire.Watch(), wire.ReadLog(wire.SearchLog(), follow=True, annotations=True)]
    tasks = [asyncio.create_task(sam.ask(each, heard.append)) for each in following]
    await until(lambda: any(isinstance(each, wire.ServiceState) for each in heard))
    hidden = await team.bot.call("crate_paint", name="b", workspace="prod")
    await team.ana.ask(wire.AddNote("for prod's eyes", "prod"))
    await team.ana.ask(wire.AddNote("for all"))
    seen = await team.bot.call("crate_paint", name="b", workspace="staging")
    await until(lambda: str(heard).count(seen.id) >= 2)
    assert (hidden.id in str(heard), "prod" in str(heard), str(heard).count("for all")) == (False, False, 2)
    for request in (wire.GetQueue(), wire.SearchLog(), wire.SearchLog(text="paint", limit=1)):
        assert ids(await sam.ask(request)) == [seen.id]
    for request in (wire.Show, wire.GetReview, wire.Reveal, wire.Reject, wire.Cancel, wire.Withdraw):
        assert await refusal(sam.ask(request(hidden.id))) == "unknown_call"
    assert await refusal(sam.ask(wire.Approve([hidden.id], "y"))) == "unknown_call"
    for request in (wire.GetEvents(), wire.ArchiveLog(0)):
        assert await refusal(sam.ask(request)) == "not_permitted"
    assert await refusal(sam.ask(wire.AddNote("x", "prod"))) == "out_of_scope"
    assert (await sam.ask(wire.GetStatus()))["waiting"] == 1
    assert await sam.ask(wire.GetChoices("workspace")) == ["staging"]
    assert {each.workspace for each in await sam.ask(wire.Diagnose())} == {None, "staging"}
    own = await sam.call("crate_list", workspace="prod")
    assert (own.error.code, (await sam.ask(wire.Show(own.id))).id) == ("out_of_scope", own.id)
    assert (await sam.call("crate_list")).workspace == "staging"
    assert (await sam.approve(seen)).status == "ok"
    for task in tasks:
        task.cancel()


async def test_an_agent_on_a_persons_account_gets_no_more_than_they_have(team):
    sams, vics = team.login("sam", "script"), team.login("vic", "script")
    assert (await sams.call("crate_list", workspace="prod")).error.code == "out_of_scope"
    assert (await vics.call("crate_paint", name="b")).error.code == "not_permitted"
    record = await sams.call("crate_paint", name="b")
    assert await refusal(team.login("ana", "script").ask(wire.Withdraw(record.id))) == "unknown_call"
    assert await team.login("ana", "script").ask(wire.SearchLog()) == []


@pytest.mark.parametrize(("who", "workspace"), [("vic", "prod"), ("ben", "staging")])
async def test_a_viewer_looks_but_decides_nothing(team, workshop, who, workspace):
    viewer = getattr(team, who)
    assert (await viewer.call("crate_list", workspace=workspace)).status == "ok"
    assert viewer.read_only is (who == "vic")
    for tool, name in [("crate_paint", "b"), ("crate_open", "b"), ("dial_login", "b"), ("anything_get", "open")]:
        assert (await viewer.call(tool, name=name, workspace=workspace)).error.code == "not_permitted"
    decisions = {each.name: each.decision for each in await viewer.ask(wire.GetTools(None, workspace))}
    assert (decisions["crate_list"], decisions["crate_paint"], decisions["crate_open"]) == ("allow", "deny", "deny")
    record = await team.bot.call("dial_sweep", workspace=workspace)
    assert (await viewer.ask(wire.GetReview(record.id))).refusal.code == "not_permitted"
    acts = [wire.Approve([record.id], "y"), wire.Reject(record.id), wire.Reveal(record.id), wire.Cancel(record.id)]
    for request in (*acts, wire.AddNote("x", workspace), wire.Stop()):
        assert await refusal(viewer.ask(request)) == "not_permitted"


async def test_a_viewer_gets_no_result_of_anothers_call_not_even_by_searching(team, workshop):
    workshop.stage.listing = {"rows": ["payroll"]}
    record = await team.ana.call("crate_list", workspace="prod")
    for client, result in ((team.ben, record.result), (team.vic, None)):
        heard = []
        await client.ask(wire.ReadLog(wire.SearchLog()), heard.append)
        assert (await client.ask(wire.Show(record.id))).result == heard[0].record.result == result
        assert ids(await client.ask(wire.SearchLog(text="payroll"))) == [record.id] * bool(result)


async def test_anyone_freezes_but_a_limited_operator_lifts_only_their_own(team):
    await team.sam.ask(wire.SetFreeze(True))
    await team.sam.ask(wire.SetFreeze(False))
    for client in (team.sam, team.vic, team.bot):
        await client.ask(wire.SetFreeze(True))
    assert [await refusal(each.ask(wire.SetFreeze(False))) for each in (team.sam, team.vic)] == ["not_permitted"] * 2
    await team.ana.ask(wire.SetFreeze(False))
    assert not team.service.status.state().frozen


async def test_taking_access_away_holds_at_once(team, workshop):
    record = await team.rival.call("crate_paint", name="b", workspace="prod")
    heard = []
    await team.ben.connect()
    watching = asyncio.create_task(team.login("ben").ask(wire.Watch(), heard.append))
    await until(lambda: heard)
    team.configure(CONFIG.replace(str(UIDS["ben"]), "61998").replace(str(UIDS["rival"]), "61999"))
    assert (
        await refusal(team.ben.ask(wire.Approve([record.id], "y")))
        == await refusal(asyncio.wait_for(watching, PATIENCE))
        == "disconnected"
    )
    assert await refusal(team.ben.ask(wire.GetQueue())) == "wrong_account"
    assert ((await team.ana.approve(record)).status, workshop.stage.ran) == ("refused", [])

    async def edits():
        return [each for each in await team.ana.ask(wire.GetEvents()) if each.kind == "config"][1:]

    assert "#61998" in (await until(edits))[0].body["config"]["access"]["operators"]


async def test_removing_access_altogether_shuts_everyone_else_out(team):
    team.configure("[workspaces.prod]")
    assert await refusal(team.ana.ask(wire.GetQueue())) == "wrong_account"


async def test_one_account_cannot_use_up_the_connections(team):
    for _ in range(64):
        await team.login("bot").connect()
    assert await refusal(team.login("bot").connect()) == "too_many_connections"
    assert await team.ana.ask(wire.GetQueue()) == []


async def test_doctor_names_what_weakens_the_boundary(team):
    async def findings(client):
        found = await client.ask(wire.Diagnose())
        return [f"{each.state}: {each.text}" for each in found if each.subject in ("boundary", "access")]

    assert "true boundary" in (await findings(team.ana))[0]
    assert "can pass for a person" in (await findings(team.login("ana", "script")))[0]
    team.configure(CONFIG.replace("[access.viewers]", '"#0" = ["*"]\n"%no-such-group" = ["*"]\n[access.viewers]'))
    team.home.state_dir.chmod(0o755)
    team.home.config_file.chmod(0o644)
    told = "\n".join(await findings(team.ana))
    wanted = [
        "admits root",
        "chmod 700",
        "chmod 640",
        "runs as root",
        "%no-such-group",
        "rival] has no owner",
    ]
    assert [each for each in wanted if each not in told] == []
    assert [each[:6] for each in await findings(team.bot)] == ["failed"]
