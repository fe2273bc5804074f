"""Whether a user's table `P` describes what their `step` really does."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.words import number
from rlterm.envs import exact
from rlterm.envs.construction import SpareCopy
from rlterm.envs.gym_world import PLAIN_WRAPPERS, Env, GymWorld
from rlterm.envs.inspection import layers
from rlterm.envs.model import Model

_FEWEST_STEPS, _MOST_STEPS, _STEPS_A_PAIR = 40_000, 200_000, 30
_PLANS = 40
_SURPRISE = 25  # −log of the chance that a true table shows so large a gap, for one outcome
_SIGMAS = 7  # the same for all outcomes together


def only_samples_table(env: Env) -> bool:
    """Whether `P` is provably the dynamics: Gymnasium's own code samples it, and nothing of the user's runs."""
    *wrappers, inner = layers(env)
    code = [getattr(getattr(inner, name), "__code__", None) for name in ("step", "reset")]
    files = {each and each.co_filename for each in code}
    return (
        any(files == {inspect.getfile(cls)} for cls in (FrozenLakeEnv, CliffWalkingEnv, TaxiEnv))
        and all(type(each) in (*PLAIN_WRAPPERS, SpareCopy) for each in wrappers)
        and type(vars(inner).get("P")) is dict
        and "initial_state_distrib" in vars(inner)
        and not getattr(inner, "fickle_passenger", False)
    )


def start_chances(world: GymWorld, states: int) -> Array:
    for name in ("initial_state_distrib", "isd"):
        if np.shape(chances := getattr(world.env.unwrapped, name, ())) == (states,):
            return np.asarray(chances, float)
    seen = set()
    with world.running():
        for _ in range(200):
            seen.add(int(world.observation[0]))
            world.reset()
    if len(seen) > 1:
        raise Error("episodes start in several states, and no initial_state_distrib gives their chances")
    return np.asarray(np.arange(states) == seen.pop(), float)


class ModelCheck:
    """Plays the real env, steering by the model toward what has been tried least, so that far corners are tried too."""

    def __init__(self, model: Model, world: GymWorld, limit: int, describe: Callable[[int], str]) -> None:
        self._model, self._world, self._limit, self._describe = model, world, limit, describe
        self._outcomes: dict[tuple[int, int], dict[Any, list[float]]] = {}  # each one's chance, and its count
        self._starts = {int(s): [p, 0] for s, p in zip(model.starts, model.start_chances(), strict=True)}
        self._tries = np.zeros(model.expected_reward.shape)
        self._t, self._longest, self._cuts = 0, 0, set[int]()
        live = model.distances() >= 0
        self.steps = min(max(_FEWEST_STEPS, _STEPS_A_PAIR * self._tries[live].size), _MOST_STEPS) // _PLANS * _PLANS
        with world.running():
            self._begin()
            for _ in range(_PLANS):
                self._explore(self.steps // _PLANS)
        self._require_frequencies()
        if self._cuts - {self._longest}:
            raise Error(f"step cuts an episode short after {min(self._cuts):,} steps, and another runs longer")
        self.limit = self._longest if self._cuts else limit  # that the env keeps
        self.tried = float((self._tries[live] > 0).mean())  # the share of the states and actions within reach

    def _begin(self) -> None:
        s, self._t = int(self._world.observation[0]), 0
        if s not in self._starts:
            raise Error(f"reset gave the state {self._describe(s)}, which is not among its start states")
        self._starts[s][1] += 1

    def _explore(self, steps: int) -> None:
        model, world, tries = self._model, self._world, self._tries
        gamma = 0.95
        novelty = model._replace(expected_reward=1 / (1 + tries) ** 2)
        v = exact.values_within(novelty, gamma, sweeps=100)
        ahead = exact.action_values(novelty, v, gamma) - novelty.expected_reward
        for _ in range(steps):
            s = int(world.observation[0])
            a = int((ahead[s] + 1 / (1 + tries[s]) ** 2).argmax())
            reward, terminated, truncated = world.step(a)
            tries[s, a] += 1
            ahead[s, a] *= gamma  # the plan grows stale, and must not hold the play in a circle
            self._count(s, a, int(world.observation[0]), reward, terminated)
            self._t += 1
            self._longest = max(self._longest, self._t)
            if truncated and not terminated and self._t < self._limit:
                self._cuts.add(self._t)
            if terminated or truncated:
                world.reset()
                self._begin()

    def _count(self, s: int, a: int, reached: int, reward: float, terminated: bool) -> None:
        if (s, a) not in self._outcomes:
            model, outcomes = self._model, self._outcomes.setdefault((s, a), {})
            ends = model.successor[s, a] == len(model.successor)
            columns = model.probability[s, a], model.next_state[s, a], model.reward[s, a].astype(np.float32), ends
            for p, *outcome in zip(*(column.tolist() for column in columns), strict=True):
                if p:
                    outcomes.setdefault(tuple(outcome), [0, 0])[0] += p
        outcome_seen = reached, float(np.float32(reward)), terminated
        if (entry := self._outcomes[s, a].get(outcome_seen)) is None:
            raise Error(f"{self._told(s, a, outcome_seen)}, which P does not allow")
        entry[1] += 1

    def _told(self, s: int, a: int, outcome: Any) -> str:
        reached, reward, ends = outcome
        result = f"state {self._describe(reached)} and reward {number(reward)}{' and ended' * ends}"
        return f"in state {self._describe(s)}, step({self._world.actions[a]}) gave {result}"

    def _require_frequencies(self) -> None:
        """Chernoff's bound for each outcome, and Pearson's statistic for all of them."""
        from scipy.special import rel_entr

        pearson = freedom = 0.0
        for pair, outcomes in [(None, self._starts), *self._outcomes.items()]:
            chance, count = np.array(list(outcomes.values()), float).T
            if len(chance) == 1:
                continue
            total, share = count.sum(), count / count.sum()
            surprise = total * (rel_entr(share, chance) + rel_entr(1 - share, 1 - chance))
            if surprise.max() > _SURPRISE:
                outcome = list(outcomes)[k := surprise.argmax()]
                told = self._told(*pair, outcome) if pair else f"reset gave the state {self._describe(outcome)}"
                raise Error(f"{told} in {share[k]:.0%} of {total:,.0f} tries, where {chance[k]:.0%} is stated")
            if total * chance.min() >= 5:
                pearson, freedom = pearson + total * ((share - chance) ** 2 / chance).sum(), freedom + len(chance) - 1
        if pearson > freedom + _SIGMAS * np.sqrt(2 * freedom) + 2 * _SURPRISE:
            raise Error("the outcomes of step do not come with the probabilities in P")
