"""Following logs."""

from contextlib import aclosing, suppress

import pytest

from cockpit.domains.kubernetes.client import logs
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from tests.domains.kubernetes.helpers import relayed, says
from tests.support.views import following
from tests.support.waiting import until

pytestmark = pytest.mark.lab


async def test_a_followed_log_resumes_with_no_line_lost_or_repeated(start, shop, config, save):
    shop.pod("solo", "seq 1 20; exec sleep 999")
    await until(lambda: shop.kubectl("logs", "solo").endswith("20"))

    def write(command):
        shop.kubectl("exec", "solo", "--", "sh", "-c", f"{{ {command}; }} >/proc/1/fd/1")

    async with (
        relayed(config) as relay,
        following(await start(variables=save(config)), "k8s_logs", name="solo", tail=3) as lines,
    ):
        await until(lambda: lines == ["18", "19", "20"])
        for gap in range(2):
            relay.cut()
            write("seq 1 498; echo same; echo same")
            relay.down = False
            await until(lambda gap=gap: len(lines) >= 503 + 500 * gap)
        write("echo end")
        await until(lambda: "end" in lines)
    assert lines == ["18", "19", "20", *[*map(str, range(1, 499)), "same", "same"] * 2, "end"]


async def test_a_followed_log_goes_on_across_a_restart(rig, shop):
    shop.pod("solo", "echo began; until [ -e /stop ]; do sleep 0.1; done; echo ending; exit 1")
    async with following(rig, "k8s_logs", name="solo") as lines:
        await until(lambda: lines)
        with suppress(AssertionError):  # the container may take the command with it
            shop.kubectl("exec", "solo", "--", "touch", "/stop")
        await until(lambda: lines == ["began", "ending", "began"], lambda: lines, seconds=60)


async def test_a_workloads_pods_are_merged_and_a_new_one_joins(rig, shop):
    shop.workload(replicas=2, script='echo "I am $HOSTNAME"; exec sleep 999')
    await until(lambda: shop.kubectl("logs", "-l", "app=web").count("I am") == 2)
    text = (await rig.agent.result("k8s_workload_logs", kind="deploy", name="web", timestamps=True))[
        "text"
    ].splitlines()
    assert (len(text), text == sorted(text)) == (2, True)
    async with following(rig, "k8s_workload_logs", kind="deploy", name="web") as lines:
        await until(lambda: len(lines) == 2)
        shop.kubectl("scale", "deployment/web", "--replicas=3")
        await until(lambda: len(lines) == 3, lambda: lines, seconds=60)
    pods = shop.kubectl("get", "pods", "-o", "name").replace("pod/web-", "").split()
    assert sorted(lines) == [f"[{pod}] I am web-{pod}" for pod in pods]


async def test_lines_from_before_the_status_said_started_are_not_lost(monkeypatch):
    async def kubelet(cluster, pod, container, **query):
        if not answers.pop(0):
            raise CockpitError(ErrorCode.CLUSTER_ERROR, "It is waiting to start.")
        yield [line] if query["sinceTime"] <= line else []

    async def unchanged(*_):
        return pod

    answers, line = [False, True], "2026-01-01T00:00:01.5Z first words"
    pod = {"metadata": {"name": "a", "namespace": "b", "uid": "c", "creationTimestamp": "2026-01-01T00:00:00Z"}}
    monkeypatch.setattr(logs, "_open", kubelet)
    monkeypatch.setattr(logs, "_RESUME_SECONDS", 0)
    monkeypatch.setattr(logs.objects, "get_or_none", unchanged)
    async with aclosing(logs.stamped_lines(None, pod, "app", logs.LogOptions(200, follow=True), str)) as batches:
        assert await anext(batches) == [line]


async def test_a_pod_stuck_in_init_gives_that_containers_log(rig, shop):
    init = {"name": "migrate", "image": "localhost/bb:1", "command": ["sh", "-c", "echo no schema; exit 1"]}
    spec = {"initContainers": [init], "containers": [{"name": "app", "image": "localhost/bb:1"}]}
    shop.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "stuck"}, "spec": spec})
    await until(lambda: "Init:CrashLoopBackOff" in shop.kubectl("get", "pods"), seconds=90)
    result = (await says(rig.agent, "no schema", "k8s_logs", name="stuck")).result  # it may be starting again
    assert (result["container"], result["text"]) == ("migrate", "no schema\n")
    assert (await says(rig.agent, "no schema", "k8s_logs", name="stuck", all_containers=True)).status == "ok"
    refused = await rig.agent.call("k8s_logs", name="stuck", container="app", previous=True)
    assert "app has never restarted" in refused.error.text


async def test_a_workloads_log_has_its_sidecars_lines_and_is_partial_if_any_are_left_out(rig, shop, monkeypatch):
    def init(name, script, **more):
        return {"name": name, "image": "localhost/bb:1", "command": ["sh", "-c", script]} | more

    inits = [init("setup", "echo set up"), init("proxy", "echo proxying; exec sleep 999", restartPolicy="Always")]
    shop.workload(script="echo serving; exec sleep 999", pod={"initContainers": inits})
    await until(lambda: len(shop.kubectl("logs", "deployment/web", "--all-containers").splitlines()) == 3)
    text = (await rig.agent.result("k8s_workload_logs", kind="deployment", name="web"))["text"]
    assert sorted(line.partition("/")[2] for line in text.splitlines()) == [
        "proxy] proxying",
        "setup] set up",
        "web] serving",
    ]
    async with following(rig, "k8s_workload_logs", kind="deployment", name="web") as lines:
        await until(lambda: len(lines) == 3)
        shop.kubectl("exec", "deployment/web", "-c", "proxy", "--", "sh", "-c", "echo later >/proc/1/fd/1")
        await until(lambda: lines[-1].endswith("/proxy] later"))
    monkeypatch.setattr(logs, "MOST_STREAMS", 1)
    some = await rig.agent.call("k8s_workload_logs", kind="deployment", name="web")
    assert (some.status, "Only 1 containers" in some.result["not_read"][0]) == ("partial", True)


async def test_a_workloads_log_that_may_not_be_read_is_partial(start, shop, web, config, save):
    shop.kubectl("create", "role", "reads", "--verb=get,list", "--resource=pods,deployments")
    shop.kubectl("create", "rolebinding", "reads", "--role=reads", "--user=junior")
    await until(lambda: "pods" in shop.kubectl("auth", "can-i", "--list", "--as=junior"))
    config["users"][0]["user"]["as"] = "junior"
    record = await (await start(variables=save(config))).agent.call("k8s_workload_logs", kind="deploy", name="web")
    assert (record.status, "Forbidden" in record.result["not_read"][0]) == ("partial", True)
