"""The settings that deep methods share."""

from dataclasses import dataclass

from rlterm.core.settings import Settings, setting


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
class TrialSettings(Settings):
    trial_every: int = setting(100_000, "steps between trials of greedy play; 0 holds none", 0, 10**15, scales=True)
    trial_start: int = setting(0, "steps before the first trial", 0, 10**15, scales=True)
    trial_games: int = setting(16, "greedy games in a trial", 1, 1024, fixed=True)
    trial_steps: int = setting(1000, "steps at which a trial's games are cut short", 1, 10**9, fixed=True)
