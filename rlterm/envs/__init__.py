"""Environments: tasks, their known models, and worlds whose state can be saved."""
