import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rlterm import Session
from rlterm.core.figures import Chart, Note, Series, Sheet, Sparklines
from rlterm.core.words import compact
from rlterm.views import Room, draw
from rlterm.views.canvas import length
from rlterm.views.layout import boxed


def text(lines):
    return ["".join(piece for piece, _ in line) for line in lines]


def test_a_sparkline_shows_means_not_peaks():
    rare = Series("success", np.arange(1, 1001), (np.arange(1000) % 10 == 0) * 1.0, np.ones(1000), best=1.0)
    heading, *rows = text(draw(Sparklines([rare]), Room(40, 2)))
    assert heading.split() == ["success", "0.098", "0", "to", "best", "1.00"] and set(rows[0]) <= set("▁▂")


def test_a_charts_labels_span_its_curve_however_short_it_is_or_wide_its_interval():
    rising = Series("success", np.arange(1, 33), np.linspace(0, 1, 32), np.ones(32), spread=np.full(32, 9.0))
    for height in range(5, 12):
        labels = [float(row[:6]) for row in text(draw(Chart([rising]), Room(40, height))) if "┤" in row]
        assert (labels[0], labels[-1]) == (1.2, 0)


def test_arrows_ties_and_visits():
    session = Session("frozenlake", "q-learning", env_args={"is_slippery": False})
    session.act("down")
    session.q[:3] = [[0, 0, 0.5, 0], [0.25, 0, 0.25, 0], [0.1, 0.1, 0.1, 0]]
    first, visits, *_ = text(draw(session.show("values").figure(), Room(30, 9, colors=0)))
    assert first.split() == ["[→.500]", "↔.250", "+.100", "·", "0"] and visits.split() == ["n=1"]


def test_a_large_map_keeps_the_agent_and_the_goal_in_sight_and_scrolls():
    session = Session("frozenlake", "q-learning", env_args={"size": 300})
    whole = "".join(text(draw(session.show("world").figure(), Room(20, 10))))
    assert "@" in whole and "G" in whole
    assert "from 20,0" in text(draw(session.show("values").figure(), Room(40, 10, pan=(24, 0))))[-1]


@given(st.text(max_size=60), st.integers(6, 50), st.integers(3, 9))
def test_any_text_fills_its_box_exactly_and_cannot_drive_the_terminal(words, width, height):
    for figure in (Note([words], title=words), Sheet([words, "b"], [[words, 1.5]])):
        lines = boxed(figure, Room(width, height))
        assert [length(line) for line in lines] == [width] * height
        assert not set("".join(text(lines))) & set("\x1b\x9b\n\r\x07")


@given(st.floats(), st.integers(3, 8))
def test_compact_numbers_fit(value, width):
    assert 0 < len(compact(value, width)) <= width
