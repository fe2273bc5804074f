"""Format 1's environments: how their observations were read and scaled, and the state of their worlds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlterm.core.arrays import Array, State
from rlterm.core.freeze import from_bytes, thaw
from rlterm.core.usercode import own_classes
from rlterm.envs.book.blackjack import SHAPE, Blackjack
from rlterm.envs.control import CartPole
from rlterm.envs.custom import CustomTask
from rlterm.envs.gym_world import GymWorld, ReplayedWorld
from rlterm.envs.inspection import layers
from rlterm.envs.registry import make_task
from rlterm.envs.task import Task


def env_args(name: str, saved: Mapping[str, Any]) -> dict[str, Any]:
    """The saved arguments, with `observe_as` where observations would now be read in another way."""
    args = {key: value for key, value in saved.items() if value or key != "max_episode_steps"}
    task = make_task(name, args)
    if not isinstance(task, CustomTask):
        return args
    reading = _old_reading(task.observation_space)
    is_same = task.observations.kind == reading and task.as_vector() is task and not task.observations.notices()
    return args if is_same else args | {"observe_as": reading}


def _old_reading(space: Any) -> str:
    parts = space.values() if isinstance(space, spaces.Dict) else space if isinstance(space, spaces.Tuple) else [space]
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary) or all(type(p) is spaces.Discrete for p in parts):
        return "state"
    return "rgb" if len(space.shape or ()) == 3 else "vector"


def old_bounds(task: Task) -> tuple[Array, Array]:
    """The scale that weights were learned under: the declared bounds, or ±1 where there were none."""
    if isinstance(task.original, CartPole) and str(task.spec.entry_point).startswith("gymnasium."):
        return task.original.bounds
    box: Any = spaces.flatten_space(task.observation_space)
    known = (np.abs(box.low) < 1e6) & (np.abs(box.high) < 1e6) & (box.low < box.high)
    return np.where(known, box.low, -1).astype(float), np.where(known, box.high, 1).astype(float)


def world_state(task: Task, saved: State, seed: int) -> State:
    """The state of one of `task.world`'s worlds. Where the old one cannot be carried on, it begins a new episode."""
    world = task.world(seed)
    if "env" not in saved and not isinstance(world, GymWorld):
        return saved
    old = from_bytes(saved["env"]) if "env" in saved else {"layers": None}
    if old["layers"] is None or isinstance(world, ReplayedWorld):
        return {"observation": world.observation} if isinstance(world, GymWorld) else world.state()
    classes = own_classes(type(task.env.unwrapped).__module__)
    counts = (thaw(layer, classes).get("_elapsed_steps") for layer in old["layers"][:-1])
    elapsed = min(next((count for count in counts if count is not None), 0), task.limit - 1)
    if not isinstance(world, GymWorld):
        return world.state() | {"body": _body(task, saved, thaw(old["layers"][-1], {})), "elapsed": np.array([elapsed])}
    world.memory.claim()
    for layer, frozen in zip(reversed(list(layers(world.env))), reversed(old["layers"]), strict=False):
        fields = thaw(frozen, classes, vars(layer))
        vars(layer).update({key: value for key, value in fields.items() if not task.is_constant(layer, key)})
    if old["random"]:
        python, numpy = thaw(old["random"], {})
        generators = {
            "python": np.array(python[1], np.uint32),
            "numpy": np.append(numpy["state"]["key"], np.uint32(numpy["state"]["pos"])),
            "spare_normals": np.array([np.inf if python[2] is None else python[2], np.inf]),
        }
        world.memory.generators.restore(world.memory.generators.state() | generators)
    state = world.state()
    state["counters"][0] = elapsed
    return state | {"observation": task.encode(saved["observation"]) if task.gives_pixels else saved["observation"]}


def _body(task: Task, saved: State, env: dict[str, Any]) -> Array:
    """Of a world that was the real env, and is now compiled."""
    if isinstance(task, Blackjack):
        return np.array([*np.unravel_index(saved["observation"][0], SHAPE), sorted(env["player"]) == [1, 10]], np.int64)
    return saved["observation"] if task.states else np.array(env["state"], float)
