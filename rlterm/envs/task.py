"""A task: an environment with its arguments, and all that rlterm knows about it."""

import math
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from rich.text import Text

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Bars, Figure, Note, Picture
from rlterm.core.settings import whole
from rlterm.envs.actions import Actions
from rlterm.envs.grid import Grid
from rlterm.envs.model import Model, model_from_table
from rlterm.envs.worlds import Env, GymWorld, World, simulator


class Task:
    """Any Gymnasium env with discrete actions. Subclasses add names, pictures and compiled dynamics."""

    score = "return"  # what an episode's return is called
    discount = 1.0  # of the return that `evaluate` reports
    episodes = 100  # that `evaluate` plays by default
    fallback_limit = 10_000  # where Gymnasium sets none, so that a policy which circles can be evaluated
    pace = 15.0  # steps a second in `watch`
    play_pace = 15.0  # and at most in `play`
    real_time = False  # whether `play` moves on without a key press
    rewards: tuple[float, float] | None = None  # the least and the most that one step can earn
    own_arguments: tuple[str, ...] = ()  # that this class takes, beside those of the Gymnasium env

    def __init__(self, name: str, spec: gym.envs.registration.EnvSpec, args: dict[str, Any]) -> None:
        self.name, self.spec, self.args = name, spec, args
        limit = args.get("max_episode_steps") or spec.max_episode_steps or self.fallback_limit
        self.given = args  # as a user would give them, where `args` spells everything out
        self.limit = whole("env.max_episode_steps", limit, 1, 10**9)

    @property
    def title(self) -> str:
        return self.spec.id

    def make(self, **overrides: Any) -> Env:
        """The real Gymnasium env."""
        args = {"disable_env_checker": True, "max_episode_steps": self.limit, **self.args, **overrides}
        return gym.make(self.spec, **args)

    @cached_property
    def env(self) -> Env:
        """A copy to look at, which no run steps."""
        return self.make()

    @cached_property
    def observation_space(self) -> gym.Space[Any]:
        return self.env.observation_space

    @cached_property
    def action_space(self) -> spaces.Discrete[Any]:
        if not isinstance(self.env.action_space, spaces.Discrete):
            raise Error(f"{self.title} has the actions {self.env.action_space}; rlterm needs discrete ones.")
        return self.env.action_space

    @cached_property
    def actions(self) -> Actions:
        first, count = int(self.action_space.start), int(self.action_space.n)
        return Actions(tuple(str(first + a) for a in range(count)), first=first)

    @cached_property
    def _factors(self) -> list[tuple[int, int]]:
        """The first value and the size of each part of a discrete observation."""
        space = self.observation_space
        if isinstance(space, spaces.MultiDiscrete):
            return list(zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True))
        if isinstance(space, spaces.MultiBinary):
            return [(0, 2)] * math.prod(space.shape)
        parts = space.spaces if isinstance(space, spaces.Tuple | spaces.Dict) else [space]
        parts = list(parts.values() if isinstance(parts, dict) else parts)
        discrete = [(int(part.start), int(part.n)) for part in parts if isinstance(part, spaces.Discrete)]
        return discrete if len(discrete) == len(parts) else []

    @cached_property
    def states(self) -> int:
        """How many states there are, or 0 if observations are not discrete."""
        return math.prod(size for _, size in self._factors) if self._factors else 0

    def index(self, observation: Any) -> int:
        """A discrete observation as a state number."""
        if isinstance(observation, dict):
            space: Any = self.observation_space
            observation = [observation[key] for key in space]
        values = observation if isinstance(observation, tuple | list) else np.ravel(observation)
        state, valid = 0, len(values) == len(self._factors)
        for value, (start, size) in zip(values, self._factors, strict=False):
            state, valid = state * size + int(value) - start, valid and start <= value < start + size
        if not valid:
            raise Error(f"the observation {observation!r:.80} is not in {self.observation_space}.")
        return state

    def describe(self, state: int) -> str:
        """A state number as the user knows it."""
        parts = np.unravel_index(state, [size for _, size in self._factors])
        values = [str(part + start) for part, (start, _) in zip(parts, self._factors, strict=True)]
        return values[0] if len(values) == 1 else f"({', '.join(values)})"

    @cached_property
    def variables(self) -> Sequence[str]:
        """The names of a vector observation's entries, or none if it is discrete or an image."""
        space = self.observation_space
        if self.states or len(space.shape or ()) > 2 or not space.is_np_flattenable:
            return ()
        return [f"x{i}" for i in range(spaces.flatdim(space))]

    @property
    def gives_pixels(self) -> bool:
        return not (self.states or self.variables) and len(self.observation_space.shape or ()) == 3

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The usual least and greatest value of each variable; ±1 where the env gives no bound."""
        box: Any = spaces.flatten_space(self.observation_space)
        known = (np.abs(box.low) < 1e6) & (np.abs(box.high) < 1e6) & (box.low < box.high)
        return np.where(known, box.low, -1).astype(float), np.where(known, box.high, 1).astype(float)

    def encode(self, observation: Any) -> Array:
        """A Gymnasium observation as worlds hold it: [state number], a flat vector, or an image."""
        if self.states:
            return np.array([self.index(observation)])
        if not self.variables:
            return np.array(observation)
        vector = np.array(spaces.flatten(self.observation_space, observation), float)
        if vector.shape != (len(self.variables),):
            raise Error(f"the observation {observation!r:.80} is not in {self.observation_space}.")
        return vector

    @cached_property
    def model(self) -> Model | None:
        """The dynamics, if the env exposes `P` and the distribution of its start states."""
        env: Any = self.env.unwrapped
        if self._factors != [(0, self.states)] or self.actions.first or not hasattr(env, "P"):
            return None
        start = getattr(env, "initial_state_distrib", None)
        if start is None:
            seen = {self.index(env.reset(seed=seed)[0]) for seed in range(200)}
            if len(seen) > 1:
                return None
            start = np.arange(self.states) == seen.pop()
        return model_from_table(env.P, np.asarray(start, float), len(self.actions))

    @cached_property
    def allowed(self) -> Array | None:
        """Which actions each state offers, as [state, action], or None for all. The others repeat an allowed one."""
        return None

    @cached_property
    def possible_states(self) -> Array | None:
        """The states that an agent can act in, or None if that is not known."""
        return None if self.model is None else np.flatnonzero(self.model.distances() >= 0)

    def world(self, seed: int, starts: Array | None = None) -> World:
        """A running copy, at the start of its first episode. With `starts`, each begins in one of those states."""
        if starts is not None:
            if self.model is None:
                raise Error(f"{self.title} cannot begin an episode in a chosen state: that needs its model.")
            if not len(starts) or min(starts) < 0 or max(starts) >= self.states:
                raise Error(f"episodes must begin among the states 0 to {self.states - 1:,}.")
        if self.model is None:
            return GymWorld(self.make(), self.encode, seed)
        model = self.model if starts is None else self.model.starting_among(starts)
        return simulator(model, np.zeros(1, np.int64), np.zeros(1, np.int64), self.limit, seed)

    def grid(self, state: int) -> Grid | None:
        """The states around this one, laid out for a table of values, if the task has such a shape."""
        return None

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        """The world at an encoded observation. `env` is the Gymnasium env that gave it, if there is one."""
        if env is not None and (drawn := _rendering(env)):
            return drawn
        if self.states:
            return Note([f"state {self.describe(int(observation[0]))}"], centred=True)
        if self.variables:
            return Bars(self.variables, observation)
        return Picture(np.broadcast_to(observation[..., :3], (*observation.shape[:2], 3)).astype(np.uint8))

    def facts(self) -> str:
        """What the header says of the task, beyond its name."""
        return f"limit {self.limit:,}"


def _rendering(env: Env) -> Figure | None:
    """An env's own drawing of itself, if it has one that works here."""
    modes = [mode for mode in ("ansi", "rgb_array") if mode in env.metadata.get("render_modes", ())]
    if not modes:
        return None
    inner = env.unwrapped
    usual, inner.render_mode = inner.render_mode, modes[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            drawn: Any = inner.render()
    except gym.error.DependencyNotInstalled:
        return None
    finally:
        inner.render_mode = usual
    if isinstance(drawn, str):
        return Note(Text.from_ansi(drawn).plain.splitlines())
    return None if drawn is None else Picture(np.asarray(drawn, np.uint8)[..., :3])
