"""The book's figures: exact where the problem's definition decides them, and else within the noise of their runs."""

import math

import numpy as np
import pytest

from rlterm import Session
from rlterm.core.figures import Board, Field, Note, Plot, Stack
from rlterm.experiments import book
from rlterm.experiments.book import approximation, control, monte_carlo, random_walks
from rlterm.experiments.book.runs import Runs, new_agent
from rlterm.views import View


def parts(figures, kind):
    """The figures of one kind, once each has been drawn."""
    figures = list(figures)
    assert all(str(View(figure)) for figure in figures) and isinstance(figures[-1], Note)
    flat = [part for figure in figures for part in (figure.parts if isinstance(figure, Stack) else [figure])]
    return [figure for figure in flat if isinstance(figure, kind)]


def curves(figures):
    return [[series.values for series in plot.series] for plot in parts(figures, Plot)]


def arrows(board):
    return [" ".join(board.legend[tile][0] for tile in row) for row in board.tiles]


@pytest.mark.parametrize(
    ("env", "algo", "settings"),
    [
        ("maze", "dyna-q", {"bonus": 0.001}),
        ("random-walk", "semi-gradient-td", {"features": "one-hot", "policy": "random", "trace": 0.9, "alpha": 0.1}),
        ("random-walk", "td-prediction", {"n_step": 3}),
        ("short-corridor", "reinforce", {}),
    ],
)
def test_a_wound_back_run_is_the_run_of_a_new_session(env, algo, settings):
    agent = new_agent(env, algo, 0, **settings)
    runs = Runs(agent)
    for _ in runs.repeat(3):
        session = Session(env, algo, **settings)
        session.agent.rng.word[:], session.agent.world.rng.word[:] = agent.rng.word, agent.world.rng.word
        session.train(episodes=6)
        runs.until(2)
        runs.until(6)
        assert np.array_equal(agent.recording.episodes()[1], session.lengths)
        for name, learned in session.agent.parts().parameters().items():
            assert np.array_equal(agent.parts().parameters()[name], learned)


def test_figure_2_2():
    figures = list(book.reproduce("figure-2.2"))
    assert parts(figures, Plot)[0].series[0].best == pytest.approx(1.5388, abs=0.04)
    assert [optimal[-1] for optimal in curves(figures)[1]] == pytest.approx([80, 60, 37], abs=3.5)


def test_figures_3_2_and_3_5():
    (random,), optimal = parts(book.reproduce("figure-3.2"), Field), list(book.reproduce("figure-3.5"))
    assert random.values[0] == pytest.approx([3.31, 8.79, 4.43, 5.32, 1.49], abs=0.005)
    assert parts(optimal, Field)[0].values[0] == pytest.approx([21.98, 24.42, 21.98, 19.42, 17.48], abs=0.005)
    assert arrows(parts(optimal, Board)[0])[:2] == ["→ ←↓→↑ ← ←↓→↑ ←", "→↑ ↑ ←↑ ← ←"]


def test_figure_4_1():
    figures = list(book.reproduce("figure-4.1"))
    tables, policies = parts(figures, Field), parts(figures, Board)
    assert tables[2].values[0].tolist() == [0, -1.75, -2, -2]
    assert tables[-1].values[:2].ravel() == pytest.approx([0, -14, -20, -22, -14, -18, -20, -20])
    assert arrows(policies[2]) != arrows(policies[3]) == arrows(policies[-1])


def test_figure_4_2():
    figures = list(book.reproduce("figure-4.2"))
    policies, v = parts(figures, Field), figures[-2].values[::-1]
    assert len(policies) == 4 and policies[-1].values[[0, -1], [0, -1]].tolist() == [5, -4]
    assert v.diagonal()[::10] == pytest.approx([421.41, 574.95, 636.99], abs=0.005)


def test_figure_4_3():
    sweeps, (stakes,) = curves(book.reproduce("figure-4.3"))
    assert sweeps[-1][[0, 24, 49, 74, 98]] == pytest.approx([0.0020656, 0.16, 0.4, 0.64, 0.9643330], abs=1e-7)
    assert stakes[[24, 49, 50, 74]].tolist() == [25, 50, 1, 25]


def test_figure_5_2():
    soft, hard = parts(monte_carlo.exploring_starts(0, episodes=6_000_000), Field)[:2]
    sums = np.arange(21, 11, -1)[:, None]
    least_to_stick = [19, 18, 18, 18, 18, 18, 18, 18, 19, 19], [17, 13, 13, 12, 12, 12, 17, 17, 17, 17]
    for field, least in zip((soft, hard), least_to_stick, strict=True):
        wrong = (field.values.argmax(axis=2) == 0) != (sums >= least)
        assert wrong.sum() <= 4 and (np.ptp(field.values, axis=2)[wrong] < 0.025).all()  # only the near ties


def test_figure_5_3():
    ((ordinary, weighted),) = curves(book.reproduce("figure-5.3"))
    assert weighted[:8].max() < 1 < ordinary[:8].max()
    assert max(ordinary[-1], weighted[-1]) < 0.002


def test_blackjacks_soft_13_against_a_2():
    start = monte_carlo.SOFT_13_AGAINST_2
    agent = new_agent("blackjack", "off-policy-mc", 0, policy=monte_carlo.stick_on_20, epsilon=0, start=start)
    Runs(agent).until(2_000_000)
    assert agent.q[start, 1] == pytest.approx(-0.27726, abs=0.002)


def test_example_6_2():
    estimates, errors = curves(random_walks.td_and_monte_carlo(0, runs=40))
    assert estimates[3] == pytest.approx(np.arange(1, 6) / 6, abs=0.15) and (estimates[1] != 0.5).sum() == 1
    assert max(td[-1] for td in errors[:3]) < min(mc[-1] for mc in errors[3:])
    assert errors[0][-1] == pytest.approx(0.035, abs=0.01)


def test_example_6_5():
    ((episodes,),) = curves(book.reproduce("example-6.5"))
    assert episodes[-1] == pytest.approx(170, abs=25)


def test_example_6_6():
    figures = list(control.cliff(0, runs=100))
    assert [returns[-100:].mean() for returns in curves(figures)[0]] == pytest.approx([-25, -50], abs=3.5)
    assert parts(figures, Board)[1].caption == "13 steps"


def test_figure_6_5():
    ((single, double),) = curves(control.maximization_bias(0, runs=3000))
    assert single.max() == pytest.approx(94, abs=2) and 12 < single.argmax() < 30
    assert double.max() < 54 and 5 < double[-20:].mean() < single[-20:].mean()


def test_figure_7_2():
    plot = parts(random_walks.n_step_td(0, runs=40, lengths=(1, 4, 64)), Plot)[0]
    assert [each.values[0] for each in plot.series] == pytest.approx([math.sqrt(0.3)] * 3)  # all zeros, at α=0
    assert [each.values.min() for each in plot.series] == pytest.approx([0.35, 0.27, 0.41], abs=0.03)
    assert [each.steps[each.values.argmin()] for each in plot.series] == pytest.approx([0.8, 0.4, 0.05], abs=0.11)


def test_figure_8_2():
    (lengths,) = curves(book.reproduce("figure-8.2"))
    assert [2 + np.argmax(each < 25) for each in lengths] == pytest.approx([25, 5, 3], rel=0.25)
    assert all(14 <= each[-10:].mean() < 19 for each in lengths)


def test_figure_9_1():
    (true, estimate), (mu,) = curves(book.reproduce("figure-9.1"))
    groups = (true * mu).reshape(10, 100).sum(axis=1) / mu.reshape(10, 100).sum(axis=1)
    assert estimate == pytest.approx(groups.repeat(100), abs=0.05)
    assert mu[499] == pytest.approx(0.0137, abs=0.0002)


def test_figure_10_2():
    (lengths,) = curves(approximation.mountain_car(0, runs=8))
    slow, middling, fast = (each[20:100].mean() for each in lengths)
    assert slow > middling > fast and all(100 < each[-50:].mean() < 150 for each in lengths)


def test_figure_11_2():
    td, dp = ([weight[-1] for weight in plot] for plot in curves(book.reproduce("figure-11.2")))
    assert dp == pytest.approx([114.43] * 6 + [6.85, 335.00], abs=0.005)
    assert td[7] > 200


def test_figure_12_6():
    on_line, off_line = curves(random_walks.td_lambda(0, runs=30, lambdas=(0, 0.8)))
    for errors in (on_line, off_line):
        assert [each.min() for each in errors] == pytest.approx([0.35, 0.265], abs=0.03)
    assert on_line[1][-1] > 0.55 > off_line[1][-1]  # TD(λ) bears large step sizes less well


def test_figures_13_1_and_13_2():
    ((_, usual, slow),), ((baseline, without),) = (curves(book.reproduce(f"figure-13.{n}")) for n in (1, 2))
    assert slow[-100:].mean() < usual[-100:].mean() == pytest.approx(-11.656854, abs=1.5)
    assert baseline[-100:].mean() == pytest.approx(-11.656854, abs=0.6)
    assert baseline[100:200].mean() > -14 > without[100:200].mean()
