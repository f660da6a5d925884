"""Each screen as text, at both sizes. After a deliberate change: pytest tests/ui --snapshot-update."""

import re

import pytest

from tests.support.screen import seat_at
from tests.support.waiting import until

SCENES = {
    "inventory": ([], "Crates (3)"),
    "catalogue": (["f2", "j"], "Drop a crate."),
    "approvals": (["w"], "it leaks"),
    "log": (["f4"], "Log (2)"),
    "confirm": (["w", "a"], "14m left"),
    "form": (["e", "shift+tab"], "picks from 3"),
    "palette": ([":", "c", "r"], "crate_burn"),
    "help": (["?"], "line 1 of"),
}


@pytest.mark.parametrize("size", [(80, 24), (200, 50)], ids=["80x24", "200x50"])
@pytest.mark.parametrize("scene", SCENES)
async def test_the_screen_looks_as_it_did(staged, stage, snapshot, scene, size):
    stage.warnings = ["Nothing will replace it."]
    stage.notes = {"c": "a note long enough that it cannot fit on a narrow terminal, and so is cut at the edge"}
    await staged.agent.call("no_such_tool")
    await staged.agent.call("crate_drop", name="b", reason="it leaks")
    keys, sign = SCENES[scene]
    async with seat_at(staged, size) as seat:
        await seat.shows("Crates (3)", "1 waiting", *["Log (2)", "14m"] * (size[0] > 140))
        await seat.press(*keys)
        await seat.shows(sign, *["14m"] * (scene == "approvals"))
        frames = [None]

        async def steady():
            await seat.pilot.pause()
            frames.append(re.sub(r"\d\d:\d\d:\d\d", "03:00:00", seat.text()))
            return frames[-3:] == [frames[-1]] * 3

        await until(steady)
        assert frames[-1] == snapshot
