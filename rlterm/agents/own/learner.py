"""A user's agent as the compiled interaction loop sees it.

The plainest agents are called straight from the loop. Any other, and any step that needs more, goes through `bridge`.
"""

from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.interaction import interact
from rlterm.agents.own import cpython
from rlterm.core.arrays import Array
from rlterm.core.callback import Callback
from rlterm.core.compiled import compiled
from rlterm.core.tape import BY_USER, CURVES, EPSILON, EXPLORING, GIVEN, GREEDY, TIED, Tape

CHANGE = len(CURVES)  # the curve of how far each step moved its entry

interact_in_python = cpython.holding_the_gil(interact)


@compiled
class OwnTable(NamedTuple):
    """The user's Q-table, as rows of any kind or as (state, action) pairs. Fields that are no arrays are addresses."""

    own: int
    path: Array  # the names of the attributes that lead to it
    keys: int  # a list of each state's subscript, or 0 if that is its number
    dict_type: int
    blank: Array  # the values of a state that it does not hold yet
    known: int  # the table, while that is still `array`
    array: Array

    def read(self, S: int, first: int, stop: int, out: Array, must_exist: bool) -> None:
        """Some of a state's values, or NaN where they cannot be read."""
        table = cpython.retained(self.own)
        for name in self.path:
            owner, table = table, cpython.attribute(table, name)
            cpython.release(owner)
        if table == self.known or table == 0:
            for a in range(first, stop):
                out[a] = self.array[S, a] if table else np.nan
        else:
            key = cpython.list_item(self.keys, S) if self.keys else cpython.new_int(S)
            row = cpython.item(table, key, self.dict_type)
            for a in range(first, stop):
                out[a] = self.entry(table, key, row, a, must_exist)
            cpython.release(row)
            cpython.release(key)
        cpython.release(table)

    def entry(self, table: int, key: int, row: int, a: int, must_exist: bool) -> float:
        action = cpython.new_int(a)
        subscript = cpython.retained(action) if row else cpython.pair(key, action)
        is_lazy = not must_exist and (row != 0 or cpython.is_dict(table, self.dict_type))
        value = cpython.item(row if row else table, subscript, self.dict_type)
        cpython.release(action)
        cpython.release(subscript)
        return cpython.take_float(value, self.blank[a] if is_lazy else np.nan)


@compiled
class Methods(NamedTuple):
    """The user's `act` and `learn`, by address."""

    act: int
    learn: int
    read_action: int  # for anything but a whole number in range
    states: int  # a list of each state as the agent is given it, or 0 if that is its number
    actions: int  # how many there are
    order: Array  # each of `learn`'s parameters, as its place in `calls.TRANSITION`
    arguments: Array

    def state(self, S: int) -> int:
        return cpython.list_item(self.states, S) if self.states else cpython.new_int(S)

    def call_act(self, S: int) -> int:
        self.arguments[0] = self.state(S)
        returned = cpython.call(self.act, self.arguments, 1)
        A = cpython.as_index(returned)
        if not 0 <= A < self.actions:
            self.arguments[0] = returned
            returned = cpython.call(self.read_action, self.arguments, 1)
            A = cpython.as_index(returned)
        cpython.release(returned)
        return A

    def call_learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, truncated: bool) -> None:
        for i, role in enumerate(self.order):
            if role == 0 or role == 3:
                self.arguments[i] = self.state(S_next if role else S)
            elif role < 3:
                self.arguments[i] = cpython.new_int(A) if role == 1 else cpython.new_float(R)
            else:
                self.arguments[i] = cpython.new_bool(int((terminated and role != 5) or (truncated and role != 4)))
        cpython.release(cpython.call(self.learn, self.arguments, len(self.order)))


@compiled
class OwnLearner(NamedTuple):
    on_begin: Callback
    on_act: Callback
    on_learn: Callback  # told whether to look for all that changes
    on_overflow: Callback
    methods: Methods  # whose addresses are 0 if they cannot be called straight
    has_hooks: bool  # for the start or the end of an episode
    table: OwnTable
    row: Array
    tells_choice: bool  # an action that was planned was chosen on an earlier table
    epsilon: int  # the address of the attribute's name, or 0
    visits: Array
    watch_from: int  # the step from which all that changes is looked for

    def choose(self, S: int, tape: Tape) -> int:
        now = tape.now
        now.choice = GIVEN
        if now.t == 1 and (self.has_hooks or not self.methods.act):
            self.on_begin.call(0)
        if self.epsilon:
            ε = cpython.take_float(cpython.attribute(self.table.own, self.epsilon), np.nan)
            now.epsilon = ε if ε == ε else 0.0
            tape.plot(EPSILON, now.epsilon)
        return self.methods.call_act(S) if self.methods.act else int(self.on_act.call(0))

    def learn(self, S: int, A: int, R: float, S_next: int, terminated: bool, tape: Tape) -> None:
        now, row, has_table = tape.now, self.row, len(self.table.path) > 0
        if len(self.visits):
            self.visits[S, A] += 1
        if has_table:
            self.table.read(S, 0, len(row), row, False)
        before = row[A] if has_table else np.nan
        choice = self.choice(before) if self.tells_choice and now.choice != BY_USER else now.choice

        is_end = now.terminated != 0 or now.truncated != 0
        may_be_last = now.step >= self.watch_from or len(tape.program) > 0
        may_be_last = may_be_last or (is_end and tape.clock.episodes + 1 >= tape.stop.episodes)
        if self.methods.learn and not may_be_last and not (is_end and self.has_hooks):
            self.methods.call_learn(S, A, R, S_next, terminated, now.truncated != 0)
        else:
            self.on_learn.call(int(may_be_last))

        if before == before:
            self.table.read(S, A, A + 1, row, False)
            if row[A] != before and not np.isfinite(row[A]):
                self.on_overflow.call(0)
            if row[A] == before:  # which is also how a dict with keys of some other kind reads
                self.table.read(S, A, A + 1, row, True)
        if before == before and row[A] == row[A]:
            now.choice = choice
            tape.note_update(S, A, before, row[A], 0.0, 0.0, 0.0, 0.0, 0.0)
            tape.plot(CHANGE, 0.0 if row[A] == before or not np.isfinite(before) else abs(row[A] - before))

    def choice(self, value: float) -> int:
        ties = 0
        for other in self.row:
            if other > value:
                return EXPLORING
            ties += other == value
        return TIED if ties > 1 else GREEDY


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
