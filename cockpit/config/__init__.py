"""Where Cockpit's files live, and what the config says."""
