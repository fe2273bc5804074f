"""The one migration: a session saved in format 1, changed in memory into one of today's.

Each module here converts one family of agents. Its `prepare` may change the manifest before the run is built
from it, and its `convert` changes the arrays into those that the newly built agent restores.
"""

from types import ModuleType

from rlterm.agents.base import Agent
from rlterm.core.arrays import State
from rlterm.session.format1 import deep, linear, own, search, tabular, worlds
from rlterm.store.manifest import Manifest


def _family(manifest: Manifest) -> ModuleType:
    return next((each for each in (tabular, linear, deep, search) if manifest["algo"] in each.ALGORITHMS), own)


def prepare(manifest: Manifest, arrays: State) -> None:
    worlds.prepare(manifest)
    if any(name.endswith(("console", "consoles")) for name in arrays):  # Atari, whose frames were not pooled
        manifest["env_args"]["pool"] = False
    if step := getattr(_family(manifest), "prepare", None):
        step(manifest, arrays)


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    worlds.convert(arrays, agent)
    _family(manifest).convert(manifest, arrays, agent)
