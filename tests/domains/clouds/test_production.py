"""An account is production by any name that its login file gives it."""

import pytest

from cockpit.presentation.places import in_production
from cockpit.protocol import wire
from tests.domains.clouds.stand_ins.azure import OTHER_SUBSCRIPTION, SUBSCRIPTION
from tests.support.screen import seat_at


async def test_a_subscription_is_production_by_its_display_name(azure, reach):
    azure.machine("prod-web")
    rig = await reach(azure, azure_subscriptions=["*"])
    for subscription, wanted in [(SUBSCRIPTION, True), (OTHER_SUBSCRIPTION, False)]:
        args = {"subscription": subscription, "resource_group": "shop", "name": "prod-web"}
        call = await rig.agent.call("az_vm_power_state", **args)
        steps = [{"tool": "az_vm_restart", "args": args}]
        plan = await rig.operator.ask(wire.Submit("request_subplan", {"steps": steps}, preview_only=True))
        assert (in_production(call), in_production(plan.steps[0])) == (wanted, wanted)
    async with seat_at(rig, view="azure-vms") as seat:
        await seat.shows("P: PROD", "P› prod-web")


@pytest.mark.parametrize("project", ["shop-prod", "shop"])
async def test_an_openstack_cloud_is_production_by_its_project(start, tmp_path, project):
    """The dashboard names every cloud `openstack`. The call is refused, so nothing need listen."""
    auth = f"{{auth_url: 'http://127.0.0.1:1/v3', project_name: {project}}}"
    (path := tmp_path / "clouds.yaml").write_text(f"clouds: {{openstack: {{auth: {auth}}}}}")
    config = '[workspaces.ops]\nopenstack_clouds = ["*"]\nallowed_resources = []'
    rig = await start(config, variables={"OS_CLIENT_CONFIG_FILE": str(path)})
    call = await rig.agent.call("openstack_server_stop", server="web")
    assert (call.error.code, in_production(call)) == ("out_of_scope", project != "shop")
