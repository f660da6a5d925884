"""A drill on real files and processes in a temporary folder."""
