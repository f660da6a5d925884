"""The process that holds the config, the connections, the queue and the log."""
