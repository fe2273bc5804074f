from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlterm import Session
from rlterm.core.figures import Bars, Board, Chart, Dashboard, Note, Picture, Series, Sheet, Sketch, Sparklines
from rlterm.core.words import compact
from rlterm.views import Room, draw
from rlterm.views.axes import y_axis
from rlterm.views.canvas import length
from rlterm.views.layout import boxed
from rlterm.views.panes import arrange
from rlterm.views.pixels import shrink


def text(lines):
    return ["".join(piece for piece, _ in line) for line in lines]


def test_a_sparkline_shows_means_not_peaks():
    rare = Series("success", np.arange(1, 1001), (np.arange(1000) % 10 == 0) * 1.0, np.ones(1000), best=1.0)
    heading, *rows = text(draw(Sparklines([rare]), Room(40, 2)))
    assert heading.split() == ["success", "0.098", "0", "to", "best", "1"] and set(rows[0]) <= set("▁▂")


def curve(values, name="return", **more):
    return Series(name, np.arange(1, len(values) + 1), np.array(values, float), np.ones(len(values)), **more)


def ticks(chart, height=16):
    return [float(row.split()[0].replace("k", "e3")) for row in text(draw(chart, Room(70, height))) if "┤" in row]


def test_a_charts_ticks_are_round_and_span_its_curve_however_short_it_is_or_wide_its_interval():
    rising = curve(np.linspace(0.0141, 0.9791, 64), spread=np.full(64, 9.0))
    for height in range(6, 24):
        labels = ticks(Chart([rising]), height)
        assert 1 <= labels[0] <= 2 and labels[-1] == 0
        assert all(round(20 * label, 9).is_integer() for label in labels)


@given(st.floats(-1e6, 1e6), st.floats(1e-2, 1e6), st.integers(3, 60))
def test_ticks_are_evenly_spaced_and_on_the_rows_of_their_values(low, span, height):
    axis = y_axis(low, low + span, height, log=False)
    (bottom, top), labels = axis.bounds, axis.labels(log=False)
    assert bottom <= low + 1e-6 and low + span <= top + 1e-6 and 0.45 * height <= len(labels) <= height
    rows = [row for row, label in enumerate(labels) if label]
    assert len(rows) >= 2 and len(set(np.diff(rows))) == 1
    values = top - (4 * np.array(rows) + 2) * (top - bottom) / (4 * len(labels) - 1)
    assert values / axis.step == pytest.approx((values / axis.step).round(), abs=1e-4)


def test_a_number_in_a_table_is_never_cut_short():
    sheet = Sheet(["state", "Q", "visits", "bonus"], [["a", 0.125, 12_345, "270"]], focus=0)
    for width in range(19, 40):
        header, row = text(boxed(sheet, Room(width + 4, 4)))[1:3]
        shown = row.strip("│ ▸").split()
        assert shown == ["a", "0.125", "12,345", "270"][: len(shown)] and ("…" in header) == (len(shown) < 4)


def test_an_early_outlier_is_marked_and_does_not_flatten_the_rest():
    cliff = Chart([curve([-1913, *[-50] * 63]), curve([-1200, *[-25] * 63])])
    assert min(ticks(cliff)) == -100 and "↓ to -1.91k" in "".join(text(draw(cliff, Room(70, 16))))
    short = Chart([curve([-1913, *[-50] * 63]), curve([-1200, *[-25] * 7])])  # as of a run that was stopped early
    assert min(ticks(short)) == -100
    assert ticks(replace(cliff, y_range=(-60, 0)))[-1] == -60
    assert min(ticks(Chart([curve(np.minimum(np.linspace(0, 4, 64), 0.74))]))) == 0  # a climb is no outlier


def test_smoothing_averages_a_curve():
    wavy = Chart([curve(np.arange(64) % 2 * 10 + 10)])
    assert max(ticks(wavy)) == 20 and max(ticks(replace(wavy, smoothing=0.25))) < 17


def test_no_sparkline_goes_missing_unmarked():
    for height in range(2, 6):
        assert "more" in "".join(text(draw(Sparklines([curve([1, 2, 3])] * 3), Room(30, height))))


def test_a_constant_is_a_line():
    assert text(draw(Sparklines([curve([0.1] * 9)]), Room(30, 8)))[1:] == ["─" * 30]


def test_bars_are_in_proportion_and_none_goes_missing_unmarked():
    short, long = (line.count("▇") for line in text(draw(Bars("ab", [54, 72]), Room(50, 2))))
    assert short / long == pytest.approx(54 / 72, abs=0.03)
    below, above = text(draw(Bars("ab", [-1, 1]), Room(50, 2)))
    assert below.rindex("▇") + 1 == above.index("▇") and below.count("▇") == above.count("▇")
    assert text(draw(Bars("abcde", range(5)), Room(50, 3)))[-1] == "… 3 more"


def test_a_line_from_the_centre_has_no_gaps():
    rod = text(draw(Sketch((-1, 1, -1, 1), [([(0, 0), (0, 1)], "")]), Room(16, 8)))
    assert {row.strip() for row in rod[:4]} <= {"⡇", "⢸"}


def test_a_ball_is_narrower_than_a_paddle_wherever_they_are():
    for x in range(40, 52):
        screen = np.full((210, 160, 3), 80, np.uint8)
        screen[100:104, x : x + 2], screen[150:166, x : x + 4] = 255, (0, 255, 0)
        sizes = shrink(screen, 36, 72)[1]
        assert (sizes[:22] > 0).any(axis=0).sum() == 1 and (sizes[22:] > 0).any(axis=0).sum() in (1, 2, 3)


def test_without_colour_a_gap_among_bricks_is_not_drawn_as_a_brick():
    screen = np.zeros((210, 160, 3), np.uint8)
    screen[60:90], screen[60:90, 40:80] = (200, 70, 70), 0
    assert text(draw(Picture(screen), Room(32, 21, colors=0)))[7] == "░" * 8 + " " * 8 + "░" * 16


def test_arrows_ties_and_visits():
    session = Session("frozenlake", "q-learning", env_args={"is_slippery": False})
    session.act("down")
    session.q[:3] = [[0, 0, 0.5, 0], [0.25, 0, 0.25, 0], [0.1, 0.1, 0.1, -np.inf]]
    session.agent.visits[:2, 0] = 2399, 7
    names, values, visits, *rest = (
        line.replace("│", " ") for line in text(draw(session.show("values").figure(), Room(32, 12, 0)))
    )
    assert names.startswith("s 0") and rest[0].startswith("s′ 4")
    assert values.split() == ["→.500", "↔.250", "·.100", "0"] and visits.split() == ["n=2.4k", "n=7"]


def test_a_large_map_keeps_the_agent_and_the_goal_in_sight_and_scrolls():
    session = Session("frozenlake", "q-learning", env_args={"size": 300})
    whole = "".join(text(draw(session.show("world").figure(), Room(20, 10))))
    assert "@" in whole and "G" in whole
    assert "rows 20-28" in text(draw(session.show("values").figure(), Room(40, 10, pan=(24, 0))))[-1]


@given(st.integers(20, 220), st.integers(3, 60), st.integers(0, 5), st.permutations(range(4)), st.booleans())
def test_panes_cover_any_screen_exactly(width, height, more, order, has_why):
    kinds = [Bars("a", [1]), Board(np.full((3, 9), ".")), Picture(np.zeros((9, 9, 3), np.uint8)), Note(["x"])]
    board = Dashboard([kinds[i] for i in order[:2]], kinds[3] if has_why else None, [lambda: kinds[order[2]]] * more)
    covered = np.zeros((height, width))
    for _, area in arrange(board, Room(width, height)):
        covered[area.y : area.y + area.height, area.x : area.x + area.width] += 1
    assert (covered == 1).all()
    assert [length(line) for line in draw(board, Room(width, height))] == [width] * height


@given(st.text(max_size=60), st.integers(6, 50), st.integers(3, 9))
def test_any_text_fills_its_box_exactly_and_cannot_drive_the_terminal(words, width, height):
    for figure in (Note([words], title=words), Sheet([words, "b"], [[words, 1.5]])):
        lines = boxed(figure, Room(width, height))
        assert [length(line) for line in lines] == [width] * height
        assert not set("".join(text(lines))) & set("\x1b\x9b\n\r\x07")


@given(st.floats(), st.integers(3, 8))
def test_compact_numbers_fit(value, width):
    assert 0 < len(compact(value, width)) <= width
