"""What Cockpit imports is declared, and what it reaches into is capped and still there.

To raise a cap, install the new release and run these tests, and then those of the domain that uses the library.
"""

import ast
import asyncio
import inspect
import socket
import sys
import tomllib
from functools import cache
from importlib.metadata import distribution, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
REQUIRED = {
    canonicalize_name(each.name): each
    for each in map(Requirement, [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["agent"]])
}
# The one module that may use each library's private or undocumented names.
INTERNALS = {
    "asyncssh": "asyncssh_internals.py",
    "bc-detect-secrets": "vendor_tokens.py",
    "botocore": "botocore_internals.py",
    "docker": "docker_internals.py",
    "google-cloud-compute": "google_internals.py",
    "kubernetes": "official.py",  # tests/plugin/test_kubernetes_client.py fails when an upgrade moves its hooks
    "psycopg": "postgres_reset.py",
    "textual": "textual_internals.py",
}


@cache
def nodes():
    return [(path, node) for path in (ROOT / "cockpit").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]


def imported():
    """Each file with a dotted name that it imports from outside Cockpit and Python's own library."""
    for path, node in nodes():
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and node.level == 0):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for name in (prefix + each.name for each in node.names):
                if name.partition(".")[0] not in {"cockpit", *sys.stdlib_module_names}:
                    yield path, name


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def test_everything_that_is_imported_is_declared():
    # By module, since `azure` and `google` are each shared by many distributions.
    files = (str(file) for name in REQUIRED for file in distribution(name).files if file.suffix == ".py")
    provided = {file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in files}

    def is_provided(name):
        return bool(name) and (name in provided or is_provided(name.rpartition(".")[0]))

    assert {name for _, name in imported() if not is_provided(name)} == set()


def test_private_names_of_libraries_are_used_only_in_the_modules_for_that():
    ours = {"_asdict", "_fields", "_make", "_replace", "_value_", "_exit"}  # Python documents these as public
    used = [(path, part) for path, name in imported() for part in name.split(".")]
    for path, node in nodes():
        if isinstance(node, ast.Attribute):
            if isinstance(node.ctx, ast.Store) and ast.unparse(node.value) in ("self", "cls"):
                ours.add(node.attr)
            used.append((path, node.attr))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            ours.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            ours.add(node.id)
    allowed = {*INTERNALS.values(), "python_internals.py"}
    elsewhere = {(path.name, name) for path, name in used if path.name not in allowed}
    assert {(file, name) for file, name in elsewhere if is_private(name) and name not in ours} == set()


@pytest.mark.parametrize("library", INTERNALS)
def test_a_library_that_we_reach_into_is_capped_at_its_next_minor_release(library):
    installed, allowed = Version(version(library)), REQUIRED[library].specifier
    assert installed in allowed
    assert Version(f"{installed.major}.{installed.minor + 1}") not in allowed
    assert INTERNALS[library] in {path.name for path, _ in nodes()}


async def test_textual_still_calls_our_hooks_and_has_what_they_use():
    from textual.widgets import Static

    from cockpit.ui import textual_internals as internals

    class Probe(internals.HookedApp):
        BINDINGS = (("x", "press"),)
        drawn = reported = pressed = None

        def action_press(self):
            self.pressed = True

        def compose(self):
            yield Static("hello")

        def draw_update(self, screen, update):
            self.drawn = [strip.text for _, _, strip in internals.strips_of(update)]
            return True

        def fault_report(self, error):
            self.reported = error
            return "it broke"

    app = Probe()
    with pytest.raises(ZeroDivisionError):
        async with app.run_test(size=(20, 3)) as pilot:
            await pilot.pause()
            assert app.drawn[0].startswith("hello")
            app.query_one(Static).update("again", layout=False)
            await pilot.pause()
            assert app.drawn[0].startswith("again")
            assert internals.is_idle(app.screen)
            app.screen.refresh()
            assert not internals.is_idle(app.screen)
            app.drawn = None
            app.draw_now()
            assert len(app.drawn) == 3
            assert internals.composed_size(app.screen) == (20, 3)
            assert len(list(internals.strips_of(internals.full_update(app.screen)))) == 3
            assert internals.place_of(app.query_one(Static)) == (0, 0, 20, 1)
            assert not app.query("Tooltip, ToastRack")
            await pilot.press("x")
            assert app.pressed
            assert app.current_driver.is_headless and not app.in_batch_update
            with app.batch_update(), internals.synchronized_output(app):
                assert app.in_batch_update
            app.call_later(lambda: 1 / 0)
            await pilot.pause()
    assert (type(app.reported), app.return_code) == (ZeroDivisionError, 1)


def test_botocore_still_lets_profiles_share_connections_and_ask_for_no_code():
    from botocore.config import Config
    from botocore.httpsession import URLLib3Session

    from cockpit.domains.aws.client import botocore_internals as internals

    sessions = [internals.session(), internals.session()]
    keys = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}
    first, second = (each.create_client("sts", "eu-west-1", config=Config(proxies={}), **keys) for each in sessions)
    assert isinstance(first._endpoint.http_session, URLLib3Session)
    for client in (first, second):
        internals.share_connections(client)
    assert first._endpoint.http_session is second._endpoint.http_session
    assert "self._get_ssl_context()" in inspect.getsource(URLLib3Session)

    provider = sessions[0].get_component("credential_provider").get_provider("assume-role")
    before = set(vars(provider))
    internals.set_mfa_prompter(provider, str)
    assert set(vars(provider)) == before


def test_docker_still_takes_our_api_version_and_our_connections():
    import docker

    from cockpit.domains.containers.client.docker_internals import DialledAdapter, set_api_version

    ours, theirs = socket.socketpair()
    with ours, theirs, docker.APIClient("unix:///nowhere", version="1.24") as client:
        client.mount("http+docker://", DialledAdapter(lambda: ours, 5, 1))
        set_api_version(client, "1.44")
        theirs.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nOK")
        assert client.ping()
        assert theirs.recv(100).startswith(b"GET /v1.44/_ping ")


def test_googles_client_still_sends_through_our_session():
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import compute_v1

    from cockpit.domains.gcp.client.google_internals import send_through

    class Session:
        def request(self, method, url, **options):
            raise InterruptedError(url)

    options = {"api_endpoint": "http://127.0.0.1:9"}
    client = compute_v1.InstancesClient(credentials=AnonymousCredentials(), client_options=options)
    send_through(client, Session())
    with pytest.raises(InterruptedError, match="/projects/p/zones/z/instances/web"):
        client.get(project="p", zone="z", instance="web", retry=None)


def test_asyncssh_still_lists_its_algorithms_and_decodes_a_certificate():
    from cockpit.domains.hosts.client import asyncssh_internals as internals

    import asyncssh  # isort: skip

    key = asyncssh.generate_private_key("ssh-ed25519")
    certificate = key.generate_user_certificate(key, "oncall")
    assert internals.decode_ssh_certificate(certificate.public_data).key.public_data == key.public_data
    assert set(key.sig_algorithms) <= set(internals.get_default_public_key_algs())
    assert certificate.algorithm in internals.get_default_certificate_algs()


def test_psycopg_can_still_have_a_statement_parsed_and_not_run():
    import psycopg

    assert callable(psycopg.generators.execute)
    assert callable(psycopg.errors.error_from_result) and callable(psycopg.AsyncConnection.wait)


def test_detect_secrets_still_gives_its_patterns():
    from cockpit.redaction.vendor_tokens import rules

    assert any(rule.search("AKIA" + "A1B2" * 4) for rule in rules())


async def test_python_still_lets_us_close_pipes_and_find_a_socket():
    from cockpit.util.python_internals import close_pipes, socket_under

    process = await asyncio.create_subprocess_exec("cat", stdin=asyncio.subprocess.PIPE, stdout=asyncio.subprocess.PIPE)
    close_pipes(process)
    assert process.stdin.is_closing()
    await process.wait()
    with socket.socket() as plain, plain.makefile("rb", buffering=0) as stream:
        assert socket_under(stream) is plain
