"""What freezing needs to know of torch. It never imports torch: where there is a tensor, torch is loaded."""

import sys
from typing import Any

import numpy as np

from rlterm.core.arrays import Array


def torch() -> Any:
    return sys.modules.get("torch")


def is_tensor(kind: type) -> bool:
    return kind.__module__.startswith("torch") and kind in (torch().Tensor, torch().nn.Parameter)


def memory_of(tensor: Any) -> Array:
    """The whole storage under a tensor, shared with it."""
    size = tensor.untyped_storage().nbytes() // tensor.element_size()
    flat = tensor.detach().as_strided((size,), (1,), 0)
    return np.asarray((flat.view(torch().int16) if flat.dtype == torch().bfloat16 else flat).numpy())


def spent(data: Any) -> Any:
    """A tensor over `data` whose graph is used up, like a loss that is kept after its backward pass."""
    with torch().enable_grad():
        tensor = torch().zeros(data.shape, dtype=data.dtype, requires_grad=True).exp()
        tensor.backward(torch().zeros_like(tensor))
    tensor.data = data
    return tensor


class Graphs:
    """Tells the tensors that can still be differentiated from those whose graph a backward pass has used up."""

    def __init__(self) -> None:
        self._intact: set[Any] = set()
        self._saved: dict[type, list[str]] = {}

    def is_live(self, tensor: Any) -> bool:
        waiting, seen = [tensor.grad_fn], set()
        while waiting:
            if (node := waiting.pop()) is not None and node not in seen and node not in self._intact:
                if self._is_spent(node):
                    return False
                seen.add(node)
                waiting += [following for following, _ in node.next_functions]
        self._intact |= seen
        return True

    def _is_spent(self, node: Any) -> bool:
        if type(node) not in self._saved:  # torch's notes on autograd describe these attributes
            self._saved[type(node)] = [name.removeprefix("_raw") for name in dir(node) if name.startswith("_raw_saved")]
        try:
            for name in self._saved[type(node)]:
                getattr(node, name)
        except RuntimeError:
            return True
        return False
