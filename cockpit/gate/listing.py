"""The catalogue as it stands for one caller: what can run here, and what the gate would say."""

from cockpit.catalogue.arguments import input_schema, parameters
from cockpit.catalogue.registry import Catalogue
from cockpit.catalogue.target import Nowhere
from cockpit.catalogue.tool import Tool
from cockpit.config.model import Config, Workspace
from cockpit.errors import CockpitError, Refusal
from cockpit.gate import policy
from cockpit.gate.admission import guardians, require_available, require_tool_fits, workspaces_for
from cockpit.gate.policy import Decision
from cockpit.gate.requester import Requester
from cockpit.records import ToolInfo


def list_tools(
    catalogue: Catalogue, config: Config, requester: Requester, workspace: str | None, *, frozen: bool
) -> list[ToolInfo]:
    listed = []
    for tool in catalogue:
        workspaces = list(config.workspaces.values())
        try:
            policy.require_offered(config, requester.caller, tool)
            workspaces = [Workspace()] if tool.target is Nowhere else workspaces_for(config, requester, workspace)
            usable = [each for each in workspaces if _unavailable(tool, each, requester) is None]
            targets = [target for each in usable for target in tool.target.each(each, requester.environment)]
            # Where it cannot run, still say what its own workspace would decide.
            guarded = [guardians(config, tool, each) for each in targets] or [[each] for each in workspaces]
            decisions = [_decision(config, requester, tool, each) for each in guarded]
            verdict, rule = min(decisions, key=lambda each: ("allow", "ask", "deny").index(each.verdict))
        except Refusal as refusal:
            if refusal.code == "unknown_workspace":
                raise
            verdict, rule = "deny", refusal.text
        if frozen and tool.risk.changes and verdict != "deny" and not requester.caller.is_operator:
            rule += "; refused for now, under the freeze"
        reasons = [_unavailable(tool, each, requester) for each in workspaces]
        listed.append(describe(tool, Decision(verdict, rule), reasons[0] if reasons and all(reasons) else None))
    return listed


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
        choices={
            name: source for name, each in parameters(tool.arguments).items() if (source := each.extra.get("choices"))
        },
    )


def _unavailable(tool: Tool, workspace: Workspace, requester: Requester) -> str | None:
    try:
        require_available(tool, tool.target.each(workspace, requester.environment)[0])
    except CockpitError as error:
        return error.text
    return None


def _decision(config: Config, requester: Requester, tool: Tool, guarding: list[Workspace]) -> Decision:
    try:
        require_tool_fits(tool, guarding[0])
    except Refusal as refusal:
        return Decision("deny", refusal.text)
    locked = [f"workspace {each.name}" for each in guarding if each.read_only] + ["this screen"] * requester.read_only
    if tool.risk.changes and locked:
        return Decision("deny", f"{locked[0]} is read-only")
    protector = next((each.name for each in guarding if each.protected), None)
    return policy.decide(config, requester.caller, tool, tool.risk, protector)
