"""DQN's update against torch's own, its replay against a plain list, and short runs that must learn."""

import copy
import re
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from rlterm import Error, Session
from rlterm.agents.deep.dqn.replay import GOES_ON, LIFE_LOST, TERMINATED, TRUNCATED, Batch, blank_replay
from rlterm.core.errors import DamagedError, UntrustedError
from rlterm.core.random import generator
from rlterm.envs.preprocessing import PreprocessingSettings, preprocessor
from rlterm.envs.registry import make_task
from rlterm.networks.layers import plan
from rlterm.networks.native import NativeNetwork
from rlterm.session import files, panels
from rlterm.store import archive
from tests.cases.deep import PONG, SMALL
from tests.support import ROOT, assert_same, assert_shown_equation_holds


def pong(**settings):
    return Session("pong", "dqn", 0, {"max_episode_steps": 40}, **PONG | settings)


def inputs_in(frames, network, slots):
    room = network.twin(len(slots), network.weights)
    frames.write_inputs(slots, room.passes, 0, generator(0, "unused"))
    return room.read(len(slots))


# Learning


@pytest.mark.parametrize("seed", [201, 202, 203])
def test_it_balances_the_pole(seed):
    session = Session("cartpole", "dqn", seed)
    session.train()
    assert session.evaluate(5).mean >= 475


def test_the_atari_defaults_learn_breakout():
    """A random player scores 1.7, and the mean of ten of its games is under 3.3 nearly always."""
    session = Session("breakout", "dqn", 200, budget=30_000, trial_every=0)
    session.train()
    assert session.returns[-10:].mean() >= 4.5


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


class Lit(gym.Env):
    """One of four planes is lit, and the action with its number earns 1."""

    observation_space, action_space = gym.spaces.Box(0, 1, (6, 6, 4), bool), gym.spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.board = np.zeros((6, 6, 4), bool)
        self.board[tuple(self.np_random.integers((6, 6, 4)))] = True
        return self.board, {}

    def step(self, action):
        return self.board, float(self.board[..., action].any()), True, False, {}


def test_it_tells_planes_apart():
    session = Session(Lit, "dqn", budget=30_000, trial_every=0)
    session.train()
    assert session.evaluate(50).mean == 1


# The update


@pytest.mark.parametrize(
    "settings",
    [
        {"n_step": 1, "dueling": False, "layer_norm": False, "value_scale": 1},
        {"n_step": 3, "double": True, "huber": 1, "weight_decay": 0.1},
        {"n_step": 1, "target_every": 0, "terminal_mask": False},
        {"priority": 0.7, "correction": 0.5, "action_gap": 0.5, "clip_norm": 0.01},
        {"device": "cuda"},  # where there is none, torch runs on the CPU
    ],
)
def test_an_update_is_the_one_that_torch_makes(settings):
    greedy = {"epsilon": 0.5, "trial_every": 0, "updates": 0, "warmup": 0}
    session = Session("cartpole", "dqn", copies=1, lr=0.01, **greedy | settings)
    session.train(400)
    session.tune(updates=1)
    agent, chosen, replay = session.agent, session.settings, session.agent.replay
    net, target = (agent.network.new_module() for _ in range(2))
    optimiser = torch.optim.AdamW(net.parameters(), 0.01, eps=chosen.adam_epsilon, weight_decay=chosen.weight_decay)
    for _ in range(3):
        priorities = replay.priorities().copy()
        record, batch = session.step()[0], agent.learner.batch
        before, after = (
            torch.tensor(inputs_in(replay.frames, agent.network, slots)) for slots in (batch.slots, batch.next_slots)
        )
        judge = target if chosen.target_every else net
        y = judge(after).gather(1, (net if chosen.double else judge)(after).argmax(1, True))[:, 0].detach()
        for i, (first, stop) in enumerate(zip(batch.slots, batch.next_slots, strict=True)):
            y[i] *= not (replay.endings[stop - 1] == TERMINATED and chosen.terminal_mask)
            for reward in replay.rewards[first:stop][::-1]:
                y[i] = float(reward) + chosen.gamma * y[i]
        q = net(before)[range(chosen.batch), replay.actions[batch.slots]]
        y -= chosen.action_gap * (net(before).amax(1) - q).detach()
        losses = 2 * nn.functional.huber_loss(q, y, "none", chosen.huber or 1e9)
        importance = torch.tensor(priorities[batch.slots]) ** -chosen.correction
        optimiser.zero_grad()
        ((losses * importance / importance.mean()).mean() / chosen.value_scale**2).backward()
        nn.utils.clip_grad_norm_(net.parameters(), chosen.clip_norm or 1e9)
        optimiser.step()

        worst, wrote = int((y - q).abs().argmax()), agent.recording.last_update()
        moved = net(before)[worst, replay.actions[batch.slots[worst]]]
        expected = q[worst].item(), (y - q)[worst].item(), moved.item(), losses.mean().item()
        assert (wrote.before, wrote.td_error, wrote.after, record.batch_loss) == pytest.approx(expected, abs=2e-3)
        errors = (y - q).abs().detach().numpy() / chosen.value_scale
        assert replay.priorities()[batch.slots] == pytest.approx((errors + 0.01) ** chosen.priority, rel=0.01)
        assert_shown_equation_holds(record)
    for ours, theirs in zip(session.net.parameters(), net.parameters(), strict=True):
        assert torch.allclose(ours, theirs, atol=2e-4)


class Prizes(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(6), gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return self.t, [50, 0, 10, -200, 50][self.t - 1], self.t == 5, False, {}


def test_log_rewards_are_measured_by_the_smallest_so_far_and_leave_the_score_alone():
    session = Session(Prizes, "dqn", copies=1, log_rewards=True, trial_every=0)
    session.train(3)
    session = Session.open(session.save("midway"), env=Prizes)
    session.train(2)
    assert session.agent.replay.rewards[:5] == pytest.approx([1, 0, 1, -1 - np.log(20), 1 + np.log(5)])
    assert session.returns.tolist() == [-90]


@pytest.mark.parametrize(("work", "updates"), [(0, 4), (1000, 4), (80, 2.5), (8, 0.25)])
def test_a_round_makes_the_updates_that_its_work_allows(work, updates):
    """Each of the 32 samples of a batch has one active input."""
    session = Session("frozenlake", "dqn", copies=1, batch=32, updates=4, work=work, warmup=0, trial_every=0)
    session.train(10)
    before = session.agent.facts.updates
    session.train(1000)
    assert (session.agent.facts.updates - before) / 1000 == pytest.approx(updates, abs=0.05)


def test_the_textbook_command_is_plain_dqn():
    command = re.search(r"new cartpole dqn (copies=1 .*)", (ROOT / "docs/dqn.md").read_text())[1]
    session = Session(
        "cartpole", "dqn", **{k: eval(v.title()) for k, v in (each.split("=") for each in command.split())}
    )
    session.train(2000)
    replay, chosen = session.agent.replay, session.settings
    assert set(replay.priorities()) == {0, 1} and set(session.agent.learner.batch.lengths) == {1}
    assert {type(layer) for layer in session.net} == {nn.Linear, nn.ReLU}
    assert not (chosen.double or chosen.action_gap or chosen.epsilon_repeat) and chosen.epsilon_end <= 0.1
    assert session.policy().label == "latest weights"


def ring(length, depth, n_step):
    """Of states, with the store that owns its frames."""
    seen = preprocessor(make_task("taxi", {}), PreprocessingSettings(frames=depth), 0)
    store = seen.store(1, length)
    store.begin(np.zeros((1, 1), np.int64))
    return blank_replay(store.frames, n_step), store, NativeNetwork(seen.shape, plan(seen.shape, 1, "1"), 32, True)


def test_replay_gives_what_a_list_of_episodes_would():
    """Frames are numbered in order, so each sample can be checked against the history, across many wraps."""
    rng, depth, n_step = np.random.default_rng(0), 3, 4
    replay, store, network = ring(23, depth, n_step)
    frame, start, steps, drawn = 0, 0, {}, set()
    for _ in range(300):
        ending = rng.choice([GOES_ON, TERMINATED, TRUNCATED, LIFE_LOST], p=[0.8, 0.07, 0.07, 0.06])
        steps[frame], over = (start, ending), ending in (TERMINATED, TRUNCATED)
        replay.store_step(0, frame % 5, frame + 0.5, ending, np.array([frame + 1]), np.array([frame + 1 + over]))
        frame += 1 + over
        start = frame if over else start
        if not replay.tree[1]:
            continue
        replay.draw_batch(generator(frame, ""), 0.5, 0.0, batch := Batch.blank(32))
        inputs = (inputs_in(store.frames, network, slots) for slots in (batch.slots, batch.next_slots))
        stacks, next_stacks = (each.reshape(32, depth, -1).argmax(axis=2).tolist() for each in inputs)
        for i, (first, *_) in enumerate(stacks):
            drawn.add(first)
            last = next((f for f in range(first, first + n_step) if steps[f][1]), first + n_step - 1)
            for found, newest in ((stacks[i], first), (next_stacks[i], last + 1)):
                assert found == [max(newest - k, steps[first][0]) for k in range(depth)]
            assert batch.returns[i] == sum((f + 0.5) / 2 ** (f - first) for f in range(first, last + 1))
            assert (batch.lengths[i], replay.actions[batch.slots[i]]) == (last + 1 - first, first % 5)
            assert batch.terminal[i] == (steps[last][1] in (TERMINATED, LIFE_LOST))
    assert drawn >= set(list(steps)[:-n_step])


def test_samples_are_drawn_in_proportion_to_their_priority():
    replay, *_owners = ring(10, 1, 1)
    replay.reprioritise(np.array([1, 4, 9]), np.array([0.99, -2.99, 5.99]), 1.0, 1.0)
    replay.draw_batch(generator(0, ""), 1.0, 0.0, batch := Batch.blank(1000))
    assert np.bincount(batch.slots) == pytest.approx([0, 100, 0, 0, 300, 0, 0, 0, 0, 600], abs=1)


@pytest.mark.parametrize(("until", "kept"), [(4000, 100 + 0.25 * 3900), (2000, 100 + 0.25 * 1900 + 2090)])
def test_a_window_leaves_only_the_latest_share_of_the_steps_to_be_drawn(until, kept):
    """An episode's end takes a slot too, about one in 22."""
    session = Session("cartpole", "dqn", copies=2, window=0.25, window_steps=until, warmup=100, updates=0, epsilon=1)
    session.train(4000)
    replay = session.agent.replay
    drawn, newest = np.flatnonzero(replay.priorities()), replay.frames.newest.max()
    assert newest - drawn.min() == pytest.approx(kept, abs=40) and len(drawn) > 0.9 * kept


def test_going_back_and_forking_share_replays_frames():
    session = Session("cartpole", "dqn", **SMALL | {"buffer": 2000})
    session.train(1500)
    early = session.state()
    session.train(3000)
    sealed = {name: array for name, array in session.agent.state().items() if not array.flags.writeable}
    assert sealed and not sealed.keys() & early.keys()
    twin = session.fork()
    assert all(twin.agent.state()[name] is array for name, array in sealed.items())
    twin.back(4)
    assert twin.agent.state()[min(sealed)] is sealed[min(sealed)]
    session.back(3000)
    assert_same(session.state(), early)


def test_the_thesis_networks_are_settings():
    plain = {"dueling": False, "layer_norm": False, "value_scale": 1}
    cnn = pong(size=84, frames=1, convs="16x8/4,32x4/2,32x3/1", hidden=(64, 64), actions="all", **plain)
    assert sum(p.numel() for p in cnn.net.parameters()) == 123_478
    mlp = Session("cartpole", "dqn", hidden="128,56", **plain).net
    assert [tuple(p.shape) for p in mlp.parameters()][::2] == [(128, 4), (56, 128), (2, 56)]


# Pixels


@pytest.mark.parametrize("game", ["pong", "asteroids"])
def test_the_policy_sees_in_gymnasium_what_the_agent_saw_in_training(game):
    session = Session(game, "dqn", 0, {"repeat_action_probability": 0}, **PONG | {"lr": 0, "trial_every": 0})
    env = gym.make("ALE/Pong-v5", repeat_action_probability=0) if game == "pong" else session.env
    policy, (observation, _) = session.policy(), env.reset(seed=0)
    for _ in range(40):
        policy(observation)
        assert np.array_equal(policy.values, session.agent.parts().action_values(), equal_nan=True)
        observation, *_ = env.step(session.step()[0].action)
    with pytest.raises(Error, match="raw frame"):
        policy(observation[:84, :84])


def test_threads_change_nothing():
    alone, helped = pong(threads=1), pong(threads=2)
    for session in alone, helped:
        session.train(160)
    assert_same(helped.state(), alone.state() | {"settings": helped.state()["settings"]})


def test_a_lost_life_ends_a_target_but_not_the_game():
    session = Session("breakout", "dqn", copies=1, buffer=1000, trial_every=0)
    session.train(episodes=1)
    endings = session.agent.replay.endings
    assert endings[endings > 0].tolist() == [LIFE_LOST] * 4 + [TERMINATED] and session.lengths[0] == session.steps


# Trials


def test_trials_and_schedules_follow_the_budget():
    session = Session("cartpole", "dqn", budget=6001)
    session.train()
    assert session.agent.recording.curve("greedy").steps[-1] == session.steps
    assert len(session.agent.recording.curve("greedy").steps) == 4
    assert session.why().alpha == pytest.approx(session.settings.lr_end, abs=1e-5)


def test_a_trial_is_spread_over_rounds_and_played_again_after_reopening():
    session = Session("mountaincar", "dqn", **SMALL | {"budget": 400, "trial_every": 400})
    played = [0]
    while session.steps < 400:
        if session.step()[0].step == 380:
            reopened = Session.open(session.save("midway"))
        played.append(games.t if (games := session.agent.trials._games) else 0)
    assert played[-1] == 200 and np.diff(played).max() <= 17
    reopened.train(20)
    assert_same(reopened.state(), session.state())


# The user's own network

NETWORK = """
import torch.nn.functional as F
from torch import nn

class QNet(nn.Module):
    def __init__(self, n_observations, n_actions, width=32):
        super().__init__()
        self.first, self.drop, self.last = nn.Linear(n_observations, width), nn.Dropout(0.05), nn.Linear(width, n_actions)

    def forward(self, x):
        return self.last(self.drop(F.relu(self.first(x))))
"""


def test_a_network_in_a_file_learns_goes_back_and_needs_trust(tmp_path):
    (tmp_path / "mine.py").write_text(NETWORK)
    lake = {"desc": ["SFF", "FHF", "FFG"], "is_slippery": False}
    session = Session("frozenlake", "dqn", 0, lake, network="mine.py:QNet", budget=8000, gamma=0.8, lr=0.01)
    session.train()
    assert session.evaluate(1).exact == 1 and type(session.net).__name__ == "QNet"
    assert "first" in str(session.show("activations")) and "Dropout" in str(session.show("net"))
    path = session.save("mine")
    with pytest.raises(UntrustedError, match="mine"):
        Session.open(path)
    opened = Session.open(path, trust=True)
    opened.train(160)
    opened.back(80)
    session.train(80)
    assert_same(opened.state(), session.state())


def test_a_module_given_as_an_object_is_copied_with_its_weights():
    module = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))
    before, session = copy.deepcopy(module.state_dict()), Session("cartpole", "dqn", network=module, **SMALL)
    torch.testing.assert_close(session.net.state_dict(), before)
    session.train(100)
    torch.testing.assert_close(module.state_dict(), before)
    assert not torch.equal(session.fork().net[0].weight, module[0].weight)
    with pytest.raises(Error, match="Give it again"):
        Session.open(session.save("object"))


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
        ("cartpole", {"network": "big"}, "file.py:Name"),
        ("cartpole", {"network": nn.Linear(4, 3)}, "must have 2 outputs"),
        ("cartpole", {"network": nn.Linear(5, 2)}, r"batch shaped \[2, 4\]"),
        ("cartpole", {"network": lambda hidden_size: None}, "needs a value for hidden_size"),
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


def test_a_changed_layer_is_refused_and_an_edited_weight_is_used():
    session = Session("cartpole", "dqn", **SMALL)
    session.net.fc1_relu = nn.Tanh()
    with pytest.raises(Error, match="not its layers"):
        session.train(100)
    assert isinstance(session.net.fc1_relu, nn.ReLU)
    session.net.out.bias = nn.Parameter(torch.tensor([0.0, -1, 1]))
    session.tune(epsilon=0)
    assert {record.action for record in session.step(20)} == {1}


def test_dead_units_are_counted():
    session = Session("cartpole", "dqn", warmup=1000)
    session.train(800)
    session.agent.parts().parameters()["fc1.bias"][:] = [-100] * 48 + [100] * 16
    assert session.agent.parts().network.dead_units()["fc1"] == 0.75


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
    assert not any(name.startswith(("replay", "frames")) for name in zipfile.ZipFile(path).namelist())
    opened = Session.open(path)
    for latest in (False, True):
        assert opened.evaluate(2, latest).returns == session.evaluate(2, latest).returns
    updates = [record.update > 0 for record in opened.step(80)]
    assert updates == [False] * 10 + [True] * 10


@pytest.mark.parametrize("name", ["frames.newest", "frames.positions", "replay.actions", "replay.priorities"])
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
    page = (ROOT / "docs/dqn.md").read_text()
    exec(next(block for block in re.findall("```python\n(.*?)```", page, re.S) if "load_file" in block), scope := {})
    inputs = torch.rand(5, 4, 40, 40)
    assert torch.allclose(scope["q"](inputs), session.agent.parts().network.played(False)(inputs), atol=1e-5)
    assert not torch.allclose(scope["q"](inputs), session.net(inputs), atol=1e-5)


@pytest.mark.parametrize(("name", "least"), [("cartpole", 475), ("pong", 15), ("breakout", 60)])
def test_the_examples_are_small_and_win(name, least):
    path = ROOT / f"sessions/example-{name}.rlterm"
    assert path.stat().st_size < 2_000_000
    assert Session.open(path).evaluate(2).mean >= least


@pytest.mark.parametrize("name", ["cartpole", "frozenlake", "pong"])
def test_format_1_keeps_its_values_and_every_sample_of_its_replay(name):
    path = ROOT / f"tests/formats/1/{name}-dqn.rlterm"
    old, agent = archive.read(path)[1], Session.open(path).agent
    assert agent.values == pytest.approx(old["values"], rel=1e-4, abs=1e-2 if name == "pong" else 1e-5)  # bfloat16

    def samples(priorities, steps, newest_frames):
        held = np.flatnonzero(priorities)
        columns = (steps[key][held] for key in ("actions", "rewards", "endings"))
        return sorted(zip(priorities[held].astype(np.float32), *columns, newest_frames(held).tolist(), strict=True))

    def now(slots):
        inputs = inputs_in(agent.store.frames, agent.network, slots)
        if name == "pong":
            return inputs[:, 0].reshape(len(slots), -1) * agent.settings.grey_unit + old["offset"]
        return inputs[:, :16].argmax(axis=1)[:, None] if name == "frozenlake" else inputs * [2.4, 2, 0.21, 2]

    steps = {key: old[f"replay.{key}"] for key in ("actions", "rewards", "endings")}
    before = samples(np.split(old["replay.tree"], 2)[1], steps, old["replay.frames"].__getitem__)
    after = samples(agent.replay.priorities(), agent.replay.arrays(), now)
    assert len(before) > 50 and [each[:4] for each in after] == [each[:4] for each in before]
    np.testing.assert_allclose([each[4] for each in after], [each[4] for each in before], atol=1e-5)
