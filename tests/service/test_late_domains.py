"""A service that begins with Kubernetes alone, for a screen that opens on one of its views."""

import asyncio
import re
import subprocess
import sys

import pytest

from cockpit.config.home import Home
from cockpit.protocol import wire
from cockpit.service import late_domains
from cockpit.service.late_domains import first_domain
from tests.support.command import PROGRAM


@pytest.fixture
async def early(start, tmp_path, monkeypatch):
    monkeypatch.setattr(late_domains, "_LATEST_SECONDS", 3600)
    return await start(catalogue=first_domain(Home.find(tmp_path), "po"))


@pytest.mark.parametrize(
    ("view", "file", "text", "is_early"),
    [
        ("pods", "config.toml", '[agents.helper]\ndeny = ["k8s_scale"]', True),
        ("pods", "config.toml", '[agents.helper]\ndeny = ["linux_process_kill"]', False),
        ("pods", "config.toml", "not toml", False),
        ("pods", "tools/mine.toml", "", False),
        ("containers", "config.toml", "", False),
        ("revisions", "config.toml", "", False),
    ],
)
def test_it_starts_early_only_if_nothing_needs_another_domain(tmp_path, view, file, text, is_early):
    (tmp_path / "tools").mkdir()
    (tmp_path / file).write_text(text)
    assert (first_domain(Home.find(tmp_path), view) is not None) == is_early


async def test_a_screens_call_waits_until_every_domain_is_there(early):
    screen = early.client("operator", "oncall", "screen")
    await screen.connect()
    call = asyncio.create_task(screen.call("linux_hostname"))
    assert [view.name for view in await screen.ask(wire.GetViews(only="po"))] == ["pods"]
    assert (call.done(), early.service.gate.catalogue.get("linux_hostname")) == (False, None)
    assert {"pods", "problems", "containers"} <= {view.name for view in await screen.ask(wire.GetViews())}
    assert (await call).status == "ok"


async def test_any_other_client_finds_a_whole_service(early):
    assert (await early.agent.call("linux_hostname")).status == "ok"


async def test_a_config_saved_meanwhile_is_checked_against_every_tool(early):
    early.configure('[agents.helper]\ndeny = ["linux_hostname"]')
    await early.service.config.refresh()
    assert (await early.agent.call("linux_hostname")).status == "refused"
    assert early.service.config.problem is None


async def test_the_late_domains_keep_a_screens_credential_files_private(early, tmp_path):
    (keys := tmp_path / "keys").write_text("[default]\naws_access_key_id = a\naws_secret_access_key = b\n")
    await early.client("operator", "oncall", "screen", {"AWS_SHARED_CREDENTIALS_FILE": str(keys)}).connect()
    await early.agent.connect()
    assert str(keys) in early.service.backends.private_paths


def test_a_screen_that_started_its_service_on_pods_can_go_anywhere(cockpit, tmux):
    tmux.open([PROGRAM, "--view", "pods"], cockpit.environment())
    tmux.shows("Cannot show pods")
    tmux.keys(":processes", "Enter")
    tmux.shows("Processes (")


def test_no_other_domains_tools_are_imported_for_the_first_view(tmp_path):
    program = (
        "import sys, cockpit.service.server; from cockpit.service.late_domains import Home, first_domain;"
        "assert first_domain(Home.find(sys.argv[1]), 'pods'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert set(re.findall(r"cockpit\.domains\.(\w+)\.tools\b", loaded)) == {"kubernetes"}
