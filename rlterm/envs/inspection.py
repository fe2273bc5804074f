"""A first look at a user's own env, so that the usual mistakes get a message of their own."""

from gymnasium import Env, Space

from rlterm.core.errors import Error


def require_gymnasium_api(env: object) -> None:
    """Takes a step, so give it a copy that no run uses."""
    name = type(env).__name__
    if not isinstance(env, Env):
        raise Error(f"{name} must inherit from gymnasium.Env.")
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), Space):
            raise Error(f"{name} must set self.{space} to a Gymnasium space, such as spaces.Discrete(4).")
    with env:
        _require_parts(f"{name}.reset", env.reset(seed=0), "observation", "info")
        env.action_space.seed(0)
        outcome = env.step(env.action_space.sample())
    _require_parts(f"{name}.step", outcome, "observation", "reward", "terminated", "truncated", "info")


def _require_parts(method: str, returned: object, *parts: str) -> None:
    if not isinstance(returned, tuple | list) or len(returned) != len(parts):
        raise Error(f"{method} must return ({', '.join(parts)}), not {returned!r:.80}.")
