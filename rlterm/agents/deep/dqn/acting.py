"""DQN's loop. In a round, every copy of the env takes one step, and the network learns while they do."""

import math
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.deep.dqn.algorithm import Learner, update
from rlterm.agents.deep.dqn.replay import GOES_ON, LIFE_LOST, TERMINATED, TRUNCATED
from rlterm.agents.deep.episodes import count_episodes
from rlterm.agents.exploration import EpsilonGreedy, maximum
from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.tape import BY_USER, EPSILON, EXPLORING, NO_ACTION, Tape
from rlterm.envs.preprocessing import Frames
from rlterm.envs.vector import Outcome
from rlterm.networks.program import Passes


class Behaviour(NamedTuple):
    """Each array has a row for each copy."""

    network: Passes  # Q again, with room for the copies
    values: Array  # Q for what each now sees
    explore: EpsilonGreedy
    extra_epsilon: Array
    picks: Array  # among the network's outputs
    actions: Array  # the same, among the task's actions
    episodes: Array  # the return and the length so far


@kernel
def run(envs: Any, behaviour: Behaviour, learner: Learner, tape: Tape, rounds: int, forced: int) -> bool:
    """The tape follows the first copy. True means that the run must stop."""
    given, facts = learner.given, learner.facts
    for _ in range(rounds):
        tape.begin()
        tape.note_observation(envs.outcome.observations[0])
        choose(behaviour, learner, tape, forced)
        envs.send(behaviour.actions)
        learner.wrote.update = 0
        if facts.gathered >= given.warmup and learner.replay.tree[1] > 0:
            for left in range(affordable_updates(learner), 0, -1):
                update(learner, tape, left == 1)
        envs.receive()
        remember(envs.outcome, behaviour, learner, tape)
        look(behaviour, learner.replay.frames, facts)
        if facts.largest_value > given.horizon * max(facts.largest_reward, given.value_scale, 1.0):
            tape.halt()
        if tape.commit():
            return True
    return False


@kernel
def affordable_updates(learner: Learner) -> int:
    """An update costs more on a busy screen. A count of its work, unlike a clock, is the same in every replay."""
    given = learner.given
    if not given.work:
        return int(given.updates)
    return int(min(given.updates, given.work / max(learner.gauges.work, 1.0) + learner.rng.uniform()))


@kernel
def choose(behaviour: Behaviour, learner: Learner, tape: Tape, forced: int) -> None:
    replay, explore, now = learner.replay, behaviour.explore, tape.now
    for copy in range(len(behaviour.picks) - 1, -1, -1):
        now.epsilon = min(1.0, explore.schedule.at(tape.clock.steps) + behaviour.extra_epsilon[copy])
        pick, now.choice = explore.pick(behaviour.values[copy], now.epsilon)
        if now.choice == EXPLORING and explore.rng.uniform() < learner.given.epsilon_repeat:
            pick = replay.actions[replay.frames.shifted(replay.frames.newest[copy], -1)]
        if copy == 0 and forced != NO_ACTION:
            pick, now.choice = forced, BY_USER
        behaviour.picks[copy], behaviour.actions[copy] = pick, learner.choices[pick]
    now.action, learner.wrote.value = behaviour.actions[0], maximum(behaviour.values[0])
    tape.plot(EPSILON, now.epsilon)


@kernel
def remember(outcome: Outcome, behaviour: Behaviour, learner: Learner, tape: Tape) -> None:
    given, facts = learner.given, learner.facts
    count_episodes(outcome, behaviour.episodes, tape)
    window = given.warmup + given.window * max(facts.gathered - given.warmup, 0.0)
    for copy in range(len(behaviour.picks)):
        reward, ending = outcome.rewards[copy], LIFE_LOST if outcome.life_lost[copy] and given.life_ends else GOES_ON
        if outcome.terminated[copy] or outcome.truncated[copy]:
            ending = TERMINATED if outcome.terminated[copy] else TRUNCATED
        reward = as_learned(reward, given, learner.gauges)
        reached, fresh = outcome.reached[copy], outcome.observations[copy]
        learner.replay.store_step(copy, behaviour.picks[copy], reward, ending, reached, fresh)
        if given.window < 1 and tape.clock.steps < given.window_steps:
            learner.replay.expire(copy, int(window) // len(behaviour.picks) + learner.replay.n_step)
        facts.gathered, facts.largest_reward = facts.gathered + 1, max(facts.largest_reward, abs(reward))


@kernel
def as_learned(reward: float, given: Any, gauges: Any) -> float:
    if reward and given.log_rewards:
        gauges.smallest_reward = min(abs(reward), gauges.smallest_reward or math.inf)
        reward = math.copysign(1 + math.log(abs(reward) / gauges.smallest_reward), reward)
    return min(max(reward, -1.0), 1.0) if given.clip_rewards else reward


@kernel
def look(behaviour: Behaviour, frames: Frames, facts: Any) -> None:
    """Value what each copy now sees."""
    network, values = behaviour.network, behaviour.values
    frames.write_inputs(frames.newest, network, np.int64(0), behaviour.explore.rng)
    network.forward(len(values), False)
    for copy in range(len(values)):
        for a in range(values.shape[1]):
            q = network.outputs[copy, a]
            values[copy, a] = q if math.isfinite(q) else 0.0
            facts.largest_value = max(facts.largest_value, abs(q) if math.isfinite(q) else math.inf)
