"""From a key to its frame in a table of 50,000 pods: `python -m benchmarks.key_press [PODS]`."""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from benchmarks.pod_farm import farm
from benchmarks.versus_k9s import CONFIG, PATIENCE_SECONDS
from benchmarks.workload_farm import WorkloadFarm
from tests.support.command import PROGRAM

QUIET_SECONDS = 0.15
LEAST_KEYS = 200
# Each is typed again and again. Backspaces take a filter away, and count as keys too.
KEYS = {
    "move": ["j", "j", "k", "G", "\x02", "g", "\x06", "g"],
    "sort": ["N", "A", "S", "R", "N"],
    "escape": [" ", "\x1b"],
    "word": "pod-0012",
    "regex": r"pod-\d+7-.*6",
    "regex, few rows": r"[a-z]+-\d*123\d-",
    "fuzzy": "-f pd123",
}


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor

    def wait_for(self, sign):
        drawn = b""
        while sign not in drawn:
            assert select.select([self._descriptor], [], [], 120)[0], drawn[-2000:]
            drawn += os.read(self._descriptor, 65536)

    def wait_for_quiet(self, seconds):
        """When each piece of output came."""
        times = []
        while select.select([self._descriptor], [], [], seconds)[0]:
            times.append(time.perf_counter())
            os.read(self._descriptor, 65536)
        return times

    def press(self, key):
        """Milliseconds to the first frame, and to the last."""
        began = time.perf_counter()
        os.write(self._descriptor, key.encode())
        assert select.select([self._descriptor], [], [], 10)[0], f"{key!r} drew nothing"
        times = self.wait_for_quiet(QUIET_SECONDS)
        return (times[0] - began) * 1000, (times[-1] - began) * 1000


@contextmanager
def screen_of(pods):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 160, 0, 0))
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        variables = os.environ | {"KUBECONFIG": str(pods.kubeconfig), "HOME": home, "COCKPIT_HOME": home}
        variables |= {"TERM": "xterm-256color"}
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
        Path(home, "config.toml").write_text(CONFIG)
        argv = [PROGRAM, "--view", "problems", "-A"]  # which stay watched
        with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=variables) as process:
            try:
                (terminal := Terminal(ours)).wait_for_quiet(15)
                give_up = time.monotonic() + PATIENCE_SECONDS
                while psutil.cpu_percent(2) > 15 and time.monotonic() < give_up:
                    terminal.wait_for_quiet(0)  # the timeline is taking its first copy of every object
                os.write(ours, b":pods all\r")
                terminal.wait_for(b"pod-0")
                terminal.wait_for_quiet(15)
                yield terminal
            finally:
                process.kill()
                subprocess.run([PROGRAM, "stop"], env=variables, capture_output=True, check=False)


def measure(pods):
    print(f"{pods.count:,} pods, ms    first frame: median, 99th    last frame: median, 99th")
    with screen_of(pods) as terminal:
        for name, keys in KEYS.items():
            if typed := isinstance(keys, str):
                terminal.press("/")
            samples = []
            while len(samples) < LEAST_KEYS:
                samples += map(terminal.press, [*keys, *"\x7f" * len(keys)] if typed else keys)
            if typed:
                terminal.press("\r")
            cuts = [statistics.quantiles(each, n=100, method="inclusive") for each in zip(*samples, strict=True)]
            print(f"{name:<16}" + "".join(f"{each[49]:21.1f}{each[98]:6.1f}" for each in cuts), flush=True)


def main():
    with farm(WorkloadFarm) as pods:
        pods.grow_to(int(sys.argv[1]) if sys.argv[1:] else 50_000)
        measure(pods)
    print("aim: the first frame within 16 ms at the 99th percentile")


if __name__ == "__main__":
    main()
