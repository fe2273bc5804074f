"""Tasks whose state is hidden. Importing this package registers them with Gymnasium."""

from typing import Any

import gymnasium as gym

gym.register("rlterm/Tiger-v0", "rlterm.envs.hidden.tiger:TigerEnv", max_episode_steps=100)
gym.register("rlterm/RockSample-v0", "rlterm.envs.hidden.rocksample:RockSampleEnv", max_episode_steps=100)
gym.register("rlterm/FoggyLake-v0", "rlterm.envs.hidden.foggy_lake:FoggyLakeEnv", max_episode_steps=100)

SHORT_NAMES: dict[str, tuple[str, dict[str, Any]]] = {
    "tiger": ("rlterm/Tiger-v0", {}),
    "rocksample": ("rlterm/RockSample-v0", {}),
    "foggy-lake": ("rlterm/FoggyLake-v0", {}),
}
TASKS = {
    "TigerEnv": "hidden.tiger:Tiger",
    "RockSampleEnv": "hidden.rocksample:RockSample",
    "FoggyLakeEnv": "hidden.foggy_lake:FoggyLake",
}
