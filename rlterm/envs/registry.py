"""From the name that a user types to a task."""

import importlib
import json
import pkgutil
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlterm.core.errors import Error, find, spelling
from rlterm.core.settings import flag, whole
from rlterm.core.usercode import blamed
from rlterm.envs import sources
from rlterm.envs.construction import creator, parameters_of
from rlterm.envs.custom import CustomTask
from rlterm.envs.inspection import old_api
from rlterm.envs.minigrid import MiniGrid
from rlterm.envs.sources import LIBRARIES, Source, runs_code
from rlterm.envs.task import Task

__all__ = ["SHORT_NAMES", "make_task", "parameters_of", "runs_code"]

# Each short name: its Gymnasium id, and its own arguments.
SHORT_NAMES: dict[str, tuple[str, dict[str, Any]]] = {
    # Discrete states
    "frozenlake": ("FrozenLake-v1", {}),
    "frozenlake8x8": ("FrozenLake8x8-v1", {}),
    "cliffwalking": ("CliffWalking-v1", {}),
    "taxi": ("Taxi-v4", {}),
    "blackjack": ("Blackjack-v1", {}),
    # Atari
    "pong": ("ALE/Pong-v5", {}),
    "pong-classic": ("ALE/Pong-v5", {"repeat_action_probability": 0.0, "noops": 30}),
    "flickering-pong": ("ALE/Pong-v5", {"repeat_action_probability": 0.0, "noops": 30, "flicker": 0.5}),
    "montezuma": ("ALE/MontezumaRevenge-v5", {}),
    # Vectors
    "cartpole": ("CartPole-v1", {}),
    "mountaincar": ("MountainCar-v0", {}),
    "acrobot": ("Acrobot-v1", {}),
    "pendulum": ("Pendulum-v1", {}),
    "lunarlander": ("LunarLander-v3", {}),
}

# The task for each env class that rlterm knows, by the class's name.
_TASKS = {
    "AtariEnv": "atari:Atari",
    "FrozenLakeEnv": "lake:Lake",
    "CliffWalkingEnv": "toy_text:Cliff",
    "TaxiEnv": "toy_text:Taxi",
    "CartPoleEnv": "control:CartPole",
    "MountainCarEnv": "control:MountainCar",
    "AcrobotEnv": "control:Acrobot",
    "PendulumEnv": "control:Pendulum",
    "LunarLander": "lunar_lander:LunarLander",
}

# Each of these packages registers its own envs when imported, and adds to the two tables above.
for _family in map(importlib.import_module, ["rlterm.envs.book", "rlterm.envs.hidden"]):
    SHORT_NAMES |= _family.SHORT_NAMES
    _TASKS |= _family.TASKS


def make_task(env: object, args: Mapping[str, Any]) -> Task:
    """`env` is a name, or else a Gymnasium env, its class, or a function that makes it."""
    title = str(env)[:80]
    try:
        with blamed(title):
            name, spec, preset = _source(env)
        with blamed(title := spec.id):
            task = _task(name, spec, preset, args)
            _ = task.actions, task.observations, task.model
    except Error as error:
        raise _explained(error, title) from error.__cause__
    try:
        json.dumps(task.args)
    except (TypeError, ValueError) as error:
        how = "Put anything else in a function that makes the env."
        raise Error(f"env settings must be numbers, text or lists, so that they can be saved: {error}. {how}") from None
    return task


def _explained(error: Error, title: str) -> Error:
    cause = error.__cause__
    if isinstance(cause, ModuleNotFoundError) and cause.name == "gym":
        return old_api(title)
    if isinstance(cause, gym.error.DependencyNotInstalled) and "box2d" in str(cause).lower():
        return Error(f"{title} needs Box2D, which is an extra: pip install 'rlterm[box2d]'")
    if isinstance(cause, gym.error.DependencyNotInstalled | ImportError):
        return Error(f"{title} cannot be made here: {cause}")
    return error


def _source(env: object) -> Source:
    if not isinstance(env, str):
        return sources.from_object(env)
    if sources.is_object(env):
        raise Error(f"{env} was given as a Python object. Give it again, as in Session.open(path, env=...).")
    if runs_code(env):
        return sources.from_code(env)
    if (short := spelling(env)) in SHORT_NAMES:
        env_id, preset = SHORT_NAMES[short]
        return sources.from_id(env_id)._replace(name=short, args=preset)
    return sources.from_id(env, SHORT_NAMES)


def _task(name: str, spec: EnvSpec, preset: dict[str, Any], args: Mapping[str, Any]) -> Task:
    insists = any(spelling(str(key)) == spelling(own) for key in args for own in CustomTask.own_arguments)
    if not insists and (cls := _known_class(spec)):
        return cls(name, spec, _spelt(preset, args, spec, cls))
    task = CustomTask(name, spec, _spelt(preset, args, spec, CustomTask))
    for base in type(task.env.unwrapped).__mro__:
        if base.__name__ == "MiniGridEnv":
            return MiniGrid(name, spec, task.args)
        if base.__module__.startswith("gymnasium.") and base.__name__ in _TASKS:
            entry = f"{base.__module__}:{base.__name__}"
            task.resemble(make_task(next(key for key, usual in gym.registry.items() if usual.entry_point == entry), {}))
            break
    return task


def _known_class(spec: EnvSpec) -> type[Task] | None:
    """The task written for this env, if the env is exactly the class that it was written for."""
    entry = spec.entry_point
    if not isinstance(entry, str) or entry.rpartition(":")[2] not in _TASKS or not entry.startswith(LIBRARIES):
        return None
    written_in = [getattr(getattr(creator(spec), name), "__globals__", {}) for name in ("step", "reset")]
    if spec.additional_wrappers or not all(each.get("__name__", "").startswith(LIBRARIES) for each in written_in):
        return None
    cls: type[Task] = pkgutil.resolve_name(f"rlterm.envs.{_TASKS[entry.rpartition(':')[2]]}")
    return cls


def _spelt(preset: dict[str, Any], args: Mapping[str, Any], spec: EnvSpec, cls: type[Task]) -> dict[str, Any]:
    """The arguments under the names that the env takes, so that a misspelt one gets its nearest match."""
    parameters = parameters_of(spec)
    names = [*cls.own_arguments, *parameters, "max_episode_steps"]
    if cls is CustomTask and any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        names += map(str, args)
    spelt = {find(str(key), names, "env setting"): value for key, value in args.items()}
    for key in spelt.keys() & parameters.keys():
        if isinstance(parameters[key].default, bool):  # or the text "no" would count as true
            spelt[key] = flag(f"env.{key}", spelt[key])
    spelt.pop("render_mode", None)  # rlterm draws the env itself
    if (limit := spelt.pop("max_episode_steps", None)) is not None:  # none, as in Gymnasium, means the registered one
        spelt["max_episode_steps"] = whole("env.max_episode_steps", limit, 1, 10**9)
    return preset | spelt
