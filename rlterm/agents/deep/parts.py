"""What a DQN is made of, and how those parts are saved and shown. `dqn` has the algorithm."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import torch

from rlterm.agents import parts
from rlterm.agents.base import Agent
from rlterm.agents.deep import settings
from rlterm.agents.deep.copies import copies_of, random_frames
from rlterm.agents.deep.greedy import NetworkPolicy, Player
from rlterm.agents.deep.memory import require_room
from rlterm.agents.deep.network import Adam, Network, computing, device_for, dtype_for, plan
from rlterm.agents.deep.replay import blank_replay
from rlterm.agents.deep.senses import Pixels, Recent, senses_for
from rlterm.agents.deep.settings import DQNSettings
from rlterm.agents.deep.why import CURVES, OPERANDS, explanation
from rlterm.agents.parts import DQNParts, Parts
from rlterm.agents.policy import Policy
from rlterm.agents.story import story
from rlterm.core.arrays import Array, State, fill, nested, part, require_indices
from rlterm.core.errors import UnsuitableError, require
from rlterm.core.figures import Explanation, Figure, Picture
from rlterm.core.random import derive, generator
from rlterm.core.recording import Layout, Row
from rlterm.core.words import brief, number
from rlterm.envs.task import Task

_MOST_STATES = 100_000
_PROBES = 256  # samples of replay that tell which units are dead


@dataclass
class Facts:
    updates: float = 0
    gathered: float = 0  # steps since replay was last empty
    best_step: float = 0  # 0 until the first trial
    best_score: float = 0
    largest_reward: float = 0
    largest_value: float = 0


class DeepAgent(Agent):
    settings_class = DQNSettings
    settings: DQNSettings

    def __init__(self, task: Task, settings: DQNSettings, seed: int) -> None:
        rewards = [f"r{k}" for k in range(settings.n_step)]
        self.layout = Layout([*OPERANDS, *rewards], CURVES, settings.copies)
        super().__init__(task, settings, seed)
        named = [] if settings.actions.lower() == "all" else settings.actions.split(",")
        actions = np.unique([task.actions.parse(name) for name in named] or range(len(task.actions)))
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
        self.spread = cubes / cubes.mean() - 1 if count > 1 else np.zeros(1)

        self.stride, self.sample_rewards = count, self.tape.extra[len(OPERANDS) :]
        self.sample_pick, self.pace = 0, dict[int, tuple[int, float]]()
        self.changed()

    def changed(self) -> None:
        raise NotImplementedError

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        changed = super().tune(given)
        if changed or not given:
            self.changed()
        return changed

    @classmethod
    def accept(cls, task: Task) -> Task:
        if task.states > _MOST_STATES:
            raise UnsuitableError(f"gives each state an input of its own, and {task.title} has over {_MOST_STATES:,}")
        if not (task.states or task.variables or task.gives_pixels):
            raise UnsuitableError(f"needs states, vectors or images, and {task.title} gives {task.observation_space}")
        return task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return settings.defaults(task)

    @property
    def dtype(self) -> torch.dtype:
        return dtype_for(self.settings, self.online)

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

    def state(self) -> State:
        return self._own(True) | nested("copy", self.copies.state()) | nested("replay", self.replay.state())

    def restore(self, state: State) -> None:
        fill(own := self._own(whole := "target" in state), state)
        require(not np.isnan(own["facts"]).any() and np.isfinite(self.values).all(), "a count or a value")
        self.facts = Facts(*own["facts"].tolist())
        require(self.facts.updates >= 0, "the count of updates")
        for name, tensor in self._tensors(whole).items():
            tensor.copy_(torch.from_numpy(own[name]))  # on the CPU, these are one and the same
        self.copies.load(part("copy", state), self.stride)
        steps = self.recording.steps()
        require_indices(steps["sample_action"], len(self.task.actions), "a recorded sample")
        require_indices(steps["sample_steps"], self.settings.n_step + 1, "a recorded sample")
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

    def _frozen(self, latest: bool) -> Network:
        with computing():
            weights = self.best if self.facts.best_step and not latest else self.online.weights
            return self.online.twin(weights, torch.device("cpu"))

    def network(self, latest: bool = False) -> torch.nn.Module:
        return self._frozen(latest).module

    def policy(self, latest: bool = False) -> Policy:
        step = 0 if latest else self.facts.best_step
        player = Player(self.task, self.senses, self._frozen(latest), self.player.actions)
        label = f"best weights (step {brief(step)})" if step else "latest weights"
        return NetworkPolicy(player, self.settings.frames, label)

    def explain(self, row: Row) -> Explanation:
        return explanation(self.task, story(self.task, row.step), row)

    def scene(self) -> Figure:
        scene, now = self.copies.scene(), self.tape.now
        if isinstance(scene, Picture):  # a game's own digits are too small to read
            total = 0 if now.terminated or now.truncated else now.episode_return
            return replace(scene, caption=f"{self.task.score} {number(total)}")
        return scene

    def action_values(self) -> Array:
        return self.player.by_task_action(self.values[0])

    def parts(self) -> Parts:
        return Parts(
            scene=self.scene,
            action_values=self.action_values,
            network=parts.Network(live=lambda: self.net, played=self.network, dead_units=self.dead_units),
            others=[DQNParts(self)],
            curves=("return", "loss", "mean Q", "epsilon", "error"),
            greedy_return=lambda _: self.facts.best_score if self.facts.best_step else None,
            parameters=self.parameters,
            regathered=("target", "average", "adam.", "replay."),
            inexact=self.obstacle,
            roles={"discount": "gamma", "step size": "lr", "exploration": "epsilon", "frames": "frames"},
        )

    def outputs(self, inputs: torch.Tensor) -> dict[str, Array]:
        """Of each hidden layer after its ReLU, and of the whole."""
        outputs, signal = {}, inputs.to(self.online.weights.device)
        with computing():
            for name, layer in self.net.named_children():
                signal = layer(signal)
                if name.endswith("_relu"):
                    outputs[name.removesuffix("_relu")] = signal.cpu().numpy()
        return outputs | {"Q": signal.cpu().numpy()}

    def dead_units(self) -> dict[str, float]:
        """A convolution's unit is a filter."""
        slots = np.flatnonzero(self.replay.priorities())
        if len(slots) < _PROBES:
            return {}
        rows = np.zeros((_PROBES, self.settings.frames), np.int64)
        for slot, row in zip(slots[np.arange(_PROBES) * len(slots) // _PROBES], rows, strict=True):
            self.replay.stack_rows(slot, row)
        outputs = self.outputs(self.senses.inputs(self.replay.frames, rows))
        outputs.pop("Q")
        return {name: float(np.mean(~each.any(axis=(0, *range(2, each.ndim))))) for name, each in outputs.items()}
