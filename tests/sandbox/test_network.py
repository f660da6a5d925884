"""The way out. Every address here is in the test's own namespaces, which have no route to anything else."""

import asyncio
import os
import socket
import sys
import zipfile
from ipaddress import ip_address
from pathlib import Path

import pytest

from cockpit.config.allowed_hosts import Host
from cockpit.protocol.sandboxes import OpenSandbox, ReportHost
from cockpit.sandbox.network import Network, is_public
from tests.support.command import PROGRAM
from tests.support.screen import seat_at
from tests.support.waiting import block_until, until

CONFIG = """
[workspaces.dev]
[agents.script]
[agents.agent]
hosts = ["*.names.test", "*.names.test:8080", "10.9.0.2:8080", "localhost:8080"]
"""
FETCH = "curl -sSf --noproxy '' "
PIP = (
    f"PIP_CONFIG_FILE=/dev/null {sys.executable} -m pip install --disable-pip-version-check --retries 0 "
    "--index-url http://index.test/simple --trusted-host index.test --target /tmp/packages greeting"
)


@pytest.fixture(scope="module")
def shell(user):
    user.configure(CONFIG)
    wheel = "greeting-1-py3-none-any.whl"
    user.write({"web/index.html": "served", "web/simple/greeting/index.html": f'<a href="/{wheel}">{wheel}</a>'})
    with zipfile.ZipFile(user.user_home / "web" / wheel, "w") as files:
        files.writestr("greeting.py", "print('installed')")
        files.writestr("greeting-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n")
        files.writestr("greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        files.writestr("greeting-1.dist-info/RECORD", "")
    assert user("queue").returncode == 0  # the service starts outside those namespaces
    namespaces = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    within = [*namespaces, Path(__file__).with_name("network.sh"), user.user_home / "web"]
    opened = user.shell(within=within, PYTHONPATH="")
    yield opened
    opened.end()


@pytest.mark.lab
@pytest.mark.parametrize(
    "url", ["http://public.names.test", "-p http://public.names.test", "http://named.names.test:8080", "localhost:8080"]
)
def test_it_reaches(shell, url):
    assert shell(FETCH + url) == (0, "served")


@pytest.mark.lab
def test_a_loopback_port_that_is_named_works_without_the_proxy(shell):
    assert shell("curl -sSf http://127.0.0.1:8080") == (0, "served")


@pytest.mark.lab
@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("unlisted.test", "unlisted.test is not allowed"),
        ("11.0.0.2", "11.0.0.2 is not allowed"),
        ("public.names.test:81", "public.names.test:81 is not allowed"),
        ("loopback.names.test", "127.0.0.1 is a private address"),
        ("own.names.test", "11.0.0.1 is a private address"),
        ("private.names.test", "10.9.0.2 is a private address"),
        ("link-local.names.test:8080", "169.254.7.2:8080 is a private address"),
        ("localhost", "localhost is a private address"),
    ],
)
def test_it_is_refused(shell, url, why):
    assert why in shell(f"curl -s --noproxy '' http://{url}")[1]
    status, output = shell(f"{FETCH} -p http://{url}")
    assert status != 0 and "403" in output


@pytest.mark.lab
def test_there_is_no_way_past_the_proxy(shell):
    assert "Couldn't connect" in shell("curl -sS --noproxy '*' http://11.0.0.2")[1]
    assert "400" in shell("printf 'CONNECT *.names.test:80 HTTP/1.1\\r\\n\\r\\n' | busybox nc 127.0.0.1 61000")[1]


@pytest.mark.lab
def test_pip_works_once_its_host_is_allowed_with_one_key(shell, user, tmux):
    assert "No matching distribution" in shell(PIP)[1]
    tmux.open(user.argv(PROGRAM, "--view", "processes"), os.environ, size=(80, 40))
    tmux.shows("Processes (")
    tmux.keys("F5")
    tmux.shows("index.test (")
    rows = tmux.text().partition("WHAT")[2].splitlines()[1:]
    tmux.keys(*["Down"] * next(index for index, line in enumerate(rows) if "index.test" in line))
    tmux.shows("allow for this run")
    tmux.keys("a")
    tmux.shows("index.test (for this run)")
    block_until(lambda: shell(FETCH + "index.test")[0] == 0)
    assert shell(f"{PIP} -q && PYTHONPATH=/tmp/packages python3 -m greeting")[1].endswith("installed\n")
    assert "let agent agent reach index.test" in user("log", "export", typed="").stdout
    next_run = user("run", "--", "curl", "-s", "index.test")
    assert "index.test is not allowed" in next_run.stdout and "Refused index.test." in next_run.stderr


@pytest.mark.lab
def test_a_host_that_is_added_to_the_config_works_at_once(shell, user):
    assert shell(FETCH + "other.test")[0] != 0
    user.configure(CONFIG.replace("hosts = [", 'hosts = ["other.test", '))
    block_until(lambda: shell(FETCH + "other.test") == (0, "served"))


async def test_the_users_own_proxy_carries_an_allowed_host_that_only_it_can_look_up(monkeypatch):
    async def outer_proxy(reader, writer):
        asked = await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        writer.write(await reader.readline() + asked)
        writer.close()

    def look_up(name, *more, real=socket.getaddrinfo, **options):
        if name == "model.test":
            raise socket.gaierror
        return real(name, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    network = Network("helper", print)
    network.allowed = [Host("model.test")]
    async with await asyncio.start_server(outer_proxy, "127.0.0.1") as server:
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        reader, writer = await network.forward(Host("model.test", 443), None)
        writer.write(b"hello\n")
        assert (await reader.read()).startswith(b"hello\nCONNECT model.test:443 ")
        writer.close()


async def test_the_pane_asks_before_it_allows_a_private_address(start, files):
    rig, rules = await start("[workspaces.dev]"), []
    holder = rig.client("operator", "oncall", "run")
    holding = asyncio.create_task(holder.ask(OpenSandbox("helper", "sh", str(files)), rules.append))
    await until(lambda: rules)
    await holder.ask(ReportHost("10.9.0.2:8080", private=True, asked_as="index.test"))
    async with seat_at(rig) as seat:
        await seat.press("f5")
        await seat.shows("10.9.0.2:8080 (1 time)", "1 agent")
        await seat.press("down")
        await seat.shows("index.test leads to it", "allow for this run")
        await seat.press("a")
        await seat.shows("Allow 10.9.0.2:8080?")
        assert rules[-1].hosts == []
        await seat.press("y")
        await until(lambda: rules[-1].hosts == ["10.9.0.2:8080"])
    holding.cancel()


def test_which_addresses_are_public():
    """Nothing is dialled."""
    private = "0.0.0.0 127.0.0.2 172.16.0.1 192.168.0.1 100.64.0.1 169.254.7.2 224.0.0.1 :: ::1 fe80::1 fd00::1 fec0::1"
    wrapped = "::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1"
    assert [each for each in f"{private} {wrapped}".split() if is_public(ip_address(each))] == []
    assert all(is_public(ip_address(each)) for each in ("11.0.0.2", "2a00::1", "64:ff9b::b00:2"))


@pytest.mark.parametrize(
    ("entry", "wanted", "allowed"),
    [
        ("Example.test", "example.test.:443", True),
        ("example.test", "example.test:22", False),
        ("example.test", "a.example.test:443", False),
        ("*.example.test", "a.b.example.test:80", True),
        ("*.example.test", "badexample.test:80", False),
        ("example.test:22", "example.test:443", False),
        ("[0::1]:8080", "[::1]:8080", True),
    ],
)
def test_what_an_entry_allows(entry, wanted, allowed):
    assert Host.parse(entry).allows(Host.parse(wanted)) is allowed


@pytest.mark.parametrize(
    "line",
    ['hosts = ["https://a.test"]', 'hosts = ["*"]', 'hosts = ["a:0"]', 'paths = ["docs"]', 'variables = ["A=b"]'],
)
def test_a_mistake_in_the_table_is_named(cockpit, line):
    cockpit.configure(f"[agents.helper]\n{line}")
    done = cockpit("check")
    assert done.returncode == 2 and "agents.helper" in done.stderr
