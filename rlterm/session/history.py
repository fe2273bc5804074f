"""Going back: restore the nearest snapshot and replay, which the central law makes exact."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from rlterm.agents.base import NO_ACTION, Agent
from rlterm.core.arrays import Array, State
from rlterm.core.compiled import clock

MAX_BYTES = 192 * 2**20  # beyond one copy of the state
_KEPT, _REACH = (
    24,
    1000,
)  # snapshots go when there are this many, and the rest still reach this many rounds back
_BLOCK = 2**16
_REPLAY_SECONDS = 0.02
_BY_HAND_SECONDS = 0.25  # someone who steps by hand is likely to go back, and does not feel a snapshot
_COST_RATIO = 40  # seconds of learning for each second spent on snapshots

Change = tuple[int, dict[str, Any]]  # the step at which settings were tuned, and their new values


class Snapshot(NamedTuple):
    steps: int
    settings: Any
    changes: tuple[Change, ...]
    arrays: dict[str, tuple[Any, tuple[int, ...], list[bytes]]]  # type, shape and the keys of its blocks


def _bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def fingerprint(arrays: State) -> list[bytes]:
    return [xxh3_128_digest(_bytes(array).data) for array in arrays.values()]


class History:
    """Snapshots are stored as blocks under their hashes, so a replay buffer that barely changed costs little."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.changes: tuple[Change, ...] = ()
        self._snapshots: list[Snapshot] = []
        self._blocks: dict[bytes, bytes] = {}
        self._uses: dict[bytes, int] = {}
        self._size = 0
        self._actions: dict[int, int] = {}  # those that the user chose, by the step count before them
        self._learned = self._spacing = 0.0  # seconds of learning since the last snapshot, and between two

    @property
    def earliest(self) -> int:
        return self._snapshots[0].steps if self._snapshots else self.agent.steps

    def copy_for(self, agent: Agent) -> "History":
        twin = History(agent)
        vars(twin).update(
            {k: v.copy() if isinstance(v, list | dict) else v for k, v in vars(self).items()}, agent=agent
        )
        return twin

    def advance(self, steps: int, action: int = NO_ACTION, by_hand: bool = False) -> None:
        """Learn, in a way that can be undone. An exception leaves the run at its last whole step."""
        agent = self.agent
        if self._learned >= (min(self._spacing, _BY_HAND_SECONDS) if by_hand else self._spacing):
            self.remember()
        if action != NO_ACTION:
            self._actions[agent.steps] = action
        start = clock()
        try:
            agent.advance(steps, action)
        except BaseException:
            if not agent.obstacle():
                self.rewind(agent.steps)
            raise
        self._learned += clock() - start

    def remember(self) -> None:
        """Take a snapshot now. Replay knows nothing of edits or tuning, so each must be followed by one."""
        start, snapshots = clock(), self._snapshots
        snapshots.append(self._snapshot())
        if len(snapshots) > 1 and snapshots[-2].steps == self.agent.steps:
            self._release(snapshots.pop(-2))
        allowed = MAX_BYTES + _BLOCK * len({key for *_, keys in snapshots[-1].arrays.values() for key in keys})
        far = self.agent.steps - _REACH * self.agent.stride
        while len(snapshots) > 1 and (self._size > allowed or (len(snapshots) > _KEPT and snapshots[1].steps <= far)):
            self._release(snapshots.pop(0))
        self._actions = {step: action for step, action in self._actions.items() if step >= self.earliest}
        self._learned, self._spacing = 0, max(_REPLAY_SECONDS, _COST_RATIO * (clock() - start))

    def rewind(self, steps: int) -> None:
        """Return to an earlier step, and forget what came after."""
        while self._snapshots[-1].steps > steps:
            self._release(self._snapshots.pop())
        self._actions = {step: action for step, action in self._actions.items() if step < steps}
        self._restore(self._snapshots[-1])
        # A snapshot a little before the goal makes the next steps back quick.
        if (near := steps - 64 * self.agent.stride) > self.agent.steps:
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
                agent.advance(step - agent.steps)
                agent.advance(1, self._actions[step])
            agent.advance(goal - agent.steps)

    @contextlib.contextmanager
    def _without_breakpoints(self) -> Iterator[None]:
        tape = self.agent.tape
        self.agent.tape = tape._replace(program=tape.program[:0])
        try:
            yield
        finally:
            self.agent.tape = tape

    def _snapshot(self) -> Snapshot:
        arrays = {}
        for name, array in self.agent.state().items():
            data = _bytes(array).data
            keys = [self._keep(data[start : start + _BLOCK]) for start in range(0, len(data), _BLOCK)]
            arrays[name] = array.dtype, array.shape, keys
        return Snapshot(self.agent.steps, self.agent.settings, self.changes, arrays)

    def _keep(self, block: memoryview) -> bytes:
        key = xxh3_128_digest(block)
        if key not in self._blocks:
            self._blocks[key], self._uses[key] = bytes(block), 0
            self._size += len(block)
        self._uses[key] += 1
        return key

    def _release(self, snapshot: Snapshot) -> None:
        for key in (key for *_, keys in snapshot.arrays.values() for key in keys):
            self._uses[key] -= 1
            if not self._uses[key]:
                self._size -= len(self._blocks.pop(key))
                del self._uses[key]

    def _restore(self, snapshot: Snapshot) -> None:
        state = {
            name: np.frombuffer(b"".join([self._blocks[key] for key in keys]), dtype).reshape(shape)
            for name, (dtype, shape, keys) in snapshot.arrays.items()
        }
        self.agent.settings, self.changes = snapshot.settings, snapshot.changes
        self.agent.restore(state)
