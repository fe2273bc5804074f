"""Compiled physics for the classic control tasks, with Gymnasium's constants and integrators."""

import math
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.random import Random


@kernel
def _scatter(body: Array, reach: float, rng: Random) -> None:
    for i in range(len(body)):
        body[i] = reach * (2 * rng.uniform() - 1)


@kernel
def _round(body: Array, observation: Array) -> None:
    """Gymnasium keeps its state in float64, and shows it in float32."""
    for i in range(len(body)):
        observation[i] = np.float32(body[i])


@compiled
class CartPole(NamedTuple):
    """Barto, Sutton and Anderson (1983), by Euler steps."""

    gravity: float = 9.8
    cart_mass: float = 1.0
    pole_mass: float = 0.1
    half_length: float = 0.5
    force: float = 10.0
    dt: float = 0.02

    def reset(self, body: Array, rng: Random) -> None:
        _scatter(body, 0.05, rng)

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        velocity, sin, cos, spin = body[1], math.sin(body[2]), math.cos(body[2]), body[3]
        mass, moment = self.cart_mass + self.pole_mass, self.pole_mass * self.half_length
        push = ((2 * action - 1) * self.force + moment * spin * spin * sin) / mass
        inertia = self.half_length * (4 / 3 - self.pole_mass * cos * cos / mass)
        twist = (self.gravity * sin - cos * push) / inertia
        body[0] += self.dt * velocity
        body[1] += self.dt * (push - moment * twist * cos / mass)
        body[2] += self.dt * spin
        body[3] += self.dt * twist
        return 1.0, abs(body[0]) > 2.4 or abs(body[2]) > math.radians(12)

    def observe(self, body: Array, observation: Array) -> None:
        _round(body, observation)


@compiled
class MountainCar(NamedTuple):
    """Moore (1990)."""

    force: float = 0.001
    gravity: float = 0.0025
    top_speed: float = 0.07

    def reset(self, body: Array, rng: Random) -> None:
        body[0], body[1] = -0.6 + 0.2 * rng.uniform(), 0.0

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        velocity = body[1] + (action - 1) * self.force - self.gravity * math.cos(3 * body[0])
        velocity = min(max(velocity, -self.top_speed), self.top_speed)
        body[0] = min(max(body[0] + velocity, -1.2), 0.6)
        body[1] = 0.0 if body[0] == -1.2 and velocity < 0 else velocity
        return -1.0, body[0] >= 0.5 and body[1] >= 0

    def observe(self, body: Array, observation: Array) -> None:
        _round(body, observation)


@compiled
class Acrobot(NamedTuple):
    """Sutton (1996): two links of unit mass, length and inertia, by one Runge-Kutta step."""

    gravity: float = 9.8
    dt: float = 0.2

    def reset(self, body: Array, rng: Random) -> None:
        _scatter(body, 0.1, rng)

    def accelerations(self, a: float, b: float, da: float, db: float, torque: float) -> tuple[float, float]:
        sin, cos = math.sin(b), math.cos(b)
        whole, coupling = 3.5 + cos, 1.25 + 0.5 * cos
        lower = 0.5 * self.gravity * math.sin(a + b)
        upper = lower + 1.5 * self.gravity * math.sin(a) - sin * db * (0.5 * db + da)
        ddb = (torque + coupling / whole * upper - 0.5 * da * da * sin - lower) / (1.25 - coupling**2 / whole)
        return -(coupling * ddb + upper) / whole, ddb

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        a, b, da, db = body[0], body[1], body[2], body[3]
        va = vb = aa = ab = 0.0
        for lead, weight in ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)):
            h = lead * self.dt
            at_a, at_b, va, vb = a + h * va, b + h * vb, da + h * aa, db + h * ab
            aa, ab = self.accelerations(at_a, at_b, va, vb, action - 1.0)
            for i, slope in enumerate((va, vb, aa, ab)):
                body[i] += self.dt * weight * slope
        for i, top_speed in enumerate((4 * math.pi, 9 * math.pi)):
            body[i] = (body[i] + math.pi) % (2 * math.pi) - math.pi
            body[i + 2] = min(max(body[i + 2], -top_speed), top_speed)
        up = -math.cos(body[0]) - math.cos(body[0] + body[1]) > 1
        return 0.0 if up else -1.0, up

    def observe(self, body: Array, observation: Array) -> None:
        for i in range(2):
            observation[2 * i] = np.float32(math.cos(body[i]))
            observation[2 * i + 1] = np.float32(math.sin(body[i]))
            observation[4 + i] = np.float32(body[2 + i])


@compiled
class Pendulum(NamedTuple):
    """A rod of unit mass and length, at angle 0 when upright, by semi-implicit Euler steps."""

    gravity: float = 10.0
    top_torque: float = 2.0
    top_speed: float = 8.0
    dt: float = 0.05

    def reset(self, body: Array, rng: Random) -> None:
        _scatter(body, 1.0, rng)
        body[0] *= math.pi

    def move(self, body: Array, action: Array, rng: Random) -> tuple[float, bool]:
        angle, spin = body[0], body[1]
        torque = min(max(float(action[0]), -self.top_torque), self.top_torque)
        faster = spin + (1.5 * self.gravity * math.sin(angle) + 3 * torque) * self.dt
        body[1] = min(max(faster, -self.top_speed), self.top_speed)
        body[0] = angle + body[1] * self.dt
        tilt = (angle + math.pi) % (2 * math.pi) - math.pi
        return -(tilt * tilt + 0.1 * spin * spin + 0.001 * torque * torque), False

    def observe(self, body: Array, observation: Array) -> None:
        observation[0] = np.float32(math.cos(body[0]))
        observation[1] = np.float32(math.sin(body[0]))
        observation[2] = np.float32(body[1])
