"""POMCP, with or without a network, and Go-Explore."""

from rlterm.agents.base import Agent
from rlterm.core.arrays import State
from rlterm.session.format1.tape import OldTape
from rlterm.store.manifest import Manifest

ALGORITHMS = ("pomcp", "neural-pomcp", "go-explore")
_SEARCH = ("simulation", "tried", "tries", "prior", "c", "bonus", "rival", "rival_score", "depth", "simulated_return")
_MOVE = ("move", "move_tries", "move_value", "rebuilt")
_EXPLORATION = (
    "cell",
    "cell_score",
    "seen",
    "region_chance",
    "cell_chance",
    "moves",
    "ended",
    "new",
    "bettered",
    "cells",
)


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    if manifest["algo"] == "go-explore":
        tape = OldTape(arrays, _EXPLORATION, ("score found", "cells", "rooms"))
        tape.steps["updates"] = 0 * tape.steps["step"]
    else:
        columns = (*_SEARCH, *_MOVE, *("loss", *_EXPLORATION) * ("tried" in arrays))
        tape = OldTape(
            arrays, columns, ("discounted return", "value", *["loss"] * (manifest["algo"] == "neural-pomcp"))
        )
        tape.steps |= {"updates": tape.steps["simulation"].clip(max=1), "updated_action": tape.steps["tried"]}
    tape.write()
