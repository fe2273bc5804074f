"""What a viewer sees and can point at, with no terminal in between."""

import re
from pathlib import Path

import numpy as np
import pytest

from rlterm import Error, Session, catalog
from rlterm.app.menu import matching
from rlterm.cli import choices
from rlterm.commands import keymap, scenes, screen
from rlterm.commands.glossary import TERMS
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.tour import follow_tour
from rlterm.commands.viewer import Viewer
from rlterm.commands.workspace import Workspace
from rlterm.core.figures import CHANGED, DIFFERS, PLANNED
from rlterm.envs.registry import SHORT_NAMES
from rlterm.link.keys import line_for
from rlterm.session.setup import prepare
from rlterm.store import places
from rlterm.views import Room, draw
from rlterm.views.canvas import TONES, length

FIRM_LAKE = "new frozenlake q-learning env.is_slippery=false"
TO_THE_GOAL = "; ".join(f"act {way}" for way in ("down", "down", "right", "right", "down", "right"))


class App:
    def __init__(self):
        self.viewer, self.interpreter, self.room, self.said = (
            Viewer(Workspace(), "app"),
            Interpreter(),
            Room(80, 19),
            [],
        )
        self.viewer.say = self.said.append

    def run(self, lines):
        for line in lines.split("; "):
            self.interpreter.run(self.viewer, line)
            follow_tour(self.viewer, line)
            assert self.lines
        return self

    def press(self, *keys):
        for key in keys:
            self.run(line_for(keymap.keys(self.viewer), key))
        return self

    def click(self, text, nth=0):
        y, x = [(y, found.start()) for y, row in enumerate(self.text.split("\n")) for found in re.finditer(text, row)][
            nth
        ]
        return self.run(f"cursor {x} {y}")

    @property
    def lines(self):
        lines = screen.frame(self.viewer, self.room, False)["body"]
        assert not any(style == TONES["bad"] and "Error" in text for line in lines for text, style in line), lines
        return lines

    @property
    def text(self):
        return "\n".join("".join(text for text, _ in line) for line in self.lines)

    @property
    def figures(self):
        return [figure for figure, _ in scenes.panes(self.viewer)[0]]


@pytest.fixture
def app():
    app = App()
    yield app
    app.viewer.workspace.close()


def test_the_world_shows_the_step_that_the_equation_explains_in_the_same_colours(app):
    world, values, *_ = app.run(f"{FIRM_LAKE}; {TO_THE_GOAL}").figures
    assert (world.move.origin, world.agent, world.move.trail) == (
        (3, 2),
        (3, 3),
        [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2)],
    )
    assert (values.marked, values.reached, values.signs) == ((3, 2), (3, 3), {(3, 2): CHANGED})
    for name, chip, tone in (("14", "s 14", "state"), ("15", "s′ 15", "next")):
        styles = {text: style for line in app.lines for text, style in line}
        assert styles[name] == TONES[tone] and styles[chip].endswith(TONES[tone].split()[-1])


def test_the_screen_stays_with_the_episode_that_has_just_ended(app):
    step = app.run("new taxi q-learning; episode").viewer.session.why()
    world, values, *_ = app.figures
    assert values.names(values.marked) == str(step.state)
    assert world.about(world.agent).title.startswith(f"state {step.next_state}:")


def test_a_search_shows_its_tree_even_chances_alike_and_no_value_for_an_untried_action(app):
    session = app.run("new tiger pomcp; step").viewer.session
    _, belief, tree, _ = app.figures
    chances = {style for line in draw(belief, Room(20, 4)) for text, style in line if re.search(r"\.\d\d", text)}
    assert tree.title.startswith("tree") and len(chances) == 1
    assert len(session.show("values").figure().values) == 1
    assert all(word in app.run("step 3000").text for word in ("if growl right", "bonus"))


def test_a_search_with_a_network_shows_its_tree_too(app):
    app.run("new tiger neural-pomcp; step")
    assert app.figures[2].title.startswith("tree")


def test_a_slip_is_shown_when_there_was_one_and_only_then(app):
    app.run("new frozenlake q-learning")
    slips = 0
    for _ in range(30):
        step = app.viewer.session.step()[0]
        went = {-1: "←", 4: "↓", 1: "→", -4: "↑", 0: ""}[step.next_state - step.state]
        assert app.figures[0].move.slip == (went if went != "←↓→↑"[step.action] else "")
        slips += "slipped" in app.text
    assert slips


def test_planned_updates_are_marked_apart_from_the_real_one(app):
    session = app.run("new maze dyna-q planning=30").viewer.session
    session.train(300)
    session.q[:] = np.random.default_rng(0).random(session.q.shape)
    before, step = session.q.copy(), session.step()[0]
    changed = {divmod(int(state), 9) for state in np.flatnonzero((session.q != before).any(axis=1))}
    signs = app.figures[1].signs
    assert signs.keys() == changed and len(changed) > 1
    assert all(sign == PLANNED for cell, sign in signs.items() if cell != divmod(step.state, 9))


def test_the_cursor_tells_of_a_state_by_keys_and_by_a_click(app):
    app.run(f"{FIRM_LAKE} gamma=0.9; {TO_THE_GOAL}").press("left")
    assert all(fact in app.text for fact in ("state 14", "V 0.5", "true value 1", "visits 1", "6: Q(14,→) 0 → 0.5"))
    assert "true value 0.9 " in app.press("left").text and "state 13" in app.text
    assert "state 6" in app.click("6▇", 0).text and "state 9" in app.click("9▇", 1).text
    assert "why" in app.press("escape").text


def test_a_point_of_a_curve_is_the_mean_of_its_episodes(app):
    session = app.run("new frozenlake q-learning").viewer.session
    session.train(51_200)
    app.run("show chart length").press("left", "left")
    assert "steps 49,153 to 50,176" in app.text
    ends = session.lengths.cumsum()
    shown = float(re.search(r"│ length ([\d.]+)", app.text.partition("49,153")[2])[1])
    assert shown == pytest.approx(session.lengths[(ends > 49_152) & (ends <= 50_176)].mean(), rel=0.02)


def test_a_panel_is_maximised_stays_so_while_stepping_and_scrolls(app):
    assert "world" not in app.run(FIRM_LAKE).click(r"Q\(s,a\)").press("s").text and "s 0" in app.text
    assert "world" in app.press("x").text
    app.room = Room(80, 8)
    top = app.run("show settings").text
    assert "seed" not in top and "seed" in app.run("; ".join(["scroll down 5 5"] * 20)).text
    assert "more ↓" in app.run("scroll up 5 5").text  # the turns past its end did not count


@pytest.mark.parametrize(
    "run", ["windy sarsa", "blackjack monte-carlo", "bandit ucb", "gambler value-iteration", "taxi sarsa"]
)
def test_every_spot_of_every_pane_can_be_pointed_at_in_any_room(app, run):
    app.run(f"new {run}; step 30")
    for room in (Room(80, 19), Room(200, 48, 0), Room(120, 29, 16, False), Room(41, 7), Room(20, 4)):
        app.room = room
        app.run("show")
        for x, y in np.random.default_rng(0).integers(0, room[:2], (3, 2)):
            app.run(f"cursor {x} {y}").press("down", "right", "n")
            assert [length(line) for line in app.lines] == [room.width] * room.height


def test_an_edited_map_keeps_the_values_and_they_flow_again(app):
    old = app.run("new maze value-iteration name=m; train; wait").viewer.session
    v = old.v.copy()
    app.run("edit goal 45").click("35 ?▇", 0).press("#")
    new = app.viewer.session
    assert new.task.map.tiles[3, 8] == "#" and new.task.map.tiles[5, 0] == "G" and new.v[18] == v[18]
    assert app.run("flow 500; wait").viewer.session.v[18] == pytest.approx(0.95**2)
    assert sorted(places.saved()) == ["m", "m-edited-1"] and np.array_equal(Session.open("m").v, v)
    with pytest.raises(Error, match="no S"):
        app.run("edit wall 18")
    assert app.viewer.session is new


def test_a_map_that_is_only_edited_is_kept(app):
    app.run("new maze q-learning name=m; edit wall 4; edit wall 22; new frozenlake sarsa name=next")
    assert sorted(places.saved()) == ["m", "m-edited-1", "next"]
    assert Session.open("m-edited-1").task.map.tiles.flat[[4, 22]].tolist() == ["#", "#"]


def test_truth_is_shown_along_a_line_and_no_value_looks_like_a_wall():
    assert "true vπ" in str(Session("random-walk", "td-prediction").show("truth"))
    windy = Session("windy", "value-iteration")
    windy.train()
    for width in (64, 70, 84, 120):
        drawn = "".join(text for line in draw(windy.show("truth").figure(), Room(width, 12)) for text, _ in line)
        assert "#" not in drawn and ("-15" in drawn or width < 84)


def test_compare_is_a_screen_with_both_policies(app):
    app.run(f"{FIRM_LAKE} name=a; q[0] = 0, 1, 0, 0; fork b; q[0] = 0, 0, 1, 0; compare a")
    first, second, *_ = app.figures
    assert (first.title, second.title) == ("b", "a") and first.signs == second.signs == {(0, 0): DIFFERS}
    assert "→1.00" in app.text and "↓1.00" in app.text and "disagree in 1 of 11" in app.text


def test_help_explains_the_screen_on_show_and_any_word(app):
    assert "discount" in str(app.run("help gamma").said[-1]) and "root mean" in str(app.run("help distance").said[-1])
    told = str(app.run(f"{FIRM_LAKE}; step").press("?").said[-1])
    assert all(word in told for word in ("the step size", "the discount", "a hole", "chance of exploring"))
    assert "a hole" not in str(app.run("new bandit ucb; step").press("?").said[-1])
    assert str(app.run("help").said[-1]).split()[:2] == ["sessions", "new"]


def test_the_glossary_in_the_docs_has_every_term():
    page = (Path(__file__).parents[1] / "docs/glossary.md").read_text().replace("\\|", "|")
    assert all(f"| {term} | {meaning} |" in page for term, meaning in TERMS.items())


def test_the_tour_never_describes_a_screen_that_is_not_there(app):
    assert "All are 0" in app.run("tour").press("enter").text
    assert "It is training" in app.run("train 20k").text
    assert "no longer the run" in app.press("enter").text and "zeros" not in app.press("s").text
    assert "All are 0" in app.press("enter").text
    assert "goes on at the main screen" in app.press("c").text
    assert "all zeros" in app.press("enter", "enter").text


def test_the_picker_offers_exactly_the_runs_that_can_start():
    offered = {(env, algo) for env, _, algo in choices.runs()}
    assert {env for kind in choices.ENVS.values() for env in kind} == {*SHORT_NAMES}
    assert {("breakout", "dqn"), ("ms-pacman", "go-explore")} <= offered
    for env in (next(iter(kind)) for kind in choices.ENVS.values()):
        for algo in catalog.ALGORITHMS:
            try:
                fits = bool(prepare(env, algo, {}, {}))
            except Error:
                fits = False
            assert fits == ((env, algo) in offered) or algo == "neural-pomcp", (env, algo)
    for typed, line in (
        ("cliff sarsa", "cliffwalking sarsa"),
        ("Q_learn taxi", "taxi q-learning"),
        ("mcar dqn", "mountaincar dqn"),
    ):
        assert matching(choices.choices(True), typed)[0].line == f"new {line}"


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("new cliff sarsa", "cliffwalking"),
        ("new sarsa taxi", "new taxi sarsa"),
        ("new maze sarsa-lambda lambda=0.9", "mean trace"),
        ("tune γ=0.9", "mean gamma"),
        ("break delta > 1", "mean td_error"),
        ("undo", "mean back"),
    ],
)
def test_the_books_words_lead_to_rlterms(app, line, hint):
    with pytest.raises(Error, match=hint):
        app.run("new frozenlake q-learning").run(line)


def test_a_breakpoint_may_quote_an_action(app):
    assert app.run('new frozenlake q-learning; break action == "up"; train; wait').viewer.session.why().action == 3
