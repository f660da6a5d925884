"""The built-in agent. The service starts it, and it reaches the service only as a client."""
