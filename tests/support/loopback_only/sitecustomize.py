"""Loaded by the tests, and through PYTHONPATH by every Python that they start: nothing but loopback is reached."""

import sys

_LOOPBACK = ("127.0.0.1", "localhost", "::1", b"127.0.0.1", b"localhost", "", None)


def _refuse_the_outside(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host not in _LOOPBACK:
        raise OSError(f"tests may reach only loopback, not {host}")


sys.addaudithook(_refuse_the_outside)
