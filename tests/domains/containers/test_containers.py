"""The container tools and views, on real Docker and Podman."""

import asyncio
import json

import pytest

from cockpit.protocol import wire
from tests.lab.servers import IDLE
from tests.support.command import PROGRAM
from tests.support.relay import relay_to
from tests.support.views import watching
from tests.support.waiting import block_until, until

pytestmark = pytest.mark.lab


@pytest.fixture
async def rig(start, engine):
    return await start(engine.config)


async def test_a_container_is_listed_stopped_started_restarted_and_removed(rig, engine):
    web = engine.run()
    await until(lambda: engine.starts(web))
    listed = await rig.agent.call("container_ps")
    assert [(each["Names"], each["State"]) for each in listed.result["containers"]] == [([f"/{web}"], "running")]
    assert listed.target["text"] == f"{engine.runtime} at local"
    assert (await rig.operator.result("container_stop", container=web, grace=1))["state"] in ("exited", "stopped")
    assert await rig.agent.result("container_ps", all=False) == {"containers": []}
    assert (await rig.agent.call("container_stats", container=web)).error.code == "not_running"
    await rig.operator.result("container_start", container=web)
    await until(lambda: engine.starts(web) == 2)
    by_id = await rig.operator.call("container_restart", container=listed.result["containers"][0]["Id"], grace=1)
    await rig.operator.approve(by_id, web)
    await until(lambda: engine.starts(web) == 3)
    assert (await rig.operator.do("container_rm", container=web)).status == "failed"
    await rig.operator.result("container_rm", container=web, force=True)
    assert engine.docker("ps", "-aq") == ""


async def test_stopping_and_starting_undo_each_other(rig, engine):
    stopped = await rig.operator.do("container_stop", container=(web := engine.run()), grace=1)
    started = await rig.operator.do(stopped.undo["tool"], **stopped.undo["args"])
    assert (engine.state(web)["Running"], started.undo["tool"]) == (True, "container_stop")
    assert (await rig.operator.settled(started)).settled.startswith("started, and still up after")
    assert (await rig.operator.do("container_start", container=web)).undo is None


async def test_a_start_that_does_not_last_is_told(rig, engine, monkeypatch):
    monkeypatch.setattr("cockpit.domains.containers.tools.containers._STEADY_SECONDS", 3600)
    web = engine.run("exit 3")
    await until(lambda: not engine.state(web)["Running"])
    ended = await rig.operator.settled(await rig.operator.do("container_start", container=web))
    assert (ended.setback, ended.settled.endswith("with code 3")) == (True, True)


@pytest.mark.parametrize(("check", "ending"), [("test -e /mark", "healthy in"), ("false", "it is unhealthy")])
async def test_a_health_check_explains_the_row_the_preview_and_the_restart(start, dockerd, check, ending):
    script = f"[ -e /ran ] && touch /mark; touch /ran; {IDLE}"
    options = ["--health-interval", "200ms", "--health-retries", "5", "-e", "DB_PASSWORD=MARKER-1234"]
    web = dockerd.run(script, *options, "--health-cmd", f'echo "no disk for $DB_PASSWORD"; {check}')
    rig = await start(dockerd.config)
    async with watching(rig, "containers") as view:
        await until(lambda: view.named(web) and view.named(web).detail.endswith("says: no disk for [masked]"))
    restart = await rig.operator.do("container_restart", container=web, grace=1)
    assert restart.preview.facts["Health"] == "unhealthy: no disk for [masked]"
    ended = await rig.operator.settled(restart)
    assert (ended.settled.startswith(ending), ended.setback) == (True, check == "false"), ended.settled


async def test_a_secret_in_the_environment_is_in_no_result_or_log(rig, engine):
    web = engine.run(
        'echo "using $DB_PASSWORD"; sleep 99',
        "-e",
        "DB_PASSWORD=MARKER-1234",
        "-e",
        "URL=pg://u:MARKER2@db",
        "-e",
        "MODE=fast",
    )
    await until(lambda: engine.docker("logs", web))
    assert (await rig.agent.result("container_logs", container=web))["text"] == "using [masked]\n"
    inspected = await rig.agent.result("container_inspect", container=web)
    assert {"MODE=fast", "DB_PASSWORD=[masked]", "URL=pg://u:[masked]@db"} <= set(inspected["Config"]["Env"])
    assert "MARKER" not in json.dumps(inspected)
    assert b"marker" not in rig.log_bytes().lower()


@pytest.mark.parametrize("options", [[], ["-t"]], ids=["pipes", "terminal"])
async def test_logs_by_tail_since_and_follow(rig, engine, options):
    web = engine.run(
        "trap 'echo later' USR1; trap exit TERM; seq 1 5; echo é; while :; do sleep 1 & wait; done", *options
    )
    await until(lambda: "é" in engine.docker("logs", web))
    assert (await rig.agent.result("container_logs", container=web, tail=2, since="1h"))["text"] == "5\né\n"
    assert (await rig.agent.result("container_logs", container=web, since="2099-01-01"))["text"] == ""
    seen = []
    request = wire.Submit("container_logs", {"container": web, "follow": True}, live=True)
    following = asyncio.create_task(rig.operator.ask(request, lambda update: seen.extend(getattr(update, "lines", ()))))
    await until(lambda: "é" in seen)
    engine.docker("kill", "--signal", "USR1", web)
    await until(lambda: seen[-1] == "later")
    engine.docker("stop", web)
    assert (await following).status == "ok"


async def test_stats_measure_a_busy_container(rig, engine):
    web = engine.run("while :; do :; done", "--cpus", "0.25", "--memory", "64m")
    stats = {}

    async def near_its_quota():  # on a busy machine it may get less for a while
        stats.update(await rig.agent.result("container_stats", container=web))
        return 5 < stats["cpu_percent"] < 40

    await until(near_its_quota, lambda: stats)
    assert 0 < stats["memory_bytes"] < stats["memory_limit_bytes"] == 64 * 2**20


async def test_a_container_made_again_under_its_name_is_left_alone(rig, engine):
    record = await rig.agent.call("container_stop", container=(web := engine.run()))
    engine.clear()
    engine.run(name=web)
    assert (await rig.operator.approve(record)).error.code == "changed_since_preview"
    assert engine.state(web)["Running"]


async def test_stopping_a_container_that_removes_itself_is_irreversible(rig, engine):
    assert (await rig.agent.call("container_stop", container=engine.run("sleep 99", "--rm"))).risk == "irreversible"


async def test_images_are_pulled_with_progress_inspected_and_removed(rig, engine, docker_server):
    image = f"{engine.registry}/app-{engine.runtime}:1"
    for words in (("tag", docker_server.image, image), ("push", image), ("rmi", image)):
        docker_server.docker(*words)
    updates = []
    record = await rig.operator.call("container_image_pull", image=image)
    waiting = asyncio.create_task(rig.operator.ask(wire.Wait(record.id), updates.append))
    await until(lambda: updates)
    await rig.operator.approve(record)
    assert (await waiting).status == "ok"
    assert any(update.record.progress for update in updates)
    assert image in json.dumps(await rig.agent.result("container_image_list"))
    assert image in (await rig.agent.result("container_image_inspect", image=image))["RepoTags"]
    await rig.operator.result("container_image_rm", image=image, force=True)
    assert image not in engine.docker("images", "--format", "{{.Repository}}:{{.Tag}}")
    missing = await rig.operator.do("container_image_pull", image=f"{engine.registry}/absent:1")
    assert (missing.status, "manifest unknown" in missing.error.text) == ("failed", True)


async def test_removing_an_image_names_the_containers_that_use_it(rig, engine):
    web = engine.run()
    record = await rig.agent.call("container_image_rm", image=engine.image, force=True)
    assert web in record.preview.text
    assert record.risk == {"docker": "destructive", "podman": "irreversible"}[engine.runtime]


async def test_the_views_follow_events(rig, engine, monkeypatch):
    monkeypatch.setattr("cockpit.domains.containers.views._QUIET_SECONDS", 3600)
    async with watching(rig, "containers") as containers, watching(rig, "images") as images:
        await containers.becomes("live")
        web = engine.run()
        await until(lambda: containers.named(web) and containers.named(web).health == "ok")
        engine.docker("kill", web)
        await until(lambda: containers.named(web).health == "bad")
        engine.clear()
        await until(lambda: not containers.rows)
        engine.docker("tag", engine.image, "localhost/other:1")
        row = await until(lambda: images.named("localhost/other:1"))
        await rig.operator.approve(await rig.operator.ask(wire.Submit("container_image_rm", row.args, shown=row.key)))
        await until(lambda: not images.named("localhost/other:1"))


async def test_a_lost_answer_is_unknown_and_never_sent_again(start, dockerd):
    web = dockerd.run()
    async with relay_to(lambda: asyncio.open_unix_connection(dockerd.folder / "api.sock")) as relay:
        rig = await start(f'[workspaces.lab]\ndocker_host = "tcp://127.0.0.1:{relay.port}"')
        relay.swallow_answer_to = b"/restart"
        assert (await rig.operator.do("container_restart", container=web)).status == "unknown"
        assert sum(b"/restart" in request for request in relay.requests) == 1
        async with watching(rig, "containers") as view:
            await view.becomes("live")
            relay.cut()
            await view.becomes("stale")
            assert view.named(web)
            relay.down = False
            await view.becomes("live")


async def test_in_a_read_only_workspace_the_engine_sees_no_write(start, dockerd):
    web = dockerd.run()
    async with relay_to(lambda: asyncio.open_unix_connection(dockerd.folder / "api.sock")) as relay:
        host = f'docker_host = "tcp://127.0.0.1:{relay.port}"'
        rig = await start(f"[workspaces.prod]\nread_only = true\n{host}\n[workspaces.lax]\n{host}")
        for tool in await rig.operator.ask(wire.GetTools()):
            if tool.domain == "container" and tool.risk.changes:
                args = {"image": dockerd.image} if "image" in tool.name else {"container": web}
                args |= {"megabytes": 64} if tool.name == "container_set_memory" else {}
                for caller, workspace in ((rig.operator, "prod"), (rig.agent, "prod"), (rig.operator, "lax")):
                    refusal = "not_offered" if tool.interactive and caller is rig.agent else "read_only"
                    assert (await caller.call(tool.name, workspace=workspace, **args)).error.code == refusal
        await rig.agent.result("container_ps", workspace="prod")
        assert {request.split()[0] for request in relay.requests} == {b"GET"}


async def test_a_change_cut_off_by_a_killed_service_is_unknown(cockpit, dockerd):
    web = dockerd.run("trap 'echo asked' TERM; echo started; while :; do sleep 1 & wait; done")
    await until(lambda: dockerd.starts(web))
    cockpit.configure(dockerd.config)
    record = cockpit.json("call", "container_stop", f"container={web}", "grace=60", "--wait", "0")
    approving = asyncio.create_task(asyncio.to_thread(cockpit, "approve", record["id"], typed=web))
    await until(lambda: "asked" in dockerd.docker("logs", web))
    cockpit.kill_service()
    assert (await approving).returncode == cockpit("show", record["id"]).returncode == 5


async def test_a_restart_never_destroys_a_container_that_removes_itself(rig, engine):
    web = engine.run(IDLE, "--rm")
    record = await rig.operator.do("container_restart", container=web)
    assert record.status == {"docker": "ok", "podman": "failed"}[engine.runtime]
    assert engine.state(web)["Running"]


async def test_a_removal_that_was_shown_a_stopped_container_spares_it_once_it_runs(rig, engine):
    engine.docker("kill", web := engine.run())
    await until(lambda: not engine.state(web)["Running"])
    record = await rig.agent.call("container_rm", container=web, force=True)
    engine.docker("start", web)
    assert (await rig.operator.approve(record)).error.code == "changed_since_preview"


def test_a_shell_has_a_real_terminal(engine, cockpit, tmux):
    cockpit.configure(engine.config)
    tmux.open([PROGRAM, "call", "container_shell", f"container={engine.run()}"], cockpit.environment())
    tmux.shows("Run it?")
    tmux.keys("y", "Enter")
    tmux.shows(" #")
    tmux.keys("C-u", "echo $((6 * 7)); sleep 999", "Enter")
    tmux.shows("42")
    tmux.resize(100, 30)
    tmux.keys("C-c")
    block_until(lambda: tmux.ask("#{pane_height} 100") in tmux.text() or tmux.keys("stty size", "Enter"), tmux.text)
    tmux.keys("exit 7", "Enter")
    tmux.shows("exit_code: 7", "exit status 0")
    assert "\n42\n" in cockpit.log("--search", "stty", typed="")[0]["result"]["transcript"]
