"""Playing a policy in the real Gymnasium env, beside the exact answer where the model is known."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rlterm.agents.policy import Policy
from rlterm.core.arrays import Array
from rlterm.core.random import derive
from rlterm.core.usercode import blamed
from rlterm.envs import exact
from rlterm.envs.task import Task
from rlterm.envs.truth import best_possible


@dataclass(repr=False)
class Scores:
    policy: str
    score: str
    mean: float
    interval: tuple[float, float]  # 95%
    episodes: int
    limit: int
    exact: float | None = None  # within the step limit
    exact_unlimited: float | None = None
    best: float | None = None
    best_unlimited: float | None = None
    baselines: dict[str, float] = field(default_factory=dict)  # published scores, such as a human's
    returns: list[float] = field(default_factory=list)


def half_width(samples: Array) -> Array:
    """Of Student's 95% interval for the mean along the first axis."""
    from scipy.special import stdtrit

    count = len(samples)
    if count < 2:
        return np.full(samples.shape[1:], np.inf)
    return np.asarray(stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / math.sqrt(count))


def interval(returns: Array) -> tuple[float, float]:
    """Wilson's interval for successes, which stays honest at 0% and 100%, and Student's for the rest."""
    count, mean = len(returns), float(returns.mean())
    if np.isin(returns, (0, 1)).all():
        pull = 1.96**2 / count
        centre, half = ((mean + pull / 2) / (1 + pull), math.sqrt(pull * (mean * (1 - mean) + pull / 4)) / (1 + pull))
        return min(mean, max(0.0, centre - half)), max(mean, min(1.0, centre + half))
    half = float(half_width(returns))
    return mean - half, mean + half


def play(task: Task, policy: Policy, episodes: int, seed: int, progress: Callable[[int], None]) -> Array:
    """Each episode's return. `progress` hears, every so often, how many are done."""
    returns = np.zeros(episodes)
    with blamed(task.title), task.make() as env:
        for episode in range(episodes):
            observation, _ = env.reset(seed=None if episode else derive(seed, "evaluate") >> 33)
            policy.reset()
            total, t, ended = 0.0, 0, False
            while not (ended or policy.finished):
                if t % 64 == 0:
                    progress(episode)
                observation, reward, terminated, truncated, _ = env.step(policy(observation))
                total, t, ended = total + task.discount**t * float(reward), t + 1, terminated or truncated
            returns[episode] = total
    return returns


def evaluate(task: Task, policy: Policy, episodes: int, seed: int, progress: Callable[[int], None]) -> Scores:
    returns = play(task, policy, episodes, seed, progress)
    scores = Scores(policy.label, task.score, float(returns.mean()), interval(returns), episodes, task.limit)
    scores.returns, scores.baselines = returns.tolist(), dict(task.baselines)
    if task.model is not None and (chances := policy.chances()) is not None:
        scores.exact = exact.return_within(task.model, task.limit, chances)
        scores.exact_unlimited = exact.return_unlimited(task.model, chances)
        if task.features is None:
            scores.best, scores.best_unlimited = best_possible(task), exact.best_return(task.model)
    return scores
