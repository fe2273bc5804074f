"""Wrappers that learn as they go, such as NormalizeObservation. A policy needs what they learned beside it."""

import contextlib
import copy

import gymnasium as gym
from gymnasium.utils.env_checker import data_equivalence

from rlterm.envs.gym_world import Env
from rlterm.envs.inspection import layers

_STEPS = 20


def keeps_statistics(env: Env) -> bool:
    """Whether its wrappers show the same start differently after some steps. Give it a copy that no run uses."""
    env.action_space.seed(0)
    bare, wrapped = (copy.deepcopy(each.reset(seed=0)[0]) for each in (env.unwrapped, env))
    for _ in range(_STEPS):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    is_repeatable = data_equivalence(bare, env.unwrapped.reset(seed=0)[0])
    return is_repeatable and not data_equivalence(wrapped, env.reset(seed=0)[0], exact=True)


def adopt_statistics(env: Env, trained: Env) -> None:
    """Give one copy of an env what the observation wrappers of another hold."""
    ours, theirs = (
        [each for each in layers(one) if isinstance(each, gym.ObservationWrapper)] for one in (env, trained)
    )
    for wrapper, source in zip(ours, theirs, strict=True):
        for name, value in vars(source).items():
            if not isinstance(value, gym.Env) and not callable(value):
                with contextlib.suppress(TypeError):  # such as an open file
                    vars(wrapper)[name] = copy.deepcopy(value)
