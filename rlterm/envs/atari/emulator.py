"""An Atari game that plays as the Gymnasium env does, runs inside kernels, and whose whole state can be saved."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, record, require_indices
from rlterm.core.compiled import compiled, kernel
from rlterm.core.native import LIBC, foreign
from rlterm.core.random import Random, generator
from rlterm.envs.atari import ale

_compare = foreign(LIBC, "memcmp", "int32", "intp", "intp", "intp")
_copy = foreign(LIBC, "memcpy", "intp", "intp", "intp", "intp")

HELD, ELAPSED, LIVES = range(3)  # the counters


class Stepping(NamedTuple):
    """How the console's frames make an agent's steps."""

    buttons: Array  # ALE's code for each action
    frameskip: int
    sticky: float  # the chance, at each frame, that the last action stays held
    noops: int  # the most idle steps before an episode begins
    flicker: float  # the chance that an observation is blank
    limit: int  # in steps


class EmulatorSpec(NamedTuple):
    """All that an emulator needs to know of its task, small enough to send to a helper process."""

    game: str
    mode: int | None
    difficulty: int | None
    frame_limit: int  # 0 for none
    pooled: int  # how many of a step's last frames make its observation
    stepping: Stepping

    def console(self) -> ale.Console:
        return ale.Console(self.game, self.mode, self.difficulty, self.frame_limit)

    def with_actions(self, actions: tuple[int, ...]) -> "EmulatorSpec":
        return self._replace(stepping=self.stepping._replace(buttons=self.stepping.buttons[list(actions)]))


@compiled
class AtariGame(NamedTuple):
    """The compiled side of an emulator."""

    stepping: Stepping
    addresses: Array  # of the console and of its screen
    counters: Array
    rng: Random
    frames: Array  # the step's last, as places in the palette
    redrawn: Array  # is set for each row of `frames` that changes, so that a reader can skip the rest

    def reset(self) -> None:
        ale.reset_game(self.addresses[0])
        self.counters[HELD] = 0
        for frame in self.frames:
            self.capture_screen(frame)
        for _ in range(self.rng.below(self.stepping.noops + 1)):
            self.press(0)
        self.counters[ELAPSED], self.counters[LIVES] = 0, ale.lives(self.addresses[0])
        self.maybe_blank()

    def step(self, action: int) -> tuple[float, bool, bool]:
        """Returns the reward, terminated and truncated."""
        console, reward = self.addresses[0], self.press(action)
        self.maybe_blank()
        self.counters[ELAPSED] += 1
        self.counters[LIVES] = ale.lives(console)
        truncated = self.counters[ELAPSED] >= self.stepping.limit or ale.game_truncated(console) != 0
        return reward, ale.game_over(console, 0) != 0, truncated

    def press(self, action: int) -> float:
        """The frames of one step, with sticky actions. Returns their reward."""
        delay, sticky = 0, self.stepping.sticky if action != self.counters[HELD] else 0.0
        while sticky and delay < self.stepping.frameskip and self.rng.uniform() < sticky:
            delay += 1
        return self.press_after(action, delay)

    def press_after(self, action: int, delay: int) -> float:
        """The frames of one step, in the first `delay` of which the last action stays held."""
        reward, unseen = 0.0, self.stepping.frameskip - len(self.frames)
        for frame in range(self.stepping.frameskip):
            if frame == delay:
                self.counters[HELD] = action
            reward += ale.act(self.addresses[0], self.stepping.buttons[self.counters[HELD]], 1.0)
            if frame >= unseen:
                self.capture_screen(self.frames[frame - unseen])
        return reward

    def capture_screen(self, frame: Array) -> None:
        height, width = frame.shape
        for row in range(height):
            kept, shown = frame[row].ctypes.data, self.addresses[1] + row * width
            if _compare(kept, shown, width):
                _copy(kept, shown, width)
                self.redrawn[row] = True

    def maybe_blank(self) -> None:
        if self.stepping.flicker and self.rng.uniform() < self.stepping.flicker:
            self.frames[:] = 0
            self.redrawn[:] = True


def in_colour(frames: Array, palette: Array) -> Array:
    """The RGB observation: for each pixel and channel, the greatest of the frames."""
    picture = np.empty((*frames.shape[1:], 3), np.uint8)
    _pool(frames[0].ravel(), frames[-1].ravel(), palette, picture.reshape(-1, 3))
    return picture


@kernel
def _pool(first: Array, last: Array, palette: Array, out: Array) -> None:
    for i in range(len(out)):
        for channel in range(3):
            out[i, channel] = max(palette[first[i], channel], palette[last[i], channel])


class Emulator:
    """A world, like `GymWorld`. Given a `game`, it keeps its state in that one's arrays, and does not reset."""

    def __init__(self, spec: EmulatorSpec, seed: int = 0, game: AtariGame | None = None) -> None:
        self.spec, self.console = spec, spec.console()
        self.ale, self.palette, screen = self.console.ale, self.console.palette(), self.console.screen
        frames, redrawn = np.zeros((spec.pooled, *screen.shape), np.uint8), np.ones(len(screen), bool)
        addresses, counters = np.zeros(2, np.int64), np.zeros(3, np.int64)
        self.game = game or AtariGame(spec.stepping, addresses, counters, generator(seed, "emulator"), frames, redrawn)
        self.game.addresses[:] = self.console.address, screen.ctypes.data
        self.rng, self.now = self.game.rng, record(("held", "elapsed", "lives"), self.game.counters)
        self.reset, self.step, self.press = self.game.reset, self.game.step, self.game.press
        if game is None:
            self.reset()

    @property
    def observation(self) -> Array:
        return in_colour(self.game.frames, self.palette)

    def _own(self) -> State:
        drawing, drawn = self.console.frame_buffers()
        own = {"frames": self.game.frames, "counters": self.game.counters, "rng": self.rng.word}
        return {**own, "drawing": drawing, "drawn": drawn}

    def state(self) -> State:
        return {"console": self.console.save(), **self._own()}

    def restore(self, state: State) -> None:
        self.console.load(state["console"])
        fill(self._own(), state)
        require_indices(self.game.counters[HELD], len(self.spec.stepping.buttons), "the held action")
        self.game.redrawn[:] = True
