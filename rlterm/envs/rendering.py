"""An env's own drawing of itself."""

import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from rich.text import Text

from rlterm.core.figures import Figure, Note, Picture
from rlterm.core.usercode import blamed


def rendering(env: gym.Env[Any, Any] | None, mode: str) -> Figure | None:
    """In the mode "ansi" or "rgb_array", if the env has that one and it works here."""
    if env is None or mode not in env.metadata.get("render_modes", ()):
        return None
    inner = env.unwrapped
    attributes, inner.render_mode = dict(vars(inner)), mode
    with blamed(f"{type(inner).__name__}.render"), warnings.catch_warnings(action="ignore"):
        try:
            drawn: Any = inner.render()
        except (gym.error.DependencyNotInstalled, ImportError, NotImplementedError):
            return None
        finally:  # a surface kept from drawing would make the env's state depend on who looked
            vars(inner).clear()
            vars(inner).update(attributes)
    if isinstance(drawn, str):
        return Note(Text.from_ansi(drawn).plain.splitlines())
    if np.ndim(drawn) not in (2, 3):
        return None
    pixels = np.atleast_3d(drawn)
    pixels = pixels * 255 if pixels.dtype.kind in "bf" and pixels.max() <= 1 else pixels
    return Picture(pixels[..., [0, 1, 2] if pixels.shape[2] >= 3 else [0, 0, 0]].astype(np.uint8))
