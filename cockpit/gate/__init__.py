"""The only place that runs a tool."""
