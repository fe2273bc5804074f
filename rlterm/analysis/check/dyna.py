"""Grading Dyna-Q, whose planned updates come in an order that cannot be seen.

Every step here leads to a state that is never acted in. So each entry has a fixed target, and whatever the order it
must have moved toward that target a whole number of times.
"""

import collections
import itertools
import math
from typing import Any

from rlterm.analysis.check.backups import VISITS, Backup, Place, Rule, Step, backup, bootstraps, is_close
from rlterm.analysis.check.subject import Subject, Transition
from rlterm.analysis.check.table import Rows
from rlterm.analysis.check.tabular import candidates, observe, side, told
from rlterm.analysis.check.verdict import FAULTS, UNUSUAL, Difference, Verdict, failure
from rlterm.core.figures import Explanation

_NAME, _STEPS = "dyna-q", 400
_FAULTS = [(), *((fault,) for fault in ("unmasked", "cut", "undiscounted", "flipped", "myopic"))]


def _record(subject: Subject, rows: Rows) -> list[Step]:
    rng, model, steps, visits = subject.rng, dict[Any, Transition](), [], collections.Counter[Any]()
    with subject.running():
        for _ in range(_STEPS):
            s, a = int(rng.integers(rows.shape[1] // 2)), int(rng.integers(rows.shape[2]))
            kind = len(model) % 4
            following = rows.terminal if kind == 1 else int(rng.integers(rows.shape[1] // 2, rows.terminal))
            model.setdefault((s, a), Transition(s, a, subject.reward(), following, kind == 1, kind == 3))
            rows.randomise()
            subject.begin(s)
            subject.driver.act()
            steps.append(observe(subject, rows, model[s, a], visits))
    return steps


def _one(rule: Rule, step: Step, remembered: Transition, before: float) -> Backup:
    follows = bootstraps(rule, step._replace(transition=remembered), 0)[0]
    return backup(rule, step, (0, remembered.state, remembered.action), before, [remembered.reward], follows)


def _repeats(once: Backup, after: float) -> int | None:
    """How many times the update must be made to give this value, if any number does."""
    gap, left = once.before - once.target, after - once.target
    if is_close(after, once.before) or is_close(after, once.target):
        return int(not is_close(after, once.before))
    ratio = (once.after - once.target) / gap if gap else 0
    if ratio <= 0 or ratio == 1 or left / gap <= 0 or not math.isfinite(left):
        return None
    count = round(math.log(left / gap) / math.log(ratio))
    fits = count > 0 and math.isclose(after, once.target + gap * ratio**count, rel_tol=1e-5, abs_tol=2e-6)
    return count if fits else None


def _first_misfit(real: Rule, planned: Rule, steps: list[Step]) -> tuple[int, Place, Transition | None] | None:
    model: dict[Place, Transition] = {}
    for count, step in enumerate(steps):
        model[here := (0, *step.transition[:2])] = step.transition
        for place in dict.fromkeys((here, *step.changed)):
            start, remembered = step.before[place], model.get(place)
            if remembered is None:
                return count, place, None
            start = _one(real, step, remembered, start).after if place == here else start
            if _repeats(_one(planned, step, remembered, start), step.changed.get(place, step.before[place])) is None:
                return count, place, remembered
    return None


def grade(subject: Subject) -> Verdict:
    rows = Rows(subject)
    steps = _record(subject, rows)
    pairs = itertools.product(*(candidates(subject, role, steps) for role in ("step size", "discount")))
    rules = [Rule("max", alpha, gamma) for alpha, gamma in pairs if alpha != VISITS]
    for real, planned in dict.fromkeys(pair for f in _FAULTS for pair in ((f, f), ((), f), (f, ()))):
        for rule in rules:
            if not _first_misfit(rule._replace(faults=real), rule._replace(faults=planned), steps):
                where = "" if real == planned else "In the update from the real step: " if real else "In planning: "
                faults = real or planned
                return _difference(rows, steps, rule, where + FAULTS[faults[0]]) if faults else _passed(rule, steps)
    return _difference(rows, steps, rules[0], UNUSUAL, is_known=all(isinstance(each, str) for each in rules[0][1:3]))


def _passed(rule: Rule, steps: list[Step]) -> Verdict:
    if any(len(step.changed) > 1 for step in steps):
        return Verdict(_NAME, len(steps), told(rule, steps))
    for step in steps:
        once = _one(rule, step, step.transition, step.before[0, step.transition.state, step.transition.action])
        if not is_close(once.after, step.changed.get(once.place, once.before)):
            return failure(_NAME, len(steps), "You plan only with the latest step. Draw from all that were ever taken.")
    return failure(_NAME, len(steps), "No planned update is ever made: that is Q-learning.")


def _difference(rows: Rows, steps: list[Step], rule: Rule, cause: str, is_known: bool = True) -> Verdict:
    count, place, remembered = _first_misfit(rule, rule, steps) or (0, (0, 0, 0), None)
    step = steps[count]
    if remembered is None:
        return failure(_NAME, count + 1, f"{rows.entry(*place)} changed, though that action was never taken there.")
    step = step._replace(transition=remembered)
    once = side(rows, step, place, [_one(rule, step, remembered, step.before[place])], False, is_known)
    ours = Explanation(once.story, once.rule, once.numbers, once.result, notes=["Once, or any whole number of times."])
    return Verdict(_NAME, count + 1, difference=Difference(side(rows, step, place, [], True), ours, cause))
