"""The problems of containers, staged all at once on the real engines."""

import subprocess

import pytest

from cockpit.domains.containers.client import docker_fields
from cockpit.domains.containers.client.inspection import Run, inspection
from cockpit.domains.containers.problems.rules import container_problems
from cockpit.domains.containers.problems.symptoms import Inspected, symptom_of
from cockpit.domains.hosts.problems.identities import disk_identity
from tests.lab.servers import IDLE
from tests.support.waiting import block_until, until

ONLY_CONTAINERS = 'domains = ["container"]\n'
EVERY_SECOND = ["--health-interval=1s", "--health-retries=1", "--health-timeout=60s"]


def composed(service, depends_on=""):
    labels = {"project": "shop", "service": service, "depends_on": depends_on}
    return [f"--label=com.docker.compose.{key}={value}" for key, value in labels.items()]


def refused(engine, name, *words):
    argv = ["docker", "-H", engine.url, "run", "-d", "--network=none", "--name", name, *words]
    assert subprocess.run(argv, capture_output=True).returncode


async def causes(rig, expected):
    found = {}

    async def look():
        found.clear()
        problems = (await rig.agent.result("find_problems"))["problems"]
        found.update({each["cause"]["object"].partition("/")[2]: each for each in problems})
        named = len(problems) == len(expected) and found.keys() == expected.keys()
        return named and all(word in str(found[key]) for key in expected for word in expected[key])

    def differences():
        said = {key: each["cause"]["text"] for key, each in found.items()}
        wrong = [key for key, words in expected.items() if any(word not in str(found.get(key)) for word in words)]
        return {key: said.get(key) for key in [*wrong, *said.keys() - expected.keys()]} or said

    await until(look, differences)
    return found


@pytest.mark.lab
async def test_each_cause_is_named_once_and_the_intended_are_silent(start, dockerd, tmp_path):
    dockerd.run("exit 0", *composed("migrate"), name="migrate")
    dockerd.run("sleep 1000", name="killed-by-stop")
    dockerd.run('trap "exit 1" TERM; echo up; sleep 1000 & wait', *composed("cache"), name="cache")
    dockerd.run("echo starting; echo FATAL: bad page; echo bye; exit 3", *composed("db"), name="db")
    dockerd.run("echo cannot connect; exit 1", *composed("api", "db:service_healthy:false"), name="api")
    dockerd.run("echo connect to cache:6379 refused; exit 1", *composed("worker"), name="worker")
    dockerd.run("echo DATABASE_URL is not set; exit 1", "--restart=always", name="loop")
    dockerd.run("tail /dev/zero", "--memory=8m", "--memory-swap=8m", name="greedy")
    dockerd.run("tail /dev/zero; sleep 1000", "--memory=8m", "--memory-swap=8m", name="pool")
    dockerd.run("echo bad address search; exit 1", *composed("web", "search:service_started:false"), name="web")
    dockerd.run("cat /conf/app.ini", f"--volume={tmp_path}:/conf", name="unmounted")
    refused(dockerd, "no-command", dockerd.image, "/nope")
    block_until(lambda: dockerd.docker("logs", "cache"))
    dockerd.docker("stop", "cache")
    dockerd.docker("stop", "-t0", "killed-by-stop")
    # It comes last, since its checks push other events out of the engine's memory.
    dockerd.run(IDLE, "--health-cmd=echo queue is stuck; exit 1", *EVERY_SECOND, name="sick")
    rig = await start(dockerd.config + ONLY_CONTAINERS)
    expected = {
        "db": ["ends with 3, saying: FATAL: bad page", "Container/api"],
        "cache": ["cache is exited, and worker depends on it", "Container/worker"],
        "loop": ["keeps restarting", "has no variable DATABASE_URL"],
        "sick": ["queue is stuck", "Config.Healthcheck.Test"],
        "greedy": ["HostConfig.Memory is 8.0 MiB"],
        "pool": ["A process of pool was killed"],
        "search": ["has no container", "Container/web"],
        "unmounted": [f"{tmp_path}, mounted at /conf"],
        "no-command": ["The command /nope cannot be run"],
    }
    fix = (await causes(rig, expected))["greedy"]["fixes"][0]
    await rig.operator.result(fix["tool"], **fix["args"])
    assert dockerd.docker("inspect", "-f", "{{.HostConfig.Memory}}", "greedy") == str(16 << 20)
    dockerd.docker("rm", "-f", "worker", "loop")
    expected["greedy"] = ["has since been set to 16.0 MiB"]
    await causes(rig, {key: words for key, words in expected.items() if key not in ("cache", "loop")})


@pytest.mark.lab
async def test_podman_tells_a_crash_from_a_stop(start, podman_server):
    try:
        podman_server.run("echo error: no licence; exit 4", name="crashed")
        podman_server.run("sleep 1000", name="stopped")
        podman_server.docker("stop", "-t0", "stopped")
        await causes(await start(podman_server.config + ONLY_CONTAINERS), {"crashed": ["error: no licence"]})
    finally:
        podman_server.clear()


@pytest.mark.lab
async def test_a_crash_is_explained_by_its_own_run_and_not_by_the_one_before(start, engine):
    script = "[ -e /again ] && echo no licence || echo FATAL: bad page; touch /again; exit 4"
    engine.docker("wait", engine.run(script, name="twice"))
    engine.docker("start", "twice")
    engine.docker("wait", "twice")
    found = await causes(await start(engine.config + ONLY_CONTAINERS), {"twice": ["no licence"]})
    assert "bad page" not in str(found)


def inspected(name, state, log=(), ports=(), **more):
    native = {"Id": name, "Name": name, "State": state} | more
    listed = docker_fields.container({"Id": name, "Names": [name], "State": state["Status"], "Ports": list(ports)})
    return Inspected(listed, docker_fields.detail(native), inspection(native), log=log)


def test_what_was_printed_before_the_engine_noted_the_start_is_read():
    crashed = inspected("web", {"Status": "exited", "ExitCode": 1, "StartedAt": "2026-01-01T00:00:02.017Z"})
    started = crashed.fields.state.started
    assert crashed.output_since < started - 1
    crashed.runs = [Run(ended, 0, 1, False, False) for ended in (started - 0.5, started + 0.2)]
    assert crashed.output_since == started - 0.5


def test_a_taken_port_names_the_container_that_has_it():
    error = "driver failed programming external connectivity: Bind for 0.0.0.0:8080 failed: port is already allocated"
    bindings = {"PortBindings": {"443/tcp": [{"HostPort": "8443"}], "80/tcp": [{"HostPort": "8080"}]}}
    new = inspected("new", {"Status": "created", "Error": error}, HostConfig=bindings)
    old = inspected("old", {"Status": "running"}, ports=[{"PrivatePort": 80, "PublicPort": 8080}])
    [problem] = container_problems("web", [new.listed, old.listed], [(new, symptom_of(new, 0))])
    assert problem.cause.text == "new needs port 8080, and the container old already has it."


def test_a_container_that_cannot_write_is_joined_to_the_disk_behind_its_volume_and_to_no_other():
    mounts = [{"Source": "/srv/db", "Destination": "/data"}, {"Source": "/mnt/logs", "Destination": "/logs"}]
    db = inspected("db", {"Status": "exited", "ExitCode": 1}, ["write /data/wal: no space left"], Mounts=mounts)
    [problem] = container_problems("web", [db.listed], [(db, symptom_of(db, 0))])
    assert "disk-full" in problem.explained_by
    assert problem.identities == {disk_identity("web", mount) for mount in ("/", "/srv", "/srv/db")}
