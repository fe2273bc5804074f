"""A network's greedy play: as the user's policy, and in the trials that choose the best weights."""

from typing import Any

import numpy as np
import torch

from rlterm.agents.deep.copies import copies_of
from rlterm.agents.deep.network import Network, computing
from rlterm.agents.deep.senses import Recent, Senses
from rlterm.agents.deep.settings import DQNSettings
from rlterm.agents.policy import Policy
from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.envs.task import Task


class Player:
    """A network with the senses and the actions that it was trained with."""

    def __init__(self, task: Task, senses: Senses, network: Network, actions: Array) -> None:
        self.task, self.senses, self.network, self.actions = task, senses, network, actions

    def values(self, recent: Recent, dtype: torch.dtype = torch.float32) -> Array:
        return self.network(self.senses.inputs(recent.frames, recent.rows), dtype).cpu().numpy()

    def by_task_action(self, values: Array) -> Array:
        """NaN for the actions that the network does not choose among."""
        full = np.full((*values.shape[:-1], len(self.task.actions)), np.nan)
        full[..., self.actions] = values
        return full


class NetworkPolicy(Policy):
    def __init__(self, player: Player, depth: int, label: str) -> None:
        super().__init__(player.task)
        self._player, self._depth, self.label = player, depth, label
        self._recent: Recent | None = None

    def reset(self) -> None:
        self._recent = None

    def decide(self, observation: Any) -> int:
        task, player = self.task, self._player
        if task.gives_pixels and np.shape(observation) != task.observation_space.shape:
            raise Error(f"expected a raw frame of shape {task.observation_space.shape}, not {np.shape(observation)}.")
        frame = player.senses.frames(task.encode(observation)[None])
        self._recent = self._recent or Recent(frame, self._depth)
        self._recent.push(frame)
        with computing():
            values = player.values(self._recent)[0]
        self.values = player.by_task_action(values)
        return int(player.actions[values.argmax()])

    def chances(self) -> Array | None:
        return super().chances() if self._depth == 1 else None


class Trial:
    """The same games for every candidate, on seeds that neither training nor `evaluate` uses."""

    def __init__(self, player: Player, settings: DQNSettings, seed: int) -> None:
        self._player, self._settings = player, settings
        self._games = copies_of(player.task, player.senses, settings.trial_games, seed, "trial")
        self._start = {name: array.copy() for name, array in self._games.state().items()}

    def score(self) -> float:
        """The mean return of the player's present weights."""
        games, player, settings = self._games, self._player, self._settings
        games.load(self._start, settings.trial_games)
        recent, playing, total = Recent(games.frames(), settings.frames), np.ones(settings.trial_games, bool), 0.0
        for t in range(settings.trial_steps):
            games.send(player.actions[player.values(recent).argmax(axis=1)].tolist())
            outcome = games.receive()
            total += player.task.discount**t * float(outcome.rewards @ playing)
            playing &= ~(outcome.terminated | outcome.truncated)
            if not playing.any():
                break
            recent.push(outcome.fresh)
        return total / settings.trial_games
