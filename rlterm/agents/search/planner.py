"""A belief and a tree, which see actions and observations and nothing else of the world."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlterm.agents.policy import Policy
from rlterm.agents.search import mcts
from rlterm.agents.search.tree import ROOT, TreePolicy, blank_tree
from rlterm.core.arrays import Array, State, fill, nested, part
from rlterm.core.compiled import interpreted
from rlterm.core.recording import Layout, Recording
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


class Planner:
    def __init__(self, belief: Any, actions: int) -> None:
        self.belief, self.tree = belief, blank_tree(1, actions)
        self.spent = np.ones(1, bool)  # the tree behind a move stays on view until the next search starts

    @property
    def simulations(self) -> int:
        """Those run toward the coming move."""
        return 0 if self.spent[0] else int(self.tree.visits[ROOT])

    def search(self, count: int, moving: bool, policy: TreePolicy, evaluator: Any, tape: Tape) -> bool:
        if self.spent[0]:
            self.tree.size[0], self.spent[0] = 0, False
        if (size := int(self.tree.size[0])) + count >= len(self.tree.visits):
            self.tree = self.tree.holding(self.tree.state(), size + count + 1)
        search = mcts.search if isinstance(self.belief, tuple) else interpreted(mcts.search)
        return search(count, moving, self.tree, policy, self.belief, evaluator, tape)

    def begin(self) -> None:
        """An episode starts."""
        self.spent[0] = True
        self.belief.begin()

    def observe(self, action: int, observation: Any) -> bool:
        """A real move was made. False means that the belief could not explain it, and was rebuilt."""
        self.spent[0] = True
        return bool(self.belief.update_belief(action, observation))

    def values(self) -> Array | None:
        """Q at the root. An action that was never tried shows as the worst of those that were."""
        if not self.tree.size[0] or not (tried := self.tree.tries[ROOT] > 0).any():
            return None
        return np.asarray(np.where(tried, self.tree.q[ROOT], self.tree.q[ROOT][tried].min()))

    def state(self) -> State:
        return {"spent": self.spent, **nested("belief", self.belief.state()), **nested("tree", self.tree.state())}

    def restore(self, state: State) -> None:
        fill({"spent": self.spent}, state)
        self.belief.restore(part("belief", state))
        self.tree = self.tree.holding(part("tree", state))


class SearchPolicy(Policy):
    """Keeps a belief of its own, and searches before each move."""

    _action: int | None

    def __init__(
        self, task: Task, belief: Any, simulations: int, policy: TreePolicy, evaluator: Callable[[], Any]
    ) -> None:
        super().__init__(task)
        self.label = f"searching {simulations:,} simulations a move"
        self.planner, self._tape = Planner(belief, len(task.actions)), Recording(Layout(mcts.COLUMNS)).tape
        self._simulations, self._policy, self._evaluator = simulations, policy, evaluator
        self.reset()

    def decide(self, observation: Any) -> int:
        if self._action is None:
            self.planner.begin()
        else:
            self.planner.observe(self._action, self.task.index(observation) if self.task.states else observation)
        self.planner.search(self._simulations, False, self._policy, self._evaluator(), self._tape)
        self.values, self._action = self.planner.values(), self.planner.tree.best_action()
        return self._action

    def reset(self) -> None:
        self._action = None

    def overruled(self, action: int) -> None:
        self._action = action
