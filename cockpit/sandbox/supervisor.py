"""One `cockpit run`, from outside: it builds the sandbox, and serves its connections until the program ends."""

import asyncio
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cockpit.client.client import Client
from cockpit.config.allowed_hosts import Host
from cockpit.config.home import SANDBOX_SOCKET
from cockpit.protocol import wire
from cockpit.protocol.apis import ApiSetup
from cockpit.protocol.sandboxes import OpenSandbox, ReportHost
from cockpit.sandbox import bubblewrap, environment, git, streams
from cockpit.sandbox.clients import CLIENTS, ClientSetup
from cockpit.sandbox.file_system import FileSystem
from cockpit.sandbox.guard_watcher import GuardWatcher
from cockpit.sandbox.mounts import Mount, Mounts
from cockpit.sandbox.network import Network, loopback_ports
from cockpit.sandbox.new_repositories import NewRepositories
from cockpit.sandbox.service_relay import ServiceRelay
from cockpit.sandbox.terminal import Terminal
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.programs import path_without
from cockpit.util.text import short_list, visible
from cockpit.util.threads import in_thread

_PROXY_PORT = 61_000  # and the APIs take those after it; the kernel hands out none so high
_PASSED_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_MOST_NAMED = 20
_RETRY_SECONDS = 1

Connect = Callable[[streams.Stream], Awaitable[streams.Stream | None]]


@dataclass
class Launch:
    argv: list[str]
    agent: str
    client: str | None
    workspace: str | None
    folder: str
    variables: dict[str, str]  # the user's own


@contextmanager
def _private_folder() -> Iterator[Path]:
    folder = tempfile.mkdtemp(prefix="cockpit-run-")
    try:
        yield Path(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        if os.path.exists(folder):  # the agent has left a read-only folder in it
            subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
            shutil.rmtree(folder, ignore_errors=True)


class Supervisor:
    def __init__(self, service: Client, launch: Launch, warn: Callable[[str], object]) -> None:
        self._service = service
        self._launch = launch
        self._warn = warn
        self._relay = ServiceRelay(service.launcher, launch.agent, launch.workspace)
        self._network = Network(launch.agent, self._report)
        self._client: ClientSetup | None = None
        self._rules: asyncio.Future[wire.SandboxRules] = asyncio.get_running_loop().create_future()
        self._configured_hosts: list[str] = []
        self._refused: dict[str, None] = {}
        self._tasks: set[asyncio.Task[object]] = set()
        self._unguarded: str | None = None

    async def run(self) -> int:
        """Returns the program's exit status."""
        self._begin(self._hold_open())
        rules, setups = await self._rules, await self._relay.api_setups()
        with ExitStack() as cleanup:
            private = cleanup.enter_context(_private_folder())
            (private / "copies").mkdir()
            mounts = Mounts(private / "copies", cleanup)
            try:
                repositories = self._lay_out(mounts, rules)
                variables, routes = self._prepare(private, mounts, rules, setups)
            except OSError as error:
                raise CockpitError(ErrorCode.UNAVAILABLE, f"Cannot set the sandbox up: {error}.") from None
            launch = self._launch
            sandbox = bubblewrap.start(
                mounts.options(), launch.folder, variables, SANDBOX_SOCKET, list(routes), launch.argv
            )
            self._begin(streams.serve(sandbox.service, self._relay.relay))
            for port, connect in routes.items():
                self._begin(streams.serve(sandbox.listeners[port], connect))
            repositories.begin(private)
            status = await self._attend(sandbox, mounts, repositories)
            repositories.look()
        for path, name in list(repositories.set_aside.items())[:_MOST_NAMED]:
            self._warn(
                f"Git would run what {visible(path)} names, so it is now {name}. Read it before you put it back."
            )
        if unreadable := sorted(map(visible, repositories.unreadable)):
            self._warn(f"Cannot look for repositories in {short_list(unreadable, 3)}. Look before you run git here.")
        if self._unguarded:
            self._warn(f"The program was ended, since {self._unguarded} was replaced and could not be guarded again.")
        if refused := [each for each in self._refused if each not in self._configured_hosts]:
            self._warn(f"Refused {short_list(refused, 3)}.")
            self._warn(f"To allow a host for good, add it to hosts under [agents.{launch.agent}].")
        return status

    def _lay_out(self, mounts: Mounts, rules: wire.SandboxRules) -> NewRepositories:
        launch = self._launch
        writable = [os.path.realpath(os.path.expanduser(each)) for each in rules.writable_paths]
        os.environ["PATH"] = path_without(os.environ["PATH"], writable)
        files = FileSystem(mounts, launch.folder, self._service.launcher.home, rules)
        client_folders = [str(each.folder) for each in CLIENTS.values()]
        return files.lay_out(launch.variables.get("PATH", os.defpath), client_folders, self._warn)

    def _prepare(
        self, private: Path, mounts: Mounts, rules: wire.SandboxRules, setups: list[ApiSetup]
    ) -> tuple[dict[str, str], dict[int, Connect]]:
        """Returns the variables, and where each port of the sandbox's loopback leads."""
        launch, home = self._launch, self._service.launcher.home
        path = launch.variables.get("PATH", os.defpath)
        git.write_user_config(private / "git", launch.folder, mounts.not_for_git)
        mounts.table[os.path.realpath(Path.home()) + "/.config/git"] = Mount("--bind", str(private / "git"))
        (own := private / "cockpit").mkdir()
        mounts.table[environment.FOLDER] = Mount("--bind", str(own))

        added = {"COCKPIT_AGENT": launch.agent, "COCKPIT_SOCKET": SANDBOX_SOCKET}
        passed = list(rules.variables)
        if launch.client:
            client = self._client = ClientSetup(CLIENTS[launch.client], private / "client")
            client.prepare(environment.COMMAND, dict(added), hooks=rules.gates_hooks)
            client.mount(mounts, home.state_dir, launch.agent, launch.folder)
            added, passed = added | client.variables, passed + client.passed
        self._allow(rules.hosts)

        forwarded = loopback_ports(self._network.allowed)
        routes: dict[int, Connect] = {port: partial(self._network.forward, host) for port, host in forwarded.items()}
        routes[_PROXY_PORT] = self._network.proxy
        wrappers: dict[str, str] = {}
        for port, setup in enumerate(setups, _PROXY_PORT + 1):
            routes[port] = partial(self._relay.tunnel, setup.name)
            placed = setup.at(f"http://127.0.0.1:{port}", environment.FOLDER)
            added |= placed.variables
            wrappers |= placed.wrappers
            for name, text in placed.files.items():
                (own / name).parent.mkdir(parents=True, exist_ok=True)
                (own / name).write_text(text, encoding="utf-8")
                (own / name).chmod(0o600)
        environment.write_commands(own / "bin", wrappers, path)
        return environment.variables_for(launch.variables, passed, f"http://127.0.0.1:{_PROXY_PORT}") | added, routes

    async def _attend(self, sandbox: bubblewrap.Started, mounts: Mounts, repositories: NewRepositories) -> int:
        loop = asyncio.get_running_loop()

        def send(number: int) -> None:
            with suppress(OSError):
                sandbox.control.send(bytes([number]))

        with ExitStack() as attending:
            terminal = None if sandbox.terminal is None else attending.enter_context(Terminal(sandbox.terminal))
            attending.callback(sandbox.process.kill)
            for number in _PASSED_SIGNALS:
                loop.add_signal_handler(number, send, number)
            if terminal:
                loop.add_signal_handler(signal.SIGWINCH, terminal.resize)
            watcher = GuardWatcher(mounts, sandbox)
            watching = asyncio.create_task(in_thread(self._watch, sandbox, watcher, repositories))
            send(0)
            while await in_thread(sandbox.control.recv, 16):  # each message says that the program has stopped
                if terminal:
                    terminal.suspend()
                    send(signal.SIGCONT)
            status = await in_thread(sandbox.process.wait)
        await watching
        if self._client:
            self._client.share_logins()
        return status if status >= 0 else 128 - status

    def _watch(self, sandbox: bubblewrap.Started, watcher: GuardWatcher, repositories: NewRepositories) -> None:
        """If a guard cannot be put back, the program must not go on."""
        try:
            while not (unguarded := watcher.look()) and sandbox.process.returncode is None:
                repositories.look_if_due()
                if self._client:
                    self._client.share_logins()
        except Exception as error:
            unguarded = f"a file ({error})"
        if sandbox.process.returncode is None:
            self._unguarded = unguarded
            sandbox.process.kill()

    async def _hold_open(self) -> None:
        """Follow the rules, through restarts of the service."""
        launch = self._launch
        request = OpenSandbox(launch.agent, os.path.basename(launch.argv[0]), launch.folder, launch.workspace)
        while True:
            try:
                await self._service.ask(request, self._follow)
            except CockpitError as error:
                if not self._rules.done():
                    return self._rules.set_exception(error)
            self._service.may_start = False
            await asyncio.sleep(_RETRY_SECONDS)

    def _follow(self, update: wire.Update) -> None:
        if isinstance(update, wire.SandboxRules):
            self._allow(update.hosts)
            if not self._rules.done():
                self._rules.set_result(update)

    def _allow(self, hosts: list[str]) -> None:
        self._configured_hosts = hosts
        self._network.allowed = list(map(Host.parse, [*hosts, *(self._client.hosts if self._client else ())]))

    def _report(self, refusal: ReportHost) -> None:
        async def send() -> None:
            with suppress(CockpitError):
                await self._service.ask(refusal)

        if len(self._refused) < _MOST_NAMED:
            self._refused[refusal.host] = None
        self._begin(send())

    def _begin(self, work: Coroutine[Any, Any, object]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
