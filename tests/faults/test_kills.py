"""`kill -9` under load. benchmarks/kills.py does the same 200 times."""

from pathlib import Path

from tests.faults.storm import Storm


async def test_the_promises_hold_however_the_service_is_killed(cockpit, tmux, files):
    storm = Storm(cockpit, tmux, files, seed=3)
    assert await storm.run(kills=6) == {}
    assert storm.tally["unknown, and had run"] >= 1


async def test_the_storm_notices_a_broken_gate(cockpit, tmux, files, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("broken_gate")))
    wrong = await Storm(cockpit, tmux, files, seed=3).run(kills=1)
    assert set(wrong) >= {"ran twice", "ran unapproved", "acknowledged and lost", "interrupted, and misnamed"}
    assert "held" in wrong["ran, and the log denies it"]
