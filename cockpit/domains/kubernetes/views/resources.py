"""A view for each common kind, with its row keys, and a generic view for any other kind."""

import re
from collections.abc import Sequence
from typing import Any

from cockpit.domains.kubernetes.client import kinds
from cockpit.domains.kubernetes.client.kinds import Kind
from cockpit.domains.kubernetes.target import Kube
from cockpit.domains.kubernetes.views.nodes import NodeWatcher
from cockpit.domains.kubernetes.views.watcher import KindWatcher
from cockpit.framework.feed import Feed, FeedPart
from cockpit.framework.view import View
from cockpit.protocol.views import Action

_DESCRIBE = Action("d", "describe", "k8s_describe", "show")
_DELETE = Action("ctrl+d", "delete", "k8s_delete_resource")
_ON_ANY = (
    Action("y", "YAML", "k8s_get", "show", {"output": "yaml"}),
    Action("e", "edit", "k8s_edit", "edit"),
    Action("J", "related", "related", "drill"),
    Action("E", "events", "events", "drill", {"field_selector": "involvedObject.name={name}"}),
)
_EVERYWHERE = {"all_namespaces": True, "namespace": None}
_USED_BY = Action("u", "used by", "related", "drill")
_ITS_PODS = Action("enter", "pods", "pods", "drill", {"owner": "{kind}/{name}"})
_LOGS = Action("l", "logs", "k8s_workload_logs", "follow")
_ROLL_BACK = Action("b", "roll back", "revisions", "pick")
_FORWARD = Action("F", "forward", "k8s_port_forward", "form")
_FORWARDS = Action("f", "forwards", "forwards", "drill")
_PREVIOUS_LOGS = Action("p", "previous", "k8s_workload_logs", "show", {"previous": True, "tail": 1000})
_SCALE = Action("s", "scale", "k8s_scale", "form")
_SET_IMAGE = Action("i", "set image", "k8s_set_image", "form")
_RESTART = Action("r", "restart", "k8s_rollout_restart")
_PAUSING = (
    Action("x", "pause", "k8s_suspend", args={"suspended": True}),
    Action("u", "resume", "k8s_suspend", args={"suspended": False}),
)


async def _any_kind(kube: Kube, feed: Feed) -> None:
    async def follow(finding: FeedPart) -> None:
        kind = await finding.refreshed(kube.kind(feed.args.kind))
        finding.keep_only(set())
        await KindWatcher(kube, kind, feed).run()

    await feed.part("its kind").keep_alive(follow)


def _view(kind: Kind, order: int, tool: str, *own: Action, more_names: Sequence[str] = (), **options: Any) -> View:
    async def source(kube: Kube, feed: Feed) -> None:
        await (NodeWatcher(kube, feed) if kind is kinds.NODES else KindWatcher(kube, kind, feed)).run()

    by_key = {action.key: action for action in own}
    by_key |= {action.key: action for action in (_DESCRIBE, *_ON_ANY, _DELETE) if action.key not in by_key}
    return View(
        name=kind.plural,
        title=(re.sub(r"\B(?=[A-Z])", " ", kind.name) + kind.plural.removeprefix(kind.singular)).capitalize(),
        aliases=(kind.singular, *kind.short_names, *more_names),
        order=order,
        tool=tool,
        args={"kind": kind.plural},
        source=source,
        actions=list(by_key.values()),
        explain=None if kind is kinds.EVENTS else "why",
        listed=options.pop("listed", False),
        **options,
    )


PODS = _view(
    kinds.PODS,
    30,
    "k8s_get_pods",
    Action("l", "logs", "k8s_logs", "follow"),
    Action("p", "previous", "k8s_logs", "show", {"previous": True, "tail": 1000}),
    Action("d", "describe", "k8s_describe_pod", "show"),
    _ROLL_BACK,
    Action("s", "shell", "k8s_shell"),
    Action("ctrl+d", "delete", "k8s_delete_pod"),
    Action("enter", "containers", "pod-containers", "drill"),
    Action("o", "node", "nodes", "drill", {"pod": "{namespace}/{name}"}),
    _FORWARD,
    Action("a", "attach", "k8s_attach"),
    Action("D", "debug", "k8s_debug", "form"),
    Action("t", "copy from", "k8s_copy_from_pod", "form"),
    Action("T", "copy to", "k8s_copy_to_pod", "form"),
    Action("ctrl+k", "kill", "k8s_delete_pod", args={"grace": 1}),
    _FORWARDS,
    listed=True,
)
DEPLOYMENTS = _view(
    kinds.DEPLOYMENTS,
    40,
    "k8s_get_deployments",
    _LOGS,
    Action("r", "restart", "k8s_restart_deployment"),
    Action("s", "scale", "k8s_scale_deployment", "form"),
    *(_ROLL_BACK, _DESCRIBE, _ITS_PODS, _SET_IMAGE, *_PAUSING, _FORWARD, _FORWARDS, _PREVIOUS_LOGS),
    Action("z", "replica sets", "replicasets", "drill", {"owner": "{kind}/{name}"}),
    more_names=["dp"],
    listed=True,
)
_ROLLED = (_LOGS, _RESTART, _ROLL_BACK, _DESCRIBE, _ITS_PODS, _SET_IMAGE, _FORWARD, _FORWARDS, _PREVIOUS_LOGS)
STATEFUL_SETS = _view(kinds.STATEFUL_SETS, 41, "k8s_get", *_ROLLED, _SCALE)
DAEMON_SETS = _view(kinds.DAEMON_SETS, 41, "k8s_get", *_ROLLED)
REPLICA_SETS = _view(
    kinds.REPLICA_SETS,
    41,
    "k8s_get",
    *(_LOGS, _ITS_PODS, _ROLL_BACK, _SCALE),
    Action("ctrl+l", "roll back", "revisions", "pick"),  # k9s's key
)
JOBS = _view(kinds.JOBS, 42, "k8s_get", _LOGS, _ITS_PODS)
CRON_JOBS = _view(
    kinds.CRON_JOBS,
    42,
    "k8s_get",
    Action("t", "trigger", "k8s_trigger_cronjob"),
    *_PAUSING,
    Action("enter", "jobs", "related", "drill"),
    _SET_IMAGE,
    Action("s", "suspend", "k8s_suspend", args={"suspended": True}),  # k9s's key
)
SERVICES = _view(kinds.SERVICES, 43, "k8s_get_services", _ITS_PODS, _LOGS, _FORWARD, _FORWARDS, listed=True)
INGRESSES = _view(kinds.INGRESSES, 43, "k8s_get_ingress")
CONFIG_MAPS = _view(kinds.CONFIG_MAPS, 44, "k8s_get_configmaps", _USED_BY)
SECRETS = _view(
    kinds.SECRETS,
    44,
    "k8s_get_secrets",
    Action("x", "reveal a key", "secret-keys", "pick"),
    _USED_BY,
    more_names=["sec"],
)
CLAIMS = _view(kinds.CLAIMS, 44, "k8s_get", _USED_BY)
BUDGETS = _view(kinds.BUDGETS, 44, "k8s_get", _ITS_PODS)
NODES = _view(
    kinds.NODES,
    45,
    "k8s_get_nodes",
    Action("c", "cordon", "k8s_cordon_node"),
    Action("u", "uncordon", "k8s_uncordon_node"),
    Action("r", "drain", "k8s_drain_node"),
    Action("enter", "pods", "pods", "drill", {"field_selector": "spec.nodeName={name}"} | _EVERYWHERE),
    Action("E", "events", "events", "drill", {"field_selector": "involvedObject.name={name}"} | _EVERYWHERE),
    listed=True,
)
EVENTS = _view(kinds.EVENTS, 46, "k8s_get_events", sort="LAST SEEN", listed=True)
NAMESPACES = _view(
    kinds.NAMESPACES,
    60,
    "k8s_get_namespaces",
    Action("enter", "use it", "pods", "switch", {"namespace": "{name}"}),
    listed=True,
)
RESOURCES = View(
    name="resources",
    aliases=(),
    order=61,
    listed=False,
    internal=True,
    tool="k8s_get",
    source=_any_kind,
    actions=(_DESCRIBE, *_ON_ANY, _DELETE, _SCALE, _USED_BY),
    explain="why",
)
