"""Each install of docs/install.md, then the main job: `python -m benchmarks.installs`.

It needs root, a package index, and Debian's pipx. It installs the last commit.
"""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tests.lab.servers import run
from tests.support.newcomer import ROOT, UID, Newcomer
from tests.support.tmux import Tmux

COLLECT, INSTALL = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.S)
SYSTEM_PATH = "/usr/bin:/bin"
# The bastion has no route, and an /opt and a /usr/local/bin of its own.
BASTION = 'mount --bind "$0/opt" /opt && mount --bind "$0/bin" /usr/local/bin && exec "$@"'


def connected(newcomer, script):
    to_the_index = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("PIP_", "SSL_"))]
    done = newcomer.run(*to_the_index, "sh", "-ec", script)
    assert done.returncode == 0, done.stdout + done.stderr


def cloned(folder):
    newcomer = Newcomer(folder)
    run("git", "clone", "--no-hardlinks", ROOT, newcomer.home / "clone")
    run("chown", "-R", f"{UID}:{UID}", newcomer.home)
    return newcomer


def from_a_wheel(folder):
    newcomer = cloned(folder)
    connected(newcomer, "cd clone; python3 -m pip wheel --no-deps .; pipx install ./ops_cockpit-*.whl; rm -rf ~/clone")
    return newcomer


def from_git(folder):
    newcomer = cloned(folder)
    connected(newcomer, "pipx install git+file://localhost$HOME/clone; rm -rf clone")
    return newcomer


def with_no_internet(folder):
    for each in ("laptop", "opt", "bin"):
        (folder / each).mkdir()
    folder.chmod(0o755)
    connected(laptop := cloned(folder / "laptop"), f"cd clone\n{COLLECT}")
    (laptop.home / "clone/wheels").rename(folder / "wheels")
    run("rm", "-rf", laptop.home)
    bastion = ["unshare", "--net", "--mount", "sh", "-c", BASTION, folder]
    assert subprocess.run([*bastion, "ip", "route"], capture_output=True).stdout == b""
    run(*bastion, "sh", "-ec", INSTALL, cwd=folder, env={"PATH": SYSTEM_PATH}, umask=0o077)
    return Newcomer(folder, bastion)


def main():
    for install in (with_no_internet, from_a_wheel, from_git):
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            began, tmux = time.perf_counter(), Tmux(folder)
            newcomer = install(Path(folder))
            seconds = time.perf_counter() - began
            newcomer.do_the_main_job(tmux)
            tmux.close()
            print(f"{install.__name__.replace('_', ' ')}: installed in {seconds:.0f} s, and the main job was done")


if __name__ == "__main__":
    main()
