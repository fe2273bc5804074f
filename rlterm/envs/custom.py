"""Any env that rlterm does not know as it stands: a user's own, or a known one that is wrapped or subclassed."""

import contextlib
import copy
import dataclasses
import inspect
from functools import cached_property, partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import FrozenLakeEnv

from rlterm.core.arrays import Array
from rlterm.core.errors import Error, find
from rlterm.core.figures import Figure
from rlterm.core.settings import flag
from rlterm.envs import layout, survey
from rlterm.envs.actions import Actions
from rlterm.envs.construction import Factory, parameters_of
from rlterm.envs.grid import Grid
from rlterm.envs.gym_world import Env, GymWorld, Saving, gym_world
from rlterm.envs.inspection import layers, require_gymnasium_api
from rlterm.envs.model import Model, model_from_table
from rlterm.envs.model_check import ModelCheck, only_samples_table, start_chances
from rlterm.envs.observations import READINGS, Observations, States, Vectors, observations_of
from rlterm.envs.statistics import adopt_statistics, keeps_statistics
from rlterm.envs.task import Task

_LIMIT_NAMES = ("max_steps", "max_episode_steps", "_max_episode_steps", "max_episode_length", "horizon")
_MOST_ONE_HOT = 1024


class CustomTask(Task):
    """The real env is stepped, unless it provably does nothing but sample its table `P`."""

    own_arguments = ("observe_as", "compiled", "check_model")
    constants = ()
    known: Task | None = None  # the task of the Gymnasium class that the env inherits from
    _discrete: "CustomTask | None" = None  # the task that this one is `as_vector` of
    _trained: Env | None = None  # the run's copy, if its wrappers keep statistics
    _model_notice = ""

    def __init__(self, name: str, spec: EnvSpec, args: dict[str, Any]) -> None:
        super().__init__(name, spec, args)
        self._reading = find(str(args["observe_as"]), READINGS, "env.observe_as") if "observe_as" in args else ""
        self._may_compile = flag("env.compiled", args.get("compiled", True))
        self._checks_model = flag("env.check_model", args.get("check_model", True))
        self._notices: list[str] = []
        withheld = {*self.own_arguments, "max_episode_steps"} - parameters_of(spec).keys()
        given = {key: value for key, value in args.items() if key not in withheld}
        self._factory = Factory(dataclasses.replace(spec, kwargs=spec.kwargs | given))
        sample = self._factory.bare()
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
        self._limit_is_assumed = not (asked or limits)
        if self._limit_is_assumed:  # an attribute may mean something else, so it can only put the cut later
            least = max([self.limit, *(count + 1 for count in counts if type(count) is int and count < 10**6)])
            self.limit = survey.LONGEST_EPISODE
            length = survey.episode_length(self._unsaved_world())
            self.limit = 2 * length if length >= least else least
            if length >= least:  # a slower machine might not wait to see it
                self.args = self.args | {"max_episode_steps": self.limit}

    # The Gymnasium env

    def make(self, **overrides: Any) -> Env:
        env = self._factory.spare(**{"max_episode_steps": self.limit, **overrides})
        if self._trained is not None:
            adopt_statistics(env, self._trained)
        return env

    @cached_property
    def keeps_statistics(self) -> bool:  # type: ignore[override]
        if self.states or not any(isinstance(each, gym.ObservationWrapper) for each in layers(self.env)):
            return False
        with contextlib.closing(self.make()) as env:
            return keeps_statistics(env)

    def current(self, world: Any) -> Task:
        if not (isinstance(world, GymWorld) and self.keeps_statistics):
            return self
        task = copy.copy(self)
        task._trained = world.env
        vars(task).pop("env", None)
        return task

    def gym_world(self, seed: int, saving: Saving) -> GymWorld:
        make = partial(self._factory.make, max_episode_steps=self.limit)
        return gym_world(
            make, self._factory.memory(seed, self.needs_no_saving), self.observations, self.limit, seed, saving
        )

    @cached_property
    def saving(self) -> Saving:  # type: ignore[override]
        # These keep one Box2D world for all episodes, of which a reset leaves only the order of its contacts.
        is_box2d = type(self.env.unwrapped).__module__.startswith("gymnasium.envs.box2d")
        saving = survey.find_saving(self.gym_world, self.title, may_rebuild=is_box2d)
        return saving._replace(changes_variables=survey.changes_variables(self._unsaved_world()))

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
        return layout.with_arrows(actions, self._shape, self._random_play)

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
        for name, member in inspect.getmembers(type(self)):
            if isinstance(member, cached_property) and name not in ("env", "actions", "saving"):
                vars(task).pop(name, None)
        task.observations, task._discrete, task._model_notice = states.as_vectors(), self, ""
        return task

    # Dynamics

    @cached_property
    def model(self) -> Model | None:
        env: Any = self.env.unwrapped
        if getattr(env, "P", None) is None or not self.states or self.continuous:
            return None
        try:
            world = self._unsaved_world()
            model = model_from_table(env.P, start_chances(world, self.states), len(self.actions))
            if not self._checks_model:
                self._model_notice = "Planners and exact figures use P unchecked, as env.check_model=false asks."
            elif not only_samples_table(self.env):
                check = ModelCheck(model, world, self.limit, self.describe)
                self._limit_is_assumed &= check.limit == self.limit
                self.limit = check.limit
                self._model_notice = (
                    f"Planners and exact figures use P, which agreed with {check.steps:,} real steps "
                    f"that tried {int(100 * check.tried)}% of its states and actions. Learners step the real env."
                )
        except Error as error:
            self.why_no_model = str(error).rstrip(".")
            self._model_notice = f"The env's P is not used: {self.why_no_model}."
            return None
        return model

    @cached_property
    def compiled(self) -> bool:
        return self._may_compile and self.model is not None and only_samples_table(self.env)

    # What the user sees

    @cached_property
    def _shape(self) -> tuple[int, int] | None:
        states = self.observations
        is_own = isinstance(states, States) and self.original is self and self._reading != "number"
        return layout.grid_shape(self.env.unwrapped, states) if is_own else None  # type: ignore[arg-type]

    @cached_property
    def _grid(self) -> Grid | None:
        return self._shape and layout.grid(self.env, self._shape, self.possible_states, self._random_play)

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
        state = int(observation[0])
        return layout.scene(env or self.env, self._shape, state, self.describe(state), is_live=env is not None)

    @property
    def notices(self) -> list[str]:
        notices = [*self.observations.notices(), *self._notices, *filter(None, [self._model_notice])]
        if self._limit_is_assumed:
            notices.append(
                f"{self.title} declares no time limit, so an episode is cut after {self.limit:,} steps. "
                "env.max_episode_steps changes that."
            )
        if self.keeps_statistics:
            notices.append(
                f"A wrapper of {self.title} changes as it sees observations. Greedy play starts from what it has seen "
                "in training, and a network plays its latest weights."
            )
        vectors = self.observations
        if isinstance(vectors, Vectors) and self.original is self:
            narrowed = np.flatnonzero((self.bounds[0] > vectors.low) | (self.bounds[1] < vectors.high))
            if len(narrowed):
                names = ", ".join(self.variables[i] for i in narrowed[:4]) + ", ..." * (len(narrowed) > 4)
                notices.append(f"The scale of {names} is taken from {survey.SURVEY_STEPS:,} random steps.")
        if not self.compiled and self.saving.why_inexact:
            notices.append(f"This run cannot go back, and will resume with a new episode: {self.saving.why_inexact}.")
        if not self.compiled and self.saving.why_replayed:
            notices.append(
                f"Going back replays the env's actions, since {self.saving.why_replayed}. "
                "That is assumed to carry nothing from one episode to the next."
            )
        return notices
