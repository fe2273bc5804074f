"""What the tasks with hidden state share: compiled dynamics, and a Gymnasium env that calls them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.errors import Error
from rlterm.core.figures import Figure, Note
from rlterm.core.random import Random
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env

NOTHING = 0  # the observation that starts an episode


class Dynamics(Protocol):
    """A compiled POMDP whose states are the numbers below `states`.

    A summary holds, in a few numbers, all that an episode's actions and observations say of the state.
    """

    states: int
    observations: int
    initial_summary: Array  # the summary before the first move

    def transition(self, state: int, action: int, rng: Random) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the episode is over."""

    def likelihood(self, state: int, action: int, observation: int) -> float:
        """The chance of an observation, given the action and the state that it led to."""

    def update_summary(self, summary: Array, action: int, observation: int) -> None:
        """Bring a summary up to date, by Bayes' rule."""

    def sample_state(self, summary: Array, rng: Random) -> int:
        """A state drawn from those that a summary allows."""

    def write_features(self, summary: Array, out: Array) -> None:
        """A summary as the inputs of a network."""

    def allows(self, summary: Array, action: int) -> bool:
        """False for an action that is certain to achieve nothing."""

    def prefers(self, summary: Array, action: int) -> bool:
        """Hand-written advice on which of the allowed actions deserve a search."""

    def rollout_action(self, state: int, summary: Array) -> int:
        """Hand-written advice on what to do in a rollout, which is in the simulated `state`."""


@kernel
def generate(dynamics: Dynamics, state: int, action: int, rng: Random) -> tuple[int, int, float, bool]:
    """The generative model: a next state, an observation, a reward, and whether the episode is over."""
    state, reward, ended = dynamics.transition(state, action, rng)
    draw = rng.uniform()
    for observation in range(dynamics.observations - 1):
        draw -= dynamics.likelihood(state, action, observation)
        if draw < 0:
            return state, observation, reward, ended
    return state, dynamics.observations - 1, reward, ended


@kernel
def bayes(chance: float, if_true: float, if_false: float) -> float:
    """A chance after evidence with these likelihoods. Evidence that was thought impossible is believed."""
    total = chance * if_true + (1 - chance) * if_false
    return chance * if_true / total if total > 0 else if_true / (if_true + if_false)


class HiddenEnv(gym.Env[Any, Any]):
    def __init__(self, dynamics: Any, actions: int) -> None:
        self.dynamics, self.state = dynamics, 0
        self.action_space = gym.spaces.Discrete(actions)
        self.observation_space = gym.spaces.Discrete(dynamics.observations)

    def _random(self) -> Random:
        return Random(np.array([self.np_random.bit_generator.random_raw()], np.uint64))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.state = self.dynamics.sample_state(self.dynamics.initial_summary, self._random())
        return NOTHING, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if not (self.action_space.contains(action) and 0 <= self.state < self.dynamics.states):
            raise Error(f"cannot take the action {action!r} of {self.action_space} in the state {self.state!r}.")
        self.state, observation, reward, ended = generate(self.dynamics, int(self.state), int(action), self._random())
        return observation, reward, ended, False, {}


class Hidden(Task):
    """Observations here are not states, so there is no `model`. Planners get `dynamics`."""

    score = "discounted return"
    discount = 0.95
    pace = 4.0
    model = None
    observation_names: Sequence[str]  # the name of each observation
    feature_count: int  # how many `write_features` writes
    advice_reads_summary = True  # whether `allows`, `prefers` and `rollout_action` do

    @cached_property
    def dynamics(self) -> Any:
        return self.env.unwrapped.dynamics  # type: ignore[attr-defined]

    @property
    def summary_ceiling(self) -> Array:
        """The most that each entry of a summary can be."""
        return np.ones(len(self.dynamics.initial_summary))

    def describe(self, state: int) -> str:
        return self.observation_names[state]

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        seen = self.describe(int(observation[0]))
        return Note([seen], centred=True) if env is None else self.truth(true_state(env), seen)

    def truth(self, state: int, seen: str) -> Figure:
        """The world in a state, with the latest observation."""
        raise NotImplementedError

    def belief(self, particles: Array, state: int) -> Figure:
        """Particles drawn on the world, beside the true state."""
        raise NotImplementedError


def true_state(env: Env) -> int:
    """For the screen alone."""
    return int(env.unwrapped.state)  # type: ignore[attr-defined]
