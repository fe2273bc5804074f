"""An Atari console that plays as the Gymnasium env does, and whose whole state can be saved."""

from typing import NamedTuple

import numpy as np
from ale_py import ALEInterface, ALEState, LoggerMode, roms

from rlterm.core.arrays import Array, State, fill, record, require_indices
from rlterm.core.errors import DamagedError
from rlterm.core.random import generator

ALEInterface.setLoggerMode(LoggerMode.Error)


class Rules(NamedTuple):
    """All that an emulator needs to know of its task, small enough to send to a helper process."""

    game: str
    mode: int | None
    difficulty: int | None
    buttons: tuple[int, ...]  # ALE's code for each action
    frameskip: int
    sticky: float  # the chance, at each frame, that the last action stays held
    noops: int  # the most idle steps before an episode begins
    flicker: float  # the chance that an observation is blank
    limit: int  # in steps
    frame_limit: int


class Emulator:
    """A world, like `GymWorld`. `observation` is the RGB screen, overwritten by each step.

    ALE's own sticky actions keep the held action outside its saved state, so stickiness is applied here.
    """

    def __init__(self, rules: Rules, seed: int) -> None:
        self.rules, self.rng, self.ale = rules, generator(seed, "emulator"), ALEInterface()
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("random_seed", 0)
        self.ale.setInt("max_num_frames_per_episode", rules.frame_limit)
        rom = roms.get_rom_path(rules.game)
        assert rom, "Gymnasium has made this game already"
        self.ale.loadROM(rom)
        if rules.mode is not None:
            self.ale.setMode(rules.mode)
        if rules.difficulty is not None:
            self.ale.setDifficulty(rules.difficulty)
        self.observation = np.zeros((*self.ale.getScreenDims(), 3), np.uint8)
        self._counters = np.zeros(2, np.int64)
        self.now = record(("held", "elapsed"), self._counters)
        self.reset()

    def reset(self) -> None:
        self.ale.reset_game()
        self.now.held = 0
        for _ in range(self.rng.below(self.rules.noops + 1)):
            self.press(0)
        self.now.elapsed = 0
        self.look()

    def step(self, action: int) -> tuple[float, bool, bool]:
        """Take an action and update `observation`. Returns the reward, terminated and truncated."""
        reward = self.press(action)
        self.look()
        self._counters[1] += 1
        truncated = bool(self._counters[1] >= self.rules.limit) or self.ale.game_truncated()
        return reward, self.ale.game_over(with_truncation=False), truncated

    def press(self, action: int) -> float:
        """The frames of one step, without a look at the screen. Returns their reward."""
        rules, held, reward = self.rules, int(self._counters[0]), 0.0
        for _ in range(rules.frameskip):
            if held != action and not (rules.sticky and self.rng.uniform() < rules.sticky):
                self._counters[0] = held = action
            reward += self.ale.act(rules.buttons[held])
        return reward

    def look(self) -> None:
        if self.rules.flicker and self.rng.uniform() < self.rules.flicker:
            self.observation[:] = 0
        else:
            self.ale.getScreenRGB(self.observation)

    def console(self) -> Array:
        """The machine alone, as bytes: no screen, held action or generator."""
        return np.frombuffer(self.ale.cloneState().serialize(), np.uint8)

    def load_console(self, data: Array) -> None:
        try:
            self.ale.restoreState(ALEState(data.tobytes()))
        except (SystemError, RuntimeError, ValueError, MemoryError):
            raise DamagedError(f"an emulator's state is not one of {self.rules.game}") from None

    def _own(self) -> State:
        return {"screen": self.observation, "counters": self._counters, "rng": self.rng.word}

    def state(self) -> State:
        return {"console": self.console(), **self._own()}

    def restore(self, state: State) -> None:
        fill(self._own(), state)
        require_indices(self._counters[0], len(self.rules.buttons), "the held action")
        self.load_console(state["console"])
