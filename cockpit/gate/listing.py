"""The catalogue as it stands for one caller: what can run here, and what the gate would say."""

from cockpit.catalogue.arguments import input_schema, parameters
from cockpit.catalogue.registry import Catalogue
from cockpit.catalogue.target import Nowhere
from cockpit.catalogue.tool import Tool
from cockpit.config.model import Config, Workspace
from cockpit.errors import CockpitError, Refusal
from cockpit.gate import policy
from cockpit.gate.admission import require_available, require_tool_fits, workspaces_for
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
            decisions = [_decision(config, requester, tool, each) for each in usable or workspaces]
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


def _decision(config: Config, requester: Requester, tool: Tool, workspace: Workspace) -> Decision:
    try:
        require_tool_fits(tool, workspace)
    except Refusal as refusal:
        return Decision("deny", refusal.text)
    if tool.risk.changes and (workspace.read_only or requester.read_only):
        return Decision(
            "deny", f"workspace {workspace.name} is read-only" if workspace.read_only else "this screen is read-only"
        )
    return policy.decide(config, requester.caller, tool, tool.risk, workspace.name if workspace.protected else None)
