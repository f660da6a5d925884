"""Connections to what Cockpit operates. An SDK is imported on first use, off the event loop."""
