"""An agent that searches before each move. A step is one simulation, and a search's last step also moves."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import Parts
from rlterm.agents.policy import Policy
from rlterm.agents.search import mcts, why
from rlterm.agents.search.planner import Planner, SearchPolicy
from rlterm.agents.search.tree import MAX_DEPTH, ROOT, TreePolicy
from rlterm.core.arrays import State, fill, nested, part, require_indices
from rlterm.core.figures import Explanation
from rlterm.core.random import Random, generator
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import Settings, setting
from rlterm.core.tape import BY_USER, CURVES, GREEDY
from rlterm.envs.task import Task

# The step that moves adds the move's number in its episode, and what the search made of its action.
COLUMNS = (*mcts.COLUMNS, "move", "move_tries", "move_value", "rebuilt")
_DISCOUNTED, _VALUE = len(CURVES), len(CURVES) + 1


@dataclass(frozen=True)
class SearchSettings(Settings):
    simulations: int = setting(4096, "simulations before each move", 1, 2**22)
    particles: int = setting(4096, "states in the belief", 1, 10**7, fixed=True)
    exploration: float = setting(1.0, "c, the weight of the bonus for actions seldom tried", 0, 1e9)
    depth: int = setting(60, "moves that a simulation looks ahead", 1, MAX_DEPTH)
    patience: int = setting(1, "times that a node is valued as a leaf before the search goes below it", 1, 2**22)
    gamma: float = setting(0.95, "discount within the search", 0, 1)


@dataclass(frozen=True)
class Search:
    """The part that the panels draw."""

    planner: Planner
    policy: TreePolicy


class SearchAgent(Agent):
    layout = Layout(COLUMNS, ("discounted return", "value"), unit="simulation")
    puct: bool

    def __init__(self, task: Task, settings: Any, seed: int, world: Any = None) -> None:
        super().__init__(task, settings, seed)
        self.world: Any = world or task.world(seed)
        self._told = self.recording.own()
        self.planner = Planner(self.new_belief(generator(seed, "agent")), len(task.actions))
        self.planner.begin()
        self.tally = np.zeros(2)  # the episode's moves, and its discounted return

    @abstractmethod
    def new_belief(self, rng: Random) -> Any:
        """As `mcts` describes one."""

    @abstractmethod
    def evaluator(self) -> Any:
        """Likewise."""

    def tree_policy(self) -> TreePolicy:
        s = self.settings
        return TreePolicy(s.exploration, self.puct, s.patience, s.depth, s.gamma)

    def until_move(self) -> int:
        return max(1, int(self.settings.simulations) - self.planner.simulations)

    def advance(self, steps: int, action: Any = None) -> None:
        goal, tape = self.steps + steps, self.tape
        while self.steps < goal and not self.recording.stopped:
            due = self.until_move() if action is None else 1
            count = min(due, goal - self.steps)
            if self.task.states:
                tape.now.state = tape.now.next_state = self.world.observation[0]
            if self.planner.search(count, count == due, self.tree_policy(), self.evaluator(), tape):
                self.move(*(self.choose() if action is None else (action, BY_USER)))

    def choose(self) -> tuple[int, int]:
        """The move that a finished search calls for, and how it was chosen."""
        return self.planner.tree.best_action(), GREEDY

    def move(self, action: int, choice: int) -> None:
        """Act in the real world, update the belief, and close the step."""
        tape, now, told, planner = self.tape, self.tape.now, self._told, self.planner
        reward, terminated, truncated = self.world.step(action)
        seen = int(self.world.observation[0]) if self.task.states else self.world.observation
        now.action, now.choice, now.reward, now.next_state = action, choice, reward, seen if self.task.states else 0
        now.terminated, now.truncated = terminated, truncated
        self.tally += 1, self.task.discount ** self.tally[0] * reward
        told.move_tries, told.move_value = planner.tree.tries[ROOT, action], planner.tree.q[ROOT, action]
        told.move, told.rebuilt = self.tally[0], not (terminated or truncated or planner.observe(action, seen))
        tape.plot(_VALUE, told.move_value)
        if terminated or truncated:
            tape.plot(_DISCOUNTED, self.tally[1])
            self.tally[:] = 0
            self.world.reset()
            planner.begin()
        tape.commit()

    def state(self) -> State:
        return {"tally": self.tally, **nested("world", self.world.state()), **nested("planner", self.planner.state())}

    def restore(self, state: State) -> None:
        fill({"tally": self.tally}, state)
        self.world.restore(part("world", state))
        self.planner.restore(part("planner", state))
        steps = self.recording.steps()
        require_indices(np.array([steps["tried"], steps["rival"]]), len(self.task.actions), "a simulated action")
        if self.task.states:
            require_indices(self.world.observation, self.task.states, "the observation")

    def policy(self, latest: bool = False) -> Policy:
        evaluator = self.evaluator()
        return SearchPolicy(*self.policy_arguments(), lambda: evaluator)

    def policy_arguments(self) -> tuple[Task, Any, int, TreePolicy]:
        return self.task, self.new_belief(generator(self.seed, "policy")), self.settings.simulations, self.tree_policy()

    def explain(self, row: Row) -> Explanation:
        return why.explanation(self.task, row, self.puct)

    def parts(self) -> Parts:
        discounted, *others = self.layout.curves
        return Parts(
            scene=lambda: self.task.scene(self.world.observation.copy(), self.world.env),
            world=self.world,
            action_values=self.planner.values,
            others=[Search(self.planner, self.tree_policy())],
            curves=[*[discounted] * (self.task.discount < 1), "return", *others],
            labels={"return": "return"} if self.task.discount < 1 else {},
            until_move=self.until_move(),
            roles={"discount": "gamma"},
        )
