"""A sync's preview, from the cache of the real Argo CD."""

import json

import pytest

from cockpit.protocol import wire
from tests.domains.kubernetes.argo import config_map
from tests.support.waiting import until

pytestmark = pytest.mark.lab

CLAIM = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
CLAIM["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}


def secret(value):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": {"url": value}}


@pytest.fixture
def start_redis_pod(app):
    """The lab's Redis runs on the nodes' network, so a forward to any pod on that network reaches it."""

    def start():
        spec = {"hostNetwork": True, "terminationGracePeriodSeconds": 0}
        labels = "--labels=app.kubernetes.io/name=argocd-redis"
        app.kubectl("run", app.name, "--image=localhost/bb:1", labels, f"--overrides={json.dumps({'spec': spec})}")
        app.kubectl("wait", "--for=condition=ready", f"pod/{app.name}", "--timeout=90s")

    yield start
    app.kubectl("delete", "pod", app.name, "--ignore-not-found")


async def test_a_sync_shows_what_it_changes_and_prunes_or_says_why_it_cannot(rig, shop, app, start_redis_pod):
    app.patch(spec={"ignoreDifferences": [{"kind": "ConfigMap", "name": "tuned", "jsonPointers": ["/data/size"]}]})
    kept, tuned = config_map("kept", sync_options="Prune=false"), config_map("tuned", {"size": "1", "unit": "m"})
    app.commit(config_map("settings", {"MODE": "good"}), secret("marker-one"), config_map("old"), kept, tuned, CLAIM)
    await rig.operator.result("argocd_app_sync", name=app.name)
    shop.kubectl("patch", "configmap/tuned", "-p", '{"data": {"size": "9"}}')
    app.commit(config_map("settings", {"MODE": "bad"}), secret("marker-two"), config_map("new", {"a": "b"}), tuned)

    async def preview():
        record = await rig.agent.call("argocd_app_sync", name=app.name, prune=True)
        await rig.agent.ask(wire.Withdraw(record.id))
        return record

    async def with_the_hand_edit():
        record = await preview()
        return record if "overwrites" in record.preview.text else None

    without = (await preview()).preview
    assert "+ configmap settings is brought in line with git" in without.diff
    assert "no argocd-redis pod runs in argocd. To see them, run: argocd app diff" in " ".join(without.warnings)

    start_redis_pod()
    record = await until(with_the_hand_edit)
    lines = record.preview.diff.split("\n")
    assert {"-  MODE: good", "+  MODE: bad", "--- configmap new (new)", "+  a: b"} <= set(lines)
    assert {"- configmap old is deleted", "  configmap kept is no longer in git, and stays"} <= set(lines)
    assert "~ data.url gets another hidden value" in lines
    read = await rig.agent.result("argocd_app_diff", name=app.name)
    assert {"-  MODE: good", "+  MODE: bad", "  configmap old is no longer in git, and stays"} <= set(
        read["text"].split("\n")
    )
    assert "marker" not in json.dumps(read)
    assert (record.risk, "names no revision" in record.preview.summary) == ("irreversible", True)
    assert record.preview.warnings == [
        "The persistentvolumeclaim data is deleted, with its data.",
        "It also overwrites data.size of configmap tuned, which Argo CD's diff ignores.",
    ]

    await rig.operator.result("argocd_app_sync", name=app.name, prune=True)
    now = {name: shop.get("configmap", name) for name in ("settings", "new", "tuned", "kept", "old")}
    assert {name: each and each.get("data", {}) for name, each in now.items()} == {
        "settings": {"MODE": "bad"},
        "new": {"a": "b"},
        "tuned": {"size": "1", "unit": "m"},
        "kept": {},
        "old": None,
    }
    assert not any(each in rig.log_bytes() for each in (b"marker", b"bWFya2Vy", b"redis-lab-password"))
