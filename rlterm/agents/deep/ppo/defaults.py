"""The settings that suit each kind of task."""

from typing import Any

from rlterm.agents.deep import setup
from rlterm.envs.atari import Atari
from rlterm.envs.control import Acrobot, CartPole, Pendulum
from rlterm.envs.lunar_lander import LunarLander
from rlterm.envs.task import Task
from rlterm.envs.toy_text import Taxi

Chosen = dict[str, Any]


def _run_of(steps: int, trials: int = 10) -> Chosen:
    return {"budget": steps, "lr_steps": steps, "trial_every": trials and steps // trials}


_USUAL = {"hidden": "64,64", "lr": 1e-3, "lr_end": 1e-5, "clip_norm": 0.5}

_PIXELS = {"frames": 4, "convs": "32x4/4,64x4/2", "hidden": "256", "size": 48, "activation": "relu", "shared": True}
_PIXELS |= {"rollout": 64, "epochs": 4, "batch": 128, "lr": 5e-4, "entropy_bonus": 0.01, "trial_games": 8}
_PIXELS |= _run_of(1_024_000, 5)

_ATARI = _PIXELS | {"size": 64, "convs": "32x4/4,64x4/2,64x3/2", "differences": True, "soft_clip": True}
_ATARI |= {"clip_rewards": True, "life_ends": True, "trial_steps": 5000, **_run_of(4_096_000, 4)}

_PONG = {"crop_top": 34, "crop_bottom": 16, "size": 40, "convs": _PIXELS["convs"], "differences": False}
_PONG |= {"gamma": 0.98, "lr": 1e-3, "trial_games": 4}


def defaults_for(task: Task) -> Chosen:
    if isinstance(task, Atari):
        return _USUAL | _ATARI | (_pong(task) if task.game == "pong" else {})
    if task.gives_pixels:
        chosen = _USUAL | _PIXELS | setup.picture_defaults(task)
    else:
        chosen = _USUAL | (_states(task) if task.states else _vectors(task))
    if task.continuous:  # an update's KL is a sum over the numbers of an action
        chosen |= {"entropy_bonus": 0.0, "lr": chosen["lr"] * min(1, 2 / task.actions.size**0.5)}
    return chosen


def _pong(task: Atari) -> Chosen:
    return _PONG | _run_of(2_048_000 if task.sticky or task.flicker else 614_400, 4)


def _states(task: Task) -> Chosen:
    chosen: Chosen = {"hidden": "64", "entropy_bonus": 0.02, "epochs": 4, "lr": 3e-3, "gae_lambda": 0.8}
    if isinstance(task.original, Taxi):  # or it learns never to pick up or drop off, which mostly cost
        chosen["entropy_bonus"] = 0.5
    return chosen | {"trial_games": 256 if task.compiled else 32} | _run_of(512_000)


def _vectors(task: Task) -> Chosen:
    chosen: Chosen = {"entropy_bonus": 0.01, **_run_of(307_200)}
    if task.observations.kind == "planes":
        convs = "16x3/1" if min(task.observations.shape[:2]) >= 5 else "none"
        return chosen | _PIXELS | {"frames": 1, "convs": convs, "hidden": "128", "lr": 1e-3}
    match task.original:
        case CartPole():
            return chosen | _run_of(102_400, 5) | {"rollout": 64, "epochs": 4, "lr": 2e-3, "trial_games": 32}
        case Acrobot():
            return chosen | {"epochs": 4, "lr": 2e-3}
        case Pendulum():
            return chosen | _run_of(303_104, 0) | {"copies": 4, "rollout": 1024, "epochs": 2, "gamma": 0.95, "lr": 3e-3}
        case LunarLander():
            # The likeliest actions can keep an engine lit on the pad, which only trials find out.
            chosen |= {"gamma": 0.995, "lr": 1.5e-3, **_run_of(614_400), "trial_start": 360_000, "trial_games": 40}
            # Noisy throttles keep firing on the ground, and then no landing is ever paid for.
            return chosen | {"std": 0.35, "gae_lambda": 0.97} if task.continuous else chosen
    return chosen
