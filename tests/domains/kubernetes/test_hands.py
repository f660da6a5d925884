"""Commands, shells, copies, forwards, edits and reveals."""

import asyncio
import os
import subprocess
import sys
import tarfile

import pytest

from cockpit.protocol import wire
from tests.domains.kubernetes.helpers import settled
from tests.support.command import PROGRAM
from tests.support.views import watching
from tests.support.waiting import block_until, until

pytestmark = pytest.mark.lab


@pytest.fixture
def screen(cockpit, tmux, shop):
    def open_on(view, config=None, **variables):
        cockpit.configure(config or shop.config)
        tmux.open([PROGRAM, "--view", view], cockpit.environment(**variables))
        return tmux

    return open_on


def confirm(tmux, prompt, *keys):
    tmux.shows(prompt, "run it  esc cancel")
    block_until(lambda: prompt not in tmux.text() or tmux.keys(*keys), tmux.text)


async def test_an_exec_runs_beside_a_list_and_gives_its_exit_code(rig, shop):
    shop.pod("solo")
    command = ["sh", "-c", 'touch /begun; until [ -e /go ]; do sleep 0.1; done; echo "$0"; exit 4', "$(a b) -x"]
    running = asyncio.create_task(rig.operator.result("k8s_exec", name="solo", command=command))
    await until(lambda: "begun" in shop.kubectl("exec", "solo", "--", "ls"))
    assert len((await rig.agent.result("k8s_get_pods"))["pods"]) == 1
    shop.kubectl("exec", "solo", "--", "touch", "/go")
    assert ((await running)["text"], running.result()["exit_code"]) == ("$(a b) -x\n", 4)
    assert (await rig.operator.do("k8s_exec", name="solo", command=["absent"])).error.code == "no_program"
    assert (await rig.operator.do("k8s_exec", name="solo", command=["sleep", "99"], timeout=1)).status == "unknown"


def test_attaching_reaches_the_main_process_and_detaching_leaves_it_running(screen, shop):
    shop.pod("console", 'while read -r line; do echo "heard $line"; done', ready=False, stdin=True, tty=True)
    shop.pod("piped", 'while read -r line; do echo "piped $line"; done', ready=False, stdin=True)
    shop.pod("quiet", r"while sleep 0.2; do printf 'tick\033[2J\n'; done", ready=False)
    shop.kubectl("wait", "--for=condition=Ready", "pods", "--all", "--timeout=90s")
    tmux = screen("pods")
    for name, answer, way_out in (
        ("console", "heard hi", "C-]"),
        ("piped", "piped hi", "C-c"),
        ("quiet", r"tick\x1b[2J", "C-c"),
    ):
        tmux.shows("Pods (3)", f"› {name}")
        tmux.keys("a")
        confirm(tmux, "Press y", "y")
        tmux.shows(f"{name}", "Attached to c0")
        block_until(lambda answer=answer: answer in tmux.text() or tmux.keys("hi", "Enter"), tmux.text)
        tmux.keys(way_out)
        tmux.shows("Pods (3)", f"k8s_attach: {name}")
        tmux.keys("j")
    assert shop.kubectl("get", "pods", "-o", "jsonpath={..restartCount}").split() == ["0"] * 3


def test_a_shell_is_a_real_terminal_and_a_pod_without_one_gets_a_debug_container(screen, shop, cockpit):
    shop.pod("solo", "exec sleep 999")
    tmux = screen("pods")
    tmux.shows("solo", "s shell")
    tmux.keys("s")
    tmux.shows(" #")
    tmux.keys("C-u", "stty size; sleep 999", "Enter")
    tmux.shows(tmux.ask("#{pane_height} 80"))
    tmux.resize(100, 30)
    tmux.keys("C-c")
    block_until(lambda: tmux.ask("#{pane_height} 100") in tmux.text() or tmux.keys("stty size", "Enter"), tmux.text)
    tmux.keys("rm /bin/sh; exit 7", "Enter")
    tmux.shows("Pods (1)", "k8s_shell")
    assert cockpit.log("--search", "k8s_shell")[0]["result"] == {"exit_code": 7}
    assert "rm /bin/sh" in cockpit.log("--search", "stty", typed="")[0]["result"]["transcript"]
    tmux.keys("s")
    tmux.shows("has no shell", "^o add a debug container")
    tmux.keys("D")
    tmux.shows("Add a debug container to a pod")
    tmux.keys("localhost/bb:1", "Enter")
    confirm(tmux, "Press y", "y")
    tmux.shows("Starting debugger-", " #")  # a prompt alone may be the first shell's, left on the terminal
    tmux.keys("C-u", "ps", "Enter")
    tmux.shows("sleep 999")
    tmux.keys("exit", "Enter")
    tmux.shows("Pods (1)", "k8s_debug: solo")
    assert shop.get("pod", "solo")["spec"]["ephemeralContainers"][0]["targetContainerName"] == "c0"


async def test_ctrl_c_ends_the_wait_for_a_debug_container(rig, shop):
    spec = {"containers": [{"name": "app", "image": "localhost/bb:1"}], "nodeSelector": {"no": "such"}}
    shop.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "stuck"}, "spec": spec})
    record, printed = await rig.operator.call("k8s_debug", name="stuck", image="localhost/bb:1"), []
    await rig.operator.ask(wire.Approve([record.id], "y"))
    attached = asyncio.create_task(rig.operator.ask(wire.Attach(record.id, (80, 24), "xterm"), printed.append))
    await until(lambda: any(isinstance(each, wire.TerminalOutput) for each in printed))
    await rig.operator.ask(wire.TerminalInput(record.id, b"\x03"))
    assert "You stopped waiting" in (await attached).error.text


@pytest.mark.usefixtures("apiserver")
def test_an_edit_is_shown_as_a_diff_and_leaves_masked_values_as_they_are(screen, shop, tmp_path):
    shop.workload(env=[{"name": "API_TOKEN", "value": "MARKER-12345"}, {"name": "MODE", "value": "slow"}], wait=False)
    (editor := tmp_path / "my editor").write_text(
        '#!/bin/sh\ngrep -q MARKER "$1" && exit 9\n'
        'if grep -q "^oops" "$1"; then sed -i "/^oops/d" "$1"\n'
        'else sed -i "s/value: slow/value: fast/" "$1"; echo "oops: [" >>"$1"; fi\n'
    )
    editor.chmod(0o755)
    tmux = screen("deploy", EDITOR=f"'{editor}'")
    tmux.shows("web", "r restart")
    tmux.keys("e")
    tmux.shows("not valid YAML at line")
    shop.kubectl("label", "deployment/web", "added=meanwhile")
    tmux.keys("e")
    tmux.shows("-          value: slow", "+          value: fast")
    confirm(tmux, "Type web", "web", "Enter")
    tmux.shows("k8s_edit")
    block_until(lambda: "fast" in str(shop.get("deployment", "web")["spec"]))
    assert shop.get("deployment", "web")["metadata"]["labels"] == {"added": "meanwhile"}
    assert (
        shop.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"] == "MARKER-12345"
    )


@pytest.mark.usefixtures("apiserver")
def test_a_config_file_is_read_and_edited_by_line(screen, shop):
    text = "".join(f"\tlimit_{number} slow; \n" for number in range(60)) + "password = MARKER-12345\n"
    shop.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": {"app.conf": text}})
    tmux = screen("cm", EDITOR="sed -i 's/_30 slow/_30 fast/'")
    tmux.shows("app", "y YAML")
    tmux.keys("y")
    tmux.shows("app.conf: |", "limit_1 slow;")
    tmux.keys("Escape")
    tmux.shows("y YAML")
    tmux.keys("e")
    tmux.shows("@@ app.conf: |", "limit_30 fast;", "limit_32 slow;")
    confirm(tmux, "Type app", "app", "Enter")
    block_until(lambda: shop.get("configmap", "app")["data"]["app.conf"] == text.replace("_30 slow", "_30 fast"))
    (applied,) = shop.get("configmap", "app")["metadata"]["annotations"].values()
    assert "_30 slow" in applied and "MARKER-12345" in applied


@pytest.mark.usefixtures("apiserver")
def test_a_draft_comes_back_as_comments_once_someone_else_has_changed_the_object(screen, shop, tmp_path):
    shop.workload(env=[{"name": "MODE", "value": "slow"}], wait=False)
    (editor := tmp_path / "editor").write_text(
        f'#!/bin/sh\nif grep -q meanwhile "$1"; then cp "$1" {tmp_path}/seen; else sed -i s/slow/fast/ "$1"; fi\n'
    )
    editor.chmod(0o755)
    tmux = screen("deploy", EDITOR=str(editor))
    tmux.shows("web", "r restart")
    tmux.keys("e")
    tmux.shows("+          value: fast", "Type web")
    tmux.keys("Escape")
    tmux.shows("r restart", "Your edit is kept. Press e to go on with it.")
    shop.kubectl("scale", "deployment/web", "--replicas=0")
    tmux.keys("e")
    tmux.shows("Nothing was changed")
    assert "#           value: fast" in (tmp_path / "seen").read_text()


@pytest.mark.usefixtures("apiserver")
async def test_an_edit_of_a_secret_or_of_what_has_since_changed(rig, shop):
    shop.kubectl("create", "secret", "generic", "db", "--from-literal=url=old")
    patch = [{"op": "add", "path": "/stringData", "value": {"url": "new marker"}}]
    stale = await rig.operator.call("k8s_edit", kind="secret", name="db", patch=patch, based_on="1")
    assert "while you were editing" in stale.error.text
    typo = await rig.operator.call("k8s_edit", kind="secret", name="db", patch=[patch[0] | {"path": "/dataa"}])
    assert ('unknown field "dataa"' in typo.error.text, b"b2xk" in rig.log_bytes()) == (True, False), typo.error
    await rig.operator.result("k8s_edit", kind="secret", name="db", patch=patch)
    assert (shop.get("secret", "db")["data"]["url"], b"marker" in rig.log_bytes()) == ("bmV3IG1hcmtlcg==", False)


@pytest.mark.usefixtures("apiserver")
async def test_one_key_is_revealed_and_the_log_keeps_only_the_act(rig, shop):
    shop.kubectl("create", "secret", "generic", "db", "--from-literal=url=MARKER-one")
    async with watching(rig, "secret-keys", kind="secrets", name="db") as keys:
        assert (await until(lambda: keys.named("url"))).cells == ["url", 10]
    shown = []
    request = wire.Submit("k8s_reveal_secret", keys.named("url").args, live=True)
    record = await rig.operator.ask(request, lambda update: shown.extend(getattr(update, "lines", ())))
    assert (shown, record.result, b"MARKER" in rig.log_bytes()) == (
        ["MARKER-one"],
        {"revealed": "key url of db"},
        False,
    )


async def test_files_are_copied_both_ways_within_allowed_paths(start, shop, files):
    shop.pod("solo")
    rig, data, remote = (
        await start(shop.config + f'allowed_paths = ["{files}"]'),
        os.urandom(3_000_000),
        "/bin/a b $(c)",
    )
    (files / "out").write_bytes(data)
    await rig.operator.result("k8s_copy_to_pod", name="solo", path=str(files / "out"), remote=remote)
    back = await rig.operator.do("k8s_copy_from_pod", name="solo", path=str(files / "back"), remote=remote)
    assert (back.risk, (files / "back").read_bytes() == data) == ("write", True)
    failed = await rig.operator.do("k8s_copy_from_pod", name="solo", path=str(files / "back"), remote="/absent")
    assert (failed.risk, failed.error.code, sorted(os.listdir(files))) == (
        "destructive",
        "copy_failed",
        ["back", "out"],
    )
    await rig.operator.result("k8s_copy_from_pod", name="solo", path=str(files / "back"), remote="/bin")
    with tarfile.open(files / "back") as archive:
        assert "./a b $(c)" in archive.getnames()
    assert (await rig.operator.call("k8s_copy_from_pod", name="solo", path="/tmp/x", remote="/bin")).status == "refused"


async def test_a_forward_serves_only_its_openers_account_until_it_is_closed(rig, shop):
    probe = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    shop.workload(
        script="echo hello >/index.html; exec httpd -f -p 8080 -h /",
        ports=[{"name": "http", "containerPort": 8080}],
        readinessProbe=probe,
    )
    shop.kubectl("expose", "deployment/web", "--port=80", "--target-port=http")
    port = (opened := await rig.operator.do("k8s_port_forward", kind="svc", name="web")).result["local_port"]
    assert await settled(rig, opened) == f"127.0.0.1:{port} leads to port 8080"

    async def fetched(user=None):
        curl = await asyncio.create_subprocess_exec(
            "curl", "-s", "--noproxy", "*", f"http://127.0.0.1:{port}/", stdout=subprocess.PIPE, user=user
        )
        return (await curl.communicate())[0]

    assert [await fetched(), await fetched(user=65534), await fetched()] == [b"hello\n", b"", b"hello\n"]
    assert (
        "already in use"
        in (await rig.operator.do("k8s_port_forward", kind="deploy", name="web", local_port=port)).error.text
    )
    shop.kubectl("create", "service", "clusterip", "portless", "--clusterip=None")
    shop.kubectl("set", "selector", "service/portless", "app=web")
    assert "port 8080" in (await rig.operator.call("k8s_port_forward", kind="svc", name="portless")).preview.summary
    assert [each["port"] for each in (await rig.operator.result("k8s_port_forward_list"))["forwards"]] == [8080]
    async with watching(rig, "forwards") as view:
        await rig.operator.result("k8s_port_forward_close", **(await until(lambda: view.named(f"port {port}"))).args)
        await until(lambda: not view.rows)
    assert await fetched() == b""


@pytest.mark.usefixtures("apiserver")
def test_the_screen_steps_aside_for_a_plugin_that_wants_a_code(screen, shop, config, save):
    shop.kubectl("create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={shop.name}:default")
    shop.pod("solo", ready=False)
    script = (
        "import getpass, json, sys; open('/dev/tty'); code = getpass.getpass('MFA code: '); "
        "print(json.dumps({'status': {'token': sys.argv[1] if code == '123456' else 'wrong'}}))"
    )
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable}
    config["users"][0]["user"] = {"exec": plugin | {"args": ["-c", script, shop.kubectl("create", "token", "default")]}}
    tmux = screen("pods", "theme = 'night'", **save(config))
    tmux.shows("Cannot log in", "^o log in to lab", "l logs")
    tmux.keys("C-o")
    tmux.shows("MFA code:")
    tmux.keys("123456", "Enter")
    tmux.shows("Pods (1)", "solo")
