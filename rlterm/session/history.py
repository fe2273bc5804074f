"""Going back: restore the nearest snapshot and replay, which the central law makes exact."""

import contextlib
import copy
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlterm.agents.base import Agent
from rlterm.core.arrays import State
from rlterm.core.compiled import clock
from rlterm.core.errors import Error
from rlterm.session import stepping
from rlterm.session.blocks import Blocks, Kept

MAX_BYTES = 192 * 2**20  # beyond one copy of the state
_KEPT, _REACH = 24, 1000  # snapshots go when there are this many, and the rest still reach this many rounds back
_LARGE = 64  # blocks, past which an array is mended in place rather than built anew
_REPLAY_SECONDS = 0.02
_BY_HAND_SECONDS = 0.25  # someone who steps by hand is likely to go back, and does not feel a snapshot
_COST_RATIO = 80  # seconds of learning for each second spent on snapshots
_QUICK_SNAPSHOT = 0.005  # seconds; these are cheap enough to keep `back` instant whatever the ratio

Change = tuple[int, dict[str, Any]]  # the step at which settings were tuned, and their new values


class Snapshot(NamedTuple):
    steps: int
    settings: Any
    changes: tuple[Change, ...]
    arrays: dict[str, Kept]


class History:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.changes: tuple[Change, ...] = ()
        self._snapshots: list[Snapshot] = []
        self._blocks = Blocks()
        self._actions: dict[int, Any] = {}  # those that the user chose, by the step count before them
        self._cost = 0.0
        self._learned = self._spacing = 0.0  # seconds of learning since the last snapshot, and between two

    @property
    def earliest(self) -> int:
        return self._snapshots[0].steps if self._snapshots else self.agent.steps

    def copy_for(self, agent: Agent) -> "History":
        twin = copy.copy(self)
        twin.agent, twin._blocks = agent, self._blocks.copy()
        twin._snapshots, twin._actions = self._snapshots.copy(), self._actions.copy()
        return twin

    def advance(self, steps: int, action: Any = None, by_hand: bool = False, episodes: int | None = None) -> None:
        """Learn, in a way that can be undone. An exception leaves the run at its last whole step."""
        agent, before = self.agent, self.agent.steps
        try:
            if self._learned >= (min(self._spacing, _BY_HAND_SECONDS) if by_hand else self._spacing):
                self.remember()
            start, agent.by_hand = clock(), by_hand
            stepping.advance(agent, steps, action, episodes)
        except BaseException:
            self._note_action(before, action)
            if self._snapshots and not agent.parts().inexact():
                self.rewind(agent.steps)
            raise
        self._note_action(before, action)
        self._learned += clock() - start

    def _note_action(self, step: int, action: Any) -> None:
        if action is not None and self.agent.steps > step:
            self._actions[step] = action

    def remember(self) -> None:
        """Take a snapshot now. Replay knows nothing of edits or tuning, so each must be followed by one."""
        start, snapshots = clock(), self._snapshots
        if self.agent.parts().inexact():  # no replay can pass through this step
            self._forget()
            return
        snapshots.append(self._snapshot())
        if len(snapshots) > 1 and snapshots[-2].steps == self.agent.steps:
            self._release(snapshots.pop(-2))
        allowed = MAX_BYTES + self._blocks.size_of(snapshots[-1].arrays.values())
        far = self.agent.steps - _REACH * self.agent.layout.stride
        while snapshots[1:] and (self._blocks.size > allowed or (snapshots[_KEPT:] and snapshots[1].steps <= far)):
            self._release(snapshots.pop(0))
        self._actions = {step: action for step, action in self._actions.items() if step >= self.earliest}
        cost, last_cost = clock() - start, self._cost
        self._learned, self._cost, cost = 0, cost, min(cost, last_cost)  # one slow snapshot may be bad luck
        quick = cost < _QUICK_SNAPSHOT
        self._spacing = max(_REPLAY_SECONDS, min(_COST_RATIO * cost, 6 * _REPLAY_SECONDS if quick else math.inf))

    def _forget(self) -> None:
        while self._snapshots:
            self._release(self._snapshots.pop())
        self._learned, self._spacing = 0, _BY_HAND_SECONDS

    def rewind(self, steps: int) -> None:
        """Return to an earlier step, and forget what came after."""
        while self._snapshots[-1].steps > steps:
            self._release(self._snapshots.pop())
        self._actions = {step: action for step, action in self._actions.items() if step < steps}
        self._restore(self._snapshots[-1])
        # A snapshot a little before the goal makes the next steps back quick.
        if (near := steps - 64 * self.agent.layout.stride) > self.agent.steps:
            self._replay(near)
            self.remember()
        self._replay(steps)

    def revisit(self, first: int, last: int) -> Iterator[None]:
        """Put the agent at each round from `first` up to `last` in turn, then back where it was."""
        present = self._snapshot()
        try:
            marks = {snapshot.steps: snapshot for snapshot in [*self._snapshots, present]}
            self._restore(marks[max(step for step in marks if step <= first)])
            self._replay(first)
            while self.agent.steps < last:
                yield
                self._replay(self.agent.steps + 1)
                if self.agent.steps in marks:
                    self._restore(marks[self.agent.steps])
            yield
        finally:
            self._restore(present)
            self._release(present)

    def _replay(self, goal: int) -> None:
        agent = self.agent
        with self._without_breakpoints():
            for step in sorted(step for step in self._actions if agent.steps <= step < goal):
                stepping.advance(agent, step - agent.steps)
                stepping.advance(agent, 1, self._actions[step])
            stepping.advance(agent, goal - agent.steps)

    @contextlib.contextmanager
    def _without_breakpoints(self) -> Iterator[None]:
        program = self.agent.tape.program
        self.agent.recording.set_program(program[:0])
        try:
            yield
        finally:
            self.agent.recording.set_program(program)

    def _snapshot(self) -> Snapshot:
        arrays = {name: self._blocks.keep(array) for name, array in stepping.state_of(self.agent).items()}
        return Snapshot(self.agent.steps, self.agent.settings, self.changes, arrays)

    def _release(self, snapshot: Snapshot) -> None:
        for kept in snapshot.arrays.values():
            self._blocks.release(kept)

    def _restore(self, snapshot: Snapshot) -> None:
        large = [name for name, kept in snapshot.arrays.items() if len(kept.keys) > _LARGE]
        live: State = {}
        with contextlib.suppress(Error):  # an agent whose helper has died has no state to mend
            live = self.agent.state() if large else live
        state = {
            name: self._blocks.rebuild(kept, live.get(name) if name in large else None)
            for name, kept in snapshot.arrays.items()
        }
        self.agent.settings, self.changes = snapshot.settings, snapshot.changes
        stepping.restore(self.agent, state)
        if reason := self.agent.parts().restarted:
            self._forget()
            raise Error(f"this run could not be replayed: {reason}. It stands at step {self.agent.steps:,}.")
