"""DQN's default runs beside Stable-Baselines3 with RL Zoo's settings. It takes about an hour.

Part of it: `python -m benchmarks.dqn cartpole`, or `python -m benchmarks.dqn pong 100 101`, with seeds.
"""

import gc
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import psutil

from benchmarks import _timing
from rlterm import Session

# For each Pong: its seeds, and the learning steps of SB3's whose time it is allowed. Seeds under 100 were tuned on.
PONGS = {"pong-classic": (range(100, 105), 16_000), "pong": (range(100, 103), 64_000)}
SPAWN = multiprocessing.get_context("spawn")


def timed(work, *args, **keywords):
    return _timing.timed(partial(work, *args, **keywords), repeats=1)[0]


def peer_on_cartpole():
    """Seconds for 50,000 steps."""
    from stable_baselines3 import DQN

    zoo = {"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000}
    zoo |= {"target_update_interval": 10, "train_freq": 256, "gradient_steps": 128}
    zoo |= {"exploration_fraction": 0.16, "exploration_final_eps": 0.04, "policy_kwargs": {"net_arch": [256, 256]}}
    return timed(DQN("MlpPolicy", "CartPole-v1", seed=100, **zoo).learn, 50_000)


def apart(peer):
    """In a process of its own, so that its memory is not counted as rlterm's."""
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(peer).result()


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


def cartpole(seeds):
    peer = apart(peer_on_cartpole)
    print(f"cartpole: SB3 takes {peer:.1f} s, so 475 is due in {peer / 20:.2f} s")
    Session("cartpole", "dqn", trial_start=0, trial_every=1000).train(1000)  # compiles
    for seed in seeds:
        session = Session("cartpole", "dqn", seed)
        seconds = timed(session.train)
        print(f"  seed {seed}: {session.evaluate(100).mean:.1f} in {seconds:.2f} s", flush=True)


def scored(path):
    scores = Session.open(path).evaluate(30)
    return f"{scores.mean:+.1f} (games from {min(scores.returns):+.0f} to {max(scores.returns):+.0f}), {scores.policy}"


def pong(env, seeds):
    """The peer is timed before each seed, since a shared machine's speed drifts."""
    print(f"{env}: +18 is due in the time of {PONGS[env][1]:,} steps of SB3")
    Session(env, "dqn", warmup=0, threads=1).train(400)  # compiles
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{env}-{seed}.rlterm") for seed in seeds]
        for seed, path in zip(seeds, paths, strict=True):
            speed, session = apart(peer_on_pong), Session(env, "dqn", seed)
            seconds, saving = timed(session.train), timed(session.save, path)
            memory = sum(each.memory_info().rss for each in (psutil.Process(), *psutil.Process().children()))
            print(
                f"  seed {seed}: {seconds:.0f} s, or {seconds * speed:,.0f} steps of SB3 at {speed:.0f} a second;",
                f"memory {memory / 1e9:.2f} GB; saved {path.stat().st_size / 1e6:.0f} MB in {saving:.2f} s",
                flush=True,
            )
            session.close()
            del session
            gc.collect()
        with ProcessPoolExecutor(mp_context=SPAWN) as pool:
            for seed, score in zip(seeds, pool.map(scored, paths), strict=True):
                print(f"  seed {seed}: {score}", flush=True)


def main(only=None, *seeds):
    seeds = [int(seed) for seed in seeds]
    if only in (None, "cartpole"):
        cartpole(seeds or range(100, 110))
    for env, (usual, _) in PONGS.items():
        if only in (None, env):
            pong(env, seeds or usual)


if __name__ == "__main__":
    main(*sys.argv[1:])
