"""The catalogue as it stands for one caller: what can run here, and what the gate would say."""

from collections.abc import Iterable, Iterator

from cockpit.config.model import Config, Workspace
from cockpit.framework.arguments import input_schema, parameters
from cockpit.framework.catalogue import Catalogue
from cockpit.framework.supervisor import SupervisorTarget
from cockpit.framework.target import CockpitTarget, Target
from cockpit.framework.tool import Tool
from cockpit.gate import approval_rules, policy
from cockpit.gate.admission import governing_workspaces, require_available, require_tool_fits, workspaces_for
from cockpit.gate.approval_rules import Decision
from cockpit.gate.requester import Requester
from cockpit.protocol.records import ToolInfo
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, Refusal


class _Targets:
    """Caches the targets of each type, because finding them reads files and many tools share a type."""

    def __init__(self, requester: Requester) -> None:
        self._environment = requester.environment
        self._found: dict[tuple[type[Target], str], list[Target] | CockpitError] = {}

    def __call__(self, tool: Tool, workspace: Workspace) -> list[Target]:
        if (key := (tool.target, workspace.name)) not in self._found:
            try:
                self._found[key] = tool.target.each(workspace, self._environment)
            except CockpitError as error:
                self._found[key] = error
        if isinstance(found := self._found[key], CockpitError):
            raise found.with_traceback(None)
        return found

    def unavailable(self, tool: Tool, workspace: Workspace) -> str | None:
        """Returns why the tool can run on none of the workspace's targets, or None if it can run on one."""
        try:
            targets = self(tool, workspace)
        except CockpitError as error:
            return error.text
        reasons = []
        for target in targets:
            try:
                require_available(tool, target)
            except CockpitError as error:
                reasons.append(error.text)
            else:
                return None
        return reasons[0]


def list_tools(
    catalogue: Catalogue, config: Config, requester: Requester, workspace: str | None, *, frozen: bool
) -> list[ToolInfo]:
    return [describe(*each) for each in _judged(catalogue, config, requester, workspace, frozen)]


def offered_names(tools: Iterable[Tool], config: Config, requester: Requester, workspace: str | None) -> set[str]:
    """Those that can run here and are not denied. This builds no schemas, which take most of a listing's time."""
    judged = _judged(tools, config, requester, workspace, frozen=False)
    return {tool.name for tool, decision, unavailable in judged if not unavailable and decision.verdict != "deny"}


def _judged(
    tools: Iterable[Tool], config: Config, requester: Requester, workspace: str | None, frozen: bool
) -> Iterator[tuple[Tool, Decision, str | None]]:
    """Each tool, what the gate would say, and why it cannot run here, if it cannot."""
    targets_in = _Targets(requester)
    rights = config.rights(requester.account)
    seen = [each for each in config.workspaces.values() if rights.may_see(each.name)]
    for tool in tools:
        workspaces = seen
        try:
            policy.require_offered(config, requester.caller, tool)
            anywhere = tool.target in (CockpitTarget, SupervisorTarget)
            workspaces = [Workspace()] if anywhere else workspaces_for(config, requester, workspace)
            usable = [each for each in workspaces if targets_in.unavailable(tool, each) is None]
            targets = [target for each in usable for target in targets_in(tool, each)]
            governing = [governing_workspaces(config, tool, each) for each in targets]
            # If the tool can run nowhere, still say what each workspace would decide.
            governing = governing or [[each] for each in workspaces]
            decisions = [_decision(config, requester, tool, each) for each in governing]
            verdict, rule = min(decisions, key=lambda each: ("allow", "ask", "deny").index(each.verdict))
        except Refusal as refusal:
            if refusal.code == ErrorCode.UNKNOWN_WORKSPACE:
                raise
            verdict, rule = "deny", refusal.text
        if frozen and tool.risk.changes and verdict != "deny" and not requester.caller.is_operator:
            rule += "; refused for now, under the freeze"
        reasons = [targets_in.unavailable(tool, each) for each in workspaces]
        yield tool, Decision(verdict, rule), reasons[0] if reasons and all(reasons) else None


def describe(tool: Tool, decision: Decision, unavailable_reason: str | None) -> ToolInfo:
    return ToolInfo(
        name=tool.name,
        domain=tool.domain,
        description=tool.description,
        risk=tool.risk,
        platforms=list(tool.platforms),
        needs_root=tool.needs_root,
        available=unavailable_reason is None,
        unavailable_reason=unavailable_reason,
        decision=decision.verdict,
        rule=decision.rule,
        input_schema=input_schema(tool.arguments),
        examples=list(tool.examples),
        scope_keys=tool.scope_keys,
        keywords=tool.keywords,
        interactive=tool.interactive,
        opens_at_once=tool.opens_at_once,
        multiline=[name for name, each in parameters(tool.arguments).items() if each.extra.get("multiline")],
        choices={
            name: source for name, each in parameters(tool.arguments).items() if (source := each.extra.get("choices"))
        },
    )


def _decision(config: Config, requester: Requester, tool: Tool, governing: list[Workspace]) -> Decision:
    try:
        require_tool_fits(tool, governing[0])
        policy.require_not_just_viewing(config, requester.account, tool, tool.risk, governing[0].name)
    except Refusal as refusal:
        return Decision("deny", refusal.text)
    locked = [f"workspace {each.name}" for each in governing if each.read_only]
    if requester.read_only:
        locked.append("this screen")
    if tool.risk.changes and locked:
        return Decision("deny", f"{locked[0]} is read-only")
    paired = next((each.name for each in governing if each.two_person), None)
    if paired and approval_rules.needs_two_people(tool, tool.risk):
        return approval_rules.second_person(tool.risk, paired)
    if tool.target is SupervisorTarget and tool.must_ask:
        return Decision("ask", tool.must_ask)
    protector = next((each.name for each in governing if each.protected), None)
    return approval_rules.decide(config, requester.caller, tool, tool.risk, protector)
