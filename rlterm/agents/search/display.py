"""A search in words: the explanation of one simulation, and the outline of the tree."""

from collections.abc import Iterator, Mapping
from typing import Any

from rlterm.agents.search.planner import Planner
from rlterm.agents.search.tree import ROOT, Rule, Tree
from rlterm.core.figures import Explanation, Figure, Note, Sheet
from rlterm.core.recording import Row
from rlterm.core.tape import CHOICES, GREEDY, Step
from rlterm.core.words import number, plural, term
from rlterm.envs.task import Task

_BRANCHES = 2  # actions, and observations of each, that the outline follows
_MOST_ROWS = 500


def explanation(task: Task, row: Row, guided: bool) -> Explanation:
    told, step = row.step, row.update
    action, gain = task.actions.label(int(told["tried"])), told["simulated_return"]
    story = (
        f"Simulation {told['simulation']:,.0f} tried {action}, went {told['depth']:.0f} deep; "
        f"{'network' if guided else 'rollout'} {number(step.bootstrap)}, return R {number(gain)}"
    )
    rule = f"Q(h,{action}) ← Q(h,{action}) + [ R − Q(h,{action}) ] / n"
    numbers = f"{term(step.before)} + [ {term(gain)} − {term(step.before)} ] / {told['tries']:.0f}"
    notes = [_selection(task, step, told, guided)]
    if told["move"]:
        story, notes = _move(task, told, told), [story]
    return Explanation(story, rule, numbers, step.after, step.td_error, notes)


def _selection(task: Task, step: Step, told: Mapping[str, float], guided: bool) -> str:
    """Why the simulation began with that action: its score from the counts as they stood before it."""
    visits, tries, c = told["simulation"] - 1, told["tries"] - 1, number(told["c"])
    if guided:
        terms = f"PUCT Q + c·P·√(N+1)/(n+1) = {term(step.before, 3)} + {c}·{number(told['prior'], 2)}"
        terms += f"·√({visits + 1:.0f})/{tries + 1:.0f}"
    elif tries:
        terms = f"UCB Q + c·√(ln N/n) = {term(step.before, 3)} + {c}·√(ln {visits:.0f}/{tries:.0f})"
    else:
        return "UCB tries each action once before it compares them."
    rival = f"; next {task.actions.label(int(told['rival']))} {number(told['rival_score'], 4)}"
    return f"{terms} = {number(step.before + told['bonus'], 4)}{rival * bool(told['rival'] != told['tried'])}"


def _move(task: Task, step: Step, told: Mapping[str, float]) -> str:
    why = f"{told['move_tries']:,.0f} tries, Q {number(told['move_value'])}"
    story = f"Move {told['move']:.0f}: {task.actions.label(int(step.action))} "
    story += f"({why if step.choice == GREEDY else CHOICES[int(step.choice)]}), "
    if task.states:
        story += f"sensed {task.describe(int(step.next_state))}, "
    story += f"reward {number(step.reward)}{', the end' if step.terminated else ', out of time' * int(step.truncated)}"
    return story + ". No particle explains that, so the belief was rebuilt." * int(told["rebuilt"])


def outline(task: Task, planner: Planner, rule: Rule, levels: int) -> Figure:
    """Every action at the root, and below the most tried ones their likeliest continuations."""
    tree = planner.tree
    if not tree.size[0]:
        return Note([("The search grows a tree here.", "dim")], title="tree")
    rows = [row for row, _ in zip(_rows(task, tree, rule, ROOT, 0, levels), range(_MOST_ROWS), strict=False)]
    title = f"tree of the {'last' if planner.spent[0] else 'next'} move · {plural(int(tree.size[0]), 'node')}"
    return Sheet(["", "n", "Q", " bonus", *["P"] * rule.guided], rows, title=title)


def _rows(task: Task, tree: Tree, rule: Rule, node: int, level: int, levels: int) -> Iterator[list[Any]]:
    tries, urge, indent = tree.tries[node], tree.urge(node, rule), "  " * level
    tried = sorted(tries.nonzero()[0].tolist(), key=lambda a: -tries[a])
    for rank, action in enumerate(tried[: _BRANCHES if level else None]):
        name = (indent + task.actions[action], "" if rank else "strong")
        terms = [
            f" {number(tree.bonus_of(node, action, urge, rule), 2)}",
            *[f"{tree.priors[node, action]:.2f}"] * rule.guided,
        ]
        yield [name, int(tries[action]), float(tree.q[node, action]), *terms]
        if rank or level + 1 == levels:
            continue
        children = _children(tree, node, action)
        for child in [child for child in children if tree.visits[child]][:_BRANCHES]:
            if len(children) > 1:
                seen = task.describe(int(tree.observation[child]) % task.states) if task.states else "a frame"
                yield [(f"{indent} if {seen}", "cool"), int(tree.visits[child]), *[""] * (len(terms) + 1)]
            yield from _rows(task, tree, rule, child, level + 1, levels)


def _children(tree: Tree, node: int, action: int) -> list[int]:
    """The most visited first."""
    children = [int(tree.child[node, action])]
    while children[-1] != ROOT:
        children.append(int(tree.sibling[children[-1]]))
    return sorted(children[:-1], key=lambda child: -tree.visits[child])
