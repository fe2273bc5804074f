"""One run of a sweep, as a worker does it. It needs nothing from the caller's disk."""

import contextlib
import dataclasses
import hashlib
import io
import json
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlterm.core.usercode import names_a_file
from rlterm.core.version import VERSION
from rlterm.envs import exact
from rlterm.panels import curves_of
from rlterm.session import Session, files
from rlterm.session.stepping import state_of
from rlterm.store import archive
from rlterm.views.plots import resampled

Result = dict[str, Any]

CURVE_POINTS = 100
_ALONE = threading.Lock()  # runs borrow the process's random generators, so a worker's threads take turns


@dataclasses.dataclass(frozen=True)
class Run:
    env: str
    algo: str
    env_args: dict[str, Any]
    settings: dict[str, Any]
    seed: int
    steps: int | None
    episodes: int | None
    sources: dict[str, str]  # the text of the user's own files, by the names above

    @property
    def key(self) -> str:
        """The same for runs that must give the same result."""
        return hashlib.sha1(json.dumps([VERSION, vars(self)], sort_keys=True).encode()).hexdigest()


def sources_of(*names: str) -> dict[str, str]:
    return {name: Path(name.rpartition(":")[0]).read_text("utf-8-sig") for name in names if names_a_file(name)}


@contextlib.contextmanager
def _local(run: Run) -> Iterator[list[str]]:
    """The env's and the algorithm's names, with any file that this machine lacks written out for the while."""
    with contextlib.ExitStack() as stack:
        names = [run.env, run.algo]
        for i, name in enumerate(names):
            file, _, cls = name.rpartition(":")
            if name in run.sources and not (Path(file).is_file() and sources_of(name)[name] == run.sources[name]):
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), Path(file).name)
                copy.write_text(run.sources[name], "utf-8")
                names[i] = f"{copy}:{cls}"
        yield names


def perform(run: Run) -> tuple[Result, bytes]:
    """The run's result and its session file."""
    with (
        _ALONE,
        _local(run) as (env, algo),
        contextlib.closing(Session(env, algo, run.seed, run.env_args, **run.settings)) as session,
    ):
        session.task.name, session.algo = run.env, run.algo
        ending, model = session.train(run.steps).ending, session.task.model
        chances = None if model is None or run.episodes else session.policy().chances()
        known = None if model is None or chances is None else exact.return_within(model, session.task.limit, chances)
        curve = curves_of(session.agent)[0]
        result = {
            "mean": session.evaluate(run.episodes).mean if known is None else known,
            "exact": known is not None,
            "steps": session.steps,
            "ending": ending,
            "curve_name": curve.name,
            "curve": resampled(curve, CURVE_POINTS, session.steps).tolist() if curve.steps.size else [],
        }
        file = io.BytesIO()
        archive.pack(file, files.manifest(session), state_of(session.agent, whole=False))
        return result, file.getvalue()
