"""A night's work on a host behind a jump host, in a real 80x24 terminal."""

import shutil

from tests.lab.servers import run
from tests.support.command import PROGRAM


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
    systemd.failed_unit()
    cockpit.configure(systemd.config(hosts=["lab", "ops"]))
    tmux.open([PROGRAM, "--view", "attention"], cockpit.environment())
    tmux.shows("on lab: exit status 7", "on ops: exit status 7")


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
