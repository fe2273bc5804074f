"""Settling by a short trial what a class's signature leaves open: the form of a state, and what `action_space` is."""

import contextlib
import io
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from rlterm.agents.own.driver import Driver
from rlterm.agents.own.interface import Interface
from rlterm.agents.own.spaces import AMBIGUOUS, AS_NAMED, COUNTS, LISTS, Reading, forms_for
from rlterm.core.errors import Error
from rlterm.core.freeze import Memory
from rlterm.core.random import derive
from rlterm.envs.task import Task

_STEPS = 150  # enough to fill a first batch


def reading_for(interface: Interface, task: Task, settings: Mapping[str, Any], seed: int) -> Reading:
    """The likeliest under which the agent runs. If there is none, the one under which it gets furthest."""
    pristine, offers = Memory(interface.cls, 0), interface.asks_for
    ways = [COUNTS, AS_NAMED, LISTS] if interface.expects_counts() else [AS_NAMED, COUNTS, LISTS]
    readings = [
        Reading(form, way)
        for way in (ways if offers & AMBIGUOUS else [AS_NAMED])
        for form in forms_for(task, offers if way == AS_NAMED else offers - AMBIGUOUS, pristine.names("torch"))
    ]
    lasted = []
    for reading in readings if len(readings) > 1 else ():
        with contextlib.redirect_stdout(io.StringIO()):
            lasted.append(_steps_before_an_error(partial(Driver, interface, task, settings, seed, reading)))
        pristine.claim()
        if lasted[-1] == _STEPS:
            break
    return readings[lasted.index(max(lasted)) if lasted else 0]


def _steps_before_an_error(make: Callable[[], Driver]) -> int:
    steps = -1
    with contextlib.suppress(Error):
        driver, steps = make(), 0
        world = driver.task.world(derive(driver.seed, "trial"))
        with world.running(), driver.running():
            driver.begin(driver.state_in(world.observation))
            while steps < _STEPS:
                reward, terminated, truncated = world.step(driver.act())
                driver.learn(reward, driver.state_in(world.observation), bool(terminated), bool(truncated))
                steps += 1
                if terminated or truncated:
                    world.reset()
                    driver.begin(driver.state_in(world.observation))
    return steps
