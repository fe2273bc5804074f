"""The settings that suit each kind of task."""

from typing import Any

import numpy as np

from rlterm.agents.deep.setup import picture_defaults
from rlterm.core.arrays import Array
from rlterm.envs.atari import Atari
from rlterm.envs.control import Acrobot, CartPole, MountainCar
from rlterm.envs.lunar_lander import LunarLander
from rlterm.envs.task import Task
from rlterm.envs.toy_text import Cliff, Taxi

Chosen = dict[str, Any]


def _run_of(steps: int, exploring: int, trials: int = 10) -> Chosen:
    return {"budget": steps, "lr_steps": steps, "epsilon_steps": exploring, "trial_every": steps // trials}


# Where one action differs little from another in value, the network's own errors decide between them.
_CLOSE_CALLS = {"gamma": 0.95, "action_gap": 0.5, "priority": 0.5}

_PIXELS = {"frames": 4, "convs": "32x4/4,64x4/2", "hidden": "256", "size": 48, "clip_rewards": True}
_PIXELS |= {"copies": 24, "batch": 64, "warmup": 4000, "priority": 0.5, "target_every": 40, "epsilon_end": 0.02}
_PIXELS |= {"lr": 1e-3, "lr_end": 5e-5, "lr_hold": 0.5, "adam_epsilon": 1.5e-4, "weight_decay": 0.1}
_PIXELS |= {"trial_games": 8, **_run_of(1_000_000, 50_000)}

_ATARI = _PIXELS | {"size": 64, "convs": "32x4/4,64x4/2,64x3/2", "differences": True, "soft_clip": True, "jitter": 2}
_ATARI |= {"clip_rewards": False, "log_rewards": True, "life_ends": True, "action_gap": 0.5, "target_every": 200}
_ATARI |= {"copies": 32, "batch": 32, "updates": 6, "work": 300_000}  # then learning takes about as long as emulating
_ATARI |= {"buffer": 500_000, "window": 0.25, "epsilon_end": 0.01, "epsilon_repeat": 0.5, "average": 2000}
_ATARI |= {"lr": 5e-4, "lr_hold": 0.3, "lr_end": 2e-5, "weight_decay": 0.05}
_ATARI |= {"trial_steps": 5000, **_run_of(2_000_000, 60_000, 4)}

# A winning shot depends on exact places, so Pong learns more slowly with jitter. It does with an action gap too.
_PONG = _PIXELS | {"crop_top": 34, "crop_bottom": 16, "size": 40, "grey_unit": 16, "gamma": 0.98}
_PONG |= {"copies": 20, "updates": 2, "window": 0.25, "average": 300}

# With nothing left to chance, one lost point can repeat for ever. Greedy copies find such loops, and trials skip them.
_CERTAIN_PONG = {"epsilon_spread": True, "batch": 32, "updates": 5, "target_every": 60, "buffer": 100_000}
_CERTAIN_PONG |= {"trial_start": 150_000, "trial_games": 2, "trial_steps": 1200, **_run_of(180_000, 12_000, 36)}

# Recent steps teach it to win, and then rare ones to lose less. Trials favour lucky weights here, so there is just one.
_NOISY_PONG = {"epsilon_end": 0.01, "lr_hold": 0.25, "lr_end": 2e-5, "weight_decay": 0.05, "average": 1000}
_NOISY_PONG |= {"gamma": 0.99, "buffer": 850_000, "window": 0.15, "window_steps": 270_000}
_NOISY_PONG |= {"trial_games": 4, "trial_steps": 10_000, **_run_of(1_050_000, 15_000, 1)}

_FLICKERING = {"frames": 8}


def defaults_for(task: Task) -> Chosen:
    if isinstance(task, Atari):
        return _atari(task) | {"threads": 2}
    if task.gives_pixels:
        return _PIXELS | picture_defaults(task)
    if task.states:
        return _states(task)
    return _planes(task) if task.observations.kind == "planes" else _vectors(task)


def _atari(task: Atari) -> Chosen:
    if task.game != "pong":
        return _ATARI
    chosen = _PONG | (_NOISY_PONG if task.sticky or task.flicker else _CERTAIN_PONG)
    if len(task.actions) == 6:  # three of them only add the fire button
        chosen["actions"] = "noop,up,down"
    return chosen | _FLICKERING if task.flicker else chosen


def _states(task: Task) -> Chosen:
    chosen: Chosen = {"n_step": 1, "epsilon_end": 0.1, "trial_games": 256 if task.compiled else 32, "hidden": "64"}
    if isinstance(task.original, Taxi | Cliff) or (not task.compiled and _random_rewards(task).mean() < -0.5):
        return chosen | _CLOSE_CALLS | _run_of(200_000, 100_000) | {"value_scale": 3}
    return chosen | _run_of(100_000, 50_000)


def _planes(task: Task) -> Chosen:
    chosen: Chosen = {
        "convs": "16x3/1" if min(task.observations.shape[:2]) >= 5 else "none",
        "hidden": "128",
        "batch": 64,
    }
    chosen |= {"n_step": 3, "lr": 1e-3, "target_every": 50, "epsilon_end": 0.05, **_CLOSE_CALLS, "gamma": 0.98}
    return chosen | _run_of(500_000, 100_000) | {"value_scale": _value_scale(_random_rewards(task)), "trial_games": 8}


def _vectors(task: Task) -> Chosen:
    chosen = _run_of(200_000, 40_000) | {"epsilon_end": 0.05, "value_scale": 10}
    match task.original:
        case CartPole():
            # A pole that never falls teaches nothing about the ends of the track, so half the actions stay random.
            chosen |= {"epsilon_end": 0.5, "hidden": "64,64", "n_step": 4, "priority": 0.3, "lr": 3e-3, "lr_end": 1e-5}
            return chosen | _run_of(24_000, 5000, 4) | {"trial_games": 32}
        case MountainCar():
            return chosen | _run_of(100_000, 40_000) | {"epsilon_repeat": 0.95, "epsilon_end": 0.02}
        case Acrobot():
            return chosen | _run_of(100_000, 20_000)
        case LunarLander():
            chosen |= {"n_step": 3, "hidden": "128,128", "lr": 1e-3, "gamma": 0.995, "target_every": 50, "double": True}
            return chosen | _run_of(500_000, 80_000)
    rewards = _random_rewards(task)
    chosen["value_scale"] = _value_scale(rewards)
    return chosen | _CLOSE_CALLS | {"n_step": 3} if np.mean(rewards != 0) < 0.05 else chosen


def _random_rewards(task: Task) -> Array:
    world, rewards = task.world(0), []
    with world.running():
        for action in np.random.default_rng(0).integers(len(task.actions), size=300).tolist():
            reward, terminated, truncated = world.step(action)
            rewards.append(reward)
            if terminated or truncated:
                world.reset()
    return np.array(rewards)


def _value_scale(rewards: Array) -> float:
    """The power of ten nearest to what ten random steps earn or lose, and at least 1."""
    return float(10 ** np.clip(np.round(np.log10(1e-9 + 10 * np.abs(rewards).mean())), 0, 6))
