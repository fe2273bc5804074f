"""What a network sees of a task: the shape of its input, and the scaling that was measured at the start."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlterm.core.arrays import Array, State
from rlterm.core.errors import Error
from rlterm.core.random import derive
from rlterm.core.settings import Settings, setting
from rlterm.core.simd import LANES
from rlterm.envs.atari import Atari
from rlterm.envs.preprocessing.codecs import Given, PixelCodec, PlanesCodec, Shrinker, StateCodec, VectorCodec, give
from rlterm.envs.preprocessing.frames import FrameStore
from rlterm.envs.resize import LUMA, Resize, areas
from rlterm.envs.task import Task
from rlterm.envs.vector import VectorEnv, vector_env

MOST_JITTER = 16


@dataclass(frozen=True)
class PreprocessingSettings(Settings):
    frames: int = setting(1, "how many of the latest observations the network sees", 1, 32, fixed=True)
    normalize: bool = setting(True, "scale vectors to ±1, or subtract the background from pixels", fixed=True)
    size: int = setting(42, "width and height to which a picture is shrunk", 1, 512, fixed=True)
    crop_top: int = setting(0, "rows cut from the top of a picture", 0, 4096, fixed=True)
    crop_bottom: int = setting(0, "rows cut from the bottom of a picture", 0, 4096, fixed=True)
    colour: bool = setting(False, "keep a picture's red, green and blue apart; Atari is always grey", fixed=True)
    grey_unit: float = setting(32.0, "grey levels that make one unit of input", 1, 255, fixed=True)
    soft_clip: bool = setting(False, "squash a pixel's input x to 2x / (1 + |x|)", fixed=True)
    differences: bool = setting(False, "see the newest picture, and the changes that led to it", fixed=True)


class Preprocessor(ABC):
    shape: tuple[int, ...]  # of one input
    sparse = True  # whether inputs are written as lists of what is not 0
    longest: int  # record, in bytes
    usual: int  # about how long one is
    resize: Resize | None = None
    row_length = 0

    def __init__(self, task: Task, settings: PreprocessingSettings) -> None:
        self.task, self.depth = task, settings.frames
        shape = task.observations.shape
        pixels = max(math.prod(shape), shape[2] * settings.size**2) if task.gives_pixels else 0
        self._given = Given(
            np.zeros(0 if pixels else len(task.variables) or 1), np.zeros(pixels, np.uint8), np.zeros(1, bool)
        )

    @abstractmethod
    def codec(self, copies: int) -> Any: ...

    def arrays(self) -> State:
        """The scaling, live. It belongs in a run's state. Call `rescaled` after a change."""
        return {}

    def rescaled(self) -> None:  # noqa: B027
        pass

    def store(self, copies: int, length: int = 0) -> FrameStore:
        """By default, with room for the present input alone."""
        length = max(length, self.depth + 1)
        return FrameStore(self.codec(copies), self._given, self.longest, copies, length, self.depth, self.row_length)

    def envs(self, count: int, seed: int, purpose: str = "copy") -> VectorEnv:
        return vector_env(self.task, count, seed, purpose, self.resize)

    def input_name(self, place: int) -> str:
        """Of an entry of a flat input."""
        if self.task.states:
            age, state = divmod(place, self.task.states)
            return f"state {self.task.describe(state)}" + f" −{age}" * (age > 0)
        variable, age = divmod(place, self.depth)
        return self.task.variables[variable] + f" −{age}" * (age > 0)

    def observe(self, observation: Any) -> Array:
        """A raw Gymnasium observation, as the vector env would give it."""
        return self.task.encode(observation)


class States(Preprocessor):
    def __init__(self, task: Task, settings: PreprocessingSettings) -> None:
        super().__init__(task, settings)
        self.shape, self.longest, self.usual = (task.states * self.depth,), 4, 4

    def codec(self, copies: int) -> StateCodec:
        return StateCodec(self.task.states)


class Vectors(Preprocessor):
    sparse = False

    def __init__(self, task: Task, settings: PreprocessingSettings) -> None:
        super().__init__(task, settings)
        low, high = task.bounds if settings.normalize else np.outer((-1, 1), np.ones(len(task.variables)))
        self._offset, self._gain = (high + low) / 2, 2 / np.where(high > low, high - low, 2)
        self.shape, self.longest, self.usual = (len(low) * self.depth,), 4 * len(low), 4 * len(low)

    def codec(self, copies: int) -> VectorCodec:
        return VectorCodec(self._offset, self._gain)

    def arrays(self) -> State:
        return {"offset": self._offset, "gain": self._gain}


class Planes(Preprocessor):
    """Scaled so that 0 stays 0."""

    def __init__(self, task: Task, settings: PreprocessingSettings) -> None:
        super().__init__(task, settings)
        height, width, planes = task.observations.shape
        largest = np.abs(task.bounds).max(axis=0) * settings.normalize
        self._gain = 1 / np.where(largest > 0, largest, 1)
        self._places = np.arange(len(largest)).reshape(planes, height, width).transpose(1, 2, 0).ravel()
        self.shape, self.longest, self.usual = (
            (planes * self.depth, height, width),
            4 + 8 * len(largest),
            2 * len(largest),
        )

    def codec(self, copies: int) -> PlanesCodec:
        return PlanesCodec(self._places, self._gain)

    def arrays(self) -> State:
        return {"gain": self._gain}


class Pixels(Preprocessor):
    resize: Resize

    def __init__(self, task: Task, settings: PreprocessingSettings, seed: int) -> None:
        super().__init__(task, settings)
        height, width, channels = task.observations.shape
        if settings.crop_top + settings.crop_bottom >= height:
            raise Error(f"crop_top and crop_bottom leave nothing of a screen of {height} rows.")
        if settings.colour and isinstance(task, Atari):
            raise Error("colour must be false: Atari screens are made grey as they are emulated.")
        self.resize = Resize(settings.crop_top, height - settings.crop_bottom, settings.size, settings.size)
        grey = task.observations.kind == "rgb" and not settings.colour
        mixes = np.array([LUMA]) if grey else 256 * np.eye(channels, dtype=np.int64)
        size = len(mixes) * settings.size**2
        scratch = np.ones(height, bool), np.zeros(width + 1, np.int64), np.zeros(size, np.uint8)
        picture = self._given.pixels[: height * width * channels].reshape(height, width, channels)
        self._shrinker = Shrinker(areas(self.resize, width), mixes, picture, *scratch)
        self.shape, self.row_length = (len(mixes) * self.depth, settings.size, settings.size), settings.size
        self._style = float(settings.grey_unit), settings.differences, settings.soft_clip

        sample = self._random_frames(seed)
        self._background = np.zeros(size, np.uint8)
        if settings.normalize and len(lit := sample[sample.any(axis=1)]):
            self._background[:] = np.median(lit, axis=0)
        changing = np.mean(sample[1:] != sample[:-1]) + np.mean(sample != self._background) / 8
        self.longest, self.usual = 16 + 4 * size, 16 + int(4 * size * changing)  # good play is busier, so twice that
        self._margin = (MOST_JITTER + 1) * settings.size + LANES
        self._backdrop = np.zeros(1 << (size + 2 * self._margin + LANES).bit_length(), np.float32)
        self.rescaled()

    def _random_frames(self, seed: int, count: int = 200) -> Array:
        """What a random player sees."""
        envs, frames = self.envs(1, seed, "background"), []
        rng = np.random.default_rng(derive(seed, "background"))
        space: Any = self.task.action_space
        with envs.running():
            for _ in range(count):
                action = rng.normal(size=(1, space.low.size)) if self.task.continuous else rng.integers(space.n, size=1)
                give(self._given, envs.step(action).observations[0])
                self._shrinker.take_in(self._given)
                frames.append(self._shrinker.frame.copy())
        return np.array(frames)

    def codec(self, copies: int) -> PixelCodec:
        size = len(self._background)
        inside, previous = (np.arange(size + LANES) < size).astype(np.float32), np.zeros((copies, size), np.uint8)
        arrays = self._background, previous, self._backdrop, np.zeros_like(self._backdrop), inside
        return PixelCodec(self._shrinker, *arrays, self._margin, *self._style)

    def arrays(self) -> State:
        return {"offset": self._background}

    def rescaled(self) -> None:
        self._backdrop[self._margin :][: len(self._background)] = self._background

    def observe(self, observation: Any) -> Array:
        if not isinstance(self.task, Atari):
            return super().observe(observation)
        if np.shape(observation) != self.task.observation_space.shape:
            raise Error(
                f"expected a raw frame of shape {self.task.observation_space.shape}, not {np.shape(observation)}."
            )
        return self.resize.apply(np.asarray(observation, np.uint8))


def preprocessor(task: Task, settings: PreprocessingSettings, seed: int) -> Preprocessor:
    if task.gives_pixels:
        return Pixels(task, settings, seed)
    return (States if task.states else Planes if task.observations.kind == "planes" else Vectors)(task, settings)
