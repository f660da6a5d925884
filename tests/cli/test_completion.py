import json


def offered(cockpit, line):
    printed = cockpit("completion", "bash", "--line", f"cockpit {line}", typed="").stdout
    return dict(each.split("\t") for each in printed.splitlines())


def test_words_come_from_the_commands_and_the_config(cockpit):
    cockpit.configure('[workspaces.prod]\n[views.podium]\nview = "pods"')
    assert list(offered(cockpit, "log ver")) == ["verify"]
    assert list(offered(cockpit, "call --workspace=")) == ["--workspace=prod"]
    assert list(offered(cockpit, "--view pod")) == ["pods", "poddisruptionbudgets", "podium"]
    assert list(offered(cockpit, "call container_logs tail=5 t")) == ["timestamps=", "timeout="]
    cockpit.configure("[broken")
    assert offered(cockpit, "call -w ") == offered(cockpit, "approve ") == {}
    assert not (cockpit.home / "log.sqlite").exists()


def test_ids_come_from_a_service_that_runs(cockpit, victim):
    read = cockpit.json("call", "linux_env_print")["id"]
    waiting = cockpit.json("call", "linux_process_kill", f"pid={victim.pid}", "--wait", 0)["id"]
    assert list(offered(cockpit, "show ")) == [waiting, read]
    assert [(each, "linux_process_kill" in text) for each, text in offered(cockpit, "approve ").items()] == [
        (waiting, True)
    ]
    assert offered(cockpit, "approve --ssh elsewhere ") == {}


def test_contexts_are_those_in_scope_with_or_without_a_service(cockpit, tmp_path):
    names = ["arn:aws:eks:eu-west-1:1:cluster/shop", "lab", "private", "lab; reboot"]
    (tmp_path / "kube").write_text(json.dumps({"contexts": [{"name": name, "context": {}} for name in names]}))
    cockpit.variables = {"KUBECONFIG": str(tmp_path / "kube")}
    cockpit.configure('[workspaces.prod]\nkube_contexts = ["arn:*"]\n[workspaces.dev]\nkube_contexts = ["lab*"]')
    assert list(offered(cockpit, "--context ")) == names[:2]
    assert list(offered(cockpit, "call k8s_logs context=l")) == ["context=lab"]
    assert list(offered(cockpit, "log export -w dev --context ")) == ["lab"]
    assert not (cockpit.home / "log.sqlite").exists()
    cockpit("queue")
    cockpit.variables["COCKPIT_SOCKET"] = cockpit.json("status")["socket"]
    assert list(offered(cockpit, "-w prod --context ")) == names[:1]
