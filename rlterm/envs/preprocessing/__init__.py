"""From observations to a network's inputs, by way of a compact store of frames. Nothing here knows an algorithm."""

from rlterm.envs.preprocessing.frames import Frames, FrameStore
from rlterm.envs.preprocessing.preprocessor import PreprocessingSettings, Preprocessor, preprocessor

__all__ = ["FrameStore", "Frames", "PreprocessingSettings", "Preprocessor", "preprocessor"]
