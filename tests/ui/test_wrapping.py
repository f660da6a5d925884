"""Long lines in the viewer."""

from cockpit.ui.dialogs.viewer import Viewer
from tests.support.screen import seat_at


async def test_a_wrapped_line_of_an_outline_keeps_its_indent(start):
    async with seat_at(await start()) as seat:
        await seat.app.push_screen(Viewer("Describe", f"events:\n  - {'word ' * 14}overflow\nphase: Running"))
        await seat.shows("│   - word word", "│     overflow", "│ phase: Running")


async def test_a_wrapped_fact_stays_clear_of_its_label(start):
    async with seat_at(await start()) as seat:
        await seat.app.push_screen(Viewer("Call", f"Asked by  {'word ' * 13}overflow"))
        await seat.shows("│ Asked by  word", "│           overflow")
