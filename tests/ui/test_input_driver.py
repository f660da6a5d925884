"""Reading keys from a real terminal."""

import os
import pty
import socket
import threading
import tty
from queue import SimpleQueue

import pytest
from textual import constants

from cockpit.ui.input_driver import InputDriver


@pytest.fixture
def keyboard(monkeypatch):
    """Types bytes, and gives the next keys. Half a sequence is waited for until the test has timed out."""
    monkeypatch.setattr(constants, "ESCAPE_DELAY", 3600)
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    driver, messages = InputDriver.__new__(InputDriver), SimpleQueue()
    driver.fileno, driver.process_message = theirs, messages.put
    reading, driver._stopped = socket.socketpair()
    (thread := threading.Thread(target=driver.run_input_thread)).start()

    def press(data, count=1):
        os.write(ours, data)
        return [messages.get(timeout=30).key for _ in range(count)]

    yield press
    reading.close()
    thread.join()
    os.close(ours)
    os.close(theirs)


def test_esc_alone_does_not_wait_for_a_sequence(keyboard):
    assert keyboard(b"\x1b") == ["escape"]
    assert keyboard(b"\x1b[A") == ["up"]


@pytest.mark.parametrize(
    ("start", "rest", "key"), [(b"\x1b", b"[B", "down"), (b"\x1b[", b"A", "up"), (b"\xc3", b"\xa9", "é")]
)
def test_a_key_that_a_link_cuts_in_two_is_one_key(keyboard, start, rest, key):
    assert keyboard(b"a" + start) == ["a"]
    assert keyboard(rest) == [key]


def test_a_byte_that_is_no_text_does_not_end_the_reading(keyboard):
    assert keyboard(b"\xffa", 2)[1] == "a"
