"""DQN, whose weights lay in torch's order, and whose replay held every frame whole."""

from typing import cast

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.deep.dqn import DQN
from rlterm.core.arrays import Array, State, nested, part, require_indices
from rlterm.core.compiled import kernel
from rlterm.core.errors import require
from rlterm.envs.atari import Atari
from rlterm.envs.preprocessing import Frames
from rlterm.session.format1.atari import OldEmulators
from rlterm.session.format1.tape import OldTape
from rlterm.session.format1.worlds import old_bounds, world_state
from rlterm.store.manifest import Manifest

ALGORITHMS = ("dqn",)
_COLUMNS = ("update", "sample_action", "sample_steps", "sample_ended", "target", "loss", "batch_loss", "mean_q")


def prepare(manifest: Manifest, arrays: State) -> None:
    manifest["settings"]["conv_bias"] = True  # convolutions always learned their biases


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    old, dqn = arrays.copy(), cast(DQN, agent)
    arrays.clear()
    arrays |= nested("tape", part("tape", old)) | {"rng": old["rng"], "episodes": old["episodes"].copy()}

    tape = OldTape(arrays, [*_COLUMNS, *(f"r{k}" for k in range(dqn.settings.n_step))], ("loss", "mean Q", "greedy"))
    tape.steps |= {"updates": tape.steps["update"].clip(max=1), "updated_action": tape.steps["sample_action"]}
    arrays["episodes"][0] = 0 if tape.ended()[-1] else (tape.steps["episode_return"][-1], tape.steps["t"][-1])
    tape.write()

    task = dqn.task
    emulators = OldEmulators(task) if isinstance(task, Atari) else None
    for name in (f"copy.{copy}" for copy in range(dqn.settings.copies)):
        saved = part(name, old)
        arrays |= nested(name, emulators.state(saved) if emulators else world_state(task, saved, dqn.seed))

    updates, gathered, best_step, best_score, largest_reward, largest_value = old["facts"]
    arrays["facts"] = np.array([updates, gathered, largest_reward, largest_value])
    arrays |= {"trials.facts": np.array([best_step, best_score, 0, 0]), "trials.best": _weights(dqn, old["best"])}
    flat = {"weights", "target", "average", "adam.mean", "adam.square"} & old.keys()
    arrays |= {name: _weights(dqn, old[name]) for name in flat} | _scaling(dqn, old["offset"])
    if "target" in old:
        arrays |= {"adam.count": old["adam.count"].astype(float).reshape(1)} | _replay(dqn, part("replay", old))


def _weights(agent: DQN, old: Array) -> Array:
    views = agent.network.split(new := np.zeros_like(agent.network.weights)).values()
    ends = np.cumsum([view.size for view in views])
    require(old.shape == (ends[-1],), "the number of weights")
    for view, piece in zip(views, np.split(old, ends[:-1]), strict=True):
        view[...] = piece.reshape(view.shape)
    return new


def _scaling(agent: DQN, offset: Array) -> State:
    """It is put in force now, for replay's frames."""
    scaling = agent.preprocessor.arrays()
    if scaling:
        scaling["offset"][:] = offset
    if "gain" in scaling and agent.settings.normalize:
        low, high = old_bounds(agent.task)
        scaling["gain"][:] = 2 / (high - low)
    agent.preprocessor.rescaled()
    return scaling


def _replay(agent: DQN, old: State) -> State:
    """Each ring's frames are stored again, oldest first."""
    frames, replay, copies, slots = old["frames"], agent.replay, agent.settings.copies, len(old["ages"])
    if agent.task.states:
        require_indices(frames, agent.task.states, "a state in replay")
    frames = frames.astype(np.uint8 if agent.task.gives_pixels else int if agent.task.states else float, copy=False)
    width = 1 if agent.task.states else np.prod(agent.preprocessor.shape) // agent.settings.frames
    require(frames.shape[1:] == (width,) and slots == agent.settings.buffer // copies * copies, "the size of replay")
    require_indices(old["newest"], len(frames), "replay's place")
    priorities = old["tree"][len(old["tree"]) // 2 :]
    agent.store.clear()
    for copy in range(copies):
        order = (old["newest"][copy] + copies + np.arange(0, slots, copies)) % slots
        order = order[order < len(frames)]
        first = (old["ages"][order] == 0) | (order == order[0])
        _store(agent.store.frames, copy, frames, order, first, new := np.zeros_like(order))
        for name in "actions", "rewards", "endings":
            replay.arrays()[name][new] = old[name][order]
        replay.priorities()[new] = priorities[order]
    replay.top[:] = old["top"]
    return nested("replay", replay.arrays()) | nested("frames", agent.store.state())


@kernel
def _store(store: Frames, copy: int, frames: Array, order: Array, first: Array, slots: Array) -> None:
    for i in range(len(order)):
        slots[i] = store.add_frame(copy, frames[order[i]], first[i])
