"""Saving an agent that keeps tensors with their graphs, as REINFORCE keeps its log-probabilities.

A graph cannot be written down, but it can be made again: from the last state that had none, and all that the agent
was given since.
"""

from collections.abc import Callable

import numpy as np

from rlterm.core.arrays import Array, State, nested, part
from rlterm.core.errors import require
from rlterm.core.freeze import Memory

_SPAN = 200  # steps, after which the next episode's end is tried as a new start
_TRIAL = 4  # steps in which an agent must show a graph for its journal to go on


class Journal:
    """A list of stretches, each a state and the steps after it. An edit begins a new one."""

    def __init__(self, memory: Memory, width: int) -> None:
        self._memory, self._width = memory, width
        self._stretches: list[tuple[State, list[Array]]] = []
        self._has_seen_graphs = False

    def __bool__(self) -> bool:
        return bool(self._stretches)

    def mark(self) -> None:
        """Go on from the present state."""
        state = self._memory.state(lenient=object)
        self._stretches = [*self._stretches * self._memory.has_graphs, (state, [])]

    def note(self, step: Array, number: int, is_end: bool) -> None:
        steps = self._stretches[-1][1]
        steps.append(step)
        if not self._has_seen_graphs:
            self._memory.glance()
            self._has_seen_graphs = self._memory.has_graphs
            if number >= _TRIAL and not self._has_seen_graphs:
                self._stretches = []
        elif is_end and len(steps) >= _SPAN:
            state = self._memory.state(lenient=object)
            if not self._memory.has_graphs:
                self._stretches = [(state, [])]

    def state(self) -> State:
        saved = {"has_seen_graphs": np.array([self._has_seen_graphs])} if self else {}
        for i, (state, steps) in enumerate(self._stretches):
            saved |= nested(str(i), {"steps": np.array(steps).reshape(-1, self._width), **state})
        return saved

    def restore(self, saved: State) -> None:
        self._stretches, self._has_seen_graphs = [], bool(saved and saved["has_seen_graphs"][0])
        while stretch := {name: array.copy() for name, array in part(str(len(self._stretches)), saved).items()}:
            steps = stretch.pop("steps")
            require(steps.shape[1:] == (self._width,), "the agent's journal")
            self._stretches.append((stretch, list(steps)))

    def replay(self, repeat: Callable[[list[Array]], None]) -> None:
        for state, steps in self._stretches:
            self._memory.restore(state, keep_graphs=True)
            repeat(steps)
