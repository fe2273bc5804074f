"""Thousands of short runs of one agent. Building an agent costs more than such a run, so one is wound back instead."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from rlterm.agents.episode import Episode
from rlterm.agents.interaction import interact
from rlterm.core import machine
from rlterm.core.arrays import Array
from rlterm.core.random import Random
from rlterm.session.setup import prepare

Setting = TypeVar("Setting")
Result = TypeVar("Result")

NO_LIMIT = {"max_episode_steps": 10**9}  # the book never cuts an episode short
_FOREVER = 2**62


def new_agent(env: str, algo: str, seed: int, env_args: Mapping[str, Any] = {}, /, **settings: Any) -> Any:
    """The agent that a session would have, without the history."""
    _, cls, task, chosen = prepare(env, algo, env_args, settings)
    return cls(task, chosen, seed)


def _memory(part: object) -> Iterator[Array]:
    """The arrays of a compiled learner, less its generator and the episode, which is written before it is read."""
    if isinstance(part, np.ndarray) and part.flags.writeable:
        yield part
    elif isinstance(part, tuple) and not isinstance(part, Random | Episode):
        for each in part:
            yield from _memory(each)


class Runs:
    """Each run starts from the agent as it is given here. Only the random generators carry on."""

    def __init__(self, agent: Any) -> None:
        self.agent, self._tape = agent, agent.tape
        learner = agent.learner()
        self._loop = agent.world, agent.encoder(), learner, agent.tape, False, 0
        self._beginning = [(array, array.copy()) for array in _memory(learner)]

    def repeat(self, count: int) -> Iterator[int]:
        """Number the runs, each of which the caller takes forward with `until`."""
        clock, now = self._tape.clock, self._tape.now
        for run in range(count):
            if clock.steps and not (now.terminated or now.truncated):
                self.agent.world.reset()
            for array, first in self._beginning:
                array[...] = first
            clock.steps = clock.rows = clock.episodes = clock.logged = self._tape.stop.asked = 0
            yield run

    def until(self, episodes: int) -> None:
        """Learn until the run has had so many episodes, or has diverged."""
        stop = self._tape.stop
        if not stop.asked:
            stop.episodes = episodes
            interact(_FOREVER, *self._loop)

    def returns(self, count: int, episodes: int) -> Array:
        """[run, episode]"""
        return self._logged(self._tape.returns, count, episodes)

    def lengths(self, count: int, episodes: int) -> Array:
        """[run, episode]"""
        return self._logged(self._tape.lengths, count, episodes)

    def _logged(self, log: Array, count: int, episodes: int) -> Array:
        table = np.empty((count, episodes))
        for run in self.repeat(count):
            self.until(episodes)
            table[run] = log[:episodes]
        return table

    def snapshots(self, watched: Array, count: int, episodes: int) -> Array:
        """[run, episode, entry]: a live vector of the agent's, after each episode."""
        table = np.empty((count, episodes, len(watched)))
        for run in self.repeat(count):
            for episode in range(episodes):
                self.until(episode + 1)
                table[run, episode] = watched
        return table


def for_each(work: Callable[[Setting], Result], settings: Iterable[Setting]) -> dict[Setting, Result]:
    """On every core, since kernels release the GIL. The results do not depend on how many there are."""
    settings = list(settings)
    with ThreadPoolExecutor(machine.cores()) as pool:
        return dict(zip(settings, pool.map(work, settings), strict=True))
