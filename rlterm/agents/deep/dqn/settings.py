"""DQN's settings, and those that suit each kind of task."""

from dataclasses import dataclass
from typing import Any

from rlterm.agents.deep.settings import NetworkSettings, TrialSettings
from rlterm.agents.exploration import ExplorationSettings
from rlterm.core.settings import restart_of, setting
from rlterm.envs.atari import Atari
from rlterm.envs.control import Acrobot, CartPole, MountainCar
from rlterm.envs.preprocessing import PreprocessingSettings
from rlterm.envs.preprocessing.preprocessor import MOST_JITTER
from rlterm.envs.task import Task


@dataclass(frozen=True)
class DQNSettings(TrialSettings, NetworkSettings, PreprocessingSettings, ExplorationSettings):
    # Acting
    epsilon_curve: str = setting("linear", "how epsilon falls", choices=("linear", "exponential"))
    epsilon_spread: bool = setting(False, "give the copies from 0 to 4 times epsilon_end, the first copy 0")
    epsilon_repeat: float = setting(0.0, "chance that exploring repeats the last action, so as to get further", 0, 1)
    copies: int = setting(16, "copies of the environment, each taking one step a round", 1, 1024, fixed=True)
    actions: str = setting("all", "the actions to choose among, as in noop,up,down", fixed=True)
    threads: int = setting(1, "the most cores to use; those beyond the first run Atari's emulators", 1, 256)

    # The network's last layers
    layer_norm: bool = setting(True, "normalise the last hidden layer", fixed=True)
    dueling: bool = setting(True, "learn a state's value and its actions' advantages apart", fixed=True)
    value_scale: float = setting(1.0, "multiplies the outputs, so that they can stay near 1", 1e-6, 1e6, fixed=True)

    # Replay
    buffer: int = setting(100_000, "observations that replay holds", 1, 10**12, fixed=True)
    warmup: int = setting(500, "steps gathered before the first update", 0, 10**15)
    batch: int = setting(128, "samples in one update", 1, 65_536)
    updates: int = setting(1, "updates a round", 0, 1000)
    priority: float = setting(0.0, "samples are drawn in proportion to their error to this power", 0, 1)
    correction: float = setting(0.0, "how far importance weights undo that bias", 0, 1)
    jitter: int = setting(0, "a replayed picture is moved at random by up to this many pixels", 0, MOST_JITTER)

    # The target
    n_step: int = setting(5, "rewards summed before the bootstrap", 1, 64, fixed=True)
    double: bool = setting(False, "the live network picks the bootstrap's action, and the target network values it")
    target_every: int = setting(10, "updates between copies to the target network; 0 uses none", 0, 10**9)
    terminal_mask: bool = setting(True, "bootstrap nothing after an episode's end")
    life_ends: bool = setting(False, "a lost life counts as an end in targets, though the game goes on", fixed=True)
    clip_rewards: bool = setting(False, "learn from rewards clipped to ±1", fixed=True)
    action_gap: float = setting(0.0, "lower a target by this share of its action's gap to the best", 0, 0.99)

    # The optimiser
    huber: float = setting(0.0, "error beyond which the loss grows linearly; 0 keeps it squared", 0)
    lr: float = setting(2e-3, "Adam's learning rate at the start", 0, 10)
    lr_end: float = setting(1e-4, "that rate once it has fallen", 0, 10, follows="lr")
    lr_steps: int = setting(200_000, "steps over which it falls", 1, 10**15, scales=True)
    lr_from: int = restart_of("lr")
    lr_hold: float = setting(0.0, "share of those steps before it begins to fall", 0, 0.99)
    adam_epsilon: float = setting(1e-5, "added to the root of Adam's second moment", 1e-12, 1)
    weight_decay: float = setting(0.0, "pull of each weight toward 0, times the learning rate", 0, 10)
    clip_norm: float = setting(0.0, "a gradient with a larger norm is shrunk to this; 0 clips none", 0)
    average: int = setting(100, "updates over which the weights sent to trial are averaged", 1, 10**9)


def _run_of(steps: int, exploring: int, trials: int = 10) -> dict[str, Any]:
    return {"budget": steps, "lr_steps": steps, "epsilon_steps": exploring, "trial_every": steps // trials}


_PIXELS = {"frames": 4, "convs": "32x4/4,64x4/2", "hidden": "256", "size": 48, "clip_rewards": True}
_PIXELS |= {"copies": 24, "batch": 64, "warmup": 4000, "priority": 0.5, "target_every": 40, "epsilon_end": 0.02}
_PIXELS |= {"lr": 1e-3, "lr_end": 5e-5, "lr_hold": 0.5, "adam_epsilon": 1.5e-4, "weight_decay": 0.1}
_PIXELS |= {"trial_games": 8, **_run_of(1_000_000, 50_000)}

_ATARI = _PIXELS | {"size": 64, "convs": "32x4/4,64x4/2,64x3/2", "differences": True, "soft_clip": True, "jitter": 2}
_ATARI |= {"updates": 2, "buffer": 500_000, "target_every": 100, "action_gap": 0.5, "life_ends": True, "lr": 5e-4}
_ATARI |= {"epsilon_end": 0.01, "epsilon_repeat": 0.5, "weight_decay": 0.05, "average": 1000, "lr_end": 2e-5}
_ATARI |= {"trial_steps": 5000, **_run_of(2_400_000, 72_000, 4)}

_PONG = _PIXELS | {"crop_top": 34, "crop_bottom": 16, "size": 40, "gamma": 0.98, "copies": 20, "updates": 3}

# With nothing left to chance, one lost point can repeat for ever. Greedy copies find such loops, and trials skip them.
_CERTAIN_PONG = {"grey_unit": 16, "epsilon_spread": True, **_run_of(280_000, 20_000, 14)}
_CERTAIN_PONG |= {"trial_start": 240_000, "trial_games": 3, "trial_steps": 3000}

# Games cut short favour lucky weights, and those that score fast but lose more points. So: few trials, whole games.
_NOISY_PONG = {"buffer": 160_000, "epsilon_end": 0.01, "lr_hold": 0.25, "lr_end": 2e-5, "weight_decay": 0.05}
_NOISY_PONG |= {"average": 400, "trial_steps": 10_000, **_run_of(1_200_000, 24_000, 8), "trial_start": 1_050_000}

_FLICKERING = {"frames": 8, "copies": 24, **_run_of(960_000, 24_000, 8), "trial_start": 840_000}


def _atari(task: Atari) -> dict[str, Any]:
    if task.game != "pong":
        return _ATARI
    chosen = _PONG | (_NOISY_PONG if task.sticky or task.flicker else _CERTAIN_PONG)
    if len(task.actions) == 6:  # three of them only add the fire button
        chosen["actions"] = "noop,up,down"
    return chosen | _FLICKERING if task.flicker else chosen


def defaults(task: Task) -> dict[str, Any]:
    if isinstance(task, Atari):
        return _atari(task) | {"threads": 2}
    if task.states:
        return _run_of(100_000, 50_000) | {"n_step": 1, "epsilon_end": 0.1, "trial_games": 256, "hidden": "64"}
    if task.gives_pixels:
        side = min(task.observations.shape[:2])
        return _PIXELS if side >= 48 else _PIXELS | {"size": side, "convs": "none"}
    chosen, task = _run_of(200_000, 40_000) | {"epsilon_end": 0.05, "value_scale": 10}, task.original
    if isinstance(task, CartPole):
        # A pole that never falls teaches nothing about the ends of the track, so half the actions stay random.
        chosen |= {"epsilon_end": 0.5, "hidden": "64,64", "n_step": 4, "priority": 0.3, "lr": 3e-3, "lr_end": 1e-5}
        return chosen | _run_of(24_000, 5000, 4)
    if isinstance(task, MountainCar):
        return chosen | _run_of(100_000, 40_000) | {"epsilon_repeat": 0.95, "epsilon_end": 0.02}
    if isinstance(task, Acrobot):
        return chosen | _run_of(100_000, 20_000)
    return chosen
