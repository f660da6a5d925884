"""Writes the pages that come from the code: `make docs`. A test fails when they have drifted."""

from pathlib import Path

from cockpit import display
from cockpit.gate.config_check import shipped_catalogue
from cockpit.gate.listing import describe
from cockpit.gate.policy import Decision
from cockpit.inventory.feeds import all_views
from cockpit.ui.app import CockpitApp
from cockpit.ui.key_reference import key_sections

NOTE = "<!-- Written by `make docs`. Edit the code, not this page. -->"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def tools_page():
    tools = [(tool, describe(tool, Decision("allow", ""), None)) for tool in shipped_catalogue()]
    parts = [
        "# Tools",
        NOTE,
        "Every tool also takes `workspace` and `reason`, and its target: `host`, or `context` and `namespace`.",
        table(["tool", "risk", "does"], [[f"[{t.name}](#{t.name})", t.risk, t.summary] for _, t in tools]),
    ]
    for tool, info in tools:
        shared = ("workspace", "reason", *tool.target.arguments)
        rows = [[f"`{name}`", *rest] for name, *rest in display.argument_rows(info) if name not in shared]
        keys = ", ".join(f"`{key}`" for key in info.scope_keys) or "none"
        program = f" To `allowed_commands` it is `{tool.program}`." if tool.program else ""
        parts += [f"## {tool.name}", info.description, f"Risk: {tool.risk}. Scope keys: {keys}.{program}"]
        parts += [table(["argument", "type", "meaning"], rows)] if rows else []
        parts.append("\n".join(f"    {command}" for command in display.example_commands(info)))
    return "\n\n".join(parts) + "\n"


def keys_page():
    views = all_views().values()
    names = [[view.name, " ".join(f"`:{alias}`" for alias in view.aliases)] for view in views]
    parts = ["# Keys", NOTE, "## Views", table(["view", "also"], names)]
    for name, hints in key_sections(CockpitApp.BINDINGS, {view.name: view.actions for view in views}).items():
        rows = [[" ".join(f"`{key}`" for key in hint.keys.split()), hint.label] for hint in hints]
        parts += [f"## {name}", table(["key", "does"], rows)]
    return "\n\n".join(parts) + "\n"


PAGES = {Path(__file__).with_name("tools.md"): tools_page, Path(__file__).with_name("keys.md"): keys_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
