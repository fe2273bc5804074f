"""The simple bandit algorithm (Sutton and Barto, section 2.4): mostly the best arm so far, and now and then any."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from rlterm.agents.bandit.arms import BanditAgent, Estimates, EstimateSettings
from rlterm.agents.exploration import EpsilonGreedy
from rlterm.agents.parts import Parts
from rlterm.core.compiled import compiled
from rlterm.core.schedule import schedule
from rlterm.core.settings import restart_of, setting
from rlterm.core.tape import Tape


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
class SimpleBanditSettings(EstimateSettings):
    epsilon: float = setting(0.1, "chance of a random arm; given alone, it is constant", 0, 1)
    epsilon_end: float = setting(0.1, "that chance once it has fallen", 0, 1, follows="epsilon")
    epsilon_steps: int = setting(500_000, "steps over which it falls", 1, 10**15, scales=True)
    epsilon_from: int = restart_of("epsilon")


class SimpleBandit(BanditAgent):
    settings_class = SimpleBanditSettings

    def learner(self) -> SimpleBanditRule:
        return SimpleBanditRule(self.estimates(), EpsilonGreedy(schedule(self.settings, "epsilon"), self.rng))

    def parts(self) -> Parts:
        parts = super().parts()
        return replace(parts, roles=parts.roles | {"exploration": "epsilon"})
