"""Only what changed is written, and no faster than the terminal answers."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import ColorSystem
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from cockpit.ui.frames import Frames
from tests.support.command import PROGRAM
from tests.support.waiting import block_until

WIDTH, HEIGHT = 30, 3
COLOURS = ColorSystem.TRUECOLOR
STYLES = [None, Style(bold=True), Style(color="#102030", bgcolor="red")]
QUERY = re.compile(rb"\x1b\[(\d+;\d+)H\x1b\[6n")
pieces = st.tuples(
    st.integers(0, WIDTH - 1), st.integers(0, HEIGHT - 1), st.text("ab ─界", max_size=12), st.sampled_from(STYLES)
).filter(lambda piece: piece[0] + cell_len(piece[2]) <= WIDTH)


def put(frames, x, y, text, style=None):
    frames.put(x, y, Strip([Segment(text, style)]), COLOURS)


def played(output):
    """The cells of a terminal that was sent this."""
    cells, codes, x, y = {}, "", 0, -1
    for row, column, style, character in re.findall(r"\x1b\[(\d+);(\d+)H|\x1b\[(0[\d;]*)m|(.)", output):
        if row:
            x, y = int(column) - 1, int(row) - 1
        elif style:
            codes = style
        else:
            for half in [character, ""][: cell_len(character)]:
                cells[x, y] = (half, codes if codes != "0" else "")
                x += 1
    return cells


@given(st.lists(st.lists(pieces, max_size=4), min_size=1, max_size=6))
def test_the_changes_add_up_to_the_whole_frame(updates):
    frames, output = Frames(WIDTH, HEIGHT), ""
    for update in updates:
        for piece in update:
            put(frames, *piece)
        output += frames.take_changes()
    assert frames.take_changes() == ""
    frames.forget_shown()
    whole = played(frames.take_changes())
    assert played(output) == whole
    assert set(whole) == {(x, y) for x in range(WIDTH) for y in range(HEIGHT)}


def test_a_changed_cell_is_written_alone_and_a_passing_one_not_at_all():
    frames = Frames(WIDTH, HEIGHT)
    put(frames, 0, 1, "web  Running  3")
    frames.take_changes()
    put(frames, 0, 1, "web  Pending  3")
    put(frames, 0, 1, "web  Running  4")
    assert frames.take_changes() == "\x1b[2;15H4"


def test_frames_are_dropped_while_the_terminal_lags_and_the_newest_follows(cockpit):
    keyboard, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    drawn = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(keyboard, 65536):
                drawn.extend(chunk)

    def answer():
        for place in QUERY.findall(bytes(drawn))[-1:]:
            os.write(keyboard, b"\x1b[%sR" % place)

    def shows(text):
        answer()
        output = re.sub(r"\x1b\[(?![\d;]*[Hm])[^a-z]*[a-z]", "", bytes(drawn).decode(errors="ignore"))
        return text in "".join(cell[0] for _, cell in sorted(played(output).items(), key=lambda each: each[0][::-1]))

    threading.Thread(target=read, daemon=True).start()
    variables = cockpit.environment(TERM="xterm-256color", COLORTERM="truecolor")
    with subprocess.Popen([PROGRAM], stdin=terminal, stdout=terminal, stderr=terminal, env=variables) as screen:
        try:
            block_until(lambda: QUERY.search(bytes(drawn)) and shows("0 waiting"))
            os.write(keyboard, b"\x1bOQ")  # F2
            block_until(lambda: shows("Catalogue ("))
            before, began = len(QUERY.findall(bytes(drawn))), time.monotonic()
            os.write(keyboard, b"\x1b[6~\x1b[5~" * 30 + b"\x18")  # pages down and up, then ctrl+x
            block_until(lambda: cockpit.json("status")["frozen"], seconds=90)
            sent = len(QUERY.findall(bytes(drawn))) - before
            assert sent <= 5 + (time.monotonic() - began) / 2  # the window, then one in case an answer was lost
            block_until(lambda: shows("FROZEN"))
        finally:
            screen.kill()
            os.close(terminal)
            os.close(keyboard)
