"""MiniGrid's envs: their actions, their own time limit, and the whole grid as characters."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Figure, Tone
from rlterm.envs.actions import Actions
from rlterm.envs.custom import CustomTask
from rlterm.envs.gym_world import Env

_ACTIONS = Actions(
    ("left", "right", "forward", "pickup", "drop", "toggle", "done"),
    "←→↑PDT·",
    ("left", "right", "up", "u", "d", "f", ""),
)
_GLYPHS = {"wall": "█", "door": "D", "key": "k", "ball": "o", "box": "□", "goal": "G", "lava": "~", "floor": "·"}
_TONES: dict[str, Tone] = {"red": "bad", "green": "good", "blue": "cool", "purple": "violet", "yellow": "warn"}


class MiniGrid(CustomTask):
    pace = 6.0

    def _keep_own_limit(self, env: Any) -> None:
        self.limit = self.args.get("max_episode_steps") or self.spec.max_episode_steps or env.unwrapped.max_steps
        self._limit_is_assumed = False

    @cached_property
    def actions(self) -> Actions:
        return _ACTIONS if self.action_space == Discrete(len(_ACTIONS)) else super().actions

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        if env is None:
            return super().scene(observation)
        world: Any = env.unwrapped
        looks = [_look(world.grid.get(x, y)) for y in range(world.height) for x in range(world.width)]
        looks[world.agent_pos[1] * world.width + world.agent_pos[0]] = (">v<^"[world.agent_dir], "marked")
        letters = {look: chr(ord("A") + i) for i, look in enumerate(dict.fromkeys(looks))}
        tiles = np.array([letters[look] for look in looks]).reshape(world.height, world.width)
        caption = f"has the {world.carrying.color} {world.carrying.type}" if world.carrying else str(world.mission)
        return Board(tiles, None, {letter: look for look, letter in letters.items()}, caption)


def _look(cell: Any) -> tuple[str, Tone]:
    if cell is None:
        return "·", "dim"
    return "/" if getattr(cell, "is_open", False) else _GLYPHS.get(cell.type, "?"), _TONES.get(cell.color, "dim")
