"""The requests that open a sandbox, and that report and allow the hosts that it asks for."""

from cockpit.protocol.records import Caller
from cockpit.protocol.wire import Request


class OpenSandbox(Request[None]):
    """Held open for as long as `cockpit run` lasts. The rules come as an update, and again when they change."""

    agent: str
    program: str
    folder: str
    workspace: str | None = None


class ReportHost(Request[None]):
    """This connection's sandbox was refused a host."""

    host: str
    private: bool = False  # an address on this machine or its network
    asked_as: str = ""  # the name that led to that address


class AllowHost(Request[None]):
    """Let an agent's sandbox reach a host until it ends. With no `run`, each one that the agent has open."""

    agent: Caller
    host: str
    run: str | None = None
