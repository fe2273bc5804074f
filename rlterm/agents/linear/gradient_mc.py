"""Gradient Monte Carlo (Sutton and Barto, section 9.3), for prediction and for control.

At the end of each episode, G ← 0, and for t = T−1 down to 0:
    G ← R(t+1) + γ·G
    w ← w + α·[G − q(S(t), A(t))]·x(S(t))        where q(s, a) = w[a]ᵀx(s); for prediction, v(s) = wᵀx(s)

An episode that ran out of time has not ended, so there G starts from the last state's estimate.
"""

from typing import Any, NamedTuple

from rlterm.agents.episode import Episode, Episodic, still_waiting
from rlterm.agents.linear import recipes
from rlterm.agents.linear.weights import GIVEN, OPERANDS, Linear, Weights
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.tape import Row, Tape
from rlterm.core.words import plural, term
from rlterm.envs.task import Task


@compiled
class GradientMCRule(NamedTuple):
    weights: Weights
    episode: Episode

    def choose(self, s: Array, tape: Tape) -> int:
        weights = self.weights
        weights.note(s, tape)
        self.episode.see(s, tape)
        if weights.mode == GIVEN:
            return weights.follow_given(s, tape)
        weights.look(s, 0)
        return weights.explore.act(weights.q, tape)

    def learn(self, next_s: Array, tape: Tape) -> None:
        weights, episode, now = self.weights, self.episode, tape.now
        length = episode.note(tape)
        if not length:
            return
        weights.look(next_s, 0)
        follows = weights.dot(0, 0)
        for a in range(1, len(weights.w)):
            follows = max(follows, weights.dot(a, 0))
        g = now.bootstrap = 0.0 if now.terminated else follows
        for t in range(length - 1, -1, -1):
            g, row = episode.rewards[t] + weights.gamma * g, weights.row(episode.actions[t])
            weights.basis.encode(episode.observations[t], weights.places[0], weights.x[0])
            places, x, offset = weights.places[0], weights.x[0], row * weights.w.shape[1]
            step = weights.aim(row, 0, g, tape)
            if t:
                weights.descend(places, x, len(x), offset, step)
            else:  # the tape shows the last
                weights.descend_noted(places, x, len(x), offset, step, tape)
        now.after = weights.dot(weights.row(episode.actions[0]), 0)


class GradientMC(Episodic, Linear):
    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return recipes.gradient_mc(task)

    def learner(self) -> GradientMCRule:
        return GradientMCRule(self.weights(), self.episode)

    def explain(self, row: Row) -> Explanation:
        story, g = self.story(row.step), row.extra[OPERANDS.index("target")]
        ended = f"{story}: {plural(int(row.step.t), 'update')}, the last"
        return still_waiting(story, row.step) or self.explanation(row, ended, "G", term(g), "x(s)")
