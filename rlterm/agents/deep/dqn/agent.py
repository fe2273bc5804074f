"""What a DQN is made of, and how those parts are saved and shown."""

from typing import Any

import numpy as np

from rlterm.agents.deep import setup, trials
from rlterm.agents.deep.agent import DeepAgent
from rlterm.agents.deep.dqn import acting
from rlterm.agents.deep.dqn.algorithm import COLUMNS, FACTS, GAUGES, OWN_CURVES, Learner
from rlterm.agents.deep.dqn.defaults import defaults_for
from rlterm.agents.deep.dqn.replay import SLOT_BYTES, Batch, blank_replay
from rlterm.agents.deep.dqn.settings import DQNSettings
from rlterm.agents.deep.dqn.why import explanation
from rlterm.agents.deep.greedy import NetworkPolicy, by_action
from rlterm.agents.deep.memory import require_room
from rlterm.agents.exploration import EpsilonGreedy
from rlterm.agents.network_part import Gradient, ReplayBuffer, Speed
from rlterm.agents.parts import Parts
from rlterm.agents.policy import Policy
from rlterm.core.arrays import Array, State, fill, nested, part, record, require_indices
from rlterm.core.errors import Error, require
from rlterm.core.figures import Explanation
from rlterm.core.random import derive, generator
from rlterm.core.recording import Layout, Row
from rlterm.core.schedule import schedule
from rlterm.core.tape import NO_ACTION
from rlterm.core.words import brief, number
from rlterm.envs.preprocessing import preprocessor
from rlterm.envs.task import Task
from rlterm.networks.adam import adam
from rlterm.networks.layers import Layer, Shape, plan
from rlterm.networks.network import Network

_SLACK = 100  # a Q-value that is this many times what the rewards allow has diverged


def q_layers(settings: DQNSettings, shape: Shape, actions: int) -> list[Layer]:
    """Q = value_scale·outputs, or with dueling (Wang et al., 2016), value_scale·(V + A − mean A), with V first."""
    head = np.vstack([np.ones(actions), np.eye(actions) - 1 / actions]) if settings.dueling else np.eye(actions)
    style: dict[str, Any] = {"layer_norm": settings.layer_norm, "conv_bias": settings.conv_bias}
    layers = plan(
        shape, len(head), *("none", "none") if settings.network else (settings.hidden, settings.convs), **style
    )
    plain = not settings.dueling and settings.value_scale == 1
    return layers if plain else [*layers, Layer("head", "fixed", (actions,), matrix=settings.value_scale * head)]


class DQN(DeepAgent):
    settings_class = DQNSettings
    settings: DQNSettings

    def __init__(self, task: Task, settings: DQNSettings, seed: int) -> None:
        copies, rewards = settings.copies, [f"r{k}" for k in range(settings.n_step)]
        self.layout = Layout([*COLUMNS, *rewards], [*OWN_CURVES, trials.CURVE], copies)
        super().__init__(task, settings, seed)
        named = [] if settings.actions.lower() == "all" else settings.actions.split(",")
        self.choices = np.unique([task.actions.parse(name) for name in named] or range(len(task.actions)))
        self.preprocessor = seen = preprocessor(task, settings, seed)
        layers = q_layers(settings, seen.shape, len(self.choices))
        if settings.buffer < (least := copies * 2 * (settings.frames + settings.n_step + 1)):
            raise Error(f"buffer must be {least:,} or more, to hold a few samples from each of the copies.")
        replay_bytes = {f"buffer={settings.buffer:,}": settings.buffer * (seen.usual + SLOT_BYTES)}
        require_room(seen.shape, layers, settings.batch, replay_bytes)

        self.network = setup.new_network(settings, seen, layers, copies, derive(seed, "network"))
        self._online, self._target = (
            self.network.twin(settings.batch, self.network.weights),
            self.network.twin(settings.batch),
        )
        self._average, self.adam = self.network.weights.copy(), adam(self.network.weights, self._online.gradient)
        self.envs, self.store = seen.envs(copies, seed), seen.store(copies, settings.buffer // copies)
        self.store.begin(self.envs.outcome.observations)
        self.replay, self.rng = blank_replay(self.store.frames, settings.n_step), generator(seed, "agent")
        self.trials = trials.Trials(seen, self.network, seed, lambda q, choices=self.choices: choices[q.argmax(axis=1)])  # type: ignore[misc]
        self.values, self._episodes = np.zeros((copies, len(self.choices)), np.float32), np.zeros((copies, 2))
        self._facts, self._speed = np.zeros(len(FACTS)), Speed(64 * copies)
        self.facts, self._gauges = record(FACTS, self._facts), np.zeros(len(GAUGES))
        self._prepare()

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return defaults_for(task)

    def _prepare(self) -> None:
        settings, copies = self.settings, self.settings.copies
        if settings.batch != self._online.batch:
            require_room(self.preprocessor.shape, self.network.layers, settings.batch, {})
            self._online, self._target = (
                each.twin(settings.batch, each.weights) for each in (self._online, self._target)
            )
            self.adam = self.adam._replace(gradient=self._online.gradient)
        self._online.half_precision = self._target.half_precision = settings.precision == "bfloat16"
        numbers = {name: value for name, value in settings.values().items() if not isinstance(value, str)}
        numbers["horizon"] = _SLACK * min(self.task.limit, 1 / max(1 - settings.gamma, 1e-9))
        self.learner = Learner(
            self._online.passes,
            self._target.passes,
            self._target.weights,
            self._average,
            self.adam,
            self.replay,
            Batch.blank(settings.batch),
            schedule(settings, "lr"),
            self.rng,
            self.choices,
            record(tuple(numbers), np.array([*numbers.values()], float)),
            self.facts,
            record(GAUGES, self._gauges),
            record(COLUMNS, self.tape.extra),
        )
        cubes = np.linspace(0, 1, copies) ** 3
        spread = (
            settings.epsilon_end * (cubes / cubes.mean() - 1) if settings.epsilon_spread and copies > 1 else 0 * cubes
        )
        explore, picks = EpsilonGreedy(schedule(settings, "epsilon"), self.rng), np.zeros((2, copies), np.int64)
        self._behaviour = acting.Behaviour(
            self.network.passes, self.values, explore, spread, picks[0], picks[1], self._episodes
        )
        acting.look(self._behaviour, self.store.frames, self.facts)

    # Learning

    def advance(self, steps: int, action: Any = None) -> None:
        if action is not None and action not in self.choices:
            raise Error(f"this agent chooses among {self.settings.actions}. Start one with actions=all for the rest.")
        forced = NO_ACTION if action is None else self.choices.tolist().index(action)

        def run(rounds: int) -> bool:
            return acting.run(self.envs.batch, self._behaviour, self.learner, self.tape, rounds, forced)

        self._take_rounds(steps, run, self._average)

    def halted(self) -> str:
        facts, horizon = self.facts, self.learner.given.horizon
        if facts.largest_value <= horizon * max(facts.largest_reward, self.settings.value_scale, 1):
            return ""
        found = "a Q-value is no longer a number"
        if facts.largest_value < np.inf:
            allowed = number(facts.largest_reward * horizon / _SLACK)
            found = f"a Q-value reached {number(facts.largest_value)}, where the rewards seen allow {allowed}"
        return f"diverged: {found}. Go `back`, then lower lr or gamma"

    def _forget_divergence(self) -> None:
        self.facts.largest_value = 0

    # Saving

    def _own(self, whole: bool) -> State:
        own = {"facts": self._facts, "gauges": self._gauges, "rng": self.rng.word, "episodes": self._episodes}
        bulky = {"target": self._target.weights, "average": self._average, **nested("adam", self.adam.arrays())}
        return own | {"weights": self.network.weights} | self.preprocessor.arrays() | (bulky if whole else {})

    def state(self) -> State:
        parts = {"copy": self.envs.state(), "trials": self.trials.state()}
        parts |= {"replay": self.replay.arrays(), "frames": self.store.state()}
        return self._own(True) | {
            key: array for name, each in parts.items() for key, array in nested(name, each).items()
        }

    def restore(self, state: State) -> None:
        fill(self._own(whole := "target" in state), state)
        require(not np.isnan(self._facts).any() and self.facts.updates >= 0, "a count or a value")
        require_indices(self._gauges, np.inf, "a gauge")
        steps = self.recording.steps()
        require_indices(steps["sample_action"], len(self.task.actions), "a recorded sample")
        require_indices(steps["sample_steps"], self.settings.n_step + 1, "a recorded sample")
        self.preprocessor.rescaled()
        self.envs.restore(part("copy", state))
        self.trials.restore(part("trials", state))
        if whole:
            self.store.restore(part("frames", state))
            self.replay.load(part("replay", state), len(self.choices))
        else:
            self._start_afresh()
        if self.envs.why_restarted():
            self.replay.begin_episodes(self.envs.outcome.observations)
            self._episodes[:], self.tape.now.truncated = 0, 1
        self._prepare()

    def _start_afresh(self) -> None:
        self.store.clear()
        self.store.begin(self.envs.outcome.observations)
        self.replay.forget()
        self.facts.gathered = 0
        self._target.weights[:] = self._average[:] = self.network.weights
        for moment in self.adam.arrays().values():
            moment[:] = 0

    # Showing

    def _played(self, latest: bool) -> Network:
        return self.network.twin(1, self.trials.played(latest))

    def policy(self, latest: bool = False) -> Policy:
        return NetworkPolicy(self.preprocessor, self._played(latest), self.choices, self.trials.label(latest))

    def explain(self, row: Row) -> Explanation:
        return explanation(self.task, row)

    def parts(self) -> Parts:
        network = setup.part_of(
            self.preprocessor,
            self.envs,
            live=lambda: self.network.module,
            played=lambda latest: self._played(latest).new_module(),
            inputs=self._inputs,
            output="Q",
            gradients=self._gradients,
            notes=self._notes,
            values_of=self._values_of,
        )
        note = f"{brief(self.facts.updates)} updates of {self.settings.batch} samples so far"
        replay = ReplayBuffer(self.replay.priorities(), self.replay.rewards, self._kinds, self._replay_bytes, note)
        return Parts(
            scene=lambda: setup.scene_of(self.envs, self._episodes[0, 0]),
            world=self.envs.worlds[0],
            action_values=lambda: by_action(self.values[0], self.choices, len(self.task.actions)),
            network=network,
            others=[replay, self._speed],
            curves=("return", "loss", "mean Q", "epsilon", "error"),
            greedy_return=lambda _: self.trials.score(),
            parameters=lambda: self.network.split(self.network.edited()),
            editable=lambda: {"weights": self.network.edited()},
            regathered=("target", "average", "adam.", "replay.", "frames."),
            inexact=self.envs.why_inexact,
            restarted=self.envs.why_restarted(),
            notices=setup.device_notices(self.settings, self.network),
            roles={"discount": "gamma", "step size": "lr", "exploration": "epsilon", "frames": "frames"},
        )

    def _inputs(self, count: int) -> Array:
        held = np.flatnonzero(self.replay.priorities()) if count > 1 else np.zeros(0, np.int64)
        return setup.inputs_at(self.store.frames, self.network, held, count)

    def _gradients(self) -> dict[str, Gradient]:
        return setup.adam_gradients(self.network, self.adam, self.learner.lr.at(self.steps), self.settings.adam_epsilon)

    def _notes(self) -> list[str]:
        settings = self.settings
        scale = f"{settings.value_scale:g}·" * (settings.value_scale != 1)
        head = f"Q = {scale}{'(V + A − mean A)' if settings.dueling else 'out'}"
        return [setup.back_end(self.network), *[head] * (not settings.network), self.trials.summary()]

    def _values_of(self, observations: Array) -> Array:
        """An action that the network lacks gets less than any other."""
        values = setup.outputs_for(self.preprocessor, self.network, observations)
        return np.nan_to_num(by_action(values, self.choices, len(self.task.actions)), nan=values.min() - 1e-3)

    def _kinds(self) -> dict[str, Array]:
        actions = {f"action {self.task.actions[a]}": self.replay.actions == i for i, a in enumerate(self.choices)}
        return {"an end": self.replay.endings > 0, **actions}

    def _replay_bytes(self) -> int:
        return sum(array.nbytes for state in (self.replay.arrays(), self.store.state()) for array in state.values())
