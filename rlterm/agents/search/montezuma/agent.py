"""On Montezuma's Revenge a search would meet no reward unless the network knew the way.

So the first steps are explorations of Go-Explore, the next train the network on what those found, and the rest search.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.parts import Parts
from rlterm.agents.policy import Policy
from rlterm.agents.search import base
from rlterm.agents.search.go_explore import loop
from rlterm.agents.search.go_explore.explorer import ExplorerSpec
from rlterm.agents.search.montezuma import targets
from rlterm.agents.search.montezuma.belief import EmulatorBelief
from rlterm.agents.search.neural_pomcp import UNSUITABLE, NeuralPOMCP, NeuralSettings
from rlterm.agents.search.planner import SearchPolicy
from rlterm.agents.search.policy_value import NetworkEvaluator
from rlterm.core.arrays import Array, State, fill, nested, part
from rlterm.core.errors import Error, UnsuitableError
from rlterm.core.figures import Explanation, Figure
from rlterm.core.random import Random
from rlterm.core.recording import Row
from rlterm.core.schedule import Schedule
from rlterm.core.words import number
from rlterm.envs import montezuma
from rlterm.envs.atari import Atari
from rlterm.envs.atari.emulator import Emulator
from rlterm.envs.task import Task

_EXPLORER, _GREED = ExplorerSpec(moves=100, repeat=0.9, from_ram=True, columns=20, rows=16, shades=0), 1.0
_REVISIT_PENALTY = 0.005  # taken off a value for each recent visit, so that a false peak of the network's is soon left
STALL_LIMIT = 400  # moves with no points. Past the rooms that it knows, it could wander unharmed for 27,000


class QuiescentEvaluator(NamedTuple):
    """Lets a jump or a fall finish before it asks the network, which cannot see enemies."""

    network: NetworkEvaluator
    gamma: float

    def evaluate_leaf(self, belief: EmulatorBelief, priors: Array, moves_left: int) -> float:
        value = self.network.evaluate_summary(belief.dynamics, summary := belief.drawn_summary, priors)
        total, moves = 0.0, 0
        while moves < moves_left and montezuma.airborne(summary):
            _, reward, ended = belief.simulate(0)
            total, moves, summary = total + self.gamma**moves * reward, moves + 1, belief.drawn_summary
            if ended:
                return total
        if moves:
            value = self.network.evaluate_summary(belief.dynamics, summary, priors.copy())
        return total + self.gamma**moves * value - _REVISIT_PENALTY * belief.recent_visits(summary)


class StallLimitedPolicy(SearchPolicy):
    """Ends its episode once it has stopped scoring."""

    def reset(self) -> None:
        super().reset()
        self._score, self._stalled, self.finished = b"", 0, False

    def decide(self, observation: Any) -> int:
        action, belief = super().decide(observation), self.planner.belief
        score = montezuma.score_digits(belief.ram(belief.particles[0]))
        self._score, self._stalled = score, self._stalled + 1 if score == self._score else 0
        self.finished = self._stalled >= STALL_LIMIT
        return action


class MontezumaPOMCP(NeuralPOMCP):
    layout = NeuralPOMCP.layout._replace(columns=(*base.COLUMNS, "loss", *loop.COLUMNS))
    task: Atari

    def __init__(self, task: Atari, settings: NeuralSettings, seed: int) -> None:
        super().__init__(task, settings, seed, Emulator(task.emulation, seed), montezuma.FEATURES)
        self.phase = loop.ExplorationPhase(task.emulation.with_actions(montezuma.USEFUL), seed)
        self._tried = [np.zeros((0, targets.COLUMNS), np.uint8)]
        self._prepared = settings.explorations + settings.lessons  # the step at which it is

    @classmethod
    def accept(cls, task: Task) -> Task:
        if not (isinstance(task, Atari) and task.game == montezuma.GAME):
            raise UnsuitableError(UNSUITABLE)
        if task.flicker or task.noops:
            raise UnsuitableError("needs every frame from the first, with no flicker or no-ops")
        task.episodes = 3
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        phases = {"budget": 22_000, "explorations": 16_000, "lessons": 6000}
        search = {"simulations": 16, "particles": 8, "exploration": 0.04, "depth": 20, "gamma": 0.99}
        return {**phases, **search, "width": 192, "batch": 256, "examples": 200_000, "wander": 0}

    def new_belief(self, rng: Random) -> EmulatorBelief:
        return EmulatorBelief(self.task.emulation, self.settings.particles, rng)

    def evaluator(self) -> QuiescentEvaluator:
        return QuiescentEvaluator(self.net.evaluator(), self.settings.gamma)

    def schedule(self, name: str) -> Schedule:
        """Over the second phase."""
        usual, s = super().schedule(name), self.settings
        return usual._replace(first=max(usual.first, float(s.explorations)), span=float(max(s.lessons, 1)))

    def until_move(self) -> int:
        return max(0, int(self._prepared) - self.steps) + super().until_move()

    def advance(self, steps: int, action: Any = None) -> None:
        goal, tape = self.steps + steps, self.tape
        if action is not None and self.steps < self._prepared:
            raise Error(f"the game begins after step {self._prepared:,}, once the network is prepared. Train first.")
        while self.steps < min(goal, self._prepared):
            told = (0, *self._explore()) if self.steps < self.settings.explorations else (self.learn(),)
            tape.begin()
            tape.extra[:] = 0
            tape.extra[len(base.COLUMNS) :][: len(told)] = told
            if tape.commit():
                return
        super().advance(goal - self.steps, action)

    def _explore(self) -> tuple[float, ...]:
        trajectory, told = self.phase.step(_EXPLORER, _GREED, self.settings.workers)
        self._tried.append(targets.transitions(trajectory))
        if self.steps + 1 == self.settings.explorations:
            self.phase.close()
            summaries, values, useful = targets.targets(self._rows(), len(montezuma.USEFUL), self.settings.gamma)
            self.examples.add(summaries, values, useful @ np.eye(len(self.task.actions))[list(montezuma.USEFUL)])
            self._tried = [self._tried[0][:0].copy()]
        return told

    def _rows(self) -> Array:
        self._tried = [np.concatenate(self._tried)]
        return self._tried[0]

    def state(self) -> State:
        return {**super().state(), "tried": self._rows(), **nested("explored", self.phase.state())}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.phase.restore(part("explored", state))
        self._tried = [np.zeros((len(state["tried"]), targets.COLUMNS), np.uint8)]
        fill({"tried": self._tried[0]}, state)

    def policy(self, latest: bool = False) -> Policy:
        net, gamma = self.net.frozen(), self.settings.gamma
        policy = StallLimitedPolicy(*self.policy_arguments(), lambda: QuiescentEvaluator(net.evaluator(), gamma))
        policy.label += f", until {STALL_LIMIT} moves bring no points"
        return policy

    def explain(self, row: Row) -> Explanation:
        if row.step.simulation:
            return super().explain(row)
        if (update := row.step.step - self.settings.explorations) <= 0:
            return loop.explanation(row.step)
        return Explanation(f"Update {update:,.0f} on Go-Explore's moves: loss {number(row.step.loss)}")

    def parts(self) -> Parts:
        def scene() -> Figure:
            exploring = self.steps < self.settings.explorations
            return self.task.scene(self.phase.screen if exploring else self.world.observation)

        return replace(super().parts(), scene=scene)

    def close(self) -> None:
        self.phase.close()
