"""Runs side by side: their curves, the settings that differ, and where their policies disagree."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rlterm.agents.base import Agent
from rlterm.core.arrays import Array
from rlterm.core.errors import NoPolicyError
from rlterm.core.figures import DIFFERS, Chart, Figure, Phrase, Sheet
from rlterm.core.usercode import blamed
from rlterm.core.words import number
from rlterm.envs.task import Task
from rlterm.envs.truth import live_states
from rlterm.panels import curves_of, marks
from rlterm.panels.actions import GREEDY

_LISTED = 200
_PLAYED = 300  # steps over which policies without a table are compared


class Disagreement(NamedTuple):
    summary: str
    places: Sheet | None = None
    maps: list[Figure] = []  # noqa: RUF012  (each run's policy, if the task has a map)


def curves(agents: Mapping[str, Agent], changes: list[tuple[int, str]]) -> list[Chart]:
    """The first run's main curve for every run that has it, and then likewise its greedy policy's score."""
    first = next(iter(agents.values()))
    known = {run: {each.name: each for each in curves_of(agent)} for run, agent in agents.items()}
    greedy = [each.name for each in curves_of(first) if each.name.startswith(GREEDY)]
    names = [each.name for each in curves_of(first) if each.name not in greedy]
    main = next((name for name in names[:2] if all(name in each for each in known.values())), names[0])
    return [
        Chart(
            [dataclasses.replace(own[name], name=run) for run, own in known.items() if name in own],
            changes,
            f"{first.layout.unit}s",
            title=name,
        )
        for name in (main, *greedy)
    ]


def differences(descriptions: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """Each run's value of whatever is not the same in all."""
    names = dict.fromkeys(name for description in descriptions.values() for name in description)
    table = {name: [description.get(name, "-") for description in descriptions.values()] for name in names}
    return {
        name: [text if len(text := str(value)) <= 20 else f"{text[:19]}…" for value in values]
        for name, values in table.items()
        if values != values[:1] * len(values)
    }


def disagreement(agents: Mapping[str, Agent]) -> Disagreement:
    task, *others = (agent.task for agent in agents.values())
    if any(
        (other.observation_space, other.action_space) != (task.observation_space, task.action_space) for other in others
    ):
        return Disagreement("The tasks differ, so the policies cannot be compared.")
    try:
        policies = [agent.policy() for agent in agents.values()]
    except NoPolicyError as error:
        return Disagreement(f"The policies cannot be compared, since {error}")
    chances = [chances for policy in policies if (chances := policy.chances()) is not None]
    if len(chances) == len(policies):
        return _over_states(task, agents, np.stack([each.argmax(axis=1) for each in chances]))

    rows: list[list[Phrase]] = []
    with blamed(task.title), task.make() as env:
        observation, _ = env.reset(seed=0)
        for t in range(1, _PLAYED + 1):
            actions = [policy.decide(observation) for policy in policies]
            labels = [task.actions.label(action) for action in actions]
            if len(set(labels)) > 1:
                values = zip(task.variables[:4], task.encode(observation), strict=False)
                rows.append([str(t), *labels, " ".join(f"{name} {number(value, 2)}" for name, value in values)])
            for policy, label in zip(policies, labels, strict=True):
                if label != labels[0]:
                    policy.overruled(actions[0])
            observation, _, terminated, truncated, _ = env.step(task.actions.to_env(actions[0]))
            if terminated or truncated:
                break
    told = f"The policies disagree at {len(rows)} of {t} steps of a game that {next(iter(agents))} played."
    return Disagreement(told, Sheet(["step", *agents, ""], rows, title="disagreements") if rows else None)


def _over_states(task: Task, agents: Mapping[str, Agent], actions: Array) -> Disagreement:
    """Actions that an agent values equally are no disagreement."""
    tables = [(part := agent.parts().tables) and part() for agent in agents.values()]
    agreed = np.ones((task.states, len(task.actions)), bool)
    for own, chosen in zip(tables, actions, strict=True):
        q = np.eye(len(task.actions))[chosen] if not own or own.q is None else own.q
        agreed &= q >= q.max(axis=1, keepdims=True) - 1e-9
    states = live_states(task)
    split = states[~agreed[states].any(axis=1)]
    maps: list[Figure] = []
    for (run, agent), own, chosen in zip(agents.items(), tables, actions, strict=True):
        now = agent.task.current(agent.parts().world)
        if grid := now.grid(int(split[len(split) // 2] if len(split) else states[-1])):
            signs = dict.fromkeys(
                map(tuple, np.argwhere(grid.of(np.isin(np.arange(task.states), split))).tolist()), DIFFERS
            )
            v = own.v if own and own.v is not None else np.zeros(task.states)
            layers = {"policy": grid.of(chosen)} if not own or own.q is None else {}
            maps.append(
                marks.field(now, grid, v if not own or own.q is None else own.q, signs=signs, title=run, **layers)
            )
    rows = [[task.describe(s), *map(task.actions.label, actions[:, s].tolist())] for s in split[:_LISTED].tolist()]
    marked = f", marked {DIFFERS}" * bool(maps and rows)
    told = f"The policies disagree in {len(split):,} of {len(states):,} states{marked}."
    title = "disagreements" if len(split) <= _LISTED else f"the first {_LISTED} disagreements"
    return Disagreement(told, Sheet(["state", *agents], rows, title=title) if rows else None, maps)
