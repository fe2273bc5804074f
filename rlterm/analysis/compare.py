"""Runs side by side: their curves, the settings that differ, and where their policies disagree."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.tabular import tables
from rlterm.core.arrays import Array
from rlterm.core.figures import Board, Chart, Figure, Note, Sheet, Stack, Tone
from rlterm.core.usercode import blamed
from rlterm.core.words import number
from rlterm.envs.task import Task

_LISTED = 8
_PLAYED = 300  # steps over which policies without a table are compared


def curves(agents: Mapping[str, Agent], marks: list[tuple[int, str]]) -> Figure:
    """The first run's main curve, for every run that has one of that name."""
    first = next(iter(agents.values()))
    name = first.curves()[0].name
    series = [
        dataclasses.replace(each, name=run)
        for run, agent in agents.items()
        for each in agent.curves()
        if each.name == name
    ]
    return Chart(series, marks, f"{first.unit}s", title=name)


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
        q = np.eye(len(task.actions))[chosen] if agent.q is None else agent.q
        agreed &= q >= q.max(axis=1, keepdims=True) - 1e-9
    states = np.arange(task.states) if task.model is None else tables.reachable(task)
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
