"""Loading the config, with the checks on it that need the catalogue."""

from functools import cache

from cockpit import tools
from cockpit.catalogue.registry import Catalogue, declared_in, selects
from cockpit.catalogue.tool import Tool
from cockpit.config.home import Home
from cockpit.config.load import load_config
from cockpit.config.model import Agent, Config
from cockpit.config.toml_file import Mistake, in_file
from cockpit.errors import CockpitError, suggestion
from cockpit.gate.own_tools import own_tools, packaged_tools, starter_tools
from cockpit.gate.policy import ALWAYS_OFFERED
from cockpit.inventory.personal import check_personal
from cockpit.targets.fan_out import fanned

_NEVER_DENIED = (*ALWAYS_OFFERED, "cockpit_wait", "cockpit_withdraw")


@cache
def shipped_catalogue() -> Catalogue:
    return Catalogue(map(fanned, [*declared_in(tools, Tool), *starter_tools()]))


def load_checked(home: Home, catalogue: Catalogue) -> Config:
    """With the user's own tools, which must be sound too."""
    for problem in packaged_tools()[1]:
        raise CockpitError("bad_config", problem)
    return load_against(home, catalogue.joined(own_tools(home, catalogue)))


def load_against(home: Home, catalogue: Catalogue) -> Config:
    config = load_config(home)
    try:
        for workspace in config.workspaces.values():
            for domain in workspace.domains or ():
                if domain not in catalogue.domains:
                    cure = suggestion(domain, catalogue.domains) or f" They are: {', '.join(catalogue.domains)}."
                    raise Mistake(f"workspaces.{workspace.name}.domains holds {domain!r}, which is no domain.{cure}")
        for name, agent in (config.agents or {}).items():
            _check_agent(f"agents.{name}", agent, catalogue)
        for name, hook in config.policy_hooks.items():
            if idle := [entry for entry in hook.tools or () if not _may_select(entry, catalogue)]:
                cure = suggestion(idle[0], (tool.name for tool in catalogue))
                raise Mistake(f"policy_hooks.{name}.tools holds {idle[0]!r}, which matches no tool.{cure}")
        check_personal(config, catalogue)
    except Mistake as mistake:
        raise in_file(home.config_file, mistake) from None
    return config


def _check_agent(where: str, agent: Agent, catalogue: Catalogue) -> None:
    names = [tool.name for tool in catalogue]
    for entry in agent.deny:
        if entry in _NEVER_DENIED:
            raise Mistake(f"{where}.deny holds {entry!r}, which is always offered. Remove it.")
        if entry in (agent.allow or ()):
            raise Mistake(f"{where} has {entry!r} in both allow and deny. Remove one.")
    for key in ("allow", "deny", "require_approval"):
        for entry in getattr(agent, key) or ():
            if not any(selects(entry, tool) for tool in catalogue):
                known = [*names, *(f"domain:{domain}" for domain in catalogue.domains)]
                cure = suggestion(entry, known) or " List them with `cockpit tools`."
                raise Mistake(f"{where}.{key} holds {entry!r}, which matches no tool.{cure}")
    for entry in agent.auto_approve:
        if (tool := catalogue.get(entry)) is None:
            raise Mistake(f"{where}.auto_approve holds {entry!r}; it takes exact tool names.{suggestion(entry, names)}")
        if tool.risk.typed:
            raise Mistake(
                f"{where}.auto_approve holds {entry!r}, but {tool.risk} calls always need approval. Remove it."
            )


def _may_select(entry: str, catalogue: Catalogue) -> bool:
    """Another server's tools are not known until it runs."""
    return entry.startswith("mcp__") or any(selects(entry, tool) for tool in catalogue)
