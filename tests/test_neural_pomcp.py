"""POMCP with a network, on compiled tasks and on the emulator."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from rlterm import Error, Session
from rlterm.agents.search.montezuma import agent as montezuma_agent
from rlterm.agents.search.montezuma.targets import targets
from rlterm.envs import montezuma

QUICK = {"explorations": 2, "lessons": 2, "simulations": 1, "workers": 1}


def features(dynamics, summary):
    dynamics.write_features(summary, out := np.zeros(30, np.float32))
    return torch.tensor(out)


def test_the_search_runs_the_same_network_as_torch():
    session = Session("rocksample", "neural-pomcp", simulations=8)
    session.train(400)
    with torch.no_grad():
        session.net.out.bias += torch.arange(14) / 5
    session.notice_edits()
    evaluator, belief, priors = session.agent.evaluator(), session.agent.planner.belief, np.ones(13, np.float32)
    value = evaluator.evaluate_summary(belief.dynamics, belief.summary, priors)
    outputs = session.net(features(belief.dynamics, belief.summary)).detach()
    assert value == pytest.approx(10 * outputs[0].item(), abs=1e-4)
    allowed = np.array([belief.dynamics.allows(belief.summary, a) for a in range(13)])
    outputs[1:][~allowed] = -np.inf
    assert not allowed.all()
    assert priors == pytest.approx(0.7 * outputs[1:].softmax(0).numpy() + 0.3 * allowed / allowed.sum(), abs=1e-5)


def test_the_bonus_is_pucts():
    records = Session("rocksample", "neural-pomcp", simulations=100, exploration=7).step(60)
    expected = [7 * each.prior * np.sqrt(each.simulation) / each.tries for each in records]
    assert [each.bonus for each in records] == pytest.approx(expected)


def test_the_search_still_tries_actions_that_the_network_has_written_off():
    session = Session("rocksample", "neural-pomcp")
    weights = session.agent.net.weights()
    weights["out.weight"][:], weights["out.bias"][-1] = 0, 30
    session.step(session.settings.simulations)
    tree = session.agent.planner.tree
    assert tree.tries[0].argmax() == 12 and tree.tries[0, tree.priors[0] > 0].min() >= 5


def test_the_loss_and_its_gradient_are_torchs():
    agent = Session("rocksample", "neural-pomcp").agent
    belief, policy = agent.planner.belief, torch.rand(13).softmax(0) * 0.9
    agent.examples.add(belief.summary, np.array([7.0]), policy.numpy())
    module = agent.net.network.new_module()
    outputs = module(features(belief.dynamics, belief.summary))
    loss = 10 * (outputs[0] - 0.7) ** 2 + torch.nn.functional.cross_entropy(outputs[1:], policy)
    loss.backward()
    assert agent.net.learn(belief.dynamics, agent.examples, 5, 0.001) == pytest.approx(loss.item(), rel=1e-5)
    for name, weight in module.named_parameters():
        assert agent.net.state()[f"adam.mean.{name}"] == pytest.approx(0.1 * weight.grad.numpy(), abs=1e-6), name


@pytest.mark.parametrize(("name", "inputs"), [("tiger", 2), ("foggy-lake", 16)])
def test_the_other_tasks_train_a_network_on_their_summaries(name, inputs):
    session = Session(name, "neural-pomcp", simulations=8)
    before = session.state()["net.fc1.weight"]
    session.train(400)
    assert before.shape == (128, inputs)
    assert (session.state()["net.fc1.weight"] != before).any(axis=0).mean() > 0.5


def test_a_policy_keeps_the_weights_that_it_was_made_with():
    session = Session("rocksample", "neural-pomcp", simulations=8)
    policy, twin = session.policy(), session.policy()
    twin(0)
    session.train(400)
    policy(0)
    assert np.array_equal(policy.values, twin.values)


def test_it_learns_to_beat_a_plain_search_ten_times_as_long():
    small = {"size": 4, "rocks": 3}
    session = Session("rocksample", "neural-pomcp", 0, small, simulations=32, budget=250_000)
    session.train()
    plain = Session("rocksample", "pomcp", 0, small, simulations=320, preferred=False)
    assert session.evaluate(300).mean > plain.evaluate(300).mean


def move(x, action, reached, scored=0, ended=0):
    return [x, 0, 1, *[0] * 5, reached, 0, 1, *[0] * 5, action, scored, ended]


def test_targets_lead_along_the_shortest_safe_way():
    rows = [move(0, 0, 30), move(0, 1, 60), move(30, 0, 60), move(60, 1, 90, 1), move(60, 1, 60, ended=1)]
    summaries, values, policies = targets(np.array(rows, np.uint8), 2, 0.9)
    assert summaries[:, 0].tolist() == [0, 30, 60]
    once, twice = 0.95, 0.975  # the trust in a place met so often
    assert values == pytest.approx([twice * 0.9 * twice, once * 0.9 * twice, twice])
    assert policies.argmax(axis=1).tolist() == [1, 0, 1]


def test_targets_prefer_a_trodden_way_to_a_short_cut_taken_once():
    trodden = [move(0, 0, 10), move(10, 0, 20), move(20, 0, 30), move(30, 0, 60, 1)] * 50
    _, _, policies = targets(np.array([*trodden, move(0, 1, 50), move(50, 0, 60, 1)], np.uint8), 2, 0.99)
    assert policies[0].argmax() == 0


def test_the_particles_follow_a_sticky_game_from_its_frames_alone():
    session = Session("montezuma", "neural-pomcp", **QUICK)
    belief, plain, rng = session.policy().planner.belief, gym.make("ALE/MontezumaRevenge-v5"), np.random.default_rng(0)
    for game, seed in (plain, 1), (plain, None), (session.env, 2):
        game.reset(seed=seed)
        belief.begin()
        for action in rng.choice(montezuma.USEFUL, 80):
            assert belief.update_belief(action, game.step(action)[0])
            truth = game.unwrapped.ale.getRAM()
            assert any(np.array_equal(belief.ram(each), truth) for each in belief.particles)
    assert not belief.update_belief(0, np.zeros((210, 160, 3), np.uint8))


def test_particles_that_look_alike_are_weighed_by_the_chance_that_the_action_stuck():
    session = Session("montezuma", "neural-pomcp", **QUICK)
    belief, emulator = session.agent.planner.belief, session.agent.world
    up = session.task.actions.parse("up")  # which moves nothing at the start
    emulator.game.press_after(up, 0)
    assert belief.update_belief(up, emulator.observation)
    assert sum(each.weight for each in belief.particles if each.held != up) == pytest.approx(0.25**4)


def test_montezuma_is_explored_then_learned_then_played():
    session = Session("montezuma", "neural-pomcp", **QUICK)
    with pytest.raises(Error, match="begins after step 4"):
        session.act("left")
    stories = [record.explanation.story.split()[0] for record in session.step(5)]
    assert stories == ["Returned", "Returned", "Update", "Update", "Move"]
    assert "truth" in str(session.show("belief"))


def test_a_game_of_montezuma_that_has_stopped_scoring_ends(monkeypatch):
    monkeypatch.setattr(montezuma_agent, "STALL_LIMIT", 5)
    session = Session("montezuma", "neural-pomcp", **QUICK)
    policy, (frame, _), moves = session.policy(), session.env.reset(seed=0), 0
    while not policy.finished:
        frame, moves = session.env.step(policy(frame))[0], moves + 1
    assert moves == 6
    assert "until 5 moves bring no points" in session.evaluate().policy


def test_the_phases_keep_their_shares_of_the_budget():
    settings = Session("montezuma", "neural-pomcp", budget=1100).settings
    assert (settings.explorations, settings.lessons) == (800, 300)


def test_other_games_are_refused():
    with pytest.raises(Error, match="needs tiger, rocksample, foggy-lake or montezuma"):
        Session("pong", "neural-pomcp")
