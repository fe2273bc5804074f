"""A run's own copy of the global generators of `random`, NumPy and torch, which users' code often draws from."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from rlterm.core.arrays import State


class Generators:
    def __init__(self, seed: int) -> None:
        self._is_installed = False
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self._seed = seed % 2**63
        self._python = random.Random(seed).getstate()
        self._bits: Any = np.random.MT19937(seed)
        self._spare_normal: float | None = None  # np.random.normal draws two at a time
        self._torch: Any = None  # until something draws from it, so that the state is the same without torch loaded
        self._torch_at_entry: Any = None

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        if self._is_installed:
            yield
            return
        outer = random.getstate(), np.random.mtrand.get_bit_generator(), _spare_normal()
        torch: Any = sys.modules.get("torch")
        if generator := getattr(torch, "default_generator", None):
            outer_torch = generator.get_state()
            generator.manual_seed(self._seed) if self._torch is None else generator.set_state(torch.tensor(self._torch))
            self._torch_at_entry = generator.get_state()
        _install(self._python, self._bits, self._spare_normal)
        self._is_installed = True
        try:
            yield
        finally:
            self._read_back()
            self._is_installed, self._torch_at_entry = False, None
            _install(*outer)
            if generator:
                generator.set_state(outer_torch)

    def _read_back(self) -> None:
        self._python, self._spare_normal = random.getstate(), _spare_normal()
        if self._torch_at_entry is not None:
            now = sys.modules["torch"].get_rng_state()
            self._torch = self._torch if now.equal(self._torch_at_entry) else now.numpy()
            self._torch_at_entry = now

    def state(self) -> State:
        if self._is_installed:
            self._read_back()
        numpy: Any = self._bits.state["state"]
        spares = [np.inf if spare is None else spare for spare in (self._python[2], self._spare_normal)]
        return {
            "python": np.array(self._python[1], np.uint32),
            "numpy": np.append(numpy["key"], np.uint32(numpy["pos"])),
            "spare_normals": np.array(spares),
            "torch": np.zeros(0, np.uint8) if self._torch is None else self._torch,
            "seed": np.array([self._seed]),
        }

    def restore(self, state: State) -> None:
        python, self._spare_normal = (None if np.isinf(spare) else float(spare) for spare in state["spare_normals"])
        self._python = (random.Random.VERSION, tuple(state["python"].tolist()), python)
        random.Random().setstate(self._python)  # which checks it
        key, position = state["numpy"][:-1], int(state["numpy"][-1])
        if not 0 <= position <= len(key):
            raise ValueError("a generator's position")
        self._bits.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
        self._torch, self._seed = state["torch"].copy() if len(state["torch"]) else None, int(state["seed"][0])


def _spare_normal() -> float | None:
    state: Any = np.random.get_state(legacy=False)
    return state["gauss"] if state["has_gauss"] else None


def _install(python: Any, bits: Any, spare_normal: float | None) -> None:
    random.setstate(python)
    np.random.mtrand.set_bit_generator(bits)
    if spare_normal is not None:
        np.random.set_state({**bits.state, "has_gauss": 1, "gauss": spare_normal})
