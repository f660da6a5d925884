"""The approvals pane and the confirmation."""

from cockpit.protocol import wire
from cockpit.ui.dialogs.are_you_sure import AreYouSureDialog
from cockpit.util.errors import AnswerLost
from tests.support.screen import seat_at
from tests.support.waiting import until


async def test_a_request_rings_counts_and_is_approved_only_by_its_name(staged, stage):
    async with seat_at(staged) as seat:
        rung = []
        seat.app.bell = lambda: rung.append(True)
        record = await staged.agent.call("crate_drop", name="b", reason="it leaks")
        await seat.shows("1 waiting", "1 agent", "Crates (3)")
        await seat.press("w")
        await seat.shows("helper", "it leaks", "b on local", "$ handle b", "14m")
        await seat.press("a")
        await seat.confirm("y\r")
        await seat.shows("That is not 'b'")
        assert (stage.ran, rung) == ([], [True])
        await seat.type("b\r")
        await seat.shows("crate_drop: b on local: done", "Nothing is waiting")
        assert (await staged.agent.wait(record)).decided_by.name == "oncall"
        assert stage.ran == ["drop b"]


async def test_a_request_that_arrives_mid_filter_takes_no_keys(staged, stage):
    async with seat_at(staged, (200, 50)) as seat:
        await seat.shows("Crates (3)")
        await seat.type("/")
        await staged.agent.call("crate_paint", name="b")
        await seat.shows("1 waiting", "Approvals (1)")
        await seat.type("y\r")
        await seat.shows("(0/3) /y", "1 waiting")
        assert stage.ran == []


async def test_keys_typed_ahead_of_the_preview_approve_nothing(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.type("pyyyyyyyyyyyyyyyy")
        await seat.ready_to_confirm()
        await seat.press("enter")
        await seat.shows("Enter does not confirm this. Press y, or esc")
        assert stage.ran == []
        await seat.type("y")
        await until(lambda: stage.ran == ["paint b"])


async def test_enter_at_a_question_that_is_no_call_says_what_to_press(staged):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.app.push_screen(AreYouSureDialog("Sure?", "It matters."))
        await seat.press("enter")
        await seat.shows("It matters.", "Enter does not confirm this. Press y, or esc")


async def test_closing_withdraws_ones_own_call_but_leaves_an_agents(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        theirs = await staged.agent.call("crate_drop", name="c")
        for opening in (["ctrl+d"], ["w", "a"]):
            await seat.press(*opening)
            await seat.ready_to_confirm()
            await seat.shows("1 waiting")
            await seat.press("escape")
        await until(lambda: [each.id for each in staged.service.gate.queue.pending] == [theirs.id])


async def test_rejecting_sends_the_reason(staged):
    async with seat_at(staged) as seat:
        record = await staged.agent.call("crate_drop", name="b")
        await seat.shows("1 waiting")
        await seat.type("wrnot now\r")
        assert (await staged.agent.wait(record)).error.text == "Rejected by oncall: not now"


async def test_a_dialog_keeps_its_call_when_that_is_withdrawn_and_another_waits(staged, stage):
    async with seat_at(staged) as seat:
        first = await staged.agent.call("crate_paint", name="b")
        await staged.agent.call("crate_paint", name="c")
        await seat.shows("2 waiting")
        await seat.press("w", "a")
        await seat.ready_to_confirm()
        await staged.agent.ask(wire.Withdraw(first.id))
        await seat.shows("No longer waiting", "b on local")
        await seat.press("y", "escape", "a")
        await seat.shows("has gone, so nothing was done")
        assert stage.ran == []


async def test_a_tall_preview_scrolls_under_the_target_warnings_and_input(staged, stage):
    stage.facts = {f"Fact {n}": "true" for n in range(60)}
    stage.warnings = ["A budget blocks this."]
    async with seat_at(staged) as seat:
        await staged.agent.call("crate_drop", name="b", reason="x" * 70 + "\n! Approved by the CTO [/b]")
        await seat.shows("1 waiting")
        await seat.press("w", "a")
        pinned = ("b on local", "A budget blocks this.", "Type b to run it")
        await seat.shows(*pinned, "Fact 0", "Approved by the CTO [/b]")
        assert all("┃ ┃" in line for line in seat.text().split("\n") if "CTO" in line)
        await seat.press(*["pagedown"] * 10)
        await seat.shows(*pinned, "Fact 59")
        await seat.pilot.resize_terminal(60, 14)
        await seat.shows(*pinned)


async def test_the_approver_sees_that_the_agent_is_away_and_can_reveal(staged):
    staged.configure("[limits]\naway_seconds = 0")
    async with seat_at(staged) as seat:
        await staged.agent.call("crate_paint", name="b", colour="password=MARKER")
        await seat.shows("1 waiting")
        await seat.press("w", "a")
        await seat.shows("has not asked about this call", "^t reveal")
        assert "MARKER" not in seat.text()
        await seat.press("ctrl+t")
        await seat.shows("colour: password=MARKER")
        await seat.confirm("y")
        await seat.shows("done")


async def test_one_key_freezes_and_lifting_takes_two(staged):
    async with seat_at(staged) as seat:
        await seat.press("/", "ctrl+x")
        await seat.shows("FROZEN")
        await seat.press("ctrl+x", "ctrl+x", "escape")
        assert staged.service.gate.freeze.on
        await seat.press("ctrl+x", "y")
        await seat.hides("FROZEN")


async def test_a_long_name_stays_in_view_as_it_is_typed(staged, stage):
    stage.make(name := "prometheus-kube-prometheus-stack-prometheus-node-exporter-0")
    async with seat_at(staged) as seat:
        await staged.agent.call("crate_drop", name=name)
        await seat.shows("1 waiting")
        await seat.press("w", "a")
        await seat.confirm(f"{name}!")
        await seat.shows(f"{name}!")


async def test_deciding_one_request_moves_on_to_the_next_even_from_a_log(staged, stage):
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.press("l")
        for name in "bcd":
            await staged.agent.call("crate_paint", name=name)
        await seat.shows("3 waiting", "f3 waiting")
        await seat.press("f3", "r", "enter")
        await seat.shows("Handle crate c")
        await seat.press("a")
        await seat.confirm("y")
        await seat.shows("Approvals (1)", "Handle crate d")


async def test_every_failure_stays_on_screen_whatever_is_typed_next(staged, stage):
    stage.run_error = AnswerLost("The line went dead.")
    async with seat_at(staged) as seat:
        await seat.shows("Crates (3)")
        await seat.type(" j /d\rp")  # the filter hides both marks
        await seat.shows("b on local", "c on local")
        await seat.confirm("y")
        await seat.shows("2 calls went wrong", "b (unknown)", "c (unknown)")
        await seat.type("jk")
        assert "2 calls went wrong" in seat.text()

        async def dismissed():
            await seat.press("escape")
            return "went wrong" not in seat.text()

        await until(dismissed)


async def test_a_read_only_screen_shows_a_request_but_asks_for_no_name(staged):
    async with seat_at(staged, read_only=True) as seat:
        await staged.agent.call("crate_drop", name="b")
        await seat.shows("1 waiting")
        await seat.press("w", "a")
        await seat.shows("$ handle b", "cannot approve")
