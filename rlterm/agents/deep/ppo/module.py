"""The torch module that a PPO run shows as `net`."""

import torch
from torch import Tensor, nn

from rlterm.core.arrays import Array
from rlterm.networks.modules import joined


class ActorCriticModule(nn.Module):
    """Gives logits or means, and V in the critic's own scale. With no critic, V is the actor's last output."""

    def __init__(self, actor: nn.Module, critic: nn.Module | None, log_std: Array) -> None:
        super().__init__()
        self.actor, self.critic = actor, critic
        self.log_std = nn.Parameter(torch.tensor(log_std)) if len(log_std) else None

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        outputs = joined(self.actor(inputs))
        return (outputs[:, :-1], outputs[:, -1]) if self.critic is None else (outputs, self.critic(inputs)[:, 0])
