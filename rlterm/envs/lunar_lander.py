"""LunarLander, which Gymnasium runs on Box2D."""

from functools import cached_property
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Sketch, Tone
from rlterm.envs.actions import Actions, ContinuousActions
from rlterm.envs.gym_world import Env, Saving
from rlterm.envs.task import Task

# In Box2D's metres. Observations count from the pad, in halves of the screen, to the lander's feet.
_SCREEN = np.array([20, 40 / 3])
_PAD = _SCREEN * (1 / 2, 1 / 4)
_HEIGHT = 0.6
_HULL = np.array([(-14, 17), (-17, 0), (-17, -10), (17, -10), (17, 0), (14, 17), (-14, 17)]) / 30
_RIGHT_LEG = np.array([(0.4, -1 / 3), (0.75, -_HEIGHT)])


class LunarLander(Task):
    variables = ("x", "y", "vx", "vy", "angle", "spin", "leg1", "leg2")
    pace, play_pace, real_time = 50.0, 25.0, True
    saving = Saving(replays=True)

    @cached_property
    def actions(self) -> Actions:
        if isinstance(actions := super().actions, ContinuousActions):
            return ContinuousActions(("main", "side"), keys=("down", "up", "left", "right"), space=actions.space)
        return Actions(("coast", "left", "main", "right"), "·←↑→", ("", "left", "up", "right"), idle=0)

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """Those of a flight. The declared ones are several times wider."""
        return np.array([-1, -0.5, -1, -1, -1, -1, 0, 0.0]), np.array([1, 1.5, 1, 1, 1, 1, 1, 1.0])

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        x, y, vx, vy, angle, _, *touching = observation
        centre = _PAD + _SCREEN / 2 * (x, y) + (0, _HEIGHT)
        turn = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
        terrain = getattr(env and env.unwrapped, "sky_polys", None) or [[(0, _PAD[1]), (_SCREEN[0], _PAD[1])]]
        strokes: list[tuple[Any, Tone]] = [(slab[:2], "dim") for slab in terrain]
        strokes += [(_PAD + np.array([(side, 0), (side, 1.2), (side + 0.5, 0.9)]), "warn") for side in (-2, 2)]
        strokes.append((centre + _HULL @ turn, "accent"))
        for side, down in zip((1, -1), touching, strict=True):
            strokes.append((centre + _RIGHT_LEG * (side, 1) @ turn, "good" if down else "cool"))
        return Sketch((0, _SCREEN[0], 0, _SCREEN[1] + 1.2), strokes, f"height {y:.2f}  v {vx:+.2f} {vy:+.2f}")
