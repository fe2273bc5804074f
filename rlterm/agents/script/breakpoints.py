"""Breakpoints in a script: Python expressions over its variables and the latest transition."""

import ast
import builtins
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from rlterm.agents.script.recording import columns_of
from rlterm.agents.script.streams import Round
from rlterm.agents.script.variables import Variables, compiled
from rlterm.core.errors import Error, find
from rlterm.core.recording import MOST_VARIABLES
from rlterm.envs.task import Task

# These always mean the transition. The others do only where the script has no variable of that name.
_TRANSITION = {"state", "action", "reward", "next_state", "terminated", "truncated", "done", "copy"}
_COUNTS = {"step", "episode", "t", "episode_return"}


def free_names(text: str, known: Collection[str]) -> set[str]:
    """The variables that an expression reads. It is an error if one is not among the `known`."""
    try:
        nodes = list(ast.walk(ast.parse(text.strip(), mode="eval")))
    except (SyntaxError, ValueError, RecursionError):
        raise Error(f"cannot read {text!r} as a Python expression.") from None
    own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    names = {node.id for node in nodes if isinstance(node, ast.Name)} - own
    for name in sorted(names - {*known, *vars(builtins), "np"}):
        spelt = find(name, known, "name")  # which refuses it, unless only its letter case differs
        raise Error(f"unknown name {name!r}. Did you mean {spelt}?")
    return names


class Breakpoints:
    """One that reads the transition is tested as `step` returns. The others are tested where the script can wait."""

    def __init__(self, texts: Sequence[str], task: Task, variables: Variables, in_script: Collection[str]) -> None:
        self.texts, self._task, self._variables = texts, task, variables
        actions = {} if task.continuous else {name: a for a, name in enumerate(task.actions) if name.isidentifier()}
        self._constants = {name: action for name, action in actions.items() if name not in in_script}
        self._ours = _TRANSITION | ({*_COUNTS, *task.variables} - set(in_script))
        names = [free_names(text, {*in_script, *self._ours, *self._constants}) for text in texts]
        self.on_transition = [i for i, each in enumerate(names) if each & self._ours]
        self.on_variables = [i for i in range(len(texts)) if i not in self.on_transition]
        self._needs_variables = any(names[i] & set(in_script) - self._ours for i in self.on_transition)

    def first_after(self, steps: int, made: Round, look: Callable[[], None]) -> tuple[int, int]:
        """The first that holds for this round, or -1, and for which copy. `look` makes the variables readable."""
        if self._needs_variables:
            look()
        for copy, each in enumerate(made.stream.transitions(made)):
            row = columns_of(self._task, each) | {"step": steps - copy, "copy": copy}
            row["done"] = each.terminated or each.truncated
            row |= {name: row.get(f"state[{i}]") for i, name in enumerate(self._task.variables[:MOST_VARIABLES])}
            if not self._task.states:
                row |= {"state": each.observation, "next_state": each.next_observation}
            if self._task.continuous:
                row["action"] = each.action
            ours = {name: row[name] for name in self._ours if name in row} | self._constants
            if each.t and (hit := self._first(self.on_transition, ours)) >= 0:
                return hit, copy
        return -1, 0

    def first_before(self) -> int:
        return self._first(self.on_variables, {})

    def _first(self, numbers: Sequence[int], ours: Mapping[str, Any]) -> int:
        for number in numbers:
            try:
                if np.any(eval(compiled(self.texts[number]), {"np": np}, ChainMap(ours, self._variables))):  # type: ignore[arg-type]
                    return number
            except (NameError, TypeError, IndexError):  # a variable that is not there yet, or is still None or empty
                continue
            except Exception as error:
                print(f"The breakpoint {self.texts[number]} raised {error!r}.")
                return number
        return -1
