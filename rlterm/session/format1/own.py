"""Users' own agents."""

from rlterm.agents.base import Agent
from rlterm.core.arrays import State
from rlterm.session.format1.tape import OldTape
from rlterm.store.manifest import Manifest


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    OldTape(arrays, own_curves=["distance"]).write()
