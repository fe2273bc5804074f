"""Sweeps: every combination of some algorithms and settings, over several seeds."""
