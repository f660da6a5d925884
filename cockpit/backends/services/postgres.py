"""One statement on PostgreSQL, in a read-only transaction that is never committed."""

import importlib
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING, Any

from cockpit.backends.abandoning import abandoned_if_cancelled
from cockpit.backends.services.addresses import routable_addresses
from cockpit.backends.services.link import Link
from cockpit.backends.services.postgres_reset import rule_out_reset
from cockpit.backends.services.rows import Rows
from cockpit.errors import CockpitError
from cockpit.threads import in_thread

if TYPE_CHECKING:
    import psycopg

_KEPT_TYPES = ("bool", "int2", "int4", "int8", "float4", "float8", "bytea")
_CODES = {"57014": "timeout", "25006": "read_only", "42501": "forbidden"}
_EXCESS = """
SELECT current_setting('server_version') AS version, ARRAY_TO_STRING(ARRAY(
  SELECT DISTINCT CASE WHEN rolsuper THEN 'superuser' ELSE rolname::text END FROM pg_roles
  WHERE pg_has_role(session_user, oid, 'MEMBER') AND (rolsuper OR rolname IN ('pg_execute_server_program',
    'pg_read_server_files', 'pg_write_server_files', 'pg_signal_backend', 'pg_write_all_data', 'rds_superuser'))
), ', ') AS roles,
(SELECT rolreplication OR rolcreaterole OR rolcreatedb FROM pg_roles WHERE rolname = session_user) AS manages,
(SELECT count(*) FROM pg_class WHERE relnamespace <> 'pg_catalog'::regnamespace AND CASE
  WHEN relkind IN ('r', 'p') THEN has_table_privilege(oid, 'INSERT, UPDATE, DELETE, TRUNCATE')
  WHEN relkind = 'S' THEN has_sequence_privilege(oid, 'USAGE, UPDATE') END) AS writable,
ARRAY_TO_STRING(ARRAY(
  SELECT DISTINCT proname::text FROM pg_proc WHERE has_function_privilege(oid, 'EXECUTE')
  AND proname IN ('dblink_exec', 'lo_export', 'lo_import', 'pg_read_file', 'pg_reload_conf')
), ', ') AS functions
"""


async def query(link: Link, sql: str, into: Rows, seconds: float, values: Sequence[Any] | None = None) -> None:
    await abandoned_if_cancelled(_query(link, sql, into, seconds, values))  # the driver cancels it on the server


async def _query(link: Link, sql: str, into: Rows, seconds: float, values: Sequence[Any] | None) -> None:
    await in_thread(importlib.import_module, "psycopg")
    import psycopg

    async with _connected(link) as connection:
        try:
            # The cursor takes a snapshot, after which the mode cannot be set, and rules out PREPARE TRANSACTION.
            await connection.execute(
                f"BEGIN READ ONLY; SET LOCAL statement_timeout = {max(1, int(seconds * 1000))}; "
                f"DECLARE cockpit_{secrets.token_hex(8)} CURSOR WITH HOLD FOR SELECT 1"
            )
            if values is None:  # only Cockpit's own statements take values
                await rule_out_reset(connection, sql)
            # Streaming uses the extended protocol, in which the server takes one statement only.
            cursor = connection.cursor()
            async with aclosing(cursor.stream(sql, values)) as rows:  # type: ignore[type-var]
                async for row in rows:
                    if not into.rows:
                        into.name_columns([column.name for column in cursor.description or ()])
                    if not into.add(row):
                        return
            await _require_still_read_only(connection)
        except psycopg.Error as error:
            raise _explained(error) from None


async def _require_still_read_only(connection: "psycopg.AsyncConnection[Any]") -> None:
    """Before version 16 a role with nothing to write can RESET the mode. That must not seem to have worked."""
    if connection.info.server_version < 160_000:
        shown = await connection.execute("SHOW transaction_read_only")
        if await shown.fetchone() != ("on",):
            raise CockpitError("read_only", "The statement reset the read-only mode. What it wrote was rolled back.")


async def version_and_excess(link: Link) -> tuple[str, list[str]]:
    await query(link, _EXCESS, rows := Rows(1, 10_000, link.environment.backends.redactor), 8, ())
    found = rows.rows[0]
    excess = [
        found["roles"],
        "it may replicate, or create roles or databases" * found["manages"],
        f"it may write to {found['writable']:,} of the tables and sequences" * bool(found["writable"]),
        found["functions"] and f"it may call {found['functions']}",
    ]
    shown = ["superuser"] if "superuser" in found["roles"].split(", ") else list(filter(None, excess))
    return f"PostgreSQL {found['version'].split()[0]}", shown


@asynccontextmanager
async def _connected(link: Link) -> AsyncIterator["psycopg.AsyncConnection[Any]"]:
    """A connection for each call, so that nothing that one statement sets can reach another."""
    import psycopg
    from psycopg.types.string import TextLoader

    try:
        connection = await psycopg.AsyncConnection.connect(autocommit=True, **await _options(link))
    except psycopg.Error as error:
        said = " ".join(str(error).partition("\nMultiple connection")[0].split()).rstrip(".")
        turned_down = any(word in said for word in ("authentication", "password", "pg_hba", "role "))
        link.forget()
        raise CockpitError(
            "unauthorized" if turned_down else "unreachable", f"PostgreSQL: {said}. Check {link.table}."
        ) from None
    for kind in connection.adapters.types:  # the server's own spelling: Python has no `infinity` date, JSON no decimal
        for oid in [kind.array_oid] + [kind.oid] * (kind.name not in _KEPT_TYPES):
            connection.adapters.register_loader(oid, TextLoader)
    try:
        yield connection
    finally:
        await connection.close()


async def _options(link: Link) -> dict[str, Any]:
    from psycopg.conninfo import conninfo_to_dict

    settings = link.settings
    usual = {"connect_timeout": 10, "application_name": "cockpit"}
    verify = bool(settings.ca_file) or None if settings.verify_tls is None else settings.verify_tls
    own = {
        "user": settings.username,
        "password": await link.secret("password"),
        "sslmode": {True: "verify-full", False: "require", None: None}[verify],
        "sslrootcert": settings.ca_file if settings.ca_file or not verify else "system",
        "sslcert": settings.cert_file,
        "sslkey": settings.key_file or settings.cert_file,
        "client_encoding": "UTF8",
    }
    options = usual | conninfo_to_dict(link.url) | {key: value for key, value in own.items() if value}
    for host in str(options.get("hostaddr") or options.get("host", "")).split(","):
        if host and not host.startswith(("/", "@")):
            await routable_addresses(host)
    return options


def _explained(error: "psycopg.Error") -> CockpitError:
    said, text = error.diag, str(error).strip()
    if error.sqlstate is None:
        if "didn't produce a result" in text or "COPY" in text:
            return CockpitError("bad_request", "It ran, but gives no rows. Send a query, such as a SELECT.")
        return CockpitError("unreachable", f"PostgreSQL: {text}")
    at = f" at character {said.statement_position}" if said.statement_position else ""
    cure = "Narrow the query, or give a longer timeout." if error.sqlstate == "57014" else None
    cure = "Send one statement a call." if "multiple commands" in text else cure
    parts = (f"PostgreSQL says: {said.message_primary}{at}.", said.message_detail, said.message_hint, cure)
    return CockpitError(_CODES.get(error.sqlstate, "bad_request"), " ".join(filter(None, parts)))
