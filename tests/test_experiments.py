"""The papers' experiments."""

import re
from pathlib import Path

import pytest

from rlterm import Error, Session
from rlterm.cli.experiments import _names
from rlterm.experiments import reproduce
from rlterm.experiments.papers import EXPERIMENTS
from tests.support import rlterm


def test_reproduce_lists_and_runs():
    listed = rlterm("reproduce").stdout
    assert all(name in listed for name in ("lake-dp", "pong-dqn-survey", "figure-2.2"))
    shown = rlterm("reproduce", "lake8x8-dp").stdout
    assert "100.00% with no step limit" in shown and "86.30% within 200" in shown
    assert Session.open("lake8x8-dp-paper-1").settings.gamma == 1


def test_the_books_figures_are_named_as_people_write_them_and_exported():
    for given in ("2.2", "Fig.-2.2", "figure_2_2", "figure2.2"):
        assert _names(given) == ["figure-2.2"]
    assert _names("ex-6.5") == ["example-6.5"] and len(_names("book")) == 20
    with pytest.raises(Error, match=r"example-6\.5 or figure-6\.5"):
        _names("6.5")
    assert "8.79" in rlterm("reproduce", "Figure", "3.2", "--export", "grid.pdf").stdout
    assert Path("grid.pdf").read_bytes().startswith(b"%PDF")


def test_the_thesis_linear_agent_fails_as_published():
    shown = rlterm("reproduce", "cartpole-mc").stdout
    assert re.search(r"paper's settings +9\.\d+ over", shown) and re.search(r"defaults +500 over", shown)
    assert "Figure 4" in shown and "w[bias]" in shown


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_papers_settings_run_and_their_figures_draw(name):
    experiment = EXPERIMENTS[name]
    session = reproduce.as_published(experiment, 0)
    session.train(steps=100)
    assert session.steps == 100
    assert all(reproduce.figure(session, caption, words).title == caption for caption, words in experiment.figures)
    if "dqn" in name:
        assert (session.settings.window, session.settings.work, session.settings.log_rewards) == (1, 0, False)
    if name == "pong-dqn-thesis":
        assert sum(weights.numel() for weights in session.net.parameters()) == 123_478
