"""A task: an environment with its arguments, and all that rlterm knows about it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Figure
from rlterm.core.freeze import Memory
from rlterm.core.settings import whole
from rlterm.envs.actions import Actions, ContinuousActions, actions_of
from rlterm.envs.grid import Grid
from rlterm.envs.gym_world import Env, GymWorld, Saving, gym_world
from rlterm.envs.model import Model, model_from_table
from rlterm.envs.observations import Observations, Pictures, Planes, States, Vectors, observations_of
from rlterm.envs.rendering import rendering
from rlterm.envs.worlds import World, simulator

_SET_BY_GYMNASIUM = {"spec", "_cached_spec", "_saved_kwargs", "metadata", "_metadata", "render_mode"}


class Task:
    """Subclasses add names, pictures and compiled dynamics for the env classes that rlterm knows."""

    score = "return"  # what an episode's return is called
    discount = 1.0  # of the return that `evaluate` reports
    episodes = 100  # that `evaluate` plays by default
    fallback_limit = 10_000  # where Gymnasium sets none, so that a policy which circles can be evaluated
    pace = 15.0  # steps a second in `watch`
    play_pace = 15.0  # and at most in `play`
    real_time = False  # whether `play` moves on without a key press
    rewards: tuple[float, float] | None = None  # the least and the most that one step can earn
    baselines: Mapping[str, float] = {}  # published scores, such as a random player's and a human's
    own_arguments: tuple[str, ...] = ()  # that this class takes, beside those of the Gymnasium env
    axis = ""  # what the state's number measures, if states lie along a line
    why_no_model = "it gives none"  # completes "the model of this env cannot be used: ..."
    keeps_statistics = False  # whether a wrapper learns from the observations
    saving = Saving()  # how a world of the real env is restored
    constants: tuple[str, ...] = ("P", "dynamics")  # attributes of the real env that need no saving

    # What a task from the book fixes for the methods that learn on it.
    gamma: float | None = None
    features: Array | None = None
    behaviour: Array | None = None
    target: Array | None = None
    initial_weights: Array | None = None

    def __init__(self, name: str, spec: EnvSpec, args: dict[str, Any]) -> None:
        self.name, self.spec, self.args = name, spec, args
        limit = args.get("max_episode_steps") or spec.max_episode_steps or self.fallback_limit
        self.given = args  # as a user would give them, where `args` spells everything out
        self.limit = whole("env.max_episode_steps", limit, 1, 10**9)

    @property
    def title(self) -> str:
        return self.spec.id

    @property
    def original(self) -> "Task":
        """The known task that this one is a variant of, or itself. Its defaults are likely to suit."""
        return self

    # The Gymnasium env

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
    def action_space(self) -> Any:
        return self.env.action_space

    # Actions

    @cached_property
    def actions(self) -> Actions:
        return actions_of(self.action_space)

    @property
    def continuous(self) -> bool:
        return isinstance(self.actions, ContinuousActions)

    @cached_property
    def allowed(self) -> Array | None:
        """Which actions each state offers, as [state, action], or None for all. The others repeat an allowed one."""
        return None

    # Observations

    @cached_property
    def observations(self) -> Observations:
        return observations_of(self.observation_space)

    def encode(self, observation: Any) -> Array:
        """A Gymnasium observation as worlds hold it: [state number], a flat vector, or a picture."""
        return self.observations.encode(observation)

    @cached_property
    def states(self) -> int:
        """How many states there are, or 0 if observations are not discrete."""
        return self.observations.states

    @cached_property
    def possible_states(self) -> Array | None:
        """The states that an agent can act in, or None if that is not known."""
        return None if self.model is None else np.flatnonzero(self.model.distances() >= 0)

    def index(self, observation: Any) -> int:
        """A discrete observation as a state number."""
        return cast(States, self.observations).index(observation)

    def decode(self, state: int) -> Any:
        """The inverse of `index`."""
        return cast(States, self.observations).decode(state)

    def describe(self, state: int) -> str:
        """A state number as the user knows it."""
        return cast(States, self.observations).describe(state)

    def meaning(self, state: int) -> str:
        """A state in a few words, if `describe` gives a number that says nothing."""
        return ""

    @cached_property
    def variables(self) -> Sequence[str]:
        """The names of a vector observation's entries, or none if it is discrete or a picture."""
        return [f"x{i}" for i in range(self.observations.size)]

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The usual least and greatest value of each variable."""
        vectors = cast(Vectors, self.observations)
        return vectors.low, vectors.high

    @property
    def gives_pixels(self) -> bool:
        return isinstance(self.observations, Pictures)

    def as_vector(self) -> "Task":
        """The task as a function approximator should see it: where states are coordinates, as those numbers."""
        return self

    # Dynamics

    @cached_property
    def model(self) -> Model | None:
        """The dynamics, if they are known. Gymnasium's own envs sample their `P`, so it needs no check."""
        env: Any = self.env.unwrapped
        return model_from_table(env.P, env.initial_state_distrib, len(self.actions)) if hasattr(env, "P") else None

    @cached_property
    def compiled(self) -> bool:
        """Whether worlds run inside kernels, and not through the Gymnasium env."""
        return self.model is not None

    def world(self, seed: int, starts: Array | None = None) -> World:
        """A running copy, at the start of its first episode. With `starts`, each begins in one of those states."""
        if self.model is None or not self.compiled:
            if starts is not None:
                raise Error(f"{self.title} cannot begin an episode in a chosen state: that needs a compiled model.")
            return self.gym_world(seed, self.saving)
        if starts is not None and not (len(starts) and min(starts) >= 0 and max(starts) < self.states):
            raise Error(f"episodes must begin among the states 0 to {self.states - 1:,}.")
        model = self.model if starts is None else self.model.starting_among(starts)
        return simulator(model, np.zeros(1, np.int64), np.zeros(1, np.int64), self.limit, seed)

    def gym_world(self, seed: int, saving: Saving) -> GymWorld:
        memory = Memory(gym.Env, seed, skip=self.needs_no_saving)
        return gym_world(self.make, memory, self.observations, self.limit, seed, saving)

    def needs_no_saving(self, owner: object, attribute: str) -> bool:
        if type(owner) is gym.wrappers.RecordEpisodeStatistics and attribute in ("episode_start_time", "time_queue"):
            return True  # readings of the clock, which decide nothing
        return isinstance(owner, gym.Env) and (attribute in _SET_BY_GYMNASIUM or attribute in self.constants)

    def current(self, world: Any) -> "Task":
        """The task as it stands in a running world, for one that changes as it goes."""
        return self

    # What the user sees

    def grid(self, state: int) -> Grid | None:
        """The states around this one, laid out for a table of values, if the task has such a shape."""
        return None

    def grids(self, state: int) -> list[Grid]:
        """Those to draw side by side."""
        return [grid] if (grid := self.grid(state)) else []

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        """The world at an encoded observation. `env` is the Gymnasium env that gave it, if there is one."""
        is_board = isinstance(self.observations, Planes) and self.observations.high.max() == 1  # clear without colour
        drawn = rendering(env, "ansi") or (None if is_board else rendering(env, "rgb_array"))
        return drawn or self.observations.figure(observation)

    def facts(self) -> str:
        """What the header says of the task, beyond its name."""
        return f"limit {self.limit:,} · {'compiled' if self.compiled else 'real env'}"

    @property
    def notices(self) -> list[str]:
        """Sentences on what was assumed about the env, or left out."""
        return []
