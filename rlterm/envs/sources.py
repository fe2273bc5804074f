"""Where an env comes from: a Gymnasium id, a module, a file, or a Python object."""

import contextlib
import importlib
import inspect
import os
import pkgutil
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence

from rlterm.core import usercode
from rlterm.core.errors import Error, find, spelling
from rlterm.envs.construction import as_always, copied, copier
from rlterm.envs.gym_world import PLAIN_WRAPPERS
from rlterm.envs.inspection import layers, require_gymnasium_env

LIBRARIES = ("gymnasium.", "ale_py.", "rlterm.")

# What registers the ids that begin so, and the package that it comes in. Each loads only for a name that needs it.
_PLUGINS = {
    "minigrid-": ("minigrid", "minigrid"),
    "babyai-": ("minigrid", "minigrid"),
    "minatar/": ("minatar.gym:register_envs", "minatar"),
    "": ("ale_py", "ale-py"),
}
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # its greeting would land in the middle of JSON output


class Source(NamedTuple):
    name: str  # that finds it again
    spec: EnvSpec
    args: dict[str, Any]


def runs_code(name: str) -> bool:
    """Whether making this env imports a module or runs a file that its name gives."""
    return ":" in name or usercode.names_a_file(name)


def is_object(name: str) -> bool:
    """Whether this names an env that was given as a Python object, which the name alone cannot bring back."""
    return name.startswith("<")


def from_id(env_id: str, other_names: Iterable[str] = ()) -> Source:
    """An Atari game is also found by its bare name. `other_names` are offered for a misspelt one."""
    if spelling(env_id) not in map(spelling, gym.registry):
        _load_plugin(env_id)
    games = {key[4:-3].lower(): key for key in gym.registry if key.startswith("ALE/")}
    bare = re.sub(r"['’]s\b|[\W_]", "", env_id.lower())  # as in Q*bert and Montezuma's Revenge
    try:
        env_id = find(games.get(bare, env_id), [*other_names, *games, *gym.registry], "environment")
    except Error as error:
        hint = f" If a module registers it, write module:{env_id[:80]}." * bool(re.search(r"-v\d+$", spelling(env_id)))
        raise Error(f"{error}{hint}") from None
    return Source(env_id, gym.spec(env_id), {})


def _load_plugin(env_id: str) -> None:
    start = next(start for start in _PLUGINS if spelling(env_id).startswith(start))
    if start and any(spelling(key).startswith(start) for key in gym.registry):
        return
    target, package = _PLUGINS[start]
    try:
        loaded = pkgutil.resolve_name(target)
    except ImportError:
        raise Error(f"{env_id} needs the package {package}: pip install {package}") from None
    if callable(loaded):
        loaded()


def from_code(name: str) -> Source:
    """`file.py:Name` or `module:Name`, where the name is of a class, a function, an env or a registered id."""
    place, _, wanted = name.rpartition(":")
    is_id = not wanted.isidentifier() and not name.endswith(".py")
    if usercode.names_a_file(name):
        if not is_id:
            found, full_name = as_always(lambda: usercode.load(name, "env class", _is_env_class))
            return from_object(found)._replace(name=full_name)
        place = str(usercode.split(name)[0])
        as_always(lambda: usercode.load_module(Path(place)))
    else:
        module = as_always(lambda: _imported(place))
        if hasattr(module, wanted) and wanted not in gym.registry:
            return from_object(getattr(module, wanted))._replace(name=name)
    source = from_id(wanted)
    return source._replace(name=f"{place}:{source.name}")


def _is_env_class(value: object) -> bool:
    return inspect.isclass(value) and hasattr(value, "reset") and hasattr(value, "step")


def _imported(module: str) -> Any:
    if not all(word.isidentifier() for word in module.split(".")):
        raise Error(f"cannot import {module!r}: that is no module's name. A file's must end in .py.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    with usercode.blamed(module):
        try:
            return importlib.import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise
            raise Error(f"cannot import {module!r}: {error}.") from None


def from_object(given: Any) -> Source:
    """An env, its class, or a function that makes it."""
    if not callable(given):
        require_gymnasium_env(given)
        title = type(given.unwrapped).__name__
        return _as_registered(given) or Source(f"<{title}>", EnvSpec(_as_id(title), copier(given)), {})
    title = getattr(getattr(given, "func", given), "__name__", type(given).__name__).strip("<>")
    module = sys.modules.get(getattr(given, "__module__", ""))
    name = f"<{title}>"
    if (
        module
        and module.__name__ != "__main__"
        and getattr(module, title, None) is given
        and hasattr(module, "__file__")
    ):
        name = f"{module.__name__ if module.__package__ else module.__file__}:{title}"
    return Source(name, EnvSpec(_as_id(title), given), {})


def _as_id(title: str) -> str:
    return re.sub(r"\W", "_", title)


def _as_registered(env: Any) -> Source | None:
    """The id and arguments of an env that is just as `gymnasium.make` returned it."""
    *wrappers, inner = layers(env)
    usual = inner.spec and gym.registry.get(inner.spec.id)
    if not usual or not str(usual.entry_point).startswith(LIBRARIES) or usual.entry_point != inner.spec.entry_point:
        return None
    limits = [each._max_episode_steps for each in wrappers if isinstance(each, gym.wrappers.TimeLimit)]
    if any(type(each) not in PLAIN_WRAPPERS for each in wrappers) or (usual.max_episode_steps and not limits):
        return None
    args = {key: value for key, value in inner.spec.kwargs.items() if key != "render_mode"}
    theirs, one, other = copied(inner), gym.make(usual, **args).unwrapped, gym.make(usual, **args).unwrapped
    for each in (theirs, one, other):
        each.render_mode = None
        each.reset(seed=0)
    comparable = [key for key in vars(one).keys() - {"spec"} if _same(vars(one)[key], vars(other)[key])]
    changed = [key for key in comparable if not (key.startswith("_ez") or _same(vars(one)[key], vars(theirs).get(key)))]
    if changed or any(callable(value) and key not in vars(one) for key, value in vars(theirs).items()):
        return None
    args = {key: value for key, value in args.items() if key not in usual.kwargs or not _same(value, usual.kwargs[key])}
    return Source(usual.id, usual, args | ({"max_episode_steps": min(limits)} if limits else {}))


def _same(one: Any, other: Any) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return bool(data_equivalence(one, other, exact=True))
    return False
