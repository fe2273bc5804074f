"""The experiments of the two papers, as data: what was published, with which settings, and what we assume."""

from typing import Any, NamedTuple

THESIS = "Torrents Vila (2024), Reinforcement Learning in Video Games"
SURVEY = "Min, Exploring reinforcement learning in the Atari environment: A survey"


class Experiment(NamedTuple):
    summary: str
    source: str
    published: str
    env: str
    algo: str
    settings: dict[str, Any]
    assumed: str
    difference: str
    figures: tuple[tuple[str, str], ...]  # a caption, and the words after `show`
    episodes: int = 0  # that the paper trained for; 0 means until it converges
    env_args: dict[str, Any] = {}  # noqa: RUF012
    default_algo: str = ""  # rlterm's own way to do the job, if that is another algorithm
    then_greedy: bool = False  # improve the predicted values once, with the model
    steps_per_episode: int = 0  # about; given for the slow experiments, to state their cost


_NO_LIMIT = "The published figure is the chance with no step limit; Gymnasium ends an episode at {} steps."
_LAKE = (("The policy and its values", "values"),)

_LINEAR = {"policy": "sign", "features": "polynomial", "degree": 2, "alpha": 0.001, "gamma": 0.95, "epsilon": 0.01}
_LINEAR_ASSUMED = (
    "The action is right where v(s) > 0, else left, as in the thesis's code. Inputs are scaled to about ±1, "
    "and weights start at 0."
)
_LINEAR_DIFFERENCE = (
    "Every reward is +1, so v(s) is soon positive everywhere and the cart always pushes right. The bias weight "
    "is large because returns are. The defaults keep the features, and learn one weight vector for each action."
)

_PLAIN_DQN = {
    **{"copies": 1, "updates": 1, "n_step": 1, "dueling": False, "double": False, "layer_norm": False},
    **{"normalize": False, "value_scale": 1, "priority": 0, "weight_decay": 0, "adam_epsilon": 1e-7, "lr": 1e-3},
    **{"epsilon_spread": False, "trial_every": 0, "clip_rewards": False, "actions": "all", "buffer": 10_000},
    **{"conv_bias": True, "action_gap": 0, "jitter": 0, "differences": False, "soft_clip": False, "life_ends": False},
    **{"window": 1, "work": 0, "log_rewards": False},
}
_THESIS_CNN = {
    **{"size": 84, "frames": 1, "crop_top": 0, "crop_bottom": 0, "grey_unit": 255},
    **{"convs": "16x8/4,32x4/2,32x3/1", "hidden": "64,64", "batch": 32},
}
_THESIS_DQN = _PLAIN_DQN | {"gamma": 0.99, "epsilon": 1, "epsilon_end": 0.01}
_SURVEY_DQN = _PLAIN_DQN | {
    **{"gamma": 0.8, "epsilon": 0.9, "epsilon_end": 0.05, "epsilon_curve": "exponential", "epsilon_steps": 200},
    **{"target_every": 0, "terminal_mask": False},
}
_SURVEY_ASSUMED = "epsilon_decay=200 is the time constant of an exponential, in steps; Adam; a buffer of 10,000"

EXPERIMENTS = {
    "lake-dp": Experiment(
        summary="FrozenLake 4x4 by dynamic programming",
        source=f"{THESIS}, section 3.5",
        published="82% success",
        env="frozenlake",
        algo="policy-iteration",
        settings={"gamma": 0.99, "order": "forward", "evaluations": 10**6},
        assumed="gamma 0.99, at which the thesis's policy is optimal.",
        difference=_NO_LIMIT.format(100),
        figures=_LAKE,
    ),
    "lake-mc": Experiment(
        summary="FrozenLake 4x4 by Monte Carlo",
        source=f"{THESIS}, section 3.5",
        published="78% success",
        env="frozenlake",
        algo="mc-prediction",
        settings={"policy": "random", "gamma": 0.99},
        episodes=2_000_000,
        then_greedy=True,
        default_algo="monte-carlo",
        assumed="The random policy is predicted and then improved once with the model, as in the thesis's code. "
        "gamma 0.99 and 2,000,000 episodes.",
        difference=f"{_NO_LIMIT.format(100)} One greedy step is not control, so it can stop short of the optimum.",
        figures=(("The random policy's values", "values"),),
    ),
    "lake-q": Experiment(
        summary="FrozenLake 4x4 by Q-learning",
        source=f"{THESIS}, section 3.5",
        published="the same policy as dynamic programming, 82% success",
        env="frozenlake",
        algo="q-learning",
        settings={"gamma": 0.99, "alpha": 0.01, "epsilon": 0.1},
        episodes=200_000,
        assumed="The thesis gives no values: gamma 0.99, alpha 0.01, epsilon 0.1 and 200,000 episodes.",
        difference=f"{_NO_LIMIT.format(100)} With the assumed settings a run can end on the 78% policy, "
        "which differs from the best in one rarely visited state.",
        figures=_LAKE,
    ),
    "lake8x8-dp": Experiment(
        summary="FrozenLake 8x8 by dynamic programming",
        source=f"{THESIS}, section 3.5",
        published="100% success",
        env="frozenlake8x8",
        algo="policy-iteration",
        settings={"gamma": 1, "order": "forward"},
        assumed="gamma 1, the only discount that is sure to prefer a safe route however long it is.",
        difference=f"{_NO_LIMIT.format(200)} The default gamma of 0.99 trades some safety for speed.",
        figures=_LAKE,
    ),
    "cartpole-mc": Experiment(
        summary="CartPole by linear gradient Monte Carlo",
        source=f"{THESIS}, section 4.6",
        published="about 10 steps, with a bias weight near 8",
        env="cartpole",
        algo="gradient-mc",
        settings=_LINEAR,
        episodes=100_000,
        assumed=_LINEAR_ASSUMED,
        difference=_LINEAR_DIFFERENCE,
        figures=(("Figure 4: the weights over time", "weight-curves 15"),),
    ),
    "cartpole-td": Experiment(
        summary="CartPole by linear semi-gradient TD(0)",
        source=f"{THESIS}, section 4.6",
        published="about 15 steps",
        env="cartpole",
        algo="semi-gradient-td",
        settings=_LINEAR,
        episodes=100_000,
        assumed=_LINEAR_ASSUMED,
        difference=f"{_LINEAR_DIFFERENCE} Why the thesis saw 15 steps, and not 9 or 10, is not known.",
        figures=(("Figure 5: the weights over time", "weight-curves 15"),),
    ),
    "cartpole-dqn-thesis": Experiment(
        summary="CartPole by the thesis's DQN",
        source=f"{THESIS}, section 6.1",
        published="reaches its cap of 400 steps after about 500 episodes",
        env="cartpole",
        env_args={"max_episode_steps": 400},
        algo="dqn",
        settings=_THESIS_DQN
        | {"hidden": "128,56", "epsilon_curve": "exponential", "epsilon_steps": 5000}
        | {"batch": 64, "warmup": 64, "target_every": 100},
        episodes=500,
        assumed="Adam at 0.001, batches of 64, a buffer of 10,000, a target copied every 100 updates, and epsilon "
        "falling exponentially to 0.01 with a time constant of 5,000 steps.",
        difference="The thesis reports swings in the return until the end, so the last weights are a matter of luck. "
        "The defaults lower the learning rate and keep the best weights.",
        figures=(
            ("Figure 6: mean Q", "chart mean-q"),
            ("Figure 7: return", "chart return"),
            ("Figure 10: epsilon", "chart epsilon"),
        ),
    ),
    "cartpole-dqn-survey": Experiment(
        summary="CartPole by the survey's DQN",
        source=f"{SURVEY}, Cartpole",
        published="scores that rise over 50 episodes; no number is given",
        env="cartpole",
        env_args={"max_episode_steps": 200},
        algo="dqn",
        settings=_SURVEY_DQN | {"hidden": "256", "batch": 64, "warmup": 64},
        episodes=50,
        assumed=f"One hidden layer of 256; {_SURVEY_ASSUMED}. CartPole-v0 is CartPole-v1 cut at 200 steps.",
        difference="The printed update has no terminal mask. With every reward +1, all values then tend to "
        "1/(1 − 0.8) = 5 and nothing tells good actions from bad. The survey's own run may have had a penalty "
        "that its text does not show.",
        figures=(("Figures 8 and 9: return", "chart return"),),
    ),
    "pong-dqn-thesis": Experiment(
        summary="Pong by the thesis's DQN",
        source=f"{THESIS}, section 6.2",
        published="-21 after 700 games",
        env="pong",
        algo="dqn",
        settings=_THESIS_DQN | _THESIS_CNN | {"epsilon_steps": 400_000, "warmup": 1000, "target_every": 1000},
        episodes=700,
        steps_per_episode=900,
        assumed="One 84x84 frame, which the first layer's 1,040 parameters imply; gamma 0.99, Adam at 0.001, a buffer "
        "of 10,000, a target copied every 1,000 updates, and epsilon falling over 400,000 steps.",
        difference="Why the thesis stayed at -21 is not known. One frame hides the ball's direction, which may be "
        "the cause; its text does not settle that.",
        figures=(("Figure 8: return", "chart return"), ("Figure 11: the network", "net")),
    ),
    "pong-dqn-survey": Experiment(
        summary="Pong by the survey's DQN",
        source=f"{SURVEY}, Pong Game",
        published="an increasing trend over 530 games; no number is given",
        env="pong",
        algo="dqn",
        settings=_SURVEY_DQN | _THESIS_CNN | {"frames": 4, "warmup": 32},
        episodes=530,
        steps_per_episode=900,
        assumed=f"The thesis's CNN on four frames; {_SURVEY_ASSUMED}; the update printed for CartPole.",
        difference="At gamma 0.8 a point 30 steps after a hit is worth 0.001, and the printed update has no target "
        "network. The survey gives too little to say how its own run went.",
        figures=(("Figure 15: return", "chart return"),),
    ),
}
