"""The episode so far, for methods that look back over it: S₀, A₀, R₁, S₁, A₁, R₂, and so on."""

from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.interaction import Interacting
from rlterm.agents.story import story
from rlterm.core.arrays import Array
from rlterm.core.compiled import as_vector, compiled
from rlterm.core.errors import Error
from rlterm.core.figures import Explanation
from rlterm.core.tape import Step, Tape
from rlterm.envs.task import Task

MAX_LENGTH = 1_000_000


@compiled
class Episode(NamedTuple):
    observations: Array
    actions: Array
    rewards: Array  # [t] holds R(t+1)

    def extend(self, observation: Any, A: int, R: float, tape: Tape) -> int:
        """Keep this step. Returns how many the episode has had."""
        length = min(int(tape.now.t), len(self.actions))
        for i in range(self.observations.shape[1]):
            self.observations[length - 1, i] = as_vector(observation)[i]
        self.actions[length - 1], self.rewards[length - 1] = A, R
        return length

    def is_over(self, tape: Tape) -> bool:
        return bool(tape.now.terminated or tape.now.truncated)

    def due(self, T: int, n: int, tape: Tape) -> range:
        """The steps whose n-step return is known after T of them: one, or at the episode's end all that remain."""
        return range(max(T - n, 0), T if self.is_over(tape) else T - n + 1)

    def discounted_rewards(self, τ: int, T: int, γ: float) -> tuple[float, float]:
        """R(τ+1) + γ·R(τ+2) + … up to R(T), and the discount on what follows those."""
        total, discount = 0.0, 1.0
        for t in range(τ, T):
            total, discount = total + discount * self.rewards[t], discount * γ
        return total, discount

    def step_at(self, t: int) -> tuple[int, int, float]:
        """S(t), A(t) and R(t+1), where states are numbers."""
        return self.observations[t, 0], self.actions[t], self.rewards[t]


def keep_episode(agent: Interacting) -> Episode:
    """An episode that is part of the agent's state."""
    task, observation = agent.task, agent.world.observation
    if task.limit > MAX_LENGTH:
        raise Error(f"this algorithm keeps whole episodes, so env.max_episode_steps may be at most {MAX_LENGTH:,}.")
    observations = np.zeros((task.limit, len(observation)), observation.dtype)
    return Episode(
        agent.keep("episode.observations", observations, task.states or None),
        agent.keep("episode.actions", np.zeros(task.limit, np.int64), len(task.actions)),
        agent.keep("episode.rewards", np.zeros(task.limit)),
    )


def waiting(task: Task, step: Step, until: str = "Monte Carlo waits for the end") -> Explanation:
    """The explanation of a step that made no update."""
    return Explanation(story(task, step), notes=[f"No update yet: {until}. This was step {step.t:.0f}."])
