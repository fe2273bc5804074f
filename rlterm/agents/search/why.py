"""The explanation of one simulation, and of the real move that may follow it."""

from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.tape import CHOICES, GREEDY, Step
from rlterm.core.words import number, term
from rlterm.envs.task import Task


def explanation(task: Task, row: Row, puct: bool) -> Explanation:
    step, update = row.step, row.update
    action, gain = task.actions.label(int(step.tried)), step.simulated_return
    story = (
        f"Simulation {step.simulation:,.0f} tried {action}, went {step.depth:.0f} deep; "
        f"{'network' if puct else 'rollout'} {number(update.bootstrap)}, return R {number(gain)}"
    )
    rule = f"Q(h,{action}) ← Q(h,{action}) + [ R − Q(h,{action}) ] / n"
    numbers = f"{term(update.before)} + [ {term(gain)} − {term(update.before)} ] / {step.tries:.0f}"
    story, note = (_move(task, step), story) if step.move else (story, _selection(task, step, update.before, puct))
    return Explanation(story, rule, numbers, update.after, update.td_error, [note])


def _selection(task: Task, step: Step, q: float, puct: bool) -> str:
    """Why the simulation began with that action: its score from the counts as they stood before it."""
    visits, tries, c = step.simulation - 1, step.tries - 1, number(step.c)
    if puct:
        terms = f"PUCT Q + c·P·√(N+1)/(n+1) = {term(q, 3)} + {c}·{number(step.prior, 2)}"
        terms += f"·√({visits + 1:.0f})/{tries + 1:.0f}"
    elif tries:
        terms = f"UCB Q + c·√(ln N/n) = {term(q, 3)} + {c}·√(ln {visits:.0f}/{tries:.0f})"
    else:
        return "UCB tries each action once before it compares them."
    rival = f"; next {task.actions.label(int(step.rival))} {number(step.rival_score, 4)}"
    return f"{terms} = {number(q + step.bonus, 4)}{rival * bool(step.rival != step.tried)}"


def _move(task: Task, step: Step) -> str:
    why = f"{step.move_tries:,.0f} tries, Q {number(step.move_value)}"
    story = f"Move {step.move:.0f}: {task.actions.label(int(step.action))} "
    story += f"({why if step.choice == GREEDY else CHOICES[int(step.choice)]}), "
    if task.states:
        story += f"sensed {task.describe(int(step.next_state))}, "
    story += f"reward {number(step.reward)}{', the end' if step.terminated else ', out of time' * int(step.truncated)}"
    return story + ". No particle explains that, so the belief was rebuilt." * int(step.rebuilt)
