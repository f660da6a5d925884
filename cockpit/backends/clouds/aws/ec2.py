"""EC2's instances and security groups.

Instances are read straight from the XML: botocore's parser builds every field of each, which takes several times
as long as the rest of a listing and holds the interpreter's lock against all other regions.
"""

import asyncio
import threading
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from cockpit.backends.answers import reading
from cockpit.backends.clouds.aws.client import Region
from cockpit.backends.clouds.client import every_page, moment_text
from cockpit.backends.clouds.logins import Json

_PAGE = 1000
_CHECKS = {"system": "SystemStatus", "instance": "InstanceStatus"}
_PIECE = 16 * 1024
_parsing = threading.Lock()  # side by side, pages would only end later, and crowd out the event loop


def _keep_body(response_dict: Json, customized_response_dict: Json, **_: Any) -> None:
    if response_dict["status_code"] == 200:
        customized_response_dict["Xml"], response_dict["body"] = response_dict["body"], b"<Response/>"


@reading("EC2")
def _instance(item: Element, space: str) -> Json:
    def text(element: Element, *path: str) -> str:
        for step in path:
            if (child := element.find(space + step)) is None:
                return ""
            element = child
        return element.text or ""

    def items(name: str) -> list[Element]:
        return [each for found in item.findall(space + name) for each in found]

    id, tags = text(item, "instanceId"), {text(tag, "key"): text(tag, "value") for tag in items("tagSet")}
    addresses = (text(item, each) for each in ("privateIpAddress", "ipAddress", "ipv6Address"))
    return {
        "name": tags.pop("Name", "") or id,
        "id": id,
        "state": text(item, "instanceState", "name"),
        "type": text(item, "instanceType"),
        "zone": text(item, "placement", "availabilityZone"),
        "addresses": " ".join(filter(None, addresses)),
        "created": moment_text(text(item, "launchTime")),
        "tags": tags,
        "reason": text(item, "stateReason", "message"),
        "volumes": [
            f"{text(each, 'ebs', 'volumeId')} at {text(each, 'deviceName')}" for each in items("blockDeviceMapping")
        ],
        "borrowed_addresses": [
            text(each, "association", "publicIp")
            for each in items("networkInterfaceSet")
            if text(each, "association", "ipOwnerId") == "amazon"
        ],
    }


def _parse(xml: bytes) -> tuple[list[Json], str | None]:
    """Reservations are dropped as they are read: a whole tree would double the time, all in garbage collection."""
    builder, found = TreeBuilder(), []
    holder, parser = builder.start("holder", {}), XMLParser(target=builder)
    for start in range(0, len(xml), _PIECE):
        parser.feed(xml[start : start + _PIECE])
        whole = slice(None if start + _PIECE >= len(xml) else -1)
        for reservations in holder.iterfind("*/{*}reservationSet"):
            space = reservations.tag.removesuffix("reservationSet")
            sets = (each for reservation in reservations[whole] for each in reservation.findall(f"{space}instancesSet"))
            found += [_instance(item, space) for each in sets for item in each]
            del reservations[whole]
    parser.close()
    if holder.find("*/{*}reservationSet") is None:
        raise ParseError("it holds no list of instances")
    return found, holder.findtext("*/{*}nextToken")


async def describe(region: Region, ids: list[str] | None = None) -> list[Json]:
    def read(ec2: Any, token: str | None) -> tuple[list[Json], str | None]:
        ec2.meta.events.register("before-parse.ec2.DescribeInstances", _keep_body, unique_id="keep-body")
        which = {"InstanceIds": ids} if ids else {"MaxResults": _PAGE}
        xml = ec2.describe_instances(**which, **({"NextToken": token} if token else {}))["Xml"]
        try:
            with _parsing:
                return _parse(xml)
        except ParseError as error:
            raise region.client.refused(502, f"Its answer cannot be read: {error}") from None

    return await every_page(lambda token: region.using("ec2", lambda ec2: read(ec2, token)))


async def instances(region: Region) -> list[Json]:
    shown = ("name", "id", "state", "type", "zone", "addresses", "created")
    return [{key: each[key] for key in shown} for each in await describe(region)]


async def impaired(region: Region) -> list[Json]:
    """Those that fail a status check, which EC2 still calls running."""

    async def failing(check: str) -> set[str]:
        only = [{"Name": f"{check}-status.status", "Values": ["impaired"]}]
        found = await region.all("ec2", "describe_instance_status", "InstanceStatuses", Filters=only)
        return {each["InstanceId"] for each in found if each[_CHECKS[check]]["Status"] == "impaired"}

    failed = dict(zip(_CHECKS, await asyncio.gather(*map(failing, _CHECKS)), strict=True))
    if not (ids := sorted(set().union(*failed.values()))):
        return []
    return [
        each | {"state": f"failed {' and '.join(name for name in _CHECKS if each['id'] in failed[name])} status check"}
        for each in await describe(region, ids)
    ]


def _rules(permissions: list[Json]) -> str:
    def rule(each: Json) -> str:
        low, high = each.get("FromPort", -1), each.get("ToPort", -1)
        ports = "" if low == -1 else f"/{low}" if high in (low, -1) else f"/{low}-{high}"
        kinds = {"IpRanges": "CidrIp", "Ipv6Ranges": "CidrIpv6", "UserIdGroupPairs": "GroupId"}
        kinds["PrefixListIds"] = "PrefixListId"
        peers = " ".join(peer.get(key, "") for kind, key in kinds.items() for peer in each.get(kind, ()))
        return f"{'all' if each['IpProtocol'] == '-1' else each['IpProtocol']}{ports} {peers}"

    return ", ".join(map(rule, permissions))


async def security_groups(region: Region) -> list[Json]:
    return [
        {"name": each["GroupName"], "id": each["GroupId"], "vpc": each.get("VpcId")}
        | {"inbound": _rules(each["IpPermissions"]), "outbound": _rules(each.get("IpPermissionsEgress", []))}
        for each in await region.all("ec2", "describe_security_groups", "SecurityGroups", MaxResults=_PAGE)
    ]
