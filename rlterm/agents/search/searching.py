"""An agent that searches before each move. A step is one simulation, and a search's last step also moves."""

import dataclasses
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import Parts, SearchParts
from rlterm.agents.policy import Policy
from rlterm.agents.search import display, tree
from rlterm.agents.search.planner import Planner, SearchPolicy
from rlterm.agents.search.tree import MAX_DEPTH, ROOT, Rule
from rlterm.core.arrays import State, fill, nested, part, require_indices
from rlterm.core.figures import Explanation, Figure
from rlterm.core.random import Random, generator
from rlterm.core.recording import Layout, Row
from rlterm.core.settings import Settings, setting, whole
from rlterm.core.tape import BY_USER, GREEDY
from rlterm.envs.hidden.pomdp import Hidden, true_state
from rlterm.envs.task import Task

# What the step that moves adds: the move's number in its episode, and what the search made of its action.
MOVE_OPERANDS = ("move", "move_tries", "move_value", "rebuilt")
DISCOUNTED = "discounted return"


@dataclass(frozen=True)
class SearchSettings(Settings):
    simulations: int = setting(4096, "simulations before each move", 1, 2**22)
    particles: int = setting(4096, "states in the belief", 1, 10**7, fixed=True)
    exploration: float = setting(1.0, "c, the weight of the bonus for actions seldom tried", 0, 1e9)
    depth: int = setting(60, "moves that a simulation looks ahead", 1, MAX_DEPTH)
    patience: int = setting(1, "times that a node is valued as a leaf before the search goes below it", 1, 2**22)
    gamma: float = setting(0.95, "discount within the search", 0, 1)


class Searching(Agent):
    dashboard: Sequence[str] = ("belief", "tree", "values")
    guided: bool  # see `Rule`
    own_operands: tuple[str, ...] = ()
    own_series: tuple[str, ...] = ()

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        columns = *tree.OPERANDS, *MOVE_OPERANDS, *self.own_operands
        self.layout = Layout(columns, (DISCOUNTED, "value", *self.own_series), unit="simulation")
        super().__init__(task, settings, seed)
        self.world = self.new_world()
        self.planner = self._planner("agent")
        self.planner.begin(self.seen())
        self.tally = np.zeros(2)  # the episode's moves, and its discounted return

    def new_world(self) -> Any:
        return self.task.world(self.seed)

    @abstractmethod
    def new_belief(self, rng: Random) -> Any:
        """A belief, as `tree` describes one."""

    @abstractmethod
    def guide(self) -> Any:
        """A guide, as `tree` describes one, which later learning leaves as it is."""

    def _planner(self, purpose: str) -> Planner:
        return Planner(self.new_belief(generator(self.seed, purpose)), len(self.task.actions))

    def rule(self) -> Rule:
        s = self.settings
        return Rule(s.gamma, s.exploration, s.depth, s.patience, self.guided)

    def seen(self) -> Any:
        return int(self.world.observation[0])

    def until_move(self) -> int:
        return max(1, int(self.settings.simulations) - self.planner.simulations)

    def advance(self, steps: int, action: Any = None) -> None:
        goal = self.steps + steps
        while self.steps < goal and not self.recording.stopped:
            due = self.until_move() if action is None else 1
            count = min(due, goal - self.steps)
            if self.task.states:
                self.tape.now.state = self.tape.now.next_state = self.seen()
            if self.planner.think(count, count == due, self.rule(), self.guide(), self.tape):
                self.move(*(self.decision() if action is None else (action, BY_USER)))

    def decision(self) -> tuple[int, int]:
        """The move that a finished search calls for, and how it was chosen."""
        return self.planner.tree.verdict(), GREEDY

    def move(self, action: int, choice: int) -> None:
        """Act in the real world, tell the planner what was seen, and close the step."""
        tape, now, planner = self.tape, self.tape.now, self.planner
        reward, terminated, truncated = self.world.step(action)
        now.action, now.choice, now.reward = action, choice, reward
        now.terminated, now.truncated = terminated, truncated
        if self.task.states:
            now.next_state = self.seen()
        self.tally += 1, self.task.discount ** self.tally[0] * reward
        tries, value = planner.tree.tries[ROOT, action], planner.tree.q[ROOT, action]
        rebuilt = not (terminated or truncated or planner.observe(action, self.seen()))
        tape.extra[len(tree.OPERANDS) :][: len(MOVE_OPERANDS)] = self.tally[0], tries, value, rebuilt
        tape.plot(self.recording.curve_names.index("value"), value)
        if terminated or truncated:
            tape.plot(self.recording.curve_names.index(DISCOUNTED), self.tally[1])
            self.tally[:] = 0
            self.world.reset()
            planner.begin(self.seen())
        tape.commit()

    def state(self) -> State:
        return {"tally": self.tally, **nested("world", self.world.state()), **nested("planner", self.planner.state())}

    def restore(self, state: State) -> None:
        fill({"tally": self.tally}, state)
        self.world.restore(part("world", state))
        self.planner.restore(part("planner", state))
        named = np.array([self.recording.steps()[name] for name in ("tried", "rival")])
        require_indices(named, len(self.task.actions), "a simulated action")
        if self.task.states:
            require_indices(self.world.observation, self.task.states, "the observation")

    def policy(self, latest: bool = False) -> Policy:
        planner = self._planner("policy")
        return SearchPolicy(self.task, planner, self.settings.simulations, self.rule(), self.guide())

    def explain(self, row: Row) -> Explanation:
        return display.explanation(self.task, row, self.guided)

    def scene(self) -> Figure:
        return self.task.scene(self.world.observation.copy(), self.world.env)

    def parts(self) -> Parts:
        panels: dict[str, Any] = {"belief": self.belief_panel, "tree": self.tree_panel}
        return Parts(
            scene=self.scene,
            action_values=self.planner.values,
            others=[SearchParts(panels, self.dashboard)],
            curves=(*[DISCOUNTED] * (self.task.discount < 1), "return", "value", *self.own_series),
            labels={"return": "return"},
            until_move=self.until_move(),
            roles={"discount": "gamma"},
        )

    def belief_panel(self) -> Figure:
        """What the particles say, drawn on the world."""
        assert isinstance(self.task, Hidden)
        figure = self.task.belief(self.planner.belief.particles, true_state(self.world.env))
        return dataclasses.replace(figure, title="belief")

    def tree_panel(self, levels: object = 3) -> Figure:
        """The search tree with its visits and values, some moves deep: `show tree 5`."""
        return display.outline(self.task, self.planner, self.rule(), whole("the number of levels", levels, 1, 50))
