"""Curves: on shared axes, or as sparklines."""

import math

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.figures import Cell, Chart, Plot, Series, Sparklines
from rlterm.core.words import brief, compact, number, printable
from rlterm.views.axes import STATIONS, extent, resampled, telling_range, tick_step, x_ticks, y_axis
from rlterm.views.canvas import DIM, Line, Room, centred, clipped, draw, length, measure, merged
from rlterm.views.dots import Dots

COLORS = ("green", "cyan", "yellow", "magenta", "bright_blue", "red")
_RISE = " ▁▂▃▄▅▆▇█"
_MOST_POINTS = 200  # that a plot draws one by one, so that a lone peak keeps its height
_LETTERS = "abcdefghijklmnopqrstuvwxyz"


def drawn(figure: Chart | Sparklines) -> list[Series]:
    return [each for each in figure.series if len(each.steps)][: len(_LETTERS)]


# Sparklines


def _scale(values: Array, best: float | None) -> tuple[float, float]:
    low, high = telling_range([values], [] if best is None else [best])
    return (0 if 0 < low < 0.7 * high else low), high


def _is_level(low: float, high: float) -> bool:
    return high - low <= 0.02 * max(abs(low), abs(high))


def spark(series: Series, width: int) -> str:
    """One row of rising blocks. A constant is a level line."""
    values = resampled(series, width, series.steps[-1])
    return _blocks(values, *_scale(values, series.best), 1)[0]


def _blocks(values: Array, low: float, high: float, height: int) -> list[str]:
    if _is_level(low, high):
        return ["─" * len(values)]
    shares = ((values - low) / (high - low)).clip(0, 1)
    eighths = np.nan_to_num(1 + shares * (8 * height - 1)).round().astype(int).tolist()
    return ["".join([_RISE[min(max(e - 8 * row, 0), 8)] for e in eighths]) for row in range(height)][::-1]


def _heading(series: Series, low: float, high: float, width: int, note: str) -> Line:
    """The name and the recent value, then the note, or else as much of the scale as fits."""
    foot, top = (brief(end if abs(end) >= 100 else float(f"{end:.2g}")) for end in (low, high))
    top = f"best {number(high)}" if high == series.best else top
    name, value = printable(series.name), number(series.recent())
    value = value if len(name) + len(value) < width else compact(series.recent(), 4)
    spare = width - len(name) - len(value) - 1
    scales = [f"{foot} to {top}", top if high == series.best else f"top {top}"] * (foot != top)
    scales = ["constant"] * (len(series.steps) > 1) if low == high else scales
    scale = next((scale.rjust(spare) for scale in ([note, "…"] if note else scales) if len(scale) < spare), "")
    return [*clipped([(name, "")], width - len(value) - 1), (f" {value}", "bold"), (scale, DIM)]


@draw.register
def _sparklines(figure: Sparklines, room: Room) -> list[Line]:
    if not (every := drawn(figure)):
        return _waiting(room)
    fitting = len(every) if 2 * len(every) <= room.height else max(1, (room.height - 1) // 2)
    first = max(0, min((room.pointed or room.pan)[0] - (fitting - 1) * bool(room.pointed), len(every) - fitting))
    series = every[first : first + fitting]
    means = [resampled(each, room.width, each.steps[-1]) for each in series]
    scales = [_scale(values, each.best) for values, each in zip(means, series, strict=True)]
    spare = room.height - 2 * len(series) - (fitting < len(every))
    marks = bool(figure.marks) and spare > 0
    spare, varying = max(0, spare - marks), sum(not _is_level(*scale) for scale in scales)
    dotted = room.unicode and spare >= 2 * varying  # blocks so tall would be slabs
    more, lines = f"… {len(every) - fitting} more" * (fitting < len(every)), list[Line]()
    for i, (each, values, (low, high)) in enumerate(zip(series, means, scales, strict=True), first):
        extra = 0 if _is_level(low, high) else -(-spare // varying)
        spare, varying = spare - extra, varying - (not _is_level(low, high))
        rows = _spark_rows(each, values, (low, high), room.sized(room.width, 1 + extra), i, dotted)
        heading = _heading(each, low, high, room.width, more * (room.height < 3))  # it has no line of its own
        lines += [room.tagged_across(line, i, STATIONS) for line in (heading, *rows)]
        if marks and i == first:
            places = {min(room.width - 1, int(step * room.width / max(each.steps[-1], 1))) for step, _ in figure.marks}
            lines.append([("".join("▲" if x in places else " " for x in range(room.width)), "yellow")])
    return lines + [[(more, DIM)]] * bool(more and len(lines) < room.height)


def _spark_rows(
    series: Series, values: Array, scale: tuple[float, float], room: Room, place: int, dotted: bool
) -> list[Line]:
    color, pointed = COLORS[place % len(COLORS)], room.pointed
    if room.height > 1 and dotted:
        dots, known = Dots(room, (0, room.width - 1, *scale)), np.isfinite(values)
        if series.best is not None:
            dots.level(series.best, DIM)
        if known.any():
            dots.stroke(np.c_[np.arange(room.width), values][known], color)
        rows = dots.lines()
    else:
        rows = [[(row, color)] for row in _blocks(values, *scale, room.height)]
    return _with_cursor(rows, pointed[1], room.width) if pointed and pointed[0] == place else rows


def _with_cursor(lines: list[Line], station: int, width: int) -> list[Line]:
    """A line down through the curves, which is broken where they cross it."""
    x, marked = int((station + 0.5) * width / STATIONS), []
    for line in lines:
        cells = [(letter, style) for text, style in line for letter in text]
        cells[x] = ("│", "bold") if cells[x][0] == " " else (cells[x][0], f"{cells[x][1]} reverse")
        marked.append(merged(cells))
    return marked


def _waiting(room: Room) -> list[Line]:
    """Bare axes."""
    lines = centred([[("no points yet", DIM)]], room.width - 1, room.height - 1)
    lines += [[] for _ in range(room.height - 1 - len(lines))]
    return [*([("│", DIM), *line] for line in lines), [("└" + "─" * (room.width - 1), DIM)]]


# Charts


def span_of(chart: Chart) -> tuple[float, float]:
    """Of the x axis, as it is scaled."""
    left, right = extent([_scaled(each.steps, chart.log_x) for each in drawn(chart)])
    left = 0 if not chart.log_x and (not isinstance(chart, Plot) or 0 < left < right / 20) else left
    if isinstance(chart, Plot) and right > left:  # end on a tick, if one is near
        step = tick_step(left, right, 5)
        end = step * math.ceil(right / step - 1e-9)
        right = end if end - right < (right - left) / 40 else right
    return (left, right) if right > left else (left - 1, right + 1)


def _scaled(values: Array, log: bool) -> Array:
    with np.errstate(all="ignore"):
        return np.log10(values) if log else np.asarray(values, float)


def _points(chart: Chart, series: Series, values: Array, columns: int, span: tuple[float, float]) -> Array:
    """Rows of x and y, as they are scaled. Of many samples, those that share a column are averaged."""
    (left, right), window = span, round(chart.smoothing * columns)
    if not isinstance(chart, Plot) and not chart.log_x:
        x, y = np.arange(1, columns + 1) * right / columns, resampled(series, columns, right, values, window)
    else:
        x, known = _scaled(series.steps, chart.log_x), np.isfinite(values)
        known &= np.isfinite(x)
        x, y = x[known], values[known]
        if len(x) > _MOST_POINTS:
            _, column, count = np.unique(x // ((right - left) / columns), return_inverse=True, return_counts=True)
            x, y = np.bincount(column, x) / count, np.bincount(column, y) / count
        if (window := round(chart.smoothing * len(y))) > 1:
            y = np.convolve(y, np.ones(window), "same") / np.convolve(np.ones(len(y)), np.ones(window), "same")
    points = np.c_[x, _scaled(y, chart.log_y)]
    return np.asarray(points[np.isfinite(points[:, 1])])


def _legend(chart: Chart, series: list[Series], room: Room) -> list[Line]:
    keys: Line = []
    for i, each in enumerate(series):
        recent = "" if isinstance(chart, Plot) else number(each.recent())
        if len(series) > 1 or recent:
            name = f"{_LETTERS[i] * (len(series) > 1)} {printable(each.name)} {recent}"
            keys.append((name.strip(), COLORS[i % len(COLORS)]))
    keys += [(f"▲ {brief(step)}: {printable(text)}", "yellow") for step, text in chart.marks[-4:]]
    keys += [(f"smoothed over {chart.smoothing:.0%}", DIM)] * bool(chart.smoothing)
    lines: list[Line] = []
    for text, style in keys:
        if not lines or length(lines[-1]) + len(text) + 3 > room.width:
            lines.append([])
        lines[-1].append(("   " * bool(lines[-1]) + text, style))
    most = max(1, room.height // 3)
    return lines if len(lines) <= most else [*lines[: most - 1], [*lines[most - 1], (" …", DIM)]]


@measure.register
def _size(chart: Chart, room: Room) -> Cell:
    return min(room.width, max(56, room.width * 2 // 3)), min(room.height, max(12, room.height * 2 // 3))


@draw.register
def _chart(chart: Chart, room: Room) -> list[Line]:
    if not (series := drawn(chart)):
        return _waiting(room)
    legend = _legend(chart, series, room) if room.height > 6 or len(series) > 1 else []
    heading: list[Line] = [[(printable(chart.y_label), DIM)]] * bool(chart.y_label)
    height, span = max(1, room.height - 2 - len(legend) - len(heading)), span_of(chart)
    columns = max(1, room.width - 6) * (2 if isinstance(chart, Plot) else 1)
    curves = [_points(chart, each, each.values, columns, span) for each in series]
    bands = [
        (i, _points(chart, each, each.values + sign * each.spread, columns, span))
        for i, each in enumerate(series)
        if each.spread is not None
        for sign in (-1, 1)
    ]
    levels = {**chart.levels, **({} if series[0].best is None else {"best": series[0].best})}
    heights = _scaled(np.array([*levels.values()]), chart.log_y).tolist()
    wanted = _y_range(chart, [curve[:, 1] for curve in curves], [band[:, 1] for _, band in bands], heights)
    axis = y_axis(*wanted, height, chart.log_y)
    (low, high), labels = axis.bounds, axis.labels(chart.log_y)
    margin = max(map(len, labels)) + 2
    area = room.sized(room.width - margin, len(labels))
    dots = Dots(area, (*span, low, high))
    for y in heights:
        dots.level(y, DIM)
    for i, band in bands:
        dots.curve(band, COLORS[i % len(COLORS)], ".", joined=False)
    for i, curve in reversed(list(enumerate(curves))):
        dots.curve(curve, COLORS[i % len(COLORS)], _LETTERS[i] if len(series) > 1 else "*")
    for (name, value), y in zip(levels.items(), heights, strict=True):
        dots.write((span[0], y), f"{printable(name)} {number(value, 3)} ", DIM)
    for i, curve in enumerate(curves * (len(curves) > 1)):
        if len(inside := curve[(low <= curve[:, 1]) & (curve[:, 1] <= high)]):  # staggered: curves often end together
            dots.write(
                inside[len(inside) * (i + 1) // (len(curves) + 1)], _LETTERS[i], f"bold {COLORS[i % len(COLORS)]}"
            )
    least, most = extent([curve[:, 1] for curve in curves])
    for beyond, edge, sign in ((least < low, low, "↓"), (most > high, high, "↑")):
        if beyond and any(map(len, curves)):
            value = least if sign == "↓" else most
            dots.write((span[1], edge), f" {sign} to {brief(10**value if chart.log_y else value)}", "yellow")

    body = _with_cursor(dots.lines(), room.pointed[1], area.width) if room.pointed else dots.lines()
    lines: list[Line] = [[("│".rjust(margin), DIM)] for _ in range(height - len(body))]
    for label, line in zip(labels, body, strict=True):
        lines.append([(f"{label} {'┤' if label else '│'}".rjust(margin), DIM), *room.tagged_across(line, 0, STATIONS)])
    return [*heading, *lines, *_x_axis(chart, dots, span, margin, area.width), *legend]


def _y_range(chart: Chart, ys: list[Array], bands: list[Array], levels: list[float]) -> tuple[float, float]:
    if chart.y_range is not None:
        return extent([_scaled(np.array(chart.y_range), chart.log_y)])
    low, high = extent([*ys, levels]) if isinstance(chart, Plot) or chart.log_y else telling_range(ys, levels)
    if bands:  # a few seeds give intervals so wide that they would flatten the curves
        margin, (least, greatest) = (high - low) / 5, extent(bands)
        low, high = (
            min(low, max(least, low - margin, 0 if low >= 0 else least)),
            max(high, min(greatest, high + margin)),
        )
    return low, high


def _x_axis(chart: Chart, dots: Dots, span: tuple[float, float], margin: int, width: int) -> list[Line]:
    axis, labels, unit = [("─", DIM)] * width, "", f" {printable(chart.unit)} "
    for x, text in x_ticks(*span, width // 8, chart.log_x):
        column = dots.cell((x, 0))[1]
        start = min(margin + column - len(text) // 2, margin + width - len(text))
        if start > len(labels) and (isinstance(chart, Plot) or chart.log_x or x == round(x)):
            axis[column], labels = ("┬", DIM), labels.ljust(start) + text
    if len(unit) + 2 < width:
        axis[-len(unit) - 1 : -1] = [(letter, DIM) for letter in unit]
    for step, _ in chart.marks:
        axis[dots.cell((_scaled(np.array(step), chart.log_x).item(), 0))[1]] = ("▲", "yellow")
    return [merged([("└".rjust(margin), DIM), *axis]), [(labels, DIM)]]
