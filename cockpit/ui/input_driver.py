"""Reading the keyboard. Textual would look ten times a second, and take up to a fifth of one to see an Esc."""

import codecs
import os
import select
import socket
from contextlib import suppress

from textual.drivers.linux_driver import LinuxDriver

from cockpit.ui.textual_internals import KeyParser

_LONE_ESCAPE_SECONDS = 0.005  # a terminal sends a key's whole sequence at once
_LAST_SECONDS = 0.1  # for what the terminal sent before it was told to stop


class InputDriver(LinuxDriver):
    _reading: socket.socket | None = None  # closing it ends the thread

    def start_application_mode(self) -> None:
        self._reading, self._stopped = socket.socketpair()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def disable_input(self) -> None:
        if self._reading:
            self._reading.close()
        super().disable_input()

    def run_input_thread(self) -> None:
        parser, decode = KeyParser(), codecs.getincrementaldecoder("utf-8")("replace").decode

        def read() -> bool:
            data = os.read(self.fileno, 4096)
            for message in parser.feed(text) if (text := decode(data)) else ():
                self.process_message(message)
            if data == b"\x1b" and "ESCDELAY" not in os.environ:
                parser.wait_at_most(_LONE_ESCAPE_SECONDS)
            return bool(data)

        with self._stopped as stopped, suppress(OSError):  # the terminal may have gone
            while stopped not in (ready := select.select([self.fileno, stopped], [], [], parser.seconds_left())[0]):
                if ready and not read():
                    return
                for message in parser.tick():
                    self.process_message(message)
            if select.select([self.fileno], [], [], _LAST_SECONDS)[0]:
                read()
