"""Docker and Podman, through the Docker API."""

import asyncio
import json
import shlex
import threading
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any, TypeVar

from cockpit.domains.containers.client import docker_fields as fields
from cockpit.domains.containers.client.endpoint import DEFAULT_DOCKER_HOST, EngineEndpoint
from cockpit.domains.containers.client.engine import Container, ContainerDetail, ContainerUsage, Engine, Image
from cockpit.domains.containers.client.podman import PodmanApi
from cockpit.domains.containers.client.ssh_bridge import Bridge
from cockpit.framework.environment import Environment
from cockpit.framework.request_guard import RequestGuard
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError
from cockpit.util.json_types import Json
from cockpit.util.text import size
from cockpit.util.threads import Stream, batches, in_thread
from cockpit.util.transport import chunks, connection_failure, lines_of

T = TypeVar("T")

_QUIET_SECONDS = 15
_ERROR_CODES = {401: ErrorCode.FORBIDDEN, 403: ErrorCode.FORBIDDEN, 404: ErrorCode.NOT_FOUND, 409: ErrorCode.CONFLICT}


class DockerEngine(Engine):
    def __init__(self, endpoint: EngineEndpoint, environment: Environment, bridge: Bridge | None = None) -> None:
        self.runtime = endpoint.runtime
        self._bridge = bridge
        self._endpoint = endpoint
        self._environment = environment
        self._podman = PodmanApi(endpoint.program, environment) if endpoint.program and not endpoint.url else None
        self._client: Any = None
        self._version = ""
        self._connecting = threading.Lock()

    def adopt(self, environment: Environment) -> None:
        over_ssh = (self._endpoint.url or "").startswith("ssh:")
        if over_ssh and environment.variables != self._environment.variables:
            self._client = None
        self._environment = environment
        if self._bridge:
            self._bridge.machine.environment = environment

    async def version(self) -> str:
        await self.ask(lambda client: client.ping())
        return f"{self.runtime} {self._version}"

    def command(self, *words: str) -> str:
        url = self._endpoint.url
        where = [] if url in (None, DEFAULT_DOCKER_HOST) else ["--url" if self.runtime == "podman" else "-H", url]
        line = shlex.join(map(str, [self.runtime, *where, *words]))
        return shlex.join(["ssh", self._bridge.machine.name, line]) if self._bridge else line

    async def containers(self) -> list[Container]:
        return await self.ask(lambda client: list(map(fields.container, client.containers(all=True))))

    async def inspect(self, container: str) -> ContainerDetail:
        return fields.detail(await self.ask(lambda client: client.inspect_container(container)))

    def logs(
        self, container: ContainerDetail, *, tail: int, since: float | None, follow: bool, timestamps: bool = False
    ) -> AsyncGenerator[list[str], None]:
        query = {"stdout": 1, "stderr": 1, "tail": tail, "follow": int(follow), "since": since and f"{since:.6f}"}
        query["timestamps"] = int(timestamps)
        read = iter if container.tty else fields.unframed
        return lines_of(self._while_answering(self.stream(f"/containers/{container.id}/logs", query, read)))

    async def usage(self, container: ContainerDetail) -> ContainerUsage:
        def one_sample(client: Any) -> Json:
            return dict(client.stats(container.id, stream=False))

        if self.runtime == "podman":  # Podman answers at once, with no earlier sample to compare with.
            before = await self.ask(one_sample)
            await asyncio.sleep(1)
            return fields.usage(before, await self.ask(one_sample))
        sample = await self.ask(one_sample)
        return fields.usage({"read": sample["preread"], "cpu_stats": sample["precpu_stats"]}, sample)

    async def start(self, reference: str) -> None:
        await self._change("POST", f"/containers/{reference}/start", {})

    async def stop(self, reference: str, grace: int | None) -> None:
        await self._change("POST", f"/containers/{reference}/stop", {"t": grace})

    async def restart(self, reference: str, grace: int | None) -> None:
        await self._change("POST", f"/containers/{reference}/restart", {"t": grace})

    async def remove(self, reference: str, *, force: bool) -> None:
        await self._change("DELETE", f"/containers/{reference}", {"force": int(force)})

    async def images(self) -> list[Image]:
        return await self.ask(lambda client: list(map(fields.image, client.images())))

    async def inspect_image(self, image: str) -> Image:
        return fields.image(await self.ask(lambda client: client.inspect_image(image)))

    async def pull(self, image: str) -> AsyncGenerator[str, None]:
        def steps() -> Iterator[Json]:
            with self._translated():
                from cockpit.domains.containers.client.docker_client import reload_logins

                reload_logins(client := self._connected(), self._environment)
                yield from client.pull(image, stream=True, decode=True)

        layers: dict[str, int] = {}
        self._note_loop()
        async with aclosing(batches(lambda: Stream(steps(), lambda: None))) as progress:
            async for batch in progress:
                for step in batch:
                    if "error" in step:  # A pull can fail after its status 200.
                        raise CockpitError(
                            ErrorCode.PULL_FAILED, f"{self.runtime} could not pull {image}: {step['error']}"
                        )
                    if step.get("status") == "Downloading":
                        layers[step.get("id", "")] = step.get("progressDetail", {}).get("current", 0)
                if batch:
                    received = f" ({size(sum(layers.values()))} received)" if layers else ""
                    yield f"{batch[-1].get('status', 'Pulling')}{received}"

    async def remove_image(self, image: str, *, force: bool) -> Any:
        return await self.ask(
            lambda client: _request(client, "DELETE", f"/images/{image}", {"force": int(force)}).json()
        )

    def changes(self, kind: str) -> AsyncGenerator[object, None]:
        return self.stream("/events", {"filters": json.dumps({"type": [kind]})}, iter)

    def events(self, since: float) -> AsyncGenerator[list[str], None]:
        """The containers' events as lines of JSON: first those that the engine remembers, and then each new one."""
        query = {"since": int(since), "filters": json.dumps({"type": ["container"]})}
        return lines_of(self.stream("/events", query, iter))

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
        if self._podman is not None:
            self._podman.close()

    async def ask(self, question: Callable[[Any], T]) -> T:
        def ask() -> T:
            with self._translated():
                return question(self._connected())

        self._note_loop()
        return await in_thread(ask)

    async def with_client(self, job: Callable[[Any], T]) -> T:
        """The client has connections of its own, since ours are shared with calls that may write."""
        guard = RequestGuard()

        def work() -> T:
            import docker
            import requests

            from cockpit.domains.containers.client.docker_client import guarded_client

            with self._translated(), self._connecting:
                client = guarded_client(self._open(), self._environment, guard)
            try:
                with guard, closing(client):
                    return job(client)
            except (docker.errors.APIError, requests.RequestException):  # any other error is the job's own
                with self._translated():
                    raise

        self._note_loop()
        return await in_thread(work)

    def _note_loop(self) -> None:
        if self._bridge:
            self._bridge.loop = asyncio.get_running_loop()

    async def _change(self, method: str, path: str, query: dict[str, Any]) -> None:
        """Send a change with no timeout of its own, because a stop can be slow. The gate enforces the deadline."""
        await self.ask(lambda client: _request(client, method, path, query).close())

    async def _while_answering(self, source: AsyncGenerator[list[bytes], None]) -> AsyncGenerator[list[bytes], None]:
        """Pass a stream through, and ping the engine while it is quiet, to notice if the engine has hung."""
        async with aclosing(source):
            while True:
                arriving = asyncio.ensure_future(anext(source, None))
                try:
                    while not (await asyncio.wait([arriving], timeout=_QUIET_SECONDS))[0]:
                        await self.version()
                finally:
                    arriving.cancel()
                    await asyncio.gather(arriving, return_exceptions=True)
                if (batch := arriving.result()) is None:
                    return
                yield batch

    async def get(self, path: str, query: dict[str, Any], version: str | None = None) -> Any:
        return await self.ask(lambda client: _request(client, "GET", path, query, version).json())

    def stream(
        self,
        path: str,
        query: dict[str, Any],
        read: Callable[[Iterable[bytes]], Iterable[bytes]],
        version: str | None = None,
    ) -> AsyncGenerator[list[bytes], None]:
        def body(response: Any) -> Iterator[bytes]:
            with self._translated():
                yield from read(chunks(response))

        def open_stream() -> Stream[bytes]:
            with self._translated():
                response = _request(self._connected(), "GET", path, query, version).raw
            return Stream(body(response), response.shutdown)

        self._note_loop()
        return batches(open_stream)

    def _open(self) -> Any:
        from cockpit.domains.containers.client.docker_client import open_client

        url = self._podman.url() if self._podman else self._endpoint.url
        return open_client(self._endpoint, str(url), self._environment, self._bridge.dial if self._bridge else None)

    def _connected(self) -> Any:
        with self._connecting:
            if self._client is None or (self._podman and self._podman.ended):
                client = self._open()
                about = client.version()
                names = " ".join(part.get("Name", "") for part in about.get("Components") or [])
                self.runtime = "podman" if "Podman" in names else "docker"
                self._client, self._version = client, about.get("Version", "")
            return self._client

    @contextmanager
    def _translated(self) -> Iterator[None]:
        import docker
        import urllib3

        where = self._bridge.machine.name if self._bridge else self._endpoint.url or "this host"
        place = f"{self.runtime} at {where}"
        try:
            yield
        except docker.errors.APIError as error:
            code = _ERROR_CODES.get(error.status_code or 0, ErrorCode.ENGINE_ERROR)
            raise CockpitError(code, f"{self.runtime} says: {error.explanation or error}") from None
        except (docker.errors.DockerException, ValueError) as error:
            # The address is malformed, or what answered is not an engine.
            raise CockpitError(ErrorCode.UNREACHABLE, f"Cannot use {place}: {error}") from None
        except (OSError, urllib3.exceptions.HTTPError) as error:
            self._client = None  # The engine may come back as another version.
            cure = "Check that it runs and that you may use it, or set docker_host in the config."
            raise connection_failure(error, place, cure) from None


def _request(client: Any, method: str, path: str, query: dict[str, Any], version: str | None = None) -> Any:
    """Send a request through the library's session directly.

    We do this for logs, events, container changes and image removals. The library's own methods read a terminal's log
    byte by byte, and time out before a slow stop ends.
    """
    import docker

    url = f"{client.base_url}/v{version or client.api_version}{path}"
    response = client.request(method, url, params=query, stream=True, timeout=None, allow_redirects=False)
    try:
        response.raise_for_status()
    except OSError as error:
        docker.errors.create_api_error_from_http_exception(error)  # type: ignore[arg-type]
    return response
