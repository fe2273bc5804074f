"""What the linear methods share: a row of weights for each action, or one row to predict a given policy."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.base import Panels
from rlterm.agents.exploration import PLAN, Exploration, ExplorationSettings, exploration
from rlterm.agents.interaction import Interacting
from rlterm.agents.linear.features import Basis, Features, FeatureSettings
from rlterm.agents.policy import GivenPolicy, Policy, given_chances
from rlterm.agents.tabular import tables
from rlterm.agents.value_map import value_map
from rlterm.core.arrays import Array, State, read_only
from rlterm.core.compiled import compiled, kernel
from rlterm.core.errors import Error, spelling
from rlterm.core.figures import Chart, Explanation, Figure, Series, Sheet
from rlterm.core.random import generator
from rlterm.core.settings import setting, whole
from rlterm.core.tape import ERROR, Row, Tape
from rlterm.core.words import number, term
from rlterm.envs.task import Task

CONTROL, GIVEN, SIGN = range(3)
VALUE_ERROR = "value error"

# The tape's own columns: Sarsa's plan, the three largest weight changes, then the observation.
_LARGEST = ("weight", "weight_before", "weight_gradient", "weight_after")
_RUNNERS_UP = ("weight2", "change2", "weight3", "change3")
OPERANDS = (*PLAN, "target", *_LARGEST, *_RUNNERS_UP)
_TARGET, _FIRST, _SECOND, _THIRD, _OBSERVATION = 2, 3, 7, 9, len(OPERANDS)
_TRACKED = 32  # weights whose curves are kept
_DIVERGED = 1e12


@dataclass(frozen=True)
class LinearSettings(FeatureSettings, ExplorationSettings):
    alpha: float = setting(0.01, "step size at the start", 0, 10)
    alpha_end: float = setting(0.0, "step size once it has fallen", 0, 10, follows="alpha")
    alpha_steps: int = setting(1_000_000, "steps over which it falls", 1, 10**15)
    policy: str = setting(
        "control",
        "control learns to act; random, optimal or a list of actions is predicted; sign acts by the sign of v",
        fixed=True,
    )


@kernel
def _dot(w: Array, places: Array, x: Array, dense: bool) -> float:
    """Two sums need not wait for each other, and unsigned indices spare the test for negative ones."""
    last = np.uint64(len(x) - 1)
    even, odd = 0.0, w[last if dense else np.uint64(places[last])] * x[last] if len(x) & 1 else 0.0
    for pair in range(len(x) >> 1):
        j, k = np.uint64(2 * pair), np.uint64(2 * pair + 1)
        even += w[j if dense else np.uint64(places[j])] * x[j]
        odd += w[k if dense else np.uint64(places[k])] * x[k]
    return float(even + odd)


@compiled
class Weights(NamedTuple):
    w: Array  # [action or 0, feature]
    flat: Array  # the same, in one row
    basis: Basis
    explore: Exploration
    mode: int
    given: Array
    visits: Array
    diverged: Array
    gamma: float
    alpha_end: float
    alpha_slope: float
    alpha_steps: float
    places: Array  # scratch, like the next two: the feature vectors of two states
    x: Array
    q: Array

    def dot(self, row: int, slot: int) -> float:
        """wᵀx, for the features in a slot."""
        w, places, x = self.w[row], self.places[slot], self.x[slot]
        dense = len(x) == len(w)  # the places are then 0, 1, 2 and so on
        return _dot(w, places, x, True) if dense else _dot(w, places, x, False)

    def look(self, observation: Array, slot: int) -> None:
        """Put an observation's features in a slot, and the preference for each action in `q`."""
        self.basis.encode(observation, self.places[slot], self.x[slot])
        if self.mode == CONTROL:
            for a in range(len(self.q)):
                self.q[a] = self.dot(a, slot)
        elif self.mode == SIGN:
            self.q[0], self.q[1] = 0.0, self.dot(0, slot)

    def note(self, observation: Array, tape: Tape) -> None:
        if len(self.visits):
            self.visits[int(observation[0])] += 1
        else:
            for i in range(len(observation)):
                tape.extra[_OBSERVATION + i] = observation[i]

    def follow_given(self, observation: Array, tape: Tape) -> int:
        action, tape.now.choice = self.explore.follow(self.given[int(observation[0]) if len(self.visits) else 0])
        return action

    def row(self, action: float) -> int:
        return int(action) if self.mode == CONTROL else 0

    def aim(self, row: int, slot: int, target: float, tape: Tape) -> float:
        """Write down the error, and return α·δ. An error past all reason halts the run, and changes nothing."""
        now = tape.now
        now.gamma, now.before = self.gamma, self.dot(row, slot)
        now.alpha = self.alpha_end + self.alpha_slope * max(self.alpha_steps - now.step + 1, 0.0)
        now.td_error, tape.extra[_TARGET] = target - now.before, target
        if not abs(now.td_error) < _DIVERGED:
            self.diverged[0] = 1
            now.td_error = tape.extra[_TARGET] = now.before = now.bootstrap = 0.0
            tape.halt()
        tape.plot(ERROR, abs(now.td_error))
        return float(now.alpha * now.td_error)

    def descend(self, places: Array, gradient: Array, count: int, offset: int, step: float) -> None:
        """w ← w + α·δ·gradient"""
        for j in range(count):
            self.flat[np.uint64(offset + places[j])] += step * gradient[j]

    def descend_noted(self, places: Array, gradient: Array, count: int, offset: int, step: float, tape: Tape) -> None:
        """The same, writing down the three weights that move most."""
        w, extra = self.flat, tape.extra
        first = second = third = 0
        most = next_most = least = -1.0
        for j in range(count):
            size = abs(gradient[j])
            if size <= least:
                continue
            third, least = (second, next_most) if size > next_most else (j, size)
            second, next_most = (first, most) if size > most else (j, size) if size > next_most else (second, next_most)
            first, most = (j, size) if size > most else (first, most)
        extra[_FIRST], extra[_FIRST + 1] = offset + places[first], w[offset + places[first]]
        self.descend(places, gradient, count, offset, step)
        extra[_FIRST + 2], extra[_FIRST + 3] = gradient[first], w[offset + places[first]]
        extra[_SECOND], extra[_SECOND + 1] = offset + places[second], step * gradient[second] * (count > 1)
        extra[_THIRD], extra[_THIRD + 1] = offset + places[third], step * gradient[third] * (count > 2)


class Linear(Interacting, tables.Tables):
    """`agent.w` holds the weights."""

    settings_class = LinearSettings
    takes_vectors = True

    def __init__(self, task: Task, settings: LinearSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.mode = {"control": CONTROL, "sign": SIGN}.get(spelling(settings.policy), GIVEN)
        if self.mode == SIGN and len(task.actions) != 2:
            raise Error(f"policy=sign chooses between two actions, and {task.title} has {len(task.actions)}.")
        self.given = given_chances(task, settings.policy, settings.gamma) if self.mode == GIVEN else np.zeros((0, 0))
        self.features, self.rng = Features(task, settings), generator(seed, "agent")
        self.w = np.zeros((len(task.actions) if self.mode == CONTROL else 1, self.features.size))
        self._visits, self._diverged = np.zeros(task.states, np.int64), np.zeros(1, np.int64)
        self.visits = self._visits if task.states else None
        shape = 2, self.features.active
        self._scratch = np.indices(shape)[1], np.zeros(shape), np.zeros(len(task.actions))
        self._tracked = np.unique(np.linspace(0, self.w.size - 1, _TRACKED).round().astype(int))
        self._weight_curves = [f"w[{self.weight_name(place)}]" for place in self._tracked]
        self.dashboard = ("values", "weights", "weight-curves") if task.states else ("values", "map", "weights")
        self.start_tape([*OPERANDS, *task.variables], [VALUE_ERROR, *self._weight_curves], gauge_every=2048)

    def weights(self) -> Weights:
        s = self.settings
        schedule = s.alpha_end, (s.alpha - s.alpha_end) / s.alpha_steps, float(s.alpha_steps)
        how = exploration(s, self.rng), self.mode, self.given, self._visits, self._diverged
        return Weights(self.w, self.w.reshape(-1), self.features.basis, *how, s.gamma, *schedule, *self._scratch)

    def halted(self) -> str:
        if not self._diverged[0]:
            return ""
        return f"the weights diverged: an error passed {_DIVERGED:.0e}. Start again with a smaller alpha, or go back"

    def changed(self) -> None:
        self._diverged[0] = 0

    def memory(self) -> State:
        return {
            "w": self.w,
            "visits": self._visits,
            "rng": self.rng.word,
            "diverged": self._diverged,
            "given": self.given,
        }

    def parameters(self) -> State:
        return {"w": self.w}

    # Reading the weights

    def values(self, observations: Array) -> Array:
        return self.features.values(self.w, observations)

    def _table(self) -> Array:
        return read_only(self.values(np.arange(self.task.states)[:, None]))

    @property
    def q(self) -> Array | None:
        return self._table() if self.task.states and self.mode == CONTROL else None

    @property
    def v(self) -> Array | None:
        return read_only(self._table().max(axis=1)) if self.task.states else None

    def action_values(self) -> Array | None:
        return self.values(self.world.observation[None])[0] if self.mode == CONTROL else None

    def policy(self, latest: bool = False) -> Policy:
        if self.mode == GIVEN:
            return GivenPolicy(self.task, self.given, self.seed)
        w = self.w.copy() if self.mode == CONTROL else np.stack([0 * self.w[0], self.w[0]])
        return Policy(self.task, lambda observation: self.features.values(w, self.task.encode(observation)[None])[0])

    def gauges(self) -> dict[str, float]:
        """The weights, and where the true values are known, VE = Σ μ(s)·[v(s) − v̂(s, w)]²."""
        gauges = dict(zip(self._weight_curves, self.w.flat[self._tracked].tolist(), strict=True))
        if self.mode == GIVEN and (truth := tables.true_values(self.task, self.settings.gamma, self.given)) is not None:
            gauges[VALUE_ERROR] = float(np.average((truth[:-1] - self.v) ** 2, weights=self._visits))
        return gauges

    def curves(self) -> list[Series]:
        return [self.curve(VALUE_ERROR)] * (self.mode == GIVEN and self.task.model is not None) + super().curves()[:3]

    def weight_name(self, place: float) -> str:
        row, feature = divmod(int(place), self.features.size)
        return f"{self.task.actions.label(row)} " * (self.mode == CONTROL) + self.features.name(feature)

    def panels(self) -> Panels:
        own: Panels = {"weights": self.weights_panel, "weight-curves": self.weight_curves}
        if self.task.states:
            return super().panels() | own
        return {"values": self.action_bars if self.mode == CONTROL else self.weights_panel, "map": self.map, **own}

    def weights_panel(self) -> Figure:
        """Each feature's weight, by name. Of very many, the largest."""
        shown = np.arange(self.features.size)
        if len(shown) > 100:
            sizes = np.abs(self.w).max(axis=0)
            shown = np.argpartition(-sizes, 100)[:100]
            shown = shown[np.argsort(-sizes[shown])]
        headers = [self.task.actions.label(a) for a in range(len(self.w))] if self.mode == CONTROL else ["w"]
        rows = [[self.features.name(int(j)), *self.w[:, j].tolist()] for j in shown]
        return Sheet(["feature", *headers], rows, title="weights")

    def weight_curves(self, count: Any = 8) -> Figure:
        """How the largest weights have moved over the run: `show weight-curves 15` for more."""
        largest = np.argsort(-np.abs(self.w.flat[self._tracked]), kind="stable")[: whole("the count", count)]
        return Chart([self.curve(self._weight_curves[i]) for i in largest], title="weights over time")

    def map(self, x: object = None, y: object = None) -> Figure:
        """Value and policy over two state variables: `show map angle spin`."""
        return value_map(self.task, self.values, self.world.observation, x, y)

    def explanation(self, row: Row, story: str, target_rule: str, target_numbers: str, gradient: str) -> Explanation:
        """The update of the weight that moved most, then the runners-up."""
        step, extra = row
        place, before, slope, after = extra[_FIRST:_SECOND]
        estimate = "q(s,a)" if self.mode == CONTROL else "v(s)"
        others = extra[_SECOND:_OBSERVATION].reshape(-1, 2)
        moved = ", ".join(f"{self.weight_name(other)} {change:+.2g}" for other, change in others if change)
        return Explanation(
            story,
            f"w ← w + α·[ {target_rule} − {estimate} ]·{gradient}   for w[{self.weight_name(place)}]:",
            f"{term(before)} + {term(step.alpha, 3)}·[ {target_numbers} − {term(step.before)} ]·{term(slope, 4)}",
            after,
            notes=[f"target {number(extra[_TARGET], 4)}, δ {step.td_error:+.3g}{moved and '; also '}{moved}"],
        )
