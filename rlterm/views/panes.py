"""Dividing a screen among figures. The world and the values take what they can use, and the rest fill what is left."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import NamedTuple

from rlterm.core.figures import Chart, Dashboard, Figure, Picture, Sheet, Sparklines
from rlterm.views.canvas import Line, Room, draw
from rlterm.views.layout import boxed, fits_framed, framed_size

_LEAST = 20, 6  # the smallest pane worth having
_ROOMY = 30, 8
_COMFORTABLE = 44, 11
_WHY_WIDTH, _ASIDE_WIDTH = 84, 48


class Area(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def size(self) -> int:
        return self.width * self.height

    def holds(self, x: int, y: int) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height

    def cut_across(self, width: int, least: int = _LEAST[0]) -> tuple["Area", "Area"]:
        """Its left and its right. The left takes it all if the right would be too narrow."""
        width = width if self.width - width >= least else self.width
        return self._replace(width=width), self._replace(x=self.x + width, width=self.width - width)

    def cut_down(self, height: int, least: int = _LEAST[1]) -> tuple["Area", "Area"]:
        height = height if self.height - height >= least else self.height
        return self._replace(height=height), self._replace(y=self.y + height, height=self.height - height)


class Pane(NamedTuple):
    figure: Figure
    area: Area


class _Size(NamedTuple):
    width: int
    height: int
    fits: bool

    @property
    def worth(self) -> float:
        return math.log(max(self.width - 2, 1) * max(self.height - 2, 1)) - 3 * (not self.fits)


class _Plan(NamedTuple):
    pair: tuple[Area, ...]  # for the world and the values
    free: list[Area]
    why: Area
    worth: float


def arrange(figure: Figure, room: Room) -> list[Pane]:
    """Panes that cover the room. Last come a dashboard's `why` and `aside`, as far as there is room for them."""
    whole = Area(0, 0, room.width, room.height)
    if not isinstance(figure, Dashboard):
        return [Pane(figure, whole)]
    pair, third = figure.top[:2], list(figure.top[2:])
    wanted = len(third) + len(figure.more)
    if len(pair) < 2 or room.width < 40 or room.height < 6:
        return [Pane(pair[0], whole)]
    plan = _plan(figure, room, wanted)
    slots = _slots(plan.free, wanted)
    more = [make() for make in figure.more[: max(0, len(slots) - len(third))]]
    if more and isinstance(chart := more[0], Chart) and third and isinstance(third[0], Sparklines):
        del more[0]  # the chart takes the most room, and its curves from the sparklines
        charted = {each.name for each in chart.series}
        third = [chart, replace(third[0], series=[each for each in third[0].series if each.name not in charted])]
    panes = [*map(Pane, pair, plan.pair), *_placed([*third, *more], slots)]
    if figure.why and plan.why.height:
        why, aside = plan.why.cut_across(max(_WHY_WIDTH, plan.why.width // 2), _ASIDE_WIDTH)
        if figure.aside and aside.width:
            return [*panes, Pane(figure.why, why), Pane(figure.aside(aside.height - 3), aside)]
        panes.append(Pane(figure.why, plan.why))
    return panes


def _placed(figures: list[Figure], slots: list[Area]) -> list[Pane]:
    """In order of size, except that pictures take the tallest slots after the first: curves can do with flat ones."""
    tallest = sorted(slots[1:], key=lambda area: -min(area.width, 2 * area.height))
    taken = dict(zip((i for i, each in enumerate(figures) if i and isinstance(each, Picture)), tallest, strict=False))
    left = (area for area in slots if area not in taken.values())
    return [Pane(each, taken.get(i) or next(left)) for i, each in enumerate(figures[: len(slots)])]


def _why_height(board: Dashboard, width: int, room: Room) -> int:
    if board.why is None or room.height < 11:
        return 0
    width = max(_WHY_WIDTH, width // 2) if board.aside and width >= _WHY_WIDTH + _ASIDE_WIDTH else width
    needed = len(draw(board.why, room.sized(width - 4, room.height)._replace(cursor=None)))
    return 2 + min(max(needed, 3 + bool(board.more) * ((room.height > 24) + (room.height > 40))), room.height * 2 // 5)


@dataclass(frozen=True)
class _Problem:
    """Equal for figures of like shapes, so that a plan is found once and not for each frame."""

    board: Dashboard = field(compare=False)
    room: Room
    why: int
    wanted: int
    shapes: tuple[object, ...]


def _plan(board: Dashboard, room: Room, wanted: int) -> _Plan:
    if isinstance(board.top[0], Picture):
        return _beside_a_game(board, room, wanted)
    trials = [room.sized(room.width // across, room.height // down) for across, down in ((1, 1), (3, 1), (2, 2))]
    sizes = (framed_size(each, trial) for each in board.top[:2] for trial in trials)
    shapes = (board.paired, *map(type, board.top), *sizes)
    return _best_plan(_Problem(board, Room(*room[:4]), _why_height(board, room.width, room), wanted, shapes))


@lru_cache(maxsize=4)
def _best_plan(problem: _Problem) -> _Plan:
    """Of the ways to place the world and the values, that which draws them largest and leaves enough for the rest."""
    room, wanted = problem.room, problem.wanted
    total = room.width * (room.height - problem.why)
    enough = 1 if total < 1800 else total * (0.35 if wanted > 1 else 0.27)
    if any(isinstance(each, Sheet) for each in problem.board.top[2:]):  # unlike curves, a table cannot shrink
        enough = max(enough, min(total / 2, 600))

    def merit(plan: _Plan) -> tuple[bool, float]:
        return bool(plan.free), plan.worth + 3 * min(sum(area.size for area in plan.free) / enough, 1)

    return max((plan for plan in _plans(problem.board, room, problem.why) if len(plan.free) <= wanted), key=merit)


def _plans(board: Dashboard, room: Room, why: int) -> Iterator[_Plan]:
    whole = Area(0, 0, room.width, room.height - why)

    @cache
    def size(which: int, width: int, height: int) -> _Size:
        figure, allowed = board.top[which], room.sized(width, height)
        return _Size(*framed_size(figure, allowed), fits_framed(figure, allowed))

    def plan(pair: tuple[Area, Area], sizes: tuple[_Size, _Size], free: list[Area], top: int) -> _Plan:
        """`why` goes in under the first `top` rows."""
        free = [area._replace(y=area.y + why * (area.y >= top)) for area in free if area.size]
        worth = sizes[0].worth + (1 if board.paired else 1.3) * sizes[1].worth
        waste = (
            sum(math.log(area.size / each.width / each.height) for area, each in zip(pair, sizes, strict=True)) * 0.8
        )
        cramped = sum(area.width < _ROOMY[0] or area.height < _ROOMY[1] for area in free) * (len(free) > 1)
        return _Plan(pair, free, Area(0, top, room.width, why), worth - waste - cramped)

    halves = whole.cut_across(whole.width // 2, 0)
    yield plan(halves, (size(0, *halves[0][2:]), size(1, *halves[1][2:])), [], whole.height)
    for height in dict.fromkeys([whole.height, *(max(whole.height * tenths // 10, 5) for tenths in (7, 6, 5))]):
        for width in dict.fromkeys([whole.width, whole.width - _LEAST[0], whole.width * 2 // 3]):
            for share in (50,) if board.paired else (26, 34, 45):
                first = size(0, width * share // 100, height)
                second = size(1, width // 2 if board.paired else width - first.width, height)
                row, below = whole.cut_down(max(first.height, second.height))
                pair, right = row.cut_across(first.width + second.width)
                a, b = pair.cut_across(first.width + (pair.width - first.width - second.width) // 2, 0)
                (a, under_a), (b, under_b) = a.cut_down(first.height), b.cut_down(second.height)
                if min(a.width, b.width) >= _LEAST[0] or not (under_a.size or under_b.size):
                    yield plan((a, b), (first, second), [below, right, under_a, under_b], row.height)
                a, b = (each._replace(height=row.height) for each in (a, b))
                yield plan((a, b), (first, second), [below, right], row.height)
    for width in (whole.width - _LEAST[0], whole.width * 2 // 3, whole.width) if whole.height >= 10 else ():
        first = size(0, width, whole.height // 2 if board.paired else whole.height * 9 // 20)
        second = size(1, width, whole.height // 2 if board.paired else whole.height - first.height)
        column, right = whole.cut_across(max(first.width, second.width))
        pair, under = column.cut_down(first.height + second.height)
        halves = pair.cut_down(first.height + (pair.height - first.height - second.height) // 2, 0)
        yield plan(halves, (first, second), [right, under], whole.height)


def _beside_a_game(board: Dashboard, room: Room, wanted: int) -> _Plan:
    """A game gets the full height."""
    share = 13 if not board.why else 9 if room.width < 140 else 8
    width, height = framed_size(board.top[0], room.sized(room.width * share // 20, room.height))
    column, rest = Area(0, 0, room.width, room.height).cut_across(width, 0)
    game, under = column.cut_down(height if wanted > 1 else room.height)
    rest, why = rest.cut_down(rest.height - _why_height(board, rest.width, room), 0)
    needed = framed_size(board.top[1], room.sized(rest.width, max(rest.height // 2, min(rest.height, 8))))[1]
    if rest.width >= 2 * _COMFORTABLE[0] and wanted > 2:
        row, below = rest.cut_down(max(needed, min(rest.height // 4, 2 * needed)))
        values, right = row.cut_across(row.width // 2)
        return _Plan((game, values), [area for area in (below, right, under) if area.size], why, 0)
    values, below = rest.cut_down(needed if wanted else rest.height, 4)
    return _Plan((game, values), [area for area in (below, under) if area.size], why, 0)


def _slots(free: Sequence[Area], wanted: int) -> list[Area]:
    """The free areas, halved while they are roomy and more are wanted. The largest comes first."""
    slots = sorted(free, key=lambda area: -area.size)
    while len(slots) < wanted:
        for area in slots:
            wide, tall = area.width / _COMFORTABLE[0], area.height / _COMFORTABLE[1]
            if max(wide, tall) >= 2:
                slots.remove(area)
                slots += area.cut_across(area.width * 11 // 20) if wide >= tall else area.cut_down(-(-area.height // 2))
                break
        else:
            break
        slots.sort(key=lambda area: -area.size)
    return slots


def compose(panes: Sequence[Pane], room: Room, focus: int | None = None) -> list[Line]:
    """The cursor and any scrolling belong to the pane in `focus`, if there is one."""
    lines: list[Line] = [[] for _ in range(room.height)]
    others = room._replace(cursor=None, pan=room.pan if focus is None else (0, 0))
    for i, (figure, area) in sorted(enumerate(panes), key=lambda each: each[1].area.x):
        own = (room if i == focus else others).sized(area.width, area.height)
        for line, part in zip(lines[area.y :], boxed(figure, own, focused=i == focus and len(panes) > 1), strict=False):
            line += part
    return lines


@draw.register
def _dashboard(board: Dashboard, room: Room) -> list[Line]:
    return compose(arrange(board, room), room) if room.height >= 3 else []
