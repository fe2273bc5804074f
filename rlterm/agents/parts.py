"""What an agent has. The screen, the doctor, exports and the prompt work from this, and know no algorithm."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rlterm.agents.network_part import Network
from rlterm.core.arrays import Array, State, read_only
from rlterm.core.figures import Figure


@dataclass(frozen=True, kw_only=True)
class Tables:
    """Numbers for each state. One that is worked out from others is read-only."""

    here: int  # the state that the agent is in
    q: Array | None = None  # [state, action]
    own_v: Array | None = None  # if it is not simply the best of `q`
    visits: Array | None = None  # [state], or [state, action]
    traces: Array | None = None  # [state, action]
    arrows: Array | None = None  # an action for each state, if the policy is certain and not greedy on `q`
    pi: Array | None = None  # [state, action] holds its chance, if the agent learns those
    predicted: Array | None = None  # likewise, for the policy whose values are estimated; else the best one's are
    gamma: float | None = None  # if no setting holds the discount
    costs: bool = False  # whether the least of `q` is the best

    @cached_property
    def v(self) -> Array | None:
        if self.own_v is not None or self.q is None:
            return self.own_v
        return read_only(self.q.min(axis=1) if self.costs else self.q.max(axis=1))


@dataclass(frozen=True)
class LinearWeights:
    w: Array  # [row, feature], live
    rows: Sequence[str]  # what each is for: an action, or nothing
    feature_name: Callable[[int], str]
    outputs: Callable[[Array], Array]  # from observations to [observation, row]
    here: Array  # the present observation

    def name(self, place: int) -> str:
        """Of a weight, counting through the rows."""
        row, feature = divmod(place, self.w.shape[1])
        return f"{self.rows[row]} {self.feature_name(feature)}".strip()


@dataclass(frozen=True, kw_only=True)
class Parts:
    """Making this costs next to nothing: whatever takes work is behind a function."""

    scene: Callable[[], Figure]  # the world now, in arrays that later steps will not change
    world: Any = None  # the running copy of the env behind it, if there is one
    action_values: Callable[[], Array | None] = lambda: None  # from where the agent stands; NaN for one never taken
    action_title: str = "Q(s,·)"  # what those are
    tables: Callable[[], Tables] | None = None
    network: Network | None = None
    others: Sequence[object] = ()  # such as linear weights or a search tree, each of a kind that `panels` can draw
    curves: Sequence[str] = ("return", "epsilon", "error")  # worth a sparkline, the most telling first
    labels: dict[str, str] = field(default_factory=dict)  # for curves whose names will not do on screen

    # The greedy policy's return, from about so many steps of play, if it can be had without changing the run.
    greedy_return: Callable[[int], float | None] | None = None

    result: Callable[[], str] = str  # for the line that closes training, if that is no greedy score

    parameters: Callable[[], State] = dict  # what it has learned, as live arrays
    editable: Callable[[], State] | None = None  # what the user may change between steps, if more than that
    regathered: tuple[str, ...] = ()  # how the names begin of bulky arrays that `restore` can do without
    inexact: Callable[[], str] = str  # why its state does not hold all that decides the future, or nothing
    restarted: str = ""  # why the latest `restore` had to begin a new episode, if it did
    notices: Sequence[str] = ()  # what was assumed about the user's code

    acts: bool = True  # whether it moves in a world, so that `act` can move for it
    by_user: bool = False  # whether the learning rule is the user's own
    settles: bool = False  # whether training ends by converging, long before the budget
    until_move: int = 1  # steps up to and including the next real move; more for an agent that searches first

    # The setting that plays each role that it has:
    # discount, step size, exploration, optimism, bonus, frames, policy, behaviour.
    roles: dict[str, str] = field(default_factory=dict)
    checks: Sequence[Callable[[], Sequence["Finding"]]] = ()  # for failures that only this kind of agent can have


@dataclass(frozen=True)
class Finding:
    problem: str
    evidence: str
    fix: str  # a command; `new` alone at its start stands for this run's env and algorithm
    if_stuck: bool = False  # whether it is a fault only while the policy is poor and not improving
