"""Deep Q-learning (Mnih et al., 2015), for vectors, discrete states and pixels alike."""

import math
import time
from functools import cached_property
from typing import Any

import numpy as np
import torch

from rlterm.agents.deep.copies import Outcome
from rlterm.agents.deep.greedy import Player, Trial
from rlterm.agents.deep.network import computing
from rlterm.agents.deep.parts import DeepAgent
from rlterm.agents.deep.replay import TERMINATED, TRUNCATED, Batch, Replay
from rlterm.agents.deep.why import OPERANDS, TRIAL, UPDATE, commit_round
from rlterm.agents.exploration import EpsilonGreedy
from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.errors import Error
from rlterm.core.schedule import schedule
from rlterm.core.tape import BY_USER, EXPLORING, NO_ACTION
from rlterm.core.words import number
from rlterm.core.worker import cores

_LEAST_ERROR = 0.01  # so that every sample keeps some priority


class DQN(DeepAgent):
    """`values` holds Q for what each copy now sees, from the end of the round before."""

    def round(self, forced: int) -> bool:
        """One step of every copy, and one update while they take it. True means that the run must stop."""
        settings, facts = self.settings, self.facts
        self.tape.begin()
        picks = self.choose(forced)
        self.copies.send(self.player.actions[picks].tolist())
        self.tape.extra[UPDATE] = 0
        if facts.gathered >= settings.warmup and self.replay.tree[1] > 0:
            for _ in range(settings.updates):
                self.update()
        outcome = self.copies.receive()
        self.remember(picks, outcome)
        self.look()
        if self.trial_is_due():
            self.hold_trial()
        return commit_round(self.tape, self.episodes, *outcome[:3]) or bool(self.halted())

    def choose(self, forced: int) -> Array:
        """ε-greedy in every copy. The tape follows the first."""
        settings, now = self.settings, self.tape.now
        epsilons = np.full(self.stride, schedule(settings, "epsilon").at(self.steps))
        if settings.epsilon_spread:
            epsilons += settings.epsilon_end * self.spread
        picks, explore = np.empty(self.stride, np.int64), EpsilonGreedy(schedule(settings, "epsilon"), self.rng)
        now.choice = _epsilon_greedy(explore, self.values, epsilons, settings.epsilon_repeat, self.replay, picks)
        if forced != NO_ACTION:
            picks[0], now.choice = self.player.actions.tolist().index(forced), BY_USER
        now.epsilon, now.action = min(1, epsilons[0]), self.player.actions[picks[0]]
        return picks

    def update(self) -> None:
        """Move Q(s, a) toward r₀ + γ·r₁ + … + γⁿ·max Q⁻(sₙ, ·), for a batch drawn from replay."""
        settings, replay, facts = self.settings, self.replay, self.facts
        batch = Batch.blank(settings.batch, settings.frames, settings.n_step)
        replay.draw_batch(self.rng, batch)
        samples, actions = np.arange(settings.batch), replay.actions[batch.slots]

        after = self.senses.inputs(replay.frames, batch.next_rows)
        next_q = (self.target if settings.target_every else self.online)(after, self.dtype).cpu().numpy()
        best = (self.online(after, self.dtype).cpu().numpy() if settings.double else next_q).argmax(axis=1)
        ended = batch.terminal & settings.terminal_mask
        bootstraps = np.where(ended, 0, next_q[samples, best])
        discounts = settings.gamma ** np.arange(settings.n_step + 1)
        targets = batch.rewards @ discounts[:-1] + discounts[batch.lengths] * bootstraps

        with torch.enable_grad():
            q = self.online(self.senses.inputs(replay.frames, batch.rows), self.dtype)
        predicted = q.detach().cpu().numpy()[samples, actions]
        errors = targets - predicted
        sizes = np.abs(errors)
        worst = int(sizes.argmax())
        if not sizes[worst] < 1e15:  # a NaN must not reach the weights
            facts.largest_value = math.inf
            return

        # The loss is δ², or Huber's, so its slope is known and autograd need only go back from Q.
        pulls = errors.clip(-settings.huber, settings.huber) if settings.huber else errors
        losses = pulls * (2 * errors - pulls)
        if settings.correction:
            importance = replay.priorities()[batch.slots] ** -settings.correction
            pulls = pulls * importance / importance.mean()
        slope = torch.zeros(q.shape)
        slope.numpy()[samples, actions] = pulls * (-2 / settings.batch / settings.value_scale**2)
        gradients = torch.autograd.grad(q, self.online.parameters, slope.to(q.device))
        lr = schedule(settings, "lr").at(self.steps)
        self.adam.step(torch.cat([g.reshape(-1) for g in gradients]), lr, settings.adam_epsilon, settings.weight_decay)

        facts.updates += 1
        self.average.weights.lerp_(self.online.weights, 1 / min(settings.average, facts.updates))
        if facts.updates % max(1, settings.target_every) == 0:
            self.target.weights.copy_(self.online.weights)
        if settings.priority or replay.top[0] != 1:
            replay.reprioritise(batch.slots, (sizes / settings.value_scale + _LEAST_ERROR) ** settings.priority)

        action, before = int(self.player.actions[actions[worst]]), float(predicted[worst])
        target = float(batch.rewards[worst] @ discounts[:-1]), settings.gamma, float(bootstraps[worst])
        self.tape.record(0, action, before, before, lr, float(errors[worst]), *target)
        means = losses.sum() / settings.batch, predicted.sum() / settings.batch
        operands = facts.updates, action, batch.lengths[worst], ended[worst], targets[worst], losses[worst], *means
        self.tape.extra[: len(OPERANDS)] = operands
        self.sample_rewards[:] = batch.rewards[worst]
        self.recent.stacks[-1], self.sample_pick = replay.frames[batch.rows[worst]], actions[worst]

    def remember(self, picks: Array, outcome: Outcome) -> None:
        rewards = outcome.rewards.clip(-1, 1) if self.settings.clip_rewards else outcome.rewards
        endings = np.where(outcome.terminated, TERMINATED, outcome.truncated * TRUNCATED)
        self.replay.store_steps(picks, rewards, endings, outcome.reached, outcome.fresh)
        self.facts.gathered += self.stride
        self.facts.largest_reward = max(self.facts.largest_reward, float(np.abs(rewards).max()))

        here = self.recent.stacks[0, 0]
        if self.task.states:
            self.tape.now.state, self.tape.now.next_state = here[0], outcome.reached[0, 0]
        self.tape.variables[:] = here[: len(self.tape.variables)]
        self.recent.push(outcome.fresh)
        for copy in endings.nonzero()[0]:
            self.recent.stacks[copy] = outcome.fresh[copy]

    def look(self) -> None:
        """Value what each copy now sees. The sample on the tape rides along, which gives its Q after for free."""
        values = self.player.values(self.recent, self.dtype)
        largest = float(np.abs(values[:-1]).max())
        if not largest < math.inf:
            values, largest = np.nan_to_num(values), math.inf
        self.values[:], self.facts.largest_value = values[:-1], max(largest, self.facts.largest_value)
        if self.tape.extra[UPDATE]:
            after = values[-1, self.sample_pick]
            self.recording.last_update().after = math.inf if math.isnan(after) else after

    def trial_is_due(self) -> bool:
        every, steps = self.settings.trial_every, self.steps + self.stride
        return bool(every and steps // every > self.steps // every and steps >= self.settings.trial_start)

    def hold_trial(self) -> None:
        """Keep the averaged weights if they score at least as well as the best so far."""
        score, facts = self.trial.score(), self.facts
        self.tape.plot(TRIAL, score)
        if score >= facts.best_score or not facts.best_step:
            self.best.copy_(self.average.weights)
            facts.best_step, facts.best_score = self.steps + self.stride, score

    @cached_property
    def trial(self) -> Trial:
        return Trial(Player(self.task, self.senses, self.average, self.player.actions), self.settings, self.seed)

    def advance(self, steps: int, action: Any = None) -> None:
        action = NO_ACTION if action is None else action
        if action != NO_ACTION and action not in self.player.actions:
            raise Error(f"this agent chooses among {self.settings.actions}. Start one with actions=all for the rest.")
        threads = min(self.settings.threads, cores())
        helpers = self.copies.use_helpers(threads // 2)
        before, start = self.steps, time.perf_counter()
        with computing(threads - helpers):
            while self.steps < before + steps and not self.round(action):
                pass
        # The clock is no part of the state, so the speed curve is kept beside the tape.
        taken, seconds = self.pace.get(place := before // (64 * self.stride), (0, 0.0))
        self.pace[place] = taken + self.steps - before, seconds + time.perf_counter() - start

    def halted(self) -> str:
        settings, facts = self.settings, self.facts
        horizon = min(self.task.limit, 1 / max(1 - settings.gamma, 1e-9))
        if facts.largest_value <= 100 * max(facts.largest_reward, settings.value_scale, 1) * horizon:
            return ""
        found = "a Q-value is no longer a number"
        if facts.largest_value < math.inf:
            allowed = number(facts.largest_reward * horizon)
            found = f"a Q-value reached {number(facts.largest_value)}, where the rewards seen allow {allowed}"
        return f"diverged: {found}. Go `back`, then lower lr or gamma"

    def changed(self) -> None:
        self.facts.largest_value, after = 0, self.recording.last_update().after
        with computing():
            self.look()
        self.recording.last_update().after = after


@kernel
def _epsilon_greedy(
    explore: EpsilonGreedy, values: Array, epsilons: Array, repeat: float, replay: Replay, picks: Array
) -> int:
    """Returns how the first copy's action was chosen."""
    for copy in range(len(picks) - 1, -1, -1):
        picks[copy], choice = explore.pick(values[copy], epsilons[copy])
        if choice == EXPLORING and repeat and explore.rng.uniform() < repeat:
            picks[copy] = replay.actions[replay.shifted(replay.newest[copy], -1)]
    return choice
