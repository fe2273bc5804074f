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
from tests.support import assert_same, assert_shown_equation_holds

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
    session, read = case.start(), 0
    session.train(steps=case.steps)
    for _ in range(case.steps // 4 // session.agent.layout.stride + 1):
        before = learned(session)
        (record,) = session.step()
        assert_shown_equation_holds(record)
        told, after = record.explanation, learned(session)
        assert told.numbers or not len(record.changes) or session.net is not None
        if told.numbers and after and session.net is None and record.updates == 1:
            # The result is now in the table or among the weights, in a place that the step changed, if any.
            moved = {name: after[name][after[name] != before[name]] for name in after}
            assert any(told.result in (moved[name] if moved[name].size else after[name]) for name in after), told
        read += bool(told.numbers)
    assert read


@pytest.mark.parametrize(
    "case", [case for case in CASES if ".tabular." in f".{catalog.ALGORITHMS[case.algo].source}"], ids=str
)
def test_the_tape_lists_every_change_to_a_table(case):
    """Doing the recorded updates again, by hand, gives the table that the agent stored."""
    session = case.start()
    session.train(steps=case.steps)
    for table in session.agent.parts().parameters().values():  # so that every update has something to move
        table += np.random.default_rng(0).random(table.shape)
    tables, changed = list(learned(session).values()), 0
    for record in session.step(case.steps // 2):
        assert record.updates == len(record.changes)
        for update in record.changes:
            table = tables[int(update.table)]
            place = (int(update.updated_state), int(update.updated_action))[: table.ndim]
            share = 1 if case.algo == "off-policy-mc" else update.factor  # there, α or the target holds the weight
            assert table[place] == update.before
            table[place] += update.alpha * update.td_error * share
            assert table[place] == pytest.approx(update.after, rel=1e-12, abs=1e-12)
            table[place], changed = update.after, changed + (update.after != update.before)
    assert changed and all(np.array_equal(*pair) for pair in zip(tables, learned(session).values(), strict=True))


def learned(session):
    return {name: np.array(array) for name, array in session.agent.parts().parameters().items()}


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
    first, again, other = runs = case.start(seed=1), case.start(seed=1), case.start(seed=2)
    for session in runs:
        session.train(steps=case.steps // 2)
    assert_same(first.state(), again.state())
    assert first.evaluate(1).returns == again.evaluate(1).returns
    is_by_chance = first.unit not in ("backup", "sweep")
    assert np.array_equal(first.state()["tape.steps"], other.state()["tape.steps"]) != is_by_chance


@pytest.mark.parametrize("case", [case for case in CASES if case.env not in ("pong", "montezuma")], ids=str)
def test_any_commands_can_be_undone(case):
    """After a random sequence of commands, going back gives each earlier state, and so does a save."""
    session, seen, rng = case.start(), {}, np.random.default_rng(len(str(case)))
    acts, stride = session.agent.parts().acts and case.env != "max-bias", session.agent.layout.stride
    for command in rng.choice(["step", "train", "episode", "act", "edit", "tune", "back", "fork"], 24):
        count = int(rng.integers(1, case.steps // 8))
        seen = {steps: state for steps, state in seen.items() if session.steps - steps <= 1000}  # as far as is promised
        if command == "edit":
            for array in list(session.agent.parts().parameters().values())[:1]:
                array.flat[count % array.size] += 0.25
        elif command == "tune":
            session.tune(budget=1000 * count)
        elif command == "fork":
            session = session.fork()
        elif command == "back" and seen:
            goal = list(seen)[count % len(seen)]
            session.back(session.steps - goal)
            assert_same(session.state(), seen[goal])
            seen = {steps: state for steps, state in seen.items() if steps < goal}
        else:
            start, state = session.steps, session.state()
            if command == "act" and acts:
                session.act([0.0] * size if (size := session.task.actions.size) else count % 2)
            else:
                session.episode() if command == "episode" else session.train(steps=count * stride)
            seen |= {start: state} if session.steps > start else {}
    assert_same(Session.open(session.save("last")).state(), session.state())


@each_case
def test_the_other_commands_work_for_every_agent(case):
    session = case.start()
    session.train(steps=case.steps // 4)
    assert session.move() and session.episode()
    assert "disagree" in str(session.compare(session.fork()))
    assert any("reward" in finding.problem for finding in session.doctor()) == (case.env == "baird")  # it diverges
    assert session.export("curves.csv").read_text().startswith("step,")
