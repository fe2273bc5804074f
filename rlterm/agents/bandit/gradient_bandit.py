"""The gradient bandit algorithm (Sutton and Barto, section 2.8): a preference H for each arm, and π = softmax(H)."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.bandit.arms import BanditAgent
from rlterm.agents.exploration import follow, softmax
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.story import entry, story
from rlterm.core.arrays import Array, read_only
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.random import Random
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import Settings, setting
from rlterm.core.tape import Tape
from rlterm.core.words import term
from rlterm.envs.task import Task


@compiled
class GradientBanditRule(NamedTuple):
    H: Array
    N: Array
    mean_reward: Array
    alpha: float
    baseline_share: float  # of each new reward in the baseline; 0 keeps a plain average
    has_baseline: bool
    rng: Random
    pi: Array  # scratch
    noted: Any

    def choose(self, S: int, tape: Tape) -> int:
        softmax(self.H, self.pi)
        return follow(self.pi, self.rng, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        H, π, α, before = self.H, self.pi, self.alpha, self.H[A]
        baseline = (self.mean_reward[0] if tape.now.step > 1 else R) if self.has_baseline else 0.0

        for a in range(len(H)):
            H[a] += α * (R - baseline) * ((a == A) - π[a])
        self.mean_reward[0] += max(self.baseline_share, 1 / tape.now.step) * (R - self.mean_reward[0])

        self.N[A] += 1
        tape.record(S, A, before, H[A], α, R - baseline, R, 0.0, 0.0).factor = 1 - π[A]
        self.noted.baseline, self.noted.chance_before = baseline, π[A]
        softmax(H, π)
        self.noted.chance_after = π[A]


@dataclass(frozen=True)
class GradientBanditSettings(Settings):
    alpha: float = setting(0.1, "step size of the preferences", 0, 100)
    baseline: bool = setting(True, "compare each reward with the average so far")
    alpha_baseline: float = setting(0.0, "least share of each new reward in that average, for arms that drift", 0, 1)
    initial: float = setting(0.0, "every preference at the start", fixed=True)


class GradientBandit(BanditAgent):
    """Its `q` holds the preferences."""

    settings_class = GradientBanditSettings
    layout = Layout(("baseline", "chance_before", "chance_after"))

    def __init__(self, task: Task, settings: GradientBanditSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.mean_reward = self.keep("mean_reward", np.zeros(1))

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        usual = super().defaults(task)
        return usual | {"alpha_baseline": usual.get("alpha", 0.0)}

    def learner(self) -> GradientBanditRule:
        s, arrays = self.settings, (self.q[0], self.visits[0], self.mean_reward)
        scratch = np.zeros(self.q.size), self.recording.own()
        return GradientBanditRule(*arrays, s.alpha, s.alpha_baseline, s.baseline, self.rng, *scratch)

    def chances(self) -> Array:
        softmax(self.q[0], pi := np.zeros(self.q.size))
        return read_only(pi)

    def explain(self, row: Row) -> Explanation:
        step, update = row.step, row.update
        h, pi = (entry(self.task, 0, step.action, table) for table in "Hπ")
        advantage = f"{term(update.rewards)} − {term(step.baseline)}"
        return Explanation(
            story(self.task, step),
            f"{h} ← {h} + α·[ r − baseline ]·[ 1 − {pi} ]",
            f"{term(update.before)} + {term(update.alpha)}·[ {advantage} ]·[ 1 − {term(step.chance_before)} ]",
            update.after,
            notes=[f"{pi} {step.chance_before:.4f} → {step.chance_after:.4f}; the other arms moved the other way"],
        )

    def parts(self) -> Parts:
        return replace(
            super().parts(),
            tables=lambda: Tables(here=0, pi=self.chances()[None], visits=self.visits),
            action_values=self.chances,
            action_title="π(a)",
            parameters=lambda: {"h": self.q},
            curves=("return",),
            roles={"step size": "alpha"},
        )
