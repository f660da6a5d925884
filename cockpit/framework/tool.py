"""What a tool is: one typed function, with its risk, scope checks, target and preview beside it."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, get_args, get_type_hints

from typing_extensions import TypeVar

from cockpit.config.model import Workspace
from cockpit.framework.arguments import A, Args
from cockpit.framework.request_guard import allowing_writes
from cockpit.framework.target import Target
from cockpit.framework.temporary import Temporary
from cockpit.framework.terminal import Terminal
from cockpit.protocol.records import Caller, Question, Risk, Step, ToolInfo
from cockpit.util.errors import Offer

T = TypeVar("T", bound=Target)
T_co = TypeVar("T_co", bound=Target, covariant=True)
# The type of what a preview pins. With `Preview[Plan]` and `Call[Host, Plan]`, mypy checks that the two agree.
P = TypeVar("P", default=Any)
P_co = TypeVar("P_co", default=Any, covariant=True)


@dataclass(frozen=True)
class PlanDetails:
    steps: list[Step]
    workspace: str | None  # None if its steps span several; then only an operator of every workspace can approve it
    barred: list[str]  # the accounts that the two-person rule bars from approving any of its steps
    effects: list[str]  # the digests of its steps' effects
    outdated: Callable[[], Awaitable[str | None]]  # previews the steps again, and says which have changed


@dataclass(frozen=True)
class QuestionDetails:
    questions: list[Question]


@dataclass(frozen=True)
class WorkspaceDetails:
    workspace: str | None  # that of a schedule's call or of a snoozed problem, whose operators decide


@dataclass(kw_only=True)
class Preview(Generic[P]):
    """What a change would do. The gate makes it again just before running, and compares."""

    summary: str
    command: str
    identity: str | None  # the object's id, which is also its row's key; None if it does not exist yet
    basis: str = ""  # anything else that must not change, such as a digest of what is replaced
    name: str | None = None  # the name to type as confirmation, if the caller gave an id
    facts: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    diff: str = ""  # a diff or a plan, whose lines are shown as they are
    # One line for each thing that it does, naming the object, in words that other tools with that effect use too.
    effects: list[str] = field(default_factory=list)
    inverse: Offer | None = None  # the call that truly undoes it
    temporary: Sequence[Temporary] = ()  # an incident lists these for as long as they are in place
    risk: Risk | None = None  # this can raise the tool's risk, but never lower it
    pinned: P = None  # type: ignore[assignment]  # handed to the tool when it runs
    routine: str = ""  # if set, an operator's own destructive call needs only `y`, for this reason
    asks: str = ""  # if set, this call always needs approval, for this reason
    details: PlanDetails | QuestionDetails | WorkspaceDetails | None = None  # added to the call's record


class BadOutcome(str):
    """Text that says a changed object ended up in a bad state, with the calls that could repair it."""

    offers: Sequence[Offer]

    def __new__(cls, text: str, offers: Sequence[Offer] = ()) -> "BadOutcome":
        made = super().__new__(cls, text)
        made.offers = offers
        return made


@dataclass
class Output:
    """A result that may need cutting, or that is incomplete. Other tools just return their data."""

    data: dict[str, Any]
    more: Callable[[int], str] = lambda shown: "Ask for less at a time."  # given the rows or lines shown
    keep_end: bool = False
    cut: bool = False  # the tool itself stopped short
    partial: bool = False  # some targets failed
    settle: Callable[[], Awaitable[str]] | None = None  # waits for a change to settle, and says how it ended up
    beyond: int = 0  # rows that the tool has counted, and left off the end of its list
    temporary: Sequence[Temporary] = ()  # as in a preview, for what has no name until it has been made


Result = dict[str, Any] | Output


def rows_from(offset: int, name: str, rows: Sequence[Any], *, narrow_with: str | None = None) -> Output:
    """A list from an offset on. If it is cut, the result says which offset comes next."""
    advice = f"Narrow it with {narrow_with}, or read on" if narrow_with else "Read on"
    return Output({name: list(rows[offset:])}, lambda shown: f"{advice} with offset={offset + shown}.")


class Call(Protocol[T_co, P_co]):
    """What the gate hands to a tool as it runs."""

    @property
    def target(self) -> T_co: ...

    @property
    def pinned(self) -> P_co | None:
        """What the preview pinned when it was checked just now. None if there was no preview."""

    @property
    def output_limit(self) -> int: ...

    @property
    def caller(self) -> Caller: ...

    @property
    def account(self) -> int:
        """The caller's Unix uid."""

    def progress(self, text: str) -> None: ...

    def check_interrupted(self) -> None:
        """Call this between the steps of a long change. It raises after a freeze or a withdrawal."""

    def offer(self, *offers: Offer) -> None:
        """Offer calls that could come next, however this one ends. Each goes to the same target."""

    async def terminal(self) -> Terminal:
        """The operator's terminal, for an `interactive` tool. From here on the call has no deadline."""

    async def disclose(self, lines: list[str]) -> None:
        """Show the calling operator a text that is neither masked nor logged."""

    async def lines(self, source: AsyncGenerator[list[str], None], *, follow: bool) -> Output:
        """The end of a log as a result. An operator who follows it sees each line as it comes."""

    async def offered_tools(self) -> list[ToolInfo]: ...

    async def find_problems(self, about: str) -> dict[str, Any]:
        """What find_problems says about an object of this call's target."""


@dataclass(frozen=True)
class ScopeCheck:
    """`check` raises a Refusal. `names` says whether another workspace's keys name the call's object.

    Both may block on local files.
    """

    keys: tuple[str, ...]
    check: Callable[[Any, Any], object]
    names: Callable[[Workspace, Any, Any], bool] = lambda workspace, target, args: False


@dataclass(frozen=True, kw_only=True)
class Tool:
    name: str
    description: str
    domain: str
    risk: Risk
    arguments: type[Args]
    target: type[Target]
    run: Callable[[Any, Any], Awaitable[Result]]
    preview: Callable[[Any, Any], Awaitable[Preview]] | None
    noun: str
    subject: str | None
    scope: Sequence[ScopeCheck]
    risk_of: Callable[[Any], Risk | None] | None
    examples: Sequence[dict[str, Any]]
    keywords: str
    program: str | None
    agent_asks: bool
    platforms: Sequence[str]
    needs_root: bool
    operators_only: bool
    interactive: bool
    cancellable: bool
    equivalent_tools: Callable[[Any], Iterable[str]] | None
    makes_calls: bool = False
    opens_at_once: bool = False
    must_ask: str = ""  # if set, an agent's call always needs approval, for this reason
    # Set where it sends a program's own request, to whatever that request does beyond what the arguments say.
    relayed: str | None = None

    @property
    def scope_keys(self) -> list[str]:
        own = [key for check in self.scope for key in check.keys]
        return list(dict.fromkeys([*self.target.scope_keys, *(["allowed_commands"] if self.program else []), *own]))


def _read_only(preview: Callable[[T, A], Awaitable[Preview[P]]]) -> Callable[[T, A], Awaitable[Preview[P]]]:
    """A preview is also made while a change runs: for a plan's next step, or for the next of several hosts."""

    async def read_only_preview(target: T, args: A) -> Preview:
        with allowing_writes(False):
            return await preview(target, args)

    return read_only_preview


def tool(
    domain: str,
    risk: Risk,
    *,
    noun: str,
    examples: Sequence[dict[str, Any]],
    keywords: str,
    subject: str | None = None,
    scope: Sequence[ScopeCheck] = (),
    preview: Callable[[T, A], Awaitable[Preview[P]]] | None = None,
    risk_of: Callable[[A], Risk | None] | None = None,
    program: str | None = None,
    agent_asks: bool = False,
    platforms: Sequence[str] = ("linux", "darwin"),
    needs_root: bool = False,
    operators_only: bool = False,
    interactive: bool = False,
    cancellable: bool = False,
    equivalent_tools: Callable[[A], Iterable[str]] | None = None,
    makes_calls: bool = False,
    opens_at_once: bool = False,
) -> Callable[[Callable[[Call[T, P], A], Awaitable[Result]]], Tool]:
    """Declare a tool. Its name and description are the function's; its target and arguments, the annotations'.

    `noun` is what it acts on, and `subject` the argument that names the one. `keywords` are the words of the
    tasks that it helps with. `program` is the one it runs or stands for, for `allowed_commands`.
    `agent_asks` makes agents wait for approval even of a read. An `interactive` tool takes over the terminal, and so
    is for operators only. A change is `cancellable` if stopping it at any await leaves things in a known state.
    `equivalent_tools` names the specific tools whose job a generic one is doing, and whose limits it inherits.
    A tool that `makes_calls` does so on a connection of its own, where a branch's limits would not hold.
    An interactive tool `opens_at_once` if a key on its row may stand for the `y`, as opening it changes nothing yet.
    """

    def declare(run: Callable[[Call[T, P], A], Awaitable[Result]]) -> Tool:
        if risk.changes and (preview is None or subject is None):
            raise TypeError(f"{run.__name__} changes things, so it needs a preview and a subject")
        call, arguments, *_ = get_type_hints(run).values()
        paragraphs = inspect.cleandoc(run.__doc__ or "").split("\n\n")
        return Tool(
            name=run.__name__,
            description="\n".join(" ".join(paragraph.split()) for paragraph in paragraphs),
            domain=domain,
            risk=risk,
            arguments=arguments,
            target=get_args(call)[0],
            run=run,
            preview=_read_only(preview) if preview else None,
            noun=noun,
            subject=subject,
            scope=scope,
            risk_of=risk_of,
            examples=examples,
            keywords=keywords,
            program=program,
            agent_asks=agent_asks,
            platforms=platforms,
            needs_root=needs_root,
            operators_only=operators_only or interactive,
            interactive=interactive,
            cancellable=cancellable or not risk.changes,
            equivalent_tools=equivalent_tools,
            makes_calls=makes_calls,
            opens_at_once=opens_at_once and interactive,
        )

    return declare
