"""POMCP (Silver and Veness, 2010): tree search from a belief of particles, with rollouts to value new nodes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from rlterm.agents.search.base import SearchAgent, SearchSettings
from rlterm.agents.search.particles import Particles, particles
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.errors import UnsuitableError
from rlterm.core.random import Random
from rlterm.core.settings import setting
from rlterm.envs.hidden.foggy_lake import FoggyLake
from rlterm.envs.hidden.pomdp import Hidden
from rlterm.envs.hidden.rocksample import RockSample
from rlterm.envs.hidden.tiger import Tiger
from rlterm.envs.task import Task

_DEFAULTS: dict[type, dict[str, Any]] = {
    Tiger: {"simulations": 4096, "exploration": 300, "depth": 20},
    RockSample: {"simulations": 16384, "exploration": 15},
    FoggyLake: {"simulations": 4096, "exploration": 0.5, "depth": 100},
}


@dataclass(frozen=True)
class POMCPSettings(SearchSettings):
    preferred: bool = setting(True, "follow the task's hand-written advice; else try every action, roll out at random")


@compiled
class Rollouts(NamedTuple):
    gamma: float
    preferred: bool

    def evaluate_leaf(self, belief: Particles, priors: Array, moves_left: int) -> float:
        dynamics, summary = belief.dynamics, belief.drawn_summary
        for a in range(len(priors)):
            priors[a] = dynamics.allows(summary, a) and (not self.preferred or dynamics.prefers(summary, a))
        total, weight = 0.0, 1.0
        for _ in range(moves_left):
            if self.preferred:
                action = dynamics.rollout_action(belief.drawn[0], summary)
            else:
                action = belief.scenario_rng.below(len(priors))
                while not dynamics.allows(summary, action):
                    action = belief.scenario_rng.below(len(priors))
            _, reward, ended = belief.simulate(action)
            total, weight = total + weight * reward, weight * self.gamma
            if ended:
                break
        return total


class POMCP(SearchAgent):
    settings_class = POMCPSettings
    puct = False
    task: Hidden

    @classmethod
    def accept(cls, task: Task) -> Task:
        if not isinstance(task, Hidden):
            raise UnsuitableError("needs a task with hidden state: tiger, rocksample or foggy-lake")
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return {"budget": 10_000_000, "gamma": task.discount, "patience": 16, **_DEFAULTS[type(task)]}

    def new_belief(self, rng: Random) -> Particles:
        return particles(self.task, self.settings.particles, rng, self.task.advice_reads_summary)

    def evaluator(self) -> Rollouts:
        return Rollouts(self.settings.gamma, self.settings.preferred)
