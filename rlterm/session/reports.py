"""What `doctor` and `check` return."""

import shlex

from rlterm.agents.parts import Finding
from rlterm.analysis.doctor import findings, standing
from rlterm.analysis.facts import RunFacts
from rlterm.core.figures import Figure, Note, Phrase
from rlterm.core.words import plural
from rlterm.session.run import Run
from rlterm.views import Shown


class Diagnosis(Shown, list[Finding]):
    """The findings. With none, the run is `doing_well`, or it is `too_early` to tell, or no cause was found."""

    def __init__(self, session: Run) -> None:
        facts = RunFacts(session.agent, _command_for(session))
        super().__init__(findings(facts))
        is_known = facts.model is not None and not facts.parts.settles  # so that even a young run can be judged
        self.doing_well, self._standing = (False, "") if self or (facts.is_early and not is_known) else standing(facts)
        self.too_early = facts.is_early and not (self or self.doing_well)
        self._so_far = f"{plural(session.steps, session.unit)} of a budget of {session.settings.budget:,}"

    def figure(self) -> Figure:
        if self.too_early:
            return Note([[("Too early to tell.", "strong"), f" Nothing is amiss after {self._so_far}."], _fix("train")])
        if self.doing_well:
            return Note([[("Doing well.", "good"), f" Nothing looks wrong after {self._so_far}. {self._standing}"]])
        lines: list[Phrase | list[Phrase]] = []
        for finding in self:
            lines += [(finding.problem, "warn"), f"  {finding.evidence}", _fix(finding.fix)]
        return Note(
            lines or [[("No cause found", "warn"), f" after {self._so_far}. {self._standing}"], _fix("evaluate")]
        )


def _fix(command: str) -> list[Phrase]:
    return [("  Try: ", "dim"), (command, "cool")]


def _command_for(session: Run) -> str:
    """The line that starts this task and algorithm afresh, with the agent's defaults."""
    given = {name: value for name, value in session.task.given.items() if name != "max_episode_steps"}
    words = [
        f"env.{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"
        for name, value in given.items()
    ]
    return shlex.join(["new", session.task.name, session.algo, *words])


class Check(Shown):
    """True if every update matched."""

    def __init__(self, session: Run, rule: str) -> None:
        from rlterm.analysis.check import check

        self._verdict = check(session.agent, rule)
        self.rule, self.updates, _, self.difference = self._verdict
        self.passed, self.name = self.difference is None, session.algo.rpartition(":")[2]

    def __bool__(self) -> bool:
        return self.passed

    def figure(self) -> Figure:
        return self._verdict.figure(self.name)
