"""Cockpit. Its public interfaces are the command, the config, the JSON records and MCP; no module is."""

__version__ = "0.2.0"
