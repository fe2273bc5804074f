"""DQN's default runs on CartPole and Pong, beside Stable-Baselines3 with RL Zoo's settings. It takes half an hour.

Part of it: `python -m benchmarks.dqn cartpole`, or `python -m benchmarks.dqn pong 120 121`, with seeds.
On Pong, the seeds before those below were seen while tuning.
"""

import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from benchmarks import _timing
from rlterm import Session

# For each Pong: its seeds, and the learning steps of SB3's whose time it is allowed.
PONGS = {"pong-classic": (range(110, 120), 6000), "pong": (range(111, 114), 24_000)}


def timed(work, *args, **keywords):
    return _timing.timed(partial(work, *args, **keywords), repeats=1)[0]


def apart(work, *args):
    """In a process of its own, so that its memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *args).result()


def peer_on_cartpole():
    """Seconds for 50,000 steps."""
    from stable_baselines3 import DQN

    zoo = {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
    zoo |= {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128}
    zoo |= {"exploration_fraction": 0.16, "exploration_final_eps": 0.04, "policy_kwargs": {"net_arch": [256, 256]}}
    return timed(DQN("MlpPolicy", "CartPole-v1", seed=100, **zoo).learn, 50_000)


def peer_on_pong(steps=3000):
    """Steps a second, once learning has started."""
    import ale_py  # noqa: F401
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    zoo = {"learning_rate": 1e-4, "batch_size": 32, "train_freq": 4, "target_update_interval": 1000}
    env = VecFrameStack(make_atari_env("PongNoFrameskip-v4", seed=100), 4)
    model = DQN("CnnPolicy", env, buffer_size=4000, learning_starts=100, exploration_final_eps=0.01, **zoo)
    model.learn(200)
    return steps / timed(model.learn, steps, reset_num_timesteps=False)


@cache
def peer_speed():
    return apart(peer_on_pong)


def cartpole(seeds):
    peer = apart(peer_on_cartpole)
    print(f"cartpole: SB3 takes {peer:.1f} s, so 475 is due in {peer / 100:.2f} s")
    Session("cartpole", "dqn", budget=4000).train()  # compiles
    for seed in seeds:
        session = Session("cartpole", "dqn", seed)
        seconds = timed(session.train)
        print(f"  seed {seed}: {session.evaluate(100).mean:.1f} in {seconds:.2f} s, 1/{peer / seconds:.0f}", flush=True)


def atari_run(env, seed, games, speed, settings):
    """One line on a run: its score, its time in the peer's steps, its memory and its save."""
    Session(env, "dqn", copies=2, warmup=0, budget=40, trial_every=40, trial_games=1, trial_steps=2).train()  # compiles
    session = Session(env, "dqn", seed, **settings)
    seconds = timed(session.train)
    with tempfile.TemporaryDirectory() as folder:
        saving = timed(session.save, path := Path(folder, "run.rlterm"))
        size = path.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    scores = session.evaluate(games)
    return scores.mean, (
        f"{scores.mean:,.1f} over {games} games ({min(scores.returns):,.0f} to {max(scores.returns):,.0f}) after "
        f"{session.steps:,} steps in {seconds:.0f} s, or {seconds * speed:,.0f} of SB3's steps at {speed:.0f}/s; "
        f"{peak / 1e9:.2f} GB at most; saved {size / 1e6:.0f} MB in {saving:.2f} s"
    )


def atari(env, seed, games=30, **settings):
    score, line = apart(atari_run, env, seed, games, peer_speed(), settings)
    print(f"  {env}, seed {seed}: {line}", flush=True)
    return score


def main(only=None, *seeds):
    seeds = [int(seed) for seed in seeds]
    if only in (None, "cartpole"):
        cartpole(seeds or range(100, 110))
    for env, (usual, allowed) in PONGS.items():
        if only in (None, env):
            print(f"{env}: +18 is due in the time of {allowed:,} steps of SB3")
            for seed in seeds or usual:
                atari(env, seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
