"""The transitions of one env or vector env, as they pass. This runs at every step, so it does very little."""

import copy
import re
import struct
import weakref
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlterm.agents.script.hooks import GATE

_COUNTERS = {"RecordEpisodeStatistics", "Monitor", "VecMonitor"}
HARMLESS = _COUNTERS | {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Autoreset", "DictInfoToList"}
HARMLESS |= {"RecordVideo", "VecVideoRecorder", "HumanRendering", "RenderCollection", "VecCheckNan"}
HARMLESS |= {"SyncVectorEnv", "AsyncVectorEnv", "DummyVecEnv", "SubprocVecEnv"}
_EPISODE = struct.Struct("3d")
_LARGE = 2**14  # bytes of a vector env's observations for each copy, past which only the first copy's are kept

# An env or a script may write into these again.
_COPIERS: dict[type, Callable[[Any], Any]] = {np.ndarray: np.ndarray.copy, list: copy.deepcopy}
_COPIERS[dict] = lambda parts: {key: _kept(part) for key, part in parts.items()}


def _kept(value: Any) -> Any:
    return copier(value) if (copier := _COPIERS.get(type(value))) else value


class Loop:
    """One place in the script that steps envs, by way of one chain of calls. It either trains or it does not."""

    def __init__(self, number: int, line: str, width: int) -> None:
        self.number, self.line, self.width = number, line, width
        self.log = array("d")  # the last step, the return and the length of each episode
        self.learns = False  # whether a table or weights have been seen to change while it ran
        self.steps = self.visits = self.starts = 0
        self.overruns = 0  # steps taken after an episode's end
        self.cut_at = 0  # the length at which the script last began a new episode by itself
        self.task: Any = None


class Round(NamedTuple):
    """What one call of `step` did. For a vector env, each number is an array. Streams give it as a plain tuple."""

    stream: "Stream"
    loop: Loop
    core_result: Any  # what the env under the wrappers had last returned
    observation: Any
    action: Any
    reward: Any
    next_observation: Any
    terminated: Any
    truncated: Any
    t: Any  # 0 where a vector env spends the step on a reset
    episode_return: Any
    episode: Any


def _layers(env: Any) -> list[Any]:
    """From the outside in. Of a vector env, through to its first copy if that is in this process."""
    members = vars(env)
    inner = members.get("env") if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper) else members.get("venv")
    if inner is None and type(env).__name__ in ("SyncVectorEnv", "DummyVecEnv"):
        inner = env.envs[0]
    return [env] if inner is None else [env, *_layers(inner)]


class Stream:
    """A single env."""

    width = 1

    def __init__(self, env: Any, on_collected: Callable[[Any], object]) -> None:
        self.env, layers = weakref.ref(env, on_collected), _layers(env)
        self.core, self.remote_id = weakref.ref(layers[-1]), ""
        self.wrappers = [type(layer).__name__ for layer in layers[:-1]]
        if call := {"AsyncVectorEnv": "call", "SubprocVecEnv": "env_method"}.get(type(layers[-1]).__name__):
            *wrappers, _, self.remote_id = ["", "", *re.findall(r"<([^<>,]+)", getattr(layers[-1], call)("__str__")[0])]
            self.wrappers += filter(None, wrappers)
        self.is_plain = HARMLESS.issuperset(self.wrappers)
        self._is_counted = not (self.is_plain or _COUNTERS.isdisjoint(self.wrappers))
        self.task: Any = None
        self.loop: Any = None  # that last stepped it
        self.observation: Any = None
        self.core_result: Any = None
        self.t: Any = 0
        self.total: Any = 0.0
        self.episode: Any = 0
        self.over: Any = False

    def layers(self) -> list[Any]:
        return _layers(self.env())

    def note_reset(self, result: Any, mask: Any) -> None:
        has_info = type(result) is tuple and len(result) == 2 and (isinstance(result[1], dict) or result[1] is None)
        first = result[0] if has_info else result
        self.observation = _kept(first) if type(first) in _COPIERS else first
        self.core_result = GATE.core_observation
        self.t, self.total, self.over = 0, 0.0, False

    def note_step(self, action: Any, result: Any, loop: Loop, steps: int) -> tuple[Any, ...]:
        try:
            after, reward, terminated, truncated, info = result
            reward = float(reward)
        except (TypeError, ValueError):  # the old Gym API, or a reward in an array
            after, reward, terminated, truncated, info = result if len(result) == 5 else (*result[:3], False, result[3])
            reward = float(np.sum(reward))
        if type(after) in _COPIERS:
            after = _COPIERS[type(after)](after)
        if type(action) in _COPIERS:
            action = _COPIERS[type(action)](action)
        before, self.observation = self.observation, after
        core, self.core_result = self.core_result, GATE.core_observation
        self.t = t = self.t + 1
        self.total = total = self.total + reward
        if t == 1:
            self.episode = len(loop.log) // 3 + 1
        if self.over:
            if "Autoreset" in self.wrappers:
                self.t, self.total, self.over, t, total = 0, 0.0, False, 0, 0.0
            else:
                loop.overruns += 1
        elif terminated or truncated:
            self.over = True
            if not self._is_counted:
                loop.log.frombytes(_EPISODE.pack(steps, total, t))
            elif "episode" in info or "EpisodicLifeEnv" not in self.wrappers:
                loop.log.extend((steps, *self._as_counted(info, total, t)))
        return self, loop, core, before, action, reward, after, terminated, truncated, t, total, self.episode

    @staticmethod
    def _as_counted(info: Any, total: float, length: int, copy: Any = ()) -> tuple[float, float]:
        """Where wrappers change the rewards, the script's own statistics hold the return that it means."""
        try:
            return float(np.asarray(info["episode"]["r"])[copy]), float(np.asarray(info["episode"]["l"])[copy])
        except (LookupError, TypeError):
            return total, length

    def first(self, observations: Any) -> Any:
        """The observation of the copy that the screen follows."""
        return observations

    def transitions(self, made: Round) -> list[Round]:
        """One for each copy."""
        return [made]


class VectorStream(Stream):
    """Gymnasium's vector envs, in each of their ways to reset, and Stable-Baselines3's."""

    def __init__(self, env: Any, on_collected: Callable[[Any], object]) -> None:
        super().__init__(env, on_collected)
        self.width, self._is_gymnasium = int(env.num_envs), isinstance(env, gym.vector.VectorEnv)
        mode = env.metadata.get("autoreset_mode", "NextStep") if self._is_gymnasium else "SameStep"
        self._resets_next = getattr(mode, "value", mode) == "NextStep"
        self.t, self.episode = np.zeros((2, self.width), int)
        self.total, self.over = np.zeros(self.width), None

    def _keep(self, observations: Any) -> Any:
        if type(observations) is np.ndarray:
            return (observations[:1] if observations.nbytes > _LARGE * self.width else observations).copy()
        return _kept(dict(observations) if isinstance(observations, dict) else observations)

    def note_reset(self, result: Any, mask: Any) -> None:
        self.observation = self._keep(result[0] if self._is_gymnasium else result)
        going = ~np.asarray(True if mask is None else mask)
        self.t, self.total, self.episode = self.t * going, self.total * going, self.episode + ~going
        self.core_result, self.over = GATE.core_observation, None

    def note_step(self, action: Any, result: Any, loop: Loop, steps: int) -> tuple[Any, ...]:
        reward, info = np.array(result[1], float), result[-1]
        ended = terminated = np.array(result[2], bool)
        truncated: Any = False
        if self._is_gymnasium:
            ended = terminated | (truncated := np.array(result[3], bool))
        before, self.observation = self.observation, self._keep(result[0])
        core, self.core_result, after = self.core_result, GATE.core_observation, self.observation
        self.t = t = self.t + 1
        self.total = total = self.total + reward
        episode = self.episode
        if self.over is not None:
            t[self.over], self.over = 0, None
        if len(copies := ended.nonzero()[0]):
            self.t, self.total, self.episode = t.copy(), total.copy(), episode + ended
            self.t[copies] = self.total[copies] = 0
            self.over = copies if self._resets_next else None
            if self._is_counted:
                self._log_counted(loop, steps, info, copies.tolist(), total, t)
            else:
                loop.log.frombytes(np.array([copies * 0 + steps, total[copies], t[copies]]).T.tobytes())
            if not self._is_gymnasium:
                truncated = ended & [bool(each.get("TimeLimit.truncated")) for each in info]
                terminated, after = ended ^ truncated, _Finals(after, [i.get("terminal_observation") for i in info])
            elif isinstance(info, dict) and "final_obs" in info:
                after = _Finals(after, info["final_obs"])
        return self, loop, core, before, _kept(action), reward, after, terminated, truncated, t, total, episode

    def _log_counted(self, loop: Loop, steps: int, info: Any, copies: list[int], total: Any, t: Any) -> None:
        for i in copies:
            told, place = (info.get("final_info", info), i) if isinstance(info, dict) else (info[i], ())
            is_whole = "episode" in told and (place == () or told["_episode"][i])
            if is_whole or "EpisodicLifeEnv" not in self.wrappers:
                loop.log.extend((steps, *self._as_counted(told, total[i], t[i], place)))

    def first(self, observations: Any) -> Any:
        return _of_copy(observations, 0)

    def transitions(self, made: Round) -> list[Round]:
        truncated = np.broadcast_to(made.truncated, self.width)
        parts = made._replace(truncated=truncated)[3:]
        return [Round(*made[:3], *(_of_copy(part, i) for part in parts)) for i in range(self.width)]


class _Finals(NamedTuple):
    """Observations, with the last of each episode in place of the first of the next."""

    observations: Any
    finals: Any


def _of_copy(batch: Any, i: int) -> Any:
    if isinstance(batch, _Finals):
        return _of_copy(batch.observations, i) if batch.finals[i] is None else batch.finals[i]
    if isinstance(batch, dict):
        return {key: _of_copy(part, i) for key, part in batch.items()}
    if isinstance(batch, tuple) and np.ndim(batch[0]):
        return tuple(_of_copy(part, i) for part in batch)
    return batch[i] if batch is not None and i < len(batch) else None
