"""From an alert on the opening view to its cause, its cure and the write-up."""

from cockpit.threads import in_thread
from tests.lab.services.servers import alertmanager, prometheus
from tests.support.command import Command
from tests.support.screen import seat_at
from tests.support.waiting import until


async def test_an_alert_leads_to_its_deployment_which_is_mended_silenced_and_written_up(start, shop, stalled):
    labels = {"severity": "critical", "namespace": shop.name, "deployment": "web"}
    rule = {
        "alert": "CheckoutErrors",
        "expr": "vector(1)",
        "labels": labels,
        "annotations": {"summary": "5xx above 5%"},
    }
    with alertmanager() as alerts, prometheus([rule], alerts) as metrics:
        await until(alerts.alerts, seconds=60)
        rig = await start(shop.config + 'domains = ["k8s", "observability"]\n' + alerts.config() + metrics.config())
        async with seat_at(rig) as seat:
            await until(lambda: "stalled" in seat.text() and "FATAL: no database" in seat.text(), seat.text, seconds=90)
            await seat.shows("Needs attention (3)", "›!critical", "CheckoutErrors", "deployment web, revision 2")
            await seat.press("enter")
            await seat.shows("Deployments (1)", "3/3")
            await seat.press("b", "enter")
            await seat.confirm("web\r")
            await until(lambda: "3/3 ready in" in seat.text(), seat.text, seconds=90)
            await seat.press("escape")
            await seat.shows("Needs attention (1)", "k8s_rollout_undo by oncall")
            await seat.press("s")
            await seat.shows("─ Silence ")
            await seat.type("rolled back\r")
            await seat.confirm("y")
            await seat.shows("Nothing needs attention")
            await seat.press("ctrl+n")
            await seat.type("MODE=bad came with *revision 2*\r")
            await seat.shows("Noted")
        export = Command(rig.home.state_dir)
        timeline = (
            await in_thread(export, "log", "export", "--since", "1h", "--with", "rollouts,alerts", typed="")
        ).stdout
        assert [each["comment"] for each in alerts.silences()] == ["rolled back"]
    told = ("CheckoutErrors", "revision 2", "rollout undo deployment/web", "3/3 ready in", "silence", "came with")
    assert [each for each in told if each not in timeline] == [], timeline
