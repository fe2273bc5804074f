"""Semi-gradient TD(λ) for prediction, and Sarsa(λ) for control (Sutton and Barto, sections 9.3, 10.1 and 12.7).

Loop for each step:
    δ ← R + γ·q(S', A') − q(S, A)        where q(s, a) = w[a]ᵀx(s); for prediction, v(s) = wᵀx(s)
    z ← γ·λ·z + x(S)                     with λ = 0, z is simply x(S)
    w ← w + α·δ·z
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.linear import recipes
from rlterm.agents.linear.weights import CONTROL, GIVEN, Linear, LinearSettings, Weights
from rlterm.agents.tabular.control import one_step_target
from rlterm.core.arrays import Array, State, require_indices
from rlterm.core.compiled import compiled
from rlterm.core.errors import require
from rlterm.core.figures import Explanation
from rlterm.core.settings import setting
from rlterm.core.tape import Row, Tape
from rlterm.envs.task import Task

_FADED = 1e-4


@dataclass(frozen=True)
class TDSettings(LinearSettings):
    trace: float = setting(0.0, "λ: how much of each error reaches back to earlier steps", 0, 1)


@compiled
class Traces(NamedTuple):
    """z, as a list of the entries that have not faded, so that a million tiles cost no more than a few."""

    places: Array
    z: Array
    size: Array
    position: Array  # one more than each weight's place in the list, or 0

    def fade(self, factor: float) -> None:
        kept = 0
        for i in range(self.size[0]):
            place, z = self.places[i], self.z[i] * factor
            self.places[kept], self.z[kept] = place, z
            kept += abs(z) > _FADED
            self.position[place] = kept * (abs(z) > _FADED)
        self.size[0] = kept

    def add(self, places: Array, x: Array, offset: int) -> None:
        for j in range(len(x)):
            place = offset + places[j]
            if not self.position[place]:
                self.places[self.size[0]], self.z[self.size[0]] = place, 0.0
                self.position[place] = self.size[0] = self.size[0] + 1
            self.z[self.position[place] - 1] += x[j]


@compiled
class SemiGradientRule(NamedTuple):
    weights: Weights
    traces: Traces
    trace: float
    encoded: Array  # the step whose features the step before has already worked out

    def choose(self, s: Array, tape: Tape) -> int:
        weights = self.weights
        weights.note(s, tape)
        if tape.now.t == 1 or self.encoded[0] != tape.now.step:
            weights.look(s, int(tape.now.step) & 1)
        return (
            weights.follow_given(s, tape) if weights.mode == GIVEN else weights.explore.act_as_planned(weights.q, tape)
        )

    def learn(self, next_s: Array, tape: Tape) -> None:
        weights, traces, now = self.weights, self.traces, tape.now
        slot, row = int(now.step) & 1, weights.row(now.action)
        weights.look(next_s, 1 - slot)
        self.encoded[0] = now.step + 1
        next_action = 0 if weights.mode == GIVEN else weights.explore.plan(weights.q, tape)
        follows = weights.q[next_action] if weights.mode == CONTROL else weights.dot(0, 1 - slot)
        now.bootstrap = 0.0 if now.terminated else follows
        step = weights.aim(row, slot, now.reward + weights.gamma * now.bootstrap, tape)
        offset = row * weights.w.shape[1]
        traces.fade(weights.gamma * self.trace * (now.t > 1))
        if self.trace:
            traces.add(weights.places[slot], weights.x[slot], offset)
            weights.descend_noted(traces.places, traces.z, traces.size[0], 0, step, tape)
        else:
            weights.descend_noted(weights.places[slot], weights.x[slot], weights.x.shape[1], offset, step, tape)
        now.after = weights.dot(row, slot)


class SemiGradientTD(Linear):
    settings_class = TDSettings

    def __init__(self, task: Task, settings: TDSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        size = self.w.size
        self.traces = Traces(np.zeros(size, np.int64), np.zeros(size), np.zeros(1, np.int64), np.zeros(size, np.int32))

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return recipes.semi_gradient_td(task)

    def learner(self) -> SemiGradientRule:
        return SemiGradientRule(self.weights(), self.traces, self.settings.trace, np.zeros(1))

    def memory(self) -> State:
        traces = self.traces
        return super().memory() | {"trace.places": traces.places, "trace.z": traces.z, "trace.count": traces.size}

    def load_memory(self, state: State) -> None:
        super().load_memory(state)
        places, _, count, position = self.traces
        require_indices(places, len(places), "a trace")
        require(0 <= count[0] == len(np.unique(places[: count[0]])), "the number of traces")
        position[:] = 0
        position[places[: count[0]]] = np.arange(1, count[0] + 1)

    def explain(self, row: Row) -> Explanation:
        follows = "" if row.step.terminated else " + γ·q(s',a')" if self.mode == CONTROL else " + γ·v(s')"
        gradient = "z" if self.settings.trace else "x(s)"
        return self.explanation(row, self.story(row.step), f"r{follows}", one_step_target(row.step), gradient)
