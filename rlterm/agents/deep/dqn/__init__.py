"""Deep Q-learning. `algorithm` is the method, and `agent` sets it up, saves it and shows it."""

from rlterm.agents.deep.dqn.agent import DQN

__all__ = ["DQN"]
