"""The episode so far, which Monte Carlo methods learn from once it has ended."""

from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array, State, require_indices
from rlterm.core.compiled import compiled, uncompiled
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

    @uncompiled
    def state(self) -> State:
        return {f"episode.{name}": array for name, array in self._asdict().items()}

    @uncompiled
    def check(self, task: Task, tape: Tape) -> None:
        ended = bool(tape.now.terminated or tape.now.truncated)
        require_indices(np.array(tape.now.t), len(self.actions) + ended, "the episode's length")
        require_indices(self.actions, len(task.actions), "an action of the episode")
        if task.states:
            require_indices(self.observations, task.states, "a state of the episode")


def blank_episode(task: Task, observation: Array) -> Episode:
    observations = np.zeros((task.limit, len(observation)), observation.dtype)
    return Episode(observations, np.zeros(task.limit, np.int64), np.zeros(task.limit))


def episode_misfit(task: Task) -> str:
    too_long = task.limit > MAX_LENGTH
    return f"keeps whole episodes, so env.max_episode_steps may be at most {MAX_LENGTH:,}" if too_long else ""


def still_waiting(story: str, step: Step) -> Explanation | None:
    """The explanation of a step that did not end its episode."""
    if step.terminated or step.truncated:
        return None
    return Explanation(story, notes=[f"No update yet: Monte Carlo waits for the end. This was step {step.t:.0f}."])
