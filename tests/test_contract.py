"""What holds for every agent in the catalog."""

import subprocess
import sys

import numpy as np
import pytest

from rlterm import Session, catalog
from rlterm.core.figures import Dashboard
from rlterm.link import terminal
from rlterm.session import panels
from rlterm.views import Room, draw
from rlterm.views.canvas import length
from rlterm.views.layout import boxed
from tests.cases import CASES
from tests.support import assert_same, evaluate_shown

each_case = pytest.mark.parametrize("case", CASES, ids=str)


def test_every_algorithm_has_a_case():
    assert {case.algo for case in CASES} == set(catalog.ALGORITHMS)


@each_case
def test_the_central_law(case):
    at_once = case.start()
    at_once.train(steps=case.steps)
    goal, expected = at_once.steps, at_once.state()
    assert goal >= case.steps

    singly = case.start()
    while singly.steps < goal:
        singly.step()
    assert_same(singly.state(), expected)

    sliced, rng = case.start(), np.random.default_rng(0)
    for _ in range(3):
        sliced.train(steps=int(rng.integers(1, case.steps // 4)))
        for panel in panels.available(sliced):
            str(sliced.show(panel))
        sliced.evaluate(1)
    sliced.save("part.rlterm")
    sliced.train(steps=goal - sliced.steps)
    assert_same(sliced.state(), expected)

    carry_on = f"import rlterm; s = rlterm.Session.open('./part'); s.train({goal} - s.steps); s.save('./part')"
    subprocess.run([sys.executable, "-c", carry_on], check=True)
    assert_same(Session.open("part.rlterm").state(), expected)


@each_case
def test_going_back_and_forking_are_exact(case):
    session = case.start()
    session.train(steps=case.steps // 2)
    steps, earlier, fork = session.steps, session.state(), session.fork()
    session.train(steps=case.steps // 2)
    later = session.state()
    assert_same(fork.state(), earlier)

    assert session.timeline()[-1].record.step == session.steps
    assert_same(session.state(), later)

    distance = session.steps - steps
    session.back(distance)
    assert_same(session.state(), earlier)
    for run in (session, fork):
        run.train(steps=distance)
        assert_same(run.state(), later)


@each_case
def test_a_breakpoint_stops_on_its_step(case):
    session, plain = case.start(), case.start()
    session.break_when(f"step >= {case.steps // 3}")
    assert "step >=" in session.train().ending
    plain.train(steps=case.steps // 3)
    assert_same(session.state(), plain.state())


@each_case
def test_each_shown_equation_gives_the_stored_value(case):
    session = case.start()
    session.train(steps=case.steps)
    explanations = [record.explanation for record in session.step(case.steps // 4)]
    assert any(each.numbers for each in explanations)
    for each in explanations:
        if each.numbers:
            assert evaluate_shown(each.numbers) == pytest.approx(each.result, rel=2e-3, abs=2e-3), each


@each_case
def test_every_panel_fits_every_screen(case, monkeypatch):
    monkeypatch.setattr(terminal, "unicode", lambda: False)
    session = case.start()
    rooms = [Room(80, 18), Room(160, 40), Room(80, 18, 16), Room(80, 18, 0, unicode=False), Room(23, 7)]
    for steps in (0, case.steps):
        session.train(steps=steps)
        for name in (None, *panels.available(session)):
            figure = session.show(name).figure()
            for room in rooms:
                lines = draw(figure, room) if isinstance(figure, Dashboard) else boxed(figure, room)
                assert [length(line) for line in lines] == [room.width] * room.height, (name, room)
                text = "".join(text for line in lines for text, _ in line)
                assert room.unicode or terminal.legible(text).count("?") == text.count("?"), (name, text)


@each_case
def test_the_seed_decides_the_run(case):
    first, again = case.start(seed=1), case.start(seed=1)
    for session in (first, again):
        session.train(steps=case.steps // 4)
    assert_same(first.state(), again.state())
    assert first.evaluate(1).returns == again.evaluate(1).returns


@each_case
def test_the_other_commands_work_for_every_agent(case):
    session = case.start()
    session.train(steps=case.steps // 4)
    assert session.move() and session.episode()
    assert "disagree" in str(session.compare(session.fork()))
    assert any("reward" in finding.problem for finding in session.doctor()) == (case.env == "baird")  # it diverges
    assert session.export("curves.csv").read_text().startswith("step,")
