"""The episode so far, which Monte Carlo methods learn from once it has ended."""

from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.interaction import Interacting
from rlterm.core.arrays import Array, State, fill, nested, part, require_indices
from rlterm.core.compiled import compiled
from rlterm.core.figures import Explanation
from rlterm.core.tape import Step, Tape
from rlterm.envs.task import Task

MAX_LENGTH = 1_000_000


@compiled
class Episode(NamedTuple):
    observations: Array
    actions: Array
    rewards: Array

    def see(self, observation: Array, tape: Tape) -> None:
        for i in range(len(observation)):
            self.observations[int(tape.now.t) - 1, i] = observation[i]

    def note(self, tape: Tape) -> int:
        """Keep this step's action and reward. Returns the episode's length if it is over, else 0."""
        now = tape.now
        t = int(now.t)
        self.actions[t - 1], self.rewards[t - 1] = int(now.action), now.reward
        if t == len(self.actions):  # whatever a saved world claims, there is no room for more
            now.truncated = 1
        now.td_error = now.before = now.after = 0.0
        return t if now.terminated or now.truncated else 0


class Episodic(Interacting):
    """Adds the episode to an agent's state."""

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        super().__init__(task, settings, seed)
        observations = np.zeros((task.limit, len(self.world.observation)), self.world.observation.dtype)
        self.episode = Episode(observations, np.zeros(task.limit, np.int64), np.zeros(task.limit))

    @classmethod
    def misfit(cls, task: Task) -> str:
        if task.limit > MAX_LENGTH:
            return f"keeps whole episodes, so env.max_episode_steps may be at most {MAX_LENGTH:,}"
        return super().misfit(task)

    def arrays(self) -> State:
        return super().arrays() | nested("episode", self.episode._asdict())

    def load(self, state: State) -> None:
        super().load(state)
        fill(self.episode._asdict(), part("episode", state))
        task, now = self.task, self.tape.now
        require_indices(np.array(now.t), task.limit + bool(now.terminated or now.truncated), "the episode's length")
        require_indices(self.episode.actions, len(task.actions), "an action of the episode")
        if task.states:
            require_indices(self.episode.observations, task.states, "a state of the episode")


def still_waiting(story: str, step: Step) -> Explanation | None:
    """The explanation of a step that did not end its episode."""
    if step.terminated or step.truncated:
        return None
    return Explanation(story, notes=[f"No update yet: Monte Carlo waits for the end. This was step {step.t:.0f}."])
