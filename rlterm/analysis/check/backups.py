"""The tabular updates of Sutton and Barto's chapters 6 and 7, each with the faults that people give it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlterm.analysis.check.subject import Transition
from rlterm.analysis.check.table import Rows
from rlterm.core.arrays import Array
from rlterm.core.figures import Explanation
from rlterm.core.words import lowered, raised, term

Place = tuple[int, int, int]  # table, state, action
VISITS = "1/visits"


class Step(NamedTuple):
    """What the user's agent was given, and what it did."""

    transition: Transition
    before: Array
    changed: dict[Place, float]
    numbers: dict[Any, float]
    next_action: int = -1  # that it went on to take


class Rule(NamedTuple):
    """α, γ and ε are each a number, or the name of one."""

    target: str
    alpha: Any
    gamma: Any
    epsilon: Any = 0.0
    n: int = 1
    waits: bool = False  # whether an update waits for the next step, to see the action taken
    faults: tuple[str, ...] = ()


class Bootstrap(NamedTuple):
    value: float
    text: str  # with {own} and {other} for the entry in the updated table and in the other one
    state: int
    action: int | None = None


class Backup(NamedTuple):
    place: Place
    before: float
    alpha: float
    gamma: float
    rewards: list[float]
    powers: list[int]  # of γ, for each reward and then for the bootstrap
    bootstrap: Bootstrap | None
    faults: tuple[str, ...]

    @property
    def target(self) -> float:
        terms = [*self.rewards, self.bootstrap.value if self.bootstrap else 0]
        return sum(self.gamma**power * each for power, each in zip(self.powers, terms, strict=True))

    @property
    def after(self) -> float:
        error = self.target - self.before * ("unsubtracted" not in self.faults)
        return self.before + self.alpha * (-error if "flipped" in self.faults else error)

    def explanation(self, rows: Rows, story: str) -> Explanation:
        entry = rows.entry(*self.place)
        terms = [(f"r{lowered(k) * (len(self.rewards) > 1)}", r) for k, r in enumerate(self.rewards, 1)]
        if follows := self.bootstrap:
            own, other = (
                rows.entry(table % rows.shape[0], follows.state, follows.action)
                for table in (self.place[0], self.place[0] + 1)
            )
            terms.append((follows.text.format(own=own, other=other), follows.value))

        def line(old: str, alpha: str, gamma: str, parts: list[str]) -> str:
            target = " + ".join(
                f"{gamma}{raised(k) * (k > 1)}·" * (k > 0) + part for k, part in zip(self.powers, parts, strict=False)
            )
            error = target if "unsubtracted" in self.faults else f"{target} − {old}"
            return f"{old} + {alpha}·[ {f'{old} − ({target})' if 'flipped' in self.faults else error} ]"

        rule = f"{entry} ← {line(entry, 'α', 'γ', [name for name, _ in terms])}"
        numbers = line(term(self.before), term(self.alpha), term(self.gamma), [term(value) for _, value in terms])
        return Explanation(story, rule, numbers, self.after)


def bootstraps(rule: Rule, step: Step, table: int) -> list[Bootstrap | None]:
    """Each value that the rule allows for what follows the step."""
    now, q = step.transition, step.before
    is_end = (now.terminated and "unmasked" not in rule.faults) or (now.truncated and "cut" in rule.faults)
    if is_end or "myopic" in rule.faults:
        return [None]
    s = now.state if "same state" in rule.faults else now.next_state
    own, other = q[table, s], q[(table + 1) % len(q), s]
    match rule.target:
        case "next" if step.next_action >= 0:
            return [Bootstrap(own[step.next_action], "{own}", s, step.next_action)]
        case "next" | "any":
            return [Bootstrap(value, "{own}", s, a) for a, value in enumerate(own)]
        case "mean" | "mean, by the chance of greed":
            ε = step.numbers.get(rule.epsilon, rule.epsilon)
            ε = ε if rule.target == "mean" else 1 - ε
            return [Bootstrap((1 - ε) * own.max() + ε * own.mean(), "Σ π·{own}", s)]
        case "double":
            return [Bootstrap(other[own.argmax()], "{other}", s, int(own.argmax()))]
        case "swapped":
            return [Bootstrap(own[other.argmax()], "{own}", s, int(other.argmax()))]
        case "other's max":
            return [Bootstrap(other.max(), "max {other}", s)]
    return [Bootstrap(own.max(), "max {own}", s)]


def backup(
    rule: Rule, step: Step, place: Place, before: float, rewards: list[float], follows: Bootstrap | None
) -> Backup:
    powers = [0 if "flat rewards" in rule.faults else k for k in range(len(rewards))]
    last = 1 if "discounted once" in rule.faults else len(rewards) - ("power too low" in rule.faults)
    powers = [0] * (len(rewards) + 1) if "undiscounted" in rule.faults else [*powers, last]
    alpha, gamma = (step.numbers.get(each, each) for each in (rule.alpha, rule.gamma))
    return Backup(place, before, alpha, gamma, rewards, powers, follows, rule.faults)


def allowed(rule: Rule, steps: list[Step]) -> Iterator[list[list[Backup]]]:
    """For each step, every list of backups that the rule could make."""
    waiting: list[Transition] = []
    for step in steps:
        now, due = step.transition, []
        if rule.waits and len(waiting) == rule.n:
            due.append((waiting, False))
            waiting = waiting[1:]
        waiting = [*waiting, now]
        is_flushed = now.ended and "unflushed" not in rule.faults and (now.terminated or "dropped" not in rule.faults)
        if is_flushed:
            due += [(waiting[k:], True) for k in range(len(waiting))]
        elif len(waiting) == rule.n and not rule.waits:
            due.append((waiting, True))
            waiting = waiting[1:]
        waiting = [] if now.ended else waiting
        yield [
            _in_turn(rule, step, due, table, follows)
            for table in range(len(step.before))
            for follows in bootstraps(rule, step, table)
        ]


def _in_turn(
    rule: Rule, step: Step, due: list[tuple[list[Transition], bool]], table: int, follows: Bootstrap | None
) -> list[Backup]:
    now, made, values = step.transition, [], dict[Place, float]()
    for window, reaches_next in due:
        place = table, window[0].state, window[0].action
        taken = Bootstrap(step.before[table, now.state, now.action], "{own}", now.state, now.action)
        before = values.get(place, step.before[place])
        made.append(
            backup(rule, step, place, before, [each.reward for each in window], follows if reaches_next else taken)
        )
        values[place] = made[-1].after
    return made


def is_close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=2e-6, abs_tol=5e-7)


def first_difference(made: list[Backup], step: Step) -> Place | None:
    expected = {each.place: each.after for each in made}
    for place in expected | step.changed:
        if not is_close(expected.get(place, step.before[place]), step.changed.get(place, step.before[place])):
            return place
    return None


def matched(rule: Rule, steps: list[Step]) -> int:
    """How many steps, from the first, the rule explains."""
    for count, (step, ways) in enumerate(zip(steps, allowed(rule, steps), strict=True)):
        if all(first_difference(made, step) for made in ways):
            return count
    return len(steps)
