"""Reading a response as it arrives."""

import socket
import threading

import pytest
import urllib3

from cockpit.util.transport import gathered_chunks

LINES = [b"event %d\n" % number for number in range(3000)]
WHOLE = b"".join(LINES)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(b"%x\r\n%b\r\n" % (len(line), line) for line in LINES)


@pytest.fixture
def answer():
    """A response that ends with these bytes, on a connection that stays open."""
    over = threading.Event()

    def serve(rest):
        with listener.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\n" + rest)
            over.wait()

    def get(rest):
        threading.Thread(target=serve, args=[rest], daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        return urllib3.PoolManager().request("GET", url, preload_content=False, timeout=30)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield get
        over.set()


def test_the_end_of_a_burst_does_not_wait_for_the_next(answer):
    pieces, read = gathered_chunks(answer(CHUNKED)), b""
    while len(read) < len(WHOLE):
        read += next(pieces)
    pieces.close()
    assert read == WHOLE


@pytest.mark.parametrize(
    "rest", [CHUNKED + b"0\r\n\r\n", b"Content-Length: %d\r\n\r\n%b" % (len(WHOLE), WHOLE)], ids=["chunked", "sized"]
)
def test_a_response_that_ends_is_read_whole(answer, rest):
    assert b"".join(gathered_chunks(answer(rest))) == WHOLE
