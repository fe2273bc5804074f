"""Figures of what an agent has: a table, a policy, weights, a network, a tree. They know no algorithm."""

from rlterm.panels import book, networks, policy, script, search, weights  # noqa: F401  (each registers its kinds of part)
from rlterm.panels.display import Panels
from rlterm.panels.overview import curves_of, featured, gauges_of, panels_of

__all__ = ["Panels", "curves_of", "featured", "gauges_of", "panels_of"]
