"""The tasks of Sutton and Barto's book, second edition. Importing this package registers them with Gymnasium."""

from typing import Any

import gymnasium as gym

from rlterm.envs.book.grids import GRIDS

SHORT_NAMES: dict[str, tuple[str, dict[str, Any]]] = {}
TASKS = {"BlackjackEnv": "book.blackjack:Blackjack"}  # by the name of the env's class


def _register(name: str, task: str, limit: int, /, **arguments: Any) -> None:
    env_id = f"rlterm/{name.title().replace('-', '')}-v0"
    gym.register(env_id, f"{__name__}.{task}Env", max_episode_steps=limit, kwargs=arguments)
    SHORT_NAMES[name] = env_id, {}
    TASKS[f"{task.partition(':')[2]}Env"] = f"book.{task}"


_register("bandit", "bandit:Bandit", 1000)
_register("car-rental", "car_rental:CarRental", 100)
_register("gambler", "gambler:Gambler", 10_000)
_register("random-walk", "random_walk:RandomWalk", 100_000)
_register("max-bias", "max_bias:MaxBias", 1000)
_register("baird", "baird:Baird", 1000)
_register("short-corridor", "short_corridor:ShortCorridor", 1000)
for _name, _grid in GRIDS.items():
    _register(_name, "gridworld:Gridworld", _grid.limit, **_grid.arguments)
