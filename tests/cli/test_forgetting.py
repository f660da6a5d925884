"""`cockpit agents forget`."""

import json


def test_it_deletes_an_agents_schedule_or_note(cockpit):
    cockpit.configure('[agents.helper]\nauto_approve = ["schedule_create"]')
    later = json.dumps({"tool": "linux_uptime", "args": {}})
    for words in (["schedule_create", f"call={later}", "when=in 1h"], ["save_execution_memory", "text=web is slow"]):
        done = cockpit("call", "--agent", "helper", *words)
        assert done.returncode == 0, done.stderr
    (helper,) = cockpit.json("agents", typed="")
    for kind, (kept,) in (("schedule", helper["schedules"]), ("note", helper["memories"])):
        assert cockpit("agents", "forget", kept["id"], typed="").stdout == f"Deleted {kind} {kept['id']}.\n"
    (helper,) = cockpit.json("agents", typed="")
    assert helper["schedules"] == helper["memories"] == []
