"""POMCP guided by a network, which learns from the searches that it guides, as in AlphaZero.

The network reads a summary of the history. It gives a new node its priors, and its value in place of a rollout.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlterm.agents.parts import Network, Parts
from rlterm.agents.search.apprentice import Apprentice, Examples
from rlterm.agents.search.expedition import AHEAD
from rlterm.agents.search.intuition import Advisor
from rlterm.agents.search.particles import particles
from rlterm.agents.search.searching import Searching, SearchSettings
from rlterm.agents.search.tree import ROOT
from rlterm.core.arrays import Array, State, fill, nested, part
from rlterm.core.compiled import kernel
from rlterm.core.errors import UnsuitableError, require
from rlterm.core.random import Random, generator
from rlterm.core.settings import setting
from rlterm.core.tape import EXPLORING
from rlterm.envs import montezuma
from rlterm.envs.atari import Atari
from rlterm.envs.hidden.foggy_lake import FoggyLake
from rlterm.envs.hidden.pomdp import Dynamics, Hidden
from rlterm.envs.hidden.rocksample import RockSample
from rlterm.envs.hidden.tiger import Tiger
from rlterm.envs.task import Task

_DEFAULTS: dict[type, dict[str, Any]] = {
    Tiger: {"budget": 3_000_000, "exploration": 100},
    RockSample: {"budget": 30_000_000, "exploration": 20},
    FoggyLake: {"budget": 10_000_000, "exploration": 0.5},
    Atari: {
        **{"budget": 22_000, "simulations": 16, "particles": 8, "exploration": 0.04, "depth": 20, "gamma": 0.99},
        **{"width": 192, "batch": 256, "examples": 200_000, "wander": 0},
    },
}


@dataclass(frozen=True)
class NeuralSettings(SearchSettings):
    width: int = setting(128, "units in each of the network's two hidden layers", 1, 4096, fixed=True)
    lr: float = setting(3e-3, "Adam's step size at the start", 0, 1)
    lr_end: float = setting(1e-4, "step size at the end of the budget", 0, 1, follows="lr")
    batch: int = setting(128, "examples in each update", 1, 2**16)
    update_every: int = setting(4, "moves between updates", 1)
    examples: int = setting(20_000, "latest searches kept to learn from", 1, 10**6, fixed=True)
    wander: float = setting(0.7, "chance of a random move at the start of training", 0, 1)
    wander_end: float = setting(0.1, "that chance at the end of the budget", 0, 1, follows="wander")
    explorations: int = setting(16_000, "on Montezuma, steps of Go-Explore that come first", 1, 10**7, fixed=True)
    lessons: int = setting(6000, "on Montezuma, updates on what those found", 0, 10**9, fixed=True)
    workers: int = setting(0, "on Montezuma, processes that explore, or 0 for one on each core", 0, AHEAD)


@kernel
def write_batch(dynamics: Dynamics, summaries: Array, out: Array) -> None:
    for i in range(len(summaries)):
        dynamics.write_features(summaries[i], out[i])


class NeuralPOMCP(Searching):
    settings_class = NeuralSettings
    guided = True
    own_series = ("loss",)
    task: Any

    def __new__(cls, task: Task, *_: object) -> "NeuralPOMCP":
        from rlterm.agents.search.neural_montezuma import NeuralMontezuma

        return super().__new__(NeuralMontezuma if isinstance(task, Atari) else cls)

    def __init__(self, task: Task, settings: NeuralSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        summary, actions = self.planner.belief.summary, len(task.actions)
        scale = max(map(abs, task.rewards or (1,))) or 1
        self.apprentice = Apprentice(self.inputs(), settings.width, actions, scale, seed)
        self.examples, self.rng = Examples(settings.examples, summary, actions), generator(seed, "wandering")
        self.net = self.apprentice.network.module

    @classmethod
    def accept(cls, task: Task) -> Task:
        if isinstance(task, Atari) and task.game == montezuma.GAME:
            if task.flicker or task.noops:
                raise UnsuitableError("needs every frame from the first, with no flicker or no-ops")
        elif not isinstance(task, Hidden):
            raise UnsuitableError("needs tiger, rocksample, foggy-lake or montezuma")
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return {"simulations": 256, "particles": 1024, "gamma": task.discount, **_DEFAULTS[type(task)]}

    def new_belief(self, rng: Random) -> Any:
        return particles(self.task, self.settings.particles, rng, noting=True)

    def inputs(self) -> int:
        return int(self.task.features)

    def features(self, summaries: Array) -> Array:
        out = np.zeros((len(summaries), self.inputs()), np.float32)
        write_batch(self.planner.belief.dynamics, summaries, out)
        return out

    def guide(self) -> Any:
        return Advisor(self.apprentice.intuition())

    def progress(self) -> float:
        """Through the schedules, which end at 1."""
        return float(self.steps / self.settings.budget)

    def scheduled(self, start: float, end: float) -> float:
        return start + (end - start) * min(self.progress(), 1)

    def decision(self) -> tuple[int, int]:
        """Keep the search's findings as an example, learn, and now and then move somewhere it would not."""
        tree, (verdict, choice) = self.planner.tree, super().decision()
        shares = tree.tries[ROOT] / tree.visits[ROOT]
        self.examples.add(self.planner.belief.summary, tree.q[ROOT, [verdict]], shares)
        if self.examples.added[0] % self.settings.update_every == 0:
            self.study()
        wander = self.scheduled(self.settings.wander, self.settings.wander_end)
        if self.rng.uniform() < wander and len(allowed := np.flatnonzero(tree.priors[ROOT])):
            return int(allowed[self.rng.below(len(allowed))]), EXPLORING
        return verdict, choice

    def study(self) -> float:
        s = self.settings
        loss = self.apprentice.study(self.examples, self.features, s.batch, self.scheduled(s.lr, s.lr_end))
        if np.isfinite(loss):
            self.tape.plot(self.recording.curve_names.index("loss"), loss)
        else:
            self.tape.halt()
        return loss

    def halted(self) -> str:
        sound = all(np.isfinite(each).all() for each in self.apprentice.weights.values())
        return "" if sound else "the network has diverged; go back and lower lr"

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        self.apprentice.changed()
        return super().tune(given)

    def parts(self) -> Parts:
        network = Network(live=lambda: self.net, played=lambda _: self.net)
        roles = {"discount": "gamma", "step size": "lr"}
        return replace(super().parts(), network=network, parameters=lambda: self.apprentice.weights, roles=roles)

    def state(self) -> State:
        learning = {**nested("net", self.apprentice.state()), **nested("examples", self.examples.state())}
        return {**super().state(), **learning, "rng": self.rng.word}

    def restore(self, state: State) -> None:
        super().restore(state)
        fill({**nested("net", self.apprentice.state()), "rng": self.rng.word}, state)
        self.examples.restore(part("examples", state))
        summaries = self.examples.state()["summaries"]
        require(np.all((summaries >= 0) & (summaries <= self.planner.belief.ceiling)), "an example")
        self.apprentice.changed()
