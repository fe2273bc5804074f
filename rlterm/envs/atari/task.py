"""An Atari game as a task: its arguments, actions, keys and pictures."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Figure, Picture
from rlterm.core.settings import flag, real, whole
from rlterm.envs.actions import Actions
from rlterm.envs.atari.ale import buttons_of
from rlterm.envs.atari.emulator import EmulatorSpec, Stepping
from rlterm.envs.atari.scores import RANDOM_AND_HUMAN
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env

_KEYS = {"up": "up", "down": "down", "left": "left", "right": "right"}
_KEYS |= {"fire": "f", "left_fire": "z", "right_fire": "x"}
_KEYS |= {"upleft": "7", "upright": "9", "downleft": "1", "downright": "3"}
_PONG = {"right": "up", "left": "down", "right_fire": "up_fire", "left_fire": "down_fire"}  # as the paddle moves
_ONLY = {"obs_type": "rgb", "continuous": False, "sound_obs": False}
_HALF_HOUR = 108_000  # frames


class NoopsAndFlicker(gym.Wrapper[Any, Any, Any, Any]):
    """Idles for up to `noops` steps after a reset, and blanks each observation with the chance `flicker`."""

    def __init__(self, env: Env, noops: int, flicker: float) -> None:
        super().__init__(env)
        self._noops, self._flicker = noops, flicker

    def _seen(self, screen: Array) -> Array:
        return np.zeros_like(screen) if self.np_random.random() < self._flicker else screen

    def reset(self, **options: Any) -> tuple[Array, dict[str, Any]]:
        screen, info = self.env.reset(**options)
        for _ in range(self.np_random.integers(self._noops + 1)):
            screen, *_, info = self.env.step(0)
        return self._seen(screen), info

    def step(self, action: int) -> tuple[Array, SupportsFloat, bool, bool, dict[str, Any]]:
        screen, reward, terminated, truncated, info = self.env.step(action)
        return self._seen(screen), reward, terminated, truncated, info


class Atari(Task):
    score = "score"
    episodes = 10
    pace = 30.0
    real_time = True
    own_arguments = ("noops", "flicker", "pool")
    variables = ()

    def __init__(self, name: str, spec: gym.envs.registration.EnvSpec, args: dict[str, Any]) -> None:
        given = {"frameskip": 4, "repeat_action_probability": 0.25, **spec.kwargs, **args}
        for key, value in _ONLY.items():
            if given.get(key, value) != value:
                raise Error(f"rlterm plays Atari games from the screen with a joystick, so env.{key} must be {value}.")
        self.game: str = given["game"]
        if isinstance(skips := given["frameskip"], tuple | list):
            raise Error(
                f"{spec.id} with env.frameskip={skips} skips a random number of frames, and rlterm needs a fixed one. "
                f"Give env.frameskip=4, or use {self.game.replace('_', '-')}."
            )
        self.frameskip = whole("env.frameskip", given["frameskip"], 1, 1000)
        self.sticky = real("env.repeat_action_probability", given["repeat_action_probability"], 0, 1)
        self.noops = whole("env.noops", given.get("noops", 0), 0, 1000)
        self.flicker = real("env.flicker", given.get("flicker", 0), 0, 1)
        # Nothing in Pong flickers, and a policy that learns from its raw frames can play the plain Gymnasium env.
        pool = flag("env.pool", given.get("pool", self.game != "pong"))
        self.pool = pool and self.frameskip > 1
        frames = whole("env.max_num_frames_per_episode", given.get("max_num_frames_per_episode") or 0, 0, 10**9)
        self.fallback_limit = -(-(frames or _HALF_HOUR) // self.frameskip)
        self.rewards = (-1, 1) if self.game == "pong" else None
        super().__init__(name, spec, args)

        # Read once from a copy that is not kept: ALE complains of any that is still alive at exit.
        env: Any = self.make(mode=None, difficulty=None).unwrapped
        mode, difficulty = given.get("mode"), given.get("difficulty")
        for key, offered in ("mode", env.ale.getAvailableModes()), ("difficulty", env.ale.getAvailableDifficulties()):
            if given.get(key) is not None and (type(given[key]) is not int or given[key] not in offered):
                raise Error(
                    f"env.{key} must be one of {', '.join(map(str, offered))} in {spec.id}, not {given[key]!r}."
                )
        self.observation_space, self.action_space, self.model = env.observation_space, env.action_space, None
        names = [name.lower().replace("fire", "_fire").lstrip("_") for name in env.get_action_meanings()]
        names = [_PONG.get(name, name) for name in names] if self.game == "pong" and len(names) < 18 else names
        self.actions = Actions(tuple(names), keys=tuple(_KEYS.get(name, "") for name in names), idle=0)
        stepping = Stepping(
            np.array(buttons_of(env)), self.frameskip, self.sticky, self.noops, self.flicker, self.limit
        )
        self.emulation = EmulatorSpec(self.game, mode, difficulty, frames, 1 + self.pool, stepping)

        as_published = (
            mode is None and not difficulty and min(frames or np.inf, self.limit * self.frameskip) >= _HALF_HOUR
        )
        scores = RANDOM_AND_HUMAN.get(self.game, ()) if as_published else ()
        self.baselines = dict(zip(("random", "human"), scores, strict=False))

    def make(self, **overrides: Any) -> Env:
        args = {key: value for key, value in {**self.args, **overrides}.items() if key not in self.own_arguments}
        args |= {"frameskip": 1 if self.pool else self.frameskip, "disable_env_checker": True, "max_episode_steps": -1}
        env = gym.make(self.spec, **args)
        if self.pool:
            env = gym.wrappers.MaxAndSkipObservation(env, self.frameskip)
        if self.noops or self.flicker:
            env = NoopsAndFlicker(env, self.noops, self.flicker)
        return gym.wrappers.TimeLimit(env, self.limit)

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        # The console blacks out the first 8 pixels of some rows, which would pass for a ball.
        pixels = observation.copy()
        edge = pixels[:, :8]
        np.copyto(edge, pixels[:, 8:9], where=~edge.any(axis=(1, 2), keepdims=True))
        return Picture(pixels, aspect=1.0)

    def facts(self) -> str:
        facts = {"sticky": self.sticky, "no-ops": self.noops, "flicker": self.flicker}
        chances = [f"{name} {value:g}" for name, value in facts.items() if value] or ["no sticky actions"]
        return ", ".join([f"frame skip {self.frameskip}", *chances])
