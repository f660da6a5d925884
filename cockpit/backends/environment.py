"""What the backends share across the service, and what each client has pinned."""

import os
import shutil
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Protocol, TypeVar, cast

from cockpit.config.home import Home
from cockpit.config.variables import FOLLOWED
from cockpit.redaction import Redactor


class Connection(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Connection)
T = TypeVar("T")


class Backends:
    """One for the service: its open connections, and the credentials that it has come across."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.redactor = Redactor()
        self.private_paths = frozenset(map(str, (home.config_dir, home.state_dir, home.config_file)))
        self.unavailable: dict[str, str | None] = {}  # why each of Cockpit's own tools cannot run now
        self._connections: dict[Hashable, Connection] = {}
        self._lock = threading.Lock()

    def keep_private(self, paths: Iterable[str]) -> None:
        """Put credential files beyond every path tool's reach."""
        with self._lock:
            self.private_paths = self.private_paths.union(paths)

    def connection(self, key: Hashable, create: Callable[[], C]) -> C:
        """The one connection for a key. Creating one must not connect yet."""
        with self._lock:
            if key not in self._connections:
                self._connections[key] = create()
            return cast(C, self._connections[key])

    @property
    def busy(self) -> bool:
        """Whether something runs in the background, such as a job or a port-forward."""
        return any(getattr(each, "busy", False) for each in list(self._connections.values()))

    def close(self) -> None:
        for connection in list(self._connections.values()):
            connection.close()


class Environment:
    """One for each client: the variables in force when it connected, and the defaults that they gave."""

    def __init__(self, backends: Backends, variables: Mapping[str, str]) -> None:
        self.backends = backends
        self.variables = dict(variables)
        self._pins: dict[Hashable, Any] = {}

    def pinned(self, key: Hashable, find: Callable[[], T]) -> T:
        """The first answer stands for as long as the client is connected."""
        if key not in self._pins:
            self._pins[key] = find()
        return cast(T, self._pins[key])

    def which(self, program: str) -> str | None:
        return shutil.which(program, path=self.variables.get("PATH", os.defpath))

    def proxy_for(self, url: str) -> str | None:
        """As docker and kubectl choose one: by the scheme, unless the host is loopback or in NO_PROXY."""
        variables = {name.upper(): value for name, value in self.variables.items()}
        proxy = variables.get(f"{url.partition(':')[0].upper()}_PROXY")
        if not proxy:
            return None
        from requests.utils import should_bypass_proxies

        exempt = f"localhost,127.0.0.0/8,::1,{variables.get('NO_PROXY', '')}"
        if should_bypass_proxies(url, exempt):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    def for_programs(self) -> dict[str, str]:
        """The whole environment for a program started on this client's behalf."""
        return {name: value for name, value in os.environ.items() if name not in FOLLOWED} | self.variables
