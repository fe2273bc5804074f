"""ε-greedy choice, with ε falling in a straight line as the steps go by."""

from dataclasses import dataclass
from typing import NamedTuple

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.random import Random
from rlterm.core.settings import Settings, setting
from rlterm.core.tape import EPSILON, EXPLORING, GIVEN, GREEDY, TIED, Tape

PLAN = ("next_action", "next_choice")


@dataclass(frozen=True)
class DiscountSettings(Settings):
    gamma: float = setting(0.99, "discount: what a reward one step later is worth", 0, 1)


@dataclass(frozen=True)
class ExplorationSettings(DiscountSettings):
    epsilon: float = setting(1.0, "chance of a random action at the start", 0, 1)
    epsilon_end: float = setting(0.02, "that chance once it has fallen", 0, 1, follows="epsilon")
    epsilon_steps: int = setting(500_000, "steps over which it falls", 1, 10**15)


@kernel
def greatest(values: Array) -> tuple[int, float, int]:
    """The first best action, its value, and how many actions share it."""
    # A grid has four actions, and a loop of known length compiles to straight code.
    return _greatest(values, 4) if len(values) == 4 else _greatest(values, len(values))


@kernel
def _greatest(values: Array, count: int) -> tuple[int, float, int]:
    top, best, ties = values[0], 0, 0
    for a in range(1, count):
        top = max(top, values[a])
    for a in range(count - 1, -1, -1):
        best, ties = a if values[a] == top else best, ties + (values[a] == top)
    return best, top, ties


@compiled
class Exploration(NamedTuple):
    rng: Random
    end: float
    slope: float
    steps: float

    def epsilon(self, step: float) -> float:
        """ε for the step with this number, from 1."""
        return self.end + self.slope * max(self.steps - step + 1, 0.0)

    def epsilon_greedy(self, values: Array, epsilon: float) -> tuple[int, int]:
        """An action, and how it was chosen. Ties are broken at random, or a blank table would never move."""
        best, top, ties = greatest(values)
        if self.rng.uniform() < epsilon:
            return self.rng.below(len(values)), EXPLORING
        if ties < 2:
            return best, GREEDY
        pick = self.rng.below(ties)
        for a in range(len(values)):
            pick -= values[a] == top
            if pick < 0:
                return a, TIED
        return best, TIED

    def act(self, values: Array, tape: Tape) -> int:
        """Choose this step's action ε-greedily, and write down how."""
        tape.now.epsilon = self.epsilon(tape.now.step)
        tape.plot(EPSILON, tape.now.epsilon)
        action, tape.now.choice = self.epsilon_greedy(values, tape.now.epsilon)
        return action

    def plan(self, next_values: Array, tape: Tape) -> int:
        """Choose the next step's action now, as Sarsa must, and keep it in the PLAN columns."""
        action, tape.extra[1] = self.epsilon_greedy(next_values, tape.now.epsilon)
        tape.extra[0] = action
        return action

    def act_as_planned(self, values: Array, tape: Tape) -> int:
        if tape.now.t == 1:
            return self.act(values, tape)
        tape.now.epsilon, tape.now.choice = self.epsilon(tape.now.step), tape.extra[1]
        tape.plot(EPSILON, tape.now.epsilon)
        return int(tape.extra[0])

    def follow(self, chances: Array) -> tuple[int, int]:
        """An action drawn from a given policy."""
        draw, action = self.rng.uniform(), 0
        for a in range(len(chances) - 1):
            draw -= chances[a]
            action += draw >= 0
        return action, GIVEN


def exploration(settings: ExplorationSettings, rng: Random) -> Exploration:
    steps = float(settings.epsilon_steps)
    return Exploration(rng, settings.epsilon_end, (settings.epsilon - settings.epsilon_end) / steps, steps)
