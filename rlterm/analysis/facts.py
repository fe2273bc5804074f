"""What the doctor knows of a run."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.core.arrays import Array
from rlterm.core.schedule import schedule
from rlterm.core.words import number
from rlterm.envs import exact, truth
from rlterm.panels.actions import greedy_return

EARLY = 0.1  # of the default budget
_PLAYED_STEPS = 5000


class RunFacts:
    def __init__(self, agent: Agent, new: str) -> None:
        """`new` is the command that starts this run again."""
        self.agent, self.parts, self.new = agent, agent.parts(), new
        self.task, self.roles = agent.task.current(self.parts.world), self.parts.roles
        self.usual_settings = agent.settings_class().changed(agent.defaults(agent.task))
        self.settings, self.usual = agent.settings.values(), self.usual_settings.values()
        self.gamma = 1.0 if (gamma := self.setting("discount")) is None else float(gamma)
        self.rows: Any = agent.recording.steps()
        self.model = self.task.model if self.task.states <= truth.MAX_STATES else None
        self.moves = agent.layout.unit == "step"  # and not a backup or a simulation
        self.progress = agent.steps / min(self.settings["budget"], self.usual["budget"])

    def setting(self, role: str) -> Any:
        """The value of the setting that plays this role, if one does."""
        return self.settings.get(self.roles.get(role, ""))

    @property
    def is_early(self) -> bool:
        if self.parts.settles:
            return not self.agent.halted() and self.progress < 1
        name = self.roles.get("exploration")
        exploring = name is not None and self.agent.steps < schedule(self.agent.settings, name).span
        return bool(self.progress < EARLY or (exploring and self.progress < 0.5))

    def score(self, chances: Array) -> float:
        assert self.model is not None
        return exact.return_within(self.model, self.task.limit, chances) or 0.0

    @cached_property
    def best(self) -> float:
        return truth.best_possible(self.task) or 0.0

    @property
    def goal(self) -> float | None:
        """The score of a run that has done its job, if that is known."""
        return truth.best_possible(self.task) if self.model is not None else self.task.spec.reward_threshold

    @staticmethod
    def short_of(goal: float, score: float) -> bool:
        """Where steps cost, a detour of a third is allowed: an on-policy method takes one to stay safe."""
        return goal - score > (0.1 * goal if goal > 0 else -goal / 3)

    @cached_property
    def exact_score(self) -> float | None:
        if self.model is None or (chances := self.agent.policy(latest=True).chances()) is None:
            return None
        return self.score(chances)

    @cached_property
    def policy_score(self) -> float | None:
        """Exact, or from some greedy play, or else that of the latest training episodes."""
        if (score := self.exact_score) is not None or (score := greedy_return(self.agent, _PLAYED_STEPS)) is not None:
            return score
        returns = self.agent.recording.curve("return")
        return returns.recent() if returns.steps.size else None

    @property
    def predicts(self) -> bool:
        return bool(self.parts.tables and self.parts.tables().predicted is not None)

    @property
    def prediction_errors(self) -> tuple[float, float] | None:
        """For a prediction method, the distance of its values from the true ones, and of those from 0."""
        tables = self.parts.tables and self.parts.tables()
        if not tables or tables.predicted is None or tables.v is None:
            return None
        if (true := truth.true_values(self.task, self.gamma, tables.predicted)) is None:
            return None
        return truth.distance(self.task, tables.v, true), truth.distance(self.task, 0 * tables.v, true)

    @cached_property
    def shortfall(self) -> str:
        """Evidence that the policy is poor, or nothing if it is good or still improving."""
        if (score := self.exact_score) is not None and self.goal is not None:
            told = f"The policy scores {number(score)} of a possible {number(self.best)}."
            return told if self.short_of(self.best, score) else ""
        returns = self.agent.recording.curve("return").values
        if len(returns) < 9:
            return ""
        early, _, late = np.array_split(returns, 3)
        noise = math.sqrt(early.var() / len(early) + late.var() / len(late))
        flat = late.mean() - early.mean() <= 2 * noise and not (self.goal is not None and late.mean() >= self.goal)
        return f"The return has gone from {number(early.mean())} to {number(late.mean())}." * bool(flat)
