"""How a round of PPO reads: the step just taken, and one sample of the latest update."""

from rlterm.agents.story import story
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.tape import Step
from rlterm.core.words import number, plural, term
from rlterm.envs.task import Task


def explanation(task: Task, row: Row) -> Explanation:
    return _update(task, row) if len(row.updates) else _step(task, row.step)


def _step(task: Task, step: Step) -> Explanation:
    pi = "density π(a|s)" if task.continuous else f"π({task.actions.label(int(step.action))}|s)"
    rule, numbers = "δ = r", term(step.learned_reward, 7)
    if step.next_value or not step.terminated:
        rule, numbers = f"{rule} + γ·V(s')", f"{numbers} + {term(step.discount, 7)}·{term(step.next_value, 7)}"
    notes = [f"Kept as a sample for the update in {plural(int(step.steps_to_update), 'step')}."]
    if step["update"]:
        notes.append(f"In update {step['update']:,.0f}, one had advantage {step.advantage:+.3g}, {_ratio(step)}")
    rule = f"{pi} {number(step.pi)}, V(s) {number(step.value, 4)}; {rule} − V(s)"
    return Explanation(story(task, step), rule, f"{numbers} − {term(step.value, 7)}", step.delta, notes=notes)


def _update(task: Task, row: Row) -> Explanation:
    step, (policy, value) = row.step, row.updates
    pi = "density π(a|s)" if task.continuous else f"π({task.actions.label(int(step.sample_action))}|s)"
    advantage = term(step.advantage)
    notes = [
        f"advantage A {step.advantage:+.3g} (raw {step.raw_advantage:+.3g}), {_ratio(step)}",
        f"{pi} {number(policy.before)} → {number(policy.after)}, V(s) {number(value.before)} → {number(value.after)}",
        f"{plural(int(step.epochs_run), 'epoch')}: KL {number(step.kl, 2)}, {step.clipped_share:.0%} clipped, "
        f"entropy {number(step.entropy)}, explained variance {step.explained_variance:.2f}",
    ]
    return Explanation(
        story(task, step),
        f"Update {step['update']:,.0f}, a sample of the rollout: raise min(ratio·A, clip(ratio)·A)",
        f"min({term(step.ratio)}·{advantage}, {term(step.clipped_ratio)}·{advantage})",
        step.objective,
        notes=notes,
    )


def _ratio(step: Step) -> str:
    verdict = "clipped, so no gradient"
    if step.objective == step.ratio * step.advantage:
        verdict = "not clipped" if step.ratio == step.clipped_ratio else "wrong way, so not clipped"
    return f"ratio {number(step.ratio)}: {verdict}"
