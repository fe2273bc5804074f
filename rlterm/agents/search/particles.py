"""A belief as a bag of states: a particle filter."""

from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.compiled import compiled, kernel, uncompiled
from rlterm.core.errors import require
from rlterm.core.random import Random
from rlterm.envs.hidden.pomdp import Hidden, generate


@kernel
def start_scenario(rng: Random, scenario: int, stream: Random) -> None:
    """Start `stream` on a scenario's own random numbers, which stay the same until `rng` is next drawn from."""
    stream.word[0] = rng.word[0] + np.uint64(scenario + 1) * np.uint64(0xD1342543DE82EF95)


@compiled
class Particles(NamedTuple):
    dynamics: Any
    particles: Array
    summary: Array  # of the real episode
    rng: Random
    summarising: bool  # whether simulations keep `drawn_summary` up to date
    scenario_rng: Random  # of the simulation under way
    drawn: Array  # its state
    drawn_summary: Array  # its summary
    moved: Array  # scratch
    weights: Array  # scratch
    ceiling: Array

    def draw_particle(self, scenario: int) -> None:
        start_scenario(self.rng, scenario, self.scenario_rng)
        self.drawn[0] = self.particles[self.scenario_rng.below(len(self.particles))]
        for i in range(len(self.summary) if self.summarising else 0):
            self.drawn_summary[i] = self.summary[i]

    def simulate(self, action: int) -> tuple[int, float, bool]:
        self.drawn[0], observation, reward, ended = generate(self.dynamics, self.drawn[0], action, self.scenario_rng)
        if self.summarising:
            self.dynamics.update_summary(self.drawn_summary, action, observation)
        return observation, reward, ended

    def rebuild(self) -> None:
        for i in range(len(self.particles)):
            self.particles[i] = self.dynamics.sample_state(self.summary, self.rng)

    def update_belief(self, action: int, observation: int) -> bool:
        """After a real move. False means that no particle fitted, so all were drawn afresh."""
        self.dynamics.update_summary(self.summary, action, observation)
        count, total, last = len(self.particles), 0.0, 0
        for i in range(count):
            self.moved[i], _, ended = self.dynamics.transition(self.particles[i], action, self.rng)
            weight = 0.0 if ended else self.dynamics.likelihood(self.moved[i], action, observation)
            self.weights[i] = total = total + weight
            last = i if weight > 0 else last
        if total == 0:
            self.rebuild()
            return False
        # Systematic resampling: evenly spaced marks along the summed weights.
        offset, source = self.rng.uniform(), 0
        for i in range(count):
            while source < last and self.weights[source] <= (i + offset) * total / count:
                source += 1
            self.particles[i] = self.moved[source]
        return True

    @uncompiled
    def begin(self) -> None:
        self.summary[:] = self.dynamics.initial_summary
        self.rebuild()

    @uncompiled
    def state(self) -> State:
        return {"particles": self.particles, "summary": self.summary, "rng": self.rng.word}

    @uncompiled
    def restore(self, state: State) -> None:
        fill(self.state(), state)
        require_indices(self.particles, self.dynamics.states, "a particle")
        require(np.all((self.summary >= 0) & (self.summary <= self.ceiling)), "the summary of the episode")


def particles(task: Hidden, count: int, rng: Random, summarising: bool) -> Particles:
    initial = task.dynamics.initial_summary
    return Particles(
        dynamics=task.dynamics,
        particles=np.zeros(count, np.int64),
        summary=initial.copy(),
        rng=rng,
        summarising=summarising,
        scenario_rng=Random(rng.word.copy()),
        drawn=np.zeros(1, np.int64),
        drawn_summary=initial.copy(),
        moved=np.zeros(count, np.int64),
        weights=np.zeros(count),
        ceiling=task.summary_ceiling,
    )
