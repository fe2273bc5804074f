"""What only a user's agent has for the screen."""

from collections.abc import Callable
from dataclasses import dataclass

from rlterm.core.arrays import Array


@dataclass(frozen=True)
class AskedPolicy:
    here: int  # the state that the agent is in
    chances: Callable[[], Array | None]  # [state, action]
