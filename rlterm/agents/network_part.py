"""A neural network as a part of an agent: what the panels, the doctor and exports need to know of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rlterm.core.arrays import Array

PROBES = 256  # recent inputs that tell which units are dead


class Gradient(NamedTuple):
    """Of one parameter."""

    recent: Array
    rms: Array | None = None  # over a longer time
    step: Array | None = None  # that it last took


class Screen(NamedTuple):
    """The RGB picture whose rows from `top` to `bottom` were shrunk to make the present input."""

    pixels: Array
    top: int
    bottom: int


@dataclass(frozen=True, kw_only=True)
class Network:
    """Any torch module. Each panel appears once the fields that it needs are given."""

    live: Callable[[], Any]
    played: Callable[[bool], Any]  # the one behind `policy(latest)`
    inputs: Callable[[int], Array | None] | None = None  # a batch of up to so many recent ones, the present first
    input_name: Callable[[int], str] = "x{}".format  # of an entry of a flat input
    screen: Callable[[], Screen] | None = None
    output: str = "output"  # what it gives, such as Q
    gradients: Callable[[], dict[str, Gradient]] | None = None  # by parameter; by default, each one's `.grad`
    gradients_note: str = "From the latest backward pass."
    notes: Callable[[], Sequence[str]] = tuple  # for `show net`

    # For `show map`: from encoded observations to [observation, action], and the present one.
    values_of: Callable[[Array], Array] | None = None
    here: Callable[[], Array] | None = None

    def dead_units(self) -> dict[str, float]:
        """Each ReLU layer's share that no recent input makes active. A convolution's unit is a filter."""
        inputs = self.inputs(PROBES) if self.inputs else None
        if inputs is None or len(inputs) < PROBES:
            return {}
        from rlterm.networks.probes import dead_units

        return dead_units(self.live(), inputs)


@dataclass(frozen=True)
class ReplayBuffer:
    """Each array has an entry for each slot. One with no priority holds no sample."""

    priorities: Array
    rewards: Array
    kinds: Callable[[], dict[str, Array]]  # which slots are of each kind
    size: Callable[[], int]  # in bytes
    note: str


class Speed:
    """Steps a second over a run. The clock is no part of a run's state, so this is kept beside the tape."""

    def __init__(self, span: int) -> None:
        self.span, self.sums = span, dict[int, tuple[int, float]]()

    def add(self, first: int, steps: int, seconds: float) -> None:
        taken, spent = self.sums.get(first // self.span, (0, 0.0))
        self.sums[first // self.span] = taken + steps, spent + seconds
