"""The book's gridworlds: each is a map, with the settings that go with it."""

from typing import Any, NamedTuple


class BookGrid(NamedTuple):
    gamma: float
    limit: int
    arguments: dict[str, Any]


_COSTLY_STEPS = {"step_reward": -1.0, "goal_reward": -1.0}

GRIDS = {
    # Example 3.5
    "gridworld": BookGrid(0.9, 100, {"desc": ["SSSSS"] * 5, "jumps": [[1, 21, 10], [3, 13, 5]], "bump_reward": -1.0}),
    # Example 4.1
    "small-gridworld": BookGrid(1.0, 1000, {"desc": ["GSSS", "SSSS", "SSSS", "SSSG"], **_COSTLY_STEPS}),
    # Example 6.5
    "windy": BookGrid(
        1.0,
        1000,
        {
            "desc": ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3,
            "wind": [0, 0, 0, 1, 1, 1, 2, 2, 1, 0],
            **_COSTLY_STEPS,
        },
    ),
    # Example 8.1
    "maze": BookGrid(
        0.95, 1000, {"desc": [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]}
    ),
}


def _barrier(row: str) -> list[str]:
    return ["........G", ".........", ".........", row, ".........", "...S....."]


# Examples 8.2 and 8.3
CHANGES: dict[str, dict[str, Any]] = {
    "blocking": {"desc": _barrier("########."), "later_desc": _barrier(".########"), "change_at": 1000},
    "shortcut": {"desc": _barrier(".########"), "later_desc": _barrier(".#######."), "change_at": 3000},
}
