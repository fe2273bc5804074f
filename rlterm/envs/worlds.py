"""Running copies of an environment, compiled or through Gymnasium, whose whole state can be saved."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np

from rlterm.core import freeze
from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.callback import Callback, callback
from rlterm.core.compiled import compiled, uncompiled
from rlterm.core.errors import Error
from rlterm.core.random import Random, derive, generator
from rlterm.core.usercode import blamed, own_classes
from rlterm.envs.model import Model

Env: TypeAlias = gym.Env[Any, Any]

# Fields that Gymnasium sets up once, or uses only to draw.
_FIXED = {"env", "spec", "_cached_spec", "_saved_kwargs", "metadata", "_metadata", "P", "render_mode"}
_FIXED |= {"screen", "window", "clock", "surf", "window_surface", "dynamics"}


@compiled
class Simulator(NamedTuple):
    """A world that runs inside kernels. `dynamics` is a model, or physics, that moves `body`."""

    dynamics: Any
    body: Array
    observation: Array
    elapsed: Array
    limit: int
    rng: Random

    def reset(self) -> None:
        self.dynamics.reset(self.body, self.rng)
        self.dynamics.observe(self.body, self.observation)
        self.elapsed[0] = 0

    def step(self, action: int) -> tuple[float, bool, bool]:
        """Take an action and update `observation`. Returns the reward, terminated and truncated."""
        reward, terminated = self.dynamics.move(self.body, action, self.rng)
        self.dynamics.observe(self.body, self.observation)
        self.elapsed[0] += 1
        return reward, terminated, self.elapsed[0] >= self.limit

    @uncompiled
    def running(self) -> contextlib.AbstractContextManager["Simulator"]:
        """What kernels step."""
        return contextlib.nullcontext(self)

    @uncompiled
    def state(self) -> State:
        return {"body": self.body, "elapsed": self.elapsed, "rng": self.rng.word}

    @uncompiled
    def restore(self, state: State) -> None:
        fill(self.state(), state)
        if isinstance(self.dynamics, Model):
            require_indices(self.body, len(self.dynamics.successor), "the environment's state")
        self.dynamics.observe(self.body, self.observation)


def simulator(dynamics: Any, body: Array, observation: Array, limit: int, seed: int) -> Simulator:
    world = Simulator(dynamics, body, observation, np.zeros(1, np.int64), limit, generator(seed, "world"))
    world.reset()
    return world


@compiled
class GymProxy(NamedTuple):
    """A `GymWorld` as kernels see it. Its Python side writes `observation`, and `ending` when an episode ends."""

    observation: Array
    ending: Array  # terminated, truncated
    on_reset: Callback
    on_step: Callback

    def reset(self) -> None:
        self.on_reset.call(0)

    def step(self, action: int) -> tuple[float, bool, bool]:
        self.ending[0] = self.ending[1] = False
        reward = self.on_step.call(action)
        return reward, self.ending[0], self.ending[1]


class GymWorld:
    """A Gymnasium env behind the same interface. `encode` turns its observations into flat arrays."""

    def __init__(self, env: Env, encode: Callable[[Any], Array], seed: int) -> None:
        self.env, self._encode, self._seed = env, encode, seed
        self._name = type(env.unwrapped).__name__
        self._first_action = int(getattr(env.action_space, "start", 0))
        module = type(env.unwrapped).__module__
        self._classes = own_classes(module)
        self._random = None if module.startswith("gymnasium") else freeze.GlobalRandom(derive(seed, "globals"))
        self._is_running = False
        with self._installed():
            self.observation = self._first_observation(0)
        self._steps, self._ending = 0, np.zeros(2, bool)
        self._callbacks = (lambda _: self.reset() or 0.0), self._step_for_kernel
        self._proxy = GymProxy(self.observation, self._ending, *map(callback, self._callbacks))

    @contextlib.contextmanager
    def _installed(self) -> Iterator[None]:
        if self._is_running:
            yield
            return
        with blamed(self._name), self._random.installed() if self._random else contextlib.nullcontext():
            self._is_running = True
            try:
                yield
            finally:
                self._is_running = False

    @contextlib.contextmanager
    def running(self) -> Iterator[GymProxy]:
        """What kernels step. Meanwhile the env has its own random generators, and the blame for its errors."""
        with self._installed():
            yield self._proxy

    def _first_observation(self, steps: int) -> Array:
        return self._encode(self.env.reset(seed=derive(self._seed, f"world {steps}") >> 33)[0])

    def _restart(self, steps: int) -> None:
        with self._installed():
            self.observation[...] = self._first_observation(steps)
        self._steps = steps

    def reset(self) -> None:
        with contextlib.nullcontext() if self._is_running else self._installed():
            self.observation[...] = self._encode(self.env.reset()[0])

    def step(self, action: int) -> tuple[float, bool, bool]:
        with contextlib.nullcontext() if self._is_running else self._installed():
            observation, reward, terminated, truncated, _ = self.env.step(action + self._first_action)
            self.observation[...], self._steps = self._encode(observation), self._steps + 1
            if reward is None or not math.isfinite(reward):
                raise Error(f"{self._name} gave the reward {reward}.")
            return float(reward), bool(terminated), bool(truncated)

    def _step_for_kernel(self, action: int) -> float:
        reward, self._ending[0], self._ending[1] = self.step(action)
        return reward

    def _layers(self) -> Iterator[Any]:
        layer = self.env
        while isinstance(layer, gym.Wrapper):
            yield layer
            layer = layer.env
        yield layer

    def _frozen(self) -> list[Any]:
        def changing(layer: object) -> dict[str, Any]:
            fields = freeze.fields(layer).items()
            return {k: v for k, v in fields if k not in _FIXED and not isinstance(v, gym.Space)}

        return [freeze.freeze(changing(layer), self._classes) for layer in self._layers()]

    def obstacle(self) -> str:
        """Why this env's state cannot be saved, or nothing if it can."""
        try:
            self._frozen()
        except (freeze.UnfreezableError, RecursionError) as error:
            return f"{self._name} holds {error}, which cannot be saved"
        return ""

    def state(self) -> State:
        try:
            layers = self._frozen()
        except (freeze.UnfreezableError, RecursionError):
            layers = None
        data = {"steps": self._steps, "layers": layers, "random": self._random and self._random.frozen()}
        return {"observation": self.observation, "env": freeze.to_bytes(data)}

    def restore(self, state: State) -> None:
        """Carry on exactly, or from a new episode if the env's state was not captured."""
        data = freeze.from_bytes(state["env"])
        if self._random:
            self._random.thaw(data["random"])
        if data["layers"] is None:
            self._restart(data["steps"])
            return
        for layer, fields in zip(self._layers(), data["layers"], strict=True):
            saved = freeze.thaw(fields, self._classes, vars(layer))
            vars(layer).update({name: value for name, value in saved.items() if name not in _FIXED})
        self._steps = data["steps"]
        fill({"observation": self.observation}, state)


World: TypeAlias = Simulator | GymWorld
