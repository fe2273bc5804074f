"""How a round of DQN reads: the step just taken, and apart from it, the replayed sample that was learned from."""

from rlterm.agents.story import story
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.words import number, raised, term
from rlterm.envs.task import Task


def explanation(task: Task, row: Row) -> Explanation:
    step, update, told = row.step, row.update, story(task, row.step)
    if not step["update"]:
        return Explanation(told, notes=["No update this round: replay only gathered the step."])
    count, γ = int(step["sample_steps"]), term(update.gamma)
    rule = " + ".join(["r", "γ·r'", "…"][:count])
    terms = [f"{_power(γ, k)}{term(step[f'r{k}'])}" for k in range(count) if step[f"r{k}"] or not k]
    if not step["sample_ended"]:
        rule += f" + {_power('γ', count)}Q(s',a*)"
        terms.append(f"{_power(γ, count)}{term(update.bootstrap)}")
    numbers = " + ".join(terms)
    if step["gap"]:
        rule, numbers = f"{rule} − gap", f"{numbers} − {term(step['gap'])}"
    ending = ", the end" if step["sample_ended"] else ""
    rule = f"Replayed: Q(s,{task.actions.label(int(step['sample_action']))}) ← {rule}{ending}"
    notes = [
        f"s is from replay, not now: the worst sample of update {step['update']:,.0f}",
        f"Q {number(update.before, 4)} → {number(update.after, 4)}, loss {number(step['loss'])}",
    ]
    return Explanation(told, rule, numbers, step["target"], update.td_error, notes)


def _power(base: str, exponent: int) -> str:
    return f"{base}{raised(exponent) * (exponent > 1)}·" if exponent else ""
