"""A generic tool inherits the limits on the tool whose job it is doing."""

import pytest


@pytest.mark.parametrize("entry", ["crate_open", "crate_o*", "domain:crates"])
@pytest.mark.parametrize(("key", "status"), [("deny", "refused"), ("require_approval", "pending")])
async def test_a_limit_follows_the_job(rig, key, entry, status):
    rig.configure(f'[agents.helper]\n{key} = ["{entry}"]\nauto_approve = ["anything_get"]')
    record = await rig.agent.call("anything_get", name="open")
    assert record.status == status
    assert f"job of crate_open, {'which matches' if key == 'deny' else 'and'} '{entry}'" in str(record)
    assert (await rig.agent.call("anything_get", name="nothing")).status == "ok"
    assert (await rig.operator.call("anything_get", name="open")).status == "ok"


async def test_a_read_that_agents_must_ask_for_is_not_had_unasked(rig):
    record = await rig.agent.call("anything_get", name="open")
    assert (record.status, record.rule) == ("pending", "it does the job of crate_open, which needs approval")
    rig.configure('[agents.helper]\nauto_approve = ["crate_open"]')
    assert (await rig.agent.call("anything_get", name="open", to="again")).status == "ok"


async def test_a_limit_added_while_it_waits_still_holds(rig, workshop):
    rig.configure('[agents.helper]\nrequire_approval = ["anything_get"]')
    record = await rig.agent.call("anything_get", name="list")
    rig.configure('[agents.helper]\ndeny = ["crate_list"]')
    assert ((await rig.operator.approve(record)).error.code, workshop.accounts) == ("not_offered", [])
