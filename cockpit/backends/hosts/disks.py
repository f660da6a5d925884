"""How full this host's file systems are."""

import asyncio
import os
from typing import Any

from cockpit.threads import in_thread

_MOUNT_SECONDS = 3  # a dead network mount never answers
_ALWAYS_FULL = {"squashfs", "iso9660", "erofs", "devfs", "devtmpfs", "autofs"}


async def disks() -> list[dict[str, Any]]:
    """Fullest first."""

    def mounts() -> list[Any]:
        import psutil

        found = {mount.mountpoint: mount for mount in psutil.disk_partitions(all=True)}
        return [mount for mount in found.values() if mount.fstype not in _ALWAYS_FULL]

    measured = await asyncio.gather(*map(_measure, await in_thread(mounts)))
    return sorted(filter(None, measured), key=lambda disk: -disk.get("percent", 101))


async def _measure(mount: Any) -> dict[str, Any] | None:
    named = {"mount": mount.mountpoint, "type": mount.fstype}
    try:
        found = await asyncio.wait_for(in_thread(os.statvfs, mount.mountpoint), _MOUNT_SECONDS)
    except TimeoutError:
        return named | {"problem": "does not answer"}
    except OSError:
        return None
    used = found.f_blocks - found.f_bfree
    if not used + found.f_bavail:  # proc, cgroup and the like
        return None
    return named | {
        "size_bytes": found.f_blocks * found.f_frsize,
        "used_bytes": used * found.f_frsize,
        "free_bytes": found.f_bavail * found.f_frsize,
        "percent": round(100 * used / (used + found.f_bavail), 1),
        "inodes_percent": round(100 - 100 * found.f_ffree / found.f_files, 1) if found.f_files else None,
    }
