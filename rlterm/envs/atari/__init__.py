"""The games of the Arcade Learning Environment (ALE)."""

from rlterm.envs.atari.task import Atari

__all__ = ["Atari"]
