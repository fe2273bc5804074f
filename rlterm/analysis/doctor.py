"""Reading a run for the usual reasons why it is not learning."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from rlterm.agents.parts import Finding
from rlterm.analysis.facts import EARLY, RunFacts
from rlterm.core import tape
from rlterm.core.schedule import schedule
from rlterm.core.words import brief, number, plural
from rlterm.envs import exact, truth


def goal_out_of_reach(run: RunFacts) -> Iterator[Finding]:
    if run.task.model is None or not run.task.rewards or run.task.rewards[0] == run.task.rewards[1]:
        return
    needed, limit = run.task.model.steps_to_best_reward(), run.task.limit
    evidence = f"The goal is {plural(needed, 'step')} away at the least, and episodes are cut at {limit:,}."
    if needed <= limit:
        if run.model is None or run.task.score != "success" or run.best >= 0.5:
            return
        unlimited = exact.best_return(run.model)
        if not unlimited or run.best > unlimited / 2:
            return
        evidence = (
            f"Within {limit:,} steps no policy does better than {number(run.best)}; given time, {number(unlimited)}."
        )
    longer = 100 * math.ceil(max(needed / 7, limit / 50))
    yield Finding(
        "The goal is out of reach within the step limit.", evidence, f"{run.new} env.max_episode_steps={longer}"
    )


def discount_too_short(run: RunFacts) -> Iterator[Finding]:
    gamma, name = run.gamma, run.roles.get("discount", "")
    if gamma >= (wanted := run.usual.get(name, gamma)):
        return
    if run.model is not None and (v := truth.true_values(run.task, gamma)) is not None:
        greedy = exact.action_values(run.model, v, gamma).argmax(axis=1)
        score, delay = run.score(np.eye(len(run.task.actions))[greedy]), run.model.steps_to_best_reward()
        harm = f" Even solved exactly, this gamma scores {number(score)} of a possible {number(run.best)}."
        if not (run.short_of(run.best, score) or gamma**delay < 1e-3):
            return
        harm *= run.short_of(run.best, score)
    else:
        rewards, ends = run.rows["reward"], run.rows["terminated"]
        events = np.count_nonzero((rewards != np.median(rewards)) | (ends != 0)) if len(rewards) else 0
        delay, harm = len(rewards) // max(int(events), 1), ""
        if gamma > 0.9 or delay * (1 - gamma) < 3:
            return
    evidence = f"What matters comes about {delay:,} steps later, where gamma {gamma:g} leaves {gamma**delay:.1e} of it."
    yield Finding("The discount is too short for the reward's delay.", evidence + harm, f"tune {name}={wanted:g}")


def one_frame(run: RunFacts) -> Iterator[Finding]:
    if run.setting("frames") == 1 and run.task.gives_pixels:
        evidence = "frames is 1, and one picture does not show which way anything is moving."
        yield Finding(
            "The network sees one frame where motion matters.", evidence, f"{run.new} {run.roles['frames']}=4"
        )


def no_reward(run: RunFacts) -> Iterator[Finding]:
    agent, returns = run.agent, run.agent.recording.curve("return")
    episodes, same = int(agent.tape.clock.episodes), len(np.unique(returns.values)) <= 1
    if not (run.moves and agent.steps and same) or len(np.unique(run.rows["reward"])) > 1:
        return
    if (run.rows["reward"][0] and run.rows["terminated"].any()) or run.rows["reward"][0] > 0:
        return
    hopeful = (run.setting("optimism") or 0) > 0 or run.rows["reward"][0] < 0  # then values fall, and drive the search
    if hopeful:
        overdue = run.progress >= 0.5
    elif run.model is not None:
        luck = run.score(np.full(run.model.expected_reward.shape, 1 / len(run.task.actions)))
        hopeless = luck * episodes / max(run.progress, 1e-12) < 3
        overdue = episodes >= 100 and (luck * episodes > 10 or hopeless)
    else:
        overdue = agent.steps >= 10_000
    if overdue:
        evidence = f"In {brief(agent.steps)} steps and {plural(episodes, 'episode')}, every reward was the same."
        fix = _hopeful(run) if run.setting("optimism") == 0 else _bolder(run, 1)
        yield Finding("No reward seen yet, so there is nothing to learn from.", evidence, fix)


def exploration_ended(run: RunFacts) -> Iterator[Finding]:
    curve, name = run.agent.recording.curve("epsilon"), run.roles.get("exploration")
    if not (name and curve.steps.size and len(run.rows) == tape.ROWS and run.rows["epsilon"][-1] <= 0.05):
        return
    usual = schedule(run.usual_settings, name)
    usual_epsilon = np.interp(curve.steps, (0, usual.span), (usual.start, usual.end))
    explored, usually = (np.average(each, weights=curve.weights) for each in (curve.values, usual_epsilon))
    if explored < usually / 10 and run.shortfall:
        evidence = f"{name} is {number(run.rows['epsilon'][-1])}, and only {explored:.1%} of steps have explored."
        fix = f"tune {name}={usual.start:g} {name}_end={usual.end:g} {name}_steps={usual.span:.0f}"
        yield Finding("Exploration ended too early.", f"{evidence} {run.shortfall}", fix)


def states_never_visited(run: RunFacts) -> Iterator[Finding]:
    tables = run.parts.tables and run.task.model is not None and run.parts.tables()
    if not tables or tables.visits is None or tables.q is None:
        return
    reachable, initial = truth.live_states(run.task), run.setting("optimism")
    missed = reachable[tables.visits.reshape(run.task.states, -1).sum(axis=1)[reachable] == 0]
    patience = 1000 * len(reachable) if (initial or 0) <= 0 else run.settings["budget"] / 2
    if len(missed) >= 0.1 * len(reachable) and (run.agent.steps >= patience or run.progress >= 1) and run.shortfall:
        listed = ", ".join(run.task.describe(int(s)) for s in missed[:5])
        evidence = f"{len(missed):,} of {len(reachable):,} reachable states have no update, such as {listed}."
        blind = initial == 0 and (run.usual[run.roles["optimism"]] or run.rows["epsilon"].mean() > 0.3)
        yield Finding("Some states were never visited.", evidence, _hopeful(run) if blind else _bolder(run, 0.5))


def _hopeful(run: RunFacts) -> str:
    return f"{run.new} {run.roles['optimism']}={run.usual[run.roles['optimism']] or 1:g}"


def _bolder(run: RunFacts, chance: float) -> str:
    return f"tune {name}={chance:g}" if (name := run.roles.get("exploration")) else "play"


def one_action(run: RunFacts) -> Iterator[Finding]:
    if run.task.actions.size or run.task.states == 1:
        return
    greedy = run.rows["action"][run.rows["choice"] == tape.GREEDY].astype(int)
    settled = run.progress >= 2 * EARLY or (run.parts.network is None and run.rows["epsilon"].max(initial=0) <= 0.2)
    if not (run.moves and settled and len(greedy) >= 300 and len(run.task.actions) > 1):
        return
    counts = np.bincount(greedy)
    if counts.max() >= 0.995 * len(greedy) and run.shortfall:
        name = run.task.actions[int(counts.argmax())]
        evidence = f"{counts.max():,} of the last {len(greedy):,} greedy choices were the action {name!r}."
        fix = _bolder(run, 0.5)
        if (rule := run.roles.get("policy")) and run.settings[rule] != run.usual[rule]:
            fix = f"{run.new} {rule}={run.usual[rule]}"
        yield Finding("One action is always chosen.", f"{evidence} {run.shortfall}", fix)


def impossible_values(run: RunFacts) -> Iterator[Finding]:
    task, model = run.task, run.task.model
    rewards = task.rewards or (model is not None and (model.reward.min(), model.reward.max()))
    if not rewards or np.any((run.rows["reward"] < rewards[0]) | (run.rows["reward"] > rewards[1])):
        return  # a model may hold only the means of rewards that vary
    if run.setting("bonus"):  # which the agent adds to the rewards
        return
    horizon = min(1 / (1 - run.gamma) if run.gamma < 1 else math.inf, 100 * task.limit)
    once = model is not None and not (model.reward[model.successor < task.states] > 0).any()
    low, high = min(rewards[0], 0) * horizon, max(rewards[1], 0) * (1 if once else horizon)
    tables, updates = run.parts.tables and run.parts.tables(), run.agent.recording.updates()
    low, high = (-high, -low) if tables and tables.costs else (low, high)
    table = None if not tables else tables.q if tables.own_v is None else tables.own_v
    table = None if table is None or run.parts.others or run.parts.network else table[table != -np.inf]
    estimates = updates["before"][updates["table"] == 0]
    # An approximation may overshoot a little, and a lot in rare states; a table may not.
    values = np.quantile(estimates, (0.25, 0.75)) if table is None and len(estimates) else table
    slack = (0.5 if table is None else 1e-6) * max(high, -low)
    if values is not None and not low - slack <= values.min() <= values.max() <= high + slack:
        worst = values.min() if values.min() < low - slack else values.max()
        evidence = f"One is {number(worst)}, and these rewards allow {number(low)} to {number(high)}."
        if "behaviour" in run.roles:
            evidence += " Off-policy learning, bootstrapping and approximation can diverge together."
        fix = "check q-learning" if run.parts.by_user else _gentler(run) if table is None else run.new
        yield Finding("Values are beyond what the rewards allow.", evidence, fix)


def dead_units(run: RunFacts) -> Iterator[Finding]:
    shares = run.parts.network.dead_units() if run.parts.network else {}
    layer, share = max(shares.items(), key=lambda each: each[1], default=("", 0))
    if share >= 0.9:
        evidence = f"{share:.0%} of the units in {layer} are off for every recent input, so they get no gradient."
        yield Finding("The network has dead units.", evidence, _gentler(run))


def diverged(run: RunFacts) -> Iterator[Finding]:
    if (reason := run.agent.halted()) and not run.parts.settles:
        yield Finding("Learning has stopped.", f"{reason[0].upper()}{reason[1:]}.", _gentler(run))


def never_settles(run: RunFacts) -> Iterator[Finding]:
    if run.parts.settles and run.gamma == 1 and run.progress >= 1 and not run.agent.halted():
        evidence = (
            "They still move after the whole budget. With gamma 1, a policy that can go on for ever has no value."
        )
        yield Finding("The values do not settle.", evidence, f"{run.new} gamma=0.99")


def _gentler(run: RunFacts) -> str:
    if name := run.roles.get("behaviour"):  # off-policy, it can diverge at any step size
        return f"{run.new} {name}=policy"
    name = run.roles.get("step size")
    return f"{run.new} {name}={min(run.settings[name] / 10, run.usual[name]):g}" if name else run.new


CHECKS: tuple[Callable[[RunFacts], Iterator[Finding]], ...] = (
    goal_out_of_reach,
    discount_too_short,
    one_frame,
    diverged,
    never_settles,
    impossible_values,
    dead_units,
    no_reward,
    exploration_ended,
    states_never_visited,
    one_action,
)


def findings(run: RunFacts) -> list[Finding]:
    own = [finding for check in run.parts.checks for finding in check() if not finding.if_stuck or run.shortfall]
    own = [replace(each, evidence=f"{each.evidence} {run.shortfall}") if each.if_stuck else each for each in own]
    own = [replace(each, fix=re.sub(r"^new\b", lambda _: run.new, each.fix)) for each in own]
    return [finding for check in CHECKS for finding in check(run)] + own


def standing(run: RunFacts) -> tuple[bool, str]:
    """Whether the run is known to be doing well, and the evidence either way."""
    if (errors := run.prediction_errors) is not None:
        error, size = errors
        return error <= 0.1 * size, f"Its values are {number(error)} from the true ones, whose size is {number(size)}."
    if run.predicts:
        return False, "The true values are not known here, so nothing says how close it is."
    if (score := run.policy_score) is None:
        return False, "No episode has ended yet, so nothing says how well it does."
    told = f"The policy scores {number(score)}"
    if run.goal is not None:
        aim = "of a possible" if run.model is not None else "where the env counts as solved at"
        return not run.short_of(run.goal, score), f"{told} {aim} {number(run.goal)}."
    if human := run.task.baselines.get("human"):
        return not run.short_of(human, score), f"{told}, and a human {number(human)}."
    if not len(returns := run.agent.recording.curve("return").values):
        return False, f"{told}, and nothing says how well one can do here."
    first = returns[: max(1, len(returns) // 20)]
    return False, f"{told}, from {number(first.mean())} at first. Nothing says how well one can do here."
