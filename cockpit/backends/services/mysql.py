"""One statement on MySQL or MariaDB, in a read-only transaction that it cannot end."""

import asyncio
import re
import secrets
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from cockpit.backends.abandoning import abandoned_if_cancelled
from cockpit.backends.services.addresses import routable_addresses
from cockpit.backends.services.link import Link
from cockpit.backends.services.rows import Rows
from cockpit.backends.services.tls import tls_context
from cockpit.errors import CockpitError
from cockpit.threads import in_thread

if TYPE_CHECKING:
    import pymysql

_CONNECT_SECONDS = 10
_READ_ONLY = ("read_only", "Cockpit's connection is read-only.")
_LATE = ("timeout", "Narrow the query, or give a longer timeout.")
_KNOWN = {1792: _READ_ONLY, 1399: _READ_ONLY, 1568: _READ_ONLY, 1969: _LATE, 3024: _LATE}
_KNOWN |= dict.fromkeys((1044, 1142, 1143, 1227, 1370), ("forbidden", ""))
_HARMLESS = {"SELECT", "USAGE", "SHOW VIEW", "SHOW DATABASES", "PROCESS", "REPLICATION CLIENT"}
_HARMLESS |= {"BINLOG MONITOR", "SLAVE MONITOR", "REPLICA MONITOR"}
_GRANT = re.compile(r"GRANT (.+?) ON ")


class _Session:
    """A connection for each call, so that nothing that one statement sets can reach another. It blocks."""

    def __init__(self, link: Link, password: str | None, seconds: float) -> None:
        self._link, self._password, self._seconds = link, password, seconds
        self._running: int | None = None
        self._abandoned = False

    def run(self, sql: str, into: Rows) -> None:
        import pymysql

        with closing(self._connect()) as connection:
            self._running = connection.thread_id()  # type: ignore[no-untyped-call]
            cursor = connection.cursor(pymysql.cursors.SSCursor)
            try:
                self._restrict(cursor)
                if self._abandoned:
                    return
                cursor.execute(sql)
                if not cursor.description:
                    raise CockpitError("bad_request", "It ran, but gives no rows. Send a query, such as a SELECT.")
                into.name_columns([column[0] for column in cursor.description])
                while (row := cursor.fetchone()) is not None:
                    if not into.add(row):
                        self.stop()  # or closing would read all the rest
                        break
            except pymysql.MySQLError as error:
                raise _explained(error) from None
            finally:
                self._running = None
                with suppress(pymysql.MySQLError, AttributeError):  # the driver's, if the connection was lost
                    cursor.close()

    def stop(self) -> None:
        """A hint in the statement can lift the server's own time limit, so it is ended from outside too."""
        import pymysql

        self._abandoned = True
        if self._running is not None:
            with suppress(CockpitError, pymysql.MySQLError), closing(self._connect()) as other:
                other.cursor().execute(f"KILL QUERY {self._running or 0:d}")

    def _restrict(self, cursor: Any) -> None:
        if "MariaDB" in cursor.connection.get_server_info():
            cursor.execute(f"SET SESSION max_statement_time = {self._seconds:.3f}")
        else:
            cursor.execute(f"SET SESSION max_execution_time = {max(1, int(self._seconds * 1000))}")
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        # A procedure or a compound statement could commit a plain transaction, and begin one that writes.
        # Only its name ends this one.
        cursor.execute(f"XA START '{secrets.token_hex(16)}'")

    def _connect(self) -> "pymysql.Connection[Any]":
        import pymysql
        from pymysql.constants import FIELD_TYPE as TYPE

        link, url = self._link, urlsplit(self._link.url)
        options = dict(parse_qsl(url.query))
        if unknown := options.keys() - {"unix_socket"}:
            raise link.fault("url", f"holds {min(unknown)}. Its one option is unix_socket; for TLS set verify_tls")
        secured = link.settings.given("ca_file", "cert_file") or link.settings.verify_tls is not None
        numbers: Any = dict.fromkeys((TYPE.TINY, TYPE.SHORT, TYPE.INT24, TYPE.LONG, TYPE.LONGLONG), int)
        try:
            return pymysql.connect(
                host=url.hostname,
                port=url.port or 3306,
                unix_socket=options.get("unix_socket"),
                user=link.username,
                password=(self._password or "").encode(),
                database=unquote(url.path.strip("/")) or None,
                ssl=tls_context(link) if secured else None,
                conv=numbers | {TYPE.FLOAT: float, TYPE.DOUBLE: float},  # the rest in the server's own spelling
                autocommit=True,
                program_name="cockpit",
                connect_timeout=_CONNECT_SECONDS,
                read_timeout=self._seconds + _CONNECT_SECONDS,
            )
        except pymysql.MySQLError as error:
            link.forget()
            code = "unauthorized" if error.args[0] in (1044, 1045, 1698) else "unreachable"
            raise CockpitError(code, f"MySQL: {error.args[-1]}. Check {link.table}.") from None


async def query(link: Link, sql: str, into: Rows, seconds: float) -> None:
    if host := urlsplit(link.url).hostname:
        await routable_addresses(host)
    await abandoned_if_cancelled(_run(_Session(link, await link.password(), seconds), sql, into))


async def _run(session: _Session, sql: str, into: Rows) -> None:
    try:
        await in_thread(session.run, sql, into)
    except asyncio.CancelledError:
        await in_thread(session.stop)
        raise


async def version_and_excess(link: Link) -> tuple[str, list[str]]:
    async def column(sql: str) -> list[str]:
        await query(link, sql, rows := Rows(1000, 1_000_000, link.environment.backends.redactor), 8)
        return [str(next(iter(row.values()))) for row in rows.rows]

    (version,), grants = await asyncio.gather(column("SELECT VERSION()"), column("SHOW GRANTS"))
    lists = (re.sub(r" \(.*?\)", "", found[1]) for grant in grants if (found := _GRANT.match(grant)))
    excess = sorted({right for rights in lists for right in rights.replace(", ", ",").split(",")} - _HARMLESS)
    roles = any(grant.startswith("GRANT ") and not _GRANT.match(grant) for grant in grants)
    shown = [", ".join(excess[:8]) + ", ..." * (len(excess) > 8)] * bool(excess)
    product = "MariaDB" if "MariaDB" in version else "MySQL"
    return f"{product} {version.partition('-')[0]}", shown + ["it holds roles, which were not looked into"] * roles


def _explained(error: "pymysql.MySQLError") -> CockpitError:
    number, text = error.args[0], str(error.args[-1]).rstrip(".")
    lost = not isinstance(number, int) or 2000 <= number < 3000
    code, cure = _KNOWN.get(number, ("unreachable" if lost else "bad_request", ""))
    cure = "Check its syntax, and send one statement a call." if number == 1064 else cure
    return CockpitError(code, f"MySQL says: {text} (error {number}). {cure}".rstrip())
