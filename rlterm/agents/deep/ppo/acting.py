"""PPO's loop. In a round, every copy of the env takes one step. The round that fills the rollout ends in an update."""

import math
from typing import Any

from rlterm.agents.deep.episodes import count_episodes
from rlterm.agents.deep.ppo.algorithm import Learner, evaluate, update, value_at
from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.tape import BY_USER, ERROR, GIVEN, Tape
from rlterm.envs.vector import Outcome


@kernel
def run(envs: Any, learner: Learner, episodes: Array, tape: Tape, rounds: int, forced: Array) -> bool:
    """The tape follows the first copy, whose action is `forced` unless that is empty. True means stop."""
    rollout, facts, copies = learner.rollout, learner.facts, len(episodes)
    for _ in range(rounds):
        first = int(facts.gathered)
        tape.begin()
        tape.note_observation(envs.outcome.observations[0])
        choose(learner, first, tape, forced)
        envs.send(learner.policy.sent)
        envs.receive()
        remember(envs.outcome, learner, first)
        count_episodes(envs.outcome, episodes, tape)
        look(learner)
        for copy in range(copies):
            if rollout.goes_on[first + copy]:
                rollout.next_values[first + copy] = value_at(learner, copy)
        facts.gathered += copies
        record(learner, first, tape)
        if facts.gathered == len(rollout.slots):
            update(learner, tape)
            facts.gathered = 0
            look(learner)
        if facts.diverged:
            tape.halt()
        if tape.commit():
            return True
    return False


@kernel
def look(learner: Learner) -> None:
    """Leave π(·|s) and V(s) for what each copy now sees in the networks' outputs, where `choose` finds them."""
    actor, critic, column = learner.actor.passes.outputs, learner.critic.passes.outputs, learner.critic.value_column
    evaluate(learner, learner.actor.frames.newest)
    for copy in range(len(learner.actor.frames.newest)):
        size = abs(critic[copy, column])
        for k in range(int(learner.given.outputs)):
            size += abs(actor[copy, k])
        if not size < 1e15:  # a NaN must not reach the env or the tape
            actor[copy], critic[copy, column], learner.facts.diverged = 0, 0, 1


@kernel
def choose(learner: Learner, first: int, tape: Tape, forced: Array) -> None:
    rollout, policy, outputs = learner.rollout, learner.policy, learner.actor.passes.outputs
    for copy, slot in enumerate(learner.actor.frames.newest):
        i = first + copy
        rollout.slots[i], rollout.values[i] = slot, value_at(learner, copy)
        rollout.log_pi[i] = policy.sample(outputs[copy], learner.rng, rollout.actions[i])
        policy.send(rollout.actions[i], copy)
    if len(forced):
        for k in range(len(forced)):
            rollout.actions[first, k] = forced[k]
        rollout.log_pi[first] = policy.assess(outputs[0], forced)[0]
        policy.send(forced, 0)
    tape.note_action(policy.sent[0])
    tape.now.choice = BY_USER if len(forced) else GIVEN


@kernel
def remember(outcome: Outcome, learner: Learner, first: int) -> None:
    rollout, frames, given = learner.rollout, learner.actor.frames, learner.given
    for copy in range(len(frames.newest)):
        i, reward, over = first + copy, outcome.rewards[copy], outcome.terminated[copy] or outcome.truncated[copy]
        ended = outcome.terminated[copy] or (outcome.life_lost[copy] and given.life_ends != 0)
        rollout.rewards[i] = min(max(reward, -1.0), 1.0) if given.clip_rewards else reward
        rollout.goes_on[i], rollout.next_values[i] = not (over or ended), 0.0
        if over and not ended:  # time ran out, so the state reached is still worth its value
            frames.add_frame(copy, outcome.reached[copy], False)
            evaluate(learner, frames.newest[copy : copy + 1])
            value = value_at(learner, 0)
            rollout.next_values[i] = value if abs(value) < math.inf else 0.0
            frames.newest[copy] = rollout.slots[i]  # the next episode's first frame takes its place
        frames.add_frame(copy, outcome.observations[copy], over)


@kernel
def record(learner: Learner, i: int, tape: Tape) -> None:
    rollout, wrote, γ = learner.rollout, learner.wrote, learner.given.gamma
    wrote.pi, wrote.value, wrote.next_value = math.exp(rollout.log_pi[i]), rollout.values[i], rollout.next_values[i]
    wrote.learned_reward, wrote.discount = rollout.rewards[i], γ
    wrote.delta = rollout.rewards[i] + γ * rollout.next_values[i] - rollout.values[i]
    wrote.steps_to_update = len(rollout.slots) - learner.facts.gathered
    tape.plot(ERROR, abs(wrote.delta))
