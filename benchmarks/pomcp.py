"""POMCP's speed beside pomdp_py's, its returns, and the network's worth on RockSample(7,8)."""

import time

from rlterm import Session
from rlterm.envs.hidden.rocksample import LAYOUTS

SEED, DEPTH = 100, 30


def peer_speed(simulations=20_000):
    import pomdp_py
    from pomdp_py.problems.rocksample import rocksample_problem as peer

    start = peer.State((0, 3), (peer.RockType.GOOD,) * 8, False)
    rocks = {place: rock for rock, place in enumerate(LAYOUTS[7, 8])}
    agent = peer.RockSampleProblem(7, 8, start, rocks, peer.init_particles_belief(8, 200, start)).agent
    planner = pomdp_py.POMCP(
        max_depth=DEPTH,
        discount_factor=0.95,
        num_sims=simulations,
        exploration_const=15,
        rollout_policy=agent.policy_model,
    )
    began = time.process_time()
    planner.plan(agent)
    return planner.last_num_sims / (time.process_time() - began)


def our_speed(simulations=20_000):
    """The same search: the first move, random rollouts, and a node for every simulation."""
    policy = Session(
        "rocksample", "pomcp", SEED, simulations=simulations, depth=DEPTH, preferred=False, patience=1
    ).policy()
    policy(0)
    began = time.process_time()
    for _ in range(20):
        policy.reset()
        policy(0)
    return 20 * simulations / (time.process_time() - began)


def seconds_a_move(session, episodes=20):
    policy, env, moves = session.policy(), session.task.make(), 0
    policy(0)
    began = time.process_time()
    for episode in range(episodes):
        policy.reset()
        observation, ended = env.reset(seed=episode)[0], False
        while not ended:
            observation, _, terminated, truncated, _ = env.step(policy(observation))
            moves, ended = moves + 1, terminated or truncated
    return (time.process_time() - began) / moves


def report(label, session, episodes):
    scores, seconds = session.evaluate(episodes), seconds_a_move(session)
    print(
        f"{label}: {scores.mean:.2f} (95%: {scores.interval[0]:.2f} to {scores.interval[1]:.2f}) over {episodes} "
        f"episodes, {session.settings.simulations:,} simulations and {1000 * seconds:.2f} ms a move",
        flush=True,
    )
    return seconds


def speed():
    ours, theirs = our_speed(), peer_speed()
    print(f"Simulations a second at depth {DEPTH}: {ours:,.0f}; pomdp_py {theirs:,.0f}; {ours / theirs:.0f} times")


def returns():
    report("Tiger (optimum 19.37)", Session("tiger", "pomcp", SEED), 1000)
    report("RockSample(7,8) (published 20.71)", Session("rocksample", "pomcp", SEED), 500)


def network():
    neural = Session("rocksample", "neural-pomcp", SEED)
    print(f"Trained the network in {neural.train().seconds:.0f} s")
    seconds = report("neural-pomcp", neural, 500)
    plain = Session("rocksample", "pomcp", SEED, preferred=False, simulations=10 * neural.settings.simulations)
    plain_seconds = report("pomcp without advice, 10 times the simulations", plain, 500)
    plain.tune(simulations=round(plain.settings.simulations * seconds / plain_seconds))
    report("pomcp without advice, the same time", plain, 500)


def main():
    speed()
    returns()
    network()
