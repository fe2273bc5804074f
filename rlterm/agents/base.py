"""What every agent is: a loop that writes to a tape, and a state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np

from rlterm.agents.policy import Policy
from rlterm.core import tape
from rlterm.core.arrays import Array, State, fill, nested, part
from rlterm.core.figures import Bars, Explanation, Figure, Series
from rlterm.core.settings import Settings, Tunable
from rlterm.core.words import number
from rlterm.envs.task import Task

# A panel takes the words after `show NAME`. Its docstring is its help.
Panels: TypeAlias = dict[str, Callable[..., Figure]]

NO_ACTION = -1


class Agent(Tunable, ABC):
    """An algorithm at work on a task.

    The central law: `state()` after N steps is the same, bit for bit, however the steps were sliced,
    whatever was viewed or evaluated in between, and across `restore`. So schedules read the step count
    alone, and every random draw comes from a generator in the state.
    """

    settings_class: ClassVar[type[Settings]]
    unit = "step"  # what `steps` counts
    lap = "episode"  # what `episodes` counts
    lap_length = 0  # in steps, if it is always the same
    settles = False  # whether training ends by converging, long before the budget
    acts = True  # whether it moves in a world, so that `act` can move for it
    dashboard: Sequence[str] = ("values",)  # its panels for the main screen; small screens take the first

    # Live views for the user to read and edit, where the agent has them.
    q: Any = None
    v: Any = None
    net: Any = None
    visits: Any = None

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        self.task, self.settings, self.seed = task, settings, seed
        self.start_tape()

    def start_tape(
        self, operands: Sequence[str] = (), series: Sequence[str] = (), stride: int = 1, gauge_every: int = 256
    ) -> None:
        """Name the agent's own columns (`tape.extra`) and curves. `stride` is the steps in one round."""
        self.operands, self.series, self.stride = tuple(operands), (*tape.SERIES, *series), stride
        self.tape = tape.blank_tape(len(operands), len(self.series), stride)
        self._gauge_every = gauge_every

    @classmethod
    def misfit(cls, task: Task) -> str:
        """Why this algorithm cannot run on the task, as the end of a sentence about it, or nothing."""
        return ""

    @classmethod
    def adjusted(cls, task: Task) -> Task:
        """The task as this algorithm runs it."""
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        """The settings that suit this task, where they differ from the class's."""
        return {}

    # Learning

    @property
    def steps(self) -> int:
        return int(self.tape.clock.steps)

    def advance(self, steps: int, action: int = NO_ACTION) -> None:
        """The only way to learn. Stops early at a breakpoint, or once `halted`."""
        goal, self.tape.stop[:] = self.steps + steps, (-1, 0)
        while self.steps < goal and self.tape.stop[0] < 0 and not self.halted():
            # Gauges are read 32 times while the run doubles in length, always at the same steps.
            interval = max(self._gauge_every, 1 << max(0, self.steps.bit_length() - 6))
            due = (self.steps // interval + 1) * interval
            self.run(min(goal, due) - self.steps, action)
            if self.steps >= due or self.halted():
                place = min((self.steps - 1) >> self.tape.clock.shift, tape.BINS - 1)
                for name, value in self.gauges().items():
                    self.tape.curves[place, self.series.index(name)] += value, 1

    @abstractmethod
    def run(self, steps: int, action: int) -> None:
        """Take `steps`, rounded up to whole rounds, and return early when the tape's `commit` says so.

        An `action` other than NO_ACTION replaces the agent's choice. It comes only with a single step.
        """

    def until_move(self) -> int:
        """Steps up to and including the next real move. More than one for an agent that searches first."""
        return 1

    def gauges(self) -> dict[str, float]:
        """Values for those of the agent's curves that are too costly to plot at every step."""
        return {}

    def halted(self) -> str:
        """Why the agent will take no more steps, such as convergence or divergence, or nothing."""
        return ""

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        """Take in new settings. Returns those that changed."""
        old, self.settings = self.settings.values(), self.settings.changed(given, running=True)
        return {name: value for name, value in self.settings.values().items() if value != old[name]}

    def changed(self) -> None:
        """Called after the user has tuned `settings` or edited what is `watched`."""

    def close(self) -> None:
        """Give back any processes."""

    # Saving

    @abstractmethod
    def arrays(self) -> State:
        """The agent's own state. Live arrays are best: snapshots copy only what has changed."""

    def load(self, state: State) -> None:
        """The inverse of `arrays`. The data is untrusted and borrowed: check each index, and copy."""
        fill(self.arrays(), state)

    def state(self) -> State:
        return {**self.arrays(), **nested("tape", tape.tape_state(self.tape))}

    def restore(self, state: State) -> None:
        fill(tape.tape_state(self.tape), part("tape", state))
        tape.check_tape(self.tape, self.stride, len(self.task.actions))
        self.load(state)

    def essentials(self) -> State:
        """`state` without what is bulky and can be gathered again, such as replay. `restore` takes both."""
        return self.state()

    def parameters(self) -> State:
        """What the agent has learned, as live arrays."""
        return {}

    def watched(self) -> State:
        """What the user may edit between steps."""
        return self.parameters()

    def obstacle(self) -> str:
        """Why `state` does not hold all that decides the future, or nothing."""
        return ""

    # Showing

    @abstractmethod
    def policy(self, latest: bool = False) -> Policy:
        """The greedy policy as it is now. An agent that keeps its best weights uses them unless `latest`."""

    @abstractmethod
    def explain(self, row: tape.Row) -> Explanation:
        """Format the operands that a step wrote. It computes nothing anew."""

    @abstractmethod
    def scene(self) -> Figure:
        """The world as it is now, in arrays that later steps will not change."""

    def action_values(self) -> Array | None:
        """What each action is thought to be worth from where the agent stands."""
        return None

    def network(self, latest: bool = False) -> Any:
        """The torch module that `policy` plays."""
        return self.net

    def dead_units(self) -> dict[str, float]:
        """For each layer, the share of its units that no recent input makes active."""
        return {}

    def panels(self) -> Panels:
        return {"values": self.action_bars}

    def action_bars(self) -> Figure:
        """Each action's value in the current state."""
        return self.bars(self.action_values())

    def bars(self, values: Array | None, marked: int | None = None) -> Figure:
        if values is None:
            return Bars([], [], title="action values")
        marked = int(np.argmax(values)) if marked is None else marked
        return Bars(self.task.actions, values, marked, title="Q(s,·)")

    def curve(self, name: str, label: str = "") -> Series:
        sums, counts = self.tape.curves[:, self.series.index(name)].T
        bins = np.flatnonzero(counts)
        steps = np.minimum((bins + 1) << self.tape.clock.shift, self.steps)
        return Series(label or name, steps, sums[bins] / counts[bins], counts[bins])

    def curves(self) -> list[Series]:
        """The curves worth a sparkline, the most telling first."""
        shown = [self.curve("return", self.task.score), self.curve("epsilon"), self.curve("error", "TD error")]
        return shown + [self.curve(name) for name in self.series[len(tape.SERIES) :]]

    def columns(self) -> dict[str, int]:
        """The names that a breakpoint may use, with their places in a row."""
        names = [*tape.COLUMNS, *self.operands]
        places = {name: place for place, name in enumerate(names)}
        if not self.task.states:
            del places["state"], places["next_state"]
        variables = [name for name in self.task.variables if name in places]
        return places | {f"state[{i}]": places[name] for i, name in enumerate(variables)}

    def story(self, step: tape.Step) -> str:
        """The first line of an explanation: what was done, and what came of it."""
        task = self.task
        chose = f"{task.actions.label(int(step.action))} ({tape.CHOICES[int(step.choice)]})"
        told = f"Chose {chose}"
        if task.states:
            told = f"In {task.describe(int(step.state))} chose {chose}, reached {task.describe(int(step.next_state))}"
        ending = ", the end" if step.terminated else ", out of time" if step.truncated else ""
        return f"{told}, reward {number(step.reward)}{ending}"
