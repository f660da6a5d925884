"""From starting the process to the first frame in an 80x24 terminal, against an empty Textual app."""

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

from tests.support.command import PROGRAM

ROUNDS = 15
EMPTY = """
from textual.app import App
from textual.widget import Widget

class Word(Widget):
    def render(self):
        return "Inventory"

class Empty(App):
    def compose(self):
        yield Word()

Empty().run()
"""


def seconds_until(argv, environment, *signs):
    """How long each sign took to appear on the terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
    began, drawn, times = time.perf_counter(), b"", []
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        try:
            for sign in signs:
                while sign not in drawn:
                    assert select.select([ours], [], [], 20)[0], drawn
                    drawn += os.read(ours, 65536)
                times.append(time.perf_counter() - began)
        finally:
            process.kill()
    os.close(ours)
    os.close(theirs)
    return times


def main():
    samples = {"empty": [], "cold": [], "warm": []}
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"COCKPIT_HOME": home, "TERM": "xterm-256color"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        for _ in range(ROUNDS + 1):
            samples["empty"].append(seconds_until([sys.executable, "-c", EMPTY], environment, b"Inventory"))
            for service in ("cold", "warm"):
                samples[service].append(
                    seconds_until([PROGRAM, "--view", "processes"], environment, b"Inventory", b"MEMORY")
                )
            subprocess.run([PROGRAM, "stop"], env=environment, capture_output=True, check=True)
    medians = {name: list(map(statistics.median, zip(*times[1:], strict=True))) for name, times in samples.items()}
    (empty,) = medians.pop("empty")
    print(f"empty Textual app: {empty * 1000:.0f} ms")
    for service, (frame, rows) in medians.items():
        print(f"{service} service: frame {frame * 1000:.0f} ms ({frame / empty:.2f} times), rows {rows * 1000:.0f} ms")
    print("aim: first frame within 1.5 times")


if __name__ == "__main__":
    main()
