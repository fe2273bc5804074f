"""The state of someone else's Python objects as named arrays and back, exactly and without pickle."""

from rlterm.core.freeze.generators import Generators
from rlterm.core.freeze.memory import Memory
from rlterm.core.freeze.pool import from_bytes, to_bytes
from rlterm.core.freeze.scope import UnfreezableError

__all__ = ["Generators", "Memory", "UnfreezableError", "from_bytes", "to_bytes"]
