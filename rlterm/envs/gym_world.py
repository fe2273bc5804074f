"""A running copy of a real Gymnasium env, and the two ways to return it to an earlier moment."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from math import isfinite
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
from xxhash import xxh3_64_intdigest

from rlterm.core.arrays import Array, State, fill, nested, part, require_indices
from rlterm.core.callback import Callback, callback
from rlterm.core.compiled import compiled
from rlterm.core.errors import DamagedError, Error
from rlterm.core.freeze import Memory, UnfreezableError
from rlterm.core.random import derive
from rlterm.core.usercode import blamed
from rlterm.envs.actions import actions_of
from rlterm.envs.observations import Observations

Env: TypeAlias = gym.Env[Any, Any]

# What `gymnasium.make` adds. They change nothing but the step limit, which a world keeps itself at less cost.
PLAIN_WRAPPERS = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker)
_CHECKPOINT_STEPS = 500  # a replay starts from the first reset after this many


class Saving(NamedTuple):
    """What it takes to restore an env exactly."""

    replays: bool = False  # its state cannot all be copied, so its actions are taken again
    reseeds: bool = False  # it would seed itself by chance at a reset that gives no seed
    rebuilds: bool = False  # what cannot be copied outlasts a reset, so each replay starts in a new env
    is_foreign: bool = False  # its code may use global generators and variables, so it gets its own
    draws_globally: bool = False  # it was seen to use those generators
    changes_variables: bool = False  # and to change those variables
    why_replayed: str = ""
    why_inexact: str = ""  # if nothing will do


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


@compiled
class ContinuousGymProxy(NamedTuple):
    """The same for actions that are vectors, which reach Python through `next_action`."""

    observation: Array
    next_action: Array
    proxy: GymProxy

    def reset(self) -> None:
        self.proxy.reset()

    def step(self, action: Array) -> tuple[float, bool, bool]:
        for i in range(len(self.next_action)):
            self.next_action[i] = action[i]
        return self.proxy.step(0)


class GymWorld:
    """Its state is a copy of all that the env holds."""

    def __init__(
        self, make: Callable[[], Env], memory: Memory, observations: Observations, limit: int, seed: int, saving: Saving
    ) -> None:
        self.memory, self._write, self._limit, self._saving = memory, observations.write, limit, saving
        self.observation = observations.empty()
        self.why_restarted = ""  # why the latest `restore` began a new episode, if it did
        self._elapsed, self._next_seed, self._is_running = 0, derive(seed, "world 0") >> 33, False
        self._make, self.draws_globally = make, saving.draws_globally
        self._build()
        self._name, self.actions = type(self.env.unwrapped).__name__, actions_of(self.env.action_space)
        self._as_given = isinstance(self.env.action_space, gym.spaces.Discrete) and not self.actions.first
        is_numbered = observations.states and observations.space == gym.spaces.Discrete(observations.states)
        self._plain_states = observations.states if is_numbered else 0  # below which an observation is its own number
        self._connect()
        self.reset(seeded=True)
        memory.hold(self.env)  # with what its first reset made

    def _build(self) -> None:
        with blamed("the env"), self.memory.running():
            self.env = self._make()
        while type(self.env) in PLAIN_WRAPPERS:
            self.env = self.env.env  # type: ignore[attr-defined]
        self.memory.hold(self.env)

    def _connect(self) -> None:
        ending, vector = np.zeros(2, bool), np.zeros(self.actions.size)
        self._ending, self._cells = ending.data, self.observation.data  # quicker to write one number to
        # Kernels hold only the addresses of these.
        self._callbacks = self._begin, (lambda _: self._advance(vector)) if len(vector) else self._advance
        proxy = GymProxy(self.observation, ending, *map(callback, self._callbacks))
        self._proxy = ContinuousGymProxy(self.observation, vector, proxy) if len(vector) else proxy

    def _own_globals(self) -> contextlib.AbstractContextManager[None]:
        return self.memory.running() if self._saving.is_foreign else contextlib.nullcontext()

    @contextlib.contextmanager
    def running(self, alongside: Sequence["GymWorld"] = ()) -> Iterator[Any]:
        """What kernels step. Meanwhile the env has its own generators, and the blame for errors.

        Copies that run `alongside` share both. If the env `changes_variables`, each must claim its own before a step.
        """
        idle = [world for world in (self, *alongside) if not world._is_running]
        for world in idle:
            world._is_running = True
        try:
            with blamed(self._name), self._own_globals():
                yield self._proxy
        finally:
            for world in idle:
                world._is_running = False

    def reset(self, seeded: bool = False) -> None:
        if self._is_running:
            self._begin(seeded)
            return
        with self.running():
            self.reset(seeded)

    def step(self, action: Any) -> tuple[float, bool, bool]:
        """Take an action and update `observation`. Returns the reward, terminated and truncated."""
        if self._is_running:
            ending = self._ending
            ending[0] = ending[1] = False
            return float(self._advance(action)), ending[0], ending[1]  # type: ignore[return-value]
        with self.running():
            return self.step(action)

    def _begin(self, seeded: bool) -> float:
        if seeded or self._saving.reseeds:
            seed, self._next_seed = self._next_seed, xxh3_64_intdigest(b"", self._next_seed) >> 33
            seen, _ = self.env.reset(seed=seed)
        else:
            seen, _ = self.env.reset()
        self._write(seen, self.observation)
        self._elapsed = 0
        return 0.0

    def _advance(self, action: Any) -> Any:
        """Returns the reward, and marks an ending. A cheap env's step takes no longer than a few calls would here."""
        seen, reward, terminated, truncated, _ = self.env.step(
            action if self._as_given else self.actions.to_env(action)
        )
        if type(seen) is int and 0 <= seen < self._plain_states:
            self._cells[0] = seen
        else:
            self._write(seen, self.observation)
        self._elapsed += 1
        if terminated or truncated or self._elapsed >= self._limit:
            self._ending[0], self._ending[1] = bool(terminated), bool(truncated) or self._elapsed >= self._limit
        try:
            if isfinite(reward):
                return reward
        except TypeError:
            pass
        raise Error(f"{self._name} gave the reward {reward!r:.60}, which is not a finite number.")

    def why_inexact(self) -> str:
        """Why restoring this moment would not be exact, or nothing if it would."""
        try:
            self._snapshot()
        except UnfreezableError as error:
            return self._saving.why_inexact or f"in {self._name}, {error}"
        return self._saving.why_inexact

    def _snapshot(self, lenient: type | None = None) -> State:
        return {"counters": np.array([self._elapsed, self._next_seed]), **nested("env", self.memory.state(lenient))}

    def _thaw(self, snapshot: State) -> None:
        fill({"counters": (counters := np.zeros(2, np.int64))}, snapshot)
        require_indices(counters, (self._limit + 1, 2**31), "the env's count of steps")
        self._elapsed, self._next_seed = counters.tolist()
        self.memory.restore(part("env", snapshot))

    def state(self) -> State:
        with contextlib.suppress(UnfreezableError):
            if not self._saving.why_inexact:
                return {"observation": self.observation, **self._snapshot()}
        return {"observation": self.observation, "restart": np.ones(1, bool), **self._snapshot(lenient=gym.Env)}

    def restore(self, state: State) -> None:
        """Carry on exactly, or else from a new episode, with the reason in `why_restarted`."""
        fill({"observation": self.observation}, state)
        try:
            self.why_restarted = self._resume(state)
        except DamagedError as error:
            if not self._saving.is_foreign:  # only a user's own code can have changed since
                raise
            self.why_restarted = f"{self._name} has changed: {error}"
        if self.why_restarted:
            self.reset(seeded=True)

    def _resume(self, state: State) -> str:
        if "counters" in state:
            self._thaw(state)
        if "restart" in state:
            return self._saving.why_inexact or f"the state of {self._name} was not saved"
        return "" if "counters" in state else f"the state of {self._name} was saved in another way"


class ReplayedWorld(GymWorld):
    """Its state is what could be copied just before a reset, and every action since.

    A hash of all that the env answered shows whether a replay came out the same.
    """

    _RESET = np.inf  # in place of an action

    def _own_globals(self) -> contextlib.AbstractContextManager[None]:
        """Not for a whole loop, in which an agent or another env could draw from them, as it would not in a replay."""
        return contextlib.nullcontext()

    def _alone(self, call: Callable[..., Any], argument: Any) -> Any:
        if self._saving.draws_globally:
            with self.memory.running():
                return call(argument)
        if self._saving.is_foreign:
            self.memory.claim()
        return call(argument)

    def _begin(self, seeded: bool) -> float:
        if seeded or len(self._log) >= _CHECKPOINT_STEPS:
            self._checkpoint = self._snapshot(lenient=gym.Env) | {"seeded": np.array([seeded])}
            self._log: list[Any] = []
            self._hash = 0
            if self._saving.rebuilds:
                self._build()
                self._thaw(self._checkpoint)
        self._log.append(np.full(size, self._RESET) if (size := self.actions.size) else self._RESET)
        self._alone(super()._begin, seeded)
        self._note(0)
        return 0.0

    def _advance(self, action: Any) -> Any:
        reward = self._alone(super()._advance, action)
        self._log.append(action if type(action) is int else np.array(action, float))
        self._note(hash((float(reward), *self._ending)))
        return reward

    def _note(self, outcome: int) -> None:
        self._hash = xxh3_64_intdigest(self._cells, self._hash ^ outcome % 2**64)

    def why_inexact(self) -> str:
        return ""

    def state(self) -> State:
        log = {"actions": np.array(self._log, float), "hash": np.array([self._hash], np.uint64)}
        return {"observation": self.observation, **log, **nested("checkpoint", self._checkpoint)}

    def _resume(self, state: State) -> str:
        if "actions" not in state:
            return f"the state of {self._name} was not saved"
        checkpoint, log = part("checkpoint", state), state["actions"]
        resets = np.isinf(log.reshape(len(log), -1)[:, 0])
        if not self.actions.size:
            require_indices(log[~resets], len(self.actions), "a logged action")
        if self._saving.rebuilds:
            self._build()
        self._thaw(checkpoint)
        self._log, self._hash, self._checkpoint = [], 0, {name: array.copy() for name, array in checkpoint.items()}
        with self.running():
            for i, (action, is_reset) in enumerate(zip(log, resets, strict=True)):
                if is_reset:
                    self.reset(i == 0 and bool(checkpoint["seeded"][0]))
                else:
                    self.step(action if self.actions.size else int(action))
        return "" if self._hash == int(state["hash"][0]) else f"{self._name} answered the same actions differently"


def gym_world(
    make: Callable[[], Env], memory: Memory, observations: Observations, limit: int, seed: int, saving: Saving
) -> GymWorld:
    return (ReplayedWorld if saving.replays else GymWorld)(make, memory, observations, limit, seed, saving)
