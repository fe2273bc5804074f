"""Montezuma's Revenge: Go-Explore with each kind of cell, and neural-pomcp under sticky actions."""

import time

import gymnasium as gym

from rlterm import Session

SEED, SECONDS = 100, 600
TARGETS = {"pixels": 4753, "ram": 10_000}


def replayed(route):
    """A route's score in a fresh Gymnasium env."""
    env = gym.make("ale_py:ALE/MontezumaRevenge-v5", repeat_action_probability=0.0)
    env.reset()
    return sum(env.step(action)[1] for action in route)


def go_explore(cells, seed=SEED):
    """Until the score passes its target, or the time is up."""
    session = Session("montezuma", "go-explore", seed, cells=cells)
    session.break_when(f"episode_return >= {TARGETS[cells]}")
    seconds, archive = session.train(seconds=SECONDS).seconds, session.agent.phase.archive.cells
    rooms = len(set(archive["room"]))
    session.close()
    print(
        f"Go-Explore, cells from {cells}, seed {seed}: {archive['score'].max():,.0f} (target {TARGETS[cells]:,}) after "
        f"{session.steps:,} explorations in {seconds:.0f} s; {archive.size:,} cells, {rooms} rooms; "
        f"the route replays to {replayed(session.policy().actions):,.0f}",
        flush=True,
    )


def neural_pomcp(seed=SEED + 1, games=5):
    session = Session("montezuma", "neural-pomcp", seed)
    prepared, began = session.train().seconds, time.perf_counter()
    scores = session.evaluate(games)
    print(
        f"neural-pomcp, seed {seed}, prepared in {prepared:.0f} s: mean {scores.mean:,.0f} (target 400) of "
        f"{scores.returns}, in games that took {(time.perf_counter() - began) / games:.0f} s each",
        flush=True,
    )


def main():
    for cells in TARGETS:
        go_explore(cells)
    neural_pomcp()
