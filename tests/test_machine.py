"""Limits on cores and memory, from cgroup trees like those of Slurm and Docker."""

import os

import pytest

from rlterm.core import machine

MB = 2**20
SLURM_V2 = {
    "cgroup": "0::/slurm/job_7/step_0",
    "slurm/job_7/cpu.max": "250000 100000",
    "slurm/job_7/memory.max": 100 * MB,
    "slurm/job_7/memory.current": 70 * MB,
    "slurm/job_7/memory.stat": f"anon {50 * MB}\nactive_file {5 * MB}\ninactive_file {15 * MB}",
    "slurm/job_7/step_0/cpu.max": "max 100000",
    "slurm/job_7/step_0/memory.max": "max",
    "slurm/job_7/step_0/memory.current": 70 * MB,
}
DOCKER_V1 = {  # a container sees its own group at the top, whatever the path says
    "cgroup": "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/\n0::/",
    "cpu/cpu.cfs_quota_us": 50000,
    "cpu/cpu.cfs_period_us": 100000,
    "memory/memory.limit_in_bytes": 64 * MB,
    "memory/memory.usage_in_bytes": 34 * MB,
    "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {10 * MB}",
}
UNLIMITED_V1 = DOCKER_V1 | {"cpu/cpu.cfs_quota_us": -1, "memory/memory.limit_in_bytes": 2**63 - 4096}


@pytest.mark.parametrize(
    ("files", "cores", "megabytes"), [(SLURM_V2, 3, 50), (DOCKER_V1, 1, 40), (UNLIMITED_V1, 64, 900), ({}, 64, 900)]
)
def test_limits(files, cores, megabytes, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_MOUNT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 900 * MB}))
    assert (machine.cores(), machine.free_memory()) == (cores, megabytes * MB)
