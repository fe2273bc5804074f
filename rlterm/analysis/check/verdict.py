"""What `check` finds, and the words for the faults that several rules share."""

import dataclasses
from typing import NamedTuple

from rlterm.core.figures import Explanation, Figure, Note, Stack

FAULTS = {
    "unmasked": "The terminal mask is missing: you bootstrap past the end of the episode, where nothing follows.",
    "cut": "You cut the bootstrap at a time-out. Only `terminated` ends the future; `truncated` does not. "
    "A parameter named `done` is true for both.",
    "undiscounted": "The discount γ is missing from your target.",
    "flipped": "The sign of the error is flipped: it must be the target minus the estimate.",
    "unsubtracted": "You add a share of the target, and not of the target minus the estimate.",
    "myopic": "You do not bootstrap, though the episode goes on.",
    "same state": "You bootstrap from the state that you left, and not from the next one.",
}
UNUSUAL = "No usual mistake explains all of your updates."


class Difference(NamedTuple):
    theirs: Explanation
    ours: Explanation
    cause: str


class Verdict(NamedTuple):
    rule: str
    updates: int  # that were compared, up to and including the first that differs
    found: str = ""  # the numbers with which they all matched
    difference: Difference | None = None

    def figure(self, name: str) -> Figure:
        if self.difference is None:
            told = f" all {self.updates:,} updates of {name} match {self.rule} with {self.found}"
            return Note([[("Passed:", "good"), f"{told}, ends and time-outs included."]])
        theirs, ours, cause = self.difference
        if not ours.story:
            return Note([[("Failed. ", "bad"), (cause, "warn")]])
        sides = [
            dataclasses.replace(side, story="", title=title) for side, title in ((theirs, name), (ours, self.rule))
        ]
        heading = Note([[(f"Update {self.updates:,} differs. ", "bad"), ours.story]])
        return Stack([heading, Stack(sides, across=True), Note([(cause, "warn")])])


def failure(rule: str, updates: int, cause: str) -> Verdict:
    """One that no single update shows."""
    return Verdict(rule, updates, difference=Difference(Explanation(""), Explanation(""), cause))
