"""What deep agents do alike: rounds of their env's copies with trials in between, and taking in new settings."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from rlterm.agents.base import Agent
from rlterm.agents.deep import setup
from rlterm.agents.deep.trials import Trials
from rlterm.agents.network_part import Speed
from rlterm.core.arrays import Array
from rlterm.core.compiled import clock
from rlterm.core.errors import Error
from rlterm.core.machine import cores
from rlterm.envs.task import Task
from rlterm.envs.vector import VectorEnv


class DeepAgent(Agent):
    envs: VectorEnv
    trials: Trials
    _speed: Speed

    @classmethod
    def accept(cls, task: Task) -> Task:
        return setup.as_seen_by_network(task)

    @abstractmethod
    def _prepare(self) -> None:
        """Gather what the kernels take, from the settings as they now are, and look at what the copies see."""

    @abstractmethod
    def _forget_divergence(self) -> None: ...

    @property
    def _threads(self) -> int:
        return min(self.settings.threads, cores()) if self.settings.threads > 1 else 1

    def _take_rounds(self, steps: int, run: Callable[[int], bool], on_trial: Array) -> None:
        """`run` takes so many rounds, and says whether to stop. `on_trial` holds the weights for any new trial."""
        settings, copies, threads, before, start = self.settings, len(self.envs), self._threads, self.steps, clock()
        stopped = False
        while (left := -(-(before + steps - self.steps) // copies)) > 0 and not stopped:
            rounds, first = min(left, self.trials.rounds_left(settings, self.recording)), self.steps
            with self.envs.running(threads):
                stopped = run(rounds)
            self.trials.advance(settings, self.recording, on_trial, (self.steps - first) // copies, threads)
        self._speed.add(before, self.steps - before, clock() - start)

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        old, changed = self.settings, super().tune(given)
        if changed or not given:
            self._forget_divergence()
            try:
                self._prepare()
            except Error:
                self.settings = old
                self._prepare()
                raise
        return changed

    def close(self) -> None:
        self.envs.close()
        self.trials.close()
