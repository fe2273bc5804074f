"""PPO on Pendulum, CartPole and LunarLander, beside Stable-Baselines3. It takes six minutes.

One row: `python -m benchmarks.ppo pendulum`, `cartpole`, `lunarlander` or `others`, with seeds if you like.
Seeds under 100 were tuned on, and for LunarLander those under 105.
The peer gets one thread.
"""

import sys
import time

import numpy as np

from rlterm import Session
from rlterm.agents.policy import Policy
from rlterm.analysis.evaluate import play

PENDULUM_STEPS = 300_000
PENDULUM = {"copies": 4, "rollout": 1024, "batch": 256, "epochs": 2, "hidden": "64,64", "budget": PENDULUM_STEPS}
PEER_PENDULUM = {"n_steps": 1024, "batch_size": 256, "n_epochs": 2}
ZOO_LANDER = {"n_steps": 1024, "batch_size": 64, "n_epochs": 4, "gamma": 0.999, "gae_lambda": 0.98, "ent_coef": 0.01}
ZOO_LANDER_STEPS, ZOO_LANDER_TIMED = 1_000_000, 8 * 16 * 1024


def timed(work, *args):
    """Seconds on the clock, and of CPU."""
    start = time.perf_counter(), time.process_time()
    work(*args)
    return np.subtract((time.perf_counter(), time.process_time()), start)


def told(seconds):
    return f"{seconds[0]:.3g} s ({seconds[1]:.3g} of CPU)"


def peer(env, copies, seed, **settings):
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(1)
    return PPO("MlpPolicy", make_vec_env(env, copies, seed), seed=seed, device="cpu", **settings)


def trained(env, seed, env_args=None, **settings):
    """A session, and the seconds that it took to train, compiling aside."""
    Session(env, "ppo", 0, env_args, **settings).step()
    session = Session(env, "ppo", seed, env_args, **settings)
    return session, timed(session.train)


def pendulum(seeds=range(100, 110)):
    """The peer gets rlterm's discount and its falling learning rate, and plays the same 100 episodes."""
    session = Session("pendulum", "ppo", **PENDULUM)
    rate = {"learning_rate": lambda left: session.settings.lr * max(left, 0), "gamma": session.settings.gamma}
    model, policy = peer("Pendulum-v1", 4, seeds[0], **PEER_PENDULUM, **rate), Policy(session.task)
    peer_seconds = timed(model.learn, PENDULUM_STEPS)
    policy.decide = lambda observation: model.predict(observation, deterministic=True)[0]
    peer_return = play(session.task, policy, 100, 100, lambda _: None).mean()
    print(f"pendulum: SB3 takes {told(peer_seconds)}, and scores {peer_return:.0f}")
    for threads in 1, 2:
        sessions, seconds = zip(
            *(trained("pendulum", seed, threads=threads, **PENDULUM) for seed in seeds), strict=True
        )
        clock, cpu = peer_seconds / (median := np.median(seconds, axis=0))
        print(f"  threads={threads}: {median[0]:.3f} s, {clock:.0f}x as fast ({cpu:.0f}x by CPU)", flush=True)
    returns = [each.evaluate(100, seed=100).mean for each in sessions]
    print(f"  it scores {np.mean(returns):.0f}, from {min(returns):.0f} to {max(returns):.0f} by seed")


def scores(env, seeds, env_args=None):
    for seed in seeds:
        session, seconds = trained(env, seed, env_args)
        result = session.evaluate(100)
        mean, spread = result.mean if result.exact is None else result.exact, np.std(result.returns)
        print(f"  seed {seed}: {mean:.4g}, less its deviation {mean - spread:.4g}, in {told(seconds)}", flush=True)


def cartpole(seeds=range(100, 110)):
    print("cartpole: 475 is due on every seed")
    scores("cartpole", seeds)


def lunarlander(seeds=range(105, 110)):
    model = peer("LunarLander-v3", 16, seeds[0], **ZOO_LANDER)
    seconds = timed(model.learn, ZOO_LANDER_TIMED) * ZOO_LANDER_STEPS / ZOO_LANDER_TIMED
    print(f"lunarlander: RL Zoo's recipe takes {told(seconds)}, scaled up from its first {ZOO_LANDER_TIMED:,} steps")
    print(f"  so 200 is due in {told(seconds / 5)}", flush=True)
    scores("lunarlander", seeds)


def others(seeds=range(100, 103)):
    for env, env_args in ("acrobot", None), ("frozenlake", None), ("lunarlander", {"continuous": True}):
        print(env, env_args or "")
        scores(env, seeds, env_args)


def main(only=None, *seeds):
    for row in pendulum, cartpole, lunarlander, others:
        if only in (None, row.__name__):
            row(*[[int(seed) for seed in seeds]] * bool(seeds))


if __name__ == "__main__":
    main(*sys.argv[1:])
