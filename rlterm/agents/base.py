"""What every agent is: a loop that writes to a tape, and a state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from rlterm.agents.parts import Parts
from rlterm.agents.policy import Policy
from rlterm.core.arrays import State
from rlterm.core.figures import Explanation
from rlterm.core.recording import Layout, Recording, Row
from rlterm.core.settings import Settings, Tunable
from rlterm.core.tape import Tape
from rlterm.envs.task import Task


class Agent(Tunable, ABC):
    """An algorithm at work on a task.

    The central law: `state()` after N steps is the same, bit for bit, however the steps were sliced,
    whatever was viewed or evaluated in between, and across `restore`. So schedules read the step count
    alone, and every random draw comes from a generator in the state.
    """

    settings_class: ClassVar[type[Settings]]
    takes_vector_actions: ClassVar[bool] = False
    by_hand = False  # whether the user is stepping it, and will read each update
    layout = Layout()  # one that depends on the task or the settings is set before `__init__` is called

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        self.task, self.settings, self.seed = task, settings, seed
        self.recording = Recording(self.layout, 0 if task.states else len(task.variables), task.actions.size)

    @property
    def tape(self) -> Tape:
        return self.recording.tape

    @property
    def steps(self) -> int:
        return int(self.recording.tape.clock.steps)

    @classmethod
    def accept(cls, task: Task) -> Task:
        """The task as this algorithm runs it. Raises `UnsuitableError` if it cannot."""
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """The settings that suit this task, where they differ from the class's."""
        return {}

    @abstractmethod
    def advance(self, steps: int, action: Any = None) -> None:
        """The only way to learn. Takes `steps`, rounded up to whole rounds, or fewer if the tape's `commit` says so.

        An `action` replaces the agent's choice. It comes only with a single step.
        """

    def halted(self) -> str:
        """Why the agent will take no more steps, such as convergence or divergence, or nothing."""
        return ""

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        """Take in new settings, and return those that changed. With none, the user has edited the parameters."""
        old, self.settings = self.settings.values(), self.settings.changed(given, self.steps)
        return {name: value for name, value in self.settings.values().items() if value != old[name]}

    @abstractmethod
    def state(self) -> State:
        """All that decides the future, beside the tape. Live arrays are best: snapshots copy only what has changed."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Called once the tape is restored. The data is untrusted and borrowed: check each index, and copy."""

    @abstractmethod
    def policy(self, latest: bool = False) -> Policy:
        """The greedy policy as it is now. An agent that keeps its best weights uses them unless `latest`."""

    @abstractmethod
    def explain(self, row: Row) -> Explanation:
        """Format what a step wrote. It computes nothing anew."""

    @abstractmethod
    def parts(self) -> Parts:
        """What the agent has."""

    def close(self) -> None:
        """Give back any processes."""
