"""EC2's instances and security groups.

Instances are read straight from the XML: botocore's parser builds every field of each, which takes several times
as long as the rest of a listing and holds the interpreter's lock against all other regions.
"""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, XMLParser

from cockpit.backends.clouds.aws.client import Region
from cockpit.backends.clouds.client import every_page, moment_text
from cockpit.backends.clouds.logins import Json

_PAGE = 1000
_PIECE = 64 * 1024  # other threads get a turn between pieces


def _keep_body(response_dict: Json, customized_response_dict: Json, **_: Any) -> None:
    if response_dict["status_code"] == 200:
        customized_response_dict["Xml"], response_dict["body"] = response_dict["body"], b"<Response/>"


def _parse(xml: bytes) -> tuple[list[Json], str | None]:
    parser = XMLParser()
    for start in range(0, len(xml), _PIECE):
        parser.feed(xml[start : start + _PIECE])
    root = parser.close()
    space = root.tag[: root.tag.find("}") + 1]

    def text(element: Element, *path: str) -> str:
        for step in path:
            if (child := element.find(space + step)) is None:
                return ""
            element = child
        return element.text or ""

    def items(element: Element, name: str) -> Iterator[Element]:
        found = element.find(space + name)
        return iter(() if found is None else found)

    def instance(item: Element) -> Json:
        tags = {text(tag, "key"): text(tag, "value") for tag in items(item, "tagSet")}
        addresses = (text(item, each) for each in ("privateIpAddress", "ipAddress", "ipv6Address"))
        return {
            "name": tags.pop("Name", "") or text(item, "instanceId"),
            "id": text(item, "instanceId"),
            "state": text(item, "instanceState", "name"),
            "type": text(item, "instanceType"),
            "zone": text(item, "placement", "availabilityZone"),
            "addresses": " ".join(filter(None, addresses)),
            "created": moment_text(text(item, "launchTime")),
            "tags": tags,
            "reason": text(item, "stateReason", "message"),
            "volumes": [
                f"{text(each, 'ebs', 'volumeId')} at {text(each, 'deviceName')}"
                for each in items(item, "blockDeviceMapping")
            ],
            "borrowed_addresses": [
                text(each, "association", "publicIp")
                for each in items(item, "networkInterfaceSet")
                if text(each, "association", "ipOwnerId") == "amazon"
            ],
        }

    found = [instance(item) for each in items(root, "reservationSet") for item in items(each, "instancesSet")]
    return found, text(root, "nextToken")


async def describe(region: Region, ids: list[str] | None = None) -> list[Json]:
    def read(ec2: Any, token: str | None) -> tuple[list[Json], str | None]:
        ec2.meta.events.register("before-parse.ec2.DescribeInstances", _keep_body, unique_id="keep-body")
        which = {"InstanceIds": ids} if ids else {"MaxResults": _PAGE}
        return _parse(ec2.describe_instances(**which, **({"NextToken": token} if token else {}))["Xml"])

    return await every_page(lambda token: region.using("ec2", lambda ec2: read(ec2, token)))


async def instances(region: Region) -> list[Json]:
    shown = ("name", "id", "state", "type", "zone", "addresses", "created")
    return [{key: each[key] for key in shown} for each in await describe(region)]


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
