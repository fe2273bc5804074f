"""A first look at a user's own env, so that the usual mistakes get a message of their own."""

import inspect
from collections.abc import Iterator
from typing import Any

import gymnasium as gym

from rlterm.core.errors import Error

_NEW_IMPORT = "write `import gymnasium as gym` and `from gymnasium import spaces`"
_NEW_SIGNATURE = "declare reset(self, seed=None, options=None), and call super().reset(seed=seed) in it"
_NEW_RESET = "return (observation, info) from reset"
_NEW_STEP = "return (observation, reward, terminated, truncated, info) from step"


def layers(env: Any) -> Iterator[Any]:
    """Its wrappers from the outside in, and then the env itself."""
    yield env
    if isinstance(env, gym.Wrapper):
        yield from layers(env.env)


def old_api(name: str, changes: tuple[str, ...] = (_NEW_IMPORT, _NEW_SIGNATURE, _NEW_RESET, _NEW_STEP)) -> Error:
    listed = "".join(f"\n  - {change}" for change in changes)
    return Error(f"{name} is written for the old Gym API. For Gymnasium's:{listed}")


def require_gymnasium_env(env: Any) -> None:
    name = type(getattr(env, "unwrapped", env)).__name__
    if isinstance(env, gym.vector.VectorEnv):
        raise Error(f"{name} is a vector env. Give one env, and rlterm makes the copies that it needs.")
    if any(cls.__module__.partition(".")[0] == "gym" for cls in type(env).__mro__):
        raise old_api(name)
    if not isinstance(env, gym.Env):
        raise Error(
            f"{name} must inherit from gymnasium.Env." if hasattr(env, "step") else f"{env!r:.60} is not an env."
        )
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gym.Space):
            raise Error(f"{name} must set self.{space} to a Gymnasium space, such as spaces.Discrete(4).")


def require_gymnasium_api(env: Any) -> None:
    """Takes a step, so give it a copy that no run uses."""
    require_gymnasium_env(env)
    name = type(env.unwrapped).__name__
    old_signature = not all(map(_takes_seed, layers(env)))
    played = env.unwrapped if old_signature else env  # wrappers pass a seed on, and unpack what comes back
    with played:
        first = played.reset() if old_signature else played.reset(seed=0)
        played.action_space.seed(0)
        outcome = played.step(played.action_space.sample())
    old_reset = not (_has_parts(first, 2) and isinstance(first[1], dict | None))
    faults = {_NEW_SIGNATURE: old_signature, _NEW_RESET: old_reset, _NEW_STEP: _has_parts(outcome, 4)}
    if any(faults.values()):
        raise old_api(name, tuple(change for change, needed in faults.items() if needed))
    if not _has_parts(outcome, 5):
        raise Error(f"{name} must {_NEW_STEP}, not {outcome!r:.80}.")


def _takes_seed(env: Any) -> bool:
    try:
        inspect.signature(env.reset).bind(seed=0, options=None)
    except TypeError:
        return False
    return True


def _has_parts(returned: object, count: int) -> bool:
    return isinstance(returned, tuple | list) and len(returned) == count
