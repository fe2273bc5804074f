"""PPO's settings."""

from dataclasses import dataclass

from rlterm.agents.deep.settings import NetworkSettings, OptimiserSettings, TrialSettings
from rlterm.agents.exploration import DiscountSettings
from rlterm.core.settings import setting
from rlterm.envs.preprocessing import PreprocessingSettings


@dataclass(frozen=True)
class PPOSettings(TrialSettings, OptimiserSettings, NetworkSettings, PreprocessingSettings, DiscountSettings):
    # Acting
    copies: int = setting(16, "copies of the environment, each taking one step a round", 1, 1024, fixed=True)
    rollout: int = setting(128, "steps that each copy takes between updates", 1, 10**7, fixed=True)
    std: float = setting(0.6, "σ of continuous actions at the start, where their range is ±1", 1e-3, 7, fixed=True)
    threads: int = setting(
        2, "the most cores to use: a second trains the critic, or more run Atari's emulators", 1, 256
    )

    # The networks
    activation: str = setting("tanh", "of the fully connected layers", choices=("tanh", "relu"), fixed=True)
    shared: bool = setting(False, "V is one more output of the actor, and has no network of its own", fixed=True)

    # Advantages
    gae_lambda: float = setting(0.95, "λ: how far an advantage follows the real rewards", 0, 1)
    life_ends: bool = setting(False, "a lost life counts as an end in advantages, though the game goes on", fixed=True)
    clip_rewards: bool = setting(False, "learn from rewards clipped to ±1", fixed=True)

    # An update
    epochs: int = setting(8, "passes over the rollout", 1, 1000)
    batch: int = setting(256, "samples in one step of Adam", 1, 65_536)
    clip: float = setting(0.2, "ε: a ratio gains nothing by going further than this from 1", 0, 1e6)
    entropy_bonus: float = setting(0.0, "weight of the policy's entropy in the objective", 0, 100)
    value_weight: float = setting(0.5, "weight of V's squared error in the objective", 0, 100)
    target_kl: float = setting(0.0, "an update ends after an epoch whose KL is above this; 0 sets no limit", 0)
