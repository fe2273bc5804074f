"""Vector envs: copies of an environment that step together, from Python or from inside a kernel."""

from rlterm.core.random import derive
from rlterm.envs.atari import Atari
from rlterm.envs.resize import Resize
from rlterm.envs.task import Task
from rlterm.envs.vector.base import Outcome, VectorEnv
from rlterm.envs.vector.emulators import AtariVectorEnv
from rlterm.envs.vector.worlds import GymVectorEnv, SimulatorVectorEnv
from rlterm.envs.worlds import Simulator

__all__ = ["Outcome", "VectorEnv", "vector_env"]


def vector_env(task: Task, count: int, seed: int, purpose: str = "copy", resize: Resize | None = None) -> VectorEnv:
    """Atari's screens come through `resize`. Other observations come as the task encodes them."""
    seeds = [derive(seed, f"{purpose} {i}") for i in range(count)]
    if isinstance(task, Atari):
        assert resize, "Atari screens need a size"
        return AtariVectorEnv(task, seeds, resize)
    worlds = [task.world(seed) for seed in seeds]
    return (SimulatorVectorEnv if isinstance(worlds[0], Simulator) else GymVectorEnv)(task, worlds)
