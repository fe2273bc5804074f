"""The task as a user's agent is told it: its sizes, its states and its actions."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rlterm.agents.own.env_view import EnvView
from rlterm.agents.own.interface import SIZES
from rlterm.agents.own.tables import Shape, numbers_of
from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.words import parse_value
from rlterm.envs.observations import Observations, Pictures, Planes, States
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
        return [RAW] if _is_flat(space) or task.gives_pixels else [RAW, VECTOR] if knows_space else [VECTOR, RAW]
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
    if form == VECTOR or _is_flat(space):
        return operator.methodcaller("astype", space.dtype if _is_flat(space) else np.float32)
    makers = _part_makers(observations)

    def rebuilt(observation: Array, space: Any = space, path: tuple[Any, ...] = ()) -> Any:
        """A part that worlds leave out, such as text, is None."""
        if isinstance(space, spaces.Dict):
            return {key: rebuilt(observation, each, (*path, key)) for key, each in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(rebuilt(observation, each, (*path, i)) for i, each in enumerate(space))
        return makers[path](observation) if path in makers else None

    return rebuilt


def _is_flat(space: Any) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) == 1 and np.dtype(space.dtype).kind == "f"


def _part_makers(observations: Observations) -> dict[tuple[Any, ...], Callable[[Array], Any]]:
    if isinstance(observations, Pictures | Planes):
        return {part.path: _picture_maker(part.space, observations) for part in observations.parts}

    def piece(space: Any, stop: int, observation: Array) -> Any:
        return spaces.unflatten(space, observation[stop - spaces.flatdim(space) : stop].copy())

    stops = np.cumsum([spaces.flatdim(part.space) for part in observations.parts]).tolist()
    return {part.path: partial(piece, part.space, stop) for part, stop in zip(observations.parts, stops, strict=True)}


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


def offer(role: str, task: Task, asked: set[str], reading: Reading, env: EnvView, seed: int) -> Any:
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
