"""A hook's answer on a call that it lets pass, against starting a Python that does nothing."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.command import PROGRAM

ROUNDS = 100
CALLS = {
    "observed read": ("observed", "Read", {"file_path": "app.conf"}),
    "observed command": ("observed", "Bash", {"command": "make test"}),
    "gated read": ("gated", "Read", {"file_path": "app.conf"}),
}


def milliseconds(argv, sent, variables):
    began = time.perf_counter()
    done = subprocess.run(argv, input=sent, env=variables, capture_output=True, check=True)
    assert not done.stdout, done.stdout
    return (time.perf_counter() - began) * 1000


def main():
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as work:
        config = f'[workspaces.dev]\nallowed_paths = ["{work}"]\n[agents.observed]\n[agents.gated]\nhook_mode = "gate"'
        Path(home, "config.toml").write_text(config)
        variables = os.environ | {"COCKPIT_HOME": home, "PYTHONDONTWRITEBYTECODE": ""}
        try:
            for label, (agent, tool, given) in CALLS.items():
                about = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": work}
                sent = json.dumps(about | {"tool_name": tool, "tool_input": given}).encode()
                pair = ([sys.executable, "-c", "pass"], [PROGRAM, "hook", "claude", "--agent", agent])
                rounds = [[milliseconds(argv, sent, variables) for argv in pair] for _ in range(ROUNDS + 1)][1:]
                bare, hook = map(statistics.median, zip(*rounds, strict=True))
                print(f"{label}: bare {bare:.1f} ms, hook {hook:.1f} ms ({hook / bare:.2f} times)")
        finally:
            subprocess.run([PROGRAM, "stop"], env=variables, capture_output=True)
    print("aim: within 3 times")


if __name__ == "__main__":
    main()
