"""Copies of an Atari game. Any thread may step any emulator, so the learner joins in when its own work is done."""

import contextlib
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State
from rlterm.core.compiled import compiled
from rlterm.core.figures import Figure
from rlterm.core.random import Random, generator
from rlterm.core.threads import JobQueue, Threads, job_queue
from rlterm.envs.atari import Atari
from rlterm.envs.atari.emulator import LIVES, AtariGame, Emulator, in_colour
from rlterm.envs.resize import LUMA, Areas, Resize, areas
from rlterm.envs.vector.base import Outcome, VectorEnv


@compiled
class PooledRows(NamedTuple):
    frames: Array
    luma: Array  # of each two colours of the palette, pooled

    def add_luma(self, row: int, sums: Array) -> None:
        first, last = self.frames[0, row], self.frames[-1, row]
        for x in range(len(sums)):
            sums[x] += self.luma[first[x], last[x]]


@compiled
class AtariBatch(NamedTuple):
    games: AtariGame  # whose arrays have a row for each copy
    areas: Areas
    luma: Array
    sums: Array  # scratch
    resized: Array
    actions: Array
    queue: JobQueue
    active: Array
    outcome: Outcome

    def send(self, actions: Array) -> None:
        for i in range(len(self.actions)):
            self.actions[i] = actions[i]
        self.queue.post_jobs(len(self.actions))

    def receive(self) -> None:
        self.do_jobs()
        self.queue.join_jobs()

    def do_jobs(self) -> None:
        i = self.queue.claim_job()
        while i >= 0:
            if self.active[i]:
                self.step_copy(i)
            self.queue.finish_job()
            i = self.queue.claim_job()

    def step_copy(self, i: int) -> None:
        games, outcome = self.games, self.outcome
        rng, lives = Random(games.rng.word[i]), games.counters[i, LIVES]
        game = AtariGame(games.stepping, games.addresses[i], games.counters[i], rng, games.frames[i], games.redrawn[i])
        outcome.rewards[i], outcome.terminated[i], outcome.truncated[i] = game.step(self.actions[i])
        outcome.life_lost[i] = game.counters[LIVES] < lives
        self.observe_copy(i, outcome.reached)
        if outcome.terminated[i] or outcome.truncated[i]:
            game.reset()
        self.observe_copy(i, outcome.observations)

    def observe_copy(self, i: int, into: Array) -> None:
        redrawn, resized, out = self.games.redrawn[i], self.resized[i], into[i]
        self.areas.shrink(PooledRows(self.games.frames[i], self.luma), redrawn, self.sums[i], resized)
        redrawn[:] = False
        for pixel in range(len(out)):
            out[pixel] = resized[pixel]
        self.outcome.lives[i] = self.games.counters[i, LIVES]


class AtariVectorEnv(VectorEnv):
    """An emulator is slow to start, so until a step needs them the copies wait as saved states."""

    def __init__(self, task: Atari, seeds: list[int], resize: Resize) -> None:
        super().__init__(task, np.zeros((len(seeds), resize.height * resize.width), np.uint8))
        self._spare, self._resize = Emulator(task.emulation), resize
        self._emulators: list[Emulator] = []
        self._waiting: list[State] = []
        self._threads: Threads | None = None
        starts = []
        for seed in seeds:
            self._spare.rng.word[:] = generator(seed, "emulator").word
            self._spare.reset()
            starts.append(_copied(self._spare.state()))
        self.restore_each(starts)

    @cached_property
    def batch(self) -> AtariBatch:
        count, (stepping, addresses, counters, rng, frames, redrawn) = len(self), self._spare.game
        stacks = [np.stack([array] * count) for array in (addresses, counters, rng.word, frames, redrawn)]

        def game(addresses: Array, counters: Array, word: Array, frames: Array, redrawn: Array) -> AtariGame:
            return AtariGame(stepping, addresses, counters, Random(word), frames, redrawn)

        emulators = [Emulator(self._spare.spec, game=game(*rows)) for rows in zip(*stacks, strict=True)]
        for emulator, state in zip(emulators, self._waiting, strict=True):
            emulator.restore(state)
        self._emulators, self._waiting = emulators, []

        palette, columns = self._spare.palette, frames.shape[-1]
        luma = (np.maximum(palette[:, None], palette) @ LUMA).astype(np.uint16)
        scratch = np.zeros((count, columns + 1), np.int64), self.outcome.observations.copy(), np.zeros(count, np.int64)
        resizing = areas(self._resize, columns), luma
        return AtariBatch(game(*stacks), *resizing, *scratch, job_queue(), self.active, self.outcome)

    @contextlib.contextmanager
    def running(self, threads: int = 1) -> Iterator[None]:
        batch, others = self.batch, min(threads - 1, len(self))
        if self._threads and self._threads.count != others:
            self.close()
        if others and not self._threads:
            self._threads = Threads(batch.queue, batch, others, self._emulators)
        try:
            yield
        finally:
            batch.receive()  # an error may have cut a step short

    def close(self) -> None:
        if self._threads:
            self._threads.close()
        self._threads = None

    def scene(self) -> Figure:
        frames = self._emulators[0].game.frames if self._emulators else self._waiting[0]["frames"]
        return self.task.scene(in_colour(frames, self._spare.palette))

    def states(self) -> list[State]:
        return [emulator.state() for emulator in self._emulators] or self._waiting

    def restore_each(self, states: list[State]) -> None:
        for i, state in enumerate(states):
            emulator = self._emulators[i] if self._emulators else self._spare
            emulator.restore(state)
            self.outcome.observations[i] = self._resize.apply(emulator.observation)
            self.outcome.lives[i] = emulator.now.lives
        self._waiting = [] if self._emulators else [_copied(state) for state in states]


def _copied(state: State) -> State:
    return {name: array.copy() for name, array in state.items()}
