"""Users' scripts under `python` and under `rlterm run`: the time from their first step to their end, and their results.

With `cpu` as an argument it counts the process's CPU time, which a busy machine disturbs less.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

TIMED = """
import time, numpy as np, gymnasium as gym
{setup}
began = None
def begin():
    global began
    began = began or time.{clock}()
{loop}
print("took", time.{clock}() - began, steps, result)
"""
TABULAR = """
rng, steps, epsilon, gamma = np.random.default_rng(0), 0, 1.0, 0.95
env.reset(seed=0)
while steps < {count}:
    state, done = env.reset()[0], False
    while not done:
        action = int(rng.integers(env.action_space.n) if rng.random() < epsilon else q[state].argmax())
        after, reward, terminated, truncated, _ = env.step(action)
        steps or begin()
        q[state][action] += 0.1 * (reward + gamma * q[after].max() * (not terminated) - q[state][action])
        state, done, steps = after, terminated or truncated, steps + 1
    epsilon = max(0.1, epsilon * 0.999)
result = sum(row.sum() for row in (q.values() if isinstance(q, dict) else q))
"""
CORRIDOR = """
class Corridor(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(10), gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        self.x = 0
        return 0, {}
    def step(self, action):
        self.x = max(0, self.x + 2 * action - 1)
        return self.x, float(self.x == 9), self.x == 9, False, {}
env, q = Corridor(), np.zeros((10, 2))
"""
DQN = """
import torch
torch.manual_seed(0), torch.set_num_threads(1)
env, rng = gym.make("CartPole-v1"), np.random.default_rng(0)
net = torch.nn.Sequential(torch.nn.Linear(4, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2))
optimizer, memory, state = torch.optim.Adam(net.parameters()), [], env.reset(seed=0)[0]
"""
DQN_LOOP = """
for steps in range(1, 8001):
    action = int(rng.integers(2) if rng.random() < 0.2 else net(torch.from_numpy(state)).argmax())
    after, reward, terminated, truncated, _ = env.step(action)
    begin()
    memory.append((state, action, after, terminated))
    state = env.reset()[0] if terminated or truncated else after
    if steps % 4 == 0:
        s, a, s2, end = (torch.tensor(np.array(x)) for x in zip(*(memory[i] for i in rng.integers(steps, size=32))))
        loss = (net(s)[range(32), a] - 1 - 0.9 * ~end * net(s2).amax(1).detach()).square().mean()
        optimizer.zero_grad(), loss.backward(), optimizer.step()
result = loss.item()
"""
VECTOR = """
state, result = envs.reset(seed=0)[0], 0
for steps in range(16, 16 * 30_001, 16):
    state, rewards, *_ = envs.step((state[:, 2] > 0).astype(int))
    begin()
    result += rewards.sum()
"""
SCRIPTS = {
    "a hand-made corridor": (CORRIDOR, TABULAR.format(count=400_000)),
    "FrozenLake, an array": ('env, q = gym.make("FrozenLake-v1"), np.zeros((16, 4))', TABULAR.format(count=100_000)),
    "Blackjack, a defaultdict": (
        'import collections\nenv, q = gym.make("Blackjack-v1"), collections.defaultdict(lambda: np.zeros(2))',
        TABULAR.format(count=25_000),
    ),
    "16 native CartPoles": ('envs = gym.make_vec("CartPole-v1", 16)', VECTOR),
    "a torch DQN": (DQN, DQN_LOOP),
}


def _run(*command):
    done = subprocess.run([sys.executable, *command], input="", capture_output=True, text=True, check=True)
    seconds, steps, result = re.search(r"took (\S+) (\d+) (\S+)", done.stdout).groups()
    return float(seconds) / int(steps) * 1e6, result


def main():
    clock = "process_time" if "cpu" in sys.argv else "perf_counter"
    print(f"{'µs a step':26}{'python':>9}{'rlterm':>9}{'more':>8}{'':7}  result")
    with tempfile.TemporaryDirectory() as folder:
        for name, (setup, loop) in SCRIPTS.items():
            file = Path(folder, "timed.py")
            file.write_text(TIMED.format(setup=setup, loop=loop, clock=clock))
            pairs = [(_run(file), _run("-m", "rlterm", "run", file)) for _ in range(2)]
            (plain, expected), (followed, result) = map(min, zip(*pairs, strict=True))
            same = "the same" if result == expected else "DIFFERS"
            print(f"{name:26}{plain:9.2f}{followed:9.2f}{followed - plain:+8.2f}{followed / plain - 1:+7.0%}  {same}")


if __name__ == "__main__":
    main()
