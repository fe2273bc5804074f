"""The search tree, whose nodes are histories of actions and observations, and the rule that chooses within it."""

from typing import NamedTuple, Self

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.compiled import compiled, uncompiled
from rlterm.core.errors import require

ROOT = 0  # as a child, it stands for none
MAX_DEPTH = 1000
UNTRIED = 1e300  # UCB1's bonus for an action with no tries

_NODE_FIELDS = ("visits", "observation", "sibling", "tries", "q", "priors", "child")


class TreePolicy(NamedTuple):
    c: float
    puct: bool  # whether priors weigh the bonus (PUCT), or only say which actions to try (UCB1)
    patience: int  # times that a node is valued as a leaf before the search goes below it
    depth: int
    gamma: float


@compiled
class Tree(NamedTuple):
    """A node is a history h. An action's children, one for each observation met, form a linked list."""

    visits: Array  # [node]: N(h)
    observation: Array  # [node]: the one that leads to it
    sibling: Array  # [node]
    tries: Array  # [node, action]: N(h, a)
    q: Array  # [node, action]
    priors: Array  # [node, action]: 0 bars the action
    child: Array  # [node, action]: the newest
    size: Array
    path: Array  # the node and the action at each depth of a simulation
    rewards: Array

    def add_node(self, parent: int, action: int, observation: int) -> int:
        node = int(self.size[0])
        self.size[0] += 1
        self.visits[node], self.observation[node], self.sibling[node] = 0, observation, ROOT
        for a in range(self.q.shape[1]):
            self.tries[node, a] = self.child[node, a] = self.q[node, a] = 0
        if node != ROOT:
            self.sibling[node], self.child[parent, action] = self.child[parent, action], node
        return node

    def find_child(self, parent: int, action: int, observation: int) -> int:
        node = self.child[parent, action]
        while node != ROOT and self.observation[node] != observation:
            node = self.sibling[node]
        return int(node)

    def bonus_scale(self, h: int, policy: TreePolicy) -> float:
        """The factor that the exploration bonuses of a node's actions share."""
        return float(policy.c * np.sqrt(self.visits[h] + 1 if policy.puct else np.log(max(self.visits[h], 1))))

    def bonus_of(self, h: int, a: int, scale: float, policy: TreePolicy) -> float:
        if policy.puct:
            return float(scale * self.priors[h, a] / (1 + self.tries[h, a]))
        return float(scale / np.sqrt(self.tries[h, a]) if self.tries[h, a] else UNTRIED)

    def select_action(self, h: int, policy: TreePolicy, besides: int) -> tuple[int, float]:
        """The action with the highest Q plus bonus, and that score."""
        scale, chosen, highest = self.bonus_scale(h, policy), max(besides, 0), -np.inf
        for a in range(self.q.shape[1]):
            if self.priors[h, a] > 0 and a != besides:
                score = self.q[h, a] + self.bonus_of(h, a, scale, policy)
                if score > highest:
                    chosen, highest = a, score
        return chosen, highest

    @uncompiled
    def children(self, h: int, a: int) -> list[int]:
        nodes = [int(self.child[h, a])]
        while nodes[-1] != ROOT:
            nodes.append(int(self.sibling[nodes[-1]]))
        return nodes[:-1]

    @uncompiled
    def best_action(self) -> int:
        """The root's most tried action; among equals, the one with the highest Q."""
        return int(np.lexsort((self.q[ROOT], self.tries[ROOT]))[-1])

    @uncompiled
    def state(self) -> State:
        return {name: getattr(self, name)[: self.size[0]] for name in _NODE_FIELDS}

    @uncompiled
    def holding(self, state: State, room: int = 0) -> Self:
        """A tree with these nodes, which are checked, and room for more."""
        size = len(state["visits"])
        tree = self if size + room <= len(self.visits) else blank_tree(size + room, self.q.shape[1])
        tree.size[0] = size
        fill(tree.state(), state)
        require_indices(state["child"], size, "a node's child")
        require_indices(state["sibling"], np.maximum(np.arange(size), 1), "a node's sibling")
        require((state["tries"] >= 0).all() and (state["tries"].sum(1) <= state["visits"]).all(), "a node's visits")
        return tree  # type: ignore[return-value]


def blank_tree(nodes: int, actions: int) -> Tree:
    return Tree(
        visits=np.zeros(nodes, np.int32),
        observation=np.zeros(nodes, np.int64),
        sibling=np.zeros(nodes, np.int32),
        tries=np.zeros((nodes, actions), np.int32),
        q=np.zeros((nodes, actions)),
        priors=np.zeros((nodes, actions), np.float32),
        child=np.zeros((nodes, actions), np.int32),
        size=np.zeros(1, np.int64),
        path=np.zeros((MAX_DEPTH, 2), np.int64),
        rewards=np.zeros(MAX_DEPTH),
    )
