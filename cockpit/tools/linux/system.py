"""How a host is doing."""

from cockpit.backends.hosts.disks import disks
from cockpit.backends.hosts.processes import overview
from cockpit.catalogue.tool import Call, Result, tool
from cockpit.records import Risk
from cockpit.targets.host import Host, HostArgs
from cockpit.threads import in_thread


@tool(
    "linux",
    Risk.READ,
    noun="host",
    program="uptime",
    examples=[{}],
    keywords="slow cpu ram swap health status out of memory server machine",
)
async def linux_host_overview(call: Call[Host], args: HostArgs) -> Result:
    """Show a host's load, memory, uptime and fullest disks."""
    return await in_thread(overview) | {"fullest_disks": (await disks())[:3]}


@tool(
    "linux", Risk.READ, noun="disk", program="df", examples=[{}], keywords="df full space left free inodes mount volume"
)
async def linux_disk_usage(call: Call[Host], args: HostArgs) -> Result:
    """Show how full each file system is, in bytes and inodes, fullest first."""
    return {"disks": await disks()}
