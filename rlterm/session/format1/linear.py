"""The linear methods."""

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import LinearWeights
from rlterm.core.arrays import State
from rlterm.core.tape import NO_ACTION
from rlterm.panels.weights import tracked
from rlterm.session.format1.tape import OldTape
from rlterm.session.format1.worlds import old_bounds
from rlterm.store.manifest import Manifest

ALGORITHMS = ("semi-gradient-td", "gradient-mc")
_COLUMNS = ("next_action", "next_choice", "target", "weight", "weight_before", "weight_gradient", "weight_after")
_RUNNERS_UP = ("weight2", "change2", "weight3", "change3")


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    (weights,) = (part for part in agent.parts().others if isinstance(part, LinearWeights))
    tape = OldTape(arrays, (*_COLUMNS, *_RUNNERS_UP), ["value error", *tracked(weights)])
    steps = tape.steps
    if manifest["algo"] == "gradient-mc":
        steps |= {"updates": steps["t"] * tape.ended(), "rewards": steps["target"]}
    if manifest["algo"] == "gradient-mc" or len(weights.w) == 1:
        steps["next_action"] = 0 * steps["t"] + NO_ACTION
    tape.write()
    if agent.task.variables:
        low, high = old_bounds(agent.task)
        arrays |= {"centre": (low + high) / 2, "scale": 2 / np.maximum(high - low, 1e-9)}
