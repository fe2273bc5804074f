"""FrozenLake in fog: the agent never sees its cell, only a noisy hint of which sides of it are not ice."""

from functools import cached_property
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled
from rlterm.core.errors import Error
from rlterm.core.figures import Board, Field, Figure
from rlterm.core.random import Random
from rlterm.core.settings import real
from rlterm.envs import exact
from rlterm.envs.hidden.pomdp import NOTHING, Hidden, HiddenEnv
from rlterm.envs.lake import LEGEND, Lake
from rlterm.envs.model import Model

DISCOUNT = 0.99
MAX_CELLS = 128 * 128


@compiled
class Fog(NamedTuple):
    """The state is the cell, and the summary is the chance of each."""

    lake: Model
    hints: Array  # [cell, observation] holds its chance
    sighted: Array  # [cell] holds the best action for an agent that could see
    cell: Array  # scratch
    reach: Array  # scratch
    initial_summary: Array
    states: int
    observations: int = 17

    def transition(self, state: int, action: int, rng: Random) -> tuple[int, float, bool]:
        self.cell[0] = state
        reward, ended = self.lake.move(self.cell, action, rng)
        return int(self.cell[0]), reward, ended

    def likelihood(self, state: int, action: int, observation: int) -> float:
        return float(self.hints[state, observation])

    def update_summary(self, summary: Array, action: int, observation: int) -> None:
        lake, reach, total = self.lake, self.reach, 0.0
        reach[:] = 0
        for s in range(self.states):
            for k in range(lake.probability.shape[2]):
                # The tiny floor lets a hint that was thought impossible be believed.
                reach[lake.successor[s, action, k]] += (summary[s] + 1e-200) * lake.probability[s, action, k]
        for s in range(self.states):
            reach[s] *= self.hints[s, observation] + 1e-100
            total += reach[s]
        for s in range(self.states if total > 0 else 0):
            summary[s] = reach[s] / total

    def sample_state(self, summary: Array, rng: Random) -> int:
        draw = rng.uniform()
        for s in range(self.states):
            draw -= summary[s]
            if draw < 0:
                return s
        return int(summary.argmax())

    def write_features(self, summary: Array, out: Array) -> None:
        for s in range(self.states):
            out[s] = summary[s] if summary[s] > 1e-6 else 0

    def allows(self, summary: Array, action: int) -> bool:
        return True

    def prefers(self, summary: Array, action: int) -> bool:
        return True

    def rollout_action(self, state: int, summary: Array) -> int:
        return int(self.sighted[state])


def _lake(args: dict[str, Any]) -> Lake:
    lake = Lake("foggy-lake", gym.spec("FrozenLake-v1"), args)
    if lake.tiles.size > MAX_CELLS:
        raise Error(f"a foggy lake may have at most {MAX_CELLS:,} cells, not {lake.tiles.size:,}.")
    return lake


class FoggyLakeEnv(HiddenEnv):
    """An observation is 1 plus a bit for each side with a hole or the shore. Each bit is wrong with chance `fog`."""

    def __init__(
        self,
        fog: float = 0.1,
        desc: Any = None,
        map_name: str = "4x4",
        is_slippery: bool = True,
        success_rate: float = 1 / 3,
        reward_schedule: Any = (1, 0, 0),
    ) -> None:
        fog = real("env.fog", fog, 0, 0.5)
        ice = {"is_slippery": is_slippery, "success_rate": success_rate, "reward_schedule": reward_schedule}
        lake = _lake({"desc": desc, "map_name": map_name, **ice})
        model, cells = lake.model, lake.tiles.size
        edge = np.pad(lake.tiles == "H", 1, constant_values=True)
        sides = np.stack([edge[1:-1, :-2], edge[2:, 1:-1], edge[1:-1, 2:], edge[:-2, 1:-1]], -1).reshape(cells, 1, 4)
        hints = np.where(sides == (np.arange(16)[:, None] >> np.arange(4) & 1), 1 - fog, fog).prod(axis=2)
        v = exact.state_values(model, DISCOUNT)
        assert v is not None
        sighted = exact.best_actions(model, exact.action_values(model, v, DISCOUNT), DISCOUNT).astype(np.int64)
        initial_summary = (lake.tiles.ravel() == "S") / len(model.starts)
        scratch = np.zeros(1, np.int64), np.zeros(cells + 1)
        super().__init__(Fog(model, np.insert(hints, NOTHING, 0, axis=1), sighted, *scratch, initial_summary, cells), 4)


class FoggyLake(Hidden):
    actions = Lake.actions
    observation_names = (
        "nothing",
        *(
            "".join(Lake.actions.glyphs[side] for side in range(4) if bits >> side & 1) or "open ice"
            for bits in range(16)
        ),
    )
    discount = DISCOUNT
    own_arguments = Lake.own_arguments
    advice_reads_summary = False

    def __init__(self, name: str, spec: gym.envs.registration.EnvSpec, args: dict[str, Any]) -> None:
        self.lake = _lake(args)
        self.rewards, self.feature_count = self.lake.rewards, self.lake.tiles.size
        super().__init__(name, spec, {**self.lake.args, "fog": args.get("fog", 0.1)})

    @cached_property
    def _blocked(self) -> Array | None:
        return self.lake.grid(0).blocked

    def truth(self, state: int, seen: str) -> Figure:
        return Board(self.lake.tiles, divmod(state, self.lake.tiles.shape[1]), LEGEND, f"sensed {seen}")

    def belief(self, particles: Array, state: int) -> Figure:
        tiles = self.lake.tiles
        shares = np.bincount(particles, minlength=tiles.size).reshape(tiles.shape) / len(particles)
        return Field(shares, blocked=self._blocked, marked=divmod(state, tiles.shape[1]), caption="chance of each cell")

    def facts(self) -> str:
        return self.lake.facts()
