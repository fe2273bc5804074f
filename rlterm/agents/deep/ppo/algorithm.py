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
from rlterm.core.compiled import kernel
from rlterm.core.random import Random
from rlterm.core.schedule import Schedule
from rlterm.core.tape import CURVES, Tape
from rlterm.envs.preprocessing import Frames
from rlterm.networks.adam import Adam, clipping
from rlterm.networks.program import Passes

OWN_CURVES = "entropy", "KL", "clipped share", "explained variance", "value loss"
ENTROPY, KL, CLIPPED, EXPLAINED, VALUE_LOSS = range(len(CURVES), len(CURVES) + len(OWN_CURVES))
POLICY = 1  # the `table` of its update on the tape

# On the tape: the first copy's step, the latest update as a whole, and one sample of that.
COLUMNS = ("pi", "value", "next_value", "learned_reward", "discount", "delta", "steps_to_update")
COLUMNS += ("update", "epochs_run", "entropy", "kl", "clipped_share", "explained_variance", "value_loss")  # type: ignore[assignment]
COLUMNS += ("sample_action", "sample_pi", "advantage", "raw_advantage", "ratio", "clipped_ratio", "objective")  # type: ignore[assignment]

# `gathered` counts the rollout's samples. V = value_mean + value_scale·output.
FACTS = "updates", "gathered", "value_mean", "value_scale", "diverged"
_SCALE_MEMORY = 20  # updates


class Learner(NamedTuple):
    actor: Passes
    critic: Passes  # the actor again, if they are shared
    value_column: int  # among the critic's outputs
    policy: Any  # a `Categorical` or a `Gaussian`
    actor_adam: Adam
    critic_adam: Adam
    std_adam: Adam
    frames: Frames
    rollout: Rollout
    lr: Schedule
    rng: Random
    given: Any  # the settings that are numbers, by name
    facts: Any
    wrote: Any  # `COLUMNS`, on the tape


@kernel
def update(learner: Learner, tape: Tape) -> None:
    rollout, given, wrote = learner.rollout, learner.given, learner.wrote
    samples, size, α = len(rollout.order), int(given.batch), learner.lr.at(tape.clock.steps)

    estimate_advantages(rollout, int(given.copies), given.gamma, given.gae_lambda)
    wrote.explained_variance = explained_variance(rollout)
    follow_returns(learner.facts, rollout.returns)
    standardise(rollout.advantages)

    for i in range(samples):
        rollout.order[i] = i
    batches, furthest = -(-samples // size), 0
    for epoch in range(int(given.epochs)):
        shuffle(rollout.order, learner.rng)
        wrote.epochs_run = epoch + 1
        wrote.entropy = wrote.kl = wrote.clipped_share = wrote.value_loss = 0
        for k in range(batches):
            furthest = differentiate(learner, rollout.order[k * samples // batches : (k + 1) * samples // batches])
            if not optimise(learner, α):
                learner.facts.diverged = 1
                return
        if 0 < given.target_kl < wrote.kl:
            break
    record(learner, tape, furthest, α)


@kernel
def estimate_advantages(rollout: Rollout, copies: int, γ: float, λ: float) -> None:
    """Generalised advantage estimation (Schulman et al., 2016)."""
    Â = rollout.advantages
    for i in range(len(Â) - 1, -1, -1):
        δ = rollout.rewards[i] + γ * rollout.next_values[i] - rollout.values[i]
        Â[i] = δ + (γ * λ * Â[i + copies] if rollout.goes_on[i] and i + copies < len(Â) else 0.0)
        rollout.returns[i] = Â[i] + rollout.values[i]


@kernel
def differentiate(learner: Learner, batch: Array) -> int:
    """Find the gradient of minus the objective. Returns the sample whose ratio is furthest from 1."""
    actor, critic, rollout, policy = learner.actor, learner.critic, learner.rollout, learner.policy
    given, facts, wrote, column = learner.given, learner.facts, learner.wrote, learner.value_column
    ε, β, c, share = given.clip, given.entropy_bonus, given.value_weight, 1 / len(batch)
    for row, i in enumerate(batch):
        rollout.batch_slots[row] = rollout.slots[i]
    evaluate(learner, rollout.batch_slots[: len(batch)], True)

    entropies = divergences = clipped = squares = 0.0
    furthest, distance, mean, inverse_scale = 0, -1.0, facts.value_mean, 1 / facts.value_scale
    for row, i in enumerate(batch):
        log_pi, entropy = policy.assess(actor.outputs[row], rollout.actions[i])
        log_ratio = min(log_pi - rollout.log_pi[i], 20.0)
        ρ, Â = math.exp(log_ratio), rollout.advantages[i]
        is_flat = ρ * Â > min(max(ρ, 1 - ε), 1 + ε) * Â  # then the minimum is the clipped term, which has no slope
        slope = 0.0 if is_flat else ρ * Â  # by ln π(a|s)
        policy.differentiate(
            actor.outputs[row], rollout.actions[i], entropy, -slope * share, -β * share, actor.slopes[row]
        )
        error = critic.outputs[row, column] - (rollout.returns[i] - mean) * inverse_scale
        critic.slopes[row, column] = 2 * c * error * share

        entropies, squares = entropies + entropy, squares + error * error
        divergences, clipped = divergences + ρ - 1 - log_ratio, clipped + (abs(ρ - 1) > ε)
        if abs(log_ratio) > distance:
            furthest, distance, wrote.ratio = i, abs(log_ratio), ρ

    actor.backward(len(batch))
    if not given.shared:
        critic.backward(len(batch))
    wrote.entropy += entropies / len(rollout.order)
    wrote.kl += divergences / len(rollout.order)
    wrote.clipped_share += clipped / len(rollout.order)
    wrote.value_loss += squares * facts.value_scale**2 / len(rollout.order)
    return furthest


@kernel
def optimise(learner: Learner, α: float) -> bool:
    """Each network's gradient is clipped apart. False, with no step taken, if one is not a number."""
    given = learner.given
    of_actor = learner.actor_adam.squared_norm() + learner.std_adam.squared_norm()
    of_critic = learner.critic_adam.squared_norm()
    if not math.isfinite(of_actor + of_critic):
        return False
    learner.actor_adam.descend(α, given.adam_epsilon, given.weight_decay, clipping(of_actor, given.clip_norm))
    learner.std_adam.descend(α, given.adam_epsilon, 0.0, clipping(of_actor, given.clip_norm))
    learner.critic_adam.descend(α, given.adam_epsilon, given.weight_decay, clipping(of_critic, given.clip_norm))
    learner.policy.refresh()
    return True


@kernel
def evaluate(learner: Learner, slots: Array, training: bool) -> None:
    """Leave π(·|s) and V(s) in the networks' outputs."""
    learner.frames.write_inputs(slots, learner.actor, np.int64(0), learner.rng)
    learner.actor.forward(len(slots), training)
    if not learner.given.shared:
        learner.critic.copy_inputs(learner.actor, len(slots))
        learner.critic.forward(len(slots), training)


@kernel
def value_at(learner: Learner, row: int) -> float:
    output = learner.critic.outputs[row, learner.value_column]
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
def record(learner: Learner, tape: Tape, i: int, α: float) -> None:
    """The curves are of the last epoch. The tape gets two updates of sample i: of π(a|s), and of V(s)."""
    rollout, wrote, ε, γ = learner.rollout, learner.wrote, learner.given.clip, learner.given.gamma
    tape.plot(ENTROPY, wrote.entropy)
    tape.plot(KL, wrote.kl)
    tape.plot(CLIPPED, wrote.clipped_share)
    tape.plot(EXPLAINED, wrote.explained_variance)
    tape.plot(VALUE_LOSS, wrote.value_loss)

    ρ, Â, r, V_next = wrote.ratio, rollout.advantages[i], rollout.rewards[i], rollout.next_values[i]
    wrote.update, wrote.advantage = learner.facts.updates, Â
    wrote.raw_advantage = rollout.returns[i] - rollout.values[i]
    wrote.clipped_ratio = min(max(ρ, 1 - ε), 1 + ε)
    wrote.objective = min(ρ * Â, wrote.clipped_ratio * Â)
    wrote.sample_action, wrote.sample_pi = learner.policy.number(rollout.actions[i]), math.exp(rollout.log_pi[i])

    evaluate(learner, rollout.slots[i : i + 1], False)
    after = math.exp(learner.policy.assess(learner.actor.outputs[0], rollout.actions[i])[0])
    of_policy = tape.note_update(-1, wrote.sample_action, wrote.sample_pi, after, α, Â, r, γ, V_next)
    of_policy.table, of_policy.factor = POLICY, ρ
    tape.note_update(-1, -1, rollout.values[i], value_at(learner, 0), α, wrote.raw_advantage, r, γ, V_next)
