"""From the name that a user types to a task."""

import importlib
import inspect
import json
import pkgutil
from collections.abc import Mapping
from typing import Any, cast

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlterm.core.errors import Error, find, spelling
from rlterm.core.settings import Rule, checked
from rlterm.core.usercode import blamed, load_class, names_a_file
from rlterm.envs.inspection import require_gymnasium_api
from rlterm.envs.task import Task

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
}

# Each of these packages registers its own envs when imported, and adds to the two tables above.
for _family in map(importlib.import_module, ["rlterm.envs.book", "rlterm.envs.hidden"]):
    SHORT_NAMES |= _family.SHORT_NAMES
    _TASKS |= _family.TASKS

# Modules that register more envs when imported. They load only for a name that needs them.
_PLUGINS = ("ale_py",)


def runs_code(name: str) -> bool:
    """Whether making this env imports a module or runs a file that its name gives."""
    return ":" in name or names_a_file(name)


def make_task(name: str, args: Mapping[str, Any]) -> Task:
    name, spec, preset = _resolve(name)
    entry = spec.entry_point if isinstance(spec.entry_point, str) else ""
    known = _TASKS.get(entry.rpartition(":")[2]) if entry.startswith(("gymnasium.", "ale_py.", "rlterm.")) else None
    cls: type[Task] = pkgutil.resolve_name(f"rlterm.envs.{known}") if known else Task
    try:
        with blamed(spec.id):
            task = cls(name, spec, {**preset, **_spelt(args, spec, cls.own_arguments)})
            if names_a_file(name):
                own_args = {key: value for key, value in task.args.items() if key != "max_episode_steps"}
                require_gymnasium_api(cast(Any, spec.entry_point)(**own_args))
            _ = task.action_space, task.observation_space, task.model
    except Error as error:
        if isinstance(error.__cause__, gym.error.DependencyNotInstalled | ImportError):
            raise Error(f"{spec.id} cannot be made here: {error.__cause__}") from None
        raise
    try:
        json.dumps(task.args)
    except (TypeError, ValueError) as error:
        raise Error(f"env settings must be numbers, text or lists, so that they can be saved: {error}.") from None
    return task


def _resolve(name: str) -> tuple[str, EnvSpec, dict[str, Any]]:
    if names_a_file(name):
        cls, full_name = load_class(name, ("reset", "step"))
        return full_name, EnvSpec(cls.__name__, cast(Any, cls)), {}
    module, _, wanted = name.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (ImportError, TypeError) as error:
            raise Error(f"cannot import {module!r}: {error}.") from None
    short = spelling(wanted)
    env_id, preset = SHORT_NAMES.get(short, (wanted, {}))
    for plugin in _PLUGINS:
        if spelling(env_id) not in map(spelling, gym.registry):
            importlib.import_module(plugin)
    games = {spelling(key[4:-3]): key for key in gym.registry if key.startswith("ALE/")}
    env_id = find(games.get(spelling(env_id).replace("-", ""), env_id), [*SHORT_NAMES, *gym.registry], "environment")
    return (f"{module}:{env_id}" if module else short if short in SHORT_NAMES else env_id, gym.spec(env_id), preset)


def parameters_of(spec: EnvSpec) -> Mapping[str, inspect.Parameter]:
    entry: Any = spec.entry_point
    return inspect.signature(load_env_creator(entry) if isinstance(entry, str) else entry).parameters


def _spelt(args: Mapping[str, Any], spec: EnvSpec, own: tuple[str, ...]) -> dict[str, Any]:
    """The arguments under the names that the env takes, so that a misspelt one gets its nearest match."""
    parameters = parameters_of(spec)
    if not own and any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return dict(args)
    names = [*own, *parameters, "max_episode_steps"]
    spelt = {find(str(key), names, "env setting"): value for key, value in args.items()}
    for key in spelt.keys() & parameters.keys():
        if isinstance(parameters[key].default, bool):  # or the text "no" would count as true
            spelt[key] = checked(f"env.{key}", spelt[key], bool, Rule(""))
    spelt.pop("render_mode", None)  # rlterm draws the env itself
    return spelt
