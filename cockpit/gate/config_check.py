"""Loading the config, with the checks on it that need the catalogue."""

from fnmatch import fnmatchcase
from functools import cache

from cockpit.config.home import Home
from cockpit.config.model import Agent, Config
from cockpit.config.toml_file import ConfigError, in_file
from cockpit.domains.registry import load_config, packages, problem_kinds, shipped
from cockpit.framework.catalogue import Catalogue, selects
from cockpit.framework.runbooks.library import Library
from cockpit.framework.scope.names import is_literal
from cockpit.framework.tool import Tool
from cockpit.gate.custom_tools import custom_tools, starter_tools
from cockpit.gate.policy import ALWAYS_OFFERED
from cockpit.gate.preferences_check import check_personal
from cockpit.gate.upstream.tool import DOMAIN
from cockpit.util.error_codes import ErrorCode
from cockpit.util.errors import CockpitError, suggestion

_NEVER_DENIED = (*ALWAYS_OFFERED, "cockpit_wait", "cockpit_withdraw")


@cache
def shipped_catalogue() -> Catalogue:
    from cockpit.domains.hosts.contract import with_fan_out

    return Catalogue(map(with_fan_out, [*shipped(Tool), *starter_tools()]))


def load_checked(home: Home, catalogue: Catalogue) -> Config:
    """Load the config and the custom tools. Raises if either has an error."""
    if problems := packages()[1]:
        raise CockpitError(ErrorCode.BAD_CONFIG, " ".join(problems))
    return load_against(home, catalogue.joined(custom_tools(home, catalogue)))


def runbooks_of(home: Home, catalogue: Catalogue) -> Library:
    """For a command that runs without the service."""
    return Library(home, catalogue.joined(custom_tools(home, catalogue)), problem_kinds())


def load_against(home: Home, catalogue: Catalogue) -> Config:
    config = load_config(home)
    try:
        for workspace in config.workspaces.values():
            for domain in workspace.domains or ():
                if domain not in (*catalogue.domains, DOMAIN):
                    cure = suggestion(domain, catalogue.domains) or f" They are: {', '.join(catalogue.domains)}."
                    raise ConfigError(
                        f"workspaces.{workspace.name}.domains holds {domain!r}, which is no domain.{cure}"
                    )
        for name, agent in (config.agents or {}).items():
            _check_agent(f"agents.{name}", agent, catalogue, config)
        for name, hook in config.policy_hooks.items():
            for entry in hook.tools or ():
                _check_selects(f"policy_hooks.{name}.tools", entry, catalogue, config)
        check_personal(config, catalogue)
    except ConfigError as mistake:
        raise in_file(home.config_file, mistake) from None
    return config


def _check_agent(where: str, agent: Agent, catalogue: Catalogue, config: Config) -> None:
    names = [tool.name for tool in catalogue]
    for entry in agent.deny:
        if entry in _NEVER_DENIED:
            raise ConfigError(f"{where}.deny holds {entry!r}, which is always offered. Remove it.")
        if entry in (agent.allow or ()):
            raise ConfigError(f"{where} has {entry!r} in both allow and deny. Remove one.")
    for key in ("allow", "deny", "require_approval"):
        for entry in getattr(agent, key) or ():
            _check_selects(f"{where}.{key}", entry, catalogue, config)
    for entry in agent.auto_approve:
        if is_literal(entry) and _is_upstream(f"{where}.auto_approve", entry, config) and entry.count("__") > 1:
            continue
        if (tool := catalogue.get(entry)) is None:
            raise ConfigError(
                f"{where}.auto_approve holds {entry!r}; it takes exact tool names.{suggestion(entry, names)}"
            )
        if tool.risk.typed:
            raise ConfigError(
                f"{where}.auto_approve holds {entry!r}, but {tool.risk} calls always need approval. Remove it."
            )


def _check_selects(where: str, entry: str, catalogue: Catalogue, config: Config) -> None:
    if not _is_upstream(where, entry, config) and not any(selects(entry, tool) for tool in catalogue):
        known = [*(tool.name for tool in catalogue), *(f"domain:{domain}" for domain in catalogue.domains)]
        cure = suggestion(entry, known) or " List them with `cockpit tools`."
        raise ConfigError(f"{where} holds {entry!r}, which matches no tool.{cure}")


def _is_upstream(where: str, entry: str, config: Config) -> bool:
    """Which tools a server has is known only while it runs, so only its name is checked."""
    if not entry.startswith("mcp__"):
        return entry in (f"domain:{DOMAIN}", "mcp*", "mcp_*")
    server = entry.removeprefix("mcp__").partition("__")[0]
    if server != "*" and not any(fnmatchcase(name, server) for name in config.mcp_servers):
        cure = suggestion(server, config.mcp_servers) or f" Add [mcp_servers.{server}], or remove it."
        raise ConfigError(f"{where} holds {entry!r}, but there is no MCP server {server!r}.{cure}")
    if is_literal(entry) and not entry.removeprefix(f"mcp__{server}").removeprefix("__"):
        raise ConfigError(f'{where} holds {entry!r}, which matches no tool. For all of them, write "mcp__{server}__*".')
    return True
