"""Taking work out. The file's ending chooses the format."""

import csv
import io
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Console

from rlterm.core.arrays import Array
from rlterm.core.errors import Error, find
from rlterm.session import files
from rlterm.session.game import Game
from rlterm.store import places
from rlterm.views import Room
from rlterm.views.view import segments

if TYPE_CHECKING:
    from rlterm.session.session import Session

_MOST_FRAMES = 1500


def _tables(session: "Session") -> dict[str, Array]:
    agent = session.agent
    found = {"q": agent.q, "v": agent.v, "visits": agent.visits, "w": agent.parameters().get("w")}
    return {name: table for name, table in found.items() if table is not None}


def _curves(session: "Session") -> dict[str, Any]:
    curves = {name: session.agent.curve(name) for name in session.agent.series}
    return {
        name: curve for name, curve in curves.items() if curve.steps.size and (session.agent.acts or name != "return")
    }


def _rows(session: "Session", what: str) -> list[list[Any]]:
    """A header, then rows."""
    task, tables = session.task, _tables(session)
    what = find(what or "curves", ["curves", *tables], "table")
    if what == "curves":
        columns = {
            name: dict(zip(c.steps.tolist(), c.values.tolist(), strict=True)) for name, c in _curves(session).items()
        }
        steps = sorted({step for column in columns.values() for step in column})
        return [["step", *columns], *([step, *(column.get(step) for column in columns.values())] for step in steps)]
    table: Any = tables[what].T if what == "w" else tables[what]
    table = table.reshape(len(table), -1)
    features = getattr(session.agent, "features", None) if what == "w" else None
    name: Callable[[int], Any] = features.name if features else int if what == "w" else task.describe
    headers = list(task.actions) if table.shape[1] == len(task.actions) else [what] * table.shape[1]
    return [
        ["feature" if what == "w" else "state", *headers],
        *([name(i), *row] for i, row in enumerate(table.tolist())),
    ]


def _csv(session: "Session", what: str) -> bytes:
    def inert(cell: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        risky = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) and not cell.lstrip("-").isdecimal()
        return f"'{cell}" if risky else cell

    text = io.StringIO()
    csv.writer(text).writerows([inert(cell) for cell in row] for row in _rows(session, what))
    return text.getvalue().encode()


def _json(session: "Session", what: str) -> bytes:
    curves = {name: {"steps": c.steps.tolist(), "values": c.values.tolist()} for name, c in _curves(session).items()}
    data: dict[str, Any] = {"curves": curves, **{name: table.tolist() for name, table in _tables(session).items()}}
    chosen = data[find(what, data, "table")] if what else {**files.manifest(session), **data}
    try:
        return json.dumps(chosen, allow_nan=False).encode()
    except ValueError:
        raise Error("JSON cannot hold this run's NaN or infinite values. Use .npz.") from None


def _npz(session: "Session", what: str) -> bytes:
    curves = {f"curve.{name}": np.stack([c.steps, c.values], axis=1) for name, c in _curves(session).items()}
    arrays: dict[str, Any] = session.agent.parameters() | _tables(session) | curves
    data = io.BytesIO()
    np.savez_compressed(data, allow_pickle=False, **({what: arrays[find(what, arrays, "array")]} if what else arrays))
    return data.getvalue()


def _safetensors(session: "Session", what: str) -> bytes:
    from safetensors.numpy import save

    arrays = session.agent.parameters()
    if session.net is not None:
        latest = bool(what and find(what, ["latest"], "word"))
        arrays = {name: tensor.cpu().numpy() for name, tensor in session.agent.network(latest).state_dict().items()}
    if not arrays:
        raise Error(f"{session.algo} has no weights.")
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _gif(session: "Session", what: str) -> bytes:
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


def _svg(session: "Session", what: str) -> bytes:
    from rich.segment import Segments
    from rich.terminal_theme import MONOKAI

    console = Console(record=True, width=100, file=io.StringIO(), color_system="truecolor")
    console.print(Segments(segments(session.show(what or None).figure(), Room(100, 20))))
    title = f"{session.task.title} · {Path(session.algo).name} · {session.agent.unit} {session.steps:,}"
    return console.export_svg(title=title, theme=MONOKAI).encode()


def _tensorboard(session: "Session", folder: Path) -> None:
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
ENDINGS = (*_WRITERS, ".tensorboard", places.SUFFIX)


def export(session: "Session", file: str | os.PathLike[str], what: str, overwrite: bool) -> Path:
    path = Path(file).expanduser().resolve()
    ending = find(path.suffix, ENDINGS, "file ending")
    if path.exists() and not overwrite:
        raise Error(f"{path} exists. Choose another name, or add `overwrite`.")
    try:
        if ending == places.SUFFIX:
            if path in session.stamps:
                raise Error(f"{path} is this run's own file, and an export leaves out its replay. Choose another name.")
            files.save(session, path, overwrite, replay=False)
            del session.stamps[path]
        elif ending == ".tensorboard":
            _tensorboard(session, path)
        else:
            data = _WRITERS[ending](session, what)
            with tempfile.TemporaryDirectory(dir=path.parent) as draft:  # a full disk must not cost the old file
                Path(draft, path.name).write_bytes(data)
                Path(draft, path.name).replace(path)
    except OSError as error:
        raise Error(f"could not write {path}: {error.strerror}.") from None
    return path
