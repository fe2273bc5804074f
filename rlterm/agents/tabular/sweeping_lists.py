"""What prioritized sweeping keeps beside its model: a queue of pairs, and each state's predecessors."""

from typing import NamedTuple

import numpy as np

from rlterm.agents.tabular.sample_model import LearnedModel
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, uncompiled

NONE = -1


@compiled
class PriorityQueue(NamedTuple):
    tree: Array  # its second half holds each item's priority or 0, and each node before that the larger of two

    def is_empty(self) -> bool:
        return not self.tree[1]

    def push(self, item: int, priority: float) -> None:
        """An item that is there already keeps the higher of its two priorities."""
        node = len(self.tree) // 2 + item
        while node and self.tree[node] < priority:
            self.tree[node], node = priority, node // 2

    def pop(self) -> int:
        tree, node = self.tree, 1
        while node < len(tree) // 2:
            node = 2 * node + (tree[2 * node + 1] > tree[2 * node])
        item, tree[node] = node - len(tree) // 2, 0.0
        while node > 1:
            node //= 2
            tree[node] = max(tree[2 * node], tree[2 * node + 1])
        return item

    @uncompiled
    def is_whole(self, items: int) -> bool:
        half = len(self.tree) // 2
        ordered = np.array_equal(self.tree[1:half], self.tree[2:].reshape(-1, 2).max(axis=1))
        return bool(ordered and self.tree.min() >= 0 and not self.tree[half + items :].any())


@compiled
class Predecessors(NamedTuple):
    """For each state, a linked list of the model's outcomes that lead to it, by their flat places."""

    first: Array
    following: Array

    def link(self, model: LearnedModel, S: int, A: int, outcome: int) -> None:
        """Call this before the model observes the outcome, which may take the place of another."""
        k = model.place_for(S, A, outcome)
        place, old = (S * model.chance.shape[1] + A) * model.chance.shape[2] + k, model.next_state[S, A, k]
        if self.following[place] != place:  # it is in a list
            if old == outcome:
                return
            self.unlink(place, old)
        self.following[place], self.first[outcome] = self.first[outcome], place

    def unlink(self, place: int, state: int) -> None:
        link = self.first[state]
        if link == place:
            self.first[state] = self.following[place]
            return
        while self.following[link] != place:
            link = self.following[link]
        self.following[link] = self.following[place]

    def link_all(self, model: LearnedModel) -> None:
        for place, outcome in enumerate(model.next_state.flat):
            if model.chance.flat[place]:
                self.following[place], self.first[outcome] = self.first[outcome], place


def predecessors_in(model: LearnedModel) -> Predecessors:
    predecessors = Predecessors(np.full(len(model.chance) + 1, NONE), np.arange(model.chance.size))
    predecessors.link_all(model)
    return predecessors
