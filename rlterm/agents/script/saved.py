"""A script's run from a session file. It is all data: nothing of the script is run or imported."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlterm.agents.own.changes import Findings
from rlterm.agents.parts import Finding
from rlterm.agents.script.agent import ABOUT, LoopSummary, ScriptAgent, Witnessed
from rlterm.agents.script.tasks import ScriptTask
from rlterm.core.arrays import Array, State, part, require_indices
from rlterm.core.errors import require
from rlterm.core.freeze import from_bytes
from rlterm.core.settings import real, whole
from rlterm.core.words import parse_value
from rlterm.envs.task import Task


class SavedScript(ScriptAgent):
    def __init__(self, state: State) -> None:
        about = self._about = from_bytes(state[ABOUT])
        super().__init__(ScriptTask(about["task"]), list(map(str, about["argv"])))
        learned = self.learned
        learned.tables = {name: _table(state[f"table.{n}"], *rest) for name, (n, *rest) in about["tables"].items()}
        for name, (place, kinds, parameters) in about["networks"].items():
            learned.modules[name] = _weights_only(kinds, parameters, part(f"network.{place}", state))
        learned.q_name, learned.net_name, gamma = about["chosen"]
        learned.gamma = None if gamma is None else real("gamma", gamma, 0, 1)
        self.witnessed = {step: Witnessed(line, Findings(*found)) for step, line, found in about["witnessed"]}
        self.samples = {name: [(step, value) for step, value in each] for name, each in about["samples"].items()}
        self.plotted, self._observation = list(map(str, about["plotted"])), state.get("observation")
        self._here = whole("the state", about["here"], 0, max(self.task.states - 1, 0))
        self.variables = {name: each[-1][1] for name, each in self.samples.items() if each} | learned.things
        self.review_table()

    def restore(self, state: State) -> None:
        steps = self.recording.steps()
        require_indices(steps["loop"], max(len(self.loops()), 1), "a recorded loop")
        if self.task.states:
            require_indices(np.array([steps["state"], steps["next_state"]]), self.task.states, "a recorded state")
        if drawn := self.observation():
            require(drawn[1].shape == drawn[0].observations.empty().shape, "the observation")

    def advance(self, steps: int, action: Any = None) -> None:
        pass

    def halted(self) -> str:
        return f"a script cannot resume from a saved session. `{self.command}` starts it afresh"

    def where(self) -> str:
        ending = self._about["ending"] or f"{self.name} was stopped"
        return f"This is a record, up to where {ending}. A script cannot resume: `{self.command}` starts it afresh."

    def loops(self) -> list[LoopSummary]:
        return [LoopSummary(*each) for each in self._about["loops"]]

    def output(self) -> list[str]:
        return list(map(str, self._about["output"]))

    def notices(self) -> list[str]:
        return list(map(str, self._about["notices"]))

    def findings(self) -> list[Finding]:
        return [Finding(**each) for each in self._about["findings"]]

    def here(self) -> int:
        return self._here

    def observation(self) -> tuple[Task, Array] | None:
        task = self.task.known if self._about["drawn_as_known"] else self.task
        return None if task is None or self._observation is None else (task, self._observation)

    def why_no_policy(self) -> str:
        if self.learned.modules:
            return "a saved session holds a network's weights, and not the code that runs it"
        return super().why_no_policy()


def _table(values: Array, keys: list[str] | None, default: Any) -> Any:
    """A table that was no array becomes one dict, with a tuple for a key that had several levels."""
    if keys is None:
        return values
    table: dict[Any, Any] = defaultdict(lambda: np.array(default)) if np.any(default) else {}
    for text, row in zip(keys, values, strict=True):
        key = parse_value(text)
        table[key[0] if isinstance(key, tuple) and len(key) == 1 else key] = row
    return table


def _weights_only(kinds: Mapping[str, str], parameters: list[str], weights: State) -> Any:
    """A torch module with the same names and weights, which cannot be called."""
    import torch

    modules: dict[str, Any] = {}
    for name, kind in kinds.items():
        modules[name] = type(f"Saved{kind.removeprefix('Saved')}", (torch.nn.Module,), {})()
        if name:
            owner, _, own = name.rpartition(".")
            modules[owner].add_module(own, modules[name])
    for name, array in weights.items():
        owner, _, own = name.rpartition(".")
        if name in parameters:
            modules[owner].register_parameter(own, torch.nn.Parameter(torch.tensor(array), array.dtype.kind == "f"))
        elif owner in modules:
            modules[owner].register_buffer(own, torch.tensor(array))
    return modules[""]
