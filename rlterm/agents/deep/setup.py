"""What any deep method needs to set a network up for a task, and to let the user look inside it."""

from dataclasses import replace
from typing import Any

import numpy as np

from rlterm.agents import network_part
from rlterm.agents.deep.greedy import Actor
from rlterm.agents.deep.settings import NetworkSettings
from rlterm.agents.network_part import Gradient, Screen
from rlterm.core.arrays import Array
from rlterm.core.errors import UnsuitableError
from rlterm.core.figures import Figure, Picture
from rlterm.core.random import generator
from rlterm.core.words import number
from rlterm.envs.preprocessing import Frames, Preprocessor
from rlterm.envs.task import Task
from rlterm.envs.vector import VectorEnv
from rlterm.networks.adam import Adam
from rlterm.networks.build import from_layers, from_module
from rlterm.networks.layers import Layer
from rlterm.networks.network import Network

_MOST_STATES = 100_000
_CHUNK = 256  # observations valued at once


def as_seen_by_network(task: Task) -> Task:
    """For `Agent.accept`."""
    task = task.as_vector()
    if task.states > _MOST_STATES:
        raise UnsuitableError(f"gives each state an input of its own, and {task.title} has over {_MOST_STATES:,}")
    return task


def picture_defaults(task: Task) -> dict[str, Any]:
    """An env that stacks frames itself needs no more, and a tiny picture needs no convolutions."""
    side, kind = min(task.observations.shape[:2]), task.observations.kind
    chosen = {"colour": kind == "rgb", "frames": 1 if kind == "frames" else 4}
    return chosen if side >= 48 else chosen | {"size": side, "convs": "none"}


def new_network(
    settings: NetworkSettings,
    preprocessor: Preprocessor,
    layers: list[Layer],
    batch: int,
    seed: int,
    value: bool = False,
) -> Network:
    """The user's own module if they gave one, with as many outputs as `layers` has, or with `value` maybe one more."""
    shape, sparse, device = preprocessor.shape, preprocessor.sparse, settings.device.replace("auto", "cpu")
    if settings.network:
        given = getattr(settings.network, "given", settings.network)
        return from_module(shape, given, layers[-1].shape[0], batch, seed, sparse, device, value)
    return from_layers(shape, layers, batch, seed, sparse, device)


def device_notices(settings: NetworkSettings, network: Network) -> list[str]:
    if settings.device != "cuda":
        return []
    return [
        "CUDA has not been tested." if network.device == "cuda" else "torch finds no CUDA device, so it uses the CPU."
    ]


def inputs_at(frames: Frames, network: Network, held: Array, count: int) -> Array:
    """Up to `count` inputs: the present one, and then some from all over the slots that are `held`."""
    spread = held[np.linspace(0, len(held) - 1, min(len(held), count - 1)).astype(int)]
    slots = np.append(frames.newest[0], spread)
    room = network.twin(len(slots), network.weights)
    frames.write_inputs(slots, room.passes, 0, generator(0, "unused"))
    return room.read(len(slots))


def outputs_for(preprocessor: Preprocessor, network: Network, observations: Array) -> Array:
    """As if each of these encoded observations had lasted."""
    actor, outputs = Actor(preprocessor, network.twin(_CHUNK, network.weights), _CHUNK), []
    padded = np.resize(observations, (-(-len(observations) // _CHUNK), _CHUNK, *observations.shape[1:]))
    for chunk in padded.astype(np.int64 if preprocessor.task.states else float):
        actor.reset()
        outputs.append(actor.outputs(chunk).copy())
    return np.concatenate(outputs)[: len(observations)]


def adam_gradients(network: Network, adam: Adam, lr: float, epsilon: float) -> dict[str, Gradient]:
    if not (count := float(adam.taken[0])):
        return {}
    mean, root = adam.first_moment / (1 - 0.9**count), np.sqrt(adam.second_moment / (1 - 0.999**count))
    means, roots, steps = map(network.split, (mean, root, lr * mean / (root + epsilon)))
    return {name: Gradient(means[name], roots[name], steps[name]) for name in means}


def back_end(network: Network) -> str:
    return "Compiled, on the CPU" if network.layers else f"Run by torch, on {network.device}"


def scene_of(envs: VectorEnv, score: float) -> Figure:
    scene = envs.scene()
    if isinstance(scene, Picture):  # a game's own digits are too small to read
        return replace(scene, caption=f"{envs.task.score} {number(score)}")
    return scene


def part_of(preprocessor: Preprocessor, envs: VectorEnv, **more: Any) -> network_part.Network:
    """`more` gives the fields that only the agent knows, such as `live`, `inputs` and `gradients`."""

    def screen() -> Screen:
        assert preprocessor.resize
        seen = envs.outcome.observations[0]
        pixels = envs.scene().pixels if seen.ndim == 1 else preprocessor.task.observations.figure(seen).pixels  # type: ignore[attr-defined]
        return Screen(pixels, preprocessor.resize.top, preprocessor.resize.bottom)

    return network_part.Network(
        input_name=preprocessor.input_name,
        screen=screen if preprocessor.resize else None,
        here=lambda: envs.outcome.observations[0],
        gradients_note="From Adam: rms over about 1,000 updates, the histogram over about 10.",
        **more,
    )
