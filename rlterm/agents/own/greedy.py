"""Playing a user's agent without its exploring, or saying that this cannot be done."""

import contextlib
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import mode
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.own.calls import Call
from rlterm.agents.own.driver import Driver
from rlterm.agents.own.names import greedy_value
from rlterm.agents.own.source import parameters_of
from rlterm.agents.policy import Policy
from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.random import derive
from rlterm.core.usercode import PREFIX, blamed
from rlterm.envs.task import Task

_PROBES, _REPEATS = 12, 40


class _Likeliest:
    """Stands in for random draws from a policy: it takes the likeliest action, and notes the chances."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.chances: Array | None = None

    def _pick(self, chances: Any) -> int:
        row = np.ravel(chances if (array := tables.numbers_of(chances)) is None else array).astype(float)
        self.chances = row / row.sum() if len(row) == self._count else self.chances
        return int(row.argmax())

    def choice(self, draw: Callable[..., Any]) -> Callable[..., Any]:
        def choice(a: Any, size: Any = None, replace: bool = True, p: Any = None, **rest: Any) -> Any:
            return draw(a, size, replace, None if p is None else np.arange(len(p)) == self._pick(p), **rest)

        return choice

    def patches(self) -> list[tuple[Any, str, Any]]:
        def choices(
            population: Any, weights: Any = None, *, k: int = 1, draw: Any = random.choices, **rest: Any
        ) -> Any:
            return draw(population, k=k, **rest) if weights is None else [population[self._pick(weights)]] * k

        def multinomial(input: Any, num_samples: int = 1, *_: Any, **__: Any) -> Any:
            self._pick(input)
            return input.topk(num_samples).indices

        def mean(normal: Any, sample_shape: Sequence[int] = ()) -> Any:
            return normal.mean.expand((*sample_shape, *normal.mean.shape)).clone()

        patches: list[tuple[Any, str, Any]] = [
            (np.random, "choice", self.choice(np.random.choice)),
            (random, "choices", choices),
        ]
        if torch := sys.modules.get("torch"):
            kinds = torch.distributions
            patches += [(torch, "multinomial", multinomial), (torch.Tensor, "multinomial", multinomial)]
            patches += [
                (kind, name, mean)
                for kind in (kinds.Normal, kinds.MultivariateNormal)
                for name in ("sample", "rsample")
            ]
            patches += [(kinds.Bernoulli, "sample", lambda coin, *_: (coin.probs > 0.5).to(coin.probs.dtype))]
        return patches


class _Overlay:
    """A generator with some of its methods replaced."""

    def __init__(self, generator: Any, **methods: Callable[..., Any]) -> None:
        vars(self).update(methods, _generator=generator)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)


class _Way(NamedTuple):
    """To keep an agent from exploring."""

    call: Call
    epsilon: float = 0.0  # some people's is the chance of being greedy
    coin: float | None = None  # what every uniform draw gives, for an ε that is worked out or written in place


def _coins(value: float | None) -> dict[str, Callable[..., Any]]:
    def coin(*shape: Any) -> Any:
        return np.full(shape[0] if len(shape) == 1 else shape, value) if shape else value

    def uniform(low: float = 0, high: float = 1, size: Any = None) -> Any:
        return low + (high - low) * (coin() if size is None else coin(size))

    return {} if value is None else {"random": coin, "rand": coin, "uniform": uniform}


class GreedyTwin:
    """A copy of the agent that does not learn, with every switch for exploring that can be found turned off."""

    def __init__(self, original: Driver) -> None:
        self._original, self.driver, self.task = original, original.twin(), original.task
        self._likeliest = _Likeliest(len(self.task.actions))
        self.outputs: Array | None = None  # of a network, behind the latest choice, if there is one for each action
        self._is_private = original.interface.cls.__module__.startswith(PREFIX)
        self._start = original.memory.state(lenient=object)
        self._way = _Way(original.interface.act)
        self.is_steady = self._find_a_steady_way()

    @property
    def chances(self) -> Array | None:
        """Those that the latest choice would have been drawn by."""
        return self._likeliest.chances

    @property
    def method(self) -> str:
        return self._way.call.method

    def _find_a_steady_way(self) -> bool:
        """What counts is that the agent repeats its choices."""
        interface, probes = self.driver.interface, probe_states(self.task, self.driver.seed)
        ways = [_Way(interface.act), _Way(interface.act, epsilon=1.0), *map(_Way, interface.greedy_calls())]
        ways += [_Way(interface.act, coin=coin) for coin in (1 - 1e-9, 0.0)]
        trials: list[list[list[bytes]]] = []
        scores: list[int] = []
        while len(scores) < len(ways) and len(probes) not in scores:
            self._way = ways[len(scores)]
            self.rewind()
            try:
                with self.playing() as choose:
                    trials.append([_choices(choose, state) for state in probes])
            except Error:
                if not scores:
                    raise
                trials.append([])
            # A fixed coin also steadies a draw from a softmax, but then at an action that is not its usual one.
            pairs = zip(trials[-1], trials[0], strict=False)
            scores.append(
                sum(len(set(now)) == 1 and (self._way.coin is None or _is_usual(now[0], free)) for now, free in pairs)
            )
        self._way = ways[int(np.argmax(scores))]
        self.rewind()
        return len(probes) in scores

    def usual_choices(self, states: Sequence[int]) -> list[int]:
        with self.playing() as choose:
            return [mode(choose(state) for _ in range(3 if self.is_steady else _REPEATS)) for state in states]

    def follow(self) -> None:
        """Catch up with the agent."""
        self._start = self._original.memory.state(lenient=object)
        self.rewind()

    def rewind(self) -> None:
        driver, call = self.driver, self._way.call
        driver.memory.restore(self._start)
        driver.memory.generators.reseed(derive(driver.seed, "greedy"))
        variables, coins = driver.variables(), _coins(self._way.coin)
        self._patches = self._likeliest.patches() + [(np.random, *each) for each in coins.items()]
        self._patches += [(random, name, coins[name]) for name in ("random", "uniform") if coins]
        for owner in (driver.own, *(each for _, each in tables.walk(variables) if tables.is_own_object(each))):
            names = getattr(owner, "__dict__", {})
            names.update(self._turned_off(names))
            generators = {k: v for k, v in names.items() if isinstance(v, np.random.Generator | np.random.RandomState)}
            names.update(
                {
                    name: _Overlay(rng, choice=self._likeliest.choice(rng.choice), **coins)
                    for name, rng in generators.items()
                }
            )
        shared = driver.memory.variables(with_constants=True)
        driver.memory.assign(shared | self._turned_off(shared))
        for module in tables.modules(variables).values():
            tables.spy_on(module.eval(), self._note_outputs)
        defaults = {each.name: each.default for each in parameters_of(driver.interface.cls, call.method)}
        given = {name: driver.loop.settings.get(name, default) for name, default in defaults.items()}
        self._act = driver.bound(call, **self._turned_off(given))
        self._original.memory.claim()

    def _turned_off(self, values: Mapping[str, Any]) -> dict[str, Any]:
        offs = {name: greedy_value(name.rpartition(" ")[2], now) for name, now in values.items()}
        is_epsilon = {name for name, off in offs.items() if type(off) is int and "noise" not in name.lower()}
        return {name: self._way.epsilon if name in is_epsilon else off for name, off in offs.items() if off is not None}

    @contextlib.contextmanager
    def playing(self, with_own_luck: bool = True) -> Iterator[Callable[[Any], Any]]:
        """Yields a function from a state's number, or an observation, to the action's number or vector."""
        driver, torch = self.driver, sys.modules.get("torch")
        real = [(owner, name, getattr(owner, name)) for owner, name, _ in self._patches]
        driver.memory.claim()
        luck = driver.memory.running() if with_own_luck else contextlib.nullcontext()
        try:
            for patch in self._patches:
                setattr(*patch)
            with blamed(driver.interface.name), luck, torch.no_grad() if torch else contextlib.nullcontext():
                yield self._choose
        finally:
            for patch in real:
                setattr(*patch)
            if not self._is_private:  # the variables of a notebook are there for all to see
                self._original.memory.claim()

    def _choose(self, state: Any) -> Any:
        self.outputs = self._likeliest.chances = None
        return self.driver.read(self._act(self.driver.state_of(state)))[0]

    def _note_outputs(self, module: Any, inputs: Any, output: Any) -> None:
        if (array := tables.numbers_of(output)) is not None and array.size == len(self.task.actions):
            self.outputs = array.ravel().astype(float)


def _choices(choose: Callable[[Any], Any], state: Any) -> list[bytes]:
    """The first is left out, since it may be one that was planned earlier."""
    return [np.asarray(choose(state)).tobytes() for _ in range(1 + _REPEATS)][1:]


def _is_usual(choice: bytes, choices: list[bytes]) -> bool:
    return choices.count(choice) == max(map(choices.count, choices))


def probe_states(task: Task, seed: int, count: int = _PROBES) -> list[Any]:
    """Some that a random walk meets."""
    world, rng, found = task.world(derive(seed, "probes")), np.random.default_rng(0), []
    with world.running():
        for _ in range(count):
            found.append(int(world.observation[0]) if task.states else world.observation.copy())
            if any(
                world.step(np.zeros(len(task.actions)) if task.continuous else int(rng.integers(len(task.actions))))[1:]
            ):
                world.reset()
    return found


class OwnPolicy(Policy):
    """The agent's own choices, where it has no table to be greedy on."""

    def __init__(self, twin: GreedyTwin) -> None:
        super().__init__(twin.task)
        self._twin = twin
        self.label = f"greedy policy (the agent's own {twin.method}, with exploring off)"
        if not twin.is_steady:
            self.label = (
                f"the agent's own {twin.method}, which may not be greedy: it explores, or breaks ties at random"
            )

    def decide(self, observation: Any) -> Any:
        encoded = self.task.encode(observation)
        with self._twin.playing(with_own_luck=not self._twin.is_steady) as choose:
            action = choose(int(encoded[0]) if self.task.states else encoded)
        self.values = self._twin.outputs
        return action

    def reset(self) -> None:
        with self._twin.playing():
            self._twin.driver.begin(None)

    def chances(self) -> None:
        """Unknown: the agent may remember what it has seen."""
