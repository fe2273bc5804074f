"""Explaining a step of a user's agent by what it really changed. Its rule is not known, so no equation is shown."""

import contextlib
from collections.abc import Iterator

from rlterm.agents.own.changes import ArrayCopies, Findings, Watch, from_to
from rlterm.agents.own.driver import Driver
from rlterm.agents.story import entry, story
from rlterm.core.arrays import Array
from rlterm.core.figures import Explanation
from rlterm.core.freeze import from_bytes, to_bytes
from rlterm.core.recording import Row
from rlterm.core.tape import Step
from rlterm.core.words import number

_SMALL = 200_000  # numbers; up to this, copying every table does not slow training
_REMEMBERED = 100_000  # steps taken by hand


def _key(step: Step) -> tuple[float, ...]:
    return float(step.step), float(step.state), float(step.action), float(step.reward)


class Witness:
    """Compares everything before and after each step taken by hand, and the last of any stretch of training."""

    def __init__(self, driver: Driver, now: Step, action_values: list[str]) -> None:
        self._driver, self._now = driver, now
        self._watch = Watch(driver.task, driver.shape, action_values)
        self._found: dict[tuple[float, ...], Findings] = {}
        self._last: list[ArrayCopies | None] = []  # around the latest step of training, until someone asks
        self._by_hand = self._was_small = False

    def prepare(self, by_hand: bool) -> None:
        self._last, self._by_hand, self._was_small = [], by_hand, False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        variables = self._driver.variables()
        before = self._watch.copies(variables, _SMALL)
        self._was_small = before is not None
        self._last = [before or (self._watch.copies(variables) if self._by_hand else None)]
        yield
        if self._by_hand:
            self.conclude()
            self._compare()

    def conclude(self) -> None:
        """Call when the watched step was the last."""
        if len(self._last) == 1 and self._last[0]:
            self._last.append(self._watch.copies(self._driver.variables()))

    def _compare(self) -> None:
        before, after = [*self._last, None, None][:2]
        if before and after:
            self._found[_key(self._now)], self._last = self._watch.findings(before, after), []
            if len(self._found) > _REMEMBERED:
                del self._found[next(iter(self._found))]

    def state(self) -> Array:
        """The last step's findings, unless they depend on whether it was taken by hand."""
        self._compare()
        return to_bytes(self._found.get(_key(self._now)) if self._was_small else None)

    def restore(self, saved: Array) -> None:
        self._found = {key: found for key, found in self._found.items() if key[0] <= self._now.step}
        self._last, self._was_small = [], (found := from_bytes(saved)) is not None
        if self._was_small:
            self._found[_key(self._now)] = Findings(*(list(map(str, lines)) for lines in found))

    def explain(self, row: Row) -> Explanation:
        self._compare()
        step, update, interface = row.step, row.update, self._driver.interface
        calls = [*interface.each_step, *interface.at_end * bool(step.terminated or step.truncated)]
        name = f"{interface.name}.{calls[0].method}" if len(calls) == 1 else interface.name
        told, found, acted = story(self._driver.task, step), self._found.get(_key(step)), ""
        if len(row.updates):
            acted = f"{entry(self._driver.task, update.updated_state, update.updated_action)}"
        if found is None:
            moved = f"{name} moved {acted} {from_to(update.before, update.after)}"
            rule = "" if not acted else moved if update.after != update.before else f"{name} left {acted} as it was"
            return Explanation(told, rule, notes=["Other changes were not looked for in this step."])
        if found.entries:
            more = [f"And {', '.join(found.entries[1:])}."] * (len(found.entries) > 1)
            return Explanation(told, f"{name} moved {found.entries[0]}", notes=more + found.others)
        if acted:
            return Explanation(
                told, f"{name} changed no entry: {acted} stays at {number(update.after, 5)}", notes=found.others
            )
        if found.others:
            return Explanation(told, found.others[0], notes=found.others[1:])
        return Explanation(told, notes=[f"{name} changed no table and no weights."])
