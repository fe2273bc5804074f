"""The latest step, marked on maps: where it began and ended, the way there, and the entries that it changed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.core.arrays import Array
from rlterm.core.figures import CHANGED, PLANNED, Board, Cell, Explanation, Field, Figure, Move, Tone
from rlterm.core.tape import Step
from rlterm.envs.grid import Grid
from rlterm.envs.task import Task

TRAIL = 12  # steps
_ARROWS = {(0, -1): "←", (1, 0): "↓", (0, 1): "→", (-1, 0): "↑", (1, -1): "↙", (1, 1): "↘", (-1, 1): "↗", (-1, -1): "↖"}


def state_at(grid: Grid, cell: Cell) -> int:
    place = cell[0] * grid.shape[1] + cell[1]
    return place if grid.states is None else int(grid.states[place])


def names(task: Task, grid: Grid) -> Callable[[Cell], str] | None:
    """Of the state in each cell, unless the rows and columns already name it."""
    return None if grid.column_labels else lambda cell: task.describe(state_at(grid, cell))


def field(task: Task, grid: Grid, table: Array, **marks: Any) -> Field:
    labels: dict[str, Any] = {"row_labels": grid.row_labels, "column_labels": grid.column_labels}
    glyphs = task.actions.glyphs or task.actions.names
    return Field(grid.of(table), glyphs, grid.blocked, caption=grid.caption, names=names(task, grid), **labels, **marks)


def ending(agent: Agent) -> Step | None:
    """The latest step, if it ended an episode. The screen stays with that episode until the next step."""
    latest = agent.recording.latest(1) if agent.parts().acts else []
    return next((step for step, _ in latest if step.terminated or step.truncated), None)


def on_field(agent: Agent, grid: Grid) -> dict[str, Any]:
    """The marks of a `Field`."""
    if not (latest := agent.recording.latest(1)):
        return {}
    step, updates = latest[0]
    changed = updates[updates["after"] != updates["before"]]
    kinds = zip(changed["planned"].tolist(), changed["updated_state"].astype(int).tolist(), strict=True)
    signs = {grid.place(state): PLANNED if planned else CHANGED for planned, state in sorted(set(kinds), reverse=True)}
    reached = grid.place(int(step.next_state)) if agent.parts().acts else None
    return {"marked": grid.place(int(step.state)), "reached": reached, "signs": signs}


def with_states(why: Explanation, agent: Agent, step: Step) -> Explanation:
    if agent.task.states < 2 or why.states:
        return why
    states: list[tuple[str, Tone]] = [(agent.task.describe(int(step.state)), "state")]
    if agent.parts().acts:
        states.append((agent.task.describe(int(step.next_state)), "next"))
    return replace(why, states=states)


def world(agent: Agent) -> Figure:
    """The world as the latest step left it, which at an episode's end is before the next begins."""
    parts, steps = agent.parts(), agent.recording.steps(TRAIL)
    task, scene = agent.task.current(parts.world), parts.scene()
    if not (parts.acts and len(steps) and parts.until_move == 1 and agent.layout.unit == "step"):
        return named(scene, task, parts.tables().here) if parts.tables else scene
    steps = steps[steps["copy"] == 0] if "copy" in (steps.dtype.names or ()) else steps  # of a vector env
    last = steps[-1]
    ended = last.terminated or last.truncated
    if task.states > 1:
        if ended and type(final := task.scene(np.array([int(last.next_state)]))) is type(scene):
            scene = final
        scene = with_move(scene, task, steps["state"][-int(last.t) :], int(last.action), int(last.next_state))
    elif ended and task.variables and f"state[{len(task.variables) - 1}]" in last.dtype.names:
        final = task.scene(np.array([last[f"state[{i}]"] for i in range(len(task.variables))]))
        scene = final if type(final) is type(scene) else scene
    return scene


def named(scene: Figure, task: Task, state: int) -> Figure:
    """A board with the name of each cell's state."""
    if isinstance(scene, Board) and (grid := task.grid(state)) and grid.shape == scene.tiles.shape:
        return replace(scene, names=names(task, grid))
    return scene


def with_move(scene: Figure, task: Task, path: Any, action: int, reached: int) -> Figure:
    """`path` holds the episode's latest states, up to the one in which the action was taken."""
    if not (isinstance(scene, Board) and scene.agent and len(path)) or _place(task, reached) != scene.agent:
        return named(scene, task, reached)
    *trail, origin = (_place(task, int(state)) or scene.agent for state in path)
    chosen, went = task.actions.label(action), _ARROWS.get((scene.agent[0] - origin[0], scene.agent[1] - origin[1]))
    by_chance = task.model is not None and task.model.probability[int(path[-1]), action].max() < 1
    slip = went if went and went != chosen and chosen in _ARROWS.values() and by_chance else ""
    caption = f"{chosen} slipped {slip}" if slip else f"chose {chosen}" + ", stayed" * (origin == scene.agent)
    glyph = task.actions.glyphs[action : action + 1] or chosen
    moved = replace(scene, move=Move(origin, glyph, slip, trail), caption=scene.caption or caption)
    return named(moved, task, reached)


def _place(task: Task, state: int) -> Cell | None:
    scene = task.scene(np.array([state]))
    return scene.agent if isinstance(scene, Board) else None
