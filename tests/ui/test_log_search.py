"""Finding in a log, and reading several logs as one."""

from cockpit.ui.merged_log import MergedLog, labels_of
from cockpit.ui.row_requests import Subject
from cockpit.ui.widgets.pager import Pager
from tests.support.screen import seat_at
from tests.support.waiting import until


async def test_a_search_keeps_the_stack_trace_adds_context_and_steps_through_the_matches(staged, stage):
    lines = [f"request {number}." for number in range(300)]
    lines[100:101] = ["ERROR first", "\tat Orders.save(Orders.java:41)"]
    lines[200:201] = ["ERROR second"]
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("l")
        stage.log.put_nowait(lines)
        await seat.shows("request 299.")
        await seat.type("/error\r")
        await seat.shows("ERROR first", "Orders.java:41", "ERROR second", "3 lines", "n next", "x context")
        await seat.press("x")
        await seat.shows("request 97.", "request 103.", "--", "request 202.", "±3 lines")
        assert "request 96." not in seat.text()
        for key, sights in [
            ("N", ["match 2 of 2", "ERROR second", "request 208."]),
            ("N", ["match 1 of 2", "ERROR first", "request 108."]),
            ("n", ["match 2 of 2"]),
            ("n", ["match 1 of 2"]),
            ("x", ["3 lines", "following"]),
        ]:
            await seat.press(key)
            await seat.shows(*sights)
        stage.log.put_nowait(["ERROR third"])
        stage.log.put_nowait(["  and its second line", "request 300."])
        await seat.shows("and its second line", "5 lines")
        await seat.type("/absent\rn")
        await seat.shows("No line matches /absent")


async def test_a_long_log_is_filtered_between_keys_and_loses_no_line_meanwhile(staged, stage, monkeypatch):
    monkeypatch.setattr("cockpit.ui.widgets.pager._FILTER_SECONDS", 0)  # one slice at a time
    lines = [line for number in range(1000) for line in (f"ERROR {number}", "  at save", "fine")]
    errors = [line for line in lines if line != "fine"]
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("l")
        stage.log.put_nowait(lines)
        await seat.press("w")
        await seat.shows("3,000 lines", "← → scroll")
        pager = seat.app.screen.pager
        pager.filter("fine")
        pager.filter("error")
        pager.extend(["ERROR late", "  at last"])
        assert pager.filtering
        await seat.shows("/error · 2,002 lines", "at last")
        assert list(pager.shown) == [*errors, "ERROR late", "  at last"]
        pager.filter("!late|fine")
        assert pager.filtering
        assert list(pager.shown) == errors  # as a key that copies or saves them would ask


async def test_marked_rows_share_one_log_and_each_is_a_call_that_ends_with_it(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("space", "G", "space", "l")
        await seat.shows("Logs: b, d", "No lines yet")
        stage.log.put_nowait(None)
        await seat.shows("Ended: ")
        stage.log.put_nowait(["creak"])
        await seat.shows("] creak", "1 line · following")
        assert ("Ended: b." in seat.text(), "[d] creak" in seat.text()) in ((True, True), (False, False))
        await seat.press("escape")
        await until(lambda: not staged.service.gate.queue.busy)


def test_a_past_that_arrives_late_is_sorted_in_by_time_whatever_its_zone():
    pager = Pager(following=True)
    merged = MergedLog(pager, keeps_times=False)
    merged.add("a", ["2026-01-31T03:00:01.000000001Z one", "2026-01-31T03:00:03Z three", "  goes on"])
    merged.flush()
    merged.add("b", ["2026-01-31T04:00:02+0100 two", "2026-01-31T04:00:04+01:00 four"])
    merged.flush()
    assert list(pager.lines) == ["[a] one", "[b] two", "[a] three", "[a]   goes on", "[b] four"]


def test_rows_of_one_name_are_told_apart_by_their_places():
    units = [Subject("nginx.service", {"workspace": "w", "host": host}, None) for host in ("web-1", "web-2")]
    assert labels_of(units) == ["web-1/nginx.service", "web-2/nginx.service"]
    pods = [Subject(f"api-67467b57-{end}", {"namespace": "shop"}, None) for end in ("hzg47", "hnwsk")]
    assert labels_of(pods) == ["hzg47", "hnwsk"]
    assert labels_of([Subject("web", {"workspace": name}, None) for name in "ab"]) == ["web#1", "web#2"]
