"""Monte Carlo tree search over histories (Silver and Veness, 2010), for any belief and any guide.

A belief has `draw_particle(scenario)`, and `simulate(action)`, which moves that particle and returns an
observation, a reward and whether the episode ended. A guide has `expand(belief, priors, moves_left)`, which
fills in a new node's priors and returns its estimated value.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from rlterm.core.arrays import Array, State, fill, require_indices
from rlterm.core.compiled import compiled, kernel, uncompiled
from rlterm.core.errors import require
from rlterm.core.tape import Tape

ROOT = 0  # as a child, it stands for none
MAX_DEPTH = 1000

# What a simulation writes of its choice at the root, and of its course.
OPERANDS = ("simulation", "tried", "tries", "prior", "c", "bonus", "rival", "rival_score", "depth", "simulated_return")
SIMULATION, TRIED, TRIES, PRIOR, C, BONUS, RIVAL, RIVAL_SCORE, DEPTH, SIMULATED_RETURN = range(len(OPERANDS))

_NODE_FIELDS = ("visits", "observation", "sibling", "tries", "q", "priors", "child")


class Rule(NamedTuple):
    gamma: float
    c: float
    depth: int
    patience: int  # times that the guide values a node before the search goes below it
    guided: bool  # whether priors weigh the bonus (PUCT), or only say which actions to try (UCB1)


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

    def urge(self, node: int, rule: Rule) -> float:
        """The part of the exploration bonus that a node's actions share."""
        return float(rule.c * np.sqrt(self.visits[node] + 1 if rule.guided else np.log(max(self.visits[node], 1))))

    def bonus_of(self, node: int, action: int, urge: float, rule: Rule) -> float:
        tries = self.tries[node, action]
        if rule.guided:
            return float(urge * self.priors[node, action] / (1 + tries))
        return float(urge / np.sqrt(tries) if tries else 1e300)

    def most_promising(self, node: int, rule: Rule, besides: int) -> tuple[int, float]:
        """The action with the highest Q plus bonus, and that score."""
        urge, chosen, highest = self.urge(node, rule), max(besides, 0), -np.inf
        for a in range(self.q.shape[1]):
            if self.priors[node, a] > 0 and a != besides:
                score = self.q[node, a] + self.bonus_of(node, a, urge, rule)
                if score > highest:
                    chosen, highest = a, score
        return chosen, highest

    def back_up_path(self, depth: int, value: float, gamma: float) -> float:
        """Average the discounted return into each action on the path. Returns that from the root."""
        for i in range(depth - 1, -1, -1):
            node, action = self.path[i, 0], self.path[i, 1]
            value = self.rewards[i] + gamma * value
            self.visits[node] += 1
            self.tries[node, action] += 1
            self.q[node, action] += (value - self.q[node, action]) / self.tries[node, action]
        return value

    @uncompiled
    def verdict(self) -> int:
        """The root's most tried action; among equals, the best."""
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


@kernel
def search(count: int, moving: bool, tree: Tree, rule: Rule, belief: Any, guide: Any, tape: Tape) -> bool:
    """Run simulations, each of which adds at most one node. It is compiled, or run as it stands on an emulator.

    If a real move is to follow, the last step is left open on the tape, and the result is True.
    """
    now, extra = tape.now, tape.extra
    while count > 0:
        node, action, observation, depth, value = ROOT, 0, 0, 0, 0.0
        ended, known = False, tree.size[0] > 0
        # The nth try of each action meets the same particle and the same luck, so that they compare fairly.
        first = tree.most_promising(ROOT, rule, -1)[0] if known else 0
        belief.draw_particle(int(tree.tries[ROOT, first]) if known else 0)

        # Walk down while the history is well known.
        while known and not ended and depth < rule.depth and (depth == 0 or tree.visits[node] >= rule.patience):
            action = tree.most_promising(node, rule, -1)[0] if depth else first
            observation, reward, ended = belief.simulate(action)
            tree.path[depth, 0], tree.path[depth, 1], tree.rewards[depth] = node, action, reward
            child = tree.find_child(node, action, observation)
            node, depth, known = child or node, depth + 1, child != ROOT

        # Add the history reached if it is new, and ask the guide what it is worth.
        if not ended:
            leaf = node if known else tree.add_node(node, action, observation)
            value = guide.expand(belief, tree.priors[leaf], rule.depth - depth)
            if rule.guided and not known:  # an untried action is taken to be as good as its node
                tree.q[leaf, :] = value
            tree.visits[leaf] += leaf != ROOT
        if depth == 0:  # that was the root itself
            continue

        tape.begin()
        extra[:] = 0
        extra[RIVAL], rival_score = tree.most_promising(ROOT, rule, first)
        extra[RIVAL_SCORE] = rival_score if abs(rival_score) < 1e300 else 0.0
        if tree.tries[ROOT, first] or rule.guided:
            extra[BONUS] = tree.bonus_of(ROOT, first, tree.urge(ROOT, rule), rule)
        extra[PRIOR], extra[C], extra[DEPTH], before = tree.priors[ROOT, first], rule.c, depth, tree.q[ROOT, first]

        extra[SIMULATED_RETURN] = tree.back_up_path(depth, value, rule.gamma)

        extra[SIMULATION], extra[TRIED], extra[TRIES] = tree.visits[ROOT], first, tree.tries[ROOT, first]
        now.action, now.choice, now.reward, gain = first, 0, 0, extra[SIMULATED_RETURN]
        tape.note_update(
            0,
            first,
            float(before),
            tree.q[ROOT, first],
            1 / extra[TRIES],
            gain - before,
            gain,
            rule.gamma,
            float(value),
        )
        count -= 1
        if count == 0 and moving:
            return True
        if tape.commit():
            break
    return False
