"""The task as a user's agent is told it: its sizes, its states, its actions, and an env to ask."""

import copy
import inspect
import operator
import types
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlterm.agents.own.interface import SIZES
from rlterm.agents.own.tables import Shape, numbers_of
from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.words import parse_value
from rlterm.envs.observations import Pictures, Planes, States
from rlterm.envs.task import Task

NUMBER, ONE_HOT, VECTOR, RAW = range(4)
FORMS = ("as a number", "as a one-hot vector", "as a flat vector", "as the env gives it")
AMBIGUOUS = {"observation_space", "action_space", "states", "actions", "state_shape"}  # in people's code, each may be
AS_NAMED, COUNTS, LISTS = range(3)


class Reading(NamedTuple):
    form: int  # of a state
    spaces: int  # how the ambiguous parameters are given


def forms_for(task: Task, offers: set[str], uses_torch: bool) -> list[int]:
    """The forms in which the agent may expect a state, the likeliest first, from what its constructor asks for."""
    knows_space = bool(offers & {"env", "observation_space", "state_shape"})
    space: Any = task.observation_space
    if not task.states:
        is_flat = isinstance(space, spaces.Box) and len(space.shape) == 1
        return [RAW] if is_flat or task.gives_pixels else [RAW, VECTOR] if knows_space else [VECTOR, RAW]
    forms = [NUMBER] if isinstance(space, spaces.Discrete) and not space.start else [NUMBER, RAW]
    if "n_states" in offers and not uses_torch:
        return [NUMBER]
    forms = forms[::-1] if knows_space else forms
    return [ONE_HOT, *forms] if "n_inputs" in offers else forms + [ONE_HOT] * uses_torch


def state_maker(task: Task, form: int) -> Callable[[Any], Any]:
    """From a state's number, or a world's observation if there are no such, to a new object for the agent."""
    space, observations = task.observation_space, task.observations
    if form == NUMBER:
        return int
    if form == ONE_HOT:
        return lambda s: (np.arange(task.states) == s).astype(np.float32)
    if isinstance(observations, States):
        parts = space.spaces if isinstance(space, spaces.Tuple) else [space]
        is_immutable = all(isinstance(each, spaces.Discrete) for each in parts)
        return cache(observations.decode) if is_immutable else observations.decode
    dtype = space.dtype if isinstance(space, spaces.Box) else np.float32
    if form == VECTOR or (isinstance(space, spaces.Box) and len(space.shape) == 1):
        return operator.methodcaller("astype", dtype)
    if isinstance(observations, Pictures | Planes) and isinstance(space, spaces.Box | spaces.MultiBinary):
        return _picture_maker(space, observations)
    if not space.is_np_flattenable or spaces.flatdim(space) != observations.size:
        return state_maker(task, VECTOR)
    return lambda observation: spaces.unflatten(space, observation.copy())


def _picture_maker(space: Any, observations: Pictures | Planes) -> Callable[[Array], Array]:
    """Worlds hold channels last, and brightness in bytes."""
    gain = 255 if isinstance(observations, Pictures) and space.high.max() <= 1 else 1
    if np.prod(space.shape) != np.prod(observations.shape):
        raise Error(
            f"your own agent cannot be given observations of the shape {space.shape}. Add env.observe_as=vector."
        )

    def made(observation: Array) -> Array:
        image = observation.reshape(observations.shape)
        image = image if space.shape[:2] == image.shape[:2] else np.moveaxis(image, 2, 0)
        return np.array(image / gain if gain != 1 else image, space.dtype, order="C").reshape(space.shape)

    return made


def table_shape(task: Task, form: int) -> Shape | None:
    if not isinstance(observations := task.observations, States) or task.continuous:
        return None
    sizes = tuple(map(len, observations.ranges))

    @cache
    def number(key: Any) -> int:
        """A key is the state as the agent is given it, or its numbers in a tuple, or either as text."""
        key = parse_value(key) if isinstance(key, str) else key
        if form != RAW:
            return operator.index(key)
        parts = zip(observations.ranges, key if isinstance(key, tuple) else (key,), strict=True)
        return int(np.ravel_multi_index([allowed.index(part) for allowed, part in parts], sizes))

    return Shape(sizes, len(task.actions), number)


def action_reader(task: Task, form: int, method: str) -> Callable[[Any], Any]:
    """From what the agent returns to an action's number, or to a flat vector if actions are continuous."""
    actions, count = task.actions, len(task.actions)
    first = actions.first if form == RAW else 0
    combinations = {values: place for place, values in enumerate(getattr(actions, "values", ()))}

    def read(given: Any) -> Any:
        if isinstance(given, int | np.integer) and not task.continuous and 0 <= given - first < count:
            return int(given) - first
        array = numbers_of(given)
        if array is None and isinstance(given, int | float | np.number | list | tuple):
            array = numbers_of(np.array(given, object if None in np.ravel(np.array(given, object)) else None))
        if array is not None and task.continuous and array.size == count and np.isfinite(array).all():
            return array.ravel().astype(float)
        if array is not None and not task.continuous and array.dtype.kind != "f":
            values = tuple(array.ravel().tolist())
            if values in combinations or (len(values) == 1 and 0 <= values[0] - first < count):
                return combinations.get(values, values[0] - first)
        wanted = (
            f"{count} finite number(s)" if task.continuous else f"a whole number from {first} to {first + count - 1}"
        )
        raise Error(f"{method} returned {given!r:.60}, not {wanted}.")

    return read


def size_for(role: str, task: Task, asked: set[str]) -> int:
    """A constructor that asks for both n_states and n_inputs gets 0 for the one that does not apply."""
    if "action" in role:
        return len(task.actions)
    if {"n_states", "n_inputs"} <= asked and role == ("n_inputs" if task.states else "n_states"):
        return 0
    return task.states or int(np.prod(task.observations.shape))


def offer(role: str, task: Task, asked: set[str], reading: Reading, env: "EnvView", seed: int) -> Any:
    """What a constructor gets for a parameter with this role."""
    if role in SIZES or (reading.spaces == COUNTS and role in AMBIGUOUS):
        return size_for(role, task, asked)
    if reading.spaces == LISTS:
        role = {"observation_space": "states", "action_space": "actions"}.get(role, role)
    form, size = reading.form, size_for(role, task, asked)
    shape = env.observation_space.shape if form == RAW and env.observation_space.shape else (size,)
    high, low = (getattr(task.actions, side, np.zeros(1)) for side in ("high", "low"))
    offers: dict[str, Callable[[], Any]] = {
        "state_shape": lambda: shape,
        "action_shape": lambda: env.action_space.shape or (len(task.actions),),
        "observation_space": lambda: env.observation_space,
        "action_space": lambda: env.action_space,
        "states": lambda: list(map(state_maker(task, form), range(task.states))),
        "actions": lambda: list(range(len(task.actions))),
        "max_action": lambda: float(high[0]) if np.ptp(high) == 0 else high,
        "min_action": lambda: float(low[0]) if np.ptp(low) == 0 else low,
        "env": lambda: env,
        "rng": lambda: np.random.default_rng(seed),
        "seed": lambda: seed >> 33,
        "device": lambda: "cpu",
    }
    return offers[role]()


class EnvView:
    """What an agent gets as `env`: the spaces and all else that stays the same.

    The run steps another copy, so reading what changes, or stepping this one, would be silently wrong.
    """

    def __init__(self, task: Task) -> None:
        self._task, self.is_running = task, False
        self.observation_space, self.action_space = copy.deepcopy((task.observation_space, task.action_space))

    @cached_property
    def _env(self) -> Any:
        return self._task.make()

    @cached_property
    def _changing(self) -> set[str]:
        with self._task.make() as env:
            states = [{name: repr(value) for name, value in vars(env.unwrapped).items()}]
            env.reset(seed=0), env.action_space.seed(0)
            for _ in range(20):
                if any(env.step(env.action_space.sample())[2:4]):
                    env.reset()
                states.append({name: repr(v) for name, v in vars(env.unwrapped).items() if name != "P"})
        return {name for state in states[1:] for name in state if state[name] != states[0].get(name)} | {"np_random"}

    @property
    def unwrapped(self) -> "EnvView":
        return self

    env = unwrapped

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_task":
            raise AttributeError(name)
        if name in ("reset", "step", "spec") and (name == "spec" or not self.is_running):
            return getattr(self._env, name)
        if self.is_running and (name in ("reset", "step", "render") or name in self._changing):
            raise Error(
                f"the agent uses env.{name}, but rlterm steps the env itself. Use the state that act and learn get."
            )
        value = self._env.get_wrapper_attr(name)
        if inspect.ismethod(value) and value.__self__ is self._env.unwrapped:
            return types.MethodType(value.__func__, self)
        return value
