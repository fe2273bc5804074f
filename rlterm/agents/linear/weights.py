"""What the linear methods share: a row of weights for each action, or one row to predict a given policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.exploration import EpsilonGreedy, ExplorationSettings, follow
from rlterm.agents.interaction import Interacting
from rlterm.agents.linear.features import Basis, Features, FeatureSettings
from rlterm.agents.parts import LinearWeights, Parts, Tables
from rlterm.agents.policy import GivenPolicy, Policy, TablePolicy, given_chances, policy_setting
from rlterm.agents.story import story, target_numbers
from rlterm.agents.vectors import Vector, best_value, dot
from rlterm.core.arrays import Array, read_only
from rlterm.core.compiled import compiled
from rlterm.core.errors import Error, UnsuitableError, spelling
from rlterm.core.figures import Explanation
from rlterm.core.recording import Layout, Row
from rlterm.core.schedule import Schedule, schedule
from rlterm.core.settings import NO_END, restart_of, setting
from rlterm.core.tape import NO_ACTION, Tape
from rlterm.core.words import number, term
from rlterm.envs.task import Task

CONTROL, GIVEN, SIGN = range(3)
DIVERGED = 1e12
_ROLES = {"discount": "gamma", "step size": "alpha"}

# The weight that an update moved most, and the two runners-up.
_LARGEST = ("weight", "weight_before", "weight_gradient", "weight_after")
COLUMNS = ("target", *_LARGEST, "weight2", "change2", "weight3", "change3")


@dataclass(frozen=True)
class StepSizeSettings(FeatureSettings):
    alpha: float = setting(0.01, "step size at the start", 0, 10)
    alpha_end: float = setting(0.0, "step size once it has fallen", 0, 10, follows="alpha")
    alpha_steps: int = setting(1_000_000, "steps over which it falls", 1, NO_END, scales=True)
    alpha_from: int = restart_of("alpha")


@dataclass(frozen=True)
class LinearSettings(StepSizeSettings, ExplorationSettings):
    policy: str = policy_setting("control", "control learns to act, sign acts by v's sign, and any other is predicted")


@compiled
class Weights(NamedTuple):
    w: Array  # [action or 0, feature]
    alpha: Schedule
    gamma: float
    noted: Any  # COLUMNS
    diverged: Array

    def step_size(self, tape: Tape) -> float:
        return self.alpha.at(tape.clock.steps)

    def is_sound(self, δ: float, tape: Tape) -> bool:
        """An error past all reason halts the run."""
        if not abs(δ) < DIVERGED:
            self.diverged[0] = 1
            tape.halt()
        return not self.diverged[0]

    def descend(self, row: int, step: float, gradient: Vector) -> None:
        """w ← w + step·gradient, from this row on, writing down the three weights that move most."""
        w, noted, places, slopes = self.w.reshape(-1)[row * self.w.shape[1] :], self.noted, gradient.places, gradient.x
        first = second = third = 0
        most = next_most = least = -1.0
        for j in range(len(slopes)):
            size = abs(slopes[j])
            if size <= least:
                continue
            third, least = (second, next_most) if size > next_most else (j, size)
            second, next_most = (first, most) if size > most else (j, size) if size > next_most else (second, next_most)
            first, most = (j, size) if size > most else (first, most)
        offset, noted.weight_before = row * self.w.shape[1], w[places[first]]
        for j in range(len(slopes)):
            w[np.uint64(places[j])] += step * slopes[j]
        noted.weight, noted.weight_gradient, noted.weight_after = (
            offset + places[first],
            slopes[first],
            w[places[first]],
        )
        noted.weight2, noted.change2 = offset + places[second], step * slopes[second] * (len(slopes) > 1)
        noted.weight3, noted.change3 = offset + places[third], step * slopes[third] * (len(slopes) > 2)


@compiled
class Behaviour(NamedTuple):
    """How a linear agent acts: ε-greedily on its action values or on the sign of v, or by a given policy."""

    mode: int
    w: Array
    policy: EpsilonGreedy
    given: Array
    visits: Array
    values: Array  # scratch

    def look(self, x: Vector) -> None:
        """Put each action's value in `values`."""
        if self.mode == SIGN:
            self.values[0], self.values[1] = 0.0, dot(self.w[0], x)
        else:
            for a in range(len(self.values)):
                self.values[a] = dot(self.w[a], x)

    def action_for(self, x: Vector, tape: Tape) -> int:
        state = int(x.observation[0]) if len(self.visits) else 0
        if len(self.visits):
            self.visits[state] += 1
        if self.mode == GIVEN:
            return follow(self.given[state], self.policy.rng, tape)
        if tape.now.next_action == NO_ACTION:
            self.look(x)
        return self.policy.act(self.values, tape)


@compiled
class GreedyOnWeights(NamedTuple):
    basis: Basis
    w: Array

    def act_on(self, observation: Array) -> int:
        return best_value(self.w, self.basis.encode(observation))[0]


class OnFeatures(Interacting):
    """An agent whose `w` has a row of weights for each of some outputs, over features of the state."""

    layout = Layout(COLUMNS)

    def __init__(self, task: Task, settings: StepSizeSettings, seed: int, rows: int) -> None:
        super().__init__(task, settings, seed)
        self.features = Features(task, settings)
        self.keep("centre", self.features.basis.centre)
        self.keep("scale", self.features.basis.scale)
        self.w = self.keep("w", np.zeros((rows, self.features.size)))
        if settings.features == "task" and task.initial_weights is not None:
            self.w[:] = task.initial_weights
        self.visits = self.keep("visits", np.zeros(task.states, np.int64))
        self._diverged = self.keep("diverged", np.zeros(1, np.int64))

    @classmethod
    def accept(cls, task: Task) -> Task:
        if not (task.states or task.variables):
            raise UnsuitableError(f"needs discrete or vector observations, and {task.title} gives images")
        return task.as_vector()

    def encoder(self) -> Basis:
        return self.features.basis

    def weights(self) -> Weights:
        alpha = schedule(self.settings, "alpha")
        return Weights(self.w, alpha, self.settings.gamma, self.recording.own(), self._diverged)

    def halted(self) -> str:
        if not self._diverged[0]:
            return ""
        return f"the weights diverged: an error passed {DIVERGED:.0e}. Start again with a smaller alpha, or go back"

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        self._diverged[0] = 0
        return super().tune(given)

    def outputs(self, observations: Array) -> Array:
        """[observation, row]"""
        return self.features.values(self.w, observations)

    def over_states(self, function: Callable[[Array], Array]) -> Array:
        return read_only(function(np.arange(self.task.states)[:, None]))

    def linear_weights(self) -> LinearWeights:
        rows = [self.task.actions.label(a) for a in range(len(self.w))] if len(self.w) > 1 else [""]
        return LinearWeights(self.w, rows, self.features.name, self.outputs, self.world.observation)


class Linear(OnFeatures):
    """A method that learns action values, or one policy's state values."""

    settings_class: ClassVar[type[LinearSettings]] = LinearSettings

    def __init__(self, task: Task, settings: LinearSettings, seed: int) -> None:
        self.mode = {"control": CONTROL, "sign": SIGN}.get(spelling(settings.policy), GIVEN)
        if self.mode == SIGN and len(task.actions) != 2:
            raise Error(f"policy=sign chooses between two actions, and {task.title} has {len(task.actions)}.")
        super().__init__(task, settings, seed, len(task.actions) if self.mode == CONTROL else 1)
        given = given_chances(task, settings.policy, settings.gamma) if self.mode == GIVEN else np.zeros((0, 0))
        self.given = self.keep("given", given)

    def behaviour(self) -> Behaviour:
        policy = EpsilonGreedy(schedule(self.settings, "epsilon"), self.rng)
        return Behaviour(self.mode, self.w, policy, self.given, self.visits, np.zeros(len(self.task.actions)))

    def _preferences(self) -> Array:
        """A row of weights for each action."""
        return self.w.copy() if self.mode == CONTROL else np.stack([0 * self.w[0], self.w[0]])

    def policy(self, latest: bool = False) -> Policy:
        if self.mode == GIVEN:
            return GivenPolicy(self.task, self.given, self.seed)
        task, values = self.task, partial(self.features.values, self._preferences())
        if task.states:
            return TablePolicy(task, self.over_states(values))
        return Policy(task, lambda observation: values(task.encode(observation)[None])[0])

    def tables(self) -> Tables:
        table, here = self.over_states(self.outputs), int(self.world.observation[0])
        if self.mode == CONTROL:
            return Tables(here=here, q=table, visits=self.visits)
        return Tables(
            here=here, own_v=table[:, 0], visits=self.visits, predicted=self.given if self.given.size else None
        )

    def parts(self) -> Parts:
        parts = replace(
            super().parts(),
            tables=self.tables if self.task.states else None,
            others=[self.linear_weights()],
            parameters=lambda: {"w": self.w},
            roles=_ROLES,
        )
        if self.mode == GIVEN:
            return replace(parts, curves=("value error",) * (self.task.model is not None) + ("return", "error"))
        return replace(
            parts,
            action_values=lambda: self.features.values(self._preferences(), self.world.observation[None])[0],
            greedy_return=lambda steps: self.trial(GreedyOnWeights(self.features.basis, self._preferences()), steps),
            roles=_ROLES | {"exploration": "epsilon", "policy": "policy"},
        )

    def explanation(self, row: Row, target: str, bootstraps: bool, gradient: str) -> Explanation:
        """The update of the weight that moved most, then the runners-up."""
        step, update, name = row.step, row.update, self.linear_weights().name
        if not len(row.updates):
            return Explanation(story(self.task, step), notes=["No update: the error was past all reason."])
        estimate = "q(s,a)" if self.mode == CONTROL else "v(s)"
        ratio, rho = ("ρ·", f"{term(update.factor, 4)}·") if update.factor != 1 else ("", "")
        error = f"[ {target_numbers(update, bootstraps)} − {term(update.before)} ]"
        runners_up = (step.weight2, step.change2), (step.weight3, step.change3)
        moved = ", ".join(f"{name(int(place))} {change:+.2g}" for place, change in runners_up if change)
        return Explanation(
            story(self.task, step),
            f"w ← w + α·{ratio}[ {target} − {estimate} ]·{gradient}   for w[{name(int(step.weight))}]:",
            f"{term(step.weight_before)} + {term(update.alpha, 3)}·{rho}{error}·{term(step.weight_gradient, 4)}",
            step.weight_after,
            notes=[f"target {number(step.target, 4)}, δ {update.td_error:+.3g}{moved and '; also '}{moved}"],
        )
