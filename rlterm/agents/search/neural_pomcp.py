"""POMCP guided by a network, which learns from the searches that it guides, as in AlphaZero.

The network reads a summary of the history. It gives a new node its priors, and its value in place of a rollout.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rlterm.agents.network_part import Network
from rlterm.agents.parts import Parts
from rlterm.agents.policy import Policy
from rlterm.agents.search.base import SearchAgent, SearchSettings
from rlterm.agents.search.go_explore.archive import AHEAD
from rlterm.agents.search.particles import particles
from rlterm.agents.search.planner import SearchPolicy
from rlterm.agents.search.policy_value import Examples, PolicyValue
from rlterm.agents.search.tree import ROOT
from rlterm.core.arrays import State, fill, nested, part
from rlterm.core.errors import UnsuitableError, require
from rlterm.core.random import Random, generator
from rlterm.core.schedule import Schedule, schedule
from rlterm.core.settings import restart_of, setting
from rlterm.core.tape import EXPLORING
from rlterm.envs.hidden.foggy_lake import FoggyLake
from rlterm.envs.hidden.pomdp import Hidden
from rlterm.envs.hidden.rocksample import RockSample
from rlterm.envs.hidden.tiger import Tiger
from rlterm.envs.task import Task

UNSUITABLE = "needs tiger, rocksample, foggy-lake or montezuma"
_DEFAULTS: dict[type, dict[str, Any]] = {
    Tiger: {"budget": 3_000_000, "exploration": 100},
    RockSample: {
        **{"budget": 20_000_000, "exploration": 20, "update_every": 1},
        # With less of either, it keeps the first route that pays, and never finds what the other rocks are worth.
        **{"even_share": 0.3, "wander": 1, "wander_end": 0.1},
    },
    FoggyLake: {"budget": 10_000_000, "exploration": 0.5},
}


@dataclass(frozen=True)
class NeuralSettings(SearchSettings):
    width: int = setting(128, "units in each of the network's two hidden layers", 1, 4096, fixed=True)
    even_share: float = setting(0.05, "share of the priors that is spread over all actions alike", 0.001, 1, fixed=True)
    lr: float = setting(3e-3, "Adam's step size at the start", 0, 1)
    lr_end: float = setting(1e-4, "step size at the end of the budget", 0, 1, follows="lr")
    lr_from: int = restart_of("lr")
    batch: int = setting(128, "examples in each update", 1, 2**16)
    update_every: int = setting(4, "moves between updates", 1)
    examples: int = setting(20_000, "latest searches kept to learn from", 1, 10**6, fixed=True)
    wander: float = setting(0.7, "chance of a random move at the start of training", 0, 1)
    wander_end: float = setting(0.1, "that chance at the end of the budget", 0, 1, follows="wander")
    wander_from: int = restart_of("wander")
    explorations: int = setting(
        16_000, "on Montezuma, steps of Go-Explore that come first", 1, 10**7, fixed=True, scales=True
    )
    lessons: int = setting(6000, "on Montezuma, updates on what those found", 0, 10**9, fixed=True, scales=True)
    workers: int = setting(0, "on Montezuma, processes that explore, or 0 for one on each core", 0, AHEAD)


class NeuralPOMCP(SearchAgent):
    settings_class = NeuralSettings
    layout = SearchAgent.layout._replace(curves=(*SearchAgent.layout.curves, "loss"))
    puct = True
    task: Any

    def __init__(self, task: Task, settings: NeuralSettings, seed: int, world: Any = None, features: int = 0) -> None:
        super().__init__(task, settings, seed, world)
        actions, scale = len(task.actions), max(map(abs, task.rewards or (1,))) or 1
        features = features or self.task.feature_count
        self.net = PolicyValue(features, settings.width, actions, scale, settings.even_share, seed)
        self.examples = Examples(settings.examples, self.planner.belief.summary, actions)
        self.rng = generator(seed, "wandering")

    @classmethod
    def accept(cls, task: Task) -> Task:
        if not isinstance(task, Hidden):
            raise UnsuitableError(UNSUITABLE)
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        shared = {"simulations": 256, "particles": 1024, "explorations": 1, "lessons": 0}
        return {**shared, "gamma": task.discount, **_DEFAULTS[type(task)]}

    def new_belief(self, rng: Random) -> Any:
        return particles(self.task, self.settings.particles, rng, summarising=True)

    def evaluator(self) -> Any:
        return self.net.evaluator()

    def choose(self) -> tuple[int, int]:
        """Keep the search's findings as an example, learn, and now and then move somewhere it would not."""
        tree, (best, choice) = self.planner.tree, super().choose()
        z, π = tree.q[ROOT, [best]], tree.tries[ROOT] / tree.visits[ROOT]
        self.examples.add(self.planner.belief.summary, z, π)
        if self.examples.added[0] % self.settings.update_every == 0:
            self.learn()
        ε = self.schedule("wander").at(self.steps)
        if self.rng.uniform() < ε and len(allowed := np.flatnonzero(tree.priors[ROOT])):
            return int(allowed[self.rng.below(len(allowed))]), EXPLORING
        return best, choice

    def learn(self) -> float:
        lr = self.schedule("lr").at(self.steps)
        loss = self.net.learn(self.planner.belief.dynamics, self.examples, self.settings.batch, lr)
        if np.isfinite(loss):
            self.tape.plot(self.recording.curve_names.index("loss"), loss)
        if self.halted():
            self.tape.halt()
        return loss

    def schedule(self, name: str) -> Schedule:
        return schedule(self.settings, name)

    def halted(self) -> str:
        return "" if np.isfinite(self.net.network.weights).all() else "the network has diverged; go back and lower lr"

    def state(self) -> State:
        learning = {**nested("net", self.net.state()), **nested("examples", self.examples.state())}
        return {**super().state(), **learning, "rng": self.rng.word}

    def restore(self, state: State) -> None:
        super().restore(state)
        fill({**nested("net", self.net.state()), "rng": self.rng.word}, state)
        self.examples.restore(part("examples", state))
        summaries = self.examples.state()["summaries"]
        require(np.all((summaries >= 0) & (summaries <= self.planner.belief.ceiling)), "an example")

    def policy(self, latest: bool = False) -> Policy:
        return SearchPolicy(*self.policy_arguments(), self.net.frozen().evaluator)

    def parts(self) -> Parts:
        network = self.net.network

        def editable() -> State:
            network.adopt_edits()
            return self.net.weights()

        return replace(
            super().parts(),
            network=Network(live=lambda: network.module, played=lambda latest: network.new_module()),
            parameters=self.net.weights,
            editable=editable,
            roles={"discount": "gamma", "step size": "lr"},
        )
