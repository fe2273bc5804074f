"""Trials: greedy games that score the weights now and then, so that the best can be kept.

A trial's games are played a little at a time, over the rounds before its score is due. They are no part of the run's
state: the weights on trial and fixed seeds decide them, so after a restore they can be played again.
"""

from collections.abc import Callable

import numpy as np

from rlterm.agents.deep.greedy import Actor
from rlterm.agents.deep.settings import TrialSettings
from rlterm.core.arrays import Array, State, fill, record
from rlterm.core.errors import require
from rlterm.core.recording import NEVER, Recording
from rlterm.core.words import brief, number
from rlterm.envs.preprocessing import Preprocessor
from rlterm.networks.network import Network

CURVE = "greedy"
_PACE = 8  # a round may take this many steps of a trial for each step of training

Choose = Callable[[Array], Array]  # from a network's outputs to an action for each game


class Games:
    """The same games for every network, on seeds that neither training nor `evaluate` uses."""

    def __init__(self, preprocessor: Preprocessor, network: Network, seed: int, choose: Choose) -> None:
        self._preprocessor, self._seed, self._choose = preprocessor, seed, choose
        self._actor, self._envs = (
            Actor(preprocessor, network, network.batch),
            preprocessor.envs(network.batch, seed, "trial"),
        )
        self._start = None if self._envs.why_inexact() else {name: a.copy() for name, a in self._envs.state().items()}
        self.weights, self.t, self.total = network.weights, 0, 0.0

    def restart(self, weights: Array) -> None:
        self.weights[:] = np.nan  # until the envs are ready, in case of an interruption
        if self._start:
            self._envs.restore(self._start)
        else:
            self._envs = self._preprocessor.envs(len(self._envs), self._seed, "trial")
        self._actor.reset()
        self._envs.active[:], self.t, self.total, self.weights[:] = True, 0, 0.0, weights

    def play_until(self, t: int, threads: int) -> None:
        envs, discount = self._envs, self._preprocessor.task.discount
        try:
            with envs.running(threads):
                while self.t < t and envs.active.any():
                    outcome = envs.step(self._choose(self._actor.outputs(envs.outcome.observations)))
                    self.total += discount**self.t * float(outcome.rewards @ envs.active)
                    envs.active &= ~(outcome.terminated | outcome.truncated)
                    self.t += 1
        except BaseException:
            self.weights[:] = np.nan  # which equals no weights, so the games start again
            raise

    def close(self) -> None:
        self._envs.close()


class Trials:
    """Counts in rounds. The last score of a run is due on the budget's last round."""

    def __init__(self, preprocessor: Preprocessor, network: Network, seed: int, choose: Choose) -> None:
        self._preprocessor, self._network, self._seed, self._choose = preprocessor, network, seed, choose
        self._games: Games | None = None
        self._limit, self._cells = preprocessor.task.limit, np.zeros(4)
        self.best, self._candidate = np.zeros_like(network.weights), np.zeros_like(network.weights)
        # `due` is 0 unless a trial is under way, and `best_step` is 0 until one has ended.
        self.facts = record(("best_step", "best_score", "begun", "due"), self._cells)

    def _next(self, settings: TrialSettings, stride: int, earliest: int) -> tuple[int, int]:
        """The rounds at which the next trial begins, no sooner than `earliest`, and at which its score is due."""
        if not settings.trial_every or self._preprocessor.task.keeps_statistics:  # those fit the latest weights alone
            return NEVER, NEVER
        every, last, first = (
            -(-steps // stride) for steps in (settings.trial_every, settings.budget, settings.trial_start)
        )
        work = settings.trial_games * min(settings.trial_steps, self._limit)
        length = max(1, min(every // 2, work // (_PACE * stride)))
        due = max(earliest + length, first)
        due += (last - due) % every
        return due - length, due

    def rounds_left(self, settings: TrialSettings, recording: Recording) -> int:
        """How many rounds may be taken before `advance` must be called."""
        now = int(recording.tape.clock.rows)
        return max(1, int(self.facts.due or self._next(settings, recording.layout.stride, now + 1)[0]) - now)

    def advance(
        self, settings: TrialSettings, recording: Recording, weights: Array, rounds: int, threads: int = 1
    ) -> None:
        """Keep up with the `rounds` just taken. `weights` go on trial if one is to begin."""
        facts, now, stride = self.facts, int(recording.tape.clock.rows), recording.layout.stride
        if facts.due:
            if self._games is None:
                self._games = Games(
                    self._preprocessor, self._network.twin(settings.trial_games), self._seed, self._choose
                )
            games = self._games
            if not np.array_equal(games.weights, self._candidate):
                games.restart(self._candidate)
            left = min(settings.trial_steps, self._limit) - games.t
            games.play_until(games.t + left * rounds // (max(0, int(facts.due) - now) + rounds), threads)
            if now >= facts.due:
                score = games.total / settings.trial_games
                recording.plot({CURVE: score})
                if score >= facts.best_score or not facts.best_step:
                    self.best[:], facts.best_step, facts.best_score = self._candidate, facts.begun * stride, score
                facts.due = 0
        begins, due = self._next(settings, stride, now)
        if begins == now and not facts.due:
            self._candidate[:], facts.begun, facts.due = weights, now, due

    def score(self) -> float | None:
        return float(self.facts.best_score) if self.facts.best_step else None

    def played(self, latest: bool) -> Array:
        """A copy of the best weights, or of the live ones."""
        return (self.best if self.facts.best_step and not latest else self._network.weights).copy()

    def label(self, latest: bool) -> str:
        """Of those."""
        step = 0 if latest else self.facts.best_step
        return f"best weights (step {brief(step)})" if step else "latest weights"

    def summary(self) -> str:
        best = f"Best weights: step {self.facts.best_step:,.0f}, trial score {number(self.facts.best_score)}"
        return best if self.facts.best_step else "No trial yet"

    def state(self) -> State:
        return {"facts": self._cells, "best": self.best} | ({"candidate": self._candidate} if self.facts.due else {})

    def restore(self, state: State) -> None:
        fill({"facts": self._cells}, state)
        require(np.all(np.abs(self._cells[[0, 2, 3]]) < NEVER), "a trial's step")
        fill(self.state(), state)

    def close(self) -> None:
        if self._games:
            self._games.close()
