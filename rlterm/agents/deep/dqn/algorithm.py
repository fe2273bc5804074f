"""Deep Q-learning (Mnih et al., 2015).

While every copy of the env takes an ε-greedy step (see `acting`), the network learns:

    sample    (s, a, r₀ … rₙ₋₁, s′) from replay
    target    y = r₀ + γ·r₁ + … + γⁿ·max Q⁻(s′, ·), where Q⁻ is an older copy of Q
    loss      the mean of (y − Q(s, a))²
    optimise  one step of Adam down that loss
    record    the sample with the largest error, for `why`

The networks may be compiled or torch's: `Passes` is the same for both.
"""

import math
from typing import Any, NamedTuple

from rlterm.agents.deep.dqn.replay import Batch, Replay
from rlterm.agents.exploration import maximum
from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.random import Random
from rlterm.core.schedule import Schedule
from rlterm.core.tape import CURVES, Tape
from rlterm.envs.preprocessing import Frames
from rlterm.networks.adam import Adam, blend, clipping
from rlterm.networks.program import Passes

OWN_CURVES = "loss", "mean Q"
LOSS, MEAN_Q = range(len(CURVES), len(CURVES) + len(OWN_CURVES))

# The first copy's max Q(s,·), and what an update writes of its sample with the largest error. Its rewards follow.
COLUMNS = (
    "value",
    "update",
    "sample_action",
    "sample_steps",
    "sample_ended",
    "gap",
    "target",
    "loss",
    "batch_loss",
    "mean_q",
)
FACTS = "updates", "gathered", "largest_reward", "largest_value"  # `gathered` counts steps since replay was empty
GAUGES = "smallest_reward", "work"  # 0 until known. `work` counts an update's active units, on average.

_AVERAGED = 32  # the running mean of the weights takes in this many updates of its span, since neighbours differ little


class Learner(NamedTuple):
    online: Passes  # Q
    target: Passes  # Q⁻
    target_weights: Array
    average_weights: Array  # a running mean of Q's, which goes to trials
    adam: Adam
    replay: Replay
    batch: Batch
    lr: Schedule
    rng: Random
    choices: Array  # the task's action for each output
    given: Any  # the settings that are numbers, by name
    facts: Any
    gauges: Any
    wrote: Any  # `COLUMNS`, on the tape


@kernel
def update(learner: Learner, tape: Tape, recorded: bool) -> None:
    online, replay, batch, given, facts = learner.online, learner.replay, learner.batch, learner.given, learner.facts
    size, actions, γ, jitter = len(batch.slots), len(learner.choices), given.gamma, int(given.jitter)

    # Sample
    replay.draw_batch(learner.rng, γ, given.correction, batch)

    # Target. With `double`, Q picks the action that Q⁻ values (van Hasselt et al., 2016).
    judge = learner.target if given.target_every else online
    picker = online if given.double else judge
    evaluate(judge, replay.frames, batch.next_slots, jitter, learner.rng, False)
    if given.double:
        evaluate(picker, replay.frames, batch.next_slots, jitter, learner.rng, False)
    for i in range(size):
        batch.terminal[i] &= given.terminal_mask != 0
        batch.bootstraps[i] = 0.0 if batch.terminal[i] else judge.outputs[i, best_of(picker.outputs[i, :actions])]
        batch.targets[i] = batch.returns[i] + γ ** batch.lengths[i] * batch.bootstraps[i]

    # Loss. `action_gap` lowers the target of an action that is not the best (Bellemare et al., 2016).
    evaluate(online, replay.frames, batch.slots, jitter, learner.rng, True)
    for i in range(size):
        q, a = online.outputs[i, :actions], replay.actions[batch.slots[i]]
        batch.targets[i] -= given.action_gap * (maximum(q) - q[a])
        δ = batch.errors[i] = batch.targets[i] - q[a]
        if not abs(δ) < 1e15:  # a NaN must not reach the weights
            facts.largest_value = math.inf
            return
        online.slopes[i] = 0
        online.slopes[i, a] = -huber(δ, given.huber)[1] * batch.importance[i] / size / given.value_scale**2

    # Optimise
    online.backward(size)
    scale = clipping(learner.adam.squared_norm(), given.clip_norm) if given.clip_norm else 1.0
    learner.adam.descend(learner.lr.at(tape.clock.steps), given.adam_epsilon, given.weight_decay, scale)
    facts.updates += 1
    learner.gauges.work += (online.active_units(size) - learner.gauges.work) / min(facts.updates, 100)
    spacing = min(given.average, facts.updates) // _AVERAGED + 1
    if facts.updates % spacing == 0:
        blend(learner.average_weights, learner.adam.weights, spacing / min(given.average, facts.updates))
    if facts.updates % max(1, given.target_every) == 0:
        blend(learner.target_weights, learner.adam.weights, 1.0)
    if given.priority or replay.top[0] != 1:
        replay.reprioritise(batch.slots, batch.errors, given.value_scale, given.priority)

    if recorded:
        record(learner, tape)


@kernel
def huber(δ: float, bend: float) -> tuple[float, float]:
    """The loss of one error, and its derivative. It is δ² up to `bend`, and a line beyond. 0 never bends."""
    if not bend or abs(δ) <= bend:
        return δ * δ, 2 * δ
    return bend * (2 * abs(δ) - bend), math.copysign(2 * bend, δ)


@kernel
def best_of(values: Array) -> int:
    best = 0
    for a in range(1, len(values)):
        best = a if values[a] > values[best] else best
    return best


@kernel
def evaluate(network: Passes, frames: Frames, slots: Array, jitter: int, rng: Random, training: bool) -> None:
    """Leave Q(s,·) in the network's outputs, for replayed states."""
    frames.write_inputs(slots, network, jitter, rng)
    network.forward(len(slots), training)


@kernel
def record(learner: Learner, tape: Tape) -> None:
    online, replay, batch, given, wrote = learner.online, learner.replay, learner.batch, learner.given, learner.wrote
    size, worst = len(batch.slots), 0
    wrote.batch_loss = wrote.mean_q = 0
    for i in range(size):
        worst = i if abs(batch.errors[i]) > abs(batch.errors[worst]) else worst
        wrote.batch_loss += huber(batch.errors[i], given.huber)[0] / size
        wrote.mean_q += (batch.targets[i] - batch.errors[i]) / size
    tape.plot(LOSS, wrote.batch_loss)
    tape.plot(MEAN_Q, wrote.mean_q)

    slot, n, δ, bootstrap = batch.slots[worst], batch.lengths[worst], batch.errors[worst], batch.bootstraps[worst]
    a, discount = replay.actions[slot], given.gamma**n
    wrote.update, wrote.sample_action, wrote.sample_steps = learner.facts.updates, learner.choices[a], n
    wrote.sample_ended, wrote.target, wrote.loss = batch.terminal[worst], batch.targets[worst], huber(δ, given.huber)[0]
    wrote.gap = batch.returns[worst] + discount * bootstrap - wrote.target if given.action_gap else 0.0
    for k in range(replay.n_step):
        tape.extra[len(COLUMNS) + k] = replay.rewards[replay.frames.shifted(slot, k)] if k < n else 0.0

    before = online.outputs[worst, a]
    online.move_to_front(worst)
    online.forward(1, False)
    after, α = math.inf if math.isnan(online.outputs[0, a]) else online.outputs[0, a], learner.lr.at(tape.clock.steps)
    tape.record(0, learner.choices[a], before, after, α, δ, batch.returns[worst], given.gamma, bootstrap)
