"""All that rlterm takes from ALE beyond its public Python interface.

That interface holds the GIL, so kernels call the C++ behind it. Its saved state is incomplete, so the rest is read
from memory. The names and offsets are those of ale-py 0.12's releases, for Linux and macOS.
"""

import ctypes
import inspect
import sys
from typing import Any

import numpy as np
from ale_py import ALEInterface, ALEState, LoggerMode, roms

from rlterm.core.arrays import Array
from rlterm.core.errors import DamagedError, Error, require
from rlterm.core.native import address_of, foreign

ALEInterface.setLoggerMode(LoggerMode.Error)
_LIBRARY = ctypes.CDLL(inspect.getfile(ALEInterface))

# For kernels. Each takes a console's `address` first.
act = foreign(_LIBRARY, "_ZN3ale12ALEInterface3actENS_6ActionEf", "int32", "intp", "int32", "float32")
reset_game = foreign(_LIBRARY, "_ZN3ale12ALEInterface10reset_gameEv", "void", "intp")
lives = foreign(_LIBRARY, "_ZN3ale12ALEInterface5livesEv", "int32", "intp")
game_over = foreign(_LIBRARY, "_ZNK3ale12ALEInterface9game_overEb", "uint8", "intp", "int32")
game_truncated = foreign(_LIBRARY, "_ZNK3ale12ALEInterface14game_truncatedEv", "uint8", "intp")

_screen_of = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)(("_ZNK3ale12ALEInterface9getScreenEv", _LIBRARY))

# The video chip, or TIA. Its masks say where each object is drawn, and point into these tables.
_TIA = np.dtype(
    {
        "names": ["class", "mid_frame", "buffers", "cursor", "masks", "greyed"],
        "formats": ["i8", "u1", "2i8", "i8", "6i8", "u1"],
        "offsets": [0, 0x31, 0x38, 0x48, 0x2F8, 0x34A],
    }
)
_TABLE_SIZES = {"BallMask": 5120, "MissleMask": 40960, "PlayerMask": 20480, "Playfield": 1280, "DisabledMask": 640}
_TABLES = [
    (address_of(_LIBRARY, f"_ZN3ale6stella3TIA{len(name) + 8}our{name}TableE"), size)
    for name, size in _TABLE_SIZES.items()
]
_MASK_SIZES = (160, 160, 160, 160, 160, 640)  # in bytes
_TIA_BYTES = 4 * (3 + 2 * len(_MASK_SIZES))  # as saved here
_BUFFER_SIZE = 160 * 300

# The way to each object from the console's address: at each offset lies a pointer to the next.
_TO_TIA, _TO_SCORER = (0, 0x28, 0x28), (0x10,)
_TO_CARTRIDGE = (*_TO_TIA, -0x8, 0x20)

# Plain numbers that ALE saves wrongly or not at all in some games: their object, their offset and their size.
_UNSAVED = {
    "atlantis2": (_TO_SCORER, 20, 4),
    "chopper_command": (_TO_SCORER, 8, 1),
    "demon_attack": (_TO_SCORER, 24, 1),
    "hangman": (_TO_SCORER, 12, 8),
    "miniature_golf": (_TO_SCORER, 8, 20),
    "pitfall2": (_TO_CARTRIDGE, 0x5168 if sys.platform == "darwin" else 0x5170, 8),
    "video_checkers": (_TO_SCORER, 16, 1),
    "video_cube": (_TO_SCORER, 20, 8),
}


def buttons_of(env: Any) -> tuple[int, ...]:
    """ALE's code for each action of an `AtariEnv`."""
    return tuple(action.value for action in env._action_set)


def _follow(address: int, *offsets: int) -> int:
    for offset in offsets:
        address = ctypes.c_size_t.from_address(address + offset).value
    return address


class Console:
    """An Atari 2600 with a game in it, and no sticky actions: ALE keeps the held action outside its saved state."""

    def __init__(self, game: str, mode: int | None, difficulty: int | None, frame_limit: int) -> None:
        self.game, self.ale = game, ALEInterface()
        self.ale.setFloat("repeat_action_probability", 0.0)
        self.ale.setInt("random_seed", 0)
        self.ale.setInt("max_num_frames_per_episode", frame_limit)
        self.ale.loadROM(str(roms.get_rom_path(game)))
        if mode is not None:
            self.ale.setMode(mode)
        if difficulty is not None:
            self.ale.setDifficulty(difficulty)

        self.address = id(self.ale) + ctypes.c_int32.from_address(id(self.ale) + 16).value  # as nanobind lays it out
        self._tia = self._memory(_follow(self.address, *_TO_TIA) - 0x10, _TIA.itemsize).view(_TIA)[0]
        if self._tia["class"] != address_of(_LIBRARY, "_ZTVN3ale6stella3TIAE") + 16:
            raise Error("this build of ale-py is not laid out as its releases are. Install one of those.")
        height, width = self.ale.getScreenDims()
        self.screen = self._memory(_follow(_screen_of(self.address), 8), height * width).reshape(height, width)
        self._buffers = {start: self._memory(start, _BUFFER_SIZE) for start in self._tia["buffers"].tolist()}
        way, offset, size = _UNSAVED.get(game, (_TO_SCORER, 0, 0))
        self._unsaved = self._memory(_follow(self.address, *way) + offset, size)

    def _memory(self, address: int, size: int) -> Array:
        cells: Any = (ctypes.c_uint8 * size).from_address(address)
        cells.owner = self.ale  # so that the memory lasts as long as any view of it
        return np.ctypeslib.as_array(cells)

    def palette(self) -> Array:
        """The red, green and blue of each value that `screen` can hold."""
        shown = self.screen.copy()
        self.screen.flat[:256] = range(256)
        colours = self.ale.getScreenRGB().reshape(-1, 3)[:256].copy()
        self.screen[:] = shown
        return colours

    def frame_buffers(self) -> list[Array]:
        """The frame being drawn and the one before. What a game does not draw over shows again."""
        return [self._buffers[start] for start in self._tia["buffers"].tolist()]

    def save(self) -> Array:
        """As bytes, all that decides the game's future. The frame buffers decide only pictures, and are left out."""
        tia = self._tia
        extra = [tia["mid_frame"], tia["greyed"], tia["cursor"] - tia["buffers"][0]]
        for mask in tia["masks"].tolist():
            extra += next((i, mask - start) for i, (start, size) in enumerate(_TABLES) if 0 <= mask - start < size)
        parts = self.ale.cloneState().serialize(), self._unsaved.tobytes(), np.array(extra, "<u4").tobytes()
        return np.frombuffer(b"".join(parts), np.uint8)

    def load(self, saved: Array) -> None:
        """The frame buffers are cleared, so that nothing depends on what ran here before."""
        data, tia, cut = saved.tobytes(), self._tia, -_TIA_BYTES - len(self._unsaved)
        try:
            self.ale.restoreState(ALEState(data[:cut]))
        except (SystemError, RuntimeError, ValueError, MemoryError):
            raise DamagedError(f"an emulator's state is not one of {self.game}") from None
        self._unsaved[:] = saved[cut:-_TIA_BYTES]
        mid_frame, greyed, cursor, *places = np.frombuffer(data[-_TIA_BYTES:], "<u4").tolist()
        masks = list(zip(places[::2], places[1::2], _MASK_SIZES, strict=True))
        inside = all(table < len(_TABLES) and offset + size <= _TABLES[table][1] for table, offset, size in masks)
        require(inside and cursor <= _BUFFER_SIZE - 160, "an emulator's video state")
        tia["mid_frame"], tia["greyed"], tia["cursor"] = mid_frame > 0, greyed > 0, tia["buffers"][0] + cursor
        tia["masks"] = [_TABLES[table][0] + offset for table, offset, _ in masks]
        for buffer in self._buffers.values():
            buffer.fill(0)
