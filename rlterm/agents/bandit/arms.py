"""What the bandit methods share: an estimate of each arm's value, and a count of its pulls."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.interaction import Interacting
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import Policy, TablePolicy
from rlterm.agents.tabular.why import explain_updates
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.errors import UnsuitableError
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.schedule import HARMONIC, Schedule
from rlterm.core.settings import Settings, setting
from rlterm.envs.task import Task


@dataclass(frozen=True)
class EstimateSettings(Settings):
    alpha: float = setting(1.0, "step size at an arm's first pull, falling as 1/n; given alone, it is constant", 0, 1)
    alpha_end: float = setting(0.0, "step size that it falls toward", 0, 1, follows="alpha")
    initial: float = setting(0.0, "every estimate at the start; a high one draws the agent to explore", fixed=True)


@compiled
class Estimates(NamedTuple):
    Q: Array
    N: Array
    alpha: Schedule

    def step_size(self, A: int) -> float:
        """α for this arm's next update, which is counted."""
        self.N[A] += 1
        return self.alpha.at(self.N[A] - 1)


class BanditAgent(Interacting):
    """`q` and `visits` have one row, for the one state."""

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.q = self.keep("q", np.full((1, len(task.actions)), settings.initial))
        self.visits = self.keep("visits", np.zeros(self.q.shape, np.int64))

    @classmethod
    def accept(cls, task: Task) -> Task:
        if task.states != 1:
            raise UnsuitableError(f"needs a bandit, which has one state, and {task.title} is not one")
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """An average over all pulls cannot follow arms that drift."""
        return {"budget": 10_000, **({"alpha": 0.1} if task.compiled and task.model is None else {})}

    def estimates(self) -> Estimates:
        alpha = Schedule(self.settings.alpha, self.settings.alpha_end, curve=HARMONIC)
        return Estimates(self.q[0], self.visits[0], alpha)

    def policy(self, latest: bool = False) -> Policy:
        return TablePolicy(self.task, self.q)

    def explain(self, row: Row) -> Explanation:
        return explain_updates(self.task, row, "r", "")

    def parts(self) -> Parts:
        return replace(
            super().parts(),
            tables=lambda: Tables(here=0, q=self.q, visits=self.visits, gamma=1.0),
            action_values=self.q[0].copy,
            action_title="Q(a)",
            parameters=lambda: {"q": self.q},
            curves=("return", "error"),
            labels={"error": "error"},
            roles={"step size": "alpha", "optimism": "initial"},
        )
