"""Runs side by side: their curves, the settings that differ, and where their policies disagree."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Chart, Figure, Note, Sheet, Stack, Tone
from rlterm.core.usercode import blamed
from rlterm.core.words import number
from rlterm.envs.task import Task
from rlterm.envs.truth import live_states
from rlterm.panels import curves_of

_LISTED = 8
_PLAYED = 300  # steps over which policies without a table are compared


def curves(agents: Mapping[str, Agent], marks: list[tuple[int, str]]) -> Figure:
    """The first run's main curve, for every run that has one of that name."""
    first = next(iter(agents.values()))
    shared = [{each.name for each in curves_of(agent)} for agent in agents.values()]
    names = [each.name for each in curves_of(first)]
    name = next((name for name in names[:2] if all(name in each for each in shared)), names[0])
    series = [
        dataclasses.replace(each, name=run)
        for run, agent in agents.items()
        for each in curves_of(agent)
        if each.name == name
    ]
    return Chart(series, marks, f"{first.layout.unit}s", title=name)


def differences(descriptions: Mapping[str, Mapping[str, Any]]) -> Figure:
    names = dict.fromkeys(name for description in descriptions.values() for name in description)
    table = {name: [description.get(name, "") for description in descriptions.values()] for name in names}
    rows = [
        [name, *(f"{value!s:.20}" for value in values)]
        for name, values in table.items()
        if values != values[:1] * len(values)
    ]
    return Sheet(["differs", *descriptions], rows) if rows else Note(["The settings are the same."])


def disagreement(agents: Mapping[str, Agent]) -> Figure:
    task, *others = (agent.task for agent in agents.values())
    if any((other.observation_space, other.actions) != (task.observation_space, task.actions) for other in others):
        return Note([("The tasks differ, so the policies cannot be compared.", "dim")])
    policies = [agent.policy() for agent in agents.values()]
    chances = [chances for policy in policies if (chances := policy.chances()) is not None]
    if len(chances) == len(policies):
        return _over_states(task, agents, np.stack([each.argmax(axis=1) for each in chances]))

    rows: list[list[Any]] = []
    with blamed(task.title), task.make() as env:
        observation, _ = env.reset(seed=0)
        for t in range(1, _PLAYED + 1):
            actions = [policy.decide(observation) for policy in policies]
            if len(set(actions)) > 1:
                values = zip(task.variables[:4], task.encode(observation), strict=False)
                where = " ".join(f"{name} {number(value, 2)}" for name, value in values)
                rows.append([str(t), *(task.actions[action] for action in actions), where])
            for policy, action in zip(policies, actions, strict=True):
                if action != actions[0]:
                    policy.overruled(actions[0])
            observation, _, terminated, truncated, _ = env.step(task.actions.to_env(actions[0]))
            if terminated or truncated:
                break
    told = f"The policies disagree at {len(rows)} of {t} steps of a game that {next(iter(agents))} played."
    return Stack([Note([told]), *[Sheet(["step", *agents, ""], rows[:_LISTED])] * bool(rows)])


def _over_states(task: Task, agents: Mapping[str, Agent], actions: Array) -> Figure:
    """Actions that an agent values equally are no disagreement."""
    agreed = np.ones((task.states, len(task.actions)), bool)
    for agent, chosen in zip(agents.values(), actions, strict=True):
        q = (tables := agent.parts().tables) and tables().q
        q = np.eye(len(task.actions))[chosen] if q is None else q
        agreed &= q >= q.max(axis=1, keepdims=True) - 1e-9
    states = live_states(task)
    split = states[~agreed[states].any(axis=1)]
    parts: list[Figure] = []
    if len(split) and (grid := task.grid(int(split[0]))):
        tiles = np.array(list(task.actions.glyphs))[agreed.argmax(axis=1)]
        tiles[split] = "X"
        tiles = grid.of(tiles) if grid.blocked is None else np.where(grid.blocked == "", grid.of(tiles), grid.blocked)
        legend: dict[str, tuple[str, Tone]] = {
            tile: (tile, "warn" if tile == "X" else "dim") for tile in np.unique(tiles).tolist()
        }
        parts.append(Board(tiles, legend=legend, caption=grid.caption))
    if len(split):
        rows = [
            [task.describe(int(s)), *(task.actions.label(action) for action in actions[:, s])] for s in split[:_LISTED]
        ]
        parts.append(Sheet(["state", *agents], rows))
    told = f"The policies disagree in {len(split):,} of {len(states):,} states{', marked X' * (len(parts) > 1)}."
    return Stack([Note([told]), Stack(parts, across=True)])
