"""A sweep's runs, as a worker does them. It needs nothing from the caller's disk."""

import contextlib
import copy
import io
import json
import math
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from rlterm.analysis.evaluate import play
from rlterm.core import usercode
from rlterm.core.cache import sources_digest
from rlterm.core.compiled import clock
from rlterm.core.errors import Error
from rlterm.core.version import VERSION
from rlterm.envs import exact
from rlterm.experiments.sweeps import curves
from rlterm.experiments.sweeps.code import Code
from rlterm.panels import gauges_of
from rlterm.panels.actions import ActionDisplay
from rlterm.session import Session, files, stepping
from rlterm.store import archive

Result = dict[str, Any]

WORTH_SAVING_SECONDS = 0.25  # a shorter run is done again sooner than it is saved and found
_BATCH_SECONDS = 0.2
_ALONE = threading.Lock()  # runs borrow the process's random generators, so a worker's threads take turns


class VersionError(Error):
    """A worker whose rlterm is not the caller's."""


def version() -> str:
    return f"{VERSION} (sources {sources_digest()[:8]})"


class Combination(NamedTuple):
    """One algorithm with one choice of settings."""

    key: str  # the same for those that must give the same results
    version: str
    code: Code
    arguments: bytes  # the env, the algorithm, the env's arguments and the settings
    steps: int | None
    episodes: int | None
    eval_episodes: int | None
    cores: int


class Batch(NamedTuple):
    combination: Combination
    seeds: list[int]
    save: bool  # even the sessions of short runs


class Done(NamedTuple):
    results: list[Result]  # for the first seeds of a batch, as many as there was time for
    sessions: list[bytes]  # empty for one that is not saved
    files: dict[str, str]  # a digest of each file of the user's that the runs read


def failure(error: BaseException) -> Result:
    return {"mean": None, "error": str(error) if isinstance(error, Error) else usercode.user_traceback(error)}


def perform(batch: Batch) -> Done:
    combination, results, sessions = batch.combination, list[Result](), list[bytes]()
    if combination.version != version():
        raise VersionError(f"a worker has rlterm {version()}, and this is {combination.version}. Install the same.")
    with _ALONE, combination.code.installed() as root, combination.code.watching() as read:
        begin, deadline = _beginner(combination, root), time.monotonic() + _BATCH_SECONDS
        for seed in batch.seeds:
            try:
                start, may_save = clock(), batch.save or not results  # after a short run come more short ones
                with begin(seed) as session:
                    result = _trained(session, combination, may_save)
                    worth_it = may_save and (batch.save or clock() - start > WORTH_SAVING_SECONDS)
                    data = _packed(session, root) if worth_it else b""
            except Exception as error:
                result, data = failure(error), b""
            results.append(result)
            sessions.append(data)
            if time.monotonic() > deadline:
                break
    return Done(results, sessions, read)


def _beginner(combination: Combination, root: str) -> Callable[[int], contextlib.AbstractContextManager[Session]]:
    """Making a task takes longer than a small run, so runs share one, unless a user's code might remember."""
    made: list[Any] = []

    def here(value: Any) -> Any:
        return root + value if type(value) is str and usercode.names_a_file(value) else value

    @contextlib.contextmanager
    def begin(seed: int) -> Iterator[Session]:
        if made and not combination.code.foreign:
            session = copy.copy(made[0])
            session.seed, session.agent = seed, type(session.agent)(session.task, made[1], seed)
        else:
            env, algo, env_args, settings = pickle.loads(combination.arguments)
            session = Session(here(env), here(algo), seed, env_args, **{k: here(v) for k, v in settings.items()})
            made[:] = session, session.settings
        with contextlib.closing(session):
            yield session

    return begin


def _trained(session: Session, combination: Combination, may_save: bool) -> Result:
    """Nobody will go back, so this steps the agent past the session's history."""
    agent, parts, distance = session.agent, session.agent.parts(), curves.distance_curve(session)
    # Some gauges cost more than a short run, so only a run that needs them all has them.
    every_curve = may_save or distance or "return" not in parts.curves
    gauges = gauges_of(agent) if every_curve else ActionDisplay(parts, agent).gauges()
    steps, episodes, start = combination.steps, combination.episodes, clock()
    stepping.advance(agent, steps or (2**62 if episodes else session.settings.budget), None, episodes, gauges)
    session.seconds = clock() - start
    task, policy, known = session.task_now, session.policy(), None
    if task.model is not None and not combination.eval_episodes and (chances := policy.chances()) is not None:
        known = exact.return_within(task.model, task.limit, chances)
    played = combination.eval_episodes or task.episodes
    mean = float(play(task, policy, played, session.seed, lambda done: None).mean() if known is None else known)
    readings = {name: value for gauge in gauges if distance for name, value in gauge.read().items()}
    return {
        **({"distance": _finite(readings[distance], math.inf)} if distance in readings else {}),
        "mean": _finite(mean, -math.inf),
        "exact": known is not None,
        "steps": session.steps,
        "episodes": session.episodes,
        "ending": agent.halted(),
        "cut_short": bool(agent.halted()) and not parts.settles,
        "curves": curves.of_run(session),
    }


def _finite(value: float, worst: float) -> float:
    return value if math.isfinite(value) else worst


def _packed(session: Session, root: str) -> bytes:
    file, manifest = io.BytesIO(), json.loads(json.dumps(files.manifest(session)).replace(root, ""))
    archive.pack(file, manifest, stepping.state_of(session.agent, whole=False))
    return file.getvalue()
