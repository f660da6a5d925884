"""A change's revert is not offered beside a fix that does the same."""

import pytest

from cockpit.domains.kubernetes.changes.reverts import with_same_as_revert
from cockpit.domains.kubernetes.rules.rule import offer
from cockpit.framework.change import Change
from cockpit.framework.problem import Ref
from tests.domains.kubernetes.graphs import graph_of
from tests.support.waiting import until

WEB = Ref("Deployment", "web", "shop")


def containers(**fields):
    return {"spec": {"template": {"spec": {"containers": [{"name": "web", **fields}]}}}}


def changes_of(*fields):
    spec = containers(image="v2", workingDir="/app")["spec"] | {"replicas": 0}
    graph = graph_of([{"kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}])
    known = {
        "image": ("spec.template.spec.containers[web].image", containers(image="v1")),
        "replicas": ("spec.replicas", {"spec": {"replicas": 3}}),
    }
    changes = [
        Change(key=path, at=0, object=WEB, summary="", fields=[path], revert=offer("", "k8s_patch", WEB, patch=back))
        for path, back in map(known.get, fields)
    ]
    return list(with_same_as_revert(graph, changes))


@pytest.mark.parametrize(
    ("field", "fix", "equal"),
    [
        ("image", offer("", "k8s_patch", WEB, patch=containers(image="v1", workingDir="/app")), True),
        ("image", offer("", "k8s_patch", WEB, patch=containers(image="v1", workingDir="/")), False),
        ("image", offer("", "k8s_patch", WEB, patch=containers(image="v1"), type="merge"), False),
        ("image", offer("", "k8s_patch", Ref("Deployment", "api", "shop"), patch=containers(image="v1")), False),
        ("image", offer("", "k8s_patch", WEB, patch=[{"op": "remove", "path": "/absent"}]), False),
        ("image", offer("", "k8s_rollout_undo", WEB), True),
        ("image", offer("", "k8s_rollout_restart", WEB), False),
        ("replicas", offer("", "k8s_rollout_undo", WEB), False),
        ("replicas", offer("", "k8s_scale", WEB, replicas=3), True),
        ("replicas", offer("", "k8s_scale", WEB, replicas=1), False),
    ],
)
def test_a_fix_equals_a_revert_if_it_would_leave_the_object_the_same(field, fix, equal):
    (change,) = changes_of(field)
    assert change.same_as_revert(fix) == equal


@pytest.mark.parametrize(("later", "equal"), [("replicas", True), ("image", False)])
def test_a_rollback_equals_the_revert_of_the_last_rollout_alone(later, equal):
    assert changes_of(later, "image")[1].same_as_revert(offer("", "k8s_rollout_undo", WEB)) == equal


@pytest.mark.lab
@pytest.mark.usefixtures("apiserver")
async def test_a_recorded_change_is_taken_back_by_one_fix(rig, shop):
    shop.workload(wait=False)
    shop.kubectl("expose", "deployment/web", "--port=80")
    await rig.agent.result("find_changes", namespace=shop.name)
    shop.kubectl("patch", "service/web", "-p", '{"spec":{"selector":{"tier":"slip"}}}')

    async def with_its_change():
        problems = (await rig.agent.result("find_problems", namespace=shop.name))["problems"]
        return [each for each in problems if each["kind"] == "selector-mismatch" and "slip" in str(each["changes"])]

    (problem,) = await until(with_its_change)
    assert [each["label"] for each in problem["fixes"]] == ["select app=web"]
