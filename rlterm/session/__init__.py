"""A run as users handle it: stepping, training, going back, showing and saving."""

from rlterm.session.script import Script
from rlterm.session.session import Session

__all__ = ["Script", "Session"]
