"""The freeze. It is a file's name, since renaming works on a full disk, where writing does not."""

from contextlib import suppress
from pathlib import Path

from cockpit.errors import Refusal
from cockpit.records import Caller


class Freeze:
    def __init__(self, folder: Path) -> None:
        self._markers = {True: folder / "frozen", False: folder / "thawed"}
        self.on = self._markers[True].exists()
        self.set_by: set[Caller | None] = {None} if self.on else set()  # None: by whom is no longer known
        with suppress(OSError):
            self._markers[self.on].touch()

    def save(self) -> None:
        """Blocks on the disk. `on` holds from the moment it is set, whether or not this succeeds."""
        try:
            self._markers[not self.on].replace(self._markers[self.on])
        except FileNotFoundError:
            self._markers[self.on].touch()


def frozen_refusal() -> Refusal:
    return Refusal(
        "frozen",
        "Agents' changes are frozen. Reads still work. An operator lifts it: ctrl+x on screen, or `cockpit thaw`.",
    )
