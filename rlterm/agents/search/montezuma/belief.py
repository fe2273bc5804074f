"""A belief over an Atari game with sticky actions, whose particles are saved emulators."""

from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rlterm.agents.search.go_explore.archive import joined, split
from rlterm.agents.search.particles import start_scenario
from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.errors import require
from rlterm.core.random import Random
from rlterm.envs import montezuma
from rlterm.envs.atari.emulator import Emulator, EmulatorSpec, in_colour

_RECALLED = 64  # moves


class Particle(NamedTuple):
    saved: bytes
    held: int  # the action in force
    weight: float


class EmulatorBelief:
    """It sees the real game's frames alone. Its emulator is its own, and so are the draws of its sticky actions."""

    dynamics = montezuma.RamFeatures()
    ceiling = 255

    def __init__(self, spec: EmulatorSpec, most: int, rng: Random) -> None:
        self.emulator, self.most, self.rng = Emulator(spec), most, rng
        self._opening = Particle(self.emulator.console.save().tobytes(), 0, 1.0)
        self.particles, self._lives = [self._opening], 0
        self._recent = np.zeros((_RECALLED, len(montezuma.GRAIN)), np.uint8)  # summaries, the newest first

    def _load(self, particle: Particle) -> None:
        self.emulator.console.load(np.frombuffer(particle.saved, np.uint8))
        self.emulator.now.held, self._lives = particle.held, self.emulator.ale.lives()

    def ram(self, particle: Particle) -> Array:
        self._load(particle)
        return self.emulator.ale.getRAM()

    @property
    def summary(self) -> Array:
        """Of the likeliest particle."""
        return montezuma.summarise(self.ram(self.particles[0]))

    @property
    def drawn_summary(self) -> Array:
        return montezuma.summarise(self.emulator.ale.getRAM())

    def recent_visits(self, summary: Array) -> int:
        """How many of the latest real moves ended in a state like this."""
        return int((self._recent == summary // montezuma.GRAIN).all(axis=1).sum())

    def draw_particle(self, scenario: int) -> None:
        start_scenario(self.rng, scenario, self.emulator.rng)
        sums = np.cumsum([particle.weight for particle in self.particles])
        self._load(self.particles[sums[:-1].searchsorted(self.emulator.rng.uniform() * sums[-1])])

    def simulate(self, action: int) -> tuple[int, float, bool]:
        """Any points count as 1, and a lost life ends the simulation."""
        ale, reward = self.emulator.ale, self.emulator.press(action)
        observation = xxh3_64_intdigest(self.emulator.console.screen.data) >> 1
        return observation, min(reward, 1), ale.lives() < self._lives or ale.game_over()

    def begin(self) -> None:
        self.particles, self._recent[:] = [self._opening], 0

    def update_belief(self, action: int, observation: Array) -> bool:
        """Try each way that the action could have stuck, and keep those that draw the frame that was seen.

        False means that none did, so the nearest were kept.
        """
        emulator, frames = self.emulator, self.emulator.game.frames
        outcomes: dict[tuple[int, bytes, int], Particle] = {}
        for particle in self.particles:
            for delay, chance in enumerate(self._delays() if particle.held != action else [1.0]):
                self._load(particle)
                emulator.game.press_after(action, delay)
                pooled_or_not = (in_colour(frames[first:], emulator.palette) for first in range(len(frames)))
                miss = min(np.count_nonzero(each != observation) for each in pooled_or_not)
                key = int(miss), emulator.ale.getRAM().tobytes(), (held := int(emulator.now.held))
                weight = particle.weight * chance + (outcomes[key].weight if key in outcomes else 0)
                outcomes[key] = Particle(emulator.console.save().tobytes(), held, weight)
        least = min(outcomes)[0]
        kept = sorted((each for key, each in outcomes.items() if key[0] == least), key=lambda each: -each.weight)
        total = sum(each.weight for each in kept[: self.most])
        self.particles = [each._replace(weight=max(each.weight / total, 1e-30)) for each in kept[: self.most]]
        self._recent[:] = [self.summary // montezuma.GRAIN, *self._recent[:-1].copy()]
        self.rng.uniform()  # the next search gets new scenarios
        return least == 0

    def _delays(self) -> list[float]:
        """The chance that a new action takes hold after each number of frames. None is ruled out."""
        sticky, frames = self.emulator.spec.stepping.sticky, self.emulator.spec.stepping.frameskip
        chances = [*(sticky**delay * (1 - sticky) for delay in range(frames)), sticky**frames]
        return [max(chance, 1e-30) for chance in chances] if sticky else [1.0]

    def _own(self) -> State:
        return {"recent": self._recent, "rng": self.rng.word}

    def state(self) -> State:
        saved, held, weights = zip(*self.particles, strict=True)
        return {**joined(list(saved)), "held": np.array(held), "weights": np.array(weights), **self._own()}

    def restore(self, state: State) -> None:
        fill(self._own(), state)
        held, weights = state["held"].astype(int), state["weights"]
        require_indices(held, len(self.emulator.spec.stepping.buttons), "a particle's action")
        require(0 < len(held) <= self.most and np.all((weights > 0) & (weights <= 1)), "a particle's weight")
        self.particles = list(map(Particle, split(state, len(held)), held.tolist(), weights.tolist()))
