"""`kill -9` the service 200 times at seeded random moments under mixed load: `python -m benchmarks.kills [SEED]`."""

import asyncio
import sys
import tempfile
from pathlib import Path

from tests.faults.storm import Storm
from tests.support.command import Command
from tests.support.tmux import Tmux

KILLS = 200


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        cockpit, tmux = Command(folder / "home"), Tmux(folder)
        try:
            storm = Storm(cockpit, tmux, folder, seed=int(sys.argv[1]) if sys.argv[1:] else 1)
            wrong = asyncio.run(storm.run(KILLS))
        finally:
            tmux.close()
            cockpit.clean_up()
    for what, count in sorted(storm.tally.items()):
        print(f"{what}: {count:,}")
    for promise, cases in wrong.items():
        print(f"BROKEN, {promise}: {cases}")
    sys.exit(1 if wrong else print("Every promise held."))


if __name__ == "__main__":
    main()
