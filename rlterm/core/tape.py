"""The tape: what each step writes down as it runs. Explanations, curves and breakpoints read nothing else.

A step writes one transition, and then any number of updates. `recording` is the side that Python reads.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import as_vector, compiled
from rlterm.core.conditions import first_true

TRANSITION = {
    "step": "steps taken, this one included",
    "episode": "the episode's number, from 1",
    "t": "the step's number within its episode, from 1",
    "state": "the state acted in",
    "action": "the action taken",
    "choice": "how it was chosen: 0 greedy, 1 exploring, 2 by the user, 3 among ties, 4 drawn from a policy",
    "epsilon": "the chance of exploring",
    "reward": "the reward received",
    "next_state": "the state reached",
    "next_action": "the action already chosen for that state, as by Sarsa, or -1",
    "next_choice": "how that was chosen",
    "terminated": "1 if the episode reached its end",
    "truncated": "1 if the episode ran out of time",
    "episode_return": "the episode's rewards so far",
    "updates": "how many updates the step made",
    "earlier_updates": "how many the tape had kept before those",
}
UPDATE = {
    "updated_state": "the state whose value was updated",
    "updated_action": "the action whose value was updated, or -1 for a state's value",
    "before": "the updated value, before",
    "after": "the updated value, after",
    "alpha": "the step size",
    "td_error": "the target minus the estimate",
    "rewards": "the discounted rewards in the target",
    "gamma": "the discount on the bootstrap",
    "bootstrap": "the estimate of what follows",
    "bootstrap_state": "the state that it is for",
    "factor": "what else multiplies the error: a trace, an importance ratio or a gradient",
    "table": "which of the agent's tables was updated, from 0",
    "planned": "1 if the update came from a model, and not from the step itself",
}
GREEDY, EXPLORING, BY_USER, TIED, GIVEN = range(5)
CHOICES = ("greedy", "exploring", "your move", "a tie", "by the policy")
NO_ACTION = -1

CURVES = ("return", "length", "epsilon", "error")
RETURN, LENGTH, EPSILON, ERROR = range(len(CURVES))

ROWS = 1024  # steps that the tape holds
BINS = 1024  # points of a curve
EPISODES = 2**21  # whose returns and lengths it holds
_TRANSITION_WIDTH, _UPDATE_WIDTH = len(TRANSITION), len(UPDATE)

# Numbers under their column names.
Step: TypeAlias = Any
Update: TypeAlias = Any


@compiled
class Tape(NamedTuple):
    """A step calls `begin`, writes `now` and `extra`, calls `record` for each update, and calls `commit`."""

    now: Step
    extra: Array  # the agent's own columns
    variables: Array  # of a vector observation
    vector_action: Array
    cells: Array  # the memory behind those four, and room for one update while breakpoints are tested
    rows: Array  # the latest steps, as a ring
    updates: Array  # the latest updates, as a ring with a spare row at its end
    update_cells: Array  # the memory behind them
    most_updates: int  # that are kept of one step
    clock: Any
    curves: Array  # [bin, curve] holds a sum and a count; a bin spans 2**shift steps
    returns: Array  # of the latest episodes, as a ring
    lengths: Array
    program: Array  # the breakpoints
    stack: Array
    stop: Any  # the breakpoint that was hit or -1, whether the agent asked to stop, and the episode to stop after

    def begin(self) -> None:
        now, clock = self.now, self.clock
        if now.terminated or now.truncated or clock.rows == 0:
            now.episode += 1
            now.t = now.episode_return = now.terminated = now.truncated = 0
            now.next_action = NO_ACTION
        now.t += 1
        now.step, now.updates, now.earlier_updates = clock.steps + clock.stride, 0, clock.updates
        while clock.steps >> clock.shift >= BINS:
            self.widen_bins()

    def note_observation(self, observation: Array) -> None:
        self.now.state = observation.flat[0]
        for i in range(len(self.variables)):
            self.variables[i] = observation.flat[i]

    def note_action(self, action: Any) -> None:
        self.now.action = as_vector(action)[0]
        for i in range(len(self.vector_action)):
            self.vector_action[i] = as_vector(action)[i]

    def record(
        self, s: int, a: int, before: float, after: float, α: float, δ: float, r: float, γ: float, bootstrap: float
    ) -> Update:
        """An update by the error δ toward r + γ·bootstrap. In a kernel, the caller may fill in the other columns."""
        self.plot(ERROR, abs(δ))
        return self.note_update(s, a, before, after, α, δ, r, γ, bootstrap)

    def note_update(
        self, s: int, a: int, before: float, after: float, α: float, δ: float, r: float, γ: float, bootstrap: float
    ) -> Update:
        """The same, for an update that does not count toward the curve of errors."""
        now, place = self.now, len(self.updates) - 1
        if now.updates < self.most_updates:
            place = self.clock.updates & (len(self.updates) - 2)
            self.clock.updates += 1
        now.updates += 1
        update = self.updates[np.uint64(place)]
        update.updated_state, update.updated_action, update.before, update.after = s, a, before, after
        update.alpha, update.td_error, update.rewards, update.gamma, update.bootstrap = α, δ, r, γ, bootstrap
        update.bootstrap_state, update.factor, update.table, update.planned = now.next_state, 1, 0, 0
        return update

    def commit(self) -> bool:
        """Keep the step. True means that the run must stop here."""
        now, clock, stop = self.now, self.clock, self.stop
        now.episode_return += now.reward
        if now.terminated or now.truncated:
            self.end_episode(now.episode_return, now.t)
        row = self.rows[np.uint64(clock.rows & (ROWS - 1))]
        for i in range(_TRANSITION_WIDTH):  # a constant length compiles to straight code
            row[i] = self.cells[i]
        for i in range(_TRANSITION_WIDTH, len(row)):
            row[i] = self.cells[i]
        clock.rows += 1
        clock.steps += clock.stride
        if len(self.program):
            stop.breakpoint = self.test_breakpoints()
        return bool(stop.breakpoint >= 0 or stop.asked or clock.episodes >= stop.episodes)

    def test_breakpoints(self) -> int:
        """The first that holds for the step with any one of its updates, or with zeros if it made none."""
        first, last, tested = int(self.now.earlier_updates), self.clock.updates, self.cells[self.rows.shape[1] :]
        for k in range(first, max(last, first + 1)):
            update = self.update_cells[k & (len(self.updates) - 2)]
            for i in range(_UPDATE_WIDTH):
                tested[i] = update[i] if k < last else 0.0
            hit = first_true(self.program, self.cells, self.stack)
            if hit >= 0:
                return hit
        return -1

    def skip(self, count: int) -> int:
        """Of the next steps, each of one update and no reward in one episode, pass over those that nobody could see.

        Returns how many: the rings would forget them within `count`, and no breakpoint is there to read them.
        """
        unseen = 0 if len(self.program) else max(count - ROWS, 0)
        if unseen:
            self.begin()
            self.now.t += unseen - 1
            self.clock.rows += unseen
            self.clock.updates += unseen
            self.clock.steps += unseen * self.clock.stride
        return unseen

    def halt(self) -> None:
        """Make this step's `commit` stop the run."""
        self.stop.asked = 1

    def end_episode(self, total: float, length: float) -> None:
        """`commit` does this for the copy of the env that the tape follows. Call it for any other copy."""
        place = self.clock.logged & (EPISODES - 1)
        self.returns[place], self.lengths[place] = total, length
        self.clock.episodes += 1
        self.clock.logged += 1
        self.plot(RETURN, total)
        self.plot(LENGTH, length)

    def plot(self, curve: int, value: float) -> None:
        place = min(self.clock.steps >> self.clock.shift, BINS - 1)
        sums = self.curves[np.uint64(place), np.uint64(curve)]  # unsigned indices spare the test for negative ones
        sums[0] += value
        sums[1] += 1

    def widen_bins(self) -> None:
        """Merge neighbouring bins, so that curves take the same memory however long the run."""
        curves = self.curves
        for i in range(BINS):
            for curve in range(curves.shape[1]):
                for j in range(2):
                    merged = curves[2 * i, curve, j] + curves[2 * i + 1, curve, j] if 2 * i < BINS else 0.0
                    curves[i, curve, j] = merged
        self.clock.shift += 1
