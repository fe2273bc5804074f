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
        self._seed, self._is_installed = seed % 2**63, False
        self._python = random.Random(seed).getstate()
        self._bits: Any = np.random.MT19937(seed)
        self._spare_normal: float | None = None  # np.random.normal draws two at a time
        self._torch: Any = None  # until something draws from it, so that the state is the same without torch loaded

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        if self._is_installed:
            yield
            return
        self._swap()
        try:
            with self._torch_installed():
                yield
        finally:
            self._swap()

    def _swap(self) -> None:
        python, bits = random.getstate(), np.random.mtrand.get_bit_generator()
        numpy: Any = np.random.get_state(legacy=False)
        random.setstate(self._python)
        np.random.mtrand.set_bit_generator(self._bits)
        if self._spare_normal is not None:
            np.random.set_state({**self._bits.state, "has_gauss": 1, "gauss": self._spare_normal})
        self._python, self._bits, self._spare_normal = python, bits, numpy["gauss"] if numpy["has_gauss"] else None
        self._is_installed = not self._is_installed

    @contextlib.contextmanager
    def _torch_installed(self) -> Iterator[None]:
        if (generator := getattr(torch := sys.modules.get("torch"), "default_generator", None)) is None or not torch:
            yield
            return
        outer = generator.get_state()
        generator.manual_seed(self._seed) if self._torch is None else generator.set_state(torch.tensor(self._torch))
        before = generator.get_state()
        try:
            yield
        finally:
            if not before.equal(after := generator.get_state()):
                self._torch = after.numpy()
            generator.set_state(outer)

    def state(self) -> State:
        """Call this only while the generators are not installed."""
        assert not self._is_installed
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
