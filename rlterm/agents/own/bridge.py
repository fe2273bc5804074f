"""The Python side of the learner's calls: from the compiled loop's numbers to the user's methods, and back."""

import contextlib
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rlterm.agents.own import spaces, tables
from rlterm.agents.own.driver import Driver
from rlterm.agents.own.journal import Journal
from rlterm.agents.own.learner import (
    BEFORE,
    BEST,
    EXPLORATION,
    FLAGS,
    REWARD,
    TERMINATED,
    TIES,
    TRUNCATED,
    WATCHED,
    OwnLearner,
    row_reader,
)
from rlterm.agents.own.names import EPSILON, is_spelt
from rlterm.core.arrays import Array
from rlterm.core.callback import callback
from rlterm.core.errors import Error
from rlterm.core.tape import Step

_UNREADABLE = (LookupError, TypeError, ValueError, AttributeError)


class Bridge:
    """`watch` is a context in which the user's `learn` is called, on the steps where all changes are looked for."""

    def __init__(
        self,
        driver: Driver,
        observation: Array,
        now: Step,
        visits: Array,
        tables_named: list[str],
        watch: Callable[[], Any],
    ) -> None:
        self._driver, self._observation, self._now, self._visits, self._watch = driver, observation, now, visits, watch
        task = self._task = driver.task
        self._shared, self._pair = np.zeros(5), np.zeros(2, np.int64)
        self.chosen = np.zeros(len(task.actions) if task.continuous else 1)
        self._forced: Any = None
        self._acted_in = observation.copy()
        self.journal = Journal(driver.memory, 5 + len(self.chosen) + 2 * observation.size)
        numbers = [
            name for name, value in getattr(driver.own, "__dict__", {}).items() if isinstance(value, int | float)
        ]
        self.epsilon = next((name for name in numbers if is_spelt(name, EPSILON)), "")
        table = tables_named[0] if len(tables_named) == 1 else ""
        self._table = table if driver.shape and hasattr(driver.own, table.partition(".")[0]) else ""
        self._read_row = self._row_reader()
        if driver.memory.names("torch"):
            self.journal.mark()

    def _row_reader(self) -> Any:
        """None where an entry's value cannot be told cheaply, or where a new entry's is random."""
        if not (self._table and (shape := self._driver.shape)):
            return None
        table = operator.attrgetter(self._table)(self._driver.own)
        default = tables.default_of(table)
        is_keyed = self._driver.form == spaces.NUMBER or isinstance(self._driver.state_of(0), int | tuple)
        if default is None or default.shape not in ((), (shape.actions,)) or (isinstance(table, dict) and not is_keyed):
            return None
        return row_reader(table, shape.read, shape.actions, np.broadcast_to(default, shape.actions).tolist())

    @contextlib.contextmanager
    def connected(self, action: Any, env_draws: bool) -> Iterator[None]:
        """A journal is replayed without the env, so its draws from the global generators must not move the agent's."""
        driver, self._forced = self._driver, action
        is_plain = action is None and not (self.journal or self._task.continuous)
        learn = self._journalled(self._learning()) if self.journal else self._learning()
        self._calls: list[Callable[[int], Any]] = [self._begin, driver.act if is_plain else self._act, learn]
        if apart := env_draws and bool(self.journal):
            self._calls = list(map(self._apart, self._calls))
        driver.memory.claim()
        self._shared[EXPLORATION] = self._exploration()
        with contextlib.nullcontext() if apart else driver.running():
            yield

    def learner(self, watch_from: int) -> OwnLearner:
        on_begin, on_act, on_learn = map(callback, self._calls)
        return OwnLearner(on_begin, on_act, on_learn, self._shared, self._pair, self._visits, watch_from)

    def _apart(self, call: Callable[[int], Any]) -> Callable[[int], Any]:
        def alone(argument: int) -> Any:
            with self._driver.running():
                return call(argument)

        return alone

    def _exploration(self) -> float:
        value = getattr(self._driver.own, self.epsilon, None)
        return float(value) if isinstance(value, int | float) else math.nan

    def _begin(self, _: int) -> float:
        self._driver.begin(self._driver.state_in(self._observation))
        return 0

    def _act(self, _: int) -> float:
        self._acted_in[...] = self._observation
        self.chosen[:] = self._driver.act()
        if self._forced is not None:
            self.chosen[:], self._driver.loop.action = self._forced, self._driver.as_given(self._forced)
        return 0 if self._task.continuous else float(self.chosen[0])

    def _learning(self) -> Callable[[int], float]:
        """This runs at every step, so all that it needs is looked up before."""
        cells: Any = self._shared.data  # a memoryview is twice as quick to index as an array
        driver, pair, watch = self._driver, self._pair.data, self._watch
        own, loop, learn, state_of, read_row = driver.own, driver.loop, driver.learn, driver.state_of, self._read_row
        observation, is_number = None if self._task.states else self._observation, driver.form == spaces.NUMBER
        table_of, epsilon = operator.attrgetter(self._table or "__class__"), self.epsilon
        attributes, first = getattr(own, "__dict__", {}), not driver.interface.wants("next_action")

        def on_learn(code: int) -> float:
            following = code >> FLAGS
            if not is_number:
                following = state_of(following if observation is None else observation)
            before = None
            if read_row:
                s, a, key = pair[0], pair[1], loop.state
                try:
                    row = read_row(table_of(own), s, key)
                    before, cells[BEST] = row[a], (best := max(row))
                    cells[TIES] = first and row.count(best)  # a planned action was chosen on an earlier table
                except _UNREADABLE:
                    before = None
            if code & WATCHED:
                with watch():
                    learn(cells[REWARD], following, code & TERMINATED > 0, code & TRUNCATED > 0)
            else:
                learn(cells[REWARD], following, code & TERMINATED > 0, code & TRUNCATED > 0)
            if epsilon:
                try:
                    cells[EXPLORATION] = attributes[epsilon]
                except _UNREADABLE:
                    cells[EXPLORATION] = math.nan
            if before is None:
                return 0
            try:
                after = read_row(table_of(own), s, key)[a]
                cells[BEFORE] = before
            except _UNREADABLE:
                return 0
            if after - after and after != before:  # it is not finite
                raise Error(f"{driver.interface.name} made Q({s},{a}) {after}. The step was undone.")
            return after  # type: ignore[no-any-return]

        return on_learn

    # The journal. A step is: whether it began an episode, whether the user chose, the reward, terminated, truncated,
    # the user's action, and the observations before and after.

    def _journalled(self, learn: Callable[[int], float]) -> Callable[[int], float]:
        def on_learn(code: int) -> float:
            after, now = learn(code), self._now
            facts = now.t == 1, self._forced is not None, now.reward, now.terminated, now.truncated
            forced = 0 * self.chosen if self._forced is None else np.ravel(self._forced)
            if self.journal:
                step = np.concatenate([facts, forced, self._acted_in.ravel(), self._observation.ravel()], dtype=float)
                self.journal.note(step, int(now.step), bool(now.terminated or now.truncated))
            return after

        return on_learn

    def repeat(self, steps: list[Array]) -> None:
        """Give the agent some steps of its journal again."""
        driver, like = self._driver, self._observation
        with driver.running():
            for step in steps:
                facts, forced, seen = np.split(step, [5, 5 + len(self.chosen)])
                is_first, is_forced, reward, terminated, truncated = facts.tolist()
                before, after = seen.astype(like.dtype).reshape(2, *like.shape)
                if is_first:
                    driver.begin(driver.state_in(before))
                driver.act()
                if is_forced:
                    driver.loop.action = driver.as_given(forced if self._task.continuous else int(forced[0]))
                driver.learn(reward, driver.state_in(after), bool(terminated), bool(truncated))
