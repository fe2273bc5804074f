"""What this process may use. Docker, Kubernetes and Slurm allow less than the machine has, through cgroups."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIP, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores() -> int:
    """How many cores this process can keep busy."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group, version in _groups("cpu"):
        with contextlib.suppress(OSError, ValueError):  # no such file, or a quota of "max"
            files = ["cpu.max"] if version == 2 else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            quota, period = (int(word) for file in files for word in (group / file).read_text().split())
            if quota > 0:
                counts.append(math.ceil(quota / period))
    return min(counts)


def free_memory() -> int:
    """How many more bytes this process can take."""
    amounts = [int(psutil.virtual_memory().available)]
    for group, version in _groups("memory"):
        limit, usage = ("max", "current") if version == 2 else ("limit_in_bytes", "usage_in_bytes")
        with contextlib.suppress(OSError, ValueError):
            room = int((group / f"memory.{limit}").read_text()) - int((group / f"memory.{usage}").read_text())
            amounts.append(max(0, room + _file_cache(group, "" if version == 2 else "total_")))
    return min(amounts)


def _file_cache(group: Path, prefix: str) -> int:
    """Usage counts cached files, which the kernel gives back on demand."""
    with contextlib.suppress(OSError):
        stats = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return sum(int(stats.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
    return 0


def _groups(controller: str) -> Iterator[tuple[Path, int]]:
    """This process's cgroups and all above them, since each one's limit holds, with their cgroup versions."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                yield (_MOUNT / controller / group, 1) if controllers else (_MOUNT / group, 2)
