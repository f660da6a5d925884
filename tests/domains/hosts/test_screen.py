"""A night's work on a host behind a jump host, in a real 80x24 terminal."""

import shutil

import pytest

from tests.lab.servers import run
from tests.support.command import PROGRAM
from tests.support.screen import seat_at
from tests.support.waiting import block_until

pytestmark = pytest.mark.lab


def test_a_failed_unit_is_found_read_and_restarted(cockpit, tmux, systemd):
    unit = systemd.failed_unit()
    cockpit.configure(systemd.config(hosts=["lab"]))
    tmux.open([PROGRAM, "--view", "hosts"], cockpit.environment())
    tmux.shows("!lab", f"{unit} failed")
    tmux.keys("Enter")
    tmux.shows(f"›!{unit}.service", "exit status 7")
    tmux.keys("l")
    tmux.shows("following", "disk quota exceeded")
    systemd.ssh(f"touch /run/{unit}.ok")
    tmux.keys("Escape")
    tmux.shows("r restart")
    tmux.keys("r")
    tmux.shows(f"Type {unit} to run it")
    tmux.keys(unit, "Enter")
    tmux.shows("linux_systemctl_restart", "done")
    assert systemd.state(unit) == "active"


def test_a_narrow_screen_says_where_a_unit_failed(cockpit, tmux, systemd):
    unit = systemd.failed_unit()
    cockpit.configure(systemd.config(hosts=["lab", "ops"]))
    tmux.open([PROGRAM, "--view", "problems"], cockpit.environment())
    tmux.shows(f"{unit}.service has failed on lab", f"{unit}.service has failed on ops", "exit status 7")


def test_a_new_host_key_and_a_passphrase_are_asked_on_screen(cockpit, tmux, box, tmp_path):
    shutil.copy(box.folder / "id", tmp_path / "id")
    run("ssh-keygen", "-p", "-a", "1", "-N", "sesame", "-f", tmp_path / "id")
    (tmp_path / "ssh_config").write_text(
        f"Host new\n HostName 127.0.0.1\n Port {box.port}\n IdentityFile {tmp_path}/id\n"
        f" UserKnownHostsFile {tmp_path}/known\n"
    )
    cockpit.configure(box.config(hosts=["new"], ssh_config=tmp_path / "ssh_config"))
    tmux.open([PROGRAM, "--view", "hosts"], cockpit.environment())
    tmux.shows("untrusted", "LOAD", "MEMORY", "DISK")
    tmux.keys("T")
    tmux.shows(run("ssh-keygen", "-lf", box.folder / "host_key.pub").split()[1], "Press y")
    tmux.keys("y")
    tmux.shows("locked")
    tmux.keys("P")
    tmux.shows("The passphrase of the key")
    tmux.keys("sesame", "Enter")
    tmux.shows("connected: true")
    assert "sesame" not in tmux.text()


@pytest.fixture
def full_disk(systemd):
    """A log has filled it, and a program holds that open."""
    systemd.ssh("mkdir -p /run/data && mount -t tmpfs -o size=5m tmpfs /run/data && yes >/run/data/debug.log; :")
    holder = systemd.unit("exec sleep 1000 3>>/run/data/debug.log")
    systemd.ssh(f"systemctl start {holder}")
    yield "/run/data"
    systemd.ssh("umount -l /run/data")


def unit_that_needs_room(systemd, folder):
    unit = systemd.unit(f"head -c 65536 /dev/zero >{folder}/spool && exec sleep 1000; sleep 0.2; exit 1")
    systemd.ssh(f"systemctl start {unit}")
    block_until(lambda: systemd.state(unit) == "failed")
    return unit


async def test_a_full_disk_that_fails_a_unit_is_found_and_freed(start, systemd, full_disk):
    unit = unit_that_needs_room(systemd, full_disk)
    async with seat_at(await start(systemd.config(hosts=["lab"], domains=["linux"]))) as seat:
        await seat.shows("Problems (1)", "/run/data is 100% full", "empty debug.log (5.0 MiB)", "No space left")
        await seat.shows("u what fills it")
        await seat.press("u")
        await seat.shows("Largest files (1)", "e empty this file")
        await seat.type(":hosts\r")
        await seat.shows("Hosts (1)", "/run/data is 100% full", "u what fills it")
        await seat.press("u")
        await seat.shows("5.0 MiB", "e empty this file")
        await seat.press("e")
        await seat.confirm("debug.log\r")
        await seat.shows("linux_file_empty: debug.log on lab: done")
        await seat.type(":problems\r")
        await seat.shows(f"{unit}.service has failed", "f: restart")
        await seat.hides("/run/data is 100% full")
        await seat.press("r")
        await seat.confirm(f"{unit}\r")
        await seat.shows("active (running)")
    assert systemd.state(unit) == "active"


async def test_a_unit_that_a_full_disk_failed_is_selected_once_the_disk_is_freed(start, systemd, full_disk):
    unit = unit_that_needs_room(systemd, full_disk)
    async with seat_at(await start(systemd.config(hosts=["lab"], domains=["linux"]))) as seat:
        await seat.shows("Problems (1)", "f: empty debug.log", "No space left")
        await seat.press("f")
        await seat.confirm("debug.log\r")
        await seat.shows(f"›!error     {unit}.service has failed")


async def test_a_key_of_a_problems_object_says_so_when_the_problem_has_gone(start, systemd):
    unit = systemd.failed_unit()
    async with seat_at(await start(systemd.config(hosts=["lab"], domains=["linux"]))) as seat:
        await seat.shows(f"{unit}.service has failed", "l journal")
        systemd.ssh(f"systemctl reset-failed {unit}")
        await seat.hides(f"{unit}.service has failed")
        await seat.press("l")
        await seat.shows("has gone, so nothing was done")
