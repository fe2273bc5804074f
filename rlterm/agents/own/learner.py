"""A user's agent as the compiled interaction loop sees it: three calls back into Python."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.callback import Callback
from rlterm.core.compiled import compiled
from rlterm.core.tape import BY_USER, CURVES, EPSILON, EXPLORING, GIVEN, GREEDY, TIED, Tape

CHANGE = len(CURVES)  # the curve of how far each step moved its entry
TERMINATED, TRUNCATED, WATCHED = 1, 2, 4  # what `on_learn` is told, below the next state
FLAGS = 3  # bits
REWARD, BEFORE, BEST, TIES, EXPLORATION = range(5)  # the cells that both sides share; NaN where there is no answer


@compiled
class OwnLearner(NamedTuple):
    on_begin: Callback
    on_act: Callback
    on_learn: Callback  # returns the entry's value after learning
    shared: Array
    pair: Array  # the state and the action
    visits: Array
    watch_from: int  # the step from which all that changes is looked for

    def choose(self, S: int, tape: Tape) -> int:
        if tape.now.t == 1:
            self.on_begin.call(S)
        tape.now.choice = GIVEN
        return int(self.on_act.call(0))

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        self.pair[0], self.pair[1] = S, A
        after, before, now = self.teach(R, S_next, tape), self.shared[BEFORE], tape.now
        if len(self.visits):
            self.visits[S, A] += 1
        if before == before:
            tape.note_update(S, A, before, after, 0.0, 0.0, 0.0, 0.0, 0.0)
            tape.plot(CHANGE, 0.0 if after == before else abs(after - before))
            if now.choice != BY_USER and self.shared[TIES] > 0:
                now.choice = EXPLORING if before < self.shared[BEST] else TIED if self.shared[TIES] > 1 else GREEDY

    def teach(self, R: float, S_next: int, tape: Tape) -> float:
        now, shared = tape.now, self.shared
        is_last_episode = (now.terminated or now.truncated) and tape.clock.episodes + 1 >= tape.stop.episodes
        may_be_last = now.step >= self.watch_from or len(tape.program) > 0 or is_last_episode
        flags = TERMINATED * int(now.terminated) + TRUNCATED * int(now.truncated) + WATCHED * int(may_be_last)
        shared[REWARD], shared[BEFORE], shared[TIES] = R, np.nan, 0
        if shared[EXPLORATION] == shared[EXPLORATION]:
            now.epsilon = shared[EXPLORATION]
            tape.plot(EPSILON, now.epsilon)
        return self.on_learn.call(S_next << FLAGS | flags)


@compiled
class VectorActions(NamedTuple):
    """A world that takes its action from where Python wrote it, since a kernel's `choose` cannot return an array."""

    world: Any
    observation: Array
    chosen: Array
    tape: Tape

    def reset(self) -> None:
        self.world.reset()

    def step(self, action: int) -> Any:
        self.tape.note_action(self.chosen)
        return self.world.step(self.chosen)


def row_reader(
    table: Any, view: Callable[[Array], Array | None], actions: int, blank: list[float]
) -> Callable[..., Any]:
    """A quick way to a state's values, as a list, from a table like this one, the state's number and its key."""

    def from_array(table: Array, s: int, key: Any) -> Any:
        return table[s].tolist()

    def from_list(table: list[Any], s: int, key: Any) -> Any:
        return row if type(row := table[s]) is list else listed(row)

    def from_dict(table: dict[Any, Any], s: int, key: Any) -> Any:
        if (row := table.get(key)) is None:
            return [table.get((key, a), blank[a]) for a in range(actions)]
        return row if type(row) is list else listed(row)

    def listed(row: Any) -> Any:
        return [row.get(a, blank[a]) for a in range(actions)] if isinstance(row, dict) else row.tolist()

    def from_any(table: Any, s: int, key: Any) -> Any:
        return from_dict(table, s, key) if isinstance(table, dict) else from_array(view(table), s, key)  # type: ignore[arg-type]

    if type(table) is np.ndarray and view(table) is table:
        return from_array
    return (
        from_dict
        if isinstance(table, dict)
        else from_list
        if isinstance(table, list) and np.ndim(table) < 3
        else from_any
    )
