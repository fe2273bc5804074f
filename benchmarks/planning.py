"""Solving a 256x256 lake beside QuantEcon, at equal accuracy."""

from functools import partial

import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

from benchmarks._timing import timed
from rlterm import Session

GAMMA, EPSILON = 0.999, 1e-6


def solved(algo, lake, **settings):
    session = Session("frozenlake", algo, env_args=lake, gamma=GAMMA, **settings)
    session.train()
    return session


def quantecon_problem(model):
    """The same model in state-action form, with one more state for the end."""
    states, actions, outcomes = model.probability.shape
    pairs = states * actions
    rows = np.append(np.repeat(np.arange(pairs), outcomes), pairs)
    moves = sparse.csr_matrix((np.append(model.probability, 1), (rows, np.append(model.successor, states))))
    s, a = np.divmod(np.arange(pairs + 1), actions)
    return DiscreteDP(np.append(model.expected_reward, 0), moves, GAMMA, s, a)


def main():
    lake = {"size": 256, "holes": 0.05, "map_seed": 100}
    truth = solved("value-iteration", lake, theta=1e-14)
    problem, peers = quantecon_problem(truth.task.model), {}
    for method, more in (("vi", {}), ("mpi", {"k": 10}), ("mpi", {"k": 20}), ("mpi", {"k": 50})):
        seconds, result = timed(partial(problem.solve, method, epsilon=EPSILON, max_iter=10**6, **more))
        peers[f"{method} {more}"] = seconds, abs(result.v[:-1] - truth.v).max()
    name, (peer, allowed) = min(peers.items(), key=lambda each: each[1])
    print(f"QuantEcon's best is {name}: {peer:.2f} s with error {allowed:.1e}, model building aside")
    for algo in ("value-iteration", "policy-iteration"):
        for theta in 10.0 ** -np.arange(7, 14):  # the loosest that is at least as accurate
            if (error := abs(solved(algo, lake, theta=theta).v - truth.v).max()) <= allowed:
                break
        seconds, _ = timed(partial(solved, algo, lake, theta=theta))
        print(f"{algo}, theta {theta:.0e}: {seconds:.2f} s with error {error:.1e}, all included: {peer / seconds:.1f}x")
        print(f"{algo}, default theta: {peer / timed(partial(solved, algo, lake))[0]:.1f}x")
