"""A user's agent class under rlterm, beside the same class in its own plain Gymnasium loop."""

import random
import statistics
import time
from collections import defaultdict
from pathlib import Path

import gymnasium as gym
import torch

from rlterm import Session
from rlterm.core.usercode import load

EXAMPLES = Path(__file__).parents[1] / "docs/examples"


class Lists:
    """About the least work that Q-learning in Python can be, so rlterm's own share is at its largest."""

    def __init__(self, n_actions):
        self.q, self.n, self.epsilon = defaultdict(lambda: [0.0] * n_actions), n_actions, 0.1

    def act(self, state):
        row = self.q[state]
        return random.randrange(self.n) if random.random() < self.epsilon else row.index(max(row))

    def learn(self, state, action, reward, next_state, terminated, truncated):
        row = self.q[state]
        row[action] += 0.1 * (reward + (0 if terminated else 0.99 * max(self.q[next_state])) - row[action])


class Reinforce:
    def __init__(self, n_inputs, n_actions):
        self.net = torch.nn.Sequential(torch.nn.Linear(n_inputs, 64), torch.nn.ReLU(), torch.nn.Linear(64, n_actions))
        self.optimiser, self.log_probs = torch.optim.Adam(self.net.parameters(), 1e-4), []

    def act(self, state):
        policy = torch.distributions.Categorical(logits=self.net(torch.from_numpy(state)))
        self.log_probs.append(policy.log_prob(action := policy.sample()))
        return action.item()

    def learn(self, state, action, reward, next_state, terminated, truncated):
        if terminated or truncated:
            self.optimiser.zero_grad()
            (-torch.stack(self.log_probs) @ torch.arange(len(self.log_probs), 0.0, -1)).backward()
            self.optimiser.step()
            self.log_probs = []


def plain_loop(env, agent, steps):
    state, _ = env.reset(seed=0)
    for _ in range(steps):
        action = agent.act(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        agent.learn(state, action, reward, next_state, terminated, truncated)
        state = env.reset()[0] if terminated or truncated else next_state


def speed(steps, work, *arguments):
    start = time.process_time()
    work(*arguments)
    return steps / (time.process_time() - start)


def main():
    example, corridor = load(f"{EXAMPLES}/my_agent.py")[0], load(f"{EXAMPLES}/corridor.py")[0]
    envs = {
        "frozenlake": lambda: gym.make("FrozenLake-v1"),
        "blackjack": lambda: gym.make("Blackjack-v1"),
        "cartpole": lambda: gym.make("CartPole-v1"),
        "corridor": lambda: gym.make(gym.envs.registration.EnvSpec("Corridor", corridor, max_episode_steps=10_000)),
        "corridor, unwrapped": corridor,
    }
    runs = [(example, env, 40_000) for env in ("frozenlake", "corridor", "corridor, unwrapped")]
    runs += [(Lists, env, 100_000) for env in ("frozenlake", "blackjack", "corridor", "corridor, unwrapped")]
    print(f"{'agent':10} {'env':20} {'plain':>9} {'rlterm':>9}  share (steps a CPU second, median of 3)")
    for cls, env, steps in [*runs, (Reinforce, "cartpole", 3000)]:
        pairs = []
        for _ in range(3):
            session, other = (Session(corridor if "corridor" in env else env, cls) for _ in range(2))
            session.step()
            pairs.append(
                (speed(steps, plain_loop, envs[env](), other.agent.own, steps), speed(steps, session.train, steps))
            )
        plain, ours = map(statistics.median, zip(*pairs, strict=True))
        print(f"{cls.__name__:10} {env:20} {plain:9,.0f} {ours:9,.0f}  {ours / plain:.0%}")
