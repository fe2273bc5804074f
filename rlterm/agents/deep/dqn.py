"""Deep Q-learning (Mnih et al., 2015), for vectors, discrete states and pixels alike."""

import math
import time
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from rlterm.agents.base import NO_ACTION, Agent, Panels
from rlterm.agents.deep import panels, settings
from rlterm.agents.deep.copies import Outcome, copies_of, random_frames
from rlterm.agents.deep.greedy import NetworkPolicy, Player, Trial
from rlterm.agents.deep.memory import require_room
from rlterm.agents.deep.network import Adam, Network, computing, device_for, dtype_for, plan
from rlterm.agents.deep.replay import TERMINATED, TRUNCATED, Batch, blank_replay
from rlterm.agents.deep.senses import Pixels, Recent, senses_for
from rlterm.agents.deep.settings import DQNSettings
from rlterm.agents.exploration import Exploration, exploration
from rlterm.agents.policy import Policy
from rlterm.core.arrays import Array, State, fill, nested, part, record, require_indices
from rlterm.core.compiled import kernel
from rlterm.core.errors import Error, require
from rlterm.core.figures import Bars, Explanation, Figure, Series
from rlterm.core.random import derive, generator
from rlterm.core.tape import BY_USER, EPSILON, ERROR, SERIES, Row, Tape
from rlterm.core.words import brief, number, term
from rlterm.core.worker import cores
from rlterm.envs.task import Task

# What an update writes about its sample with the largest error, beside the tape's own columns.
OPERANDS = ("update", "sample_action", "sample_steps", "sample_ended", "target", "loss", "batch_loss", "mean_q")
UPDATE, SAMPLE_ACTION, *_, BATCH_LOSS, BATCH_Q = range(len(OPERANDS))
CURVES = ("loss", "mean Q", "trial")
LOSS, MEAN_Q, TRIAL = range(len(SERIES), len(SERIES) + len(CURVES))

_LEAST_ERROR = 0.01  # so that every sample keeps some priority
_MOST_STATES = 100_000
_MOST_VARIABLES = 32  # that the tape records


@dataclass
class Facts:
    updates: float = 0
    gathered: float = 0  # steps since replay was last empty
    best_step: float = 0  # 0 until the first trial
    best_score: float = 0
    largest_reward: float = 0
    largest_value: float = 0


class DQN(Agent):
    settings_class = DQNSettings
    settings: DQNSettings

    # The algorithm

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
        return _commit(self.tape, self.episodes, *outcome[:3]) or bool(self.halted())

    def choose(self, forced: int) -> Array:
        """ε-greedy in every copy. The tape follows the first."""
        settings, now = self.settings, self.tape.now
        epsilons = np.full(self.stride, settings.epsilon_at(self.steps))
        if settings.epsilon_spread:
            epsilons += settings.epsilon_end * self._spread
        picks = np.empty(self.stride, np.int64)
        now.choice = _epsilon_greedy(exploration(settings, self.rng), self.values, epsilons, picks)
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

        after = self.senses.inputs(replay.frames, batch.next_rows, self.dtype)
        next_q = (self.target if settings.target_every else self.online)(after).cpu().numpy()
        best = (self.online(after).cpu().numpy() if settings.double else next_q).argmax(axis=1)
        ended = batch.terminal & settings.terminal_mask
        bootstraps = np.where(ended, 0, next_q[samples, best])
        discounts = settings.gamma ** np.arange(settings.n_step + 1)
        targets = batch.rewards @ discounts[:-1] + discounts[batch.lengths] * bootstraps

        with torch.enable_grad():
            q = self.online(self.senses.inputs(replay.frames, batch.rows, self.dtype))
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
        lr = settings.lr_at(self.steps)
        self.adam.step(torch.cat([g.reshape(-1) for g in gradients]), lr, settings.adam_epsilon, settings.weight_decay)

        facts.updates += 1
        self.average.weights.lerp_(self.online.weights, 1 / min(settings.average, facts.updates))
        if facts.updates % max(1, settings.target_every) == 0:
            self.target.weights.copy_(self.online.weights)
        if settings.priority or replay.top[0] != 1:
            replay.reprioritise(batch.slots, (sizes / settings.value_scale + _LEAST_ERROR) ** settings.priority)

        now, action = self.tape.now, self.player.actions[actions[worst]]
        now.alpha, now.gamma, now.bootstrap = lr, settings.gamma, bootstraps[worst]
        now.before, now.td_error = predicted[worst], errors[worst]
        means = losses.sum() / settings.batch, predicted.sum() / settings.batch
        operands = facts.updates, action, batch.lengths[worst], ended[worst], targets[worst], losses[worst], *means
        self.tape.extra[: len(OPERANDS)] = operands
        self._sample_rewards[:] = batch.rewards[worst]
        self.recent.stacks[-1], self._sample_pick = replay.frames[batch.rows[worst]], actions[worst]

    def remember(self, picks: Array, outcome: Outcome) -> None:
        rewards = outcome.rewards.clip(-1, 1) if self.settings.clip_rewards else outcome.rewards
        endings = np.where(outcome.terminated, TERMINATED, outcome.truncated * TRUNCATED)
        self.replay.store_steps(picks, rewards, endings, outcome.reached, outcome.fresh)
        self.facts.gathered += self.stride
        self.facts.largest_reward = max(self.facts.largest_reward, float(np.abs(rewards).max()))

        here = self.recent.stacks[0, 0]
        if self.task.states:
            self.tape.now.state, self.tape.now.next_state = here[0], outcome.reached[0, 0]
        self._variables[:] = here[: len(self._variables)]
        self.recent.push(outcome.fresh)
        for copy in endings.nonzero()[0]:
            self.recent.stacks[copy] = outcome.fresh[copy]

    def look(self) -> None:
        """Value what each copy now sees. The sample on the tape rides along, which gives its Q after for free."""
        values = self.player.values(self.recent, self.dtype)
        largest = float(np.abs(values).max())
        if not largest < math.inf:
            values, largest = np.nan_to_num(values), math.inf
        self.values[:], self.facts.largest_value = values[:-1], max(largest, self.facts.largest_value)
        if self.tape.extra[UPDATE]:
            self.tape.now.after = values[-1, self._sample_pick]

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

    # Setting up

    def __init__(self, task: Task, settings: DQNSettings, seed: int) -> None:
        super().__init__(task, settings, seed)
        named = [] if settings.actions.lower() == "all" else settings.actions.split(",")
        actions = np.unique([task.action(name) for name in named] or range(len(task.actions)))
        self.senses = senses_for(task, settings)
        layers = plan(settings, self.senses.shape, len(actions))
        require_room(settings, self.senses, layers)

        with computing():
            self.online = Network(layers, device_for(settings), derive(seed, "network"))
            self.target, self.average = (self.online.twin(self.online.weights) for _ in range(2))
            self.best, self.adam = torch.zeros_like(self.online.weights), Adam(self.online.weights)
        self.net, self.player = self.online.module, Player(task, self.senses, self.online, actions)
        self.rng, self.facts = generator(seed, "agent"), Facts()

        if isinstance(self.senses, Pixels) and settings.normalize:
            self.senses.find_background(random_frames(task, self.senses, seed))
        count = settings.copies
        self.copies = copies_of(task, self.senses, count, seed, "copy")
        self.replay = blank_replay(
            self.senses.offset, count, settings.buffer // count, settings.frames, settings.n_step
        )
        self.replay.begin(first := self.copies.frames())
        self.recent = Recent(np.concatenate([first, first[:1]]), settings.frames)  # the last is the tape's sample
        self.values = np.zeros((count, len(actions)), np.float32)
        self.episodes = np.zeros((count, 2))  # each copy's return and length so far
        cubes = np.linspace(0, 1, count) ** 3
        self._spread = cubes / cubes.mean() - 1 if count > 1 else np.zeros(1)

        variables = task.variables[:_MOST_VARIABLES]
        self.start_tape([*OPERANDS, *(f"r{k}" for k in range(settings.n_step)), *variables], CURVES, count, 4096)
        self._sample_rewards, self._variables = np.split(self.tape.extra[len(OPERANDS) :], [settings.n_step])
        self._sample_pick, self.pace = 0, dict[int, tuple[int, float]]()
        self.dashboard = ("values", "map" if len(task.variables) > 1 else "input", "activations")
        self.changed()

    @classmethod
    def misfit(cls, task: Task) -> str:
        if task.states > _MOST_STATES:
            return f"gives each state an input of its own, and {task.title} has over {_MOST_STATES:,}."
        if not (task.states or task.variables or len(task.observation_space.shape or ()) == 3):
            return f"needs states, vectors or images, and {task.title} gives {task.observation_space}."
        return ""

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return settings.defaults(task)

    @property
    def dtype(self) -> torch.dtype:
        return dtype_for(self.settings, self.online)

    @cached_property
    def trial(self) -> Trial:
        return Trial(Player(self.task, self.senses, self.average, self.player.actions), self.settings, self.seed)

    # Running

    def run(self, steps: int, action: int) -> None:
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
        self.facts.largest_value, after = 0, self.tape.now.after
        with computing():
            self.look()
        self.tape.now.after = after

    def close(self) -> None:
        self.copies.close()

    def obstacle(self) -> str:
        return self.copies.obstacle()

    # Saving

    def _tensors(self, whole: bool) -> dict[str, torch.Tensor]:
        kept = {"weights": self.online.weights, "best": self.best}
        adam = {"adam.mean": self.adam.mean, "adam.square": self.adam.square, "adam.count": self.adam.count}
        return kept | {"target": self.target.weights, "average": self.average.weights, **adam} if whole else kept

    def _own(self, whole: bool) -> State:
        own = {"facts": np.array(astuple(self.facts), float), "rng": self.rng.word, "offset": self.senses.offset}
        own |= {"values": self.values, "recent": self.recent.stacks[:-1], "episodes": self.episodes}
        return own | {name: tensor.cpu().numpy() for name, tensor in self._tensors(whole).items()}

    def arrays(self) -> State:
        return self._own(True) | nested("copy", self.copies.state()) | nested("replay", self.replay.state())

    def essentials(self) -> State:
        """Without replay, the target network and Adam's moments, which all start afresh."""
        bulky = self._tensors(True).keys() - self._tensors(False).keys()
        return {name: a for name, a in self.state().items() if name not in bulky and not name.startswith("replay.")}

    def load(self, state: State) -> None:
        fill(own := self._own(whole := "target" in state), state)
        require(not np.isnan(own["facts"]).any() and np.isfinite(self.values).all(), "a count or a value")
        self.facts = Facts(*own["facts"].tolist())
        require(self.facts.updates >= 0, "the count of updates")
        for name, tensor in self._tensors(whole).items():
            tensor.copy_(torch.from_numpy(own[name]))  # on the CPU, these are one and the same
        self.copies.load(part("copy", state), self.stride)
        column = len(self.tape.cells) - len(self.tape.extra) + SAMPLE_ACTION
        limits = len(self.task.actions), self.settings.n_step + 1
        require_indices(self.tape.rows[:, column : column + 2], limits, "a recorded sample")
        if whole:
            self.replay.restore(part("replay", state), len(self.player.actions))
        else:
            self._start_afresh()
        if self.task.states:
            require_indices(self.replay.frames, self.task.states, "a state in replay")
            require_indices(self.recent.frames, self.task.states, "a recent state")
        if self.obstacle():
            self._begin_episodes()

    def _start_afresh(self) -> None:
        self.replay.begin(self.recent.stacks[:-1, 0])
        self.facts.gathered = 0
        for network in (self.target, self.average):
            network.weights.copy_(self.online.weights)
        for moment in (self.adam.mean, self.adam.square, self.adam.count):
            moment.zero_()

    def _begin_episodes(self) -> None:
        """The worlds could not be saved, so each has been reset."""
        for copy, frame in enumerate(self.copies.frames()):
            self.replay.store_frame(copy, frame, 0)
            self.recent.stacks[copy] = frame
        self.episodes[:], self.tape.now.truncated = 0, 1
        self.changed()

    def parameters(self) -> State:
        return {name: tensor.cpu().numpy() for name, tensor in self.online.split(self.online.weights).items()}

    # Showing

    def policy(self, latest: bool = False) -> Policy:
        latest = latest or not self.facts.best_step
        with computing():
            network = self.online.twin(self.online.weights if latest else self.best, torch.device("cpu"))
        label = "latest weights" if latest else f"best weights (step {brief(self.facts.best_step)})"
        return NetworkPolicy(Player(self.task, self.senses, network, self.player.actions), self.settings.frames, label)

    def explain(self, row: Row) -> Explanation:
        step, wrote = row.step, record(OPERANDS, row.extra)
        if not wrote.update:
            return Explanation(self.story(step), notes=["No update this round: replay only gathered the step."])
        rewards, count = row.extra[len(OPERANDS) :], int(wrote.sample_steps)
        gamma, loss = term(step.gamma), number(wrote.loss)
        terms = [f"{_power(gamma, k)}{term(rewards[k])}" for k in range(count) if rewards[k] or not k]
        rule = " + ".join(f"{_power('γ', k)}r{k}" if k < 2 or k == count - 1 else "…" for k in range(count))
        rule = rule.replace(" + …" * max(1, count - 3), " + …")
        if not wrote.sample_ended:
            terms.append(f"{_power(gamma, count)}{term(step.bootstrap)}")
            rule += f" + {_power('γ', count)}Q(s{count},best)"
        entry = f"Q(s,{self.task.label(int(wrote.sample_action))})"
        notes = [
            f"{entry} {number(step.before, 4)} → {number(step.after, 4)}, loss {loss}",
            f"The largest error in update {wrote.update:,.0f}, whose mean loss was {number(wrote.batch_loss)}",
        ]
        rule = f"replayed {entry} ← {rule}{', the end' if wrote.sample_ended else ''}"
        return Explanation(self.story(step), rule, " + ".join(terms), wrote.target, step.td_error, notes)

    def scene(self) -> Figure:
        return self.copies.scene()

    def action_values(self) -> Array:
        return self.player.by_task_action(self.values[0])

    def bars(self, values: Array | None, marked: int | None = None) -> Figure:
        actions = self.player.actions.tolist()
        shown = self.values[0] if values is None else values[actions]
        place = actions.index(marked) if marked in actions else int(shown.argmax())
        return Bars([self.task.actions[a] for a in actions], shown, place, title="Q(s,·)")

    def curves(self) -> list[Series]:
        score, epsilon, error, loss, mean_q, trial = super().curves()
        span = 64 * self.stride
        timed = [(min(self.steps, (i + 1) * span), *sums) for i, sums in self.pace.items() if i * span < self.steps]
        steps, taken, seconds = np.array(sorted(timed)).reshape(-1, 3).T
        return [score, loss, mean_q, epsilon, Series("steps/s", steps, taken / seconds, seconds), trial, error]

    def dead_units(self) -> dict[str, float]:
        return panels.dead_units(self)

    def panels(self) -> Panels:
        return {**super().panels(), **panels.of(self)}


def _power(base: str, exponent: int) -> str:
    return "" if not exponent else f"{base}·" if exponent == 1 else f"{base}**{exponent}·"


@kernel
def _epsilon_greedy(explore: Exploration, values: Array, epsilons: Array, picks: Array) -> int:
    """Returns how the first copy's action was chosen."""
    for copy in range(len(picks) - 1, -1, -1):
        picks[copy], choice = explore.epsilon_greedy(values[copy], epsilons[copy])
    return choice


@kernel
def _commit(tape: Tape, episodes: Array, rewards: Array, terminated: Array, truncated: Array) -> bool:
    now = tape.now
    now.reward, now.terminated, now.truncated = rewards[0], terminated[0], truncated[0]
    for copy in range(1, len(rewards)):
        episodes[copy, 0] += rewards[copy]
        episodes[copy, 1] += 1
        if terminated[copy] or truncated[copy]:
            tape.end_episode(episodes[copy, 0], episodes[copy, 1])
            episodes[copy, 0] = episodes[copy, 1] = 0
    tape.plot(EPSILON, now.epsilon)
    if tape.extra[UPDATE]:
        tape.plot(ERROR, abs(now.td_error))
        tape.plot(LOSS, tape.extra[BATCH_LOSS])
        tape.plot(MEAN_Q, tape.extra[BATCH_Q])
    return tape.commit()
