import numpy as np
import pytest

from rlterm import Session


def test_the_share_of_optimal_pulls():
    session = Session("bandit", "epsilon-greedy", env_args={"values": [0, 5, 1, 2]}, epsilon=0.4)
    session.train(steps=20_000)
    assert session.show("chart", "optimal").figure().series[0].recent(0.5) == pytest.approx(0.7, abs=0.03)


def test_the_cars_moved():
    session = Session("car-rental", "value-iteration", env_args={"capacity": 6, "requests": (0, 4), "returns": (3, 0)})
    session.train()
    moves = session.show("policy").figure().values[::-1]
    assert moves[6, 0] > 3 and moves[0, 0] == 0 and np.all(moves <= np.arange(7)[:, None])
