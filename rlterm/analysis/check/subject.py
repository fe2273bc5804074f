"""A fresh copy of the user's agent to experiment on, and the numbers that its code holds."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.own.agent import OwnAgent
from rlterm.agents.own.driver import Driver
from rlterm.agents.own.names import SETTINGS, role_of
from rlterm.agents.own.source import codes_of
from rlterm.core.errors import Error
from rlterm.core.words import number

_MOST_CONSTANTS = 12


class Transition(NamedTuple):
    """States are places in the experiment's own list of them."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    def outcome(self) -> str:
        ending = ", the end" if self.terminated else ", out of time" if self.truncated else ""
        return f"reward {number(self.reward)}{ending}"


class Subject:
    def __init__(self, agent: OwnAgent) -> None:
        self.agent, self.task, self.rng = agent, agent.task, np.random.default_rng(0)
        self.driver = self.fresh()
        self.states: list[Any] = []  # each a state's number, or an observation

    def fresh(self) -> Driver:
        old = self.agent.driver
        with contextlib.redirect_stdout(io.StringIO()):
            return Driver(old.interface, old.task, self.agent.settings.values(), old.seed, old.reading)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with contextlib.redirect_stdout(io.StringIO()), self.driver.running():
            yield

    def reward(self) -> float:
        return round(self.rng.uniform(0.1, 0.9) * int(self.rng.choice([-1, 1])), 2)

    def begin(self, state: int) -> None:
        self.driver.begin(self.driver.state_of(self.states[state]))

    def teach(self, step: Transition) -> None:
        driver = self.driver
        driver.loop.action = driver.as_given(step.action)
        driver.learn(step.reward, driver.state_of(self.states[step.next_state]), step.terminated, step.truncated)

    def give(self, step: Transition) -> None:
        """A transition on its own, whatever the agent would have chosen."""
        self.begin(step.state)
        self.driver.act()
        self.teach(step)

    def numbers(self) -> dict[str, float]:
        """The agent's plain numbers as they are now, by name."""
        found = {**self.driver.loop.settings, **dict(tables.walk(self.driver.variables()))}
        for name, holder in list(found.items()):
            if isinstance(holder, dict) and len(holder) < 50:  # such as a config
                found |= {f"{name}.{key}": value for key, value in holder.items() if isinstance(key, str)}
        return {
            name: value for name, value in found.items() if isinstance(value, int | float) and type(value) is not bool
        }

    def named(self, role: str) -> list[str]:
        return [name for name in self.numbers() if role_of(name.rpartition(".")[2], SETTINGS) == role]

    def candidates(self, role: str) -> list[Any]:
        """The names that spell this role. If there are none, every number in the code that could play it."""
        if named := self.named(role):
            return list[Any](named)
        methods = self.agent.interface.methods.values()
        written = [each for method in methods for code in codes_of(method) for each in code.co_consts]
        found = [each for each in (*self.numbers().values(), *written) if isinstance(each, float) and 0 < each < 1]
        return [*list(dict.fromkeys(found))[:_MOST_CONSTANTS], 1.0]

    def require_telling(self, *roles: str) -> None:
        numbers = self.numbers()
        for role in roles:
            if (names := self.named(role)) and max(numbers[name] for name in names) < 1e-4:
                raise Error(
                    f"with {names[0]} at {numbers[names[0]]:g}, a wrong rule would pass too. Give a larger one."
                )
