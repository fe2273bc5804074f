"""From the names and values that a user gives to what an agent is built from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlterm import catalog
from rlterm.agents.base import Agent
from rlterm.agents.policy import tabulated
from rlterm.core.errors import Error, UnsuitableError, spelling
from rlterm.core.settings import Code, Settings, is_code
from rlterm.envs.registry import make_task, parameters_of
from rlterm.envs.task import Task


def split_env_args(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `env.` settings, without that prefix, and the agent's."""
    env_args = {name[4:]: value for name, value in given.items() if name.lower().startswith("env.")}
    return env_args, {name: value for name, value in given.items() if not name.lower().startswith("env.")}


def prepare(
    env: Any, algo: Any, env_args: Mapping[str, Any], settings: Mapping[str, Any]
) -> tuple[str, type[Agent], Task, Settings]:
    if not isinstance(env_args, Mapping):
        raise Error("give env_args as a dict.")
    if isinstance(env, str) and spelling(env) in catalog.ALGORITHMS:
        raise Error(f"{env} is an algorithm. The environment comes first, as in `new {algo} {env}`.")
    task = make_task(env, env_args)
    name, cls = catalog.algorithm(algo, on_atari=hasattr(task, "emulation"))
    try:
        if task.actions.size and not cls.takes_vector_actions:
            raise UnsuitableError(f"needs discrete actions, and {task.title} has {task.action_space}")
        task = cls.accept(task)
    except UnsuitableError as reason:
        raise Error(f"{Path(name).name} {reason}.{catalog.advice(task.name, name)}") from None
    declarations = cls.settings_class.declarations()
    of_env = {*task.own_arguments, *parameters_of(task.spec), "max_episode_steps"} - declarations.keys()
    if misplaced := sorted(of_env & settings.keys()):
        raise Error(f"{misplaced[0]} is the environment's. Write env.{misplaced[0]}=..., or in Python use env_args.")
    asked = {key for key, declared in declarations.items() if declared.per_state}
    settings = {
        key: tabulated(task, Code.of(key, value).function()) if spelling(key) in asked and is_code(value) else value
        for key, value in settings.items()
    }
    return name, cls, task, cls.settings_class().changed(cls.defaults(task)).changed(settings)
