"""What random play shows of an env: the range of its variables, and how to restore it."""

import contextlib
import itertools
import pickle
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from xxhash import xxh3_64_intdigest

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.envs.actions import ContinuousActions
from rlterm.envs.gym_world import GymWorld, Saving
from rlterm.envs.observations import Vectors

SURVEY_STEPS = 2000
_TRIAL_EPISODE = 30  # steps at most, so that a trial includes resets
LONGEST_EPISODE, _PATIENCE = 200_000, 2.0  # steps and seconds, to wait for an env to end an episode itself
_HUGE = 1e6  # a bound this large stands for none


class Play(NamedTuple):
    """Transitions, with a row for each."""

    observations: Array
    actions: Array
    rewards: Array
    next_observations: Array
    ends: Array

    def equals(self, other: "Play") -> bool:
        return all(map(np.array_equal, self, other))


def _random_actions(world: GymWorld, seed: int) -> Iterator[Any]:
    """The same in every process."""
    rng, actions = np.random.default_rng(seed), world.actions
    while True:
        if isinstance(actions, ContinuousActions):
            low = np.where(actions.low > -_HUGE, actions.low, np.minimum(actions.high, 1) - 2)
            yield from rng.uniform(low, np.where(actions.high < _HUGE, actions.high, low + 2), (256, len(low)))
        else:
            yield from rng.integers(len(actions), size=256).tolist()


def random_play(world: GymWorld, steps: int, seed: int = 0, longest: int = 10**9) -> Play:
    """Episodes are cut after `longest` steps. An error after the first step is left for the run to meet."""
    rows: list[Any] = []
    try:
        with world.running():
            for t, action in zip(range(1, steps + 1), _random_actions(world, seed), strict=False):
                before = _kept(world.observation)
                reward, terminated, truncated = world.step(action)
                rows.append((before, action, reward, _kept(world.observation), terminated or truncated))
                if terminated or truncated or t % longest == 0:
                    world.reset()
    except Error:
        if not rows:
            raise
    return Play(*map(np.array, zip(*rows, strict=True)))


def _kept(observation: Array) -> Array:
    """A picture is kept only as its hash."""
    return observation.copy() if observation.ndim == 1 else np.array([xxh3_64_intdigest(observation.data)], np.uint64)


def episode_length(world: GymWorld) -> int:
    """Of one random episode, or 0 if it has not ended in a short while."""
    deadline = time.monotonic() + _PATIENCE
    with contextlib.suppress(Error), world.running():
        for t, action in zip(range(1, LONGEST_EPISODE), _random_actions(world, 0), strict=False):
            if any(world.step(action)[1:]):
                return t
            if t % 16 == 0 and time.monotonic() > deadline:
                break
    return 0


def needs_survey(vectors: Vectors) -> Array:
    """Which variables have bounds that may say little about their values."""
    is_in_plane = np.bincount(groups := vectors.groups())[groups] > 1
    with np.errstate(over="ignore"):
        return np.asarray(vectors.high - vectors.low > np.where(is_in_plane, 254, 255))


def seen_bounds(vectors: Vectors, play: Play) -> tuple[Array, Array]:
    """The declared bounds, except where there are none or the values keep to a small part of them."""
    seen = np.nan_to_num(np.concatenate([play.observations, play.next_observations]), posinf=0, neginf=0)
    groups = vectors.groups()
    least, most = np.full(vectors.size, np.inf), np.full(vectors.size, -np.inf)
    np.minimum.at(least, groups, seen.min(axis=0))
    np.maximum.at(most, groups, seen.max(axis=0))
    least, most = least[groups], most[groups]
    margin = np.where(most > least, (most - least) / 4, np.maximum(np.abs(most), 1))  # a policy may go further
    low, high = np.maximum(least - margin, vectors.low), np.minimum(most + margin, vectors.high)
    unbounded = np.maximum(np.abs(vectors.low), np.abs(vectors.high)) >= _HUGE
    narrow = (most > least) & (most - least < vectors.high / 4 - vectors.low / 4)
    chosen = needs_survey(vectors) & (unbounded | narrow)
    outside = low >= high  # of the declared bounds altogether
    low, high = np.where(outside, least - margin, low), np.where(outside, most + margin, high)
    return np.where(chosen, low, vectors.low), np.where(chosen, high, vectors.high)


def find_saving(new_world: Callable[[int, Saving], GymWorld], name: str, may_rebuild: bool) -> Saving:
    """The first way of restoring that, when tried, gives the same future in the same copy and in another."""
    ways = [Saving(replays, reseeds) for replays, reseeds in itertools.product((False, True), repeat=2)]
    reason = ""
    for way in [Saving(replays=True, rebuilds=True)] if may_rebuild else ways:
        saving = way._replace(is_foreign=True, draws_globally=True)
        world = new_world(0, saving)
        generators = world.memory.generators.state()
        if len(random_play(world, 40, 1, _TRIAL_EPISODE).ends) < 40:  # an error ended it
            world = new_world(0, saving)
        if found := world.why_inexact():
            reason = found
            continue
        saved = {key: array.copy() for key, array in world.state().items()}
        try:
            future = random_play(world, 100, 2, _TRIAL_EPISODE)
        except Error:
            return saving  # nothing more can be learned of an env that fails so soon
        if not world.why_inexact() and _repeats(world, saved, future) and _repeats(new_world(1, saving), saved, future):
            undrawn = map(np.array_equal, generators.values(), world.memory.generators.state().values())
            return saving._replace(draws_globally=not all(undrawn), why_replayed=reason * saving.replays)
    return Saving(is_foreign=True, why_inexact=reason or f"{name} does not answer the same actions in the same way")


def changes_variables(world: GymWorld) -> bool:
    """Whether a module-level or class-level variable of the env's code changes during a little play."""

    def looks() -> list[object]:
        values = world.memory.variables().items()
        return [(name, _pickled(value)) for name, value in values if not isinstance(value, Space)]

    first = looks()
    with contextlib.suppress(Error):
        for seed in range(8):
            random_play(world, 7, seed, longest=5)
            if looks() != first:
                return True
    return False


def _pickled(value: object) -> object:
    """Only to compare it with itself later. Nothing is ever unpickled."""
    try:
        return xxh3_64_intdigest(pickle.dumps(value))
    except Exception:
        return repr(value)


def _repeats(world: GymWorld, saved: dict[str, Array], future: Play) -> bool:
    try:
        world.restore(saved)
        return not world.why_restarted and random_play(world, len(future.ends), 2, _TRIAL_EPISODE).equals(future)
    except Error:  # an env that is only partly restored may fail in any way
        return False
