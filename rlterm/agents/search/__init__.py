"""Agents that search with a simulator: POMCP, POMCP guided by a network, and Go-Explore."""
