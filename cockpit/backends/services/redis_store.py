"""A connection to Redis or Valkey."""

import importlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from cockpit.backends.services.addresses import routable_addresses
from cockpit.backends.services.link import Link
from cockpit.errors import CockpitError
from cockpit.threads import in_thread

_CONNECT_SECONDS = 5


@asynccontextmanager
async def connected(link: Link) -> AsyncIterator[Any]:
    await in_thread(importlib.import_module, "redis.asyncio")
    from redis import exceptions
    from redis.asyncio import ConnectionPool, Redis
    from redis.asyncio.connection import parse_url

    if host := urlsplit(link.url).hostname:
        await routable_addresses(host)
    login = {"username": link.username, "password": await link.password()}
    own = {key: value for key, value in login.items() if value} | _tls_options(link)
    try:
        options = {"socket_connect_timeout": _CONNECT_SECONDS, "socket_timeout": None, **parse_url(link.url), **own}
    except ValueError as error:
        raise link.fault("url", f"cannot be used: {error}") from None
    client = Redis.from_pool(ConnectionPool(**options | {"protocol": 2, "decode_responses": False}))  # type: ignore[arg-type]
    try:
        yield client
    except exceptions.AuthenticationError as error:
        link.forget()
        raise CockpitError("unauthorized", f"Redis says: {_said(error)}. Check the login of {link.table}.") from None
    except exceptions.MovedError as error:
        raise CockpitError(
            "redirected", f"That key is on the cluster's node {error.host}:{error.port}. Add a connection to that one."
        ) from None
    except exceptions.ResponseError as error:
        code = "forbidden" if isinstance(error, exceptions.NoPermissionError) else "bad_request"
        raise CockpitError(code, f"Redis says: {_said(error)}.") from None
    except (exceptions.RedisError, OSError) as error:
        raise CockpitError("unreachable", f"Cannot reach Redis: {_said(error)}. Check {link.table}.") from None
    finally:
        await client.aclose()


def _said(error: Exception) -> str:
    return str(error).rstrip(".")


def _tls_options(link: Link) -> dict[str, Any]:
    settings = link.settings
    if not link.url.startswith("rediss:"):
        if asked := settings.given("ca_file", "cert_file", "verify_tls"):
            raise link.fault(asked[0], "needs a url that begins with rediss://")
        return {}
    verify = settings.verify_tls is not False
    files = {"ssl_ca_certs": settings.ca_file, "ssl_certfile": settings.cert_file, "ssl_keyfile": settings.key_file}
    return files | {"ssl_cert_reqs": "required" if verify else "none", "ssl_check_hostname": verify}
