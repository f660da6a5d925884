"""The main job, done with an installed Cockpit by an account that is not root and has no checkout."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.waiting import block_until

ROOT = Path(__file__).parents[2]
UID = 65534
GUARD = ROOT / "tests/support/loopback_only"


class Newcomer:
    def __init__(self, folder, within=(), **variables):
        """`within` is a command that runs the rest of its line in some namespace."""
        self.home = folder / "home"
        self.home.mkdir()
        os.chown(self.home, UID, UID)
        folder.chmod(0o755)
        variables |= {
            "HOME": self.home,
            "PATH": f"{self.home}/.local/bin:/usr/local/bin:/usr/bin:/bin",
            "TERM": "xterm-256color",
            "DOCKER_HOST": f"unix://{self.home}/no-engine.sock",
        }
        self._guard = shutil.copytree(GUARD, folder / "guard")
        self._argv = [*within, "setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
        self._argv += ["env", "-i", "-C", self.home, *(f"{name}={value}" for name, value in variables.items())]

    def run(self, *words):
        return subprocess.run([*self._argv, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)

    def cockpit(self, *words):
        return self.run(f"PYTHONPATH={self._guard}", "cockpit", *words)

    def do_the_main_job(self, tmux):
        with subprocess.Popen(["sleep", "600"], user=UID, cwd="/") as stuck:
            try:
                for command in ("init", "check"):
                    assert (done := self.cockpit(command)).returncode == 0, done.stderr
                tmux.open([*self._argv, f"PYTHONPATH={self._guard}", "cockpit", "--view", "processes"], os.environ)
                tmux.shows("Processes (")
                tmux.keys(f"/{stuck.pid}", "Enter")
                tmux.shows("sleep")
                asked = self.cockpit("call", "linux_process_kill", f"pid={stuck.pid}", "--agent=helper", "--wait=0")
                assert (asked.returncode, stuck.poll()) == (4, None), asked.stderr
                tmux.shows("1 waiting")
                tmux.keys("w", "a")
                tmux.shows("Type sleep to run it")
                tmux.keys("sleep", "Enter")
                block_until(lambda: stuck.poll() is not None)
                block_until(lambda: '"status": "ok"' in self.cockpit("log", "--json").stdout)
                logged = json.loads(self.cockpit("log", "--json").stdout.splitlines()[-1])
                assert (logged["caller"]["name"], logged["decided_by"]["name"]) == ("helper", "nobody")
                assert self.cockpit("log", "verify").returncode == 0
            finally:
                stuck.kill()
                tmux.hang_up()
                self.cockpit("stop")
