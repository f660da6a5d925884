"""What the shells in pods and in containers share."""

import re

from cockpit.catalogue.terminal import Terminal


def best_shell(terminal: Terminal) -> list[str]:
    """Few images know a terminal beyond the classic ones."""
    kind = terminal.kind if re.fullmatch(r"(xterm|screen|vt\d+|linux|dumb)(-256color)?", terminal.kind) else "xterm"
    return ["sh", "-c", f"export TERM={kind}; command -v bash >/dev/null && exec bash || exec sh"]
