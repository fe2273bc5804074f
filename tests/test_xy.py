import numpy as np
import pytest

from rlterm.core.figures import Plot, Series
from rlterm.views import Room, draw


def curve(name, x, y):
    return Series(name, np.array(x, float), np.array(y, float), np.ones(len(x)))


def text(plot, width=48, height=14):
    return ["".join(part for part, _ in line) for line in draw(plot, Room(width, height, unicode=False))]


def test_log_axes_make_a_power_law_straight_and_are_marked_in_powers_of_ten():
    x = np.logspace(0, 3, 4)
    lines = text(Plot([curve("", x, 1 / x)], log_x=True, log_y=True, unit="episodes"))
    assert lines[-1].split() == ["1", "10", "100", "1k"] and "episodes" in lines[-2]
    assert [line.split()[0] for line in lines if "┤" in line] == ["1", "0.1", "0.01", "0.001"]
    lefts = [line.index("*") for line in lines if "*" in line]
    assert len(lefts) >= 10 and np.ptp(np.diff(lefts[1:-1])) <= 1


def test_what_leaves_the_range_is_not_drawn_along_its_edge():
    lines = text(Plot([curve("", [0, 0.5, 1], [0, 2, np.inf])], y_range=(0, 1)))
    left = lines[-2].index("└") + 1
    assert max(line.rfind("*") for line in lines) == pytest.approx(left + (48 - left) / 4, abs=1)


def test_a_lone_peak_keeps_its_height():
    lines = text(Plot([curve("", range(99), 60 * (np.arange(99) == 49))]), width=24)
    highest = next(line for line in lines if "┤" in line)
    assert float(highest.split()[0]) >= 50 and "*" in highest


@pytest.mark.parametrize("size", [(1, 1), (12, 5), (80, 20)])
@pytest.mark.parametrize("y", [[], [3], [np.nan, np.nan], [0, 0], [-1e300, 1e300]])
def test_any_numbers_can_be_drawn_in_any_room(y, size):
    assert text(Plot([curve(name, range(len(y)), y) for name in "ab"]), *size)
