"""Off-policy Monte Carlo, by importance sampling (Sutton and Barto, sections 5.6 and 5.7).

It learns the values of a target policy π, which is given or greedy, while it acts by b: π with a share ε of
random actions. An episode that ran out of time has not ended, so there the return starts from an estimate.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rlterm.agents.defaults import only_costs
from rlterm.agents.episode import Episode, keep_episode
from rlterm.agents.exploration import FORBIDDEN, EpsilonGreedy, ExplorationSettings, follow, maximum
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import GivenPolicy, Policy, given_chances, policy_setting
from rlterm.agents.story import entry, story
from rlterm.agents.tabular.table import TabularControl
from rlterm.agents.tabular.why import others
from rlterm.core.arrays import Array, read_only
from rlterm.core.compiled import compiled
from rlterm.core.errors import spelling
from rlterm.core.figures import Explanation
from rlterm.core.recording import MANY_UPDATES, Layout, Row
from rlterm.core.schedule import schedule
from rlterm.core.settings import setting
from rlterm.core.tape import EPSILON, Tape
from rlterm.core.words import term
from rlterm.envs.lake import Lake
from rlterm.envs.task import Task


@compiled
class OffPolicyRule(NamedTuple):
    Q: Array
    C: Array  # the weights so far; for ordinary sampling, the visits
    visits: Array
    episode: Episode
    b: Array  # [t] holds b(A(t) | S(t))
    given: Array  # π, or nothing if that is greedy on Q
    policy: EpsilonGreedy
    gamma: float
    weighted: bool
    memory: float
    chances: Array  # scratch

    def pi(self, s: int, a: int) -> float:
        if len(self.given):
            return float(self.given[s, a])
        top, ties = maximum(self.Q[s]), 0
        for value in self.Q[s]:
            ties += value == top
        return 1 / ties if self.Q[s, a] == top else 0.0

    def choose(self, S: int, tape: Tape) -> int:
        ε = tape.now.epsilon = self.policy.schedule.at(tape.clock.steps)
        tape.plot(EPSILON, ε)
        allowed = 0
        for value in self.Q[S]:
            allowed += value != FORBIDDEN
        for a in range(len(self.chances)):
            self.chances[a] = (1 - ε) * self.pi(S, a) + ε / allowed * (self.Q[S, a] != FORBIDDEN)
        return follow(self.chances, self.policy.rng, tape)

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        episode, Q, C, γ = self.episode, self.Q, self.C, self.gamma
        T = episode.extend(S, A, R, tape)
        self.b[T - 1] = self.chances[A] or 1.0  # an action that b never takes was the user's own
        if not episode.is_over(tape):
            return

        G, W = 0.0, 1.0
        for a in range(0 if terminated else Q.shape[1]):
            G += self.pi(S_next, a) * Q[S_next, a] if Q[S_next, a] != FORBIDDEN else 0.0
        for t in range(T - 1, -1, -1):
            S, A, R = episode.step_at(t)
            G = γ * G + R
            C[S, A] = min(C[S, A], self.memory) + (W if self.weighted else 1)
            α, target, before = (W if self.weighted else 1) / C[S, A], G if self.weighted else W * G, Q[S, A]
            Q[S, A] += α * (target - Q[S, A])

            self.visits[S, A] += 1
            tape.record(S, A, before, Q[S, A], α, target - before, G, γ, 0.0).factor = W
            W = min(W * self.pi(S, A) / self.b[t], 1e150)
            if W == 0 and self.weighted:
                break


@dataclass(frozen=True)
class OffPolicySettings(ExplorationSettings):
    policy: str = policy_setting("greedy", "the target policy; greedy learns to act")
    sampling: str = setting("weighted", "the kind of importance sampling", choices=("weighted", "ordinary"), fixed=True)
    memory: float = setting(1000.0, "the most weight that old returns keep while the greedy policy changes", 1)
    start: int = setting(-1, "the state in which every episode begins; -1 leaves it to the env", -1, 10**9, fixed=True)
    initial: float = setting(0.0, "every value at the start", fixed=True)


class OffPolicyMC(TabularControl):
    settings_class: ClassVar[Any] = OffPolicySettings
    layout = Layout(updates=MANY_UPDATES)
    target = "G", ""
    patience: ClassVar[int] = 10

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        super().__init__(task, settings, seed, None if settings.start < 0 else np.array([settings.start]))
        self._predicts = spelling(settings.policy) != "greedy"
        self.given = given_chances(task, settings.policy, settings.gamma) if self._predicts else np.zeros((0, 0))
        self.episode, self.weights = keep_episode(self), self.keep("weights", np.zeros(self.q.shape))
        self._b = self.keep("episode.chances", np.ones(task.limit))

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """Where steps cost, an update makes its action the worst, which ends the pass. Low first values cure it."""
        usual = super().defaults(task)
        chosen = {name: usual[name] for name in ("gamma", "budget")}
        chosen |= {"epsilon": 0.1, "initial": -task.limit * only_costs(task)}
        if isinstance(task, Lake) and task.slippery and task.tiles.size <= 16:
            # The best policy's episodes are long, and count only if they are seldom broken by exploring.
            return chosen | {"epsilon": 0.3, "epsilon_end": 0.01, "memory": 10_000}
        return chosen

    def learner(self) -> OffPolicyRule:
        s, tables = self.settings, (self.q, self.weights, self.visits)
        policy, scratch = EpsilonGreedy(schedule(s, "epsilon"), self.rng), np.zeros(self.q.shape[1])
        return OffPolicyRule(
            *tables,
            self.episode,
            self._b,
            self.given,
            policy,
            s.gamma,
            s.sampling == "weighted",
            np.inf if self._predicts else s.memory,
            scratch,
        )

    def policy(self, latest: bool = False) -> Policy:
        return GivenPolicy(self.task, self.given, self.seed) if self._predicts else super().policy()

    def tables(self) -> Tables:
        if not self._predicts:
            return super().tables()
        v = read_only((self.given * np.where(self.given > 0, self.q, 0)).sum(axis=1))
        return replace(super().tables(), own_v=v, predicted=self.given)

    def parts(self) -> Parts:
        parts = replace(super().parts(), roles={"discount": "gamma", "exploration": "epsilon"})
        return replace(parts, greedy_return=None, curves=("distance", "error", "return")) if self._predicts else parts

    def explain(self, row: Row) -> Explanation:
        if not len(row.updates):
            return super().explain(row)
        update = row.updates[shown := int(row.updates["factor"].argmax())]
        q = entry(self.task, update.updated_state, update.updated_action)
        w, g, before = term(update.factor), term(update.rewards), term(update.before)
        rule, numbers = f"W/C·[ G − {q} ]", f"{w}/{term(update.factor / update.alpha)}·[ {g} − {before} ]"
        if self.settings.sampling == "ordinary":
            rule, numbers = f"[ W·G − {q} ] / n", f"[ {w}·{g} − {before} ] / {1 / update.alpha:.0f}"
        told = story(self.task, row.step), f"{q} ← {q} + {rule}", f"{before} + {numbers}"
        return Explanation(*told, update.after, notes=others(self.task, row, shown))
