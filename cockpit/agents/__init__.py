"""How AI agents attach."""
