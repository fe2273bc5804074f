"""First-visit Monte Carlo, for prediction and for control (Sutton and Barto, sections 5.1 and 5.4).

At the end of each episode, G ← 0, and for t = T−1 down to 0:
    G ← R(t+1) + γ·G
    Unless S(t), A(t) came earlier in the episode:
        Q(S(t), A(t)) ← Q(S(t), A(t)) + α·[G − Q(S(t), A(t))]

An episode that ran out of time has not ended, so there G starts from the last state's estimate.
Prediction is the same with one value per state and α = 1/n, which makes each value a plain average.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.episode import Episode, Episodic, still_waiting
from rlterm.agents.exploration import DiscountSettings, Exploration
from rlterm.agents.policy import GivenPolicy, Policy, given_chances
from rlterm.agents.tabular import tables
from rlterm.agents.tabular.control import Control, ControlSettings, Table, update_numbers
from rlterm.core.arrays import Array, State
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation, Series
from rlterm.core.random import generator
from rlterm.core.settings import setting
from rlterm.core.tape import Row, Tape
from rlterm.core.words import plural, term
from rlterm.envs.task import Task

OPERANDS = ("first_state", "first_action", "first_return", "updates")


@compiled
class FirstVisitRule(NamedTuple):
    table: Table
    episode: Episode
    to_come: Array  # visits to each entry that the backward pass has yet to meet; zero between passes
    given: Array  # the policy to predict, or empty for control

    def choose(self, s: Array, tape: Tape) -> int:
        self.episode.see(s, tape)
        if not len(self.given):
            return self.table.explore.act(self.table.q[s[0]], tape)
        action, tape.now.choice = self.table.explore.follow(self.given[s[0]])
        return action

    def learn(self, next_s: Array, tape: Tape) -> None:
        episode, table, control = self.episode, self.table, len(self.given) == 0
        length = episode.note(tape)
        if not length:
            return
        for t in range(length):
            self.to_come[episode.observations[t, 0], episode.actions[t] * control] += 1
        g = tape.now.bootstrap = 0.0 if tape.now.terminated else table.best(next_s[0])
        updates = 0
        for t in range(length - 1, -1, -1):
            s, a = episode.observations[t, 0], episode.actions[t] * control
            g = episode.rewards[t] + table.gamma * g
            self.to_come[s, a] -= 1
            if not self.to_come[s, a]:
                table.move_toward(s, a, g, tape)
                updates += 1
        tape.extra[0], tape.extra[1] = episode.observations[0, 0], episode.actions[0]
        tape.extra[2], tape.extra[3] = g, updates


def _explain(story: str, row: Row, entry: str) -> Explanation:
    step, (_, _, g, updates) = row
    return still_waiting(story, step) or Explanation(
        f"{story}: {plural(int(updates), 'update')}, the last",
        f"{entry} ← {entry} + α·[ G − {entry} ]",
        update_numbers(step, term(g)),
        step.after,
        step.td_error,
    )


class MonteCarlo(Episodic, Control):
    own_operands = OPERANDS
    patience, recipe = 10, {"epsilon_end": 0.05, "alpha_visits": 30, "alpha_end": 0.0002}
    large_recipe: ClassVar[dict[str, Any]] = {
        "epsilon": 0.1,
        "epsilon_end": 0.02,
        "alpha_visits": 30,
        "alpha_end": 0.0005,
    }

    def __init__(self, task: Task, settings: ControlSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self._to_come = np.zeros(self.q.shape, np.int32)

    def learner(self) -> FirstVisitRule:
        return FirstVisitRule(self.table(), self.episode, self._to_come, np.zeros((0, 0)))

    def explain(self, row: Row) -> Explanation:
        return _explain(self.story(row.step), row, self.entry(*row.extra[:2]))


@dataclass(frozen=True)
class PredictionSettings(DiscountSettings):
    policy: str = setting("random", "random, optimal, or an action for each state, as in 0,3,3,...", fixed=True)


class MonteCarloPrediction(Episodic, tables.Tables):
    settings_class = PredictionSettings
    dashboard = ("values", "visits")

    def __init__(self, task: Task, settings: PredictionSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.given = given_chances(task, settings.policy, settings.gamma)
        self.arrows = self.given.argmax(axis=1) if self.given.max() == 1 else None
        self.v, self.visits = np.zeros(task.states), np.zeros(task.states, np.int64)
        self.rng = generator(seed, "agent")
        self._to_come = np.zeros((task.states, 1), np.int32)
        self.start_tape(OPERANDS, [tables.DISTANCE], gauge_every=max(1024, 16 * task.states))

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return {"gamma": tables.suitable_gamma(task), "budget": 300_000 if task.model is None else 10_000_000}

    def learner(self) -> FirstVisitRule:
        draws = Exploration(self.rng, 0.0, 0.0, 0.0)
        averages = Table(self.v.reshape(-1, 1), self.visits.reshape(-1, 1), draws, self.settings.gamma, 1.0, 0.0, 1.0)
        return FirstVisitRule(averages, self.episode, self._to_come, self.given)

    def memory(self) -> State:
        return {"v": self.v, "visits": self.visits, "rng": self.rng.word, "given": self.given}

    def parameters(self) -> State:
        return {"v": self.v}

    def gauges(self) -> dict[str, float]:
        return tables.distance(self.task, self.v, tables.true_values(self.task, self.settings.gamma, self.given))

    def curves(self) -> list[Series]:
        return [self.curve(tables.DISTANCE), self.curve("error"), self.curve("return", self.task.score)]

    def policy(self, latest: bool = False) -> Policy:
        return GivenPolicy(self.task, self.given, self.seed)

    def explain(self, row: Row) -> Explanation:
        return _explain(self.story(row.step), row, f"V({self.task.describe(int(row.extra[0]))})")
