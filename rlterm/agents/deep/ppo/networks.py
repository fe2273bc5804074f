"""The actor, the critic and ln σ, as one thing to build, save and show."""

import math
from typing import TYPE_CHECKING

import numpy as np

from rlterm.agents.deep import setup
from rlterm.agents.deep.memory import require_room
from rlterm.agents.deep.ppo.algorithm import Trained
from rlterm.agents.deep.ppo.settings import PPOSettings
from rlterm.core.arrays import Array, State, nested
from rlterm.core.errors import Error
from rlterm.core.random import derive
from rlterm.envs.preprocessing import Frames, Preprocessor
from rlterm.networks.adam import adam
from rlterm.networks.build import from_layers
from rlterm.networks.layers import Layer, plan
from rlterm.networks.network import Network
from rlterm.networks.program import aligned, padded

if TYPE_CHECKING:
    from torch import nn

    from rlterm.networks.modules import LiveModule


class ActorCritic:
    """If they are `shared`, the critic is the actor, and V its last output."""

    def __init__(self, settings: PPOSettings, seen: Preprocessor, seed: int, other_bytes: dict[str, int]) -> None:
        self.outputs, self._spreads, room = len(seen.task.actions), seen.task.actions.size, _room(settings)

        def layers(outputs: int) -> list[Layer]:
            style = {"activation": settings.activation, "conv_bias": settings.conv_bias}
            return plan(seen.shape, outputs, settings.hidden, settings.convs, **style)  # type: ignore[arg-type]

        of_actor = layers(self.outputs + (settings.shared and not settings.network))
        require_room(seen.shape, of_actor * (2 - settings.shared), room, other_bytes)
        self.actor = self.critic = setup.new_network(settings, seen, of_actor, room, derive(seed, "actor"), value=True)
        if settings.network:
            self._require_logits()
        else:
            _widen(self.actor, seen)
        self.shared = self.actor.outputs > self.outputs
        if not self.shared:
            device = settings.device.replace("auto", "cpu")
            self.critic = from_layers(seen.shape, layers(1), room, derive(seed, "critic"), seen.sparse, device)
            _widen(self.critic, seen)
        # torch has one generator, and pictures are decoded on one canvas.
        self.can_train_apart = bool(self.actor.layers) and not (self.shared or seen.task.gives_pixels)
        self.log_std = aligned(padded(self._spreads))
        self.log_std[: self._spreads] = math.log(settings.std)
        self.adams = {name: adam(each.weights, each.gradient) for name, each in self.networks.items()}
        self.adams["log_std"] = adam(self.log_std, aligned(len(self.log_std)))
        self._live: LiveModule | None = None

    def _require_logits(self) -> None:
        inputs = np.random.default_rng(0).normal(size=(4, *self.actor.shape))
        outputs = self.actor(inputs)[:, : self.outputs]
        if not self._spreads and outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=1e-3):
            raise Error("the network gives probabilities, and ppo needs logits. Take its last softmax away.")

    @property
    def networks(self) -> dict[str, Network]:
        return {"actor": self.actor} | ({} if self.shared else {"critic": self.critic})

    def prepare(self, settings: PPOSettings) -> None:
        """Make room for the batch, and drop any gradient that a cut-off update left."""
        if (room := _room(settings)) != self.actor.batch:
            require_room(self.actor.shape, self.actor.layers + self.critic.layers, room, {})
            twins = {name: each.twin(room, each.weights) for name, each in self.networks.items()}
            self.actor, self.critic = twins["actor"], twins.get("critic", twins["actor"])
            self.adams |= {name: self.adams[name]._replace(gradient=each.gradient) for name, each in twins.items()}
        self.actor.half_precision = self.critic.half_precision = settings.precision == "bfloat16"
        for each in self.adams.values():
            each.gradient[:] = 0

    def trained(self, name: str, frames: Frames) -> Trained:
        network, own = self.networks[name], frames._replace(records=frames.records.copy())
        column = network.outputs - 1 if network is self.critic else -1
        return Trained(
            network.passes, self.adams[name], own, np.zeros(network.batch, np.int64), name == "actor", column
        )

    def flat(self) -> State:
        """The weights, live."""
        return {name: each.weights for name, each in self.networks.items()} | {"log_std": self.log_std}

    def named(self, actor: Array | None = None) -> State:
        """The same as in the module's `state_dict`, maybe with other weights for the actor."""
        flat = self.flat() | ({} if actor is None else {"actor": actor})
        named = {"log_std": self.log_std[: self._spreads]} if self._spreads else {}
        for name, network in self.networks.items():
            named |= nested(name, network.split(flat[name]))
        return named

    def new_module(self, actor: Array | None = None) -> "nn.Module":
        from rlterm.agents.deep.ppo.module import ActorCriticModule

        played = self.actor if actor is None else self.actor.twin(1, actor)
        critic = None if self.shared else self.critic.new_module()
        return ActorCriticModule(played.new_module(), critic, self.log_std[: self._spreads])

    def module(self) -> "nn.Module":
        """Over the live weights. torch is imported only now."""
        from rlterm.networks.modules import LiveModule

        self._live = self._live or LiveModule(self.new_module, self.named())
        return self._live.module

    def edited(self) -> "ActorCritic":
        """With any tensors that were assigned to the module taken in."""
        if self._live:
            self._live.adopt_edits()
        return self


def _room(settings: PPOSettings) -> int:
    return max(min(settings.batch, settings.copies * settings.rollout), settings.copies)


def _widen(network: Network, seen: Preprocessor) -> None:
    """Give hidden units inputs whose variance is about that of the layer before, and no bias."""
    for name, array in network.split(network.weights).items():
        if name.startswith("fc"):
            lit = seen.depth if seen.task.states and name == "fc1.weight" else array.shape[-1]  # one-hot inputs
            array *= 0 if array.ndim == 1 else 2 * math.sqrt(array.shape[-1] / lit)
