"""The sandbox's one way out: an HTTP proxy that connects only to allowed hosts."""

import asyncio
import os
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from cockpit.config.allowed_hosts import Host
from cockpit.protocol.sandboxes import ReportHost
from cockpit.sandbox.streams import Stream, answer
from cockpit.util.proxies import proxy_for
from cockpit.util.threads import in_thread

Address = IPv4Address | IPv6Address

_CONNECT_SECONDS = 20
_NAT64 = ip_network("64:ff9b::/96")
_AZURE_HOST = ip_address("168.63.129.16")  # a public address, at which Azure serves an instance's secrets
_NOT_FORWARDED = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        nat64 = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if embedded := address.ipv4_mapped or address.sixtofour or nat64:
            return is_public(embedded)
        if address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast and address != _AZURE_HOST


def _is_own(address: Address) -> bool:
    """This machine's public address has the same open ports as its loopback. Binding sends nothing."""
    with suppress(OSError), socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as probe:
        probe.bind((str(address), 0))
        return True
    return False


def _literal(name: str) -> Address | None:
    with suppress(ValueError):
        return ip_address(name)
    return None


def loopback_ports(hosts: Iterable[Host]) -> dict[int, Host]:
    """The sandbox has a loopback of its own, which bypasses the proxy. These ports of it lead to the user's."""
    return {
        each.port: each for each in hosts if each.name in ("localhost", "127.0.0.1") and each.port and each.port >= 1024
    }


class Refused(Exception):
    def __init__(self, report: ReportHost) -> None:
        self.report = report


class Network:
    def __init__(self, agent: str, report: Callable[[ReportHost], object]) -> None:
        self.allowed: list[Host] = []
        self._agent = agent
        self._report = report

    async def proxy(self, inside: Stream) -> Stream | None:
        request, *headers = (await inside.reader.readuntil(b"\r\n\r\n"))[:-4].split(b"\r\n")
        try:
            method, target, version = request.decode("ascii").split(" ")
            url = urlsplit(f"//{target}" if method == "CONNECT" else target)
            host = Host.parse(url.netloc)
            if "*" in host.name or (method != "CONNECT" and url.scheme != "http"):
                raise ValueError(target)
        except ValueError:
            answer(inside, 400, "Bad Request", "This is Cockpit's proxy. Send it CONNECT, or an http:// URL.")
            return None
        if (outside := await self._open(inside, host._replace(port=host.port or 80))) is None:
            return None
        if method == "CONNECT":
            inside.writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:  # one request for each connection, since the next could be for another host
            path = (url.path or "/") + (f"?{url.query}" if url.query else "")
            kept = [each for each in headers if each.partition(b":")[0].lower() not in _NOT_FORWARDED]
            first = f"{method} {path} {version}\r\nHost: {url.netloc}\r\nConnection: close".encode()
            outside.writer.write(b"\r\n".join([first, *kept, b"", b""]))
        return outside

    async def forward(self, host: Host, inside: Stream) -> Stream | None:
        return await self._open(inside, host)

    async def _open(self, inside: Stream, host: Host) -> Stream | None:
        try:
            return Stream(*await asyncio.open_connection(sock=await in_thread(self._connect, host)))
        except Refused as refused:
            self._report(report := refused.report)
            cure = f"an operator can allow it with `cockpit agents allow {self._agent} {report.host}`"
            why = f"{report.host} is a private address" if report.private else f"{report.host} is not allowed"
            answer(inside, 403, f"Cockpit: {why}; {cure}", f"Cockpit's sandbox refused this: {why}, but {cure}.")
        except OSError as error:
            answer(inside, 502, "Bad Gateway", f"Cannot reach {host}: {error.strerror or error}.")
        return None

    def _is_allowed(self, host: Host) -> bool:
        return any(each.allows(host) for each in self.allowed)

    def _connect(self, host: Host) -> socket.socket:
        """A name is looked up only once it is allowed, since a lookup could carry data out too."""
        if not self._is_allowed(host):
            literal = _literal(host.name)
            private = host.name == "localhost" or (literal is not None and (not is_public(literal) or _is_own(literal)))
            raise Refused(ReportHost(str(host), private))
        outer_proxy = proxy_for(f"{'http' if host.port == 80 else 'https'}://{_authority(host)}", os.environ)
        try:
            found = socket.getaddrinfo(host.name, host.port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            if not outer_proxy:  # behind a proxy, often only the proxy can look names up
                raise
            found = []
        addresses = [ip_address(each[4][0]) for each in found]
        usable = [each for each in addresses if self._may_reach(host, each)]
        if addresses and not usable:
            raise Refused(ReportHost(str(Host(str(addresses[0]), host.port)), private=True, asked_as=host.name))
        return _through(outer_proxy, host) if outer_proxy else _first_to_answer(usable, host)

    def _may_reach(self, host: Host, address: Address) -> bool:
        if self._is_allowed(Host(str(address), host.port)) or (host.name == "localhost" and address.is_loopback):
            return True
        return is_public(address) and not _is_own(address)


def _authority(host: Host) -> str:
    return f"{Host(host.name)}:{host.port}"


def _first_to_answer(addresses: list[Address], host: Host) -> socket.socket:
    """It dials the addresses that were checked. A second lookup could give others."""
    for address in addresses[:-1]:
        with suppress(OSError):
            return socket.create_connection((str(address), host.port), _CONNECT_SECONDS)
    return socket.create_connection((str(addresses[-1]), host.port), _CONNECT_SECONDS)


def _through(proxy: str, host: Host) -> socket.socket:
    from python_socks import ProxyError
    from python_socks.sync import Proxy

    try:
        connection: socket.socket = Proxy.from_url(proxy, rdns=True).connect(
            host.name, host.port or 80, _CONNECT_SECONDS
        )
    except (ProxyError, ValueError):
        raise OSError("your own proxy refused it, or is not an http:// or socks5:// one") from None
    return connection
