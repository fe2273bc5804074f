"""What the methods that estimate a given policy's values share."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.defaults import suitable_gamma
from rlterm.agents.exploration import DiscountSettings, follow
from rlterm.agents.interaction import Interacting
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import GivenPolicy, Policy, given_chances, policy_setting
from rlterm.agents.tabular.table import EntryStepSizeSettings, require_states
from rlterm.agents.tabular.why import explain_updates
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.random import Random
from rlterm.core.recording import Row
from rlterm.core.schedule import Schedule
from rlterm.core.settings import setting
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


@dataclass(frozen=True)
class PredictionSettings(EntryStepSizeSettings, DiscountSettings):
    policy: str = policy_setting("random", "the policy to predict")
    initial: float = setting(0.0, "every value at the start", fixed=True)


@compiled
class VTable(NamedTuple):
    V: Array
    visits: Array
    pi: Array
    rng: Random
    alpha: Schedule
    gamma: float

    def follow_policy(self, S: int, tape: Tape) -> int:
        return follow(self.pi[S], self.rng, tape)

    def step_size(self, S: int) -> float:
        """α for this state's next update, which is counted. With the usual settings it is 1/n: a plain average."""
        self.visits[S] += 1
        return self.alpha.at(self.visits[S] - 1)


class TabularPrediction(Interacting):
    settings_class: ClassVar[type[PredictionSettings]] = PredictionSettings
    target: ClassVar[tuple[str, str]]  # as for `TabularControl`

    def __init__(self, task: Task, settings: PredictionSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.given = self.keep("given", given_chances(task, settings.policy, settings.gamma))
        self.v = self.keep("v", np.full(task.states, settings.initial))
        self.visits = self.keep("visits", np.zeros(task.states, np.int64))

    @classmethod
    def accept(cls, task: Task) -> Task:
        return require_states(task)

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        average = {"alpha": 1, "alpha_end": 0, "alpha_visits": 1}
        return {"gamma": suitable_gamma(task), "budget": 10_000_000 if task.compiled else 300_000, **average}

    def table(self) -> VTable:
        return VTable(self.v, self.visits, self.given, self.rng, self.settings.step_sizes(), self.settings.gamma)

    def policy(self, latest: bool = False) -> Policy:
        return GivenPolicy(self.task, self.given, self.seed)

    def explain(self, row: Row) -> Explanation:
        return explain_updates(self.task, row, *self.target)

    def parts(self) -> Parts:
        here = int(self.world.observation[0])
        return replace(
            super().parts(),
            tables=lambda: Tables(here=here, own_v=self.v, visits=self.visits, predicted=self.given),
            parameters=lambda: {"v": self.v},
            curves=("distance", "error", "return"),
            labels={} if self.target[1] else {"error": "error"},
            roles={"discount": "gamma", "step size": "alpha"},
        )
