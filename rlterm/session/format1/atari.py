"""Format 1's emulators, which kept an RGB screen and only what ALE itself saves."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlterm.agents.search.go_explore.archive import NO_MOVE, joined, split
from rlterm.agents.search.go_explore.explorer import pack, unpack
from rlterm.core.arrays import State, require_indices
from rlterm.envs.atari.emulator import Emulator


class OldEmulators:
    """What was not saved is taken from a game under way. Most games draw it all again at every frame."""

    def __init__(self, task: Any) -> None:
        self._emulator = emulator = Emulator(task.emulation)
        for _ in range(60):
            emulator.press(0)
        self._missing = emulator.console.save().tobytes()[len(emulator.ale.cloneState().serialize()) :]

    def state(self, saved: State) -> State:
        """Of one emulator."""
        emulator = self._emulator
        emulator.console.load(np.frombuffer(saved["console"].tobytes() + self._missing, np.uint8))
        colours, pixels = np.unique(saved["screen"] @ (1, 2**8, 2**16), return_inverse=True)
        emulator.game.frames[:] = (colours[:, None] == emulator.palette @ (1, 2**8, 2**16)).argmax(axis=1)[pixels]
        emulator.game.counters[:] = *saved["counters"], emulator.ale.lives()
        return {name: array.copy() for name, array in emulator.state().items()} | {"rng": saved["rng"]}

    def consoles(self, saved: State, packed: bool) -> State:
        """Many, joined end to end."""
        each = split(saved, len(saved["console_sizes"]))
        whole = ((unpack(console).tobytes() if packed else console) + self._missing for console in each)
        return joined([zlib.compress(console, 1) if packed else console for console in whole])


def repair_archive(task: Any, archive: State) -> bool:
    """Restoring was not exact, above all in Q*bert. Where that shows, take each cell from a replay, and return True."""
    actions, previous, tips = (archive[name].tolist() for name in ("action", "previous", "tip"))
    require_indices(archive["action"], len(task.actions), "a route's action")
    require_indices(archive["previous"], np.arange(len(previous)), "a route", NO_MOVE)
    emulator = Emulator(task.emulation)
    start = pack(emulator), 0.0

    def replay(moves: Sequence[int], wanted: set[int]) -> dict[int, tuple[bytes, float]]:
        """The console and the score after each wanted move."""
        after, last, score = {NO_MOVE: start}, None, 0.0
        for move in moves:
            if previous[move] != last:
                console, score = after[previous[move]]
                emulator.console.load(unpack(console))
            last, score = move, score + emulator.press(actions[move])
            if move in wanted:
                after[move] = pack(emulator), score
        return after

    best = int(np.lexsort((archive["length"], -archive["score"]))[0])
    route = [tips[best]]
    while route[-1] != NO_MOVE:
        route.append(previous[route[-1]])
    if replay(route[-2::-1], {tips[best]})[tips[best]][1] == archive["score"][best] and task.game != "qbert":
        return False
    after = replay(
        range(len(actions)), {*tips, *(before for move, before in enumerate(previous) if before != move - 1)}
    )
    consoles, scores = zip(*(after[tip] for tip in tips), strict=True)
    archive |= {"score": np.array(scores), **joined(list(consoles))}
    return True
