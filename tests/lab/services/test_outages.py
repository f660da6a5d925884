"""A service hangs, resets and returns. All that speak HTTP share one client. The databases are in test_sql.py."""

from tests.lab.services import servers
from tests.support.outage import call_rides_out, relay_before, view_rides_out


async def test_alertmanager_and_its_view(start, alertmanager):
    alertmanager.fire("DiskFull")
    async with relay_before(alertmanager.port) as relay:
        rig = await start(alertmanager.config(url=f"http://127.0.0.1:{relay.port}"))
        await call_rides_out(rig, relay, "alertmanager_alert_list")
        await view_rides_out(rig, relay, "alerts")


async def test_redis(start, certificates):
    with servers.redis_server(certificates) as redis:
        async with relay_before(redis.port) as relay:
            rig = await start(redis.config(url=f"redis://127.0.0.1:{relay.port}"))
            await call_rides_out(rig, relay, "redis_keys_scan", pattern="*")
