"""Figures for print."""

import sys
from pathlib import Path

import matplotlib.figure
import numpy as np
import pytest
from PIL import Image

from rlterm import Error
from rlterm.core.figures import Bars, Board, Chart, Field, HeatMap, Note, Picture, Plot, Series, Sheet, Stack
from rlterm.views import paper

X = np.arange(1, 51)
CHART = Chart(
    [
        Series("_cost=$5 or $\\x", X, np.sqrt(X), np.ones(50), spread=np.full(50, 0.5), best=8),
        Series("long", np.arange(10**5) / 2000, np.tile([0.0, 4.0], 50_000), np.tile([3, 1], 50_000)),
    ],
    [(20, "alpha=0.1")],
    "episodes",
    levels={"human": 6},
    title="Return",
)
FIELD = Field(np.array([[[1, 1, 0, 0], [0, 0, 0.25, 0], [0, 0, 0, 0]]]), "←↓→↑", np.array([["", "", "G"]]), title="Q")
OTHERS = [
    HeatMap(np.array([[0, 1], [np.nan, 3]]), np.array([["a", "b"], ["", "d"]]), "x against y"),
    Bars(["left", "right"], [54, -72], 0, truth=np.array([50, -70])),
    Board(np.array([["S", "F"], ["H", "G"]]), (0, 1)),
    Picture(np.zeros((21, 16, 3), np.uint8), aspect=4 / 3),
]
EVERYTHING = Stack(
    [
        Stack([CHART, FIELD], across=True),
        Stack(OTHERS[:2], across=True),
        Stack(OTHERS[2:], across=True),
        Sheet(["#", "settings", "mean"], [[1, ("algo=sarsa alpha=0.5", "cool"), 0.12345]]),
        Note(["A note.", [("Another", "dim"), " one."]]),
    ],
    title="All",
)


def test_every_kind_of_figure_is_drawn_with_its_numbers(monkeypatch):
    pages, save = [], matplotlib.figure.Figure.savefig
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *a, **k: (pages.append(a[0]), save(*a, **k)))
    paper.write(EVERYTHING, Path("all.pdf"))
    chart, field = pages[0].axes[:2]
    marked = [(list(line.get_xdata()), list(line.get_ydata())) for axes in pages[0].axes for line in axes.lines]
    assert ([50, -70], [0, 1]) in marked and ([0, 1], [6, 6]) in marked  # the bars' truth, and the human score
    assert np.array_equal(chart.lines[0].get_ydata(), np.sqrt(X)) and np.all(chart.lines[1].get_ydata() == 1)
    assert chart.get_legend().get_texts()[0].get_text() == "_cost=$5 or $\\x" and chart.get_xlabel() == "episodes"
    assert [text.get_text() for text in field.texts] == ["1.00\n←↓", ".250\n→", "G"]
    data = Path("all.pdf").read_bytes()
    assert data.startswith(b"%PDF") and b"/Type3" not in data


def test_axes_follow_the_plot(monkeypatch):
    pages = []
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda page, *_, **__: pages.append(page))
    x = np.arange(1.0, 10**5)
    plot = Plot([Series("a", x, 1 / x, np.ones(len(x)))], y_label="error", y_range=(0.01, 2), log_x=True, log_y=True)
    paper.write(plot, Path("plot.pdf"))
    [axes] = pages[0].axes
    assert (axes.get_xscale(), axes.get_ylim(), axes.get_ylabel()) == ("log", (0.01, 2), "error")
    assert axes.lines[0].get_ydata()[:3].tolist() == [1, 1 / 2, 1 / 3]
    assert "0.02" in [label.get_text() for label in axes.get_yticklabels()]


def test_a_png_has_the_resolution_for_print():
    paper.write(CHART, Path("chart.PNG"))
    assert Image.open("chart.PNG").size == (1650, 1020)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(Error, match=r"\[plots\]"):
        paper.write(CHART, Path("chart.png"))
