"""Format 1's environments: how their observations were read and scaled, and the state of their worlds."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rlterm.agents.base import Agent
from rlterm.core.arrays import Array, State, nested, part
from rlterm.core.freeze import from_bytes
from rlterm.envs.book.blackjack import SHAPE, Blackjack
from rlterm.envs.control import CartPole
from rlterm.envs.custom import CustomTask
from rlterm.envs.gym_world import GymWorld, ReplayedWorld
from rlterm.envs.inspection import layers
from rlterm.envs.registry import make_task
from rlterm.envs.task import Task
from rlterm.session.format1.frozen import own_classes, thaw, thaw_generators
from rlterm.store.manifest import Manifest


def prepare(manifest: Manifest) -> None:
    """Add the env settings under which the env is read as it was then."""
    args = {key: value for key, value in manifest["env_args"].items() if value or key != "max_episode_steps"}
    task, settings = make_task(manifest["env"], args), manifest["settings"]
    if isinstance(task, CustomTask):
        reading, observations = _old_reading(task.observation_space), task.observations
        if observations.kind != reading or task.as_vector() is not task or observations.notices():
            args["observe_as"] = reading
        if reading == "state" and settings.get("features", "one-hot") != "one-hot" and task.grid(0):
            args["observe_as"] = "number"  # or its features would be of a row and a column
        if task.model is None and (manifest["algo"].endswith("-iteration") or settings.get("policy") == "optimal"):
            args["check_model"] = False
    manifest["env_args"] = args


def convert(arrays: State, agent: Agent) -> None:
    if (saved := part("world", arrays)) and "console" not in saved:
        for name in nested("world", saved):
            del arrays[name]
        arrays |= nested("world", world_state(agent.task, saved, agent.seed))
    for name, old in nested("episode", part("episode", arrays)).items():  # an env's own time limit now counts
        arrays[name] = np.resize(old, (agent.task.limit, *old.shape[1:]))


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
        vars(layer).update({key: value for key, value in fields.items() if not task.needs_no_saving(layer, key)})
    if old["random"]:
        thaw_generators(old["random"], world.memory.generators)
    state = world.state()
    state["counters"][0] = elapsed
    return state | {"observation": task.encode(saved["observation"]) if task.gives_pixels else saved["observation"]}


def _body(task: Task, saved: State, env: dict[str, Any]) -> Array:
    """Of a world that was the real env, and is now compiled."""
    if isinstance(task, Blackjack):
        return np.array([*np.unravel_index(saved["observation"][0], SHAPE), sorted(env["player"]) == [1, 10]], np.int64)
    return saved["observation"] if task.states else np.array(env["state"], float)
