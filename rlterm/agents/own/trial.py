"""Settling by a short trial what a class's signature leaves open: the form of a state, and what `action_space` is."""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

from rlterm.agents.own import spaces
from rlterm.agents.own.driver import Driver
from rlterm.agents.own.interface import Interface
from rlterm.agents.own.spaces import Reading
from rlterm.core.errors import Error
from rlterm.core.freeze import Memory
from rlterm.core.random import derive
from rlterm.envs.task import Task

_STEPS = 150  # enough to fill a first batch


def reading_for(interface: Interface, task: Task, settings: Mapping[str, Any], seed: int) -> Reading:
    """The likeliest under which the agent runs. If there is none, the likeliest, so that its error is the one shown."""
    pristine, offers = Memory(interface.cls, 0), interface.asks_for
    counts = [interface.expects_counts(), not interface.expects_counts()] if offers & spaces.COUNTABLE else [False]
    forms = {
        each: spaces.forms_for(task, offers - spaces.COUNTABLE if each else offers, pristine.names("torch"))
        for each in counts
    }
    readings = [Reading(form, each) for each in counts for form in forms[each]]
    for reading in readings if len(readings) > 1 else ():
        try:
            with contextlib.suppress(Error), contextlib.redirect_stdout(io.StringIO()):
                _try(Driver(interface, task, settings, seed, reading))
                return reading
        finally:
            pristine.claim()
    return readings[0]


def _try(driver: Driver) -> None:
    world = driver.task.world(derive(driver.seed, "trial"))
    with world.running(), driver.running():
        driver.begin(driver.state_in(world.observation))
        for _ in range(_STEPS):
            reward, terminated, truncated = world.step(driver.act())
            driver.learn(reward, driver.state_in(world.observation), bool(terminated), bool(truncated))
            if terminated or truncated:
                world.reset()
                driver.begin(driver.state_in(world.observation))
