"""Seeing each `step` and `reset` that a script calls.

The methods are replaced on the env classes, and never on an env, so that envs copy and pickle as they always do.
"""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

import gymnasium as gym

SB3_VECTORS = "stable_baselines3.common.vec_env.base_vec_env"
_ABSTRACT = gym.Env, gym.vector.VectorEnv
Method = Callable[..., Any]


class Gate:
    """What the hooks share."""

    __slots__ = ("core", "core_observation", "tracker")

    def __init__(self) -> None:
        self.tracker: Any = None  # set while the script runs, except within an env, so only the outermost call counts
        self.core: Any = None  # the env under the wrappers, whose own observations are the ones to draw
        self.core_observation: Any = None

    def __reduce__(self) -> str:
        """A class that is sent to another process finds that process's gate."""
        return "GATE"


GATE = Gate()
os.register_at_fork(after_in_child=lambda: setattr(GATE, "tracker", None))
_originals: dict[tuple[type, str], Any] = {}  # None where the class had inherited it
_users: set[object] = set()


def _hook_step(original: Method) -> Method:
    def step(self: Any, action: Any) -> Any:
        if (tracker := GATE.tracker) is not None:
            return tracker.step(original, self, action)
        if self is not GATE.core:
            return original(self, action)
        GATE.core_observation = result = original(self, action)
        return result

    return step


def _hook_any_step(original: Method) -> Method:
    def step(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (tracker := GATE.tracker) is None:
            return original(self, *args, **kwargs)
        action = args[0] if args else next(iter(kwargs.values()), None)
        return tracker.step(lambda env, _: original(env, *args, **kwargs), self, action)

    return step


def _hook_reset(original: Method) -> Method:
    def reset(self: Any, *, seed: Any = None, options: Any = None) -> Any:
        if (tracker := GATE.tracker) is not None:
            return tracker.reset(original, self, seed, options)
        if self is not GATE.core:
            return original(self, seed=seed, options=options)
        GATE.core_observation = result = original(self, seed=seed, options=options)
        return result

    return reset


def _hook_any_reset(original: Method) -> Method:
    def reset(self: Any, *args: Any, **kwargs: Any) -> Any:
        if (tracker := GATE.tracker) is not None:
            return tracker.reset(lambda env, **_: original(env, *args, **kwargs), self, None, kwargs.get("options"))
        result = original(self, *args, **kwargs)
        if self is GATE.core:
            GATE.core_observation = result
        return result

    return reset


# A function with its parameters spelt out is called several times faster than one that takes any.
_USUAL = {"step": _hook_step, "reset": _hook_reset}
_GENERAL = {"step": _hook_any_step, "reset": _hook_any_reset}


def _parameters(function: Method) -> list[Any]:
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    return [(each.name, each.kind, id(each.default)) for each in parameters.values()][1:]


def _hook_class(cls: type) -> None:
    if cls is gym.wrappers.PassiveEnvChecker:  # it changes nothing, and lies under other wrappers
        return
    for name in ("step", "reset"):
        original = inspect.getattr_static(cls, name, None)
        if any(original is vars(base)[name] for base in _ABSTRACT):  # a copy here could hide a sibling class's own
            continue
        if inspect.isfunction(original) and original.__code__.co_filename != __file__:
            hooked = _USUAL[name](original)
            if _parameters(hooked) != _parameters(original):
                hooked = _GENERAL[name](original)
            _originals[cls, name] = vars(cls).get(name)
            setattr(cls, name, functools.wraps(original)(hooked))


def _hook_family(base: Any) -> None:
    """The classes below it, and those that are yet to be defined."""
    if (base, "__init_subclass__") in _originals:
        return

    def on_subclass(cls: Any, /, **kwargs: Any) -> None:
        super(base, cls).__init_subclass__(**kwargs)
        _hook_class(cls)

    _originals[base, "__init_subclass__"], base.__init_subclass__ = None, classmethod(on_subclass)
    family = [base]
    for cls in family:
        _hook_class(cls)
        family += cls.__subclasses__()


class _ImportWatcher:
    """Stable-Baselines3's vector envs are a family of their own, which is there only once the script imports it."""

    @staticmethod
    def find_spec(*_: object) -> None:
        if base := getattr(sys.modules.get(SB3_VECTORS), "VecEnv", None):
            _hook_family(base)


def install(user: object) -> None:
    if not _users:
        _hook_family(gym.Env)
        _hook_family(gym.vector.VectorEnv)
        _ImportWatcher.find_spec()
        sys.meta_path.insert(0, _ImportWatcher)
    _users.add(user)


def remove(user: object) -> None:
    if _users == {user}:
        sys.meta_path.remove(_ImportWatcher)
        for (cls, name), original in _originals.items():
            delattr(cls, name) if original is None else setattr(cls, name, original)
        _originals.clear()
        GATE.core = GATE.core_observation = None
    _users.discard(user)
