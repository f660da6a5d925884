"""The manual's everyday jobs on a cluster, each from the pods of the namespace."""

import urllib.request
from functools import partial

import pytest

from tests.domains.kubernetes.argo import config_map
from tests.domains.kubernetes.test_rolling_back_owners import Release
from tests.lab.servers import IDLE
from tests.support.waiting import block_until

pytestmark = pytest.mark.lab

SERVES = f"mkdir /www; hostname >/www/index.html; httpd -p 8080 -h /www; echo ERROR no route; echo '  at main'; {IDLE}"
OWNER_SELECTED = "› used by   Deployment/web"


@pytest.fixture
def job(everyday, cockpit, shop):
    cockpit.configure(shop.wide_config)
    return partial(everyday.job, view=["--view", "pods", "-n", shop.name])


def two_ready_pods(shop):
    """Their names in the table's order, once every other pod has gone."""

    def settled():
        rows = [line.split() for line in shop.kubectl("get", "pods", "--no-headers").splitlines()]
        return [row[1:3] for row in rows] == [["1/1", "Running"]] * 2 and sorted(row[0] for row in rows)

    shop.rolled_out()
    return block_until(settled, seconds=90)


def test_the_jobs_on_a_pod(job, shop, tmux, cockpit):
    shop.workload(replicas=2, script=SERVES, ports=[{"containerPort": 8080}])
    pod, _ = two_ready_pods(shop)
    start = "Pods (2)", f"› {pod}"
    with job("Search a pod's log", *start) as press:
        press("l", "started")
        press("/ TEXT enter", "ERROR no route", "at main", "/error · 2 lines", TEXT="error")
    with job("Describe a pod", *start) as press:
        press("d", f"Describe: {pod}", shop.get("pod", pod)["spec"]["nodeName"])
    with job("Open a shell in a pod", *start) as press:
        press("s", " #")
        tmux.keys("C-u", "touch /visited", "Enter")
        block_until(lambda: "visited" in shop.kubectl("exec", pod, "--", "ls", "/"), tmux.text)
    with job("Forward a pod's port", *start) as press:
        press("F", "local_port")
        press("enter", "Press y")
        press("y")
        result = block_until(lambda: cockpit.log("--search", "k8s_port_forward", typed="")[0]["result"], tmux.text)
        with urllib.request.urlopen(f"http://127.0.0.1:{result['local_port']}") as answer:
            assert answer.read().decode().strip() == pod
    with job("Delete one pod of a Deployment", *start) as press:
        press("ctrl+d", "Press y")
        press("y")
        block_until(lambda: shop.get("pod", pod) is None, tmux.text, seconds=90)
    with job("Go to another namespace", "Pods (", "› web-") as press:
        press(":ns space NAME enter", "lab/kube-public", "Pods (0)", NAME="kube-public")


def test_the_jobs_on_a_deployment(job, shop, tmux):
    def spec():
        return shop.get("deployment", "web")["spec"]

    shop.workload(replicas=2)
    with job("Restart a Deployment", "Pods (2)") as press:
        press("J", OWNER_SELECTED)
        press("r", "Type web")
        press("CONFIRM", CONFIRM="web")
        block_until(lambda: "restartedAt" in str(spec()), tmux.text)
    with job("Roll a Deployment back", "Pods (2)", *two_ready_pods(shop)) as press:
        press("b", "current")
        press("enter", "Type web")
        press("CONFIRM", CONFIRM="web")
        block_until(lambda: "restartedAt" not in str(spec()), tmux.text)
    with job("Scale a Deployment", "Pods (2)", *two_ready_pods(shop)) as press:
        press("J", OWNER_SELECTED)
        press("s", "replicas*")
        press("COUNT enter", "Press y", COUNT=3)
        press("y")
        block_until(lambda: spec()["replicas"] == 3, tmux.text)


@pytest.mark.usefixtures("apiserver")
def test_editing(job, shop, tmux):
    shop.kubectl("create", "configmap", "app", "--from-literal=mode=slow")
    with job("Edit a ConfigMap", "Pods (0)", EDITOR="sed -i s/slow/fast/") as press:
        press(":cm enter", "› app")
        press("e", "Type app")
        press("CONFIRM", CONFIRM="app")
        block_until(lambda: shop.get("configmap", "app")["data"] == {"mode": "fast"}, tmux.text)


def test_cordoning(job, shop, tmux):
    shop.workload(pod={"nodeName": "node1"})
    try:
        with job("Cordon a node", "› web-") as press:
            press("o", "Nodes (1)", "› node1")
            press("c", "Press y")
            press("y")
            block_until(lambda: shop.get("node", "node1")["spec"].get("unschedulable"), tmux.text)
    finally:
        shop.kubectl("uncordon", "node1")


@pytest.mark.usefixtures("apiserver")
def test_rolling_a_release_back(job, shop, tmux, files, monkeypatch):
    release = Release(shop, files, "k8s")
    monkeypatch.setenv("PATH", release.variables["PATH"])
    for mode in ("good", "bad"):
        release.upgrade(config_map("settings", {"MODE": mode}))
    with job("Roll a Helm release back", "Pods (0)") as press:
        press(":hm enter", "› shop")
        press("b", "superseded")
        press("enter", "Type shop")
        press("CONFIRM", CONFIRM="shop")
        block_until(lambda: shop.get("configmap", "settings")["data"] == {"MODE": "good"}, tmux.text)


def test_syncing(everyday, cockpit, shop, app, tmux):
    app.commit(config_map("settings", {"MODE": "new"}))
    cockpit.configure(shop.config)
    with everyday.job("Sync an Argo CD application") as press:
        press(":app enter", "Applications (", "OutOfSync")
        press("/ NAME enter s", f"Type {app.name}", NAME=app.name)
        press("CONFIRM", CONFIRM=app.name)
        assert block_until(lambda: shop.get("configmap", "settings"), tmux.text, seconds=120)["data"] == {"MODE": "new"}
