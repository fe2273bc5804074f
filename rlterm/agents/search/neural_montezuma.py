"""`neural-pomcp` on Montezuma's Revenge, where a search would meet no reward unless the network knew the way.

So the first steps are explorations of Go-Explore, the next teach the network what those found, and the rest search.
"""

from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.search import go_explore, lessons
from rlterm.agents.search.consoles import Consoles
from rlterm.agents.search.expedition import Expedition
from rlterm.agents.search.explorer import Method
from rlterm.agents.search.intuition import Advisor
from rlterm.agents.search.neural_pomcp import NeuralPOMCP, NeuralSettings
from rlterm.core.arrays import Array, State, fill, nested, part
from rlterm.core.errors import Error
from rlterm.core.figures import Explanation, Figure, Picture, Sheet
from rlterm.core.random import Random
from rlterm.core.recording import Row
from rlterm.core.words import number
from rlterm.envs import montezuma
from rlterm.envs.atari import Atari
from rlterm.envs.emulator import Emulator

_METHOD, _GREED = Method(moves=100, repeat=0.9, from_ram=True, columns=20, rows=16, shades=0), 1.0
_BOREDOM = 0.005  # taken off a value for each recent visit, so that a false peak of the network's is soon left


class Landing(NamedTuple):
    """A guide that lets a jump or a fall finish before it asks the network, which cannot see enemies."""

    advisor: Advisor
    gamma: float

    def expand(self, belief: Consoles, priors: Array, moves_left: int) -> float:
        value = self.advisor.consult(belief.dynamics, summary := belief.imagined, priors)
        total, moves = 0.0, 0
        while moves < moves_left and montezuma.airborne(summary):
            _, reward, ended = belief.simulate(0)
            total, moves, summary = total + self.gamma**moves * reward, moves + 1, belief.imagined
            if ended:
                return total
        if moves:
            value = self.advisor.consult(belief.dynamics, summary, priors.copy())
        return total + self.gamma**moves * value - _BOREDOM * belief.familiarity(summary)


class NeuralMontezuma(NeuralPOMCP):
    dashboard = ("tree", "belief", "values")
    own_operands = ("loss", *go_explore.OPERANDS)
    task: Atari

    def __init__(self, task: Atari, settings: NeuralSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        buttons = tuple(task.rules.buttons[action] for action in montezuma.USEFUL)
        self.expedition = Expedition(task.rules._replace(buttons=buttons), seed)
        self._tried = [np.zeros((0, lessons.COLUMNS), np.uint8)]
        self._prepared = settings.explorations + settings.lessons  # the step at which it is

    def new_world(self) -> Emulator:
        return Emulator(self.task.rules, self.seed)

    def new_belief(self, rng: Random) -> Consoles:
        return Consoles(self.task.rules, self.settings.particles, rng)

    def inputs(self) -> int:
        return montezuma.FEATURES

    def guide(self) -> Landing:
        return Landing(super().guide(), self.settings.gamma)

    def seen(self) -> Any:
        return self.world.observation

    def until_move(self) -> int:
        return max(0, int(self._prepared) - self.steps) + super().until_move()

    def progress(self) -> float:
        return float((self.steps - self.settings.explorations) / max(self.settings.lessons, 1))

    def advance(self, steps: int, action: Any = None) -> None:
        goal, tape = self.steps + steps, self.tape
        if action is not None and self.steps < self._prepared:
            raise Error(f"the game begins after step {self._prepared:,}, once the network is prepared. Train first.")
        while self.steps < min(goal, self._prepared):
            told = self._explore() if self.steps < self.settings.explorations else [self.study()]
            tape.begin()
            tape.extra[:] = 0
            tape.extra[self.layout.columns.index("loss") :][: len(told)] = told
            if tape.commit():
                return
        super().advance(goal - self.steps, action)

    def _explore(self) -> list[float]:
        plan, report, new, bettered = self.expedition.explore(_METHOD, _GREED, self.settings.workers)
        self._tried.append(lessons.transitions(report))
        if self.steps + 1 == self.settings.explorations:
            self.expedition.close()
            summaries, values, useful = lessons.lessons(self._rows(), len(montezuma.USEFUL), self.settings.gamma)
            policies = useful @ np.eye(len(self.task.actions))[list(montezuma.USEFUL)]
            self.examples.add(summaries, values, policies)
            self._tried = [self._tried[0][:0].copy()]
        return [0, *go_explore.operands(plan, report, new, bettered), self.expedition.archive.cells.size]

    def _rows(self) -> Array:
        self._tried = [np.concatenate(self._tried)]
        return self._tried[0]

    def close(self) -> None:
        self.expedition.close()

    def state(self) -> State:
        return {**super().state(), "tried": self._rows(), **nested("expedition", self.expedition.state())}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.expedition.restore(part("expedition", state))
        self._tried = [np.zeros((len(state["tried"]), lessons.COLUMNS), np.uint8)]
        fill({"tried": self._tried[0]}, state)

    def explain(self, row: Row) -> Explanation:
        told, lesson = row.step, row.step.step - self.settings.explorations
        if told["simulation"]:
            return super().explain(row)
        if lesson <= 0:
            return go_explore.explanation(told, 0)
        return Explanation(f"Lesson {lesson:,.0f} from Go-Explore's moves: loss {number(told['loss'])}")

    def scene(self) -> Figure:
        exploring = self.steps < self.settings.explorations
        return Picture((self.expedition.screen if exploring else self.world.observation).copy(), aspect=1.0)

    def belief_panel(self) -> Figure:
        """Each particle's chance, place and held action, beside the true ones."""
        belief, where = self.planner.belief, [montezuma.ROOM, montezuma.X, montezuma.Y]
        rows = [["truth", *self.world.ale.getRAM()[where].tolist(), self.task.actions[self.world.now.held]]]
        for each in belief.particles:
            rows.append([f"{each.weight:.1%}", *belief.ram(each)[where].tolist(), self.task.actions[each.held]])
        return Sheet(["", "room", "x", "y", "held"], rows, title="belief")
