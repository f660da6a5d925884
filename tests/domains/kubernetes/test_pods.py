"""Pods and deployments, on the two-node cluster."""

import json

import pytest

from cockpit.domains.kubernetes.client import tables
from cockpit.gate import preview
from cockpit.protocol import wire
from tests.domains.kubernetes.helpers import says
from tests.support.views import watching
from tests.support.waiting import until

pytestmark = pytest.mark.lab


async def test_lists_agree_with_kubectl_read_every_page_and_keep_to_scope(rig, shop, web, monkeypatch):
    monkeypatch.setattr(tables, "_PAGE", 1)
    shop.pod("solo")
    for tool, kind in (("k8s_get_pods", "pods"), ("k8s_get_deployments", "deployments")):
        ours = [list(map(str, row.values()))[:4] for row in (await rig.agent.result(tool))[kind]]
        assert ours == [line.split()[:4] for line in shop.kubectl("get", kind, "--no-headers").splitlines()]
    chosen = await rig.agent.result("k8s_get_pods", selector="app=solo", all_namespaces=True)
    assert [(row["namespace"], row["name"]) for row in chosen["pods"]] == [(shop.name, "solo")]
    assert [row["name"] for row in (await rig.agent.result("k8s_get_namespaces"))["namespaces"]] == [shop.name]
    assert "allowed_namespaces" in (await rig.agent.call("k8s_get_pods", namespace="kube-system")).error.text
    assert "unable to parse" in (await rig.agent.call("k8s_get_pods", selector="a b c")).error.text


@pytest.mark.usefixtures("apiserver")
async def test_a_list_longer_than_a_page_comes_in_pieces_and_is_then_watched(rig, shop, monkeypatch):
    monkeypatch.setattr(tables, "_PAGE", 1)
    monkeypatch.setattr(tables, "_PIECE_BYTES", 1)
    for name in "abc":
        shop.kubectl("create", "configmap", name)
        shop.kubectl("annotate", "configmap", name, 'lookalike=,{"cells":[')
    async with watching(rig, "configmaps") as view:
        await view.becomes("live")
        shop.kubectl("delete", "configmap", "a")
        await until(lambda: {row.name for row in view.rows.values()} == {"b", "c", "kube-root-ca.crt"})


async def test_a_crashing_pod_is_described_with_its_events_and_previous_log(rig, shop):
    shop.kubectl("create", "secret", "generic", "db", "--from-literal=url=MARKER-in-secret")
    variables = [
        {"name": "API_TOKEN", "value": "MARKER-1234"},
        {"name": "URL", "valueFrom": {"secretKeyRef": {"name": "db", "key": "url"}}},
    ]
    shop.pod("crash", 'echo "boom $API_TOKEN"; exit 3', ready=False, env=variables)

    async def previous():
        record = await rig.agent.call("k8s_logs", name="crash", previous=True)
        return record.status == "ok" and record.result["text"] == "boom [masked]\n"

    await until(previous, seconds=90)
    described = await rig.agent.result("k8s_describe_pod", name="crash")
    assert "exit code 3" in described["containers"][0]["last_state"]
    assert described["qos_class"] == "BestEffort"
    assert "node.kubernetes.io/not-ready:NoExecute for 300s" in described["tolerations"]
    assert any(each.endswith(" (projected)") for each in described["volumes"])
    assert any("Normal Scheduled" in event for event in described["events"])
    assert "MARKER" not in json.dumps(described)
    assert b"marker" not in rig.log_bytes().lower()
    assert "Did you mean 'crash'" in (await rig.agent.call("k8s_describe_pod", name="crahs")).error.text


async def test_logs_use_the_default_container_and_name_the_others(rig, shop):
    shop.pod("pair", "seq 1 3; sleep 999", "echo second; sleep 999")
    first = (await says(rig.agent, "3\n", "k8s_logs", name="pair", tail=2, since="1h")).result
    assert (first["text"], first["container"], "also has: c1" in first["note"]) == ("2\n3\n", "c0", True)
    shop.kubectl("annotate", "pod/pair", "kubectl.kubernetes.io/default-container=c1")
    followed = await says(rig.agent, "second", "k8s_logs", name="pair", follow=True, timeout=1)
    assert followed.result["text"] == "second\n"
    assert (await rig.agent.result("k8s_logs", name="pair", tail=0))["text"] == ""
    assert "It has: c0, c1" in (await rig.agent.call("k8s_logs", name="pair", container="c9")).error.text


async def test_a_delete_that_is_previewed_then_rejected_leaves_the_pod(rig, shop):
    uid = shop.pod("solo", ready=False)
    record = await rig.agent.call("k8s_delete_pod", name="solo")
    assert (uid in record.preview.text, "nothing will replace it" in record.preview.text) == (True, True)
    await rig.operator.ask(wire.Reject(record.id))
    assert "deletionTimestamp" not in shop.get("pod", "solo")["metadata"]


@pytest.mark.parametrize("when", ["while it waits", "after the last check"])
async def test_a_pod_made_again_under_its_name_lives(rig, shop, monkeypatch, when):
    shop.pod("solo", ready=False)
    record = await rig.agent.call("k8s_delete_pod", name="solo")

    async def remake():
        shop.kubectl("delete", "pod/solo")
        shop.pod("solo", ready=False)

    if when == "while it waits":
        await remake()
    else:
        confirm_unchanged = preview.confirm_unchanged

        async def then_remake(*given):
            checked = await confirm_unchanged(*given)
            await remake()
            return checked

        monkeypatch.setattr(preview, "confirm_unchanged", then_remake)
    done = await rig.operator.approve(record)
    assert (done.status, "changed since preview" in done.error.text) == ("failed", True)
    assert "deletionTimestamp" not in shop.get("pod", "solo")["metadata"]


async def test_a_deployment_is_scaled_and_restarted(rig, shop, web):
    up = await rig.agent.call("k8s_scale_deployment", name="web", replicas=2)
    down = await rig.agent.call("k8s_scale_deployment", name="web", replicas=0)
    assert [(each.risk, each.confirm) for each in (up, down)] == [("write", None), ("destructive", "web")]
    restart = await rig.agent.call("k8s_restart_deployment", name="web")
    assert shop.get("deployment", "web")["metadata"]["generation"] == 1
    assert (await rig.operator.approve(up)).status == (await rig.operator.approve(restart)).status == "ok"
    assert (await rig.operator.approve(down)).error.code == "changed_since_preview"
    spec = shop.get("deployment", "web")["spec"]
    assert (spec["replicas"], list(spec["template"]["metadata"]["annotations"])) == (
        2,
        ["kubectl.kubernetes.io/restartedAt"],
    )
    shop.kubectl("autoscale", "deployment/web", "--min=2", "--max=3")
    shop.kubectl("rollout", "pause", "deployment/web")
    assert "autoscaler web" in (await rig.operator.call("k8s_scale_deployment", name="web", replicas=3)).preview.text
    assert "paused" in (await rig.operator.call("k8s_restart_deployment", name="web")).error.text


async def test_the_views_follow_the_watch_across_its_renewals(rig, shop, web, monkeypatch):
    monkeypatch.setattr(tables, "_WATCH_SECONDS", 1)
    monkeypatch.setattr(tables, "_GRACE_SECONDS", 60)
    async with watching(rig, "pods") as pods, watching(rig, "deployments") as deployments:
        await pods.becomes("live")
        await until(lambda: deployments.named("web") and deployments.named("web").cells[1] == "1/1")
        uid = shop.pod("solo", ready=False)
        await until(lambda: uid in pods.rows and pods.rows[uid].cells[:4] == ["solo", "1/1", "Running", 0], seconds=90)
        await rig.operator.approve(
            await rig.operator.ask(wire.Submit("k8s_delete_pod", pods.rows[uid].args, shown=uid))
        )
        await until(lambda: uid not in pods.rows)
        assert (len(pods.rows), pods.last.state) == (1, "live")


async def test_a_delete_that_breaks_a_budget_says_so(rig, shop):
    shop.pod("solo")
    shop.kubectl("create", "poddisruptionbudget", "solo", "--selector=app=solo", "--min-available=1")
    shop.kubectl("wait", "--for=jsonpath={.status.currentHealthy}=1", "pdb/solo")
    record = await rig.agent.call("k8s_delete_pod", name="solo")
    assert f"budget {shop.name}/solo lets 0 go (1 healthy, 1 needed)" in record.preview.warnings[-1]
