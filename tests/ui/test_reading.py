"""The log viewer's keys."""

from cockpit.ui.widgets.log_lines import coloured
from tests.support.screen import seat_at

JSON_LINE = '{"ts": 1.50, "level": "error", "msg": "no [b]route\\u001b", "to": {"host": "db"}}'


async def test_json_lines_are_shown_as_written_until_asked_to_be_readable(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("l")
        stage.log.put_nowait([JSON_LINE, '{"broken": }'])
        await seat.shows('{"ts": 1.50, "level": "error"', "J JSON")
        await seat.press("J")
        await seat.shows('1.50 ERROR no [b]route\\x1b to={"host": "db"}', '{"broken": }')


async def test_what_is_shown_is_copied_and_saved_as_text(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("l")
        stage.log.put_nowait(["other", "kept\t\x1b[31mred\x1b[0m \x1b]0;title\x07 token=MARKER"])
        await seat.shows("2 lines")
        await seat.type("/kept\rc")
        await seat.press("ctrl+s")
        await seat.shows("Saved 1 line")
        (saved,) = (staged.home.state_dir / "saved").iterdir()
        assert saved.read_text() == f"{seat.app.clipboard}\n" == "kept\tred \\x1b]0;title\\x07 token=[masked]\n"


def test_a_log_keeps_no_colour_that_could_vanish_on_the_background():
    codes = ["30", "37", "97", "38;5;255", "38;2;20;20;20", "31"]
    text = coloured("".join(f"\x1b[{code}m{code} " for code in codes))
    assert [text.plain[span.start : span.end] for span in text.spans if span.style.color] == ["31 "]


async def test_a_log_opens_beside_the_list_which_keeps_the_keys(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("L")
        stage.log.put_nowait(["creak"])
        await seat.press("j")
        await seat.shows("creak", "› c")
        await seat.press("escape")
        await seat.hides("creak")


async def test_a_log_with_no_lines_says_so_until_one_comes(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("l")
        stage.log.put_nowait([])
        await seat.shows("No lines yet")
        stage.log.put_nowait(["first"])
        await seat.shows("first", "1 line")
        assert "No lines yet" not in seat.text()
