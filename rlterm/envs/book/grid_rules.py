"""How moves work in a gridworld: from a map and its settings to p(s', r | s, a)."""

from dataclasses import dataclass

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.envs.book.base import episodic_model
from rlterm.envs.book.grid_map import EXIT, GridMap
from rlterm.envs.model import Model

# Each action's change of row and column: left, down, right, up, and the king's diagonals.
MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0), (1, -1), (1, 1), (-1, 1), (-1, -1))
MAX_OUTCOMES = 64_000_000


@dataclass(frozen=True)
class Rules:
    goal_reward: float
    hole_reward: float
    cliff_reward: float
    step_reward: float
    bump_reward: float  # for a move into a wall or off the edge
    noise: float  # the chance of turning a right angle
    kings_moves: bool
    wind: list[int]  # how far each column blows upward
    gusts: bool  # whether a wind is one stronger or one weaker, each a third of the time
    jumps: list[tuple[int, int, float]]  # any action in the first state leads to the second, with this reward

    def model(self, grid: GridMap) -> Model:
        tiles, moves = grid.tiles.ravel(), MOVES[: 8 if self.kings_moves else 4]
        starts, cliffs = np.flatnonzero(tiles == "S"), tiles == "C"
        if not len(starts):
            raise Error("the map has no S, the start.")
        turns = {-1: self.noise / 2, 0: 1 - self.noise, 1: self.noise / 2}
        gusts = (-1, 0, 1) if self.gusts else (0,)
        chances = {(turn, gust): chance / len(gusts) for turn, chance in turns.items() if chance for gust in gusts}
        returns = starts if cliffs.any() else starts[:1]  # where a fall may lead
        if (size := tiles.size * len(moves) * len(chances) * len(returns)) > MAX_OUTCOMES:
            raise Error(f"this gridworld has {size:,} transitions, and the most allowed is {MAX_OUTCOMES:,}.")

        payout = np.full(grid.tiles.shape, self.step_reward)
        for tile, paid in (("G", self.goal_reward), ("H", self.hole_reward), ("C", self.cliff_reward)):
            payout[grid.tiles == tile] = paid
        for cell, paid in grid.exits.items():
            payout[cell] = paid
        final = (tiles == "G") | (tiles == "H") | (tiles == EXIT)
        after = np.empty((tiles.size, len(moves), len(chances)), np.uint32)
        reward = np.empty(after.shape)
        steps = {move: _neighbours(grid.tiles == "#", *move) for move in {*moves, *MOVES[:4], (0, 0)}}
        for action, move in enumerate(moves):
            for outcome, (turn, gust) in enumerate(chances):
                turned = (-turn * move[1], turn * move[0]) if turn else move
                reached, bumped = self._travel(steps, turned, gust, grid.tiles.shape[0])
                bumped &= ~(final | cliffs)[reached]
                after[:, action, outcome] = reached
                reward[:, action, outcome] = np.where(bumped, self.bump_reward, payout.ravel()[reached])
        for origin, destination, paid in self.jumps:
            after[origin], reward[origin] = destination, paid

        probability = np.repeat(list(chances.values()), len(returns)) / len(returns)
        if cliffs.any():
            after = np.where(cliffs[after][..., None], returns, after[..., None]).reshape(*after.shape[:2], -1)
            reward = reward.repeat(len(returns), axis=2)
        # No move ends in a wall or on a cliff. Counting them as final gives them the value 0.
        return episodic_model(probability, after, reward, final | cliffs | (tiles == "#"), tiles == "S")

    def _travel(
        self, steps: dict[tuple[int, int], Array], move: tuple[int, int], gust: int, height: int
    ) -> tuple[Array, Array]:
        """Where a move and then the wind take each state, and whether the move was blocked."""
        here = steps[0, 0]
        if not any(self.wind):
            return steps[move], steps[move] == here
        wind = np.tile(self.wind, height)
        wind += gust * (wind != 0)
        against = move[0] * wind > 0  # such a move and one unit of the wind cancel out
        reached = np.where(against, steps[0, move[1]], steps[move])
        bumped = (reached == here) & ~(against & (move[1] == 0))
        wind -= move[0] * against
        for blown in range(np.abs(wind).max()):
            reached = np.select([wind > blown, wind < -blown], [steps[-1, 0][reached], steps[1, 0][reached]], reached)
        return reached, bumped


def _neighbours(walls: Array, down: int, right: int) -> Array:
    """The state that one move leads to from each, which is the same one if a wall or the edge is in the way."""
    height, width = walls.shape
    blocked = np.pad(walls, 1, constant_values=True)[1 + down :, 1 + right :][:height, :width]
    return np.arange(walls.size, dtype=np.int32) + np.where(
        blocked.ravel(), np.int32(0), np.int32(down * width + right)
    )
