"""From an observation to the frame that replay keeps, and from the latest frames to the network's input."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from rlterm.agents.deep.screens import Lens
from rlterm.agents.deep.settings import DQNSettings
from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.errors import Error
from rlterm.envs.task import Task


class Senses(ABC):
    """`offset` is subtracted from every frame. It is part of the run's state."""

    shape: tuple[int, ...]  # of one input
    offset: Array  # shaped and typed like one frame

    @abstractmethod
    def frames(self, observations: Array) -> Array:
        """A row for each encoded observation."""

    @abstractmethod
    def inputs(self, frames: Array, rows: Array) -> torch.Tensor:
        """A batch, in which sample i is made of the frames `rows[i]`, newest first."""


class States(Senses):
    """One-hot."""

    def __init__(self, task: Task, settings: DQNSettings) -> None:
        self._states = task.states
        self.shape, self.offset = (task.states * settings.frames,), np.zeros(1, np.int32)

    def frames(self, observations: Array) -> Array:
        return observations.astype(np.int32)

    def inputs(self, frames: Array, rows: Array) -> torch.Tensor:
        places = frames[rows, 0] + self._states * np.arange(rows.shape[1])
        return torch.zeros(len(rows), *self.shape).scatter_(1, torch.from_numpy(places), 1)


class Vectors(Senses):
    def __init__(self, task: Task, settings: DQNSettings) -> None:
        low, high = task.bounds if settings.normalize else np.outer((-1, 1), np.ones(len(task.variables)))
        self.offset, self._gain = ((high + low) / 2).astype(np.float32), (2 / (high - low)).astype(np.float32)
        self.shape, self._title = (len(low) * settings.frames,), task.title

    def frames(self, observations: Array) -> Array:
        if not np.abs(observations).max() < 1e30:
            raise Error(f"{self._title} gave an observation that holds {np.abs(observations).max()}.")
        return observations.astype(np.float32)

    def inputs(self, frames: Array, rows: Array) -> torch.Tensor:
        return _interleaved(frames, rows, self.offset, self._gain)


class Pixels(Senses):
    """Small grey frames, less the background, so that what moves stands out against zeros."""

    def __init__(self, task: Task, settings: DQNSettings) -> None:
        space: Any = task.observation_space
        self._order = (1, 2, 0) if space.shape[0] <= 4 < space.shape[2] else (0, 1, 2)  # channels last
        self._brightness = 255 if space.dtype.kind == "f" and space.high.max() <= 1 else 1
        height, width, _ = (space.shape[axis] for axis in self._order)
        if settings.crop_top + settings.crop_bottom >= height:
            raise Error(f"crop_top and crop_bottom leave nothing of a screen of {height} rows.")
        self.lens = Lens(settings.crop_top, height - settings.crop_bottom, width, settings.size)
        self.shape, self.offset = (settings.frames, settings.size, settings.size), np.zeros(settings.size**2, np.uint8)
        self._gain = np.full(len(self.offset), 1 / settings.grey_unit, np.float32)

    def find_background(self, frames: Array) -> None:
        if len(lit := frames[frames.any(axis=1)]):
            self.offset[:] = np.median(lit, axis=0)

    def frames(self, observations: Array) -> Array:
        return self.unblanked(np.array([self.lens.shrink(self.rgb(each)) for each in observations]))

    def rgb(self, image: Array) -> Array:
        image = image.transpose(self._order)
        if image.dtype != np.uint8:
            image = np.clip(np.nan_to_num(image * self._brightness), 0, 255).astype(np.uint8)
        return np.ascontiguousarray(image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]])

    def unblanked(self, frames: Array) -> Array:
        """A black screen counts as background alone. As its negative, it would drown the frames beside it."""
        frames[~frames.any(axis=1)] = self.offset
        return frames

    def inputs(self, frames: Array, rows: Array) -> torch.Tensor:
        batch = _interleaved(frames, rows, self.offset, self._gain)
        return batch.view(len(rows), *self.shape[1:], -1).permute(0, 3, 1, 2)  # channels last is fastest


def _interleaved(frames: Array, rows: Array, offset: Array, gain: Array) -> torch.Tensor:
    batch = torch.empty(len(rows), len(offset) * rows.shape[1])  # torch aligns it, and sums can depend on alignment
    _interleave(frames.take(rows, 0), offset, gain, batch.numpy(), (0,) * rows.shape[1])
    return batch


@kernel
def _interleave(stacks: Array, offset: Array, gain: Array, out: Array, depth: tuple[int, ...]) -> None:
    """A tuple's length is a constant to the compiler, which can then vectorise."""
    for sample in range(len(stacks)):
        frames, cells = stacks[sample], out[sample]
        for i in range(len(offset)):
            for k in range(len(depth)):
                cells[i * len(depth) + k] = (np.float32(frames[k, i]) - np.float32(offset[i])) * gain[i]


def senses_for(task: Task, settings: DQNSettings) -> Senses:
    return (States if task.states else Vectors if task.variables else Pixels)(task, settings)


class Recent:
    """The latest frames of some episodes, newest first. An episode's first frame stands in for those before it."""

    def __init__(self, first: Array, depth: int) -> None:
        self.stacks = np.repeat(first[:, None], depth, axis=1)
        self.frames = self.stacks.reshape(-1, first.shape[1])
        self.rows = np.arange(len(self.frames)).reshape(-1, depth)

    def push(self, frames: Array) -> None:
        self.stacks[:, 1:] = self.stacks[:, :-1]
        self.stacks[: len(frames), 0] = frames
