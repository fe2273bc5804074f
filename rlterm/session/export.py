"""Taking work out. The file's ending chooses the format."""

import io
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from rlterm.agents.parts import LinearWeights
from rlterm.core.arrays import Array
from rlterm.core.errors import Error, find
from rlterm.core.figures import Series
from rlterm.core.words import parse_value
from rlterm.session import files, panels
from rlterm.session.game import Game
from rlterm.session.run import Run
from rlterm.store import output, places
from rlterm.views import Room, paper
from rlterm.views.view import segments

_MOST_FRAMES = 1500


def _tables(session: Run) -> dict[str, Array]:
    parts = session.agent.parts()
    found = {"w": weights.w} if (weights := _weights(session)) else {}
    if tables := parts.tables and parts.tables():
        each = {"q": tables.q, "v": tables.v, "policy": tables.pi, "visits": tables.visits}
        found = {name: table for name, table in each.items() if table is not None} | found
    return found


def _weights(session: Run) -> LinearWeights | None:
    return next((part for part in session.agent.parts().others if isinstance(part, LinearWeights)), None)


def _curves(session: Run) -> dict[str, Series]:
    recording, acts = session.agent.recording, session.agent.parts().acts
    curves = {name: recording.curve(name) for name in recording.curve_names if acts or name != "return"}
    return {name: curve for name, curve in curves.items() if curve.steps.size}


def _episodes(session: Run) -> dict[str, Array]:
    returns, lengths = session.agent.recording.episodes()
    numbers = np.arange(session.episodes - len(returns), session.episodes) + 1
    return {"episode": numbers, "return": returns, "length": lengths}


def _rows(session: Run, what: str) -> list[Sequence[Any]]:
    """A header, then rows."""
    task, tables, weights = session.task, _tables(session), _weights(session)
    what = find(what or "curves", ["curves", "episodes", *tables], "table")
    if what == "episodes":
        log = _episodes(session)
        return [list(log), *zip(*(column.tolist() for column in log.values()), strict=True)]
    if what == "curves":
        columns = {
            name: dict(zip(c.steps.tolist(), c.values.tolist(), strict=True)) for name, c in _curves(session).items()
        }
        steps = sorted({step for column in columns.values() for step in column})
        return [["step", *columns], *([step, *(column.get(step) for column in columns.values())] for step in steps)]
    table = tables[what].T if what == "w" else tables[what].reshape(task.states, -1)
    name = weights.feature_name if weights and what == "w" else task.describe
    headers = list(task.actions) if table.shape[1] == len(task.actions) else [what] * table.shape[1]
    return [
        ["feature" if what == "w" else "state", *headers],
        *([name(i), *row] for i, row in enumerate(_listed(table))),
    ]


def _listed(table: Array) -> Any:
    """With nothing for an action that a state does not allow."""
    return np.where(table == -np.inf, None, table).tolist()  # type: ignore[call-overload]


def _csv(session: Run, what: str) -> bytes:
    return output.as_csv(_rows(session, what))


def _json(session: Run, what: str) -> bytes:
    curves = {name: {"steps": c.steps.tolist(), "values": c.values.tolist()} for name, c in _curves(session).items()}
    data: dict[str, Any] = {"curves": curves, **{name: _listed(table) for name, table in _tables(session).items()}}
    data["episodes" if what else "episode_log"] = {name: each.tolist() for name, each in _episodes(session).items()}
    chosen = data[find(what, data, "table")] if what else {**files.manifest(session), **data}
    try:
        return json.dumps(chosen, allow_nan=False).encode()
    except ValueError:
        raise Error("JSON cannot hold this run's NaN or infinite values. Use .npz.") from None


def _npz(session: Run, what: str) -> bytes:
    curves = {f"curve.{name}": np.stack([c.steps, c.values], axis=1) for name, c in _curves(session).items()}
    arrays: dict[str, Any] = session.agent.parts().parameters() | _tables(session) | curves
    arrays |= {"returns": session.returns, "lengths": session.lengths}
    data = io.BytesIO()
    np.savez_compressed(data, allow_pickle=False, **({what: arrays[find(what, arrays, "array")]} if what else arrays))
    return data.getvalue()


def _safetensors(session: Run, what: str) -> bytes:
    from safetensors.numpy import save

    arrays, network = session.agent.parts().parameters(), session.agent.parts().network
    if network:
        latest = bool(what and find(what, ["latest"], "word"))
        arrays = {name: tensor.cpu().numpy() for name, tensor in network.played(latest).state_dict().items()}
    if not arrays:
        raise Error(f"{session.algo} has no weights.")
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _gif(session: Run, what: str) -> bytes:
    """One greedy episode. A long one keeps every second frame, or fourth, and so on."""
    from rlterm.views.raster import raster

    game, every = Game(session.agent, session.seed), 1
    with game.env:
        frames = [raster(game.scene()).quantize()]
        while not game.ending:
            game.move()
            if game.ending or game.t % every == 0:
                frames.append(raster(game.scene()).quantize())
            if len(frames) > _MOST_FRAMES:
                frames, every = frames[::2], every * 2
    durations = [max(20, round(1000 / session.task.pace))] * (len(frames) - 1) + [1000]
    data = io.BytesIO()
    frames[0].save(data, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return data.getvalue()


def _svg(session: Run, what: str) -> bytes:
    from rich.segment import Segments
    from rich.terminal_theme import MONOKAI

    console = Console(record=True, width=100, file=io.StringIO(), color_system="truecolor")
    console.print(Segments(segments(panels.named(session, what or None), Room(100, 20))))
    title = f"{session.task.title} · {Path(session.algo).name} · {session.unit} {session.steps:,}"
    return console.export_svg(title=title, theme=MONOKAI).encode()


def _tensorboard(session: Run, folder: Path) -> None:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise Error(
            'TensorBoard logs need the tensorboard package: pip install ".[tensorboard]" in rlterm\'s folder.'
        ) from None
    with SummaryWriter(str(folder), purge_step=0) as writer:
        for name, curve in _curves(session).items():
            for step, value in zip(curve.steps.tolist(), curve.values.tolist(), strict=True):
                writer.add_scalar(name, value, step)


_WRITERS = {".csv": _csv, ".json": _json, ".npz": _npz, ".safetensors": _safetensors, ".gif": _gif, ".svg": _svg}
ENDINGS = (*_WRITERS, *paper.ENDINGS, ".tensorboard", places.SUFFIX)


def export(session: Run, file: str | os.PathLike[str], what: str, overwrite: bool) -> Path:
    path, ending = output.target(file, ENDINGS, overwrite)
    try:
        if ending == places.SUFFIX:
            if path in session.stamps:
                raise Error(f"{path} is this run's own file, and an export leaves out its replay. Choose another name.")
            files.save(session, path, overwrite, replay=False)
            del session.stamps[path]
        elif ending in paper.ENDINGS:
            paper.write(panels.named(session, *map(parse_value, (what or "chart").split())), path)
        elif ending == ".tensorboard":
            _tensorboard(session, path)
        else:
            output.write(path, _WRITERS[ending](session, what))
    except OSError as error:
        raise Error(f"could not write {path}: {error.strerror}.") from None
    return path
