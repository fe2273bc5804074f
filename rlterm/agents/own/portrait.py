"""The policy of an agent that has no table, for the screen, found by asking a copy of it."""

import contextlib
import time

import numpy as np

from rlterm.agents.own.driver import Driver
from rlterm.agents.own.greedy import GreedyTwin
from rlterm.core.arrays import Array
from rlterm.core.errors import Error

_QUICK = 0.025  # seconds; a copy that takes longer to catch up is allowed to lag during training
_PATIENCE = 10  # seconds of training for each one spent on such a copy
_MOST_STATES = 2500


class Portrait:
    def __init__(self, driver: Driver) -> None:
        self._driver, self._task = driver, driver.task
        self._twin: GreedyTwin | None = None
        self._policy: Array | None = None
        self._is_current, self._cost, self._lag = False, 0.0, 0.0
        self.title = "policy"

    def outdate(self, seconds: float = np.inf) -> None:
        """The agent has changed, by training for so long."""
        self._is_current, self._lag = False, self._lag + seconds

    def _caught_up(self) -> GreedyTwin:
        if self._twin is None:
            self._twin = GreedyTwin(self._driver)
        elif self._is_current or (self._cost > _QUICK and self._lag < _PATIENCE * self._cost):
            return self._twin
        else:
            start = time.perf_counter()
            self._twin.follow()
            self._cost = time.perf_counter() - start
        self._is_current, self._lag, self._policy = True, 0, None
        return self._twin

    def values(self, observation: Array) -> Array | None:
        """The chance of each action, or else a network's output for each, or else the choice alone."""
        try:
            with (twin := self._caught_up()).playing() as choose:
                action = choose(int(observation[0]) if self._task.states else observation)
        except Error:  # which the run itself will report
            return None
        if self._task.continuous:
            self.title = "greedy action"
            return np.asarray(action)
        if twin.chances is None and twin.outputs is not None:
            self.title = "network output"
            return twin.outputs
        self.title = "policy" if twin.chances is None else "π(·|s)"
        return self._chances(twin, action)

    def policy(self) -> Array | None:
        """π(a|s) as [state, action]."""
        with contextlib.suppress(Error):
            if self._task.states <= _MOST_STATES and (twin := self._caught_up()) and self._policy is None:
                start = time.perf_counter()
                with twin.playing() as choose:
                    self._policy = np.array([self._chances(twin, choose(s)) for s in range(self._task.states)])
                self._cost += time.perf_counter() - start
        return self._policy

    def _chances(self, twin: GreedyTwin, action: int) -> Array:
        return np.eye(len(self._task.actions))[action] if twin.chances is None else twin.chances
