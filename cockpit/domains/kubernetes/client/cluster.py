"""Sends requests to one cluster's API as one account. A change is sent a second time only after a 401."""

import asyncio
import json
import re
import threading
import time
import urllib.parse
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from cockpit.domains.kubernetes.client.kubeconfig import KubeContext, read_kubeconfig
from cockpit.framework.environment import Environment
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import AnswerLost, CockpitError
from cockpit.util.json_types import Json
from cockpit.util.threads import Stream, batches, in_thread
from cockpit.util.transport import chunks, connection_failure, gathered_chunks

if TYPE_CHECKING:
    from cockpit.domains.kubernetes.client.login import KubeLogin

T = TypeVar("T")

_CONNECT_SECONDS = 5
_ANSWER_SECONDS = 25
_RETRIES = 10  # kubectl retries as often.
_RETRY_SECONDS = 20  # This total leaves a call enough time to report why it failed.
_GATHER_SECONDS, _FULL_BATCH = 0.1, 100  # A watch's events cost half as much when they are handled together.
_MAX_ERROR_BYTES = 16 << 20  # An error may quote the largest possible object twice.
_PATCHES = {
    "PATCH": "merge-patch+json",
    "JSON": "json-patch+json",
    "STRATEGIC": "strategic-merge-patch+json",
    "APPLY": "apply-patch+yaml",
}
_ERROR_CODES = {
    403: ErrorCode.FORBIDDEN,
    404: ErrorCode.NOT_FOUND,
    405: ErrorCode.UNSUPPORTED,
    409: ErrorCode.CONFLICT,
    410: ErrorCode.GONE,
    429: ErrorCode.THROTTLED,
}
# The apiserver's errors can quote secrets, even ones that the caller never sent, so we remove these parts.
QUOTED_VALUES = re.compile(
    r'(?<=patch: Invalid value): "(?:[^"\\]|\\.)*+"'  # the whole object
    r"|, got &.*"  # a mistyped value
    r"|(?<=Invalid value): [\w.\[\]]*\{.*\}\]?"  # an immutable part, such as a job's template
    r"|\n(?:@@ |\s*core\.PodSpec\{).*",  # how a pod would differ
    re.DOTALL,
)


class _Status(msgspec.Struct):
    message: str


class NamespaceTerminating(CockpitError):
    """The request was forbidden because its namespace is being deleted."""


class UidMismatch(CockpitError):
    """The request named a uid, and the object of that name now has another."""


class SchemaMismatch(AnswerLost):
    """An applied object does not fit its kind's schema. The apiserver reports this as its own fault, with a 500."""


class _RetryLater(CockpitError):
    """The server sent a Retry-After header."""

    def __init__(self, failure: CockpitError, seconds: int) -> None:
        super().__init__(failure.code, f"{failure.text} Try again in {seconds} s.")
        self.seconds = seconds


class _Retries:
    """Counts the retries of one read. It waits on the event loop, so a cancelled call stops retrying."""

    def __init__(self, most: int = _RETRIES) -> None:
        self._left, self._until = most, time.monotonic() + _RETRY_SECONDS

    async def wait(self, refusal: _RetryLater) -> None:
        if not self._left or time.monotonic() + refusal.seconds > self._until:
            raise refusal
        self._left -= 1
        await asyncio.sleep(refusal.seconds)


class Cluster:
    def __init__(self, paths: tuple[str, ...], context: KubeContext, environment: Environment) -> None:
        self._paths = paths
        self._context = context
        self._environment = environment
        self._login: KubeLogin | None = None
        self._logging_in = threading.Lock()

    def adopt(self, environment: Environment) -> None:
        """Use the newest client's environment for logins, because an older client's agent socket may be gone."""
        self._environment = environment

    async def get(self, path: str, **query: Any) -> Json:
        found: Json = await self.fetch(path, query, json.loads)
        return found

    async def fetch(self, path: str, query: Json, decode: Callable[[bytes], T], accept: str = "application/json") -> T:
        def fetch() -> T:
            with self.translated():
                return decode(self._request("GET", path, query, {"Accept": accept}).data)

        retries = _Retries()
        while True:
            try:
                return await in_thread(fetch)
            except _RetryLater as refusal:
                await retries.wait(refusal)

    async def change(self, how: str, path: str, body: Any, **query: Any) -> Json:
        """Send a change. `how` is an HTTP method, or a key of `_PATCHES`."""
        method, kind = ("PATCH", f"application/{_PATCHES[how]}") if how in _PATCHES else (how, "application/json")

        def change() -> Json:
            with self.translated():
                return dict(json.loads(self._request(method, path, query, {"Content-Type": kind}, body).data))

        return await in_thread(change)

    async def stream(
        self,
        path: str,
        query: Json,
        read: Callable[[Iterable[bytes]], Iterable[T]],
        *,
        accept: str = "*/*",
        silence: float,
        may_be_quiet: bool = False,
    ) -> AsyncGenerator[list[T], None]:
        """Stream a response. It fails after `silence` seconds without data, or just ends if `may_be_quiet` is set."""

        def body(response: Any) -> Iterator[T]:
            from urllib3.exceptions import ReadTimeoutError

            with self.translated(), suppress(ReadTimeoutError) if may_be_quiet else nullcontext():
                yield from read(gathered_chunks(response) if query.get("watch") else chunks(response))

        def open_stream() -> Stream[T]:
            with self.translated():
                response = self._request("GET", path, query, {"Accept": accept}, patience=silence)
            return Stream(body(response), response.shutdown)

        # A watch is not retried, because its view must show at once that it is stale.
        retries = _Retries(0) if query.get("watch") else _Retries()
        while True:
            try:
                async with aclosing(batches(open_stream)) as opened:
                    async for batch in opened:
                        yield batch
                        if query.get("watch") and 0 < len(batch) < _FULL_BATCH:
                            await asyncio.sleep(_GATHER_SECONDS)
                return
            except _RetryLater as refusal:
                await retries.wait(refusal)

    def close(self) -> None:
        if self._login is not None:
            self._login.pool.clear()

    def exchange(
        self,
        method: str,
        path: str,
        query: Json,
        headers: dict[str, str],
        body: bytes | None = None,
        patience: float | None = None,
    ) -> Any:
        """Return urllib3's response unread, whatever its status. This blocks."""
        import urllib3

        given = {key: value for key, value in query.items() if value is not None and value is not False}

        def send(login: "KubeLogin") -> Any:
            return login.pool.urlopen(
                method,
                f"{self._context.server}{path}?{urllib.parse.urlencode(given)}",
                body=body,
                headers=login.headers() | headers,
                timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=patience or _ANSWER_SECONDS),
                retries=False,
                redirect=False,
                preload_content=False,
            )

        response = send(login := self.logged_in())
        if response.status == 401:  # The server did nothing, so even a change is safe to send again.
            response.drain_conn()
            response = send(self.logged_in(refused=login))
        return response

    def _request(
        self,
        method: str,
        path: str,
        query: Json,
        headers: dict[str, str],
        body: Any = None,
        patience: float | None = None,
    ) -> Any:
        encoded = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        response = self.exchange(method, path, query, headers, encoded, patience)
        if response.status >= 300:
            failure = self.failure(response.status, response.read(_MAX_ERROR_BYTES))
            after = response.headers.get("Retry-After", "")
            if method == "GET" and after.isdecimal() and (response.status == 429 or response.status >= 500):
                raise _RetryLater(failure, int(after))
            raise failure
        return response

    def logged_in(self, refused: "KubeLogin | None" = None, issued: Json | None = None) -> "KubeLogin":
        """Return the login, and renew it if needed. This blocks.

        `issued` is a credential that an operator has just got by running the context's plugin.
        """
        from cockpit.domains.kubernetes.client.login import KubeLogin

        with self._logging_in:
            latest = read_kubeconfig(self._paths, self._environment.backends).contexts.get(self._context.name)
            if latest is not None and latest.account == self._context.account:
                self._context = latest  # The credentials may have been renewed for the same server and user.
            login = self._login
            if not login or issued or login is refused or login.context != self._context or login.expires < time.time():
                self._login = login = KubeLogin(self._context, self._environment, issued, self._paths)
            return login

    def failure(self, status: int, body: bytes) -> CockpitError:
        name = self._context.name
        try:
            said = QUOTED_VALUES.sub("", msgspec.convert(json.loads(body), _Status).message)
        except ValueError:
            said = f"HTTP {status} {body[:200].decode(errors='replace').strip()}"
        if status == 401:
            return CockpitError(ErrorCode.UNAUTHORIZED, f"Context {name} refused the credentials. Log in again.")
        if status == 403:
            kind = NamespaceTerminating if "being terminated" in said else CockpitError
            return kind(
                ErrorCode.FORBIDDEN, f"Forbidden on {name}: {said}. Try another namespace, or ask for the right."
            )
        if status >= 500:  # The apiserver may give up on a write that etcd still completes.
            text = f"Context {name} answered with an error: {said}."
            return SchemaMismatch(text) if "typed patch" in said else AnswerLost(text)
        code, text = _ERROR_CODES.get(status, ErrorCode.CLUSTER_ERROR), f"Context {name} says: {said}."
        return UidMismatch(code, text) if "metadata.uid" in said else CockpitError(code, text)

    @contextmanager
    def translated(self) -> Iterator[None]:
        import urllib3

        try:
            yield
        except (OSError, urllib3.exceptions.HTTPError) as error:
            raise connection_failure(
                error, self._place(), "Check the network or VPN, or pick another context."
            ) from None
        except (ValueError, RecursionError):
            raise AnswerLost(f"What {self._place()} sent is not from a Kubernetes API.") from None

    def _place(self) -> str:
        proxy = (self._login and self._login.proxy) or ""
        through = f" through the proxy {proxy.rpartition('@')[2].rpartition('//')[2]}" if proxy else ""
        return f"context {self._context.name} at {self._context.server}{through}"
