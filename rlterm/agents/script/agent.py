"""A script as an agent: what is the same whether it is running or was saved."""

import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.network_part import Network
from rlterm.agents.own import tables
from rlterm.agents.own.changes import Findings
from rlterm.agents.parts import Finding, Parts, Tables
from rlterm.agents.policy import Policy
from rlterm.agents.script.greedy import table_policy
from rlterm.agents.script.learned import Learned
from rlterm.agents.script.recording import LAYOUT, TEST_RETURN, ScriptRecording
from rlterm.agents.script.tasks import ScriptTask
from rlterm.agents.story import story
from rlterm.core.arrays import Array, State, nested
from rlterm.core.errors import NoPolicyError
from rlterm.core.figures import Explanation, Figure, Note
from rlterm.core.freeze import to_bytes
from rlterm.core.recording import Row
from rlterm.core.settings import NO_END, Settings, setting
from rlterm.core.tape import CHOICES, GIVEN, ROWS, Step
from rlterm.core.words import number
from rlterm.envs.task import Task

ABOUT = "script"  # the array that holds all that is not numbers, as JSON
_LISTED = 8  # changed entries


@dataclass(frozen=True)
class ScriptSettings(Settings):
    budget: int = setting(NO_END, "`train` runs the script to its end", 1, NO_END, fixed=True)


class LoopSummary(NamedTuple):
    line: str
    trains: bool
    steps: int
    episodes: int
    width: int  # copies of the env


class Witnessed(NamedTuple):
    """A step before and after which the script's tables and weights were compared."""

    line: str
    findings: Findings = Findings([], [])
    values: Array | None = None  # of the actions, before


class ScriptAgent(Agent):
    settings_class = ScriptSettings
    takes_vector_actions = True
    layout = LAYOUT
    task: ScriptTask
    recording: ScriptRecording
    variables: Mapping[str, Any]
    copy_at_breakpoint = 0
    _reviewed: Array | None = None

    def __init__(self, task: ScriptTask, argv: Sequence[str]) -> None:
        self.task, self.settings, self.seed, self.argv = task, ScriptSettings(), 0, list(argv)
        self.recording, self.learned = ScriptRecording(task), Learned(task)
        self.witnessed: dict[int, Witnessed] = {}
        self.samples: dict[str, list[tuple[int, float]]] = {}  # of each number among the variables, now and then
        self.plotted: list[str] = []

    @property
    def name(self) -> str:
        return Path(self.argv[0]).name

    @property
    def command(self) -> str:
        return shlex.join(["run", *self.argv])

    # What a running script knows for itself, and a saved one has kept

    @property
    def alive(self) -> bool:
        return False

    @abstractmethod
    def loops(self) -> list[LoopSummary]: ...

    @abstractmethod
    def output(self) -> list[str]: ...

    @abstractmethod
    def notices(self) -> list[str]: ...

    @abstractmethod
    def findings(self) -> list[Finding]: ...

    @abstractmethod
    def where(self) -> str:
        """A sentence on where the script stands."""

    @abstractmethod
    def observation(self) -> tuple[Task, Array] | None:
        """The present one, encoded, with the task that can draw it."""

    # What it has

    def values(self) -> Array | None:
        return self.learned.as_values(self.learned.q_name)

    @abstractmethod
    def here(self) -> int: ...

    def _tables(self, task: ScriptTask, reviewed: Array) -> Tables:
        """The script may have moved on to another env or layout since the table was reviewed."""
        values = self.values() if task is self.task else None
        values, here = (reviewed, 0) if values is None else (values, self.here())
        q, v = (values, None) if values.ndim == 2 else (None, values)
        return Tables(here=here, q=q, own_v=v, gamma=self.learned.gamma)

    def action_values(self) -> Array | None:
        values = self.values()
        return np.array(values[self.here()], float) if values is not None and values.ndim == 2 else None

    def network(self) -> Network:
        return Network(live=lambda: self.net, played=lambda latest: self.net)

    @property
    def net(self) -> Any:
        return self.learned.modules.get(self.learned.net_name)

    def scene(self) -> Figure:
        drawn = self.observation()
        return drawn[0].scene(drawn[1]) if drawn else Note([("There is nothing to draw.", "dim")])

    def scene_before(self, step: Step) -> Figure:
        """As far as the tape tells."""
        task = self.task
        columns = ["state"] if task.states else [f"state[{i}]" for i in range(len(task.variables))]
        if not (step.known and columns and set(columns) <= set(step.dtype.names)):
            return Note([("This picture was not kept.", "dim")])
        return task.scene(np.array([step[column] for column in columns], int if task.states else float))

    def values_before(self, step: Step) -> tuple[Array | None, bool]:
        """Of the actions in a step's state, and whether they are those of that time, or else the present ones."""
        if (seen := self.witnessed.get(int(step.step))) and seen.values is not None:
            return seen.values, True
        values = self.values()
        return (None if values is None or values.ndim == 1 else np.array(values[int(step.state)], float)), False

    def curves(self) -> list[str]:
        tested = [TEST_RETURN] * (TEST_RETURN in self.recording.curve_names and len(self.loops()) > 1)
        return ["return", *self.plotted, *tested]

    def parts(self) -> Parts:
        return Parts(
            scene=self.scene,
            action_values=self.action_values,
            action_title="Q(s,·)" if self.has_table or not self.learned.net_name else f"{self.learned.net_name}(s)",
            tables=None if self._reviewed is None else partial(self._tables, self.task, self._reviewed),
            network=self.network() if self.learned.net_name else None,
            others=[self],
            curves=self.curves(),
            greedy_return=lambda steps: None,
            parameters=self._parameters,
            editable=dict,
            inexact=lambda: "a script cannot go back",
            notices=self.notices(),
            by_user=True,
        )

    def review_step(self) -> None:
        pass

    def review_table(self) -> None:
        self._reviewed = self.values()

    @property
    def has_table(self) -> bool:
        """Whether `q` is laid out by the task's states."""
        return self._reviewed is not None

    def _parameters(self) -> State:
        arrays = {name: tables.numbers_of(table) for name, table in self.learned.tables.items()}
        for name, module in self.learned.modules.items():
            arrays |= {f"{name}.{key}": tables.numbers_of(each) for key, each in module.state_dict().items()}
        return {name: array for name, array in arrays.items() if array is not None}

    def policy(self, latest: bool = False) -> Policy:
        values = self.values()
        if values is None or values.ndim == 1:
            raise NoPolicyError(f"rlterm has no policy of {self.name} to play: {self.why_no_policy()}.")
        rows = self.recording.steps()
        rows = rows[rows["known"] > 0]
        return table_policy(self.task, values, rows["state"].astype(int), rows["action"].astype(int))

    def why_no_policy(self) -> str:
        return "it found no table of action values by the env's states, and no network"

    def explain(self, row: Row) -> Explanation:
        step, loops = row.step, self.loops()
        loop, seen = loops[int(step.loop)], self.witnessed.get(int(step.step + step["copy"]))
        told = story(self.task, step).replace(f" ({CHOICES[GIVEN]})", "")
        if not step.known:
            told = f"Reward {number(step.reward)}{', the end' * bool(step.terminated or step.truncated)}"
        if not step.t:
            told = "The env began a new episode, and ignored the action"
        who = ["test"] * (not loop.trains) + [f"copy {step['copy']:.0f}"] * (loop.width > 1)
        told = f"{', '.join(who)}: {told}" if who else told
        if seen is None:
            unseen = "Changes are looked for in steps by hand, and in the step at which training stops."
            return Explanation(loop.line, told, notes=[unseen])
        entries, others = seen.findings
        more = [f"and {len(entries) - _LISTED:,} more"] * (len(entries) > _LISTED)
        moved = [f"Moved {', '.join([*entries[:_LISTED], *more])}."] * bool(entries)
        if not any(not each.startswith("Also") for each in (*moved, *others)):
            things = ", ".join(self.learned.things)
            moved = [f"No change in {things}." if things else "rlterm has found no table or torch module."]
        return Explanation(seen.line, told, notes=moved + others)

    # Saving

    def state(self) -> State:
        self.review_step()
        learned, arrays, kept = self.learned, State(), dict[str, Any]()
        for place, (name, table) in enumerate(learned.tables.items()):
            if (entries := tables.entries(table)) is not None:
                is_array = entries.keys == [()]
                arrays[f"table.{place}"] = entries.values[0] if is_array else entries.values
                default = tables.default_of(table)
                keys = None if is_array else [repr(tables.plain_key(key)) for key in entries.keys]
                kept[name] = [place, keys, None if default is None else default.tolist()]
        layers = {}
        for place, (name, module) in enumerate(learned.modules.items()):
            weights = {key: tables.numbers_of(each) for key, each in module.state_dict().items()}
            arrays |= nested(f"network.{place}", {key: each for key, each in weights.items() if each is not None})
            kinds = {key: type(each).__name__ for key, each in module.named_modules()}
            layers[name] = [place, kinds, [key for key, _ in module.named_parameters()]]
        drawn = self.observation()
        about = {
            "argv": self.argv,
            "task": self.task.about,
            "tables": kept,
            "networks": layers,
            "chosen": [learned.q_name, learned.net_name, learned.gamma],
            "loops": self.loops(),
            "witnessed": [(n, *each[:2]) for n, each in self.witnessed.items() if n > self.steps - ROWS // 16],
            "samples": self.samples,
            "plotted": self.plotted,
            "output": self.output(),
            "notices": self.notices(),
            "findings": list(map(asdict, self.findings())),
            "ending": self.halted(),
            "here": self.here(),
            "drawn_as_known": bool(drawn and drawn[0] is not self.task),
        }
        arrays |= {"observation": drawn[1]} if drawn and drawn[0] in (self.task, self.task.known) else {}
        return arrays | {ABOUT: to_bytes(about)}

    def restore(self, state: State) -> None:
        """A saved script is built from its state, and a running one cannot take one."""
