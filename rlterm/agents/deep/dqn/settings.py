"""DQN's settings."""

from dataclasses import dataclass

from rlterm.agents.deep.settings import NetworkSettings, OptimiserSettings, TrialSettings
from rlterm.agents.exploration import ExplorationSettings
from rlterm.core.settings import NO_END, setting
from rlterm.envs.preprocessing import PreprocessingSettings
from rlterm.envs.preprocessing.preprocessor import MOST_JITTER


@dataclass(frozen=True)
class DQNSettings(TrialSettings, OptimiserSettings, NetworkSettings, PreprocessingSettings, ExplorationSettings):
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
    window: float = setting(1.0, "share of the steps so far, the latest, that replay draws from", 0, 1, fixed=True)
    window_steps: int = setting(NO_END, "the step after which none leaves that window", 0, NO_END, scales=True)
    warmup: int = setting(500, "steps gathered before the first update", 0, NO_END)
    batch: int = setting(128, "samples in one update", 1, 65_536)
    updates: int = setting(1, "updates a round", 0, 1000)
    work: float = setting(0.0, "fewer are made if they would touch more active units than this; 0 is no limit", 0)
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
    log_rewards: bool = setting(False, "learn from ±(1 + ln k) for a reward k times the smallest", fixed=True)
    action_gap: float = setting(0.0, "lower a target by this share of its action's gap to the best", 0, 0.99)

    # The optimiser
    huber: float = setting(0.0, "error beyond which the loss grows linearly; 0 keeps it squared", 0)
    average: int = setting(100, "updates over which the weights sent to trial are averaged", 1, 10**9)
