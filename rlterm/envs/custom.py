"""Any env that rlterm does not know as it stands: a user's own, or a known one that is wrapped or subclassed."""

import contextlib
import copy
import dataclasses
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from rlterm.core.arrays import Array
from rlterm.core.errors import Error, UserCodeError, find
from rlterm.core.figures import Board, Figure
from rlterm.core.freeze import Memory
from rlterm.core.settings import Rule, checked
from rlterm.envs import layout, survey
from rlterm.envs.actions import Actions
from rlterm.envs.construction import as_always, creator, parameters_of
from rlterm.envs.grid import Grid
from rlterm.envs.gym_world import PLAIN_WRAPPERS, Env, GymWorld, Saving, gym_world
from rlterm.envs.inspection import layers, require_gymnasium_api
from rlterm.envs.lake import LEGEND
from rlterm.envs.model import Model, model_from_table
from rlterm.envs.model_check import ModelCheck
from rlterm.envs.observations import READINGS, Observations, States, Vectors, observations_of
from rlterm.envs.rendering import rendering
from rlterm.envs.task import Task

_SAMPLERS = (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv)  # whose `step` and `reset` only sample their tables
_LIMIT_NAMES = ("max_steps", "max_episode_steps", "_max_episode_steps", "max_episode_length", "horizon")
_MOST_ONE_HOT = 1024
_KEYS = {"←": "left", "↓": "down", "→": "right", "↑": "up"}


class CustomTask(Task):
    """The real env is stepped, unless it provably does nothing but sample its table `P`."""

    own_arguments = ("observe_as", "compiled")
    constants = ()
    known: Task | None = None  # the task of the Gymnasium class that the env inherits from
    _discrete: "CustomTask | None" = None  # the task that this one is `as_vector` of
    _model_notice = ""

    def __init__(self, name: str, spec: EnvSpec, args: dict[str, Any]) -> None:
        super().__init__(name, spec, args)
        self._reading = find(str(args["observe_as"]), READINGS, "env.observe_as") if "observe_as" in args else ""
        self._may_compile = checked("env.compiled", args.get("compiled", True), bool, Rule(""))
        self._notices: list[str] = []
        withheld = {*self.own_arguments, "max_episode_steps"} - parameters_of(spec).keys()
        given = {key: value for key, value in args.items() if key not in withheld}
        self._spec = dataclasses.replace(spec, kwargs=spec.kwargs | given)
        create = creator(spec)
        self._code = getattr(create, "env_class", create)
        # Module-level variables: as they were at first, for each new world, and a set for the copies that no run steps.
        self._first_variables, self._spare_variables = Memory(self._code, 0), Memory(self._code, 0)
        sample = as_always(lambda: create(**copy.deepcopy(self._spec.kwargs)))
        require_gymnasium_api(sample)
        self._keep_own_limit(sample)

    def _keep_own_limit(self, env: Env) -> None:
        asked = self.args.get("max_episode_steps") or self.spec.max_episode_steps
        limits = [each._max_episode_steps for each in layers(env) if isinstance(each, gym.wrappers.TimeLimit)]
        counts = [getattr(each, name, None) for each in layers(env) for name in _LIMIT_NAMES]
        if limits:
            self.limit = min([*limits, asked] if asked else limits)
            if self.args.get("max_episode_steps", 0) > self.limit:
                self._notices.append(
                    f"{self.title} has a TimeLimit of its own, so episodes end at {self.limit:,} steps."
                )
        elif not asked:  # an attribute may mean something else, so it can only put the cut later
            self.limit = max([self.limit, *(count + 1 for count in counts if type(count) is int and count < 10**9)])
        self._limit_is_assumed = not (asked or limits)

    # The Gymnasium env

    def _construct(self) -> Env:
        env = as_always(lambda: gym.make(self._spec, disable_env_checker=True, max_episode_steps=self.limit))
        if env.unwrapped.render_mode == "human":  # rlterm draws it, and opens no window
            env.unwrapped.render_mode = None
        return env

    def make(self) -> Env:
        self._spare_variables.claim()
        return _WithVariables(self._construct(), self._spare_variables.claim)

    def gym_world(self, seed: int, saving: Saving) -> GymWorld:
        self._first_variables.claim()
        memory = Memory(self._code, seed, skip=self.is_constant)
        return gym_world(self._construct, memory, self.observations, self.limit, seed, saving)

    @cached_property
    def saving(self) -> Saving:  # type: ignore[override]
        return survey.find_saving(self.gym_world, self.title)

    def _unsaved_world(self) -> GymWorld:
        return self.gym_world(0, Saving(reseeds=True, is_foreign=True))

    @cached_property
    def _random_play(self) -> survey.Play:
        return survey.random_play(self._unsaved_world(), survey.SURVEY_STEPS)

    # What it shares with a known task

    def _like_known(self, space: str, changer: type) -> bool:
        unchanged = not any(isinstance(each, changer) for each in layers(self.env))
        return bool(self.known and unchanged and getattr(self.known, space) == getattr(self, space))

    @cached_property
    def original(self) -> Task:
        same = self._like_known("observation_space", gym.ObservationWrapper) and not self._reading
        return self.known if self.known and same and not isinstance(self.env.unwrapped, FrozenLakeEnv) else self

    @cached_property
    def actions(self) -> Actions:
        if self.known and self._like_known("action_space", gym.ActionWrapper):
            return self.known.actions
        actions = super().actions
        if self._shape is None or self.continuous:
            return actions
        glyphs = layout.arrows(self._random_play, self._shape, len(actions))
        return dataclasses.replace(actions, glyphs=glyphs, keys=tuple(_KEYS.get(glyph, "") for glyph in glyphs))

    def resemble(self, known: Task) -> None:
        """Take names and pictures from a known task, as far as the spaces are the same."""
        self.known, self.pace, self.real_time = known, known.pace, known.real_time
        if self.original is known:
            self.variables, self.describe = known.variables, known.describe  # type: ignore[method-assign]

    # Observations

    @cached_property
    def observations(self) -> Observations:
        stacked = any(isinstance(each, gym.wrappers.FrameStackObservation) for each in layers(self.env))
        return observations_of(self.observation_space, self._reading, stacked)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        vectors = self.observations
        assert isinstance(vectors, Vectors)
        if self.original is not self:
            return self.original.bounds
        surveyed = survey.needs_survey(vectors).any()
        low, high = survey.seen_bounds(vectors, self._random_play) if surveyed else (vectors.low, vectors.high)
        return np.where(low < high, low, low - 1), np.where(low < high, high, high + 1)

    def as_vector(self) -> Task:
        states = self.observations
        if not isinstance(states, States) or self._reading or self.original is not self:
            return self
        has_box = any(isinstance(part.space, gym.spaces.Box) for part in states.parts)
        if not (has_box or (len(states.ranges) > 1 and self.states > _MOST_ONE_HOT)):
            return self
        task = copy.copy(self)
        for name in ("states", "variables", "model", "possible_states", "compiled", "_shape", "_grid", "_random_play"):
            vars(task).pop(name, None)
        task.observations, task._discrete, task._model_notice = states.as_vectors(), self, ""
        return task

    # Dynamics

    @cached_property
    def _samples_its_table(self) -> bool:
        *wrappers, env = layers(self.env)
        code = [getattr(getattr(env, name), "__code__", None) for name in ("step", "reset")]
        stock = any(all(each and each.co_filename == inspect.getfile(cls) for each in code) for cls in _SAMPLERS)
        plain = all(type(each) in (*PLAIN_WRAPPERS, _WithVariables) for each in wrappers)
        is_fixed = all(name in vars(env) for name in ("P", "initial_state_distrib")) and type(env.P) is dict
        return stock and plain and is_fixed and not getattr(env, "fickle_passenger", False)

    @cached_property
    def model(self) -> Model | None:
        env: Any = self.env.unwrapped
        if getattr(env, "P", None) is None or not self.states or self.continuous:
            return None
        try:
            model = model_from_table(env.P, self._start_chances(), len(self.actions))
            if not self._samples_its_table:
                check = ModelCheck(model, self._unsaved_world(), self.limit, self.describe)
                self._limit_is_assumed &= check.limit == self.limit
                self.limit = check.limit
                self._model_notice = (
                    f"Planners and exact figures use P, which agreed with {check.steps:,} real steps "
                    f"that tried {int(100 * check.tried)}% of its states and actions. Learners step the real env."
                )
        except UserCodeError:
            raise
        except Error as error:
            self.why_no_model = str(error).rstrip(".")
            self._model_notice = f"The env's P is not used: {self.why_no_model}."
            return None
        return model

    def _start_chances(self) -> Array:
        for name in ("initial_state_distrib", "isd"):
            if np.shape(chances := getattr(self.env.unwrapped, name, None)) == (self.states,):
                return np.asarray(chances, float)
        world, seen = self._unsaved_world(), set()
        with world.running():
            for _ in range(200):
                world.reset()
                seen.add(int(world.observation[0]))
        if len(seen) > 1:
            raise Error("episodes start in several states, and no initial_state_distrib gives their chances")
        return np.asarray(np.arange(self.states) == seen.pop(), float)

    @cached_property
    def compiled(self) -> bool:
        return self._may_compile and self.model is not None and self._samples_its_table

    # What the user sees

    @cached_property
    def _shape(self) -> tuple[int, int] | None:
        states = self.observations
        is_own = isinstance(states, States) and self.original is self
        return layout.grid_shape(self.env.unwrapped, states) if is_own else None  # type: ignore[arg-type]

    @cached_property
    def _grid(self) -> Grid | None:
        if self._shape is None:
            return None
        tiles = layout.grid_tiles(self.env.unwrapped, self._shape)
        if self.possible_states is not None:
            closed = ~np.isin(np.arange(self.states), self.possible_states).reshape(self._shape)
        else:
            closed = np.isin(tiles, ("H", "G")) & isinstance(self.env.unwrapped, FrozenLakeEnv)
            closed &= not closed.flat[self._random_play.observations].any()
        return Grid(self._shape, blocked=np.where(closed, np.where(tiles == "H", "○", tiles), ""))

    def grid(self, state: int) -> Grid | None:
        return self._grid if self.original is self else self.original.grid(state)

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        if self.original is not self:
            return self.original.scene(observation, env)
        if self._discrete and isinstance(states := self._discrete.observations, States):
            with contextlib.suppress(ValueError):  # a vector may leave its space
                return self._discrete.scene(np.array([states.number(observation.tolist())]), env)
        if self._shape is None:
            return super().scene(observation, env)
        inner = (env or self.env).unwrapped
        if not isinstance(inner, FrozenLakeEnv) and (drawn := rendering(env, "ansi")):
            return drawn
        state, tiles = int(observation[0]), layout.grid_tiles(inner, self._shape)
        return Board(tiles, divmod(state, self._shape[1]), LEGEND | {"·": ("·", "dim")}, self.describe(state))

    @property
    def notices(self) -> list[str]:
        notices = [*self.observations.notices(), *self._notices, *filter(None, [self._model_notice])]
        if self._limit_is_assumed:
            notices.append(
                f"{self.title} declares no time limit, so an episode is cut after {self.limit:,} steps. "
                "env.max_episode_steps changes that."
            )
        vectors = self.observations
        if isinstance(vectors, Vectors) and self.original is self:
            narrowed = np.flatnonzero((self.bounds[0] > vectors.low) | (self.bounds[1] < vectors.high))
            if len(narrowed):
                names = ", ".join(self.variables[i] for i in narrowed[:4]) + ", ..." * (len(narrowed) > 4)
                notices.append(f"The scale of {names} is taken from {survey.SURVEY_STEPS:,} random steps.")
        if not self.compiled and self.saving.why_inexact:
            notices.append(f"This run cannot go back, and will resume with a new episode: {self.saving.why_inexact}.")
        return notices


class _WithVariables(gym.Wrapper[Any, Any, Any, Any]):
    """Keeps a copy of the env away from the module-level variables of a run's copy."""

    def __init__(self, env: Env, claim: Callable[[], None]) -> None:
        super().__init__(env)
        self._claim = claim

    def reset(self, **options: Any) -> Any:
        self._claim()
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        self._claim()
        return self.env.step(action)
