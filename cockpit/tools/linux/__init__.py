"""Tools on a host."""
