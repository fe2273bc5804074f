"""The Python side of the compiled learner: what it is to call, and the calls that it cannot make itself."""

import contextlib
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from rlterm.agents.own import spaces, tables
from rlterm.agents.own.calls import TRANSITION
from rlterm.agents.own.driver import Driver
from rlterm.agents.own.journal import Journal
from rlterm.agents.own.learner import Methods, OwnLearner, OwnTable
from rlterm.agents.own.names import EPSILON, is_spelt
from rlterm.core.arrays import Array
from rlterm.core.callback import callback
from rlterm.core.errors import Error
from rlterm.core.tape import TRANSITION as COLUMNS
from rlterm.core.tape import Tape

_MOST_LISTED = 100_000  # states
_OUTCOME = ("reward", "terminated", "truncated")


class Bridge:
    """`watch` is the context for the user's `learn` on the steps where all changes are looked for."""

    def __init__(
        self, driver: Driver, observation: Array, tape: Tape, table_names: list[str], watch: Callable[[], Any]
    ) -> None:
        self._driver, self._observation, self._now, self._watch = driver, observation, tape.now, watch
        self._outcome = partial(operator.itemgetter(*map(list(COLUMNS).index, _OUTCOME)), tape.cells.data)
        self._task = task = driver.task
        self.chosen, self._row = np.zeros(len(task.actions) if task.continuous else 1), np.zeros(len(task.actions))
        self._forced: Any = None
        self._acted_in = observation.copy()
        self._held: list[Any] = []  # kernels have only their addresses
        self.journal = Journal(driver.memory, 5 + len(self.chosen) + 2 * observation.size)
        if driver.memory.names("torch"):
            self.journal.mark()
        numbers = [
            name for name, value in getattr(driver.own, "__dict__", {}).items() if isinstance(value, int | float)
        ]
        self.epsilon = next((name for name in numbers if is_spelt(name, EPSILON)), "")

        is_listed = (
            driver.form == spaces.RAW
            and 0 < task.states <= _MOST_LISTED
            and isinstance(driver.state_of(0), int | tuple)
        )
        self._states = list(map(driver.state_of, range(task.states))) if is_listed else None
        self._has_keys = is_listed or driver.form == spaces.NUMBER
        self._is_plain = self._has_keys and driver.interface.is_plain and driver.numbers_actions
        self._path: list[str] = []
        self._keys, self._blank = self._states, np.zeros(len(task.actions))
        if len(table_names) == 1 and driver.shape:
            self._find_table(table_names[0], driver.shape)

    def _find_table(self, name: str, shape: tables.Shape) -> None:
        """Its entries go on the tape only if they are quick to read, and a new one's value is not random."""
        try:
            table = operator.attrgetter(name)(self._driver.own)
        except AttributeError:
            return
        if (default := tables.default_of(table)) is None or default.shape not in ((), (shape.actions,)):
            return
        self._blank[:] = default
        if isinstance(table, np.ndarray | list) and shape.read(table) is not None:
            if shape.states == 1 and np.ndim(table) == 1:
                self._path, self._keys = name.split("."), [slice(None)]
            elif isinstance(table, list) or table.shape == (shape.states, shape.actions):
                self._path, self._keys = name.split("."), None
            elif shape.states <= _MOST_LISTED:
                by_state = (
                    list(np.ndindex(shape.sizes)) if table.ndim > 2 else [np.s_[:, s] for s in range(shape.states)]
                )
                self._path, self._keys = name.split("."), list[Any](by_state)
        elif isinstance(table, dict) and self._has_keys:
            self._path = name.split(".")

    @contextlib.contextmanager
    def connected(self, action: Any, env_draws: bool) -> Iterator[None]:
        """A journal is replayed without the env, so its draws from the global generators must not move the agent's."""
        self._forced, self._is_apart = action, env_draws and bool(self.journal)
        self._driver.memory.claim()
        with contextlib.nullcontext() if self._is_apart else self._driver.running():
            yield

    def learner(self, visits: Array, watch_from: int) -> OwnLearner:
        self._held, interface = [], self._driver.interface
        methods = self._methods()
        calls = [self._begin, self._act, self._learn_after_direct_calls if methods.act else self._learn, self._overflow]
        on_begin, on_act, on_learn, on_overflow = (callback(self._hold(self._apart(call))) for call in calls)
        return OwnLearner(
            on_begin,
            on_act,
            on_learn,
            on_overflow,
            methods,
            bool(interface.at_start or interface.at_end),
            self._table(),
            self._row,
            not interface.wants("next_action"),
            self._address(self.epsilon or None),
            visits,
            watch_from,
        )

    def _hold(self, value: Any) -> Any:
        self._held.append(value)
        return value

    def _address(self, value: object) -> int:
        return 0 if value is None else id(self._hold(value))

    def _methods(self) -> Methods:
        driver, interface, arguments = self._driver, self._driver.interface, np.zeros(len(TRANSITION), np.int64)
        if not self._is_plain or self.journal or self._forced is not None:
            return Methods(0, 0, 0, 0, 0, arguments[:0], arguments)
        learn = interface.each_step[0]
        methods = (
            driver.bound(interface.act),
            getattr(driver.own, learn.method),
            lambda returned: driver.read(returned)[0],
        )
        act, teach, read, states = map(self._address, (*methods, self._states))
        order = np.array(list(map(TRANSITION.index, learn.roles.values())))
        return Methods(act, teach, read, states, len(self._task.actions), order, arguments)

    def _table(self) -> OwnTable:
        own, known, array = self._driver.own, 0, np.zeros((0, 0))
        with contextlib.suppress(AttributeError):
            table = operator.attrgetter(".".join(self._path))(own)
            is_plain = type(table) is np.ndarray and table.dtype == float and table.flags.carray
            if is_plain and table.shape == (self._task.states, len(self._row)):
                known, array = self._address(table), table
        path = np.array(list(map(self._address, self._path)), np.int64)
        return OwnTable(id(own), path, self._address(self._keys), id(dict), self._blank, known, array)

    # The calls

    def _apart(self, call: Callable[[int], float]) -> Callable[[int], float]:
        return partial(self._alone, call) if self._is_apart else call

    def _alone(self, call: Callable[[int], float], argument: int) -> float:
        with self._driver.running():
            return call(argument)

    def _begin(self, _: int) -> float:
        self._driver.begin(self._driver.state_in(self._observation))
        return 0

    def _act(self, _: int) -> float:
        action = self._driver.act()
        if self._forced is not None:
            action, self._driver.loop.action = self._forced, self._driver.as_given(self._forced)
        if self.journal:
            self._acted_in[...] = self._observation
        if type(action) is int:
            return action
        self.chosen[:] = action
        return 0

    def _learn_after_direct_calls(self, is_watched: int) -> float:
        loop = self._driver.loop
        loop.state, loop.action = self._driver.state_of(int(self._now.state)), int(self._now.action)
        return self._learn(is_watched)

    def _learn(self, is_watched: int) -> float:
        driver, (reward, terminated, truncated) = self._driver, self._outcome()
        if is_watched:
            with self._watch():
                driver.learn(reward, driver.state_in(self._observation), terminated > 0, truncated > 0)
        else:
            driver.learn(reward, driver.state_in(self._observation), terminated > 0, truncated > 0)
        if self.journal:
            self._note(reward, terminated, truncated)
        return 0

    def _overflow(self, _: int) -> float:
        s, a = int(self._now.state), int(self._now.action)
        raise Error(f"{self._driver.interface.name} made Q({s},{a}) {self._row[a]}. The step was undone.")

    # The journal. A step is: whether it began an episode, whether the user chose, the reward, terminated, truncated,
    # the user's action, and the observations before and after.

    def _note(self, reward: float, terminated: float, truncated: float) -> None:
        facts = self._now["t"] == 1, self._forced is not None, reward, terminated, truncated
        forced = np.zeros_like(self.chosen) if self._forced is None else np.ravel(self._forced)
        step = np.concatenate([facts, forced, self._acted_in.ravel(), self._observation.ravel()], dtype=float)
        self.journal.note(step, int(self._now["step"]), bool(terminated or truncated))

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
