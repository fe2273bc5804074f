"""The words that every explanation shares."""

from rlterm.core.tape import CHOICES, Step, Update
from rlterm.core.words import number, term
from rlterm.envs.task import Task


def story(task: Task, step: Step) -> str:
    """The first line: what was done, and what came of it."""
    action = [step[f"action[{i}]"] for i in range(task.actions.size) if f"action[{i}]" in step.dtype.names]
    chose = f"{task.actions.label(action or int(step.action))} ({CHOICES[int(step.choice)]})"
    told = f"Chose {chose}"
    if task.states > 1:
        meaning = task.meaning(int(step.state))
        here = task.describe(int(step.state)) + f" ({meaning})" * bool(meaning)
        told = f"In {here} chose {chose}, reached {task.describe(int(step.next_state))}"
    ending = ", the end" if step.terminated and task.states != 1 else ", out of time" if step.truncated else ""
    return f"{told}, reward {number(step.reward)}{ending}"


def entry(task: Task, state: float, action: float, table: str = "") -> str:
    """Q(s,a), or for no action, V(s)."""
    place = [task.describe(int(state))] * (task.states > 1) + [task.actions.label(int(action))] * bool(action >= 0)
    return f"{table or 'VQ'[bool(action >= 0)]}({','.join(place)})"


def target_numbers(update: Update, bootstraps: bool) -> str:
    return term(update.rewards) + (f" + {term(update.gamma)}·{term(update.bootstrap)}" if bootstraps else "")


def update_numbers(update: Update, target: str) -> str:
    factor = f"·{term(update.factor, 4)}" if update.factor != 1 else ""
    return f"{term(update.before)} + {term(update.alpha, 4)}·[ {target} − {term(update.before)} ]{factor}"
