"""The failures that only PPO has, read from its curves for the doctor."""

import math
from collections.abc import Iterator

import numpy as np

from rlterm.agents.deep.ppo.settings import PPOSettings
from rlterm.agents.parts import Finding
from rlterm.core.recording import Recording
from rlterm.core.words import number
from rlterm.envs.task import Task

_FEWEST_UPDATES = 8


def findings(task: Task, recording: Recording, settings: PPOSettings, usual: PPOSettings) -> Iterator[Finding]:
    names = "entropy", "KL", "clipped share", "explained variance"
    entropy, kl, clipped, explained = (recording.curve(name).values for name in names)
    if len(kl) < _FEWEST_UPDATES:
        return
    lately = slice(-max(4, len(kl) // 5), None)
    choices = _choices(task, float(entropy[lately].mean()))

    if (largest := np.sort(kl)[-3:].mean()) > 0.15:
        evidence = f"KL reached {number(largest, 2)}, where 0.01 is usual, and {clipped.max():.0%} of ratios clipped."
        raised = [name for name in ("lr", "clip", "epochs") if getattr(settings, name) > getattr(usual, name)]
        fix = " ".join(f"{name}={getattr(usual, name):g}" for name in raised) or "target_kl=0.02"
        may_be_over = bool(kl[lately].mean() < 0.08 and (largest < 1 or not raised))
        yield Finding("Updates move the policy too far.", evidence, f"new {fix}", if_stuck=may_be_over)
    elif kl.max() < 1e-5 and settings.lr < usual.lr:
        evidence = f"KL is {number(kl.max(), 2)} at the most, where 0.01 is usual."
        yield Finding("Updates hardly move the policy.", evidence, f"tune lr={usual.lr:g} lr_end={usual.lr_end:g}")
    elif np.median(clipped[lately]) > 0.4 and settings.clip < usual.clip / 4:
        evidence = f"{clipped[lately].mean():.0%} of ratios are further than {settings.clip:g} from 1."
        yield Finding("Most samples are clipped, and teach nothing.", evidence, f"tune clip={usual.clip:g}")

    if choices < 0.05:
        fix = f"new entropy_bonus={max(0.01, 3 * settings.entropy_bonus):g}"
        fix = "new" if task.continuous and settings.std < usual.std else fix
        yield Finding("The policy has stopped exploring.", _entropy(task, choices), fix, if_stuck=True)
    elif choices > 0.9 and settings.entropy_bonus > max(0.05, 3 * usual.entropy_bonus):
        fix = f"tune entropy_bonus={usual.entropy_bonus:g}"
        yield Finding("The entropy bonus keeps the policy random.", _entropy(task, choices), fix)

    if np.median(explained[len(kl) // 2 :]) < 0.05 and kl.max() >= 1e-5:
        evidence = f"Explained variance is {explained[lately].mean():.2f}, where 1 is perfect and 0 is a constant's."
        weak = settings.value_weight < usual.value_weight
        fix = f"tune value_weight={usual.value_weight:g}" if weak else f"new frames={min(4 * settings.frames, 32)}"
        yield Finding("The critic does not predict the returns.", evidence, fix, if_stuck=not weak)


def _choices(task: Task, entropy: float) -> float:
    """The entropy as a share of the most, or for continuous actions σ, whose range is ±1."""
    if task.continuous:
        return math.exp(entropy / len(task.actions)) / math.sqrt(math.tau * math.e)
    return entropy / math.log(len(task.actions)) if len(task.actions) > 1 else 0.5


def _entropy(task: Task, choices: float) -> str:
    if task.continuous:
        return f"The actions' standard deviation is {number(choices, 2)}, where their range is ±1."
    return f"Its entropy is {choices:.0%} of a random policy's."
