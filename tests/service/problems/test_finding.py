"""find_problems and find_changes, over made-up sources."""

import json
import time

import pytest

from cockpit.agents.mcp_tools import McpTools
from cockpit.framework.problem import Cause, Ref
from cockpit.presentation import result_text
from cockpit.util.errors import CockpitError
from cockpit.util.threads import in_thread
from tests.service.problems.yards import NODE, change, evictions, full_disk, mending, problem
from tests.support.command import Command
from tests.support.views import watching

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


async def found(caller, **args):
    return (await caller.result("find_problems", **args))["problems"]


async def leads(caller, **args):
    return [each["affected"][0] for each in await found(caller, **args)]


async def test_an_agent_reads_a_cause_its_change_and_a_fix_that_runs_as_it_is(open_yards, yards):
    yards.set(problem())
    yards.changes = [change(320, revert=mending("web-config", label="revert it"))]
    rig = await open_yards()
    reply = await McpTools(rig.agent, compact=True).call("find_problems", {"namespace": "shop"})
    [first] = reply.structured["result"]["problems"]
    assert first["cause"] == {
        "text": "ConfigMap/web has no key DB_URL.",
        "object": "ConfigMap/web",
        "namespace": "shop",
        "field": "data.DB_URL",
        "certainty": "certain",
    }
    assert [each["label"] for each in first["fixes"]] == ["add the key", "revert it"]
    assert "Changed  5m ago, ConfigMap/web by kubectl-edit: data.DB_URL was removed" in reply.text
    asked = await rig.agent.call(first["fixes"][0]["tool"], **first["fixes"][0]["args"])
    assert (asked.status, yards.mended) == ("pending", [])
    await rig.operator.approve(asked)
    assert yards.mended == [("east", "shop", "web")]
    assert (await rig.agent.result("yard_list", namespace="shop"))["problems"] == [first]


async def test_the_worst_comes_first_and_a_namespace_gets_its_own_before_what_hurts_everything(open_yards, yards):
    unsure = Cause("It may be the key.", Ref("ConfigMap", "x", "shop"), certainty="possible")
    yards.set(
        problem("cache", severity="warning"),
        problem("api", cause=unsure),
        problem("web"),
        problem("mail", "office", severity="critical"),
        problem("dns", "system", severity="critical", everywhere=True),
    )
    yards.set(problem("elsewhere", severity="critical"), on="west")
    agent = (await open_yards()).agent

    async def names(**args):
        return [each.partition("/")[2] for each in await leads(agent, **args)]

    assert await names() == ["dns", "elsewhere", "mail", "web", "api", "cache"]
    assert await names(namespace="shop") == ["web", "api", "cache", "dns"]
    assert await names(context="west") == ["elsewhere"]
    for about in ("deploy/web", "deployments/web", "pod/web-1", "web-1", "ConfigMap/web"):
        assert await names(about=about) == ["web"]
    assert await names(about="Service/web") == []
    assert "Nothing in scope has context north" in (await agent.call("find_problems", context="north")).error.text


async def test_callers_share_a_source_which_outlasts_their_calls(open_yards, yards):
    rig = await open_yards()
    for caller in (rig.agent, rig.operator, rig.agent):
        assert await found(caller) == []
    assert sorted(yards.starts) == ["east", "local", "west"]
    assert sorted(yards.recording) == ["east", "west"]


async def test_pods_evicted_from_a_node_with_a_full_disk_are_the_disks_problem(open_yards, yards):
    yards.set(evictions())
    yards.set(full_disk(), on="local")
    rig = await open_yards()
    for args in ({}, {"namespace": "shop"}, {"about": "pod/web-9"}, {"about": "local"}):
        [disk] = await found(rig.agent, **args)
        assert (disk["cause"]["object"], disk["severity"]) == ("Disk//var", "critical")
        assert disk["affected"][:3] == ["Disk//var", "Node/n1", "Pod/web-0 -n shop"]
        assert "Node/n1 has evicted 10 pods" in disk["evidence"]
        assert disk["fixes"][0]["args"]["context"] == "east"
    yards.set(full_disk("n2"), on="local")
    assert await leads(rig.agent) == ["Node/n1", "Disk//var"]
    assert await leads(rig.agent, namespace="shop") == ["Node/n1"]


async def test_an_alert_joins_its_workload_unless_two_clusters_have_one_that_fails(open_yards, yards):
    alert, web = Ref("Alert", "Errors"), Ref("Deployment", "web", "shop")
    firing = {"kind": "alert", "cause": Cause("5xx", alert, certainty="unknown"), "severity": "critical", "fixes": []}
    yards.set(problem(**firing, affected=[alert, web], identities={web.identity}, explained_by=["*"]), on="local")
    yards.set(problem())
    rig = await open_yards()
    [one] = await found(rig.agent, about="Errors")
    assert (one["cause"]["object"], one["affected"][-1]) == ("ConfigMap/web", "Alert/Errors")
    yards.set(problem(), on="west")
    assert await leads(rig.agent) == ["Alert/Errors", "Deployment/web", "Deployment/web"]


async def test_two_problems_that_explain_each_other_are_still_shown(open_yards, yards):
    yards.set(evictions(explained_by=["*"]), evictions(key="other", kind="other", explained_by=["*"]))
    assert await leads((await open_yards()).agent) == ["Node/n1"]


async def test_a_problem_has_only_the_changes_to_its_own_objects_from_about_its_time(open_yards, yards):
    yards.set(problem(related=[Ref("Secret", "login", "shop")], fixes=[]))
    yards.changes = [
        change(10, revert=mending("late")),
        change(400, "Secret", "login"),
        change(500, revert=mending("cause")),
        change(310, name="other"),
        change(320, namespace="office"),
        change(7200, "Deployment"),
    ]
    [first] = await found((await open_yards()).agent)
    assert [each["object"] for each in first["changes"]] == ["ConfigMap/web", "Secret/login", "ConfigMap/web"]
    assert [each["args"]["name"] for each in first["fixes"]] == ["cause"]


async def test_a_first_attempt_at_a_fix_is_not_taken_for_the_cause(open_yards, yards):
    yards.set(problem(fixes=[]))
    yards.changes = [
        change(900, fields=["data.DB_URL"], summary="data.DB_URL was added"),
        change(300, fields=["data.DB_URL"], revert=mending("cause")),
        change(270, fields=["data.POOL"], summary="data.POOL was raised", revert=mending("attempt")),
    ]
    [first] = await found((await open_yards()).agent)
    assert [each["summary"].split()[-1] for each in first["changes"]] == ["removed", "raised", "added"]
    assert [each["args"]["name"] for each in first["fixes"]] == ["cause"]


async def test_what_is_outside_scope_is_said_to_be_there_and_no_more(open_yards, yards):
    hook = Ref("Service", "vetting", "security")
    hidden = {"cause": Cause("Service/vetting is down.", hook), "fixes": [mending("vetting", "security")]}
    yards.set(
        problem(**hidden, summary="vetting refuses pods", evidence=["vetting timed out"]),
        problem("payroll", "security"),
        evictions(affected=[NODE, Ref("Pod", "payroll-1", "security")], evidence=["payroll-1 was evicted", "95% used"]),
    )
    yards.changes = [change(320, "Service", "vetting", "security")]
    rig = await open_yards('[workspaces.w]\nallowed_namespaces = ["shop"]')
    node, outside = await found(rig.agent)
    assert (node["affected"], node["evidence"]) == (["Node/n1"], ["95% used"])
    assert (outside["cause"]["object"], outside["affected"][0]) == (None, "Deployment/web")
    assert "outside your scope" in outside["cause"]["text"]
    assert (await rig.agent.result("find_changes"))["changes"] == []
    assert [word for word in (b"vetting", b"payroll", b"security") if word in rig.log_bytes()] == []
    assert (await rig.agent.call("find_problems", namespace="security")).error.code == "out_of_scope"


@pytest.mark.parametrize(
    "rule",
    [
        'deny = ["{}"]',
        'require_approval = ["{}"]',
        '[policy_hooks.no]\nwhen = "before"\nchanges_only = false\ntools = ["{}"]\ncommand = ["sh", "-c", "exit 1"]',
    ],
)
async def test_an_agent_learns_nothing_that_it_could_not_read_unasked(open_yards, yards, rule):
    yards.set(problem(quotes=["yard_logs"], evidence=["log: card 4111"]))
    yards.set(full_disk(), on="local")
    rig = await open_yards("[workspaces.w]\n[agents.helper]\n" + rule.format("yard_logs"))
    text = json.dumps(await found(rig.agent, namespace="shop"))
    assert ("card" in text, "come from yard_logs" in text) == (False, True)
    assert "card" in json.dumps(await found(rig.operator, namespace="shop"))
    rig.configure("[workspaces.w]\n[agents.helper]\n" + rule.format("yard_list"))
    result = await rig.agent.result("find_problems")
    assert ([each["kind"] for each in result["problems"]], len(result["not_checked"])) == (["disk-full"], 1)


async def test_a_fix_that_the_caller_could_not_take_is_not_offered(open_yards, yards):
    yards.set(problem())
    rig = await open_yards('[workspaces.w]\n[agents.helper]\ndeny = ["yard_mend"]')
    assert [len((await found(each))[0]["fixes"]) for each in (rig.agent, rig.operator)] == [0, 1]


async def test_a_large_problem_is_masked_and_then_cut_to_size(open_yards, yards):
    pods = [Ref("Pod", f"web-7d9c8b6f5-{number:05}", "shop") for number in range(5000)]
    lines = [f"{'x ' * 108}using {TOKEN}", *(f"line {number} {'y' * 80}" for number in range(50))]
    yards.set(problem(affected=pods, evidence=lines, fixes=[mending("web"), mending(TOKEN)]))
    yards.changes = [change(310 + number, diff=f"+token: {TOKEN}") for number in range(9)]
    rig = await open_yards()
    result = await rig.agent.result("find_problems")
    [first] = result["problems"]
    assert len(json.dumps(first, ensure_ascii=False)) < 1500 > len(result_text(result))
    assert (first["affected"][-1], len(first["fixes"])) == ("and 4,996 more", 1)
    assert "ghp_" not in json.dumps([result, await rig.agent.result("find_changes")])


async def test_what_could_not_be_checked_is_said_and_never_that_all_is_well(open_yards, yards):
    yards.errors["west"], yards.not_checked = CockpitError("unreachable", "No route."), ["Secrets: forbidden"]
    result = await (await open_yards()).agent.result("find_problems")
    assert result == {
        "problems": [],
        "not_checked": ["west: No route.", "east: Secrets: forbidden"],
        "checked": ["yard east", "host local"],
    }
    assert "no rule covers" in result_text(result)


async def test_of_many_problems_the_worst_are_given_and_the_rest_counted(open_yards, yards):
    yards.set(*(problem(f"web{number}") for number in range(500)), problem("zone", severity="critical"))
    rig = await open_yards()
    result = await rig.agent.result("find_problems")
    assert result["problems"][0]["affected"][0] == "Deployment/zone"
    assert result["cut"].startswith("Cut to 10 of 501 problems")
    async with watching(rig, "problems") as shown:
        await shown.becomes("live")
        assert len(shown.rows) == 501


async def test_a_snooze_needs_a_person_outlasts_a_restart_and_ends(open_yards, yards, monkeypatch):
    yards.set(problem())
    rig = await open_yards('[workspaces.w]\n[agents.helper]\nauto_approve = ["snooze_problem"]')
    [first] = await found(rig.agent)
    asked = await rig.agent.call("snooze_problem", problem=first["id"], comment="known since Monday", duration="2h")
    assert (asked.status, len(await found(rig.agent))) == ("pending", 1)
    assert "0 of 3 pods ready" in asked.preview.summary
    done = await rig.operator.approve(asked)
    await rig.restart()
    yards.plug_into(rig.service)
    result = await rig.operator.result("find_problems", namespace="shop")
    assert (result["problems"], "known since Monday" in result["snoozed"][0]) == ([], True)
    assert (await found(rig.operator, about="deploy/web"))[0]["snoozed"]["by"] == "helper"
    yards.set(problem(severity="critical"))
    assert len(await found(rig.operator)) == 1
    yards.set(problem())
    assert await found(rig.operator) == []
    afterwards = time.time() + 7201
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: afterwards)
        assert len(await found(rig.operator)) == 1
    await rig.operator.result(done.undo["tool"], **done.undo["args"])
    assert len(await found(rig.operator)) == 1
    assert (await rig.operator.call("snooze_problem", problem="nothing", comment="x")).error.code == "not_found"


async def test_the_timeline_is_newest_first_and_narrows(open_yards, yards):
    yards.changes = [
        change(500, revert=mending("web")),
        change(5, "Secret"),
        change(9, namespace="office"),
        change(9000),
    ]
    yards.gaps = ["Nothing is known of deletions before 03:00."]
    agent = (await open_yards()).agent
    result = await agent.result("find_changes", since="1h", namespace="shop")
    assert [each["object"] for each in result["changes"]] == ["Secret/web", "ConfigMap/web"]
    assert [each["revert"] and each["revert"]["args"]["context"] for each in result["changes"]] == [None, "east"]
    assert "  -DB_URL: db\n  Revert: add the key: yard_mend {" in result_text(result)
    assert result["gaps"] == ["east: Nothing is known of deletions before 03:00."]
    assert len((await agent.result("find_changes", since="1d", about="configmap/web"))["changes"]) == 3


async def test_the_command_prints_the_same_with_each_fix_as_a_command(open_yards, yards):
    yards.set(problem(evidence=["\x1b[2Jcleared"]), problem("api"))
    rig = await open_yards()
    printed = (await in_thread(Command(rig.home.state_dir), "why", "deploy/web", "-n", "shop")).stdout
    assert printed.startswith("error: Deployment/web has 0 of 3 pods ready (shop on east, since 5m ago, id ")
    assert "add the key: cockpit call yard_mend workspace=default context=east namespace=shop name=web" in printed
    rig.configure("[workspaces.w]\n[agents.helper]")
    refused = await in_thread(Command(rig.home.state_dir), "why")
    assert (refused.returncode, "knows no agent" in refused.stderr) == (3, True)
    assert ("\x1b" in printed, "api" in printed) == (False, False)
