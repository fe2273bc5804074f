"""The episodes of an env's copies, as the tape hears of them."""

from rlterm.core.arrays import Array
from rlterm.core.compiled import kernel
from rlterm.core.tape import Tape
from rlterm.envs.vector import Outcome


@kernel
def count_episodes(outcome: Outcome, episodes: Array, tape: Tape) -> None:
    """Write the first copy's step, and log the others' ends. `episodes` holds each one's return and length so far."""
    now = tape.now
    now.reward, now.terminated, now.truncated = outcome.rewards[0], outcome.terminated[0], outcome.truncated[0]
    now.next_state = outcome.reached.flat[0]
    for copy in range(len(episodes)):
        episodes[copy, 0] += outcome.rewards[copy]
        episodes[copy, 1] += 1
        if outcome.terminated[copy] or outcome.truncated[copy]:
            if copy:
                tape.end_episode(episodes[copy, 0], episodes[copy, 1])
            episodes[copy] = 0
