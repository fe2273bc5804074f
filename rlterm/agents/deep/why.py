"""What a round of DQN writes on the tape, and how that reads."""

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.figures import Explanation
from rlterm.core.recording import Row
from rlterm.core.tape import CURVES as SERIES
from rlterm.core.tape import EPSILON, Tape
from rlterm.core.words import number, term
from rlterm.envs.task import Task

# What an update writes about its sample with the largest error, beside the tape's own columns.
OPERANDS = ("update", "sample_action", "sample_steps", "sample_ended", "target", "loss", "batch_loss", "mean_q")
UPDATE, SAMPLE_ACTION, *_, BATCH_LOSS, BATCH_Q = range(len(OPERANDS))
CURVES = ("loss", "mean Q", "greedy")
LOSS, MEAN_Q, TRIAL = range(len(SERIES), len(SERIES) + len(CURVES))


@kernel
def commit_round(tape: Tape, episodes: Array, rewards: Array, terminated: Array, truncated: Array) -> bool:
    """Write down what came of a round. `episodes` holds the return and length so far of each copy but the first."""
    now = tape.now
    now.reward, now.terminated, now.truncated = rewards[0], terminated[0], truncated[0]
    for copy in range(1, len(rewards)):
        episodes[copy, 0] += rewards[copy]
        episodes[copy, 1] += 1
        if terminated[copy] or truncated[copy]:
            tape.end_episode(episodes[copy, 0], episodes[copy, 1])
            episodes[copy, 0] = episodes[copy, 1] = 0
    tape.plot(EPSILON, now.epsilon)
    if tape.extra[UPDATE]:
        tape.plot(LOSS, tape.extra[BATCH_LOSS])
        tape.plot(MEAN_Q, tape.extra[BATCH_Q])
    return tape.commit()


def explanation(task: Task, story: str, row: Row) -> Explanation:
    step, wrote = row.update, row.step
    if not wrote.update:
        return Explanation(story, notes=["No update this round: replay only gathered the step."])
    rewards, count, gamma = (
        [wrote[f"r{k}"] for k in range(int(wrote.sample_steps))],
        int(wrote.sample_steps),
        term(step.gamma),
    )
    rule = "Σγ**k·r" if count > 1 else "r"
    terms = [f"{_power(gamma, k)}{term(rewards[k])}" for k in range(count) if rewards[k] or not k]
    if not wrote.sample_ended:
        rule += f" + {_power('γ', count)}Q(s{count},a*)"
        terms.append(f"{_power(gamma, count)}{term(step.bootstrap)}")
    rule = f"Q(s,{task.actions.label(int(wrote.sample_action))}) ← {rule}{', the end' if wrote.sample_ended else ''}"
    notes = [
        f"Q {number(step.before, 4)} → {number(step.after, 4)}, loss {number(wrote.loss)}",
        f"Worst replayed sample of update {wrote.update:,.0f}",
    ]
    return Explanation(story, rule, " + ".join(terms), wrote.target, step.td_error, notes)


def _power(base: str, exponent: int) -> str:
    return "" if not exponent else f"{base}·" if exponent == 1 else f"{base}**{exponent}·"
