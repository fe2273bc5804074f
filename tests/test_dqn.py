"""DQN's update against torch's own, its replay against a plain list, and short runs that must learn."""

import copy
import re
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch
from torch import nn

from rlterm import Error, Session
from rlterm.agents.deep import sparse
from rlterm.agents.deep.network import computing
from rlterm.agents.deep.replay import GOES_ON, TERMINATED, TRUNCATED, Batch, blank_replay
from rlterm.agents.deep.screens import Lens
from rlterm.core.errors import DamagedError
from rlterm.core.random import Random, generator
from rlterm.session import files, panels
from rlterm.store import archive
from tests.cases.deep import PONG, SMALL
from tests.support import assert_same


def pong(**settings):
    return Session("pong", "dqn", 0, {"max_episode_steps": 40}, **PONG | settings)


# Learning


def test_it_balances_the_pole():
    session = Session("cartpole", "dqn")
    session.train()
    assert session.evaluate(5).mean >= 475


def test_it_finds_the_true_values_of_a_lake():
    lake = {"desc": ["SFF", "FHF", "FFG"], "is_slippery": False}
    session = Session("frozenlake", "dqn", 0, lake, gamma=0.9, epsilon=1.0, lr_steps=12_000, trial_every=4000)
    session.train(12_000)
    policy = session.policy(latest=True)
    policy(0)
    assert policy.values == pytest.approx([0.9**4, 0.9**3, 0.9**3, 0.9**4], abs=0.03)
    assert session.evaluate(1).exact == 1


class Drift(gym.Env):
    """A dot moves one step, and the agent must say which way. One picture does not tell."""

    observation_space, action_space = gym.spaces.Box(0, 255, (3, 8, 8), np.uint8), gym.spaces.Discrete(2, start=5)

    def picture(self):
        picture = np.full((3, 8, 8), 40, np.uint8)
        picture[:, 4, self.x % 8] = 250
        return picture

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.way, self.moved = int(self.np_random.integers(8)), int(self.np_random.integers(2)), False
        return self.picture(), {}

    def step(self, action):
        over, self.moved = self.moved, True
        self.x += 2 * self.way - 1
        return self.picture(), float(over and action - 5 == self.way), over, False, {}


gym.register("Drift-v0", Drift)


@pytest.mark.parametrize(("frames", "low", "high"), [(2, 1, 1), (1, 0.3, 0.7)])
def test_it_sees_motion_in_two_frames_and_not_in_one(frames, low, high):
    small = {"convs": "8x2/2", "hidden": "32", "copies": 8, "warmup": 100, "epsilon_steps": 1000, "lr": 3e-3}
    session = Session("Drift-v0", "dqn", frames=frames, **small)
    session.train(2400)
    assert low <= session.evaluate(100).mean <= high


# The update


@pytest.mark.parametrize(
    "settings",
    [
        {"n_step": 1, "dueling": False, "layer_norm": False, "value_scale": 1},
        {"n_step": 3, "double": True, "huber": 1, "weight_decay": 0.1},
        {"n_step": 1, "target_every": 0, "terminal_mask": False},
        {"priority": 0.7, "correction": 0.5},
    ],
)
def test_an_update_is_the_one_that_torch_makes(settings):
    session = Session("cartpole", "dqn", copies=4, warmup=400, lr=0.01, **settings)
    session.train(400)
    agent, chosen, replay = session.agent, session.settings, session.agent.replay
    net, target = copy.deepcopy(session.net), copy.deepcopy(session.net)
    optimiser = torch.optim.AdamW(net.parameters(), 0.01, eps=chosen.adam_epsilon, weight_decay=chosen.weight_decay)
    for _ in range(3):
        batch = Batch.blank(chosen.batch, 1, chosen.n_step)
        replay.draw_batch(Random(agent.rng.word.copy()), batch)
        scale = torch.tensor([2.4, 2, 0.21, 2])
        before, after = (torch.tensor(replay.frames[rows[:, 0]]) / scale for rows in (batch.rows, batch.next_rows))
        judge = target if chosen.target_every else net
        y = judge(after).gather(1, (net if chosen.double else judge)(after).argmax(1, True))[:, 0].detach()
        for i in range(chosen.batch):
            y[i] *= not (batch.terminal[i] and chosen.terminal_mask)
            for reward in batch.rewards[i, : batch.lengths[i]][::-1]:
                y[i] = float(reward) + chosen.gamma * y[i]
        q = net(before)[range(chosen.batch), replay.actions[batch.slots]]
        losses = 2 * nn.functional.huber_loss(q, y, "none", chosen.huber or 1e9)
        importance = torch.tensor(replay.priorities()[batch.slots]) ** -chosen.correction
        optimiser.zero_grad()
        ((losses * importance / importance.mean()).mean() / chosen.value_scale**2).backward()
        optimiser.step()

        with computing():
            agent.update()
            agent.look()
        worst, now = int((y - q).abs().argmax()), agent.recording.last_update()
        moved = net(before)[worst, replay.actions[batch.slots[worst]]]
        assert (now.before, now.td_error, now.after) == pytest.approx(
            (q[worst].item(), (y - q)[worst].item(), moved.item()), abs=2e-3
        )
    for ours, theirs in zip(session.net.parameters(), net.parameters(), strict=True):
        assert torch.allclose(ours, theirs, atol=2e-4)


def test_replay_gives_what_a_list_of_episodes_would():
    """Frames are numbered in order, so each sample can be checked against the history, across many wraps."""
    replay, rng, depth, n_step = blank_replay(np.zeros(1, np.int32), 1, 23, 3, 4), np.random.default_rng(0), 3, 4
    replay.begin(np.zeros((1, 1), np.int32))
    frame, start, steps, drawn = 0, 0, {}, set()
    for _ in range(300):
        ending = rng.choice([GOES_ON, TERMINATED, TRUNCATED], p=[0.86, 0.07, 0.07])
        steps[frame] = start, ending
        reached, fresh = np.array([[[frame + 1]], [[frame + 1 + bool(ending)]]], np.int32)
        replay.store_steps(np.array([frame % 5]), np.array([frame + 0.5]), np.array([ending]), reached, fresh)
        frame = int(fresh[0, 0])
        start = frame if ending else start
        if not replay.tree[1]:
            continue
        replay.draw_batch(generator(frame, ""), batch := Batch.blank(32, depth, n_step))
        for slot, rows, next_rows, rewards, length, terminal in zip(*batch, strict=True):
            drawn.add(first := int(replay.frames[slot, 0]))
            last = next((f for f in range(first, first + n_step) if steps[f][1]), first + n_step - 1)
            for found, newest in ((rows, first), (next_rows, last + 1)):
                assert replay.frames[found, 0].tolist() == [max(newest - k, steps[first][0]) for k in range(depth)]
            assert rewards[:length].tolist() == [f + 0.5 for f in range(first, last + 1)]
            assert (terminal, replay.actions[slot]) == (steps[last][1] == TERMINATED, first % 5)
    assert drawn >= set(list(steps)[:-n_step])


def test_the_state_holds_only_the_frames_seen_and_going_back_forgets_the_later_ones():
    session = pong(buffer=20_000)
    session.train(100)
    early = session.state()
    session.train(200)
    assert len(early["replay.frames"]) < len(session.state()["replay.frames"]) < 400
    session.back(200)
    assert_same(session.state(), early)
    assert not session.agent.replay.frames[len(early["replay.frames"]) :].any()


def test_samples_are_drawn_in_proportion_to_their_priority():
    replay = blank_replay(np.zeros(1, np.int32), 1, 10, 1, 1)
    replay.reprioritise(np.array([1, 4, 9]), np.array([1.0, 3.0, 6.0]))
    replay.draw_batch(generator(0, ""), batch := Batch.blank(1000, 1, 1))
    assert np.bincount(batch.slots) == pytest.approx([0, 100, 0, 0, 300, 0, 0, 0, 0, 600], abs=1)


def test_the_thesis_networks_are_settings():
    plain = {"dueling": False, "layer_norm": False, "value_scale": 1}
    cnn = pong(size=84, frames=1, convs="16x8/4,32x4/2,32x3/1", hidden=(64, 64), actions="all", **plain)
    assert sum(p.numel() for p in cnn.net.parameters()) == 123_478
    mlp = Session("cartpole", "dqn", hidden="128,56", **plain).net
    assert [tuple(p.shape) for p in mlp.parameters()][::2] == [(128, 4), (56, 128), (2, 56)]


# Pixels


def test_a_lens_averages_brightness():
    screen = np.random.default_rng(0).integers(256, size=(210, 160, 3), dtype=np.uint8)
    expected = (screen[34:194] @ [0.299, 0.587, 0.114]).reshape(40, 4, 40, 4).mean(axis=(1, 3))
    assert Lens(34, 194, 160, 40).shrink(screen) == pytest.approx(expected.ravel() - 0.5, abs=1)


def test_the_policy_sees_in_gymnasium_what_the_agent_saw_in_training():
    session = Session("pong", "dqn", 0, {"repeat_action_probability": 0}, **PONG | {"lr": 0, "precision": "float32"})
    env, policy = gym.make("ALE/Pong-v5", repeat_action_probability=0), session.policy()
    observation, _ = env.reset(seed=0)
    for _ in range(40):
        policy(observation)
        assert policy.values == pytest.approx(session.agent.action_values(), abs=1e-5, nan_ok=True)
        observation, *_ = env.step(session.step()[0].action)
    assert np.array_equal(observation[:, 8:], session.agent.scene().pixels[:, 8:])
    with pytest.raises(Error, match="raw frame"):
        policy(observation[:84, :84])


@pytest.mark.parametrize(("side", "size", "stride"), [(40, 4, 2), (43, 4, 2), (44, 4, 2), (36, 3, 1), (48, 3, 3)])
def test_sparse_convolutions_give_torchs_values_and_gradients(side, size, stride):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.ReLU(), nn.Conv2d(8, 5, size, stride))
    images = torch.randn(16, 3, side, side) * (torch.rand(16, 3, side, side) < 0.004)
    images[3] = 0
    ours, theirs = sparse.convolve(layers[0], layers[2], images), layers(images)
    torch.testing.assert_close(ours, theirs)
    slope = torch.randn(theirs.shape)
    gradients = (torch.autograd.grad(outputs, layers.parameters(), slope) for outputs in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(sparse.convolve(layers[0], layers[2], 0 * images), layers(0 * images))
    assert sparse.convolve(layers[0], layers[2], images + 1) is None


@pytest.mark.parametrize("busy", [1, 0.002])
def test_bfloat16_values_are_close_to_the_float32_ones(busy):
    online = Session("pong", "dqn", **PONG).agent.online
    torch.manual_seed(0)
    images = torch.randn(16, 4, 40, 40) * (torch.rand(16, 4, 40, 40) < busy)
    with computing():
        exact, rough = online(images), online(images, torch.bfloat16)
    assert 0 < (rough - exact).abs().max() < 0.05 * exact.abs().max()


@pytest.mark.parametrize("snapshot_due", [False, True])
def test_a_helper_changes_nothing_and_may_die(snapshot_due):
    alone, helped = pong(threads=1), pong(threads=2)
    before = set(psutil.Process().children())
    alone.train(120)
    assert set(psutil.Process().children()) <= before
    helped.train(60)
    for helper in set(psutil.Process().children()) - before:  # none on one core
        helper.kill()
        helped.history._spacing = 0 if snapshot_due else 1e9
        with pytest.raises(Error, match="helper process has died"):
            helped.train(10)
    helped.train(120 - helped.steps)
    assert_same(helped.agent.state(), alone.agent.state())
    helped.close()
    assert set(psutil.Process().children()) <= before


# Best weights, edits and faults


def test_the_best_weights_outlive_a_collapse():
    session = Session("cartpole", "dqn", trial_every=2000, trial_start=0, trial_games=2, average=1)
    assert session.evaluate(1).policy == "latest weights"
    session.train(6000)
    good = session.evaluate(3)
    session.tune(lr=0)
    with torch.no_grad():
        session.net.out.weight.neg_()
    session.train(2000)
    assert "best weights" in good.policy
    assert session.evaluate(3).returns == good.returns
    assert session.evaluate(3, latest=True).mean < 15 < good.mean


def test_divergence_pauses_the_run_and_going_back_resumes_it():
    session = Session("cartpole", "dqn", **SMALL | {"lr": 5, "layer_norm": False, "target_every": 0})
    assert "diverged: a Q-value reached" in session.train(4000).ending
    assert session.steps < 4000
    session.back(session.steps - 40)
    session.tune(lr=1e-3)
    assert not session.train(200).ending


def test_weights_that_overflow_pause_the_run_and_stay_out_of_the_state():
    session = Session("cartpole", "dqn", **SMALL)
    session.train(100)
    session.agent.parts().parameters()["fc1.weight"][:] = 3e38
    assert "no longer a number" in session.train(100).ending
    assert not any(np.isnan(array).any() for array in session.state().values())


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("pong", {"buffer": 10**10}, r"buffer=10,000,000,000.* needs [\d,.]+ GB"),
        ("cartpole", {"hidden": "900000,900000"}, "the network needs"),
        ("cartpole", {"buffer": 10}, "buffer must be"),
        ("cartpole", {"hidden": "big"}, "hidden must be"),
        ("cartpole", {"convs": "8x2/2"}, "not images"),
        ("pong", {"convs": "8x99/2"}, "99 wide"),
        ("pong", {"crop_top": 200}, "leave nothing"),
        ("pong", {"actions": "noop,upp"}, "Did you mean up"),
    ],
)
def test_bad_settings_are_refused_up_front(env, settings, message):
    with pytest.raises(Error, match=message):
        Session(env, "dqn", **settings)


def test_the_user_may_act_only_among_the_agents_actions():
    session = Session("mountaincar", "dqn", actions="left,right", **SMALL)
    assert session.act("right")[0].action == 2
    with pytest.raises(Error, match="actions=all"):
        session.act("coast")
    assert session.steps == 4


def test_torch_is_left_as_it_was():
    before = torch.get_num_threads(), torch.get_rng_state()
    session = Session("cartpole", "dqn", **SMALL)
    session.train(200)
    session.evaluate(1)
    assert torch.get_num_threads() == before[0]
    assert torch.equal(torch.get_rng_state(), before[1])
    assert torch.tensor(1e-40) * 2 > 0


def test_dead_units_are_counted():
    session = Session("cartpole", "dqn", warmup=1000)
    session.train(800)
    session.agent.parts().parameters()["fc1.bias"][:] = [-100] * 48 + [100] * 16
    assert session.agent.dead_units()["fc1"] == 0.75


def test_every_layer_can_be_drawn():
    session = pong()
    session.train(60)
    for name, array in session.agent.parts().parameters().items():
        assert f"{array.size:,}" in str(session.show("weights", name))
    for name in ("conv1", "conv2", "fc1", "Q"):
        assert str(session.show("activations", name))
    assert {"net", "gradients", "input", "saliency", "replay"} <= panels.available(session).keys()
    with pytest.raises(Error, match="Did you mean conv1"):
        session.show("weights", "conv11")


# Files


def test_a_run_saved_without_replay_plays_the_same_and_learns_on(tmp_path):
    session = Session("cartpole", "dqn", **SMALL)
    session.train(300)
    files.save(session, path := tmp_path / "small.rlterm", overwrite=False, replay=False)
    assert not any("replay" in name for name in zipfile.ZipFile(path).namelist())
    opened = Session.open(path)
    for latest in (False, True):
        assert opened.evaluate(2, latest).returns == session.evaluate(2, latest).returns
    updates = [record.update > 0 for record in opened.step(80)]
    assert updates == [False] * 10 + [True] * 10


@pytest.mark.parametrize("name", ["replay.newest", "replay.actions", "replay.frames", "replay.tree", "recent"])
def test_a_damaged_index_is_refused(tmp_path, name):
    session = Session("frozenlake", "dqn", **SMALL)
    session.train(100)
    manifest, arrays = archive.read(path := session.save(tmp_path / "run.rlterm"))
    arrays[name].flat[1] = -7
    archive.write(path, manifest, arrays)
    with pytest.raises(DamagedError):
        Session.open(path)


def test_exported_weights_load_into_the_module_in_the_docs():
    session = pong()
    session.train(120)
    session.export("pong.safetensors")
    page = (Path(__file__).parents[1] / "docs/dqn.md").read_text()
    exec(next(block for block in re.findall("```python\n(.*?)```", page, re.S) if "load_file" in block), scope := {})
    inputs = torch.rand(5, 4, 40, 40)
    assert torch.allclose(scope["q"](inputs), session.agent.network()(inputs), atol=1e-5)
    assert not torch.allclose(scope["q"](inputs), session.net(inputs), atol=1e-5)


@pytest.mark.parametrize(("name", "least"), [("cartpole", 475), ("pong", 15)])
def test_the_examples_are_small_and_win(name, least):
    path = Path(__file__).parents[1] / f"sessions/example-{name}.rlterm"
    assert path.stat().st_size < 2_000_000
    assert Session.open(path).evaluate(2).mean >= least
