"""Format 1's emulators, which kept an RGB screen and only what ALE itself saves."""

import zlib
from typing import Any

import numpy as np

from rlterm.agents.search.go_explore.archive import joined, split
from rlterm.agents.search.go_explore.explorer import unpack
from rlterm.core.arrays import State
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
