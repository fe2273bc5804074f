"""All that is known of one state: its values, its visits, its true value and its latest updates."""

import math

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.parts import Tables
from rlterm.agents.story import entry
from rlterm.core.arrays import Array
from rlterm.core.figures import Figure, Note, Phrase
from rlterm.core.words import brief, number
from rlterm.envs.truth import live_states

_MOST_ACTIONS, _MOST_UPDATES = 8, 2


def about_state(agent: Agent, tables: Tables, state: int, true: Array | None) -> Figure:
    task = agent.task
    title = f"state {task.describe(state)}{task.meaning(state) and ': '}{task.meaning(state)}"
    if state not in live_states(task):
        return Note([("The agent never acts here: the episode ends, or no move leads to it.", "dim")], title=title)
    facts: list[Phrase] = []
    for name, column in (("V", tables.v), ("true value", true)):
        facts += [] if column is None else [(f"{name} ", "dim"), (number(column[state], 4), "strong"), "   "]
    if tables.visits is not None:
        facts += [("visits ", "dim"), (f"{tables.visits[state].sum():,}", "strong"), "   "]
    lines = [facts] * bool(facts)
    for name, table in (("π", tables.pi), ("Q", tables.q), ("z", tables.traces)):
        if table is not None and table.ndim == 2 and (name != "z" or table[state].any()):
            counts = tables.visits[state] if name == "Q" and tables.visits is not None else None
            lines.append([(f"{name} ", "dim"), *_by_action(agent, table[state], counts)])
    lines += [] if agent.parts().network else [_updates(agent, state)]  # a network's updates change every state
    return Note(lines, title=title)


def _by_action(agent: Agent, values: Array, counts: Array | None) -> list[Phrase]:
    """Of many actions, the best."""
    offered = [a for a in np.argsort(-values, kind="stable").tolist() if values[a] > -math.inf]
    phrases: list[Phrase] = []
    for a in sorted(offered[:_MOST_ACTIONS]):
        text = f"{agent.task.actions.label(a)} {number(values[a], 4)}"
        tried = f" ×{brief(counts[a], 2)}" if counts is not None and counts.ndim and counts[a] else ""
        phrases += [(text, "strong" if values[a] == values[offered[0]] else ""), (tried, "dim"), "   "]
    return phrases + [("…", "dim")] * (len(offered) > _MOST_ACTIONS)


def _updates(agent: Agent, state: int) -> list[Phrase]:
    updates, steps = agent.recording.updates(), agent.recording.steps()
    places = np.flatnonzero(updates["updated_state"] == state)[::-1][:_MOST_UPDATES]
    if not len(places):
        return [(f"none of the latest {len(updates):,} updates was here" if len(updates) else "no update yet", "dim")]
    numbers = places + int(agent.tape.clock.updates) - len(updates)
    made = steps["step"][np.maximum(np.searchsorted(steps["earlier_updates"], numbers, "right") - 1, 0)]
    phrases: list[Phrase] = []
    for update, step in zip(updates[places], made, strict=True):
        change = f"{entry(agent.task, state, update.updated_action)} {number(update.before)} → {number(update.after)}"
        phrases += [(f"{step:,.0f}{', planned' * bool(update.planned)}: ", "dim"), change, "   "]
    return [(f"{agent.layout.unit} ", "dim"), *phrases]
