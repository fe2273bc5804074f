"""The mistakes of hand-written loops: the evidence that is gathered while a script runs, and what it shows."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rlterm.agents.own.names import EPSILON
from rlterm.agents.own.tables import is_module
from rlterm.agents.parts import Finding
from rlterm.agents.script import source
from rlterm.agents.script.learned import TARGET, Learned, numbers_in
from rlterm.agents.script.stale_state import STALE_STEPS, StateProbe
from rlterm.agents.script.streams import Loop
from rlterm.agents.script.variables import has_role
from rlterm.core.arrays import Array
from rlterm.core.words import number, plural

EXPLORATION = rf"(\w+_)?{EPSILON}(_(now|t|threshold|current))?"
LOSS = r"(\w+_)?loss"
_DELAYS = r"\w*(start|warm|batch|n_steps|num_steps|horizon|rollout|every|freq|interval|period|update|sync|min_)\w*"
_SYNC_INTERVALS = r"\w*(target\w*(update|freq|interval|period|every)|sync)\w*"
_COPYING = r"load_state_dict|copy_\(|lerp_?\(|polyak|\.data\s*=|mul_\(|deepcopy"
_LEAST_STEPS, _LEAST_EPISODES = 200, 100
Samples = Mapping[str, Sequence[tuple[int, float]]]


@dataclass
class Evidence:
    first: dict[str, tuple[int, int]] = field(default_factory=dict)  # the step and fingerprint at first sight
    changed: dict[str, int] = field(default_factory=dict)  # the step by which each had changed
    masked: set[str] = field(default_factory=set)  # those that held NaN or infinity from the start
    probes: dict[Loop, StateProbe] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)

    def note(self, steps: int, learned: Learned, fingerprints: Mapping[str, int]) -> None:
        for name, fingerprint in fingerprints.items():
            if name not in self.first:
                self.first[name] = steps, fingerprint
                self.masked |= {name} if _wrong_numbers(learned.things[name]) else set()
            elif fingerprint != self.first[name][1]:
                self.changed.setdefault(name, steps)


def _wrong_numbers(thing: Any) -> int:
    return sum(int(np.count_nonzero(~np.isfinite(array))) for array in numbers_in(thing))


@dataclass(frozen=True)
class Case:
    """A script as it stands."""

    evidence: Evidence
    learned: Learned
    samples: Samples
    loops: Sequence[Loop]
    training: Sequence[Loop]
    returns: Array
    steps: int
    ended: bool

    def findings(self) -> list[Finding]:
        checks = self._overrun, self._stale_state, self._non_finite, self._frozen, self._unsynced, self._exploring
        return [finding for check in checks for finding in check()]

    @property
    def _nodes(self) -> list[ast.AST]:
        return [node for file in self.evidence.files for node in source.nodes(source.text_of(file))]

    @property
    def patience(self) -> float:
        """Steps within which anything that the script does now and then would have happened, going by its numbers."""
        tests = [node for node in self._nodes if isinstance(node, ast.Compare)]
        written = [each.value for test in tests for each in ast.walk(test) if isinstance(each, ast.Constant)]
        longest = max(
            each for each in (500, *written, self._longest(_DELAYS)) if isinstance(each, int | float) and each < np.inf
        )
        return 2.0 * max(longest, self.steps / max(len(self.returns), 1))

    def _longest(self, role: str) -> float:
        return max(
            (values[-1][1] for name, values in self.samples.items() if values and has_role(name, role)), default=0
        )

    def _is_overdue(self, since: int = 0) -> bool:
        return self.steps - since >= (_LEAST_STEPS if self.ended else self.patience)

    def _overrun(self) -> Iterator[Finding]:
        for loop in [loop for loop in self.loops if loop.overruns][:1]:
            evidence = (
                f"{plural(loop.overruns, 'step')} came after terminated or truncated, with no reset, at {loop.line}"
            )
            yield Finding("The script steps on after an episode's end.", evidence, "reset once terminated or truncated")

    def _stale_state(self) -> Iterator[Finding]:
        for loop in self.training if self.learned.things else ():
            probe = self.evidence.probes.get(loop, StateProbe())
            if not probe.moved and probe.stale >= (STALE_STEPS // 5 if self.ended else STALE_STEPS):
                names = " and ".join(probe.names)
                evidence = f"In {probe.stale} steps the env gave a new observation and {names} stayed as it was."
                fix = f"set {probe.names[0]} to the new observation after the step at {loop.line.partition('  ')[0]}"
                yield Finding("The state is never advanced.", evidence, fix)

    def _non_finite(self) -> Iterator[Finding]:
        counts = {n: _wrong_numbers(thing) for n, thing in self.learned.things.items() if n not in self.evidence.masked}
        told = [f"{name} holds {plural(count, 'such number')}" for name, count in counts.items() if count]
        for name, values in self.samples.items():
            if has_role(name, rf"{LOSS}|reward|td_error|delta") and values and not np.isfinite(values[-1][1]):
                told += [f"{name} is {values[-1][1]}"] * bool(np.isfinite(values[0][1]) or np.isnan(values[-1][1]))
        if told:
            fix = "a smaller step size, and look for a division by 0 or the log of 0"
            yield Finding("There are non-finite values: NaN or infinity.", f"{'; '.join(told[:3])}.", fix)

    def _frozen(self) -> Iterator[Finding]:
        evidence, learned = self.evidence, self.learned
        own = [name for name in learned.things if name in evidence.first and not has_role(name, TARGET)]
        names = [name for name in own if name not in evidence.changed]
        copies = {evidence.first[name][1] for name in evidence.changed}  # a target, under whatever name
        names = [name for name in names if name not in learned.modules or evidence.first[name][1] not in copies]
        graded = [name for name in names if name in learned.modules and _has_gradients(learned.modules[name])]
        has_learned = any(not has_role(name, TARGET) for name in evidence.changed)  # perhaps under an earlier name
        if not names or (has_learned and not (graded and self._is_overdue())):
            return
        overdue = self._is_overdue(min(evidence.first[name][0] for name in names))
        told = f"{' and '.join(graded or names)} stood still for {plural(self.steps, 'step')}"
        if graded and self.steps >= _LEAST_STEPS:
            fix = "call the optimizer's step, and check that it was given this network's parameters"
            yield Finding("The weights never change.", f"{told}, though gradients were computed.", fix)
        elif overdue and learned.modules:
            yield Finding("The weights never change.", f"{told}.", "call backward and then the optimizer's step")
        elif overdue and self.returns[:-1].any():
            fix = "store the update in the table, and check that the step size is not 0"
            yield Finding("The table's weights never change.", f"{told}, though there were rewards.", fix)
        elif overdue and len(self.returns) >= (_LEAST_EPISODES if self.ended else 10 * _LEAST_EPISODES):
            told = f"{told}, and {plural(len(self.returns), 'episode')} earned nothing."
            yield Finding("No reward seen yet, so there is nothing to learn from.", told, "more exploration")

    def _unsynced(self) -> Iterator[Finding]:
        evidence, modules = self.evidence, self.learned.modules
        if any(re.search("predictor|rnd", name.lower()) for name in modules):  # whose target is meant to stay
            return
        for target in [name for name in modules if name in evidence.first and name not in evidence.changed]:
            for online in [name for name in modules if name in evidence.changed]:
                is_copy = evidence.first[online][1] == evidence.first[target][1] or has_role(target, TARGET)
                since = evidence.changed[online]
                overdue = self._is_overdue(since) and (self.ended or len(self.returns) >= _LEAST_EPISODES)
                overdue &= self.steps - since > 2 * self._longest(_SYNC_INTERVALS)
                overdue |= self.steps > since + _LEAST_STEPS and not self._may_copy_later()
                if is_copy and overdue and _shapes(modules[online]) == _shapes(modules[target]):
                    told = f"{online} has been learning since step {since:,}, and {target} has never changed."
                    fix = f"{target}.load_state_dict({online}.state_dict()) every few hundred steps"
                    yield Finding("The target network is never synced.", told, fix)
                    return

    def _may_copy_later(self) -> bool:
        """Whether the script has a way to copy weights, beside the one that made the target."""
        blocks = [node for node in self._nodes if isinstance(node, ast.For | ast.While | ast.FunctionDef)]
        repeated = [node for node in blocks if getattr(node, "name", "") not in ("main", "__init__")]
        is_librarys = any(".policy." in name for name in self.learned.modules)
        return is_librarys or any(re.search(_COPYING, ast.unparse(node)) for node in repeated)

    def _exploring(self) -> Iterator[Finding]:
        chances = {
            name: [value for _, value in values]
            for name, values in self.samples.items()
            if has_role(name, r"\w*(eps|explor)\w*") and values and all(0 <= value <= 1 for _, value in values)
        }
        fallen = any(min(values) < values[0] * (0.9 if self.ended else 1) for values in chances.values())
        high = [name for name, values in chances.items() if has_role(name, EPSILON) and min(values) >= 0.5]
        if high and not fallen and self._is_overdue() and len(self.returns) >= 20 and not self._has_improved():
            values = chances[high[0]]
            told = f"{high[0]} began at {number(values[0])}, and is {number(values[-1])} after {self.steps:,} steps."
            yield Finding("Exploration never falls.", told, f"lower {high[0]} a little after each episode")

    def _has_improved(self) -> bool:
        """Far beyond chance. Then the actions are not random, whatever a variable says."""
        early, *_, late = np.array_split(self.returns, 4)
        return bool(late.mean() - early.mean() > 2 * self.returns.std() > 0)


def _has_gradients(module: Any) -> bool:
    return any(each.grad is not None for each in module.parameters())


def _shapes(module: Any) -> list[Any]:
    return [each.shape for each in module.parameters()] if is_module(module) else []
