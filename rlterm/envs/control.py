"""CartPole, MountainCar, Acrobot and Pendulum: their names, scales and pictures."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Sketch
from rlterm.envs import physics
from rlterm.envs.actions import Actions, ContinuousActions, directions
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env, World, simulator

_PUSHES = Actions(("left", "coast", "right"), "←·→", ("left", "", "right"), idle=1)
_TURN = np.linspace(0, 2 * np.pi, 48)
_CIRCLE = np.column_stack([np.cos(_TURN), np.sin(_TURN)])


class ClassicControl(Task):
    """Runs on compiled physics, unless an argument changes the env in a way that those do not know."""

    real_time = True
    pace = 30.0
    dynamics: Any
    body_size: int

    def __init__(self, name: str, spec: EnvSpec, args: dict[str, Any]) -> None:
        super().__init__(name, spec, args)
        usual = inspect.signature(type(self.env.unwrapped)).parameters
        chosen = {key: value for key, value in {**spec.kwargs, **args}.items() if key in usual}
        self.compiled = all(value == usual[key].default or key == "render_mode" for key, value in chosen.items())
        self.rewards = self.rewards if self.compiled else None

    def world(self, seed: int, starts: Array | None = None) -> World:
        if starts is not None or not self.compiled:
            return super().world(seed, starts)
        body, observation = np.zeros(self.body_size), np.zeros(len(self.variables))
        return simulator(self.dynamics, body, observation, self.limit, seed)


class CartPole(ClassicControl):
    actions = directions("left right", "←→")
    variables = ("position", "velocity", "angle", "spin")
    rewards = (0, 1)
    dynamics, body_size = physics.CartPole(), 4

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        scale = np.array([2.4, 2, 0.21, 2])
        return -scale, scale

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        x, _, angle, _ = observation
        cart = [(x - 0.35, 0.1), (x + 0.35, 0.1), (x + 0.35, 0.45), (x - 0.35, 0.45), (x - 0.35, 0.1)]
        pole = [(x, 0.45), (x + 2 * np.sin(angle), 0.45 + 2 * np.cos(angle))]
        track = [(-2.4, 0.15), (-2.4, 0), (2.4, 0), (2.4, 0.15)]
        caption = f"x {x:+.2f}  angle {np.degrees(angle):+.1f}°"
        return Sketch((-2.8, 2.8, 0, 2.5), [(track, "dim"), (cart, "cool"), (pole, "accent")], caption)


class MountainCar(ClassicControl):
    actions = _PUSHES
    variables = ("position", "velocity")
    rewards = (-1, -1)
    dynamics, body_size = physics.MountainCar(), 2

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        def ground(x: Any) -> Array:
            return np.stack([x, 0.4 * np.sin(3 * x)], axis=-1)

        car = ground(observation[0]) + 0.05 * _CIRCLE + (0, 0.08)
        flag = ground(0.5) + np.array([(0, 0), (0, 0.2), (0.08, 0.16), (0, 0.12)])
        return Sketch(
            (-1.25, 0.65, -0.42, 0.62),
            [(ground(np.linspace(-1.2, 0.6, 40)), "dim"), (flag, "good"), (car, "accent")],
            f"x {observation[0]:+.2f}  v {observation[1]:+.3f}",
        )


class Acrobot(ClassicControl):
    actions = _PUSHES
    variables = ("cos1", "sin1", "cos2", "sin2", "spin1", "spin2")
    rewards = (-1, 0)
    pace = 15.0
    dynamics, body_size = physics.Acrobot(), 4

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        first, second = np.arctan2(observation[[1, 3]], observation[[0, 2]])
        elbow = np.sin(first), -np.cos(first)
        tip = elbow[0] + np.sin(first + second), elbow[1] - np.cos(first + second)
        return Sketch(
            (-2.1, 2.1, -2.1, 2.1),
            [([(-2, 1), (2, 1)], "dim"), ([(0, 0), elbow], "cool"), ([elbow, tip], "accent")],
            f"height {tip[1]:+.2f} of 1",
        )


class Pendulum(ClassicControl):
    actions = ContinuousActions(("torque",), space=spaces.Box(-2, 2, (1,)))
    variables = ("cos", "sin", "spin")
    rewards = (-(np.pi**2) - 6.404, 0)
    pace = 20.0
    dynamics, body_size = physics.Pendulum(), 2

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        cos, sin, spin = observation
        bob = 0.1 * _CIRCLE + (-sin, cos)
        return Sketch(
            (-1.3, 1.3, -1.3, 1.3),
            [(_CIRCLE, "dim"), ([(0, 1.15), (0, 1.3)], "good"), ([(0, 0), (-sin, cos)], "cool"), (bob, "accent")],
            f"angle {np.degrees(np.arctan2(sin, cos)):+.0f}°  spin {spin:+.1f}",
        )
