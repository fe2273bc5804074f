"""Grading Q-learning, Sarsa, Expected Sarsa, n-step Sarsa and Double Q-learning."""

import collections
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlterm.agents.own.names import is_spelt
from rlterm.analysis.check.backups import VISITS, Backup, Rule, Step, allowed, first_difference, matched
from rlterm.analysis.check.subject import Subject, Transition
from rlterm.analysis.check.table import Rows
from rlterm.analysis.check.verdict import FAULTS, UNUSUAL, Difference, Verdict, failure
from rlterm.core.errors import Error
from rlterm.core.figures import Explanation
from rlterm.core.words import number

TARGETS = {
    "q-learning": "max",
    "sarsa": "next",
    "expected-sarsa": "mean",
    "n-step-sarsa": "next",
    "double-q-learning": "double",
}
_STEPS = 2000
_N_STEP_FAULTS = {
    "discounted once": "Your bootstrap is discounted by γ. After n rewards it needs γⁿ.",
    "power too low": "Your bootstrap is discounted one time too few. After n rewards it needs γⁿ.",
    "flat rewards": "You add up the rewards without discounting them.",
    "unflushed": "The last steps of an episode are never updated. At its end, update all that are still waiting.",
    "dropped": "At a time-out, the steps that are still waiting are never updated.",
}
_OTHER_TARGETS = {
    "max": "You bootstrap from the best next action: that is Q-learning.",
    "next": "You bootstrap from the action that you take next: that is Sarsa.",
    "mean": "You bootstrap from the average over your policy: that is Expected Sarsa.",
    "double": "One table picks the next action and the other values it: that is Double Q-learning.",
    "swapped": "The tables' roles are swapped: the one that you update must pick the action, and the other value it.",
    "other's max": "The other table both picks the next action and values it. The one that you update must pick.",
    "any": "You bootstrap from one next action that is not always the best: that is Sarsa.",
}
_DRAWS_AGAIN = (
    "You bootstrap from one next action, and then take another. Sarsa must take the one that it learned from."
)
_ONE_TABLE = "The table that you update both picks the next action and values it. The other table must value it."


def observe(subject: Subject, rows: Rows, step: Transition, visits: collections.Counter[Any]) -> Step:
    """Teach one step, and see what it changed. A number may fall within `learn`, so both its values are kept."""
    before, numbers = rows.read(), dict[Any, float](subject.numbers())
    subject.teach(step)
    after = rows.read()
    visits[step[:2]] += 1
    numbers |= {(name, "after"): value for name, value in subject.numbers().items()} | {VISITS: 1 / visits[step[:2]]}
    changed = {(t, s, a): float(after[t, s, a]) for t, s, a in np.argwhere(after != before).tolist()}
    return Step(step, before, changed, numbers)


def _record(subject: Subject, rows: Rows) -> list[Step]:
    """Episodes among a few states, with the agent's own actions, each from new random values."""
    steps, visits, rng, driver = list[Step](), collections.Counter[Any](), subject.rng, subject.driver
    with subject.running():
        while len(steps) < _STEPS:
            rows.randomise()
            for holder in (getattr(driver.own, "__dict__", {}), driver.loop.settings):  # so Sarsa parts from Q-learning
                holder.update({name: 0.4 for name in subject.named("exploration") if name in holder})
            subject.begin(state := int(rng.integers(rows.cut_off)))
            length, terminated = min(rng.choice([3, 10, 40]), _STEPS - len(steps)), bool(rng.random() < 0.6)
            for t in range(length, 0, -1):
                action, following = driver.act(), int(state + rng.integers(1, rows.cut_off)) % rows.cut_off
                if t < length:
                    steps[-1] = steps[-1]._replace(next_action=action)
                following = following if t > 1 else rows.terminal if terminated else rows.cut_off
                step = Transition(
                    state, action, subject.reward(), following, t == 1 and terminated, t == 1 and not terminated
                )
                steps.append(observe(subject, rows, step, visits))
                state = following
    return steps


def candidates(subject: Subject, role: str, steps: list[Step]) -> list[Any]:
    found = subject.candidates(role)
    found = [each for each in found if not isinstance(each, str) or all(each in step.numbers for step in steps)]
    moving = [
        name
        for name in found
        if isinstance(name, str) and any(s.numbers[name] != s.numbers[name, "after"] for s in steps)
    ]
    return [
        *found,
        *((name, "after") for name in moving),
        *[VISITS] * (role == "step size" and not subject.named(role)),
    ]


def _timings(steps: list[Step]) -> list[tuple[int, bool]]:
    """The n that fits the wait for an episode's first update, with and without waiting for the next action."""
    waits, t = [], 0
    for step in steps:
        t = 0 if step.transition.ended else t + 1
        waits += [t] * bool(t and step.changed)
    return [(min(waits), False), *[(min(waits) - 1, True)] * (min(waits) > 1)] if waits else []


class _Grader:
    def __init__(self, subject: Subject, name: str) -> None:
        self._subject, self._name, self._rows = subject, name, Rows(subject)
        if name == "double-q-learning" and len(self._rows.names) != 2:
            raise Error("`check double-q-learning` needs two tables, named as self.q1 and self.q2 are.")
        self._steps = steps = _record(subject, self._rows)
        self._numbers = [candidates(subject, role, steps) for role in ("step size", "discount", "exploration")]
        self._timings = _timings(steps)

    def _rules(self, target: str, timings: list[tuple[int, bool]], faults: tuple[str, ...] = ()) -> Iterator[Rule]:
        alphas, gammas, epsilons = self._numbers
        for kind in (target, "mean, by the chance of greed")[: 1 + (target == "mean")]:
            for (n, waits), *numbers in itertools.product(
                timings, alphas, gammas, epsilons if target == "mean" else [0.0]
            ):
                if target == "next" or not waits:
                    yield Rule(kind, *numbers, n, waits, faults)  # type: ignore[call-arg]

    def _explains(self, rule: Rule) -> bool:
        return matched(rule, self._steps) == len(self._steps)

    def _right_timings(self) -> list[tuple[int, bool]]:
        return self._timings or [(1, False)] if self._name == "n-step-sarsa" else [(1, False), (1, True)]

    def verdict(self) -> Verdict:
        right = list(self._rules(TARGETS[self._name], self._right_timings()))
        if rule := next(filter(self._explains, right), None):
            flaw = self._flaw(rule)
            return failure(self._name, _STEPS, flaw) if flaw else Verdict(self._name, _STEPS, told(rule, self._steps))
        theirs = next(filter(self._explains, self._faulty_rules()), None)
        fitting = [rule for rule in right if theirs is None or rule[1:3] == theirs[1:3]]
        timed = [rule for rule in fitting if theirs and rule[4:6] == theirs[4:6]] or [r for r in fitting if not r.waits]
        ours = max(timed, key=lambda rule: matched(rule, self._steps))
        return self._difference(ours, theirs)

    def _faulty_rules(self) -> Iterator[Rule]:
        """The fewest faults first."""
        targets = [
            each for each in _OTHER_TARGETS if len(self._rows.names) == 2 or each in ("max", "next", "mean", "any")
        ]
        faults = [*FAULTS, *(_N_STEP_FAULTS if self._timings and self._timings[0][0] > 1 else ())]
        for count, target in itertools.product(range(3), dict.fromkeys((TARGETS[self._name], *targets))):
            for chosen in itertools.combinations(faults, count):
                yield from self._rules(target, self._timings, chosen)

    def _flaw(self, rule: Rule) -> str:
        """One that leaves each update right in itself."""
        steps, task = self._steps, self._subject.task
        if len(updated := {place[0] for step in steps for place in step.changed}) < len(self._rows.names):
            return f"Only {self._rows.names[min(updated, default=0)]} is ever updated. Each must get half the updates."
        names = [name for name in self._subject.numbers() if is_spelt(name, "n|n_?steps?|num_steps")]
        meant = {steps[0].numbers[name] for name in names if steps[0].numbers.get(name) == steps[-1].numbers.get(name)}
        meant -= {len(task.actions), task.states} - {rule.n}
        if self._name == "n-step-sarsa" and meant and rule.n not in meant:
            return f"Your targets add up {rule.n} rewards, and your n is {min(meant):g}."
        return ""

    def _cause(self, theirs: Rule | None) -> str:
        if theirs is None:
            if not self._timings:
                learns = any(step.changed for step in self._steps)
                return "Nothing changes before an episode ends." + " That is Monte Carlo." * learns
            many = any(len(step.changed) > 1 for step in self._steps if not step.transition.ended)
            return UNUSUAL + " Some steps change several entries, as traces or planning would." * many
        causes, target = [(FAULTS | _N_STEP_FAULTS)[fault] for fault in theirs.faults], theirs.target.partition(",")[0]
        if theirs.n > 1 and self._name != "n-step-sarsa":
            causes.append(
                f"Your targets add up {theirs.n} rewards: that is an n-step method. Try `check n-step-sarsa`."
            )
        if target != TARGETS[self._name]:
            special = {("next", "any"): _DRAWS_AGAIN, ("double", "max"): _ONE_TABLE}
            causes.append(special.get((TARGETS[self._name], target), _OTHER_TARGETS[target]))
        return " ".join(causes)

    def _difference(self, ours: Rule, theirs: Rule | None) -> Verdict:
        count = matched(ours, self._steps)
        step, ways = self._steps[count], _nth(ours, self._steps, count)
        changed = {place[0] for place in step.changed}
        right = next((made for made in ways if made and made[0].place[0] in changed), ways[0])
        place = first_difference(right, step) or (0, 0, 0)
        wrong = (
            next(made for made in _nth(theirs, self._steps, count) if not first_difference(made, step))
            if theirs
            else []
        )
        is_known = (
            theirs is not None or count > 3 or all(isinstance(each, str) and each != VISITS for each in ours[1:3])
        )
        sides = side(self._rows, step, place, wrong, True), side(self._rows, step, place, right, False, is_known)
        return Verdict(self._name, count + 1, difference=Difference(*sides, self._cause(theirs)))


def _nth(rule: Rule, steps: list[Step], count: int) -> list[list[Backup]]:
    return next(itertools.islice(allowed(rule, steps), count, None))


def side(
    rows: Rows, step: Step, place: Any, made: list[Backup], is_theirs: bool, with_numbers: bool = True
) -> Explanation:
    """An entry's update as an equation, where one is known, and otherwise only what happened to it."""
    story, before = rows.story(step.transition), step.before[place]
    if backups := [each for each in made if each.place == place]:
        shown = backups[-1].explanation(rows, story)
        return shown if with_numbers else Explanation(story, shown.rule)
    if is_theirs and place in step.changed:
        return Explanation(
            story, f"{rows.entry(*place)} moved from {number(before, 5)} to {number(step.changed[place], 5)}"
        )
    return Explanation(story, f"{rows.entry(*place)} stays at {number(before, 5)}")


def told(rule: Rule, steps: list[Step]) -> str:
    def value(name: Any) -> str:
        values = {step.numbers.get(name, name) for step in steps}
        return number(values.pop()) if len(values) == 1 else name if isinstance(name, str) else name[0]

    return f"α = {value(rule.alpha)}, γ = {value(rule.gamma)}" + f", n = {rule.n}" * (rule.n > 1)


def grade(subject: Subject, name: str) -> Verdict:
    return _Grader(subject, name).verdict()
