"""The simple bandit algorithm (Sutton and Barto, section 2.4): mostly the best arm so far, and now and then any."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rlterm.agents.bandit.arms import BanditAgent, Estimates, EstimateSettings
from rlterm.agents.exploration import EpsilonGreedy, EpsilonSettings
from rlterm.agents.parts import Parts
from rlterm.core.compiled import compiled
from rlterm.core.schedule import schedule
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


@compiled
class SimpleBanditRule(NamedTuple):
    arms: Estimates
    policy: EpsilonGreedy

    def choose(self, S: int, tape: Tape) -> int:
        return self.policy.act(self.arms.Q, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        Q, α = self.arms.Q, self.arms.step_size(A)
        before = Q[A]

        Q[A] += α * (R - Q[A])

        tape.record(S, A, before, Q[A], α, R - before, R, 0.0, 0.0)


@dataclass(frozen=True)
class SimpleBanditSettings(EpsilonSettings, EstimateSettings):
    pass


class SimpleBandit(BanditAgent):
    settings_class = SimpleBanditSettings

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return super().defaults(task) | {"epsilon": 0.1}

    def learner(self) -> SimpleBanditRule:
        return SimpleBanditRule(self.estimates(), EpsilonGreedy(schedule(self.settings, "epsilon"), self.rng))

    def parts(self) -> Parts:
        parts = super().parts()
        return replace(parts, roles=parts.roles | {"exploration": "epsilon"})
