"""Proximal policy optimisation. `algorithm` is the method, and `agent` sets it up, saves it and shows it."""

from rlterm.agents.deep.ppo.agent import PPO

__all__ = ["PPO"]
