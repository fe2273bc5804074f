"""A reinforcement-learning playground and debugger for the terminal."""

from typing import TYPE_CHECKING

from rlterm.core.errors import Error
from rlterm.core.version import VERSION

if TYPE_CHECKING:
    from rlterm.experiments.sweeps.sweep import sweep
    from rlterm.session import Script, Session

__version__ = VERSION
__all__ = ["Error", "Script", "Session", "sweep"]


def __getattr__(name: str) -> object:
    # The front ends import this package too, and must not pay for numba.
    if name in ("Script", "Session"):
        from rlterm import session

        return getattr(session, name)
    if name == "sweep":
        from rlterm.experiments.sweeps.sweep import sweep

        return sweep
    raise AttributeError(f"module 'rlterm' has no attribute {name!r}")
