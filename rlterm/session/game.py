"""A game in the real Gymnasium env, played by the policy or by the user. The run learns nothing from it."""

import dataclasses
from collections import deque
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.core.figures import Figure, Plot, Series
from rlterm.core.usercode import blamed
from rlterm.core.words import number, plural
from rlterm.panels import marks
from rlterm.panels.actions import bars

_PLOTTED = 200  # steps


class Game:
    def __init__(self, agent: Agent, seed: int | None = None, latest: bool = False) -> None:
        self.agent, self.task, self._latest = agent, agent.task.current(agent.parts().world), latest
        self.env, self.returns = self.task.make(), list[float]()
        self._policy_steps, self._has_q = -1, agent.parts().action_title.startswith("Q")
        self.restart(seed)

    def restart(self, seed: int | None = None) -> None:
        """Begin an episode, with whatever the agent has learned by now."""
        if self._policy_steps != self.agent.steps:
            self.policy, self._policy_steps = self.agent.policy(self._latest), self.agent.steps
        self.policy.reset()
        with blamed(self.task.title):
            self.observation, _ = self.env.reset(seed=seed)
            self.proposal = self.policy.decide(self.observation)
        self._recent = deque[tuple[int, float]](maxlen=_PLOTTED)
        self.t, self.total, self.ending, self.last_move = 0, 0.0, "", ""
        self._path, self._action = deque[int](maxlen=marks.TRAIL), 0

    def move(self, action: Any = None) -> None:
        """Take this action, or the policy's. After an episode's end, start the next instead."""
        if self.ending:
            self.restart()
            return
        finished = action is None and self.policy.finished
        if action is None:
            action = self.proposal
        elif not np.array_equal(action, self.proposal):
            self.policy.overruled(action)
        if self.task.states > 1:
            self._path.append(self.task.index(self.observation))
        self._action = action
        q = self.policy.values if self._has_q else None
        self._recent.append((self.t, self.total if q is None else float(np.fmax.reduce(q))))
        with blamed(self.task.title):
            self.observation, reward, terminated, truncated, _ = self.env.step(self.task.actions.to_env(action))
            self.t, self.total = self.t + 1, self.total + float(reward)
            self.last_move = f"{self.task.actions.label(action)}, reward {number(float(reward))}"
            self.ending = "ended" if terminated or finished else "ran out of time" if truncated else ""
            if self.ending:
                self.returns.append(self.total)
            else:
                self.proposal = self.policy.decide(self.observation)

    def scene(self) -> Figure:
        scene = self.task.scene(self.task.encode(self.observation), self.env)
        if self.task.states > 1:
            scene = marks.with_move(scene, self.task, self._path, self._action, self.task.index(self.observation))
        return dataclasses.replace(scene, title="world")

    def values(self) -> Figure | None:
        """The agent's values on the map, with this game's state marked."""
        tables = self.agent.parts().tables
        if not tables or not (grid := self.task.grid(state := self.task.index(self.observation))):
            return None
        table, title = (tables().v, "V(s)") if tables().q is None else (tables().q, "Q(s,a)")
        return None if table is None else marks.field(self.task, grid, table, marked=grid.place(state), title=title)

    def curve(self) -> Figure:
        """The best action's value at the latest steps, or for a policy with no such values, the return."""
        steps, values = np.array(self._recent).reshape(-1, 2).T
        title = "best action's value" if self._has_q and self.policy.values is not None else "return so far"
        return Plot([Series(title, steps, values, 1 + 0 * values)], unit="step", title=title)

    def bars(self) -> Figure:
        return bars(self.agent, self.policy.values, self.proposal)

    def summary(self) -> str:
        if self.ending:
            return f"The episode {self.ending} after {plural(self.t, 'step')}, with return {number(self.total)}."
        return f"Step {self.t:,}{self.last_move and ': '}{self.last_move}; return {number(self.total)}"
