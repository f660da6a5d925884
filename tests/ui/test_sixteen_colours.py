"""With the terminal's own colours, whose background may be dark or light."""

import re

from tests.support.command import PROGRAM
from tests.support.screen import seat_at


async def test_a_fields_cursor_is_the_terminals_own_colours_reversed(staged):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.type(":theme 16-colour\r/b")
        await seat.shows("/b", "enter keep")
        (cursor,) = (each.style for each in seat.app.focused.render_line(0) if each.style.reverse)
        assert (cursor.color.is_default, cursor.bgcolor.is_default) == (True, True)


def test_no_color_sets_no_colour_not_even_black(cockpit, tmux):
    tmux.open([PROGRAM, "--view", "top"], cockpit.environment(NO_COLOR="1"))
    tmux.shows("Processes (")
    styles = re.findall(r"\x1b\[([\d;]*)m", tmux._tmux("capture-pane", "-p", "-e"))
    codes = {code for style in styles for code in style.split(";")}
    assert "7" in codes and codes <= {"0", "1", "2", "3", "4", "7", "39", "49"}  # the tab is reversed
