"""What servers and programs say."""

import asyncio
import json
import math
import re
from contextlib import suppress
from types import SimpleNamespace
from xml.etree.ElementTree import ParseError, fromstring

import msgspec
import pytest
from hypothesis import strategies as st

from cockpit.domains.aws.client import ec2
from cockpit.domains.connections.client.error_text import error_text
from cockpit.domains.connections.client.http import HttpResponse
from cockpit.domains.containers.client import docker_fields
from cockpit.domains.hosts.client import procfs, sockets, systemd
from cockpit.domains.kubernetes.client import logs, metrics, tables
from cockpit.domains.kubernetes.client.cluster import Cluster
from cockpit.domains.kubernetes.client.kinds import PODS
from cockpit.domains.kubernetes.client.kubeconfig import KubeContext
from cockpit.framework.scope.urls import Url
from cockpit.redaction.redactor import Redactor
from cockpit.util.errors import CockpitError
from cockpit.util.transport import lines_of
from tests.fuzz.mutants import edited, fuzzed, in_chunks, junk, parsed, printing, reshaped

sizes = st.sampled_from([1, 3, 7, 64, 65536])
STAT = "7 (a) b) S 1 7 7 0 -1 0 0 0 0 0 5 6 0 0 20 0 1 0 900 1000 30 0"
PROCESSES = f"stat:btime 1700000000\n8/stat:{STAT}\n8/cmdline:z\0\nunits:100 4096\nowners:8 0 root\n"
OVERVIEW = "stat:cpu0 1\nuptime:5.5 1\nloadavg:0.1 0.2 0.3 1/2 3\nmeminfo:MemTotal: 8 kB\ncount:3\nsystem:L\nhostname:a"
SAMPLE = {
    "read": "2026-01-31T09:00:00Z",
    "cpu_stats": {"cpu_usage": {"total_usage": 1}},
    "memory_stats": {"usage": 5, "stats": {"inactive_file": 1}},
    "networks": {"eth0": {"rx_bytes": 1, "tx_bytes": 2}},
    "blkio_stats": {"io_service_bytes_recursive": [{"op": "Read", "value": 1}]},
}
EVENT = {"type": "ADDED", "object": {"rows": [{"cells": ["web", 1], "object": {"metadata": {"uid": "a"}}}]}}
WATCH = f'{json.dumps(EVENT)}\n{{"type": "BOOKMARK", "object": {{"metadata": {{"resourceVersion": "2"}}}}}}\n'
INSTANCES = (
    '<R xmlns="a"><reservationSet><item><instancesSet><item><instanceId>i-1</instanceId>'
    "<launchTime>2026-01-31T09:00:00Z</launchTime></item></instancesSet></item></reservationSet></R>"
)
ENGINES = {
    docker_fields.container: {"Id": "a", "Names": ["/web"], "Ports": [{"PrivatePort": 80}], "Created": 1},
    docker_fields.detail: {"Id": "a", "Name": "/a", "State": {"Running": True, "StartedAt": SAMPLE["read"]}},
    docker_fields.image: {"Id": "a", "RepoTags": ["a:1"], "Created": SAMPLE["read"]},
}


def awaited(work):
    return parsed(asyncio.run, work)


@fuzzed(st.lists(st.binary(max_size=20)), sizes, st.binary(max_size=7))
def test_an_engines_log_frames_in_any_pieces(payloads, size, cut_off):
    framed = b"".join(b"\1\0\0\0" + len(each).to_bytes(4) + each for each in payloads) + cut_off
    assert b"".join(docker_fields.unframed(in_chunks(framed, size))) == b"".join(payloads)


@fuzzed(edited("one\r\ntwo é\n\nthree", longest=100), sizes)
def test_lines_in_any_pieces(text, size):
    async def source():
        for chunk in in_chunks(f"{text}\n".encode(), size):
            yield [chunk]

    async def read():
        return [line async for batch in lines_of(source()) for line in batch]

    assert asyncio.run(read()) == [line.removesuffix("\r") for line in text.split("\n")]


@fuzzed(st.lists(st.lists(st.sampled_from([',{"cells":[', "]}", "\\", '"']) | st.text(max_size=5), max_size=3)), sizes)
def test_a_table_in_any_pieces_has_the_same_rows(cells, size):
    rows = [{"cells": each, "object": {"metadata": {}}} for each in cells]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_PIECE_BYTES", 40)
        pieces = list(tables.split_table(in_chunks(msgspec.json.encode({"rows": rows}), size)))
    assert [row.cells for piece in pieces for row in tables._TABLE.decode(piece).rows] == cells


@fuzzed(edited(WATCH) | reshaped(EVENT).map(lambda event: f"{json.dumps(event)}\n"), sizes, examples=100)
def test_a_watch_in_any_pieces(text, size):
    async def events(size):
        pieces = iter(in_chunks(text.encode(), size))
        cluster = Cluster((), KubeContext("lab", "", "", {}, {}), None)
        cluster._request = lambda *_, **__: SimpleNamespace(
            read1=lambda *_, **__: next(pieces, b""), close=list, shutdown=list, closed=True
        )
        return [each async for batch in tables.watch(cluster, tables.Query(PODS, None), "1") for each in batch]

    assert awaited(events(size)) == awaited(events(65536))


@fuzzed(edited(INSTANCES, words=["&amp;", "&#0;", "<item/>", "<![CDATA["]), examples=100)
def test_ec2s_xml(text):
    """Read in pieces, it has the instances that it has when read whole."""
    with pytest.MonkeyPatch.context() as patch, suppress(ParseError, CockpitError):  # its caller words a ParseError
        patch.setattr(ec2, "_PIECE", 50)
        found, _ = ec2._parse(text.encode())
        try:
            whole = fromstring(text.encode()).findall("{*}reservationSet/*/{*}instancesSet/*")
        except ParseError:
            pytest.fail("Malformed XML was accepted.")
        assert [each["id"] for each in found] == [item.findtext("{*}instanceId", "") for item in whole]


@fuzzed(edited("2026-01-31T09:00:00.1Z one\n2026-01-31T09:00:00.2Z one\n2026-01-31T09:00:01.1Z two", longest=200))
def test_a_pods_log_that_was_never_cut_loses_no_line(text):
    assert logs._Place("2026-01-01T00:00:00Z").news(lines := text.split("\n")) == lines
    assert all(line.endswith(logs.strip_timestamp(line)) for line in lines)


@fuzzed(edited("250m", "1.5Gi", "12e3", "100n"), examples=200)
def test_a_quantity(text):
    from kubernetes.utils import parse_quantity

    assert all(map(math.isfinite, metrics.total([{"cpu": text, "memory": text}])))
    if amount := metrics.quantity(text):  # What cannot be read counts as nothing.
        assert amount == pytest.approx(float(parse_quantity(text)), rel=1e-9, abs=0)


@pytest.mark.parametrize("read", ENGINES, ids=lambda read: read.__name__)
@fuzzed(data=st.data())
def test_an_engines_objects(read, data):
    found = data.draw(reshaped(ENGINES[read]))
    assert (made := parsed(read, found)) is None or made.id is found["Id"]


@fuzzed(reshaped(SAMPLE), reshaped(SAMPLE | {"read": "2026-01-31T09:00:01Z"}))
def test_an_engines_samples(before, after):
    assert (usage := parsed(docker_fields.usage, before, after)) is None or (usage.cpu_percent or 0) >= 0


@fuzzed(edited(f"7/stat:{STAT}\n7/cmdline:a\0\nowners:7 0 root"))
def test_one_process_that_is_spoilt_changes_no_other(spoilt):
    def others(printed):
        found = awaited(procfs.ProcFs(printing(printed)).processes())
        return found and [each for each in found if each.pid == 8]

    [good] = others(PROCESSES)
    assert others(f"{PROCESSES}{spoilt}\n") in (None, [good])


@fuzzed(edited(OVERVIEW))
def test_an_overview_invents_no_figure(printed):
    if found := awaited(procfs.ProcFs(printing(printed)).overview()):
        assert found["memory"]["total_bytes"] in [1024 * int(each) for each in re.findall(r"MemTotal\D+(\d+)", printed)]
        assert found["processes"] == int(re.search(r"^count:(.*\S.*)", printed, re.MULTILINE)[1])


@fuzzed(edited("/dev/a /a\\040b ext4 rw 0 0\n"), edited("1 4096 9 5 4 9 5\n"))
def test_one_disk_that_is_spoilt_changes_no_other(mount, figures):
    def disks(mounts, measured):
        return awaited(procfs.ProcFs(printing(f"/dev/z /z xfs rw 0 0\n{mounts}", f"0 1 8 2 2 7 3\n{measured}")).disks())

    [good] = disks("", "")
    assert (found := disks(mount, figures)) is None or good in found


@fuzzed(edited("a.service loaded failed failed The a"), edited("Id=a.service\nResult=exit-code\nLoadState=loaded\n"))
def test_one_unit_that_is_spoilt_changes_no_other(line, block):
    good = "z.service loaded active running The z"
    first, *between, last = awaited(systemd.units(printing(f"{good}\n{line}\n{good}\n")))
    assert first == last == ("z.service", "loaded", "active", "running", "The z")
    assert all(each.sub and each.sub in line for each in between)
    shown = f"{block.strip()}\n\nId=z.service\nResult=oom-kill\n"
    *spoilt, last = awaited(systemd.properties(printing(shown), ["a", "z"]))
    assert (last["Id"], systemd.why_failed(last)) == ("z.service", "out of memory")
    assert "out of memory" not in map(systemd.why_failed, spoilt)


@fuzzed(edited('tcp LISTEN 0 128 0.0.0.0:22 0.0.0.0:* users:(("sshd",pid=7,fd=3))'))
def test_one_socket_that_is_spoilt_changes_no_other(line):
    good = "udp UNCONN 1 2 *:53 *:*"
    if (found := awaited(sockets.sockets(printing(f"{good}\n{line}\n{good}\n"), listening=False))) is not None:
        assert found.count(("udp", "UNCONN", "*:53", "*:*", 1, 2, None, None)) == 2
        assert all(each.local in line for each in found if each.local != "*:53")


@fuzzed(
    edited("<html><title>Log in &amp; go</title>", '{"error": {"root_cause": [{"reason": "a"}]}}')
    | junk.map(json.dumps),
    edited("120", "Sat, 31 Jan 2026 09:00:00 GMT"),
    edited("/next?a=1", "http://[::1]:1/"),
)
def test_an_http_refusal(body, after, location):
    headers = {"retry-after": after, "location": location}
    reply = HttpResponse(Url.parse("http://127.0.0.1/"), 429, "", headers, bytearray(body.encode()))
    assert len(error_text(reply, Redactor())) < 1100
    assert 0 <= reply.pause <= 3600
    assert (url := parsed(lambda: reply.location)) is None or url.scheme in ("http", "https")
