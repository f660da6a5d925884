"""The socket protocol: one JSON frame a line. A request may be answered by updates before its one reply."""

from typing import Any, Generic, Literal, TypeVar

from msgspec import Raw, Struct, field

from cockpit.protocol.agents import AgentInfo, GrantInfo
from cockpit.protocol.records import Answer, Caller, Event, Finding, Problem, Record, ToolInfo, Verification
from cockpit.protocol.views import Column, Row, ViewInfo
from cockpit.util.errors import Offer
from cockpit.util.text import timestamp

MAX_REQUEST_BYTES = 4 * 2**20
MAX_REPLY_BYTES = 256 * 2**20

R = TypeVar("R")


class RequestFrame(Struct):
    id: int
    method: str  # a request class's name, or "cancel"
    params: Raw = Raw(b"{}")


class ServiceState(Struct, tag=True):
    frozen: bool
    agents: list[str]  # attached now
    known_agents: list[str]
    workspaces: dict[str, list[str]]  # each with its flags
    theme: str
    problems: list[str]
    config_generation: int
    stopping: bool = False


class CallChanged(Struct, tag=True):
    record: Record


class QueueSnapshot(Struct, tag=True):
    """The whole queue, sent when a watch begins."""

    records: list[Record]


class Lines(Struct, tag=True):
    lines: list[str]


class TerminalOutput(Struct, tag=True):
    data: bytes


FeedState = Literal["loading", "live", "partial", "stale", "forbidden", "failed"]


class RowsChanged(Struct, tag=True):
    state: FeedState
    message: str
    as_of: float | None
    columns: list[Column]
    changed: list[Row]
    removed: list[str]
    offers: list[Offer] = field(default_factory=list)  # what could mend a failed view


class ViewTarget(Struct, tag=True):
    """The workspace and the target that a view's arguments resolved to."""

    workspace: str
    target: dict[str, str]
    label: str
    flags: dict[str, str]  # each with the workspace that sets it
    several: bool = False  # if so, the other fields hold what all its targets share, and each row names its own
    places: dict[str, list[str]] = field(default_factory=dict)  # the names of several, under their nouns
    production: bool | list[dict[str, str]] = False  # all of it, or the places within it, whose values may be patterns


class Annotation(Struct, tag=True):
    """A log entry that is not a call, such as a note or a freeze."""

    seq: int
    at: str
    kind: Literal["note", "freeze", "thaw", "archive", "grant", "remove", "steer", "cancel", "incident"]
    by: Caller
    text: str = ""
    workspace: str | None = None  # for a note that only those who see this workspace may read
    incident: str | None = None  # if set, it belongs to no other
    pinned: bool = False


class AgentsChanged(Struct, tag=True):
    agents: list[AgentInfo]


class SandboxRules(Struct, tag=True):
    """What the config adds to a sandbox, and the hosts that operators have allowed it since."""

    hosts: list[str]
    paths: list[str]
    writable_paths: list[str]
    variables: list[str]
    private_paths: list[str]  # the credential files that the service has come across
    gates_hooks: bool


Update = (
    AgentsChanged
    | Annotation
    | ServiceState
    | CallChanged
    | QueueSnapshot
    | Lines
    | SandboxRules
    | TerminalOutput
    | RowsChanged
    | ViewTarget
)


class ReplyFrame(Struct, omit_defaults=True):
    id: int
    update: Update | None = None
    result: Raw = Raw(b"null")
    error: Problem | None = None
    refused: bool = False


class Request(Struct, Generic[R]):
    """A question whose reply has the type `R`."""


class Welcome(Struct):
    version: str
    run: str
    problems: list[str] = field(default_factory=list)
    caller: Caller | None = None  # who the service takes the client for
    shared: bool = False
    viewer: bool = False


class Hello(Request[Welcome]):
    """Hello, GetStatus and Stop must stay readable across versions, so that an old service can be ended."""

    caller: Caller
    program: str
    variables: dict[str, str] = field(default_factory=dict)  # an operator's environment
    read_only: bool = False
    digests: dict[str, str] = field(default_factory=dict)  # of an agent's variables that pick targets
    sandboxed: bool = False  # `cockpit run` sets these two for each connection from inside
    workspace: str | None = None  # the only one that it may use


class GetStatus(Request[dict[str, Any]]):
    pass


class Stop(Request[None]):
    pass


class Submit(Request[Record]):
    tool: str
    args: dict[str, Any] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # arguments to read by the schema's types
    wait: float | None = None
    preview_only: bool = False
    reads_only: bool = False
    tied: bool = False  # withdrawn when this request is cancelled or its connection closes
    live: bool = False  # an operator takes followed output as it comes
    shown: str | None = None  # the key of the row that the operator was looking at
    endpoint: str | None = None  # for a call that is run again: where its target's name must still lead
    marked: bool = False  # it is for a marked row, so a destructive call is always typed


class Wait(Request[Record]):
    """Wait on one's own call."""

    id: str
    wait: float | None = None
    tied: bool = False


class Withdraw(Request[Record]):
    id: str


class Cancel(Request[Record]):
    """An operator stops anyone's running call, if its tool can be stopped."""

    id: str


class PausePlan(Request[Record]):
    """An operator stops anyone's plan after its current call. The reply does not wait for that."""

    id: str


class DiscardPlan(Request[Record]):
    """An operator says that the rest of a stopped plan is never to run."""

    id: str


class Attach(Request[Record]):
    """Give one's terminal to one's own running call, until that ends."""

    id: str
    size: tuple[int, int]
    kind: str


class TerminalInput(Request[None]):
    id: str
    keys: bytes = b""
    size: tuple[int, int] | None = None


class Show(Request[Record]):
    id: str
    wait: float | None = 0


class Review(Struct):
    record: Record
    outdated: str | None  # set where the target has changed, or could not be looked at again
    away_seconds: float | None  # set once the agent has not asked for so long that the approver must know
    refusal: Problem | None = None  # why this operator cannot approve it
    no_grant: str | None = None  # why more like it cannot be allowed
    no_edit: str | None = None
    pattern: str | None = None  # for just its own target, where a grant may take a pattern
    duplicates: list[Record] = field(default_factory=list)  # the other calls that wait for the same change


class GetReview(Request[Review]):
    id: str


class Reveal(Request[dict[str, Any]]):
    id: str


class Approve(Request[list[Record]]):
    ids: list[str]
    answer: str
    told_away: bool = False
    struck: list[int] = field(default_factory=list)  # a plan's steps that are not to run
    typed: dict[int, str] = field(default_factory=dict)  # the names of its irreversible ones


class ApproveMore(Request[GrantInfo]):
    """Approve an agent's call, and grant it more like that one."""

    id: str
    answer: str
    pattern: str | None = None  # None for the same target only
    uses: int = 10
    seconds: float = 1800
    told_away: bool = False


class EditCall(Request[Review]):
    """Change a waiting call's arguments; an empty text removes one. It goes on waiting."""

    id: str
    texts: dict[str, str]


class Respond(Request[Record]):
    id: str
    answers: list[Answer]


class GetAgents(Request[list[AgentInfo]]):
    pass


class WatchAgents(Request[None]):
    pass


class ControlAgent(Request[None]):
    """Pause, resume, message or disconnect an agent.

    Omitted fields change nothing. With no `agent`, an agent means itself, and can only enter plan mode.
    """

    agent: Caller | None = None
    paused: bool | None = None
    plan_mode: bool | None = None
    note: str | None = None
    disconnect: bool = False


class Remove(Request[None]):
    kind: Literal["grant", "schedule", "note"]
    id: str


class Reject(Request[Record]):
    id: str
    reason: str | None = None


class GetQueue(Request[list[Record]]):
    pass


class SetFreeze(Request[list[str]]):
    """Freeze or thaw. The reply lists any warnings."""

    frozen: bool


class SearchLog(Request[list[Record]]):
    """The newest matching calls, oldest first, without their results."""

    since: float | None = None
    agent: str | None = None
    text: str | None = None
    statuses: list[str] | None = None
    changes_only: bool = False
    limit: int = 200
    until: float | None = None
    archived: bool = False  # read the archives too, which takes longer

    def spans(self, stamp: str) -> bool:
        begun = self.since is None or stamp >= timestamp(self.since)
        return begun and (self.until is None or stamp <= timestamp(self.until))


class ReadLog(Request[None]):
    """Every matching call as an update, oldest first."""

    query: SearchLog
    everything: bool = True  # or just the newest `query.limit`
    follow: bool = False
    annotations: bool = False  # notes and freezes too, each in its place
    interventions: bool = False  # with `everything`, also what was done to agents and to running calls


class GetAnnotations(Request[list[Annotation]]):
    """The newest that match, oldest first."""

    query: SearchLog


class AddNote(Request[Annotation]):
    text: str
    workspace: str | None = None


class GetEvents(Request[list[Event]]):
    after: int = 0


class VerifyLog(Request[Verification]):
    anchor: str | None = None
    live: bool = False  # leave out the archives


class GetMissingArchive(Request[str | None]):
    """Says which entries from this time on are in an archive that is not there."""

    since: float | None = None


class ArchiveLog(Request[int]):
    """Move older events to files, reporting each file as an Annotation. Returns how many events were moved."""

    before: float


class GetTools(Request[list[ToolInfo]]):
    agent: str | None = None
    workspace: str | None = None


class GetViews(Request[list[ViewInfo]]):
    workspace: str | None = None
    only: str | None = None  # a view's name or alias


class GetChoices(Request[list[str]]):
    source: str
    args: dict[str, Any] = field(default_factory=dict)


class Watch(Request[None]):
    """The service's state and queue, then every change to either or to a call, and each new annotation."""


class WatchView(Request[None]):
    view: str
    args: dict[str, Any] = field(default_factory=dict)


class Diagnose(Request[list[Finding]]):
    pass


class HookedCall(Request[Record]):
    """A hook asks whether the agent may run one of its own tools. It is withdrawn if the hook goes away."""

    tool: str
    args: dict[str, Any]
    session: str = ""
    use: str = ""  # what the client will know this call by afterwards
    wait: float = 0


class GetDenials(Request[list[str]]):
    """For a hook: a regular expression for the denied paths of each workspace. There are none unless it is gated."""


class HookedCallEnded(Request[list[str]]):
    """Answered with the notes that operators have left, for the hook to pass on."""

    session: str
    use: str
    outcome: str


class IssueToken(Request[str]):
    """For MCP over HTTP. It takes the place of the last one that this operator gave that agent."""

    agent: str


class RevokeToken(Request[None]):
    agent: str


class GetTokens(Request[list[dict[str, str]]]):
    pass


class CheckToken(Request[str | None]):
    """Replies with the agent's name, or None."""

    token: str
    until_revoked: bool = False


class GetMcpServers(Request[list[dict[str, Any]]]):
    pass


class AcceptDefinition(Request[None]):
    """An operator has read what a tool of another MCP server now says of itself."""

    tool: str
    digest: str


class Ask(Request[str]):
    """A question for the built-in agent. Its calls come as updates."""

    question: str
    about: dict[str, Any] = field(default_factory=dict)
    reads_only: bool = False
