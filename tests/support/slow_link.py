"""A real sshd and ssh client, with a narrow and distant link between them."""

import getpass
import queue
import shlex
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

BYTES_A_SECOND = 256_000 / 8
DELAY_SECONDS = 0.15  # each way
_PACKET_BYTES = 1400


class Lane:
    """One direction. It takes all that it is given, as the buffers along a real path do."""

    def __init__(self, source, sink):
        self.sent = 0
        self._packets = queue.SimpleQueue()
        threading.Thread(target=self._take, args=[source], daemon=True).start()
        threading.Thread(target=self._deliver, args=[sink], daemon=True).start()

    def _take(self, source):
        free_at = 0
        with suppress(OSError):
            while packet := source.recv(_PACKET_BYTES):
                self.sent += len(packet)
                free_at = max(free_at, time.monotonic()) + len(packet) / BYTES_A_SECOND
                self._packets.put((free_at + DELAY_SECONDS, packet))
        self._packets.put(None)

    def _deliver(self, sink):
        with suppress(OSError):
            for due, packet in iter(self._packets.get, None):
                time.sleep(max(0, due - time.monotonic()))
                sink.sendall(packet)
            sink.shutdown(socket.SHUT_WR)


class SlowLink:
    def __init__(self, folder, listener):
        self._folder, self._listener, self._servers, self._sockets = folder, listener, [], []
        Path("/run/sshd").mkdir(exist_ok=True)
        for key in ("id", "host_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"far {(folder / 'host_key.pub').read_text()}")
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/id.pub\nStrictModes no\nUsePAM no\n"
            f"SetEnv HOME={folder}\n"
        )
        self.config = folder / "ssh_config"
        self.config.write_text(
            f"Host far\nHostName 127.0.0.1\nPort {listener.getsockname()[1]}\nUser {getpass.getuser()}\n"
            f"HostKeyAlias far\nUserKnownHostsFile {folder}/known_hosts\nIdentityFile {folder}/id\n"
            "IdentitiesOnly yes\nBatchMode yes\n"
        )
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                far, served = socket.socketpair()
                with served:
                    argv = ["/usr/sbin/sshd", "-i", "-f", self._folder / "sshd_config", "-E", self._folder / "sshd.log"]
                    self._servers.append(subprocess.Popen(argv, stdin=served, stdout=served))
                self._sockets += [near, far]
                self.up, self.down = Lane(near, far), Lane(far, near)

    def ssh(self, argv, variables):
        """The command line that runs `argv` at the far end, on a terminal."""
        settings = [f"{name}={value}" for name, value in variables.items()]
        return ["ssh", "-F", self.config, "-t", "far", shlex.join(["exec", "env", *settings, *map(str, argv)])]

    def close(self):
        for each in (self._listener, *self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
        for server in self._servers:
            server.terminate()
            server.wait()


@contextmanager
def slow_link(folder):
    link = SlowLink(folder, socket.create_server(("127.0.0.1", 0)))
    try:
        yield link
    finally:
        link.close()
