"""POMCP, with or without a network, and Go-Explore."""

import numpy as np

from rlterm.agents.base import Agent
from rlterm.core.arrays import State, nested, part
from rlterm.session.format1.tape import OldTape
from rlterm.store.manifest import Manifest

ALGORITHMS = ("pomcp", "neural-pomcp", "go-explore")
_SEARCH = (
    "simulation tried tries prior c bonus rival rival_score depth simulated_return move move_tries move_value rebuilt"
)
_EXPLORATION = "cell cell_score seen region_chance cell_chance moves ended new bettered cells"
_WEIGHTS = [f"{layer}.{kind}" for layer in ("fc1", "fc2", "out") for kind in ("weight", "bias")]


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    neural, montezuma = manifest["algo"] == "neural-pomcp", "tried" in arrays
    if manifest["algo"] == "go-explore":
        tape = OldTape(arrays, _EXPLORATION.split(), ("score found", "cells", "rooms"))
        tape.steps["updates"] = 0 * tape.steps["step"]
    else:
        columns = f"{_SEARCH} loss {_EXPLORATION}" if montezuma else _SEARCH
        steps = (tape := OldTape(arrays, columns.split(), ("discounted return", "value", *["loss"] * neural))).steps
        steps |= {"updates": steps["simulation"].clip(max=1), "updated_action": steps["tried"]}
        steps["gamma"] = steps["gamma"] ** steps["depth"]
        steps["rewards"] = steps["simulated_return"] - steps["gamma"] * steps["bootstrap"]
    tape.write()
    if neural:
        _name_moments(arrays)
    if montezuma or manifest["algo"] == "go-explore":
        _complete_emulators(arrays, agent)


def _name_moments(arrays: State) -> None:
    """Adam's were each one flat array."""
    weights = {name: arrays[f"net.{name}"] for name in _WEIGHTS}
    for moment in ("net.adam.mean", "net.adam.square"):
        pieces = np.split(arrays.pop(moment), np.cumsum([each.size for each in weights.values()]))
        arrays |= {f"{moment}.{name}": pieces[i].reshape(weights[name].shape) for i, name in enumerate(weights)}
    arrays["net.adam.count"] = arrays["net.adam.count"].astype(float).reshape(1)


def _complete_emulators(arrays: State, agent: Agent) -> None:
    from rlterm.session.format1.atari import OldEmulators, repair_archive  # which loads ALE

    old = OldEmulators(agent.task)
    arrays |= nested("explored", part("expedition", arrays))
    for prefix in ("archive", "plans", "explored.archive", "explored.plans", "planner.belief"):
        if saved := part(prefix, arrays):
            arrays |= nested(prefix, old.consoles(saved, packed=prefix != "planner.belief"))
    if (archive := part("archive", arrays)) and repair_archive(agent.task, archive):
        arrays |= nested("archive", archive) | {name: a[:0] for name, a in arrays.items() if name.startswith("plans.")}
    if saved := part("world", arrays):
        arrays |= nested("world", old.state(saved))
