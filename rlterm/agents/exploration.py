"""How actions are chosen: ε-greedily on their values, or by the chances of a policy."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.random import Random
from rlterm.core.schedule import Schedule
from rlterm.core.settings import NO_END, Settings, restart_of, setting
from rlterm.core.tape import EPSILON, EXPLORING, GIVEN, GREEDY, NO_ACTION, TIED, Tape

FORBIDDEN = -np.inf  # the value of an action that a state does not allow


@dataclass(frozen=True)
class DiscountSettings(Settings):
    gamma: float = setting(0.99, "discount: what a reward one step later is worth", 0, 1)


@dataclass(frozen=True)
class EpsilonSettings(Settings):
    epsilon: float = setting(1.0, "chance of a random action at the start; given alone, it is constant", 0, 1)
    epsilon_end: float = setting(0.02, "that chance once it has fallen", 0, 1, follows="epsilon")
    epsilon_steps: int = setting(500_000, "steps over which it falls", 1, NO_END, scales=True)
    epsilon_from: int = restart_of("epsilon")


@dataclass(frozen=True)
class ExplorationSettings(EpsilonSettings, DiscountSettings):
    pass


@kernel
def maximum(values: Array) -> float:
    # A grid has four actions, and a loop of known length compiles to straight code.
    return _maximum(values, 4) if len(values) == 4 else _maximum(values, len(values))


@kernel
def _maximum(values: Array, count: int) -> float:
    top = values[0]
    for a in range(1, count):
        top = max(top, values[a])
    return float(top)


@kernel
def _first_of(values: Array, top: float, count: int) -> tuple[int, int]:
    """The first action with this value, and how many have it."""
    first, ties = 0, 0
    for a in range(count - 1, -1, -1):
        first, ties = a if values[a] == top else first, ties + (values[a] == top)
    return first, ties


@kernel
def argmax(values: Array, rng: Random) -> tuple[int, int]:
    """A best action, and whether it was a tie. Ties are broken at random, or a blank table would never move."""
    top = maximum(values)
    best, ties = _first_of(values, top, 4) if len(values) == 4 else _first_of(values, top, len(values))
    if ties < 2:
        return best, GREEDY
    pick = rng.below(ties)
    for a in range(len(values)):
        pick -= values[a] == top
        if pick < 0:
            return a, TIED
    return best, TIED


@kernel
def draw(chances: Array, rng: Random) -> int:
    left, action, last = rng.uniform(), 0, 0
    for a in range(len(chances)):
        left -= chances[a]
        action, last = action + (left >= 0), a if chances[a] > 0 else last
    return min(action, last)


@kernel
def softmax(preferences: Array, chances: Array) -> None:
    top, total = maximum(preferences), 0.0
    for a in range(len(chances)):
        chances[a] = np.exp(preferences[a] - top)
        total += chances[a]
    for a in range(len(chances)):
        chances[a] /= total


@kernel
def follow(chances: Array, rng: Random, tape: Tape) -> int:
    """This step's action, drawn from π(·|s)."""
    tape.now.choice = GIVEN
    return draw(chances, rng)


@compiled
class EpsilonGreedy(NamedTuple):
    schedule: Schedule
    rng: Random

    def pick(self, values: Array, ε: float) -> tuple[int, int]:
        """An action, and how it was chosen."""
        if self.rng.uniform() >= ε:
            return argmax(values, self.rng)
        action = self.rng.below(len(values))
        while values[action] == FORBIDDEN and maximum(values) > FORBIDDEN:
            action = self.rng.below(len(values))
        return action, EXPLORING

    def act(self, values: Array, tape: Tape) -> int:
        """This step's action. It is the one that `plan` chose, if it did."""
        now = tape.now
        now.epsilon = self.schedule.at(tape.clock.steps)
        tape.plot(EPSILON, now.epsilon)
        if now.next_action == NO_ACTION:
            action, now.choice = self.pick(values, now.epsilon)
        else:
            action, now.choice, now.next_action = int(now.next_action), now.next_choice, NO_ACTION
        return action

    def plan(self, next_values: Array, tape: Tape) -> int:
        """Choose the next step's action now, as Sarsa must."""
        action, tape.now.next_choice = self.pick(next_values, tape.now.epsilon)
        tape.now.next_action = action
        return action

    def expected(self, values: Array, ε: float) -> float:
        """Σ π(a|s)·Q(s,a)"""
        total, allowed = 0.0, 0
        for a in range(len(values)):
            if values[a] != FORBIDDEN:
                total, allowed = total + values[a], allowed + 1
        return ε * total / allowed + (1 - ε) * maximum(values)
