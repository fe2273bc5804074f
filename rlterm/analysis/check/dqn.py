"""Grading the targets of a DQN written in torch.

However the loss is spelt, its gradient at Q(s,a) is a constant times the estimate minus the target, clipped to ±1
under Huber's loss. So the gradients that reach the network's outputs show which targets were used.
"""

import contextlib
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.own.greedy import GreedyTwin, probe_states
from rlterm.analysis.check.subject import Subject, Transition
from rlterm.analysis.check.verdict import FAULTS, UNUSUAL, Difference, Verdict, failure
from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import Explanation
from rlterm.core.words import number, term

_NAME, _STATES, _BATCHES, _SAMPLES, _MOST_STEPS = "dqn", 64, 30, 600, 30_000
_FAULTS = {name: FAULTS[name] for name in ("unmasked", "cut", "undiscounted", "myopic", "same state")} | {
    "flipped": "The sign of the loss is flipped: it moves each estimate away from its target.",
    "inverted": "The terminal mask is the wrong way round: you bootstrap only where the episode has ended.",
    "broadcast": "Each estimate is compared with every target in the batch. One has the shape [batch, 1] and the "
    "other [batch], so they broadcast.",
}
# How the next state is valued, from the online and the target network's outputs.
_VALUES: dict[str, Callable[[Array, Array], Array]] = {
    "max Q⁻(s′,·)": lambda online, target: target.max(axis=1),
    "Q⁻(s′, argmax Q(s′,·))": lambda online, target: target[np.arange(len(target)), online.argmax(axis=1)],
    "max Q(s′,·)": lambda online, target: online.max(axis=1),
    "mean Q⁻(s′,·)": lambda online, target: target.mean(axis=1),
    "min Q⁻(s′,·)": lambda online, target: target.min(axis=1),
    "argmax Q⁻(s′,·)": lambda online, target: target.argmax(axis=1),
}
_WRONG_VALUES = {
    "max Q(s′,·)": "You bootstrap from the online network, and the target network is never used.",
    "mean Q⁻(s′,·)": "You bootstrap from the mean over the next actions, and not from the best.",
    "min Q⁻(s′,·)": "You bootstrap from the worst next action, and not from the best.",
    "argmax Q⁻(s′,·)": "You bootstrap from the best action's number, and not from its value.",
}


class Batch(NamedTuple):
    steps: list[Transition]
    estimates: Array
    gradients: Array
    online: Array  # [state, action], for every state of the experiment
    target: Array


class Target(NamedTuple):
    value: str
    gamma: float
    faults: tuple[str, ...] = ()

    def parts(self, batch: Batch) -> tuple[Array, Array, Array]:
        """Each sample's reward, whether it bootstraps, and the value that it would."""
        s, _, reward, following, terminated, truncated = map(np.array, zip(*batch.steps, strict=True))
        ends = (terminated & ("unmasked" not in self.faults)) | (truncated & ("cut" in self.faults))
        goes_on = (ends if "inverted" in self.faults else ~ends) & ("myopic" not in self.faults)
        values = _VALUES[self.value](batch.online, batch.target)
        return reward, goes_on, values[s if "same state" in self.faults else following]

    def of(self, batch: Batch) -> Array:
        reward, goes_on, value = self.parts(batch)
        targets = reward + (1 if "undiscounted" in self.faults else self.gamma) * goes_on * value
        return np.asarray(targets)

    def explains(self, batches: list[Batch]) -> bool:
        gradients = np.concatenate([batch.gradients for batch in batches])
        for limit in (np.inf, 1):
            errors = np.concatenate([self._errors(batch, limit) for batch in batches])
            scale = gradients @ errors / (errors @ errors)
            tolerance = 2e-4 * abs(scale) * max(1, np.abs(errors).max())
            if np.abs(gradients - scale * errors).max() < tolerance and (scale < 0) == ("flipped" in self.faults):
                return True
        return False

    def _errors(self, batch: Batch, limit: float) -> Array:
        if "broadcast" in self.faults:
            return np.asarray((batch.estimates[:, None] - self.of(batch)).clip(-limit, limit).mean(axis=1))
        return np.asarray((batch.estimates - self.of(batch)).clip(-limit, limit))

    def explanation(self, batch: Batch, i: int) -> Explanation:
        reward, goes_on, value = (each[i] for each in self.parts(batch))
        is_discounted = "undiscounted" not in self.faults
        name = self.value.replace("s′", "s") if "same state" in self.faults else self.value
        rule = "target ← r" + f" + {'γ·' * is_discounted}{name}" * bool(goes_on)
        numbers = term(reward) + f" + {f'{term(self.gamma)}·' * is_discounted}{term(value)}" * bool(goes_on)
        return Explanation(f"A made-up step: {batch.steps[i].outcome()}", rule, numbers, float(self.of(batch)[i]))


class _Recorder:
    """The first half of the states are acted in, each with one action and outcome, and lead to the second half."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self.batches = subject, list[Batch]()
        self.flaw, self.has_target = "", False
        self._inputs = self._calibrated()
        half, rng = len(subject.states) // 2, subject.rng
        self._steps = [
            Transition(
                s, int(rng.integers(len(subject.task.actions))), subject.reward(), half + s, s % 4 == 1, s % 4 == 3
            )
            for s in range(half)
        ]
        self._networks = _networks(subject.driver.variables())
        self._forwards = {module: tables.spy_on(module, self._on_forward) for module in self._networks}

    def _calibrated(self) -> Any:
        """What the network is given for each state, as `act` prepares it."""
        import torch

        subject, task, seen = self._subject, self._subject.task, list[Any]()
        if not _networks(subject.driver.variables()):
            raise Error("`check dqn` needs an agent that keeps a torch module, which gives a value for each action.")
        twin, inputs = GreedyTwin(subject.driver), dict[bytes, tuple[Any, Any]]()
        for module in _networks(twin.driver.variables()):
            tables.spy_on(module, lambda _, given, output: seen.append(given))
        states = range(min(task.states, _STATES)) if task.states else probe_states(task, 0, _STATES)
        with twin.playing() as choose:
            for state in states:
                seen.clear()
                choose(state)
                if seen:
                    inputs[seen[-1].numpy().tobytes()] = state, seen[-1].clone()
        if len(inputs) < 8:
            raise Error("`check dqn` could not see the agent's network value 8 different states when it acts greedily.")
        subject.states = [state for state, _ in inputs.values()]
        return torch.stack([given for _, given in inputs.values()])

    def run(self) -> None:
        import torch

        with self._subject.running():
            for step in itertools.islice(itertools.cycle(self._steps), _MOST_STEPS):
                known = len(self.batches)
                self._subject.give(step)
                if len(self.batches) >= _BATCHES and sum(len(batch.steps) for batch in self.batches) >= _SAMPLES:
                    return
                if len(self.batches) > known:  # add noise, so that the two networks can be told apart
                    for parameter in (each for module in self._networks for each in module.parameters()):
                        parameter.data += 0.01 * torch.randn_like(parameter)

    def _on_forward(self, module: Any, given: Any, output: Any) -> None:
        count, width = len(self._subject.task.actions), self._inputs[0].numel()
        if getattr(output, "requires_grad", False) and output.numel() * width == given.numel() * count:
            rows = given.detach().reshape(-1, 1, width).double()
            distances, states = (rows - self._inputs.reshape(1, -1, width)).abs().amax(2).min(1)
            if distances.max() < 1e-5:
                shape = (-1, *given.shape[1:]) if given.ndim > 1 else (len(self._inputs), -1)
                estimates = output.detach().clone()
                output.register_hook(lambda slope: self._on_backward(module, states.tolist(), shape, estimates, slope))

    def _on_backward(self, module: Any, states: list[int], shape: Any, estimates: Any, slope: Any) -> None:
        import torch

        slopes, values = (each.reshape(len(states), -1).double().numpy() for each in (slope.detach(), estimates))
        if max(states) >= len(self._steps):
            if slopes.any() and self._is_trained(module):
                self.flaw = "The gradient flows into the target too. Compute it under torch.no_grad(), or detach it."
            return
        steps = [self._steps[s] for s in states]
        taken = np.arange(len(steps)), [step.action for step in steps]
        if np.abs(slopes).sum() > np.abs(slopes[taken]).sum() * (1 + 1e-3):
            self.flaw = "The loss moves the values of actions that were not taken. Gather Q(s,a) by the stored action."
        others = [each for each in self._networks if each is not module and _sizes(each) == _sizes(module)]
        self.has_target = bool(others)
        with torch.no_grad():
            outputs = [self._forwards[each](self._inputs.reshape(shape)) for each in (module, *others, module)[:2]]
        online, target = (each.reshape(len(self._inputs), -1).double().numpy() for each in outputs)
        self.batches.append(Batch(steps, values[taken], slopes[taken], online, target))

    def _is_trained(self, module: Any) -> bool:
        holders = [self._subject.driver.variables(), vars(module)]
        groups = [g for held in holders for _, each in tables.walk(held) for g in getattr(each, "param_groups", ())]
        return any(next(module.parameters()) is parameter for group in groups for parameter in group["params"])


def _networks(variables: dict[str, Any]) -> list[Any]:
    """An agent that is itself a module holds its networks as children."""
    found = tables.modules(variables)
    with contextlib.suppress(KeyError):
        if type(found["self"]).forward.__name__ != "forward":
            return list(tables.modules(dict(found["self"].named_children())).values())
    return list(found.values())


def _sizes(module: Any) -> list[Any]:
    return [parameter.shape for parameter in module.parameters()]


def grade(subject: Subject) -> Verdict:
    subject.require_telling("discount")
    recorder = _Recorder(subject)
    recorder.run()
    if not recorder.batches:
        return failure(
            _NAME, 0, f"In {_MOST_STEPS:,} steps, no gradient reached the network's values of stored states."
        )
    sizes = [len(batch.steps) for batch in recorder.batches]  # the constant depends on the size
    batches = [batch for batch in recorder.batches if len(batch.steps) == max(set(sizes), key=sizes.count)]
    count, numbers = len(batches), subject.numbers()
    if recorder.flaw:
        return failure(_NAME, count, recorder.flaw)
    values = list(_VALUES) if recorder.has_target else [name for name in _VALUES if name != "max Q(s′,·)"]
    faults = [chosen for size in range(3) for chosen in itertools.combinations(_FAULTS, size)]
    gammas = [numbers.get(each, each) for each in subject.candidates("discount")]
    tried = (Target(value, gamma, chosen) for chosen in faults for value in values for gamma in gammas)
    theirs = next((each for each in tried if each.explains(batches[-3:]) and each.explains(batches)), None)
    if theirs is None:
        return failure(
            _NAME, count, f"{UNUSUAL} Only one-step targets with a squared or Huber loss, unweighted, are known."
        )
    causes = [_FAULTS[fault] for fault in theirs.faults] + [_WRONG_VALUES.get(theirs.value, "")]
    if not any(causes):
        value = theirs.value if recorder.has_target else theirs.value.replace("⁻", "")
        return Verdict(_NAME, count, f"the target r + {number(theirs.gamma, 5)}·{value}")
    ours = Target(values[0] if theirs.value in _WRONG_VALUES else theirs.value, theirs.gamma)
    for place, batch in enumerate(batches, 1):
        if (gaps := np.abs(theirs.of(batch) - ours.of(batch))).max() > 1e-4:
            sides = (each.explanation(batch, int(gaps.argmax())) for each in (theirs, ours))
            return Verdict(_NAME, place, difference=Difference(next(sides), next(sides), " ".join(causes).strip()))
    return failure(_NAME, count, " ".join(causes).strip())
