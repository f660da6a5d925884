"""Hooks on an agent's own shell and file tools. Their time is mostly imports, so they make next to none."""
