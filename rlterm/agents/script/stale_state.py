"""Finding a loop that acts on its first observation for ever: suspected from its text, and confirmed as it runs."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from rlterm.agents.own.names import PARAMETERS
from rlterm.agents.own.tables import numbers_of
from rlterm.agents.script import source
from rlterm.agents.script.streams import Stream
from rlterm.agents.script.variables import has_role

STALE_STEPS = 100


def suspects(frames: Sequence[FrameType]) -> list[str]:
    """The variables for the present state that the action comes from, unless the text shows that they are advanced."""
    if not frames:
        return []
    file, line = frames[0].f_code.co_filename, frames[0].f_lineno
    nodes = source.nodes(source.text_of(file))
    start = source.loop_around(file, line)
    body = [each for node in nodes if isinstance(node, ast.stmt) and node.lineno == start for each in ast.walk(node)]
    steps = [
        node for node in _assignments(body) if node.lineno <= line <= (node.end_lineno or 0) and _calls(node, "step")
    ]
    if not steps:
        return []
    feeding, count = _names(steps[0].value), 0
    while len(feeding) > count:
        count = len(feeding)
        for node in _assignments(body):
            if node not in steps and feeding & _bound(node):
                feeding |= _names(node.value)
    if feeding & _bound(steps[0], first_only=True):
        return []
    from_reset = {name for node in _assignments(nodes) if _calls(node, "reset") for name in _bound(node, True)}
    return sorted(name for name in feeding if name in from_reset or has_role(name, PARAMETERS["state"]))


def _assignments(nodes: Sequence[ast.AST]) -> list[ast.Assign]:
    return [node for node in nodes if isinstance(node, ast.Assign)]


def _calls(node: ast.Assign, method: str) -> bool:
    return any(isinstance(each, ast.Attribute) and each.attr == method for each in ast.walk(node.value))


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _bound(node: ast.Assign, first_only: bool = False) -> set[str]:
    targets = [
        each for target in node.targets for each in getattr(target, "elts", [target])[: 1 if first_only else None]
    ]
    return {each.id for each in targets if isinstance(each, ast.Name)}


@dataclass
class StateProbe:
    """Whether the variables that hold the present state follow the env's, within an episode."""

    names: list[str] = field(default_factory=list)
    stale: int = 0  # steps at which the observation was new and none of them was
    moved: bool = False
    _last: tuple[Any, ...] = ()

    @property
    def decided(self) -> bool:
        return not self.names or self.moved or self.stale >= STALE_STEPS

    def note(self, steps: int, stream: Stream, variables: Mapping[str, Any]) -> None:
        held, seen = [_as_bytes(variables.get(name)) for name in self.names], _as_bytes(stream.observation)
        if self._last[:2] == (stream, steps - stream.width) and np.all(stream.t) and seen != self._last[2]:
            self.stale, self.moved = self.stale + 1, held != self._last[3]
        self._last = stream, steps, seen, held


def _as_bytes(value: Any) -> object:
    return repr(value) if (array := numbers_of(value)) is None else array.tobytes()
