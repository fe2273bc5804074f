"""DQN."""

from rlterm.agents.base import Agent
from rlterm.core.arrays import State, nested, part
from rlterm.session.format1.tape import OldTape
from rlterm.session.format1.worlds import world_state
from rlterm.store.manifest import Manifest

ALGORITHMS = ("dqn",)
_COLUMNS = ("update", "sample_action", "sample_steps", "sample_ended", "target", "loss", "batch_loss", "mean_q")


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    rewards = [f"r{k}" for k in range(manifest["settings"]["n_step"])]
    tape = OldTape(arrays, [*_COLUMNS, *rewards], ("loss", "mean Q", "greedy"))
    tape.steps |= {"updates": tape.steps["update"].clip(max=1), "updated_action": tape.steps["sample_action"]}
    tape.write()
    for copy in range(manifest["settings"]["copies"]):
        if "console" not in (saved := part(f"copy.{copy}", arrays)):
            for name in nested(f"copy.{copy}", saved):
                del arrays[name]
            arrays |= nested(f"copy.{copy}", world_state(agent.task, saved, agent.seed))
