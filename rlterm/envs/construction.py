"""Making many copies of someone's env that are all the same env."""

import copy
import inspect
import random
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlterm.core.errors import Error
from rlterm.core.freeze import Generators
from rlterm.envs.inspection import layers

Made = TypeVar("Made")


def creator(spec: EnvSpec) -> Any:
    """The class or function that makes the env."""
    return load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point


def parameters_of(spec: EnvSpec) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(creator(spec)).parameters


def as_always(construct: Callable[[], Made]) -> Made:
    """Construct with the same random numbers every time, in every process.

    A maze or a bandit drawn in `__init__` is then the same in training, in evaluation and after reopening.
    Generators that the env made without a seed are seeded anew afterwards, so that its copies differ in their luck.
    """
    issued: list[int] = []

    def entropy(bits: int) -> int:
        issued.append(random.getrandbits(bits))
        return issued[-1]

    numpy = vars(np.random.bit_generator)  # whose `randbits` seeds every generator that is given no seed
    usual, numpy["randbits"] = numpy["randbits"], entropy
    try:
        with Generators(0).installed():
            made = construct()
    finally:
        numpy["randbits"] = usual
    for value in (value for layer in layers(made) for value in getattr(layer, "__dict__", {}).values()):
        bits = value._bit_generator if isinstance(value, np.random.Generator | np.random.RandomState) else None  # type: ignore[union-attr]
        if bits and getattr(bits.seed_seq, "entropy", None) in issued:
            bits.state = type(bits)(random.getrandbits(128)).state
    return made


def copier(env: Any) -> Callable[[], Any]:
    """A factory of copies of an env as it is now. The env itself is never touched."""
    template = copied(env)

    def copy_of_env() -> Any:
        return copied(template)

    vars(copy_of_env)["env_class"] = type(env.unwrapped)
    return copy_of_env


def copied(env: Any) -> Any:
    try:
        twin = copy.deepcopy(env)
    except Exception as error:
        raise Error(f"this env cannot be copied ({error}). Give its class, or a function that makes it.") from None
    for old, new in zip(layers(env), layers(twin), strict=False):  # Box2D's envs copy only their arguments
        vars(new).update({key: value for key, value in vars(old).items() if type(value) in (bool, int, float, str)})
    return twin
