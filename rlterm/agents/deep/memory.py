"""Refusing a run that cannot fit in memory, before any is taken."""

import contextlib
import math
from pathlib import Path

import psutil

from rlterm.agents.deep.network import Layer
from rlterm.agents.deep.replay import SLOT_BYTES
from rlterm.agents.deep.senses import Senses
from rlterm.agents.deep.settings import DQNSettings
from rlterm.core.errors import Error
from rlterm.core.words import number

_WEIGHT_COPIES = 14  # live, target, averaged and best, two moments, a gradient, and a snapshot of them all


def _free_bytes() -> int:
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError, ValueError):  # a container may allow less than the machine has
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def require_room(settings: DQNSettings, senses: Senses, layers: list[Layer]) -> None:
    least = settings.copies * 2 * (settings.frames + settings.n_step + 1)
    if settings.buffer < least:
        raise Error(f"buffer must be {least:,} or more, to hold a few samples from each of the copies.")
    outputs = math.prod(senses.shape) + sum(math.prod(layer.shape) for layer in layers)
    replay_bytes = settings.buffer * (senses.offset.nbytes + SLOT_BYTES)
    needs = {
        f"buffer={settings.buffer:,}, with its copy for `back`,": 2 * replay_bytes,
        "the network": 4 * _WEIGHT_COPIES * sum(layer.weights for layer in layers),
        f"batch={settings.batch:,}": 8 * settings.batch * outputs,
    }
    if sum(needs.values()) > (free := _free_bytes()):
        culprit = max(needs, key=needs.__getitem__)
        raise Error(f"{culprit} needs {number(needs[culprit] / 1e9)} GB, and only {number(free / 1e9)} GB is free.")
