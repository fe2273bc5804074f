"""Figures for print: .png and .pdf files, drawn by matplotlib."""

import textwrap
from collections.abc import Sequence
from functools import singledispatch
from pathlib import Path
from typing import Any

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.figures import (
    Bars,
    Board,
    Chart,
    Field,
    Figure,
    HeatMap,
    Note,
    Phrase,
    Picture,
    Plot,
    Series,
    Sheet,
    Stack,
)
from rlterm.core.words import brief, compact, number, printable
from rlterm.views.grids import best_of, tied

ENDINGS = (".png", ".pdf")

_STYLE = {
    **{"font.size": 9, "axes.titlesize": 10, "legend.fontsize": 8, "legend.frameon": False},
    **{"axes.spines.top": False, "axes.spines.right": False, "savefig.dpi": 300},
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "text.parse_math": False,  # a $ in a user's label stays a $
}
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # safe for the colour-blind
_DASHES = ("-", "--", "-.", ":")  # and for grey print
_PLOT = (5.5, 3.4)  # inches
_LINE, _WIDEST = 0.19, 14
_MOST_POINTS, _MOST_NUMBERS, _MOST_ROWS = 2000, 21, 40


def require() -> None:
    """For a caller that should refuse before it does long work."""
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise Error('.png and .pdf figures need matplotlib: pip install ".[plots]" in rlterm\'s folder.') from None


def write(figure: Figure, path: Path) -> None:
    """Draw the figure in the format that the path's ending names, replacing any file there."""
    require()
    import matplotlib.figure
    import matplotlib.style

    with matplotlib.style.context(["default", _STYLE]):
        page = matplotlib.figure.Figure(_size(figure), layout="constrained")
        _place(figure, page)
        try:
            page.savefig(path, format=path.suffix[1:].lower())
        except OSError as error:
            raise Error(f"cannot write {path}: {error.strerror}.") from None


def page_of(figures: Sequence[Figure]) -> Figure:
    """Several figures on one page, in rows if there are many."""
    if len(figures) <= 2:
        return figures[0] if len(figures) == 1 else Stack(figures)
    rows: list[list[Figure]] = [[]]
    for figure in figures:
        if rows[-1] and sum(_size(each)[0] for each in [*rows[-1], figure]) > _WIDEST:
            rows.append([])
        rows[-1].append(figure)
    return Stack([Stack(row, across=True) for row in rows])


def _size(figure: Figure) -> tuple[float, float]:
    if isinstance(figure, Stack) and figure.parts:
        widths, heights = zip(*map(_size, figure.parts), strict=True)
        width, height = (sum(widths), max(heights)) if figure.across else (max(widths), sum(heights))
        return width, height + 0.3 * bool(figure.title)
    if isinstance(figure, Note | Sheet):
        lines = len(_lines(figure)) if isinstance(figure, Note) else min(len(figure.rows), _MOST_ROWS + 1) + 1
        return _PLOT[0], _LINE * (lines + 1 + 2 * bool(figure.title))
    if isinstance(figure, Field | Board):
        rows, columns = (figure.values if isinstance(figure, Field) else figure.tiles).shape[:2]
        cell = min(0.5, 6 / max(rows, columns))
        return max(2, cell * columns + 0.6), max(1.5, cell * rows + 0.8)
    return _PLOT


def _place(figure: Figure, page: Any) -> None:
    if not isinstance(figure, Stack):
        _draw(figure, axes := page.subplots())
        axes.set_title(printable(figure.title), wrap=True)
        return
    if figure.title:
        page.suptitle(printable(figure.title))
    if shares := [_size(part)[not figure.across] for part in figure.parts]:
        layout = {"ncols": len(shares), "width_ratios": shares}
        layout = layout if figure.across else {"nrows": len(shares), "height_ratios": shares}
        for part, area in zip(figure.parts, page.subfigures(squeeze=False, **layout).flat, strict=True):
            _place(part, area)


@singledispatch
def _draw(figure: Figure, axes: Any) -> None:
    raise Error(f"{figure.title or 'that panel'} has no printed form. A .svg file holds it as the screen shows it.")


# Curves


@_draw.register
def _chart(chart: Chart, axes: Any) -> None:
    series, lines = [each for each in chart.series if len(each.steps)], []
    for i, each in enumerate(series):
        x, y = (_thinned(each, values, chart.log_x) for values in (each.steps, each.values))
        color = _COLORS[i % len(_COLORS)]
        dashes = _DASHES[i % len(_DASHES) if len(x) < 200 else i // len(_COLORS) % len(_DASHES)]  # not on noisy curves
        lines += axes.plot(
            x, y, dashes, color=color, marker="o" * (len(x) == 1), linewidth=1.3 if len(x) < 200 else 0.9
        )
        if each.spread is not None:
            spread = _thinned(each, each.spread, chart.log_x)
            axes.fill_between(x, y - spread, y + spread, color=color, alpha=0.2, linewidth=0)
    names = [printable(each.name) for each in series]
    if series and series[0].best is not None:
        lines.append(axes.axhline(series[0].best, color="grey", linestyle=":", linewidth=1))
        names.append(f"{'' if isinstance(chart, Plot) else 'best possible, '}{number(series[0].best, 4)}")
    for name, level in chart.levels.items():
        axes.axhline(level, color="grey", linestyle=":", linewidth=1)
        axes.text(0.01, level, printable(name), transform=axes.get_yaxis_transform(), color="grey", va="bottom")
    for step, text in chart.marks:
        axes.axvline(step, color="grey", linewidth=0.6)
        axes.text(step, 0.02, f" {printable(text)}", transform=axes.get_xaxis_transform(), color="grey", fontsize=7)
    if len(lines) > 1:
        axes.legend(lines, names, **({"loc": "upper left", "bbox_to_anchor": (1, 1)} if len(lines) > 5 else {}))
    measure = printable(chart.y_label) or (names[0] if len(series) == 1 else "")
    axes.set(xlabel=printable(chart.unit), ylabel=textwrap.fill(measure, 40))
    axes.set(xscale="log" if chart.log_x else "linear", yscale="log" if chart.log_y else "linear", ylim=chart.y_range)
    for axis in (axes.xaxis, axes.yaxis):  # the usual labels of a log axis are mathtext, which is off
        axis.set_major_formatter(lambda x, _: brief(x, 4) if abs(x) >= 10_000 else f"{x:g}".replace("-", "−"))
        axis.set_minor_formatter("")
        if axis.get_scale() == "log" and np.ptp(np.log10(axis.get_view_interval())) < 2.5:
            axis.get_major_locator().set_params(subs=(1, 2, 5))
    axes.margins(x=0)
    axes.grid(alpha=0.25, linewidth=0.5)


def _thinned(series: Series, values: Array, log: bool) -> Array:
    """Weighted means of neighbours, where there are more points than a page can show."""
    if len(values) <= _MOST_POINTS:
        return values
    spaced = np.geomspace if log else np.linspace
    starts = np.unique(spaced(1, len(values) + 1, _MOST_POINTS, endpoint=False).round().astype(int) - 1)
    starts = starts[starts < len(values)]
    weights = series.weights.astype(float)
    return np.asarray(np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts))


@_draw.register
def _bars(bars: Bars, axes: Any) -> None:
    colors = [_COLORS[i == bars.marked] for i in range(len(bars.labels))]
    axes.barh(range(len(colors)), bars.values, tick_label=list(map(printable, bars.labels)), color=colors)
    if bars.truth is not None:
        axes.plot(bars.truth, range(len(colors)), "D", color="black", markersize=4)
    axes.invert_yaxis()


# Grids and pictures


@_draw.register
def _field(field: Field, axes: Any) -> None:
    best = best_of(field.values)
    blocked = np.full(best.shape, "") if field.blocked is None else field.blocked
    image = _heat(np.where(blocked == "", best, np.nan), field.caption, axes, "equal")
    axes.set_xticks(range(len(field.column_labels)), field.column_labels)
    axes.set_yticks(range(len(field.row_labels)), field.row_labels)
    if max(best.shape) > _MOST_NUMBERS:
        axes.figure.colorbar(image, shrink=0.8)
        return
    for cell in np.ndindex(best.shape):
        ties = tied(field.values[cell].tolist(), float(best[cell])) if field.values.ndim == 3 else []
        arrows = "".join(field.glyphs[int(a)] for a in (ties if field.policy is None else [field.policy[cell]]))
        shown = brief(int(best[cell])) if best.dtype.kind == "i" else compact(float(best[cell]), 4)
        text = str(blocked[cell]) or f"{shown}\n{arrows}".strip()
        _label(image, cell, text, min(8, 110 / max(best.shape)))


@_draw.register
def _heat_map(heat: HeatMap, axes: Any) -> None:
    axes.figure.colorbar(image := _heat(heat.values, heat.caption, axes, "auto"))
    if heat.glyphs is not None and max(heat.values.shape) <= 2 * _MOST_NUMBERS:
        for cell in np.ndindex(heat.values.shape):
            _label(image, cell, str(heat.glyphs[cell]), min(8, 200 / max(heat.values.shape)))


@_draw.register
def _board(board: Board, axes: Any) -> None:
    kinds = np.full(board.tiles.shape, np.nan)
    for kind, tile in enumerate(board.legend):
        kinds[board.tiles == tile] = kind
    image = _heat(kinds, board.caption, axes, "equal", "Pastel1")
    for edges, draw in zip(board.tiles.shape, (axes.axhline, axes.axvline), strict=True):
        for edge in range(1, edges) if max(kinds.shape) <= 2 * _MOST_NUMBERS else ():
            draw(edge - 0.5, color="white", linewidth=1)
    for cell in np.ndindex(kinds.shape) if max(kinds.shape) <= 2 * _MOST_NUMBERS else ():
        text = "@" if cell == board.agent else _text(board.legend.get(tile := str(board.tiles[cell]), tile))
        _label(image, cell, text, min(11, 250 / max(kinds.shape)))


@_draw.register
def _picture(picture: Picture, axes: Any) -> None:
    height, width = picture.pixels.shape[:2]
    _heat(picture.pixels, picture.caption, axes, width / height / picture.aspect if picture.aspect else "equal")


def _heat(values: Array, caption: str, axes: Any, aspect: str | float, colors: str = "viridis") -> Any:
    axes.set(xticks=[], yticks=[], xlabel=printable(caption), frame_on=False)
    axes.tick_params(length=0)
    image = axes.imshow(values, colors, aspect=aspect, interpolation="nearest")
    image.set_cmap(image.cmap.with_extremes(bad="0.85"))
    return image


def _label(image: Any, cell: tuple[int, ...], text: str, size: float) -> None:
    red, green, blue, _ = image.to_rgba(image.get_array()[cell[0], cell[1] : cell[1] + 1])[0]
    color = "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.5 else "white"
    image.axes.text(cell[1], cell[0], text, ha="center", va="center", color=color, fontsize=size)


# Text


@_draw.register
def _note(note: Note, axes: Any) -> None:
    axes.set_axis_off()
    axes.text(0, 1, "\n".join(_lines(note)), va="top")


@_draw.register
def _sheet(sheet: Sheet, axes: Any) -> None:
    axes.set_axis_off()
    if rows := [list(map(_text, row)) for row in sheet.rows[:_MOST_ROWS]]:
        rows += [["…"] * len(rows[0])] * (len(sheet.rows) > _MOST_ROWS)
        table = axes.table(rows, colLabels=sheet.headers or None, cellLoc="left", colLoc="left", bbox=(0, 0, 1, 1))
        table.auto_set_column_width(range(len(rows[0])))
        for (row, _), cell in table.get_celld().items():
            cell.visible_edges = "B" if sheet.headers and not row else ""


def _lines(note: Note) -> list[str]:
    whole = ("".join(map(_text, line)) if isinstance(line, list) else _text(line) for line in note.lines)
    return [part for line in whole for part in textwrap.wrap(line, 80) or [""]]


def _text(item: Phrase | int | float) -> str:
    return number(item) if isinstance(item, float) else printable(str(item[0] if isinstance(item, tuple) else item))
