"""The screen over real ssh at 256 kbit/s, 150 ms each way, in tmux at 80x24: `python -m benchmarks.slow_link`."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks.pod_farm import farm
from tests.lab.servers import LabEngine, serving
from tests.support.command import PROGRAM
from tests.support.slow_link import slow_link
from tests.support.tmux import Tmux

PODS, VISIBLE_PODS = 2000, 18
KEYS = 7
WINDOW_SECONDS = 8
REPEATS_A_SECOND = 30
PATIENCE_SECONDS = 60
ALONE = 'tmux set status off \\; set escape-time 0 \\; set destroy-unattached on; exec "$@"'
FAST_LOG = (
    "while :; do for n in $(seq 20); do echo GET /$RANDOM$RANDOM $(echo $RANDOM | md5sum); done; sleep 0.02; done"
)


class Session:
    def __init__(self, tmux, link):
        self.tmux, self.link = tmux, link

    def seconds_until(self, pattern):
        began = time.perf_counter()
        while not re.search(pattern, self.tmux.text()):
            assert time.perf_counter() - began < PATIENCE_SECONDS, f"{pattern} did not show:\n{self.tmux.text()}"
            time.sleep(0.01)
        return time.perf_counter() - began

    def key_seconds(self, key, pattern):
        time.sleep(0.37)
        self.tmux.keys(key)
        return self.seconds_until(pattern)

    def bytes_a_second(self, meanwhile=lambda: time.sleep(WINDOW_SECONDS)):
        before, began = self.link.down.sent, time.perf_counter()
        meanwhile()
        return (self.link.down.sent - before) / (time.perf_counter() - began)

    def typing(self):
        """Each letter of a filter that every row matches."""
        self.key_seconds("/", "│ / ")
        return [self.key_seconds(".", rf"│ / ?\.{{{count + 1}}}") for count in range(KEYS)]

    def hold_key(self):
        began = time.perf_counter()
        for count in range(WINDOW_SECONDS * REPEATS_A_SECOND):
            time.sleep(max(0, began + count / REPEATS_A_SECOND - time.perf_counter()))
            self.tmux.keys("Down")


@contextmanager
def session(argv, **variables):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, slow_link(Path(folder)) as link:
        tmux = Tmux(folder)
        variables |= {"COCKPIT_HOME": folder, "COLORTERM": "truecolor", "LANG": "C.UTF-8"}
        tmux.open(link.ssh(argv, variables), os.environ)
        try:
            yield Session(tmux, link)
        finally:
            tmux.close()
            subprocess.run([PROGRAM, "stop", "--home", folder], capture_output=True)


def round_trip():
    with session(["sh", "-c", "echo ready; cat"]) as echo:
        echo.seconds_until("ready")
        return statistics.median(echo.key_seconds("x", "x" * (count + 1)) for count in range(KEYS))


def loads(pods, engine, wrapper):
    """Yields a name, the bytes a second, and the seconds from each key to its answer."""
    places = {"KUBECONFIG": pods.kubeconfig, "DOCKER_HOST": engine.url}
    with session([*wrapper(), PROGRAM, "--view", "pods", "-A"], **places) as screen:
        screen.seconds_until(rf"Pods \({PODS}\) ─")
        time.sleep(2)
        yield "idle", screen.bytes_a_second(), screen.typing()
        screen.tmux.keys("Escape")
        pods.count = VISIBLE_PODS
        with pods.churning(100) as made:
            rate = screen.bytes_a_second()
            yield f"{len(made) // WINDOW_SECONDS} changes a second", rate, screen.typing()
        screen.key_seconds("Escape", rf"Pods \({PODS}\) ─")
        rate = screen.bytes_a_second(screen.hold_key)
        yield "a held key, on release", rate, [screen.seconds_until(rf"› .*pod-{WINDOW_SECONDS * REPEATS_A_SECOND:05}")]
    name = engine.run(FAST_LOG)
    with session([*wrapper(), PROGRAM, "--view", "containers"], **places) as screen:
        screen.seconds_until(name)
        screen.key_seconds("l", "GET /")
        yield "a fast log", screen.bytes_a_second(), screen.typing()
    engine.clear()


def main():
    trip = round_trip()
    print(f"A key that the far terminal only echoes: {trip * 1000:.0f} ms")
    with farm() as pods, serving("engine.sh", "docker") as folder:
        pods.grow_to(PODS)
        engine = LabEngine("docker", folder)

        def far_tmux():
            socket = tempfile.mktemp(dir=folder)
            return ["tmux", "-u", "-f", "/dev/null", "-S", socket, "new", "sh", "-c", ALONE, "-"]

        for title, wrapper in (("ssh in tmux", list), ("and tmux at the far end too", far_tmux)):
            print(f"\n{title:28}{'bytes/s':>8}  key to screen, median and worst, in round trips")
            for name, rate, seconds in loads(pods, engine, wrapper):
                print(f"  {name:26}{rate:8.0f}  {statistics.median(seconds) / trip:5.1f} {max(seconds) / trip:5.1f}")


if __name__ == "__main__":
    main()
