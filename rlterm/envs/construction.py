"""Making many copies of someone's env that are all the same env."""

import contextlib
import copy
import inspect
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rlterm.core.errors import Error
from rlterm.core.freeze import Generators, Memory
from rlterm.envs.gym_world import Env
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
    unseeded: list[random.Random] = []
    seed_python = random.Random.seed

    def entropy(bits: int) -> int:
        issued.append(source.getrandbits(bits))
        return issued[-1]

    def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
        unseeded.extend([generator] * (a is None))
        seed_python(generator, entropy(128) if a is None else a, version)

    source = random.Random(0)
    with (
        Generators(0).installed(),
        _replaced(np.random.bit_generator, "randbits", entropy),  # which seeds every generator that is given no seed
        _replaced(random.Random, "seed", seed),
    ):
        made = construct()
    for generator in unseeded:
        generator.seed(random.getrandbits(128))
    for value in (value for layer in layers(made) for value in getattr(layer, "__dict__", {}).values()):
        bits: Any = isinstance(value, np.random.Generator | np.random.RandomState) and value._bit_generator  # type: ignore[union-attr]
        if bits and getattr(bits.seed_seq, "entropy", None) in issued:
            bits.state = type(bits)(random.getrandbits(128)).state
    return made


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, usual)


class Factory:
    """Makes copies of one env. Each run gets its own module-level variables, as they were at first."""

    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._create = spec, creator(spec)
        self._code = getattr(self._create, "env_class", self._create)
        self._first_variables, self._spare_variables = Memory(self._code, 0), Memory(self._code, 0)

    def bare(self) -> Any:
        """What the class or function returns, unchecked."""
        for name, parameter in parameters_of(self._spec).items():
            is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            if parameter.default is parameter.empty and not is_variadic and name not in self._spec.kwargs:
                raise Error(f"{self._spec.id} needs a value for {name}. Give it as env.{name}=...")
        return _windowless(as_always(lambda: self._create(**copy.deepcopy(self._spec.kwargs))))

    def make(self, **options: Any) -> Env:
        return _windowless(as_always(lambda: gym.make(self._spec, disable_env_checker=True, **options)))

    def spare(self, **options: Any) -> Env:
        """A copy that no run steps."""
        self._spare_variables.claim()
        return SpareCopy(self.make(**options), self._spare_variables)

    def memory(self, seed: int, skip: Callable[[Any, str], bool]) -> Memory:
        """For a run's copy."""
        self._first_variables.claim()
        return Memory(self._code, seed, skip=skip)


class SpareCopy(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, variables: Memory) -> None:
        super().__init__(env)
        self._claim: Callable[[], None] = lambda: variables.claim()  # a deep copy of the env shares a function

    def reset(self, **options: Any) -> Any:
        self._claim()
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        self._claim()
        return self.env.step(action)


def _windowless(env: Made) -> Made:
    """rlterm draws the env itself."""
    if isinstance(env, gym.Env) and env.unwrapped.render_mode == "human":
        env.unwrapped.render_mode = None
    return env


def copier(env: Any) -> Any:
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
