"""Reading a run for the usual reasons why it is not learning."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.custom import Custom
from rlterm.agents.tabular import tables
from rlterm.analysis.evaluate import best_possible
from rlterm.core import tape
from rlterm.core.arrays import Array
from rlterm.core.words import brief, number, plural
from rlterm.envs import exact

_EARLY = 0.1  # of the default budget


class Finding(NamedTuple):
    problem: str
    evidence: str
    fix: str  # a command


class Patient:
    """What the checks know of a run."""

    def __init__(self, agent: Agent, new: str) -> None:
        """`new` is the command that starts this run again."""
        self.agent, self.task, self.new = agent, agent.task, new
        self.settings = agent.settings.values()
        self.usual = agent.settings_class().changed(agent.defaults(self.task)).values()
        self.gamma = float(self.settings.get("gamma", 1))
        self.rows: Any = np.array([row.step for row in tape.latest(agent.tape, tape.ROWS)], agent.tape.now.dtype)
        self.model = self.task.model if self.task.states <= tables.MAX_GAUGED_STATES else None
        self.moves = agent.unit == "step"  # and not a backup or a simulation
        self.learns = agent.acts and "epsilon" in self.settings
        self.progress = agent.steps / min(self.settings["budget"], self.usual["budget"])

    def score(self, chances: Array) -> float:
        assert self.model is not None
        return exact.return_within(self.model, self.task.limit, chances) or 0.0

    @cached_property
    def best(self) -> float:
        return best_possible(self.task) or 0.0

    def short_of_best(self, score: float) -> bool:
        return self.best - score > 0.1 * abs(self.best)

    @cached_property
    def shortfall(self) -> str:
        """Evidence that the policy is poor, or nothing if it is good or still improving."""
        if self.model is not None and (chances := self.agent.policy(latest=True).chances()) is not None:
            score = self.score(chances)
            return f"The policy scores {number(score)} of a possible {number(self.best)}." * self.short_of_best(score)
        returns = self.agent.curve("return").values
        if len(returns) < 9:
            return ""
        early, _, late = np.array_split(returns, 3)
        noise = math.sqrt(early.var() / len(early) + late.var() / len(late))
        topped = self.task.spec.reward_threshold is not None and late.mean() >= self.task.spec.reward_threshold
        flat = late.mean() - early.mean() <= 2 * noise and not topped
        return f"The return has gone from {number(early.mean())} to {number(late.mean())}." * bool(flat)


def goal_out_of_reach(run: Patient) -> Iterator[Finding]:
    if run.task.model is None or not run.task.rewards or run.task.rewards[0] == run.task.rewards[1]:
        return
    needed, limit = run.task.model.steps_to_best_reward(), run.task.limit
    evidence = f"The goal is {plural(needed, 'step')} away at the least, and episodes are cut at {limit:,}."
    if needed <= limit:
        unlimited = (
            run.model is not None and run.task.score == "success" and run.best < 0.5 and exact.best_return(run.model)
        )
        if not unlimited or run.best > unlimited / 2:
            return
        evidence = (
            f"Within {limit:,} steps no policy does better than {number(run.best)}; given time, {number(unlimited)}."
        )
    longer = 100 * math.ceil(max(needed / 7, limit / 50))
    yield Finding(
        "The goal is out of reach within the step limit.", evidence, f"{run.new} env.max_episode_steps={longer}"
    )


def discount_too_short(run: Patient) -> Iterator[Finding]:
    gamma, wanted = run.gamma, run.usual.get("gamma", 1)
    if gamma >= wanted:
        return
    if run.model is not None and (v := tables.true_values(run.task, gamma)) is not None:
        greedy = exact.action_values(run.model, v, gamma).argmax(axis=1)
        score, delay = run.score(np.eye(len(run.task.actions))[greedy]), run.model.steps_to_best_reward()
        harm = f" Even solved exactly, this gamma scores {number(score)} of a possible {number(run.best)}."
        if not (run.short_of_best(score) or gamma**delay < 1e-3):
            return
        harm *= run.short_of_best(score)
    else:
        rewards, ends = run.rows["reward"], run.rows["terminated"]
        events = np.count_nonzero((rewards != np.median(rewards)) | (ends != 0)) if len(rewards) else 0
        delay, harm = len(rewards) // max(int(events), 1), ""
        if gamma > 0.9 or delay * (1 - gamma) < 3:
            return
    evidence = f"What matters comes about {delay:,} steps later, where gamma {gamma:g} leaves {gamma**delay:.1e} of it."
    yield Finding("The discount is too short for the reward's delay.", evidence + harm, f"tune gamma={wanted:g}")


def one_frame(run: Patient) -> Iterator[Finding]:
    if run.settings.get("frames") == 1 and run.task.gives_pixels:
        evidence = "frames is 1, and one picture does not show which way anything is moving."
        yield Finding("The network sees one frame where motion matters.", evidence, f"{run.new} frames=4")


def no_reward(run: Patient) -> Iterator[Finding]:
    agent, returns = run.agent, run.agent.curve("return")
    episodes, same = int(agent.tape.clock.episodes), len(np.unique(returns.values)) <= 1
    if not (run.moves and agent.steps and same) or len(np.unique(run.rows["reward"])) > 1:
        return
    if (run.rows["reward"][0] and run.rows["terminated"].any()) or run.rows["reward"][0] > 0:
        return
    hopeful = run.settings.get("initial", 0) > 0 or run.rows["reward"][0] < 0  # then values fall, and drive the search
    if hopeful:
        overdue = run.progress >= 0.5
    elif run.model is not None:
        luck = run.score(np.full(run.model.expected_reward.shape, 1 / len(run.task.actions)))
        hopeless = luck * episodes / max(run.progress, 1e-12) < 3
        overdue = episodes >= 100 and (luck * episodes > 10 or hopeless)
    else:
        overdue = agent.steps >= 10_000
    if overdue:
        evidence = (
            f"In {brief(agent.steps)} {agent.unit}s and {plural(episodes, 'episode')}, every reward was the same."
        )
        fix = f"{run.new} initial=1" if run.settings.get("initial") == 0 else "tune epsilon=1" if run.learns else "play"
        yield Finding("No reward seen yet, so there is nothing to learn from.", evidence, fix)


def exploration_ended(run: Patient) -> Iterator[Finding]:
    curve = run.agent.curve("epsilon")
    if not (run.learns and curve.steps.size and len(run.rows) == tape.ROWS and run.rows["epsilon"][-1] <= 0.05):
        return
    usual = run.usual["epsilon"], run.usual["epsilon_end"]
    usual_epsilon = np.interp(curve.steps, (0, run.usual["epsilon_steps"]), usual)
    explored, usually = (np.average(each, weights=curve.weights) for each in (curve.values, usual_epsilon))
    if explored < usually / 10 and run.shortfall:
        evidence = f"epsilon is {number(run.rows['epsilon'][-1])}, and only {explored:.1%} of steps have explored."
        until = run.agent.steps + run.usual["epsilon_steps"]
        fix = f"tune epsilon={usual[0]:g} epsilon_end={usual[1]:g} epsilon_steps={until}"
        yield Finding("Exploration ended too early.", f"{evidence} {run.shortfall}", fix)


def states_never_visited(run: Patient) -> Iterator[Finding]:
    agent = run.agent
    if run.task.model is None or agent.visits is None or agent.q is None:
        return
    reachable = tables.reachable(run.task)
    missed = reachable[agent.visits.reshape(run.task.states, -1).sum(axis=1)[reachable] == 0]
    patience = 1000 * len(reachable) if run.settings.get("initial", 0) <= 0 else run.settings["budget"] / 2
    if len(missed) >= 0.1 * len(reachable) and (agent.steps >= patience or run.progress >= 1):
        listed = ", ".join(run.task.describe(int(s)) for s in missed[:5])
        evidence = f"{len(missed):,} of {len(reachable):,} reachable states have no update, such as {listed}."
        blind = run.settings.get("initial") == 0 and (run.usual["initial"] or run.rows["epsilon"].mean() > 0.3)
        fix = f"{run.new} initial={run.usual['initial'] or 1:g}" if blind else "tune epsilon=0.5"
        yield Finding("Some states were never visited.", evidence, fix)


def one_action(run: Patient) -> Iterator[Finding]:
    greedy = run.rows["action"][run.rows["choice"] == tape.GREEDY].astype(int)
    settled = run.progress >= 2 * _EARLY or (run.agent.net is None and run.rows["epsilon"].max(initial=0) <= 0.2)
    if not (run.moves and settled and len(greedy) >= 300 and len(run.task.actions) > 1):
        return
    counts = np.bincount(greedy)
    if counts.max() >= 0.995 * len(greedy) and run.shortfall:
        name = run.task.actions[int(counts.argmax())]
        evidence = f"{counts.max():,} of the last {len(greedy):,} greedy choices were {name}."
        fix = "tune epsilon=0.5" if run.learns else "show values"
        if run.settings.get("policy") == "sign":
            fix = f"{run.new} policy=control"
        yield Finding("One action is always chosen.", f"{evidence} {run.shortfall}", fix)


def impossible_values(run: Patient) -> Iterator[Finding]:
    task, agent, model = run.task, run.agent, run.task.model
    rewards = task.rewards or (model is not None and (model.reward.min(), model.reward.max()))
    if not rewards:
        return
    horizon = min(1 / (1 - run.gamma) if run.gamma < 1 else math.inf, 100 * task.limit)
    once = model is not None and not (model.reward[model.successor < task.states] > 0).any()
    low, high = min(rewards[0], 0) * horizon, max(rewards[1], 0) * (1 if once else horizon)
    table = agent.parameters().get("q", agent.parameters().get("v"))
    # An approximation may overshoot a little, and a lot in rare states; a table may not.
    values = np.quantile(run.rows["before"], (0.25, 0.75)) if table is None and len(run.rows) else table
    slack = (0.5 if table is None else 1e-6) * max(high, -low)
    if values is not None and not low - slack <= values.min() <= values.max() <= high + slack:
        worst = values.min() if values.min() < low - slack else values.max()
        evidence = f"One is {number(worst)}, and these rewards allow {number(low)} to {number(high)}."
        fix = "check q-learning" if isinstance(agent, Custom) else _gentler(run) if table is None else run.new
        yield Finding("Values are beyond what the rewards allow.", evidence, fix)


def dead_units(run: Patient) -> Iterator[Finding]:
    layer, share = max(run.agent.dead_units().items(), key=lambda each: each[1], default=("", 0))
    if share >= 0.9:
        evidence = f"{share:.0%} of the units in {layer} are off for every recent input, so they get no gradient."
        yield Finding("The network has dead units.", evidence, _gentler(run))


def diverged(run: Patient) -> Iterator[Finding]:
    if (reason := run.agent.halted()) and not run.agent.settles:
        yield Finding("Learning has stopped.", f"{reason[0].upper()}{reason[1:]}.", _gentler(run))


def _gentler(run: Patient) -> str:
    name = next((name for name in ("lr", "alpha") if name in run.settings), "")
    return f"{run.new} {name}={min(run.settings[name] / 10, run.usual[name]):g}" if name else run.new


CHECKS: tuple[Callable[[Patient], Iterator[Finding]], ...] = (
    goal_out_of_reach,
    discount_too_short,
    one_frame,
    diverged,
    impossible_values,
    dead_units,
    no_reward,
    exploration_ended,
    states_never_visited,
    one_action,
)


def diagnose(agent: Agent, new: str) -> tuple[list[Finding], bool]:
    """What is wrong, and if nothing is, whether it is too early to tell."""
    run = Patient(agent, new)
    findings = [finding for check in CHECKS for finding in check(run)]
    exploring = agent.steps < run.settings.get("epsilon_steps", 0) and run.progress < 0.5
    early = not agent.halted() if agent.settles else run.progress < _EARLY or exploring
    return findings, early and not findings
