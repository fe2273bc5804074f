"""Proximal policy optimisation (Schulman et al., 2017).

Every copy of the env follows π for `rollout` steps (see `acting`). Then comes an update:

    advantages  Â = δ + γλ·δ′ + (γλ)²·δ″ + …, where δ = r + γ·V(s′) − V(s)
    for each epoch, for each batch of the shuffled samples:
        ratio      ρ = π(a|s) / π_old(a|s)
        objective  the mean of min(ρ·Â, clip(ρ, 1 − ε, 1 + ε)·Â) + β·entropy − c·(V(s) − return)²
        optimise   one step of Adam up that objective
    record      the last batch's sample whose ratio is furthest from 1, for `why`

The networks may be compiled or torch's: `Passes` is the same for both.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.deep.ppo.rollout import Rollout
from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.random import Random
from rlterm.core.schedule import Schedule
from rlterm.core.tape import CURVES, Tape
from rlterm.core.threads import JobQueue
from rlterm.envs.preprocessing import Frames
from rlterm.networks.adam import Adam, clipping
from rlterm.networks.program import Passes

OWN_CURVES = "entropy", "KL", "clipped share", "explained variance", "value loss"
ENTROPY, KL, CLIPPED, EXPLAINED, VALUE_LOSS = range(len(CURVES), len(CURVES) + len(OWN_CURVES))
POLICY = 1  # the `table` of its update on the tape

# On the tape: the first copy's step, the latest update as a whole, and one sample of that.
_OF_STEP = "pi", "value", "next_value", "learned_reward", "discount", "delta", "steps_to_update"
_OF_UPDATE = "update", "epochs_run", "entropy", "kl", "clipped_share", "explained_variance", "value_loss"
_OF_SAMPLE = "sample", "sample_action", "advantage", "raw_advantage", "ratio", "clipped_ratio", "objective"
COLUMNS = *_OF_STEP, *_OF_UPDATE, *_OF_SAMPLE

# `gathered` counts the rollout's samples. V = value_mean + value_scale·output.
FACTS = "updates", "gathered", "lr", "value_mean", "value_scale", "diverged"
_SCALE_MEMORY = 20  # updates


class Trained(NamedTuple):
    """A network, with all that it needs to learn while the other does."""

    passes: Passes
    adam: Adam
    frames: Frames
    slots: Array  # of its batch
    is_actor: bool
    value_column: int  # among its outputs, or -1


class Learner(NamedTuple):
    actor: Trained
    critic: Trained  # the actor again, if they are shared
    policy: Any  # a `Categorical` or a `Gaussian`
    std_adam: Adam
    rollout: Rollout
    lr: Schedule
    rng: Random
    queue: JobQueue
    given: Any  # the settings that are numbers, by name
    facts: Any
    wrote: Any  # `COLUMNS`, on the tape


@kernel
def update(learner: Learner, tape: Tape) -> None:
    rollout, given, facts, wrote = learner.rollout, learner.given, learner.facts, learner.wrote

    estimate_advantages(rollout, int(given.copies), given.gamma, given.gae_lambda)
    wrote.explained_variance = explained_variance(rollout)
    follow_returns(facts, rollout.returns)
    standardise(rollout.advantages)

    facts.lr = learner.lr.at(tape.clock.steps)
    for i in range(len(rollout.order)):
        rollout.order[i] = i
    for epoch in range(int(given.epochs)):
        shuffle(rollout.order, learner.rng)
        wrote.epochs_run = epoch + 1
        wrote.entropy = wrote.kl = wrote.clipped_share = wrote.value_loss = 0
        Epoch(learner).run_epoch()
        if facts.diverged:
            wrote.entropy = wrote.kl = wrote.value_loss = wrote.ratio = 0
            return
        if 0 < given.target_kl < wrote.kl:
            break
    record(learner, tape)


@kernel
def estimate_advantages(rollout: Rollout, copies: int, γ: float, λ: float) -> None:
    """Generalised advantage estimation (Schulman et al., 2016)."""
    Â = rollout.advantages
    for i in range(len(Â) - 1, -1, -1):
        δ = rollout.rewards[i] + γ * rollout.next_values[i] - rollout.values[i]
        Â[i] = δ + (γ * λ * Â[i + copies] if rollout.goes_on[i] and i + copies < len(Â) else 0.0)
        rollout.returns[i] = Â[i] + rollout.values[i]


@kernel
def train(learner: Learner, network: Trained) -> None:
    """One network's pass over the rollout, in batches of equal size."""
    rollout, given, samples = learner.rollout, learner.given, len(learner.rollout.order)
    batches = -(-samples // int(given.batch))
    for k in range(batches):
        batch = rollout.order[k * samples // batches : (k + 1) * samples // batches]
        for row, i in enumerate(batch):
            network.slots[row] = rollout.slots[i]
        network.frames.write_inputs(network.slots[: len(batch)], network.passes, np.int64(0), learner.rng)
        network.passes.forward(len(batch), True)
        if network.is_actor:
            policy_slopes(learner, batch)
        if network.value_column >= 0:
            value_slopes(learner, batch)
        network.passes.backward(len(batch))

        squared_norm = network.adam.squared_norm() + (learner.std_adam.squared_norm() if network.is_actor else 0.0)
        if not math.isfinite(squared_norm):  # a NaN must not reach the weights
            learner.facts.diverged = 1
            return
        α, scale = learner.facts.lr, clipping(squared_norm, given.clip_norm)
        network.adam.descend(α, given.adam_epsilon, given.weight_decay, scale)
        if network.is_actor:
            learner.std_adam.descend(α, given.adam_epsilon, 0.0, scale)
            learner.policy.refresh()


@kernel
def policy_slopes(learner: Learner, batch: Array) -> None:
    """The derivative of −[ min(ρ·Â, clip(ρ)·Â) + β·entropy ] by the actor's outputs."""
    actor, rollout, policy, wrote = learner.actor.passes, learner.rollout, learner.policy, learner.wrote
    ε, β, share = learner.given.clip, learner.given.entropy_bonus, 1 / len(batch)
    entropies = divergences = clipped = 0.0
    furthest, distance, its_ratio = 0, -1.0, 1.0
    for row, i in enumerate(batch):
        outputs, action = actor.outputs[row], rollout.actions[i]
        log_pi, entropy = policy.assess(outputs, action)
        log_ratio = min(log_pi - rollout.log_pi[i], 20.0)
        ρ, Â = math.exp(log_ratio), rollout.advantages[i]
        is_flat = ρ * Â > min(max(ρ, 1 - ε), 1 + ε) * Â  # then the minimum is the clipped term, which has no slope
        slope = 0.0 if is_flat else ρ * Â  # by ln π(a|s)
        policy.differentiate(outputs, action, entropy, -slope * share, -β * share, actor.slopes[row])

        entropies, clipped = entropies + entropy, clipped + (abs(ρ - 1) > ε)
        divergences += ρ - 1 - log_ratio  # whose mean is KL(π_old ‖ π)
        if abs(log_ratio) > distance:
            furthest, distance, its_ratio = i, abs(log_ratio), ρ
    wrote.sample, wrote.ratio = furthest, its_ratio
    wrote.entropy += entropies / len(rollout.order)
    wrote.kl += divergences / len(rollout.order)
    wrote.clipped_share += clipped / len(rollout.order)


@kernel
def value_slopes(learner: Learner, batch: Array) -> None:
    """The derivative of c·(V(s) − return)² by the critic's output, in the critic's own scale."""
    critic, column, returns = learner.critic.passes, learner.critic.value_column, learner.rollout.returns
    mean, scale, c, squares = learner.facts.value_mean, learner.facts.value_scale, learner.given.value_weight, 0.0
    for row, i in enumerate(batch):
        error = critic.outputs[row, column] - (returns[i] - mean) * (1 / scale)
        critic.slopes[row, column], squares = 2 * c / len(batch) * error, squares + error * error
    learner.wrote.value_loss += squares * scale**2 / len(returns)


@compiled
class Epoch(NamedTuple):
    """The actor and the critic learn apart, so a second thread can take one of them. The result is the same."""

    learner: Learner

    def run_epoch(self) -> None:
        self.learner.queue.post_jobs(1 if self.learner.given.shared else 2)
        self.do_jobs()
        self.learner.queue.join_jobs()

    def do_jobs(self) -> None:
        learner, job = self.learner, self.learner.queue.claim_job()
        while job >= 0:
            train(learner, learner.actor if job else learner.critic)
            learner.queue.finish_job()
            job = learner.queue.claim_job()


@kernel
def evaluate(learner: Learner, slots: Array) -> None:
    """Leave π(·|s) and V(s) in the networks' outputs."""
    actor, critic = learner.actor.passes, learner.critic.passes
    learner.actor.frames.write_inputs(slots, actor, np.int64(0), learner.rng)
    actor.forward(len(slots), False)
    if not learner.given.shared:
        critic.copy_inputs(actor, len(slots))
        critic.forward(len(slots), False)


@kernel
def value_at(learner: Learner, row: int) -> float:
    output = learner.critic.passes.outputs[row, learner.critic.value_column]
    return float(learner.facts.value_mean + learner.facts.value_scale * output)


# Scales. They let the same settings serve rewards of any size.


@kernel
def moments(values: Array) -> tuple[float, float]:
    """The mean and the variance."""
    total = squares = 0.0
    for value in values:
        total += value
    for value in values:
        squares += (value - total / len(values)) ** 2
    return total / len(values), squares / len(values)


@kernel
def standardise(values: Array) -> None:
    mean, variance = moments(values)
    scale = 1 / math.sqrt(variance) if variance else 0.0
    for i in range(len(values)):
        values[i] = (values[i] - mean) * scale


@kernel
def follow_returns(facts: Any, returns: Array) -> None:
    """The critic learns returns less their running mean, over their running spread (van Hasselt et al., 2016)."""
    mean, variance = moments(returns)
    facts.updates += 1
    share, shift = 1 / min(facts.updates, _SCALE_MEMORY), mean - facts.value_mean
    pooled = (1 - share) * (facts.value_scale**2 + share * shift**2) + share * variance
    facts.value_mean += share * shift
    facts.value_scale = max(math.sqrt(pooled), 1e-3 * abs(facts.value_mean), 1e-12)


@kernel
def explained_variance(rollout: Rollout) -> float:
    """How much of the returns' variance V foresaw: 1 is all, and 0 is no better than a constant. At least −1."""
    whole = moments(rollout.returns)[1]
    return max(1 - moments(rollout.advantages)[1] / whole, -1.0) if whole else 0.0


@kernel
def shuffle(order: Array, rng: Random) -> None:
    for i in range(len(order) - 1, 0, -1):
        j = rng.below(i + 1)
        order[i], order[j] = order[j], order[i]


@kernel
def record(learner: Learner, tape: Tape) -> None:
    """The curves are of the last epoch. The tape gets two updates of one sample: of π(a|s), and of V(s)."""
    rollout, wrote, ε, γ = learner.rollout, learner.wrote, learner.given.clip, learner.given.gamma
    tape.plot(ENTROPY, wrote.entropy)
    tape.plot(KL, wrote.kl)
    tape.plot(CLIPPED, wrote.clipped_share)
    tape.plot(EXPLAINED, wrote.explained_variance)
    tape.plot(VALUE_LOSS, wrote.value_loss)

    i, α = int(wrote.sample), learner.facts.lr
    ρ, Â, r, V_next = wrote.ratio, rollout.advantages[i], rollout.rewards[i], rollout.next_values[i]
    wrote.update, wrote.advantage = learner.facts.updates, Â
    wrote.raw_advantage = rollout.returns[i] - rollout.values[i]
    wrote.clipped_ratio = min(max(ρ, 1 - ε), 1 + ε)
    wrote.objective = min(ρ * Â, wrote.clipped_ratio * Â)
    wrote.sample_action, before = learner.policy.number(rollout.actions[i]), math.exp(rollout.log_pi[i])

    evaluate(learner, rollout.slots[i : i + 1])
    after = math.exp(learner.policy.assess(learner.actor.passes.outputs[0], rollout.actions[i])[0])
    of_policy = tape.note_update(-1, wrote.sample_action, before, after, α, Â, r, γ, V_next)
    of_policy.table, of_policy.factor = POLICY, ρ
    tape.note_update(-1, -1, rollout.values[i], value_at(learner, 0), α, wrote.raw_advantage, r, γ, V_next)
