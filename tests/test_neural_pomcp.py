"""POMCP with a network, on compiled tasks and on the emulator."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rlterm import Error, Session
from rlterm.agents.search.lessons import lessons
from rlterm.envs import montezuma

QUICK = {"explorations": 2, "lessons": 2, "simulations": 1, "workers": 1}


def test_the_search_runs_the_same_network_as_torch():
    session = Session("rocksample", "neural-pomcp", simulations=8)
    session.train(400)
    with torch.no_grad():
        session.net.out.bias += torch.arange(14) / 5
    session.notice_edits()
    intuition, priors = session.agent.guide().intuition, np.ones(13, np.float32)
    intuition.units[0][:], priors[4] = np.random.default_rng(0).normal(size=30), 0
    outputs = session.net(torch.tensor(intuition.units[0])).detach()
    assert intuition.appraise(priors) == pytest.approx(10 * outputs[0].item(), abs=1e-4)
    outputs[1 + 4] = -np.inf
    assert priors == pytest.approx(0.95 * outputs[1:].softmax(0).numpy() + 0.05 / 12 * (priors > 0), abs=1e-5)


def test_it_learns_to_beat_a_plain_search_ten_times_as_long():
    small = {"size": 4, "rocks": 3}
    session = Session("rocksample", "neural-pomcp", 0, small, simulations=32, budget=250_000)
    session.train()
    plain = Session("rocksample", "pomcp", 0, small, simulations=320, preferred=False)
    assert session.evaluate(300).mean > plain.evaluate(300).mean


def move(x, action, reached, scored=0, ended=0):
    return [x, 0, 1, *[0] * 5, reached, 0, 1, *[0] * 5, action, scored, ended]


def test_lessons_lead_along_the_shortest_safe_way():
    rows = [move(0, 0, 30), move(0, 1, 60), move(30, 0, 60), move(60, 1, 90, 1), move(60, 1, 60, ended=1)]
    summaries, values, policies = lessons(np.array(rows, np.uint8), 2, 0.9)
    assert summaries[:, 0].tolist() == [0, 30, 60]
    once, twice = 0.95, 0.975  # the trust in a place met so often
    assert values == pytest.approx([twice * 0.9 * twice, once * 0.9 * twice, twice])
    assert policies.argmax(axis=1).tolist() == [1, 0, 1]


def test_lessons_prefer_a_trodden_way_to_a_short_cut_taken_once():
    trodden = [move(0, 0, 10), move(10, 0, 20), move(20, 0, 30), move(30, 0, 60, 1)] * 50
    _, _, policies = lessons(np.array([*trodden, move(0, 1, 50), move(50, 0, 60, 1)], np.uint8), 2, 0.99)
    assert policies[0].argmax() == 0


def test_the_particles_follow_a_sticky_game_from_its_frames_alone():
    belief = Session("montezuma", "neural-pomcp", **QUICK).policy().planner.belief
    game, rng = gym.make("ALE/MontezumaRevenge-v5"), np.random.default_rng(0)
    for seed in (1, None):
        belief.begin(game.reset(seed=seed)[0])
        for action in rng.choice(montezuma.USEFUL, 80):
            assert belief.sift(action, game.step(action)[0])
            truth = game.unwrapped.ale.getRAM()
            assert any(np.array_equal(belief.ram(each), truth) for each in belief.particles)
    assert not belief.sift(0, np.zeros((210, 160, 3), np.uint8))


def test_montezuma_is_explored_then_studied_then_played():
    session = Session("montezuma", "neural-pomcp", **QUICK)
    with pytest.raises(Error, match="begins after step 4"):
        session.act("left")
    stories = [record.explanation.story.split()[0] for record in session.step(5)]
    assert stories == ["Returned", "Returned", "Lesson", "Lesson", "Move"]
    assert "truth" in str(session.show("belief"))


def test_other_games_are_refused():
    with pytest.raises(Error, match="needs tiger, rocksample, foggy-lake or montezuma"):
        Session("pong", "neural-pomcp")
