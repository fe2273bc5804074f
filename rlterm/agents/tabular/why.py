"""A step's updates to a table, in words and numbers."""

import numpy as np

from rlterm.agents.episode import waiting
from rlterm.agents.story import entry, story, target_numbers, update_numbers
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.tape import Update
from rlterm.core.words import lowered, number, plural, raised
from rlterm.envs.task import Task

_LISTED = 4


def explain_updates(task: Task, row: Row, rewards: str, bootstrap: str, table: str = "") -> Explanation:
    """The first update in full, and a line on the others. `bootstrap` has {s} and {a} for what follows."""
    step, update = row.step, row.update
    if not step.updates:
        return waiting(task, step, "its target needs rewards that are yet to come")
    if not len(row.updates):
        return Explanation(story(task, step), notes=["The tape no longer holds this step's updates."])
    bootstraps = bool(bootstrap) and bool(update.planned or not step.terminated)
    next_action = task.actions.label(int(step.next_action)) if step.next_action >= 0 else ""
    follows = bootstrap.format(s=task.describe(int(update.bootstrap_state)), a=next_action)
    name = entry(task, update.updated_state, update.updated_action, table)
    rule = f"{name} ← {name} + α·[ {rewards}{f' + {follows}' * bootstraps} − {name} ]{'·z' * bool(update.factor != 1)}"
    rule += "   planned, from the model" * bool(update.planned)
    numbers = update_numbers(update, target_numbers(update, bootstraps))
    return Explanation(story(task, step), rule, numbers, update.after, update.td_error, others(task, row, 0, table))


def explain_n_steps(task: Task, row: Row, n: int, bootstrap: str) -> Explanation:
    count = min(n, int(row.step.t))
    rewards = ("r", "r₁ + γ·r₂")[count - 1] if count < 3 else f"r₁ + … + γ{raised(count - 1)}·r{lowered(count)}"
    return explain_updates(task, row, rewards, f"γ{raised(count) * (count > 1)}·{bootstrap}")


def others(task: Task, row: Row, shown: int = 0, table: str = "") -> list[str]:
    """The entries that the other updates changed most."""
    later, count = np.delete(row.updates, shown), int(row.step.updates) - 1
    if count < 1:
        return []

    def change(update: Update) -> str:
        name = entry(task, update.updated_state, update.updated_action, table)
        return f"{name} {number(update.before)} → {number(update.after)}"

    moved = sorted((each for each in later if each.after != each.before), key=lambda u: -abs(u.after - u.before))
    listed = ", ".join(map(change, moved[:_LISTED])) + ", …" * (len(moved) > _LISTED)
    kind = "planned update" if later["planned"].all() else "more update"
    return [f"And {plural(count, kind)}: {listed or ('none changed a value' if count == len(later) else '…')}"]
