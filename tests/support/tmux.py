"""A real terminal."""

import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.waiting import block_until


class Tmux:
    def __init__(self, folder):
        if not shutil.which("tmux"):
            pytest.skip("tmux is not installed")
        self._folder = folder
        self._sockets = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        self._opened = 0

    def _tmux(self, *words, **options):
        socket = Path(self._sockets.name, str(self._opened))
        return subprocess.run(
            ["tmux", "-u", "-f", "/dev/null", "-S", socket, *words], capture_output=True, text=True, **options
        ).stdout

    def open(self, argv, environment, size=(80, 24)):
        self._opened += 1
        script = f"{shlex.join(map(str, argv))}; echo exit status $?; read _"
        self._tmux(
            "new-session",
            "-d",
            "-x",
            str(size[0]),
            "-y",
            str(size[1]),
            "sh",
            "-c",
            script,
            env=environment,
            cwd=self._folder,
            check=True,
        )

    def keys(self, *keys):
        self._tmux("send-keys", *keys)

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def text(self):
        return self._tmux("capture-pane", "-p")

    def styled_text(self):
        return self._tmux("capture-pane", "-p", "-e", "-N")

    def ask(self, template):
        return self._tmux("display-message", "-p", template).strip()

    def shows(self, *texts):
        block_until(lambda: all(text in self.text() for text in texts), lambda: f"for {texts}:\n{self.text()}")

    def hang_up(self):
        self._tmux("kill-server")

    def close(self):
        self.hang_up()
        self._sockets.cleanup()
