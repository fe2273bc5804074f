"""The settings that deep methods share."""

from dataclasses import dataclass

from rlterm.core.settings import NO_END, Settings, restart_of, setting


@dataclass(frozen=True)
class NetworkSettings(Settings):
    network: str = setting(
        "", "your own torch module, as file.py:Class, in place of these layers", fixed=True, code=True
    )
    convs: str = setting("none", "convolutions as FILTERSxKERNEL/STRIDE, as in 16x8/4,32x4/2", fixed=True)
    conv_bias: bool = setting(False, "learn their biases; while those are 0, blank pixels cost nothing", fixed=True)
    hidden: str = setting("128,56", "units in each fully connected layer", fixed=True)
    device: str = setting(
        "auto", "auto is the CPU; cuda runs through torch, and is untried", choices=("auto", "cpu", "cuda"), fixed=True
    )
    precision: str = setting(
        "auto", "of a network that torch runs; auto is float32", choices=("auto", "float32", "bfloat16")
    )


@dataclass(frozen=True)
class OptimiserSettings(Settings):
    lr: float = setting(2e-3, "Adam's learning rate at the start", 0, 10)
    lr_end: float = setting(1e-4, "that rate once it has fallen", 0, 10, follows="lr")
    lr_steps: int = setting(200_000, "steps over which it falls", 1, NO_END, scales=True)
    lr_from: int = restart_of("lr")
    lr_hold: float = setting(0.0, "share of those steps before it begins to fall", 0, 0.99)
    adam_epsilon: float = setting(1e-5, "added to the root of Adam's second moment", 1e-12, 1)
    weight_decay: float = setting(0.0, "pull of each weight toward 0, times the learning rate", 0, 10)
    clip_norm: float = setting(0.0, "a gradient with a larger norm is shrunk to this; 0 clips none", 0)


@dataclass(frozen=True)
class TrialSettings(Settings):
    trial_every: int = setting(100_000, "steps between trials of greedy play; 0 holds none", 0, NO_END, scales=True)
    trial_start: int = setting(0, "steps before the first trial", 0, NO_END, scales=True)
    trial_games: int = setting(16, "greedy games in a trial", 1, 1024, fixed=True)
    trial_steps: int = setting(1000, "steps at which a trial's games are cut short", 1, 10**9, fixed=True)
