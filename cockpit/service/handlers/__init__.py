"""The answers to each request. Importing a module here registers its handlers."""

from cockpit.service.handlers import admin, agents, attached, calls, history, terminals, views
from cockpit.service.routing import HANDLERS

__all__ = ["HANDLERS", "admin", "agents", "attached", "calls", "history", "terminals", "views"]
