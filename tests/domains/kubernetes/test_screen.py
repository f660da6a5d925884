"""The screen, at 80x24, on the cluster."""

import json

import pytest

from tests.domains.kubernetes.helpers import define_melons
from tests.support.screen import seat_at
from tests.support.waiting import until

pytestmark = pytest.mark.lab


async def shows_soon(seat, *texts):
    """For what waits on the cluster's own pace."""
    await until(lambda: all(text in seat.text() for text in texts), seat.text, seconds=120)


async def test_nine_keys_find_a_crash_read_its_previous_log_roll_back_and_see_it_recover(rig, shop, stalled):
    async with seat_at(rig, view="pods") as seat:
        await shows_soon(seat, "Pods (4)", "CrashLoopBackOff")
        await seat.press("ctrl+z")
        await shows_soon(seat, "Pods (1/4) faults", "exits with code 3", "no database", "deployment web, revision 2")
        await seat.press("p")
        await seat.shows("FATAL: no database", "previous run")
        await seat.press("escape", "b")
        await seat.shows("current", "localhost/bb:1", "-      value: bad")
        await seat.press("enter")
        await seat.shows("from revision 2 to 1", "-      value: bad")
        await seat.confirm("web\r")
        await shows_soon(seat, "3/3 ready in", "None is failing")
    assert "env" not in shop.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]


async def test_drilling_jumping_and_coming_back(rig, shop):
    shop.workload("api", wait=False)
    shop.workload(replicas=2)
    shop.kubectl("expose", "deployment/web", "--port=80")
    async with seat_at(rig, view="deploy") as seat:
        await seat.shows("Deployments (2)")
        await seat.type("j\r")
        await seat.shows("Pods (2) of web")
        await seat.press("enter")
        await seat.shows("Containers (1)", "deployments › pods › pod-containers")
        await seat.press("L")
        await seat.shows("Containers (1)", "started")
        await seat.press("escape", "escape")
        await seat.shows("Pods (2) of web")
        await seat.press("J")
        await seat.shows("used by", "Deployment/web", "Service/web", "Node/node")
        await seat.type("jj\r")
        await seat.shows("Services (1) of web", "ClusterIP")
        await seat.press("y")
        await seat.shows("kind: Service")
        await seat.press("escape", "escape", "escape", "escape")
        await seat.shows("Deployments (2)", "› web")
        await seat.type(":po\r/-l app=api\r")
        await seat.shows("Pods (1) -l app=api")
        await seat.press("ctrl+w")
        await seat.shows("wide", "NOMINATED NODE")
        node = shop.kubectl("get", "pods", "-l", "app=api", "-o", "jsonpath={.items[0].spec.nodeName}")
        await seat.press("ctrl+w", "o")
        await seat.shows("Nodes (1) of api-", node, "CPU REQ", "PODS", "TAINTS")
        await seat.type(":no\r")
        await seat.shows("Nodes (2)")
        await seat.type(f"/{node} \r\r")
        await seat.shows(f"of {node}", "api-")


@pytest.mark.usefixtures("apiserver")
async def test_any_kind_context_and_namespace_by_name_and_in_bulk(admin, shop):
    short = define_melons(shop)
    for name in ("a", "b"):
        shop.kubectl("create", "configmap", name)
    async with seat_at(admin, view="pods") as seat:
        await seat.shows("Pods (0)")
        await seat.type(f":{short}")
        await seat.shows("melons")
        await seat.press("enter")
        await seat.shows("Melons", "SWEET", "honey")
        await seat.type(":kinds\r")
        await seat.shows("Kinds (")
        await seat.type("/^configmaps\r\r")
        await seat.shows("Config maps (3)")
        await seat.press("space", "j", "space", "ctrl+d")
        await seat.confirm("2 configmaps\r")
        await seat.shows("Config maps (1)")
        await seat.type(f":ns default,{shop.name}\r")
        await seat.shows("Config maps (2)", "NAMESPACE")
        await seat.type(":ctx\r")
        await seat.shows("Contexts (1)", "https://127.0.0.1")
        await seat.press("enter")
        await seat.shows("Pods (0)", f"lab/{shop.name}")
    async with seat_at(admin, view=short) as seat:  # before the kinds are known
        await seat.shows("─ Melons (1) ")


async def test_the_log_of_a_container_that_crashes_behind_a_sidecar_is_one_key_away(rig, shop):
    never = {"exec": {"command": ["false"]}}  # or it would count as well for a moment at each restart
    shop.pod("pair", "echo proxy up; exec sleep 999", "echo app died; exit 2", ready=False, readinessProbe=never)
    async with seat_at(rig, view="pods") as seat:
        await shows_soon(seat, "CrashLoopBackOff")
        await seat.press("p")
        await seat.shows("app died", "previous run")
        await seat.press("escape", "l")
        await seat.shows("proxy up", "Failing: c1", "a all containers")
        await seat.press("a")
        await seat.shows("[c0] proxy up", "[c1] app died")
        await seat.press("escape")
        await seat.type(":ev\r/BackOff\r")
        await seat.shows("Back-off restarting failed container c1 in pod")


async def test_forms_start_from_the_present_values_and_titles_name_the_workload(rig, shop):
    shop.workload(replicas=2, wait=False)
    async with seat_at(rig, view="deploy") as seat:
        await seat.shows("Deployments (1)", "/2")
        await seat.press("s")
        await seat.shows("─ Scale web ", "replicas*   2")
        await seat.type("1\r")
        await seat.shows("from 2 to 1 replica")
        await seat.confirm("y")
        await seat.shows("Deployments (1)", "k8s_scale_deployment")
        await seat.press("i")
        await seat.shows("─ Set image: web ", "image*      localhost/bb:1", "container   web")
        await seat.press("right", "backspace", "2", "enter")
        await seat.shows("Run localhost/bb:2 in container web")
        await seat.press("escape", "escape", "y")
        await seat.shows("─ YAML: web ")
        await seat.press("escape")
        await until(lambda: len(shop.kubectl("get", "pods", "-o", "name").split()) == 1, seconds=90)
        await seat.press("enter")
        await seat.shows("Pods (1) of web")
        await seat.press("b")
        await seat.shows("─ Roll back: web ─")


async def test_a_pod_that_no_node_takes_is_a_fault_and_its_warning_can_be_read(rig, shop):
    shop.workload("huge", wait=False, resources={"requests": {"cpu": "4096"}})
    async with seat_at(rig, view="pods") as seat:
        await shows_soon(seat, "›!huge-", "Insufficient cpu")
        await seat.type(":ev\r/FailedScheduling\r")
        await seat.shows("›!", "  0/2 nodes are available: ", "FailedScheduling on pod/huge-")


@pytest.mark.usefixtures("apiserver")
async def test_the_keys_of_k9s_suspend_a_cron_job_and_roll_back_to_a_replica_set(rig, shop):
    shop.kubectl("create", "cronjob", "reports", "--image=job:1", "--schedule=0 0 29 2 *")
    for number in (1, 2, 3):
        shop.workload(replicas=0, image=f"web:{number}")
    oldest = shop.kubectl("get", "rs", "-o", "jsonpath={.items[?(@.spec.template.spec.containers[0].image=='web:1')]}")
    async with seat_at(rig, view="cronjobs") as seat:
        await seat.shows("reports")
        await seat.press("s")
        await seat.confirm("y")
        await until(lambda: shop.get("cronjob", "reports")["spec"]["suspend"])
        await seat.type(":rs\r")
        await seat.shows("Replica sets (3)")
        await seat.type(f"/{json.loads(oldest)['metadata']['name']}\r")
        await seat.press("ctrl+l", "enter")
        await seat.shows("from revision 3 to 1")
