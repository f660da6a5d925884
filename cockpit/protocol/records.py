"""What the service tells its clients about calls and tools. These shapes are public JSON: only add to them."""

import re
from enum import StrEnum
from typing import Any, Literal

from msgspec import Struct, field

from cockpit.protocol.plans import Check, PlanStep, Wait
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import Offer
from cockpit.util.text import pluralize


class Risk(StrEnum):
    READ = "read"
    WRITE = "write"
    DESTRUCTIVE = "destructive"
    IRREVERSIBLE = "irreversible"

    @property
    def level(self) -> int:
        return list(Risk).index(self)

    @property
    def changes(self) -> bool:
        return self is not Risk.READ

    @property
    def typed(self) -> bool:
        """Whether an operator must type the target's name to confirm a call of this risk."""
        return self in (Risk.DESTRUCTIVE, Risk.IRREVERSIBLE)

    def raised_to(self, other: "Risk | None") -> "Risk":
        return other if other is not None and other.level > self.level else self


class Status(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    OK = "ok"
    PARTIAL = "partial"
    FAILED = "failed"
    UNKNOWN = "unknown"
    REFUSED = "refused"
    REJECTED = "rejected"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"
    PREVIEWED = "previewed"

    @property
    def final(self) -> bool:
        return self not in (Status.PENDING, Status.RUNNING)

    @property
    def turned_down(self) -> bool:
        return self in (Status.REFUSED, Status.REJECTED)


Verdict = Literal["allow", "ask", "deny"]
SCRIPT = "script"  # the name of a caller that has no terminal and gives no name


class Caller(Struct, frozen=True, omit_defaults=True):
    kind: Literal["operator", "agent"]
    name: str
    account: str | None = None  # on a shared service, the Unix account that an agent runs as
    via: str | None = None  # for an operator who was not at a terminal, such as "Slack U0123ABCDEF"

    @property
    def label(self) -> str:
        return f"{self.name} via {self.via}" if self.via else self.name

    @property
    def is_operator(self) -> bool:
        return self.kind == "operator"

    @property
    def is_named_agent(self) -> bool:
        return not self.is_operator and self.name != SCRIPT


class Problem(Struct, frozen=True):
    code: str
    text: str


class ShownPreview(Struct, frozen=True, omit_defaults=True):
    """`text` is the whole preview; the other fields are its parts, for laying out."""

    text: str
    summary: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    command: str = ""
    incomplete: bool = False
    diff: str = ""


class Step(Struct, frozen=True, kw_only=True):
    """One step of a plan, as its approver sees it. The `tool` of a step that calls none is `wait` or `manual`."""

    number: int
    tool: str
    args: dict[str, Any]
    reason: str | None = None
    workspace: str | None = None
    target_text: str
    risk: Risk
    preview: ShownPreview | None = None
    confirm: str | None = None
    protected_by: str | None = None
    struck: bool = False
    id: str | None = None  # the id of the step's own call, once it has begun
    status: Status | None = None
    check: Check | None = None
    wait: Wait | None = None
    manual: str | None = None
    timeout: float | None = None
    asks_again: str | None = None  # why the plan's approval does not cover it
    outcome: str | None = None  # what it saw, or why it failed
    skipped: bool = False  # when the plan was resumed
    # These let a resumed plan reach the same target.
    target_args: dict[str, str] = field(default_factory=dict)
    target_details: dict[str, str] = field(default_factory=dict)
    replayable: bool = True  # false if an argument was masked or cut

    @property
    def state(self) -> str:
        return "struck out" if self.struck else "skipped" if self.skipped else str(self.status or "not run")

    @property
    def to_run(self) -> bool:
        return not (self.struck or self.skipped or self.status is Status.OK)

    @property
    def in_doubt(self) -> bool:
        """Whether running it again could make a change twice."""
        return self.to_run and self.risk.changes and self.status in (Status.RUNNING, Status.UNKNOWN, Status.PARTIAL)

    @property
    def typed_singly(self) -> bool:
        """Whether its own name is typed when the plan is approved."""
        return self.to_run and self.risk is Risk.IRREVERSIBLE and not self.asks_again

    @property
    def written(self) -> PlanStep:
        tool = None if self.wait or self.manual else self.tool
        return PlanStep(
            tool=tool, args=self.args, check=self.check, wait=self.wait, manual=self.manual, timeout=self.timeout
        )


QuestionKind = Literal["confirm", "one_of", "several_of", "text"]


class Answer(Struct, frozen=True):
    chosen: list[int] = field(default_factory=list)  # options, counted from 1
    text: str = ""  # or "other"


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    question: str
    kind: QuestionKind | None = None  # one_of where there are options, else confirm
    options: list[str] = field(default_factory=list)

    @property
    def labels(self) -> list[str]:
        """What to type for each option: letters where a number could be taken for an option itself."""
        numeric = any(option.strip().isdecimal() for option in self.options)
        return list("yn" if self.kind == "confirm" else "abcdefghi" if numeric else "123456789")[: len(self.options)]

    def read(self, typed: str) -> Answer:
        """Parse what was typed: labels, or an option written out. Anything else is the answer "other"."""
        text, words = typed.strip(), typed.lower().replace(",", " ").split()
        if words and set(words) <= set(self.labels):
            return Answer(sorted({self.labels.index(word) + 1 for word in words}))
        return Answer([self.options.index(text) + 1]) if text in self.options else Answer(text=text)


class Note(Struct, frozen=True):
    """From an operator to an agent."""

    by: str
    at: str
    text: str


class Edited(Struct, frozen=True):
    by: str
    asked: dict[str, Any]  # the arguments as the caller gave them


class Evidence(Struct, frozen=True, omit_defaults=True):
    """One of the things that led an agent to a call."""

    kind: Literal["problem", "finding", "read"]
    call: str  # the id of the call that holds the whole of it
    at: str
    text: str
    problem: str | None = None  # its id within that call's result
    problem_kind: str | None = None


class Rejection(Struct, frozen=True, kw_only=True):
    """An earlier call for the same change, which an operator rejected."""

    call: str
    tool: str
    by: str
    at: str
    reason: str
    partly: bool  # the two calls have only some of their effects in common


class TemporaryChange(Struct, frozen=True, kw_only=True):
    """A change that someone should put back, or that its owner will."""

    what: str
    put_back: Offer | None
    source: str  # what reads its object, given these arguments
    args: dict[str, Any]
    fields: dict[str, tuple[str, str]]  # digests of each one's value, before and after


class Record(Struct, frozen=True, kw_only=True):
    """One call, with its secrets masked."""

    version: int = 1
    id: str
    tool: str
    args: dict[str, Any]
    caller: Caller
    run: str
    reason: str | None = None
    workspace: str | None = None
    target: dict[str, str] | None = None
    risk: Risk | None = None
    status: Status
    rule: str | None = None
    preview: ShownPreview | None = None
    confirm: str | None = None
    decided_by: Caller | None = None
    result: Any = None
    error: Problem | None = None
    truncated: bool = False
    args_cut: bool = False  # the arguments were too long to keep whole
    requested_at: str
    expires_at: str | None = None
    decided_at: str | None = None
    duration_ms: float | None = None
    progress: str | None = None
    protected_by: str | None = None
    replayed: bool = False  # this repeats an earlier call, and was given that call's outcome
    offers: list[Offer] = field(default_factory=list)  # what could come next
    undo: Offer | None = None
    temporary: list[TemporaryChange] = field(default_factory=list)  # what it makes, from when it starts to run
    settled: str | None = None  # how the changed object ended up
    setback: bool = False  # the object ended up in a bad state, though the call succeeded
    barred: list[str] = field(default_factory=list)  # under two_person, the accounts that may not approve it
    confirmed_at: str | None = None  # under two_person, when the operator who asked confirmed it
    run_by_agent: bool = False  # one of the agent's own tools, which a hook reported: Cockpit does not run it
    steps: list[Step] = field(default_factory=list)  # a plan's
    questions: list[Question] = field(default_factory=list)
    part_of: str | None = None  # the plan or the schedule that made this call
    step: int | None = None  # its number in that plan
    asks_again: str | None = None  # why that plan's approval does not cover it
    resumable: bool = False  # a plan that has begun, and has been neither resumed nor discarded
    branch: str | None = None  # the child run that it belongs to
    grant: str | None = None  # the grant that let it run without approval
    edited: Edited | None = None
    effects: list[str] = field(default_factory=list)  # a digest of each thing that it would do
    evidence: list[Evidence] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    duplicate_of: str | None = None  # the call for the same change, whose decision it shares
    notes: list[Note] = field(default_factory=list)  # only in a reply to the agent

    @property
    def target_text(self) -> str:
        return self.target["text"] if self.target else ""

    @property
    def changes(self) -> bool:
        return self.risk is not None and self.risk.changes

    @property
    def next_step(self) -> Step | None:
        return next((step for step in self.steps if step.to_run), None)

    @property
    def stopped(self) -> bool:
        """Whether it is a plan that can be resumed now."""
        return self.resumable and self.status.final and self.next_step is not None

    @property
    def abandoned(self) -> bool:
        """Whether it was only a look at a preview."""
        return self.status is Status.PREVIEWED or (self.status is Status.WITHDRAWN and self.caller.is_operator)

    @property
    def cancelled(self) -> bool:
        return self.status is Status.FAILED and self.error is not None and self.error.code == ErrorCode.CANCELLED


def confirmation(records: list[Record]) -> str | None:
    """The text that approves these calls together, or None where `y` will do."""
    if len(records) == 1:
        return records[0].confirm
    if not any(record.confirm or (record.risk and record.risk.typed) for record in records):
        return None
    protector = next((f"{record.protected_by}/" for record in records if record.protected_by), "")
    return protector + pluralize(len(records), (records[0].target or {}).get("kind", "target"))


def names_it(answer: str, call: Record | Step) -> bool:
    """Whether the typed text is the name to type, or that name with the folder or suffix that the summary shows."""
    answer, protector = answer.strip(), f"{call.protected_by}/" if call.protected_by else ""
    if not call.confirm or not call.preview or answer == call.confirm or not answer.startswith(protector):
        return answer == call.confirm
    name, typed = call.confirm.removeprefix(protector), answer.removeprefix(protector)
    return bool(
        typed in call.preview.summary
        and re.fullmatch(rf"(/.*/|\S*/)?{re.escape(name)}(\.\w+)?", typed)
        and re.search(rf"(?<!\S){re.escape(typed)}[.,:]?(?!\S)", call.preview.summary)
    )


def plan_confirmation(steps: list[Step]) -> str | None:
    """The text that approves a plan's remaining steps. Each irreversible one also needs its own name typed.

    A plan that makes one change is confirmed as that change would be.
    """
    kept = [step for step in steps if step.to_run]
    if len(changes := [step for step in kept if step.risk.changes and not step.asks_again]) == 1:
        return changes[0].confirm
    if not any(step.confirm for step in kept):
        return None
    return next((f"{step.protected_by}/" for step in kept if step.protected_by), "") + pluralize(len(kept), "step")


def grant_confirmation(record: Record, pattern: str | None) -> str | None:
    """The text that confirms a grant. For destructive calls, it spells out everything that the grant covers."""
    return record.confirm and (pattern or record.confirm)


class ToolInfo(Struct, frozen=True, kw_only=True):
    """One tool, as it stands for one caller."""

    name: str
    domain: str
    description: str
    risk: Risk
    platforms: list[str]
    needs_root: bool
    available: bool
    unavailable_reason: str | None
    decision: Verdict
    rule: str
    input_schema: dict[str, Any]
    examples: list[dict[str, Any]]
    scope_keys: list[str]
    keywords: str
    choices: dict[str, str]
    interactive: bool = False  # it takes over the terminal
    opens_at_once: bool = False  # on a row, its key stands for the `y` unless the preview needs reading
    multiline: list[str] = field(default_factory=list)  # the arguments that a form gives an editor of several lines

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @property
    def offered(self) -> bool:
        return self.available and self.decision != "deny"


class Event(Struct, frozen=True):
    """One link of the log's chain."""

    seq: int
    at: str
    kind: str
    body: dict[str, Any]
    hash: str


class Verification(Struct, frozen=True):
    ok: bool
    events: int
    head: str
    problem: str | None = None
    first: int = 1  # the event at which the check began


class Finding(Struct, frozen=True):
    """One line of `cockpit doctor`."""

    subject: str
    state: Literal["ok", "note", "failed"]
    text: str
    workspace: str | None = None
