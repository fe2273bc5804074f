"""A model learned from experience, for the methods that plan with one (Sutton and Barto, section 8.1)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.defaults import step_of_change
from rlterm.agents.exploration import draw
from rlterm.agents.interaction import Interacting
from rlterm.agents.tabular.table import MAX_ENTRIES, TableSettings
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.errors import Error
from rlterm.core.random import Random
from rlterm.core.settings import setting
from rlterm.envs.book.gridworld import Gridworld
from rlterm.envs.task import Task

_MOST_OUTCOMES = 16


@dataclass(frozen=True)
class PlanningSettings(TableSettings):
    planning: int = setting(5, "planned updates for each real step", 0, 100_000)
    memory: int = setting(
        1, "outcomes of each pair that the model averages; 1 is the book's last seen", 1, 10**9, fixed=True
    )


@compiled
class LearnedModel(NamedTuple):
    """For each [state, action], its likeliest outcomes. The end of an episode is the state after the last."""

    chance: Array
    reward: Array
    next_state: Array
    tries: Array  # [state, action]
    memory: int

    def place_for(self, S: int, A: int, outcome: int) -> int:
        """Where that outcome is, or else the least likely one, which it will replace."""
        rarest = 0
        for k in range(self.chance.shape[2]):
            if self.next_state[S, A, k] == outcome and self.chance[S, A, k]:
                return k
            rarest = k if self.chance[S, A, k] < self.chance[S, A, rarest] else rarest
        return rarest

    def observe(self, S: int, A: int, R: float, outcome: int) -> None:
        k, chance = self.place_for(S, A, outcome), self.chance[S, A]
        self.tries[S, A] += 1
        share = 1 / min(self.tries[S, A], self.memory)
        for other in range(len(chance)):
            chance[other] = max(chance[other] * (1 - share), 1e-300) if chance[other] else 0.0  # never quite 0 again
        chance[k] += share
        weight = share / chance[k] if self.next_state[S, A, k] == outcome else 1.0
        self.reward[S, A, k] += weight * (R - self.reward[S, A, k])
        self.next_state[S, A, k] = outcome

    def sample(self, s: int, a: int, rng: Random) -> tuple[float, int]:
        k = draw(self.chance[s, a], rng) if self.chance.shape[2] > 1 else 0
        return self.reward[s, a, k], self.next_state[s, a, k]


def keep_model(agent: Interacting) -> LearnedModel:
    """A model that is part of the agent's state."""
    states, memory = agent.task.states, agent.settings.memory
    shape = states, len(agent.task.actions), min(memory, states + 1, _MOST_OUTCOMES)
    if np.prod(shape) > MAX_ENTRIES:
        raise Error(f"a model of {states:,} states would pass {MAX_ENTRIES:,} entries. Lower `memory`.")
    return LearnedModel(
        agent.keep("model.chance", np.zeros(shape)),
        agent.keep("model.reward", np.zeros(shape)),
        agent.keep("model.next_state", np.zeros(shape, np.int64), states + 1),
        agent.keep("model.tries", np.zeros(shape[:2], np.int64), 2**62),
        memory,
    )


def is_certain(task: Task) -> bool:
    """Whether each action is known to have one outcome, so that the last one seen is all that a model needs."""
    if isinstance(task, Gridworld):
        return not task.definition.rules.noise
    if (model := task.model) is None or task.rewards is None:
        return False
    return bool(((model.successor == model.successor[..., :1]) | (model.probability == 0)).all())


def planning_defaults(task: Task, usual: dict[str, Any]) -> dict[str, Any]:
    """Planning makes more of each step, so it takes fewer than the `usual` budget."""
    if not is_certain(task):
        return usual | {
            "memory": 10**6,
            "budget": min(usual["budget"], 10**6) if task.model is None else usual["budget"],
        }
    if step_of_change(task):
        return usual | {"planning": 20}
    budget = max(10_000, usual["budget"] // 50)
    return usual | {"budget": budget, "epsilon_steps": budget // 2, "epsilon_end": 0.1, "alpha": 0.5, "alpha_end": 0.5}
