"""PPO: its update against torch's, its learning, continuous actions, and what the doctor makes of broken runs."""

import copy
import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from rlterm import Error, Session
from rlterm.commands import keymap
from rlterm.core.errors import DamagedError
from rlterm.envs.actions import actions_of
from rlterm.session import stepping
from tests.support import assert_same, assert_shown_equation_holds
from tests.test_dqn import Drift
from tests.test_screen import App

SMALL = {"copies": 3, "rollout": 20, "hidden": "24", "trial_every": 0}


def trained(env, seed=0, env_args=None, steps=None, **settings):
    session = Session(env, "ppo", seed, env_args, **{"threads": 1, **settings})
    session.train(steps)
    return session


class Dock(gym.Env):
    """Push a barge to the quay at 70 km. Everything is large, off centre, and has no declared bounds."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gym.spaces.Box(np.float32([-500, 0]), np.float32([1500, 10]))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = 70_000 + self.np_random.uniform(-5000, 5000), 0
        return np.array([self.x, 1e6]), {}

    def step(self, action):
        assert action in self.action_space
        self.x, self.t = self.x + float(action[0]) - 500, self.t + 1
        return np.array([self.x, 1e6]), 1e6 - 100 * abs(self.x - 70_000), False, self.t == 20, {}


# The update


@pytest.mark.parametrize(("env", "shared"), [("cartpole", False), ("cartpole", True), ("pendulum", False)])
def test_an_update_is_the_one_that_torch_makes(env, shared):
    γ, λ, ε, β, c, lr, epochs = 0.9, 0.8, 0.05, 0.03, 0.7, 0.02, 4
    settings = {"gamma": γ, "gae_lambda": λ, "clip": ε, "entropy_bonus": β, "value_weight": c, "lr": lr}
    settings |= SMALL | {"epochs": epochs, "clip_norm": 0.3, "shared": shared}
    session = Session(env, "ppo", 1, {"max_episode_steps": 13}, **settings)
    net, agent = copy.deepcopy(session.net).double(), session.agent
    record = session.step(60)[-1]

    rollout, actor = agent.rollout, agent.nets.actor.twin(60)
    agent.store.frames.write_inputs(rollout.slots, actor.passes, 0, agent.rng)
    inputs, actions = torch.tensor(actor.read(60)).double(), torch.tensor(rollout.actions)

    def assess():
        outputs, values = net(inputs)
        if net.log_std is None:
            pi = torch.distributions.Categorical(logits=outputs)
            return pi.log_prob(actions[:, 0]), pi.entropy(), values
        pi = torch.distributions.Normal(outputs, net.log_std.exp())
        return pi.log_prob(actions).sum(1), pi.entropy().sum(1), values

    old, _, values = (each.detach() for each in assess())
    assert rollout.values == pytest.approx(values.numpy(), abs=1e-5)
    assert rollout.log_pi == pytest.approx(old.numpy(), abs=1e-5)
    deltas, raw = rollout.rewards + γ * rollout.next_values - rollout.values, torch.zeros(60).double()
    for i in range(60):
        for k, j in enumerate(range(i, 60, 3)):
            raw[i] += (γ * λ) ** k * deltas[j]
            if not rollout.goes_on[j]:
                break
    advantages, targets = ((each - each.mean()) / each.std(correction=0) for each in (raw, raw + values))

    optimiser = torch.optim.Adam(net.parameters(), lr, eps=1e-5)
    for _ in range(epochs):
        log_pi, entropy, estimates = assess()
        ratio = (log_pi - old).exp()
        surrogate = torch.min(ratio * advantages, ratio.clamp(1 - ε, 1 + ε) * advantages)
        optimiser.zero_grad()
        (c * (estimates - targets) ** 2 - surrogate - β * entropy).mean().backward()
        for of_critic in False, True:
            own = [each for name, each in net.named_parameters() if name.startswith("critic") == of_critic]
            if own:
                nn.utils.clip_grad_norm_(own, 0.3)
        optimiser.step()

    for name, expected in net.named_parameters():
        assert session.net.get_parameter(name).detach().numpy() == pytest.approx(expected.detach().numpy(), abs=3e-4)
    ratio, sample = ratio.detach(), int((log_pi - old).abs().argmax())
    assert 0 < record.clipped_share == pytest.approx(((ratio - 1).abs() > ε).double().mean().item())
    assert record.kl == pytest.approx((ratio - 1 - ratio.log()).mean().item(), rel=1e-2)
    assert record.entropy == pytest.approx(entropy.mean().item(), rel=1e-3)
    assert record.explained_variance == pytest.approx(1 - (raw.var() / (raw + values).var()).item(), abs=1e-4)
    assert (record.ratio, record.advantage) == pytest.approx(
        (ratio[sample].item(), advantages[sample].item()), rel=1e-3
    )
    assert record.objective == pytest.approx(surrogate[sample].item(), rel=1e-3)
    assert_shown_equation_holds(record)
    assert all(word in str(record) for word in ("advantage", "ratio", "clipped"))


def test_a_time_out_bootstraps_from_the_state_reached_and_an_end_does_not():
    short, long = (
        Session("cartpole", "ppo", 0, {"max_episode_steps": limit}, copies=1, rollout=300) for limit in (5, 500)
    )
    cut, uncut = short.step(5)[-1], long.step(5)[-1]
    assert cut.truncated and cut.next_value == uncut.next_value != 0
    assert short.step()[-1].value != cut.next_value and not short.agent.rollout.goes_on[4]
    end = long.episode()[-1]
    assert end.terminated and end.next_value == 0 and end.delta == 1 - end.value


def test_a_limit_on_kl_ends_an_update_early():
    free, limited = (
        trained("cartpole", steps=60, **SMALL, epochs=30, lr=0.01, target_kl=kl).why() for kl in (0, 0.002)
    )
    assert limited.epochs_run < free.epochs_run == 30 and limited.kl > 0.002


def test_threads_change_nothing():
    one, two = (trained("pendulum", steps=20_000, threads=threads).state() for threads in (1, 2))
    assert_same(one | {"settings": np.zeros(1)}, two | {"settings": np.zeros(1)})


# Learning


@pytest.mark.parametrize("seed", range(3))
def test_it_balances_the_pole(seed):
    session = trained("cartpole", seed)
    assert session.evaluate(5).mean >= 475 and not session.doctor()


def test_it_swings_the_pendulum_up():
    session = trained("pendulum")
    assert session.evaluate(20).mean > -250 and not session.doctor()


def test_it_solves_a_lake_and_shows_its_tables():
    session = trained("frozenlake")
    assert session.evaluate(1).exact > 0.7 and not session.doctor()
    assert session.v[0] == pytest.approx(0.54, abs=0.06)  # the best policy's, at gamma 0.99
    assert session.export("policy.csv", "policy").read_text().startswith("state,left,down,right,up")


def test_it_drives_the_taxi():
    assert trained("taxi", 1000).evaluate(1).exact > 7.5


def test_the_defaults_need_no_scaling_of_inputs_rewards_or_actions():
    session = trained(Dock, budget=60_000)
    assert session.evaluate(20).mean > 20 * (1e6 - 100 * 400)  # random play stays about 2,800 away
    assert not session.doctor()


# The user's own network


class Both(nn.Module):
    def __init__(self, obs_dim, n_actions):
        super().__init__()
        self.body, self.pi, self.v = nn.Linear(obs_dim, 32), nn.Linear(32, n_actions), nn.Linear(32, 1)

    def forward(self, x):
        x = torch.tanh(self.body(x))
        return self.pi(x), self.v(x).squeeze(-1)


@pytest.mark.parametrize("network", [Both, lambda obs_dim, n_actions: nn.Linear(obs_dim, n_actions)])
def test_a_module_may_be_the_actor_or_both(network):
    session = trained("cartpole", steps=12_000, network=network, copies=32, rollout=32, lr=0.02, trial_every=0)
    assert (session.net.critic is None) == (network is Both)
    assert session.returns[-10:].mean() > 2 * session.returns[:100].mean()
    state = session.state()
    session.train(1100)
    session.back(1100)
    assert_same(session.state(), state)
    assert "actor" in str(session.show("net"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": nn.Sequential(nn.Linear(4, 2), nn.Softmax(1))}, "softmax"),
        ({"network": nn.Linear(4, 5)}, "2 outputs, or those and a value"),
        ({"copies": 1, "rollout": 1}, "2 or more"),
        ({"copies": 1024, "rollout": 10**7}, "rollout=10,000,000 needs"),
    ],
)
def test_bad_settings_are_refused_up_front(settings, message):
    with pytest.raises(Error, match=message):
        Session("cartpole", "ppo", **settings)


# Debugging


def test_the_users_action_is_taken_learned_from_and_replayed():
    session = Session("pendulum", "ppo", **SMALL)
    record = session.act("-1.5")[0]
    assert record.action == [-1.5] and session.agent.rollout.actions[0] == [-0.75]
    session.train(200)
    state = session.state()
    session.train(3)
    session.back(3)
    assert_same(session.state(), state)
    assert len(session.timeline()) == 68 and session.timeline()[0].record.action == [-1.5]


def test_keys_push_a_continuous_action_to_its_bounds():
    app = App()
    app.run("new pendulum ppo; play")
    game = app.viewer.mode.game
    for key, torque in ("left", "-2"), ("right", "2"):
        app.viewer.mode.pressed = None
        app.press(key)
        assert game.last_move.startswith(f"{torque}, reward")
    assert "torque" in app.text and any(key == "arrows" for key, *_ in keymap.keys(app.viewer))
    actions = actions_of(gym.spaces.Box(np.float32([1, -np.inf]), np.float32([3, np.inf])))
    assert actions.moves() == [("left", "1.0,0.0"), ("right", "3.0,0.0"), ("down", "1.0,-1.0"), ("up", "1.0,1.0")]


def test_edits_and_a_new_batch_take_effect_and_the_export_holds_the_policy():
    session = trained("pendulum", steps=60, **SMALL)
    session.tune(batch=7)
    session.net.log_std.data = torch.tensor([math.log(0.001)])
    nn.init.zeros_(session.net.actor.out.weight)
    nn.init.constant_(session.net.actor.out.bias, 0.25)
    assert session.step()[0].action == pytest.approx([0.5], abs=0.02)
    assert session.policy()(np.float32([1, 0, 0])).tolist() == [0.5]
    assert load_file(session.export("weights.safetensors")).keys() == session.net.state_dict().keys()
    assert session.step(57)[-1].updates == 2


def test_weights_that_overflow_pause_the_run_and_stay_out_of_the_state():
    session = trained("pendulum", steps=30, **SMALL)
    nn.init.constant_(session.net.actor.out.weight, 3e38)
    assert "diverged" in session.train().ending
    assert all(np.isfinite(array).all() for array in session.state().values())
    session.back(3)
    assert not session.train(100).ending


@pytest.mark.parametrize("name", ["rollout.slots", "rollout.actions", "facts"])
def test_a_damaged_index_is_refused(name):
    session = trained("cartpole", steps=30, **SMALL)
    state = session.state()
    state[name] += 10**6
    with pytest.raises(DamagedError):
        stepping.restore(session.agent, state)


@pytest.mark.parametrize(
    ("env", "settings", "problem"),
    [
        ("cartpole", {"lr": 0.1}, "too far"),
        ("pendulum", {"lr": 0.1}, "too far"),
        ("cartpole", {"lr": 1e-6}, "hardly move"),
        ("cartpole", {"clip": 0.001}, "are clipped"),
        ("pendulum", {"std": 0.01}, "stopped exploring"),
        ("cartpole", {"entropy_bonus": 3}, "keeps the policy random"),
        ("pendulum", {"entropy_bonus": 0.5}, "keeps the policy random"),
        ("pendulum", {"value_weight": 0}, "critic does not predict"),
    ],
)
def test_the_doctor_names_what_was_broken(env, settings, problem):
    session = trained(env, steps=80_000, trial_every=0, **settings)
    assert any(problem in finding.problem for finding in session.doctor()), session.doctor()


def test_the_doctor_asks_for_frames_where_one_hides_the_state_and_they_help():
    small = {"convs": "8x2/2", "hidden": "32", "lr": 3e-3, "trial_every": 0, "steps": 10_240}
    assert any(finding.fix.endswith("frames=4") for finding in trained(Drift, **small).doctor())
    assert trained(Drift, frames=4, **small).evaluate(50).mean > 0.9


def test_a_task_that_changes_as_it_runs_is_read_from_the_first_copy():
    session = trained("bandit", steps=8000, trial_every=0)
    assert session.evaluate(1).exact > 0.8 * session.evaluate(1).best
