"""A drill on real files and processes in a temporary folder."""

AGENT = "scripted-agent"
