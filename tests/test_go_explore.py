"""Go-Explore: its archive's rules, its routes, and its workers."""

import copy

import gymnasium as gym
import numpy as np
import psutil
import pytest

from rlterm import Error, Session
from rlterm.agents.search.go_explore.archive import ENDED, Archive, Trajectory, Visit
from rlterm.agents.search.go_explore.explorer import Explorer, ExplorerSpec, shrink, unpack
from rlterm.core.arrays import part
from rlterm.core.random import generator
from rlterm.session.format1.atari import repair_archive
from tests.support import assert_same


def explored(actions, *visits):
    visits = [Visit(key, score, length, 0, score, b"") for key, score, length in visits]
    return Trajectory(
        np.array(actions, np.uint8), None, None, list({visit.key for visit in visits}), visits, None, False
    )


def found(session):
    return session.agent.phase.archive.cells["score"].max()


def test_a_cell_keeps_the_higher_score_and_then_the_shorter_route():
    archive = Archive(Visit(0, 0.0, 0, 0, 0, b""), 9)
    assert archive.update(explored([1, 2, 3, 4], (7, 0, 1), (8, 0, 3)), -1, 0) == (2, 0)
    assert archive.route(2) == [1, 2, 3]
    assert archive.update(explored([5, 5], (8, 0, 2), (7, 0, 3)), archive.cells["tip"][1], 1) == (0, 1)
    assert (archive.route(1), archive.route(2)) == ([1], [1, 5])
    assert archive.update(explored([6, 6, 6], (7, 100, 5)), archive.cells["tip"][2], 2) == (0, 1)
    assert archive.route(archive.best_cell()) == [1, 5, 6, 6, 6]
    assert archive.cells["seen"].tolist() == [0, 1, 2]  # a higher score makes a cell as good as unseen


def test_the_last_moves_before_a_lost_life_are_not_kept():
    session = Session("montezuma", "go-explore", workers=1)
    phase, how = session.agent.phase, ExplorerSpec(100, 0.9, True, 160, 128, 0)
    start, explorer = phase.archive.select(1, phase.rng), Explorer(phase.game)
    fatal = [each for seed in range(8) if (each := explorer.explore(start._replace(seed=seed), how, seed)).ended]
    assert len(fatal) > 2
    for trajectory in fatal:
        *kept, end = trajectory.visits
        assert end.key == ENDED and all(visit.length < end.length - 8 for visit in kept)


def test_a_region_is_chosen_by_its_rank_size_and_starts():
    archive = Archive(Visit(0, 0.0, 0, 0, 0, b""), 9)
    archive.update(explored([1] * 4, (1, 5000, 1), (2, 100, 2), (3, 100, 3), (4, 100, 4)), -1, 0)
    archive.cells["seen"][:], rng = (0, 0, 0, 1, 1), generator(0, "")
    archive.regions["starts"][:] = 0, 2, 0
    weights = np.array([1 / 9, 1 / 3, 3 / 3])
    expected = np.repeat(weights / weights.sum(), (1, 1, 3)) * (1, 1, 0.5, 0.25, 0.25)
    choices = [copy.deepcopy(archive).select(3.0, rng) for _ in range(2000)]
    assert all(each.region_chance * each.cell_chance == pytest.approx(expected[each.cell]) for each in choices)
    assert np.bincount([each.cell for each in choices]) / 2000 == pytest.approx(expected, abs=0.03)


def test_a_pixel_cell_is_the_screen_in_blocks_and_shades():
    screen = np.random.default_rng(0).integers(256, size=(210, 160), dtype=np.uint8) & np.arange(160, dtype=np.uint8)
    shrink(screen, 8, small := np.zeros((7, 10), np.uint8))
    assert np.array_equal(small, screen.reshape(7, 30, 10, 16).mean(axis=(1, 3)) // 32)


@pytest.mark.parametrize(("env", "cells"), [("montezuma", "ram"), ("ALE/Seaquest-v5", "pixels")])
def test_routes_lead_to_their_cells_in_gymnasium(env, cells):
    session = Session(env, "go-explore", cells=cells, workers=1)
    session.train(steps=80)
    archive, console = session.agent.phase.archive, session.task.emulation.console()
    assert found(session) > 0 or env == "montezuma"
    for cell in archive.best_cell(), archive.cells["length"].argmax():
        game = gym.make(session.task.spec.id, repeat_action_probability=0.0)
        game.reset()
        assert sum(game.step(action)[1] for action in archive.route(cell)) == archive.cells["score"][cell]
        console.load(unpack(archive.consoles[cell]))
        assert np.array_equal(game.unwrapped.ale.getRAM(), console.ale.getRAM())
    assert archive.cells["length"].max() > 30
    assert "no sticky actions" in session.task.facts()
    assert "not a learned policy" in str(session.show("archive"))
    assert ("game knowledge" in str(session.show("archive"))) == (cells == "ram")


@pytest.mark.parametrize("game", ["pong", "skiing", "assault"])
def test_every_episode_of_evaluate_gives_the_score_that_was_found(game):
    """Pong and Skiing lose points while the player stands still, and Assault starts differently after a plain reset."""
    session = Session(game, "go-explore", workers=1)
    session.train(steps=40)
    assert session.evaluate(3).returns == [found(session)] * 3


def test_an_old_archive_whose_scores_do_not_replay_is_taken_from_a_replay():
    session = Session("seaquest", "go-explore", workers=1)
    session.train(steps=50)
    archive = part("archive", session.state())
    assert not repair_archive(session.task, archive)
    wrong = archive | {"score": archive["score"] + 20, "consoles": 0 * archive["consoles"]}
    assert repair_archive(session.task, wrong)
    assert_same(wrong, archive)


def test_workers_that_die_while_it_is_paused_are_replaced():
    before = set(psutil.Process().children())
    alone, several = (Session("montezuma", "go-explore", workers=workers, moves=5) for workers in (1, 2))
    several.train(40)
    for worker in set(psutil.Process().children()) - before:
        worker.kill()
    several.save("orphan")
    several.train(40)
    several.close()
    alone.train(80)
    assert_same(several.agent.state(), alone.agent.state())


def test_the_number_of_workers_changes_nothing():
    before = set(psutil.Process().children())
    alone, several = (Session("montezuma", "go-explore", workers=workers, moves=30) for workers in (1, 3))
    alone.train(100)
    several.train(60)
    several.back(5)
    several.tune(workers=2)
    several.train(45)
    assert_same(several.agent.state(), alone.agent.state())
    helpers = set(psutil.Process().children()) - before
    several.close()
    assert sum(not helper.is_running() for helper in helpers) == 2


@pytest.mark.parametrize(
    ("env", "options", "cause"),
    [
        ("cartpole", {}, "needs an Atari game"),
        ("flickering-pong", {}, "plays the same way twice"),
        ("montezuma", {"env_args": {"repeat_action_probability": 0.25}}, "no sticky actions"),
        ("pong", {"cells": "ram"}, "Use cells=pixels"),
    ],
)
def test_what_it_cannot_do_is_refused(env, options, cause):
    with pytest.raises(Error, match=cause):
        Session(env, "go-explore", **options)


@pytest.mark.parametrize("name", ["archive.tip", "archive.previous", "archive.action", "plans.terms"])
def test_a_saved_index_out_of_range_is_refused(name):
    session = Session("montezuma", "go-explore", workers=1, moves=10)
    session.train(3)
    state = session.state()
    state[name][0] = 200
    with pytest.raises(Error, match="out of range"):
        session.agent.restore(state)
