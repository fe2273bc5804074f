"""`rlterm.Script`: a session whose agent is someone's own training script."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from rlterm.agents.script.agent import ABOUT, ScriptAgent
from rlterm.agents.script.live import LiveScript
from rlterm.agents.script.recording import TEST_RETURN
from rlterm.agents.script.saved import SavedScript
from rlterm.agents.script.variables import as_number
from rlterm.analysis import doctor
from rlterm.analysis.facts import RunFacts
from rlterm.core.arrays import State
from rlterm.core.errors import Error, NoPolicyError, UserCodeError, find
from rlterm.core.figures import Chart, Dashboard, Figure, Series
from rlterm.core.recording import Row
from rlterm.core.settings import real
from rlterm.core.tape import ROWS
from rlterm.core.words import plural
from rlterm.session import files, interrupts, panels, reports
from rlterm.session.records import Record
from rlterm.session.session import Session
from rlterm.session.timeline import Moment, Timeline
from rlterm.views import View

_EARLY_EPISODES = 100


class Script(Session):
    """Runs a .py or .ipynb file in this process, up to its first env step. `train()` runs it to its end."""

    agent: ScriptAgent
    slice_seconds = 0.08  # each wait costs the script a look at its variables
    failure = ""  # the traceback of a script that did not get as far as a step

    def __init__(self, file: str | os.PathLike[str], *args: object) -> None:
        agent = LiveScript(os.fspath(file), list(map(str, args)))
        self._begin(agent.name, agent)
        try:
            while agent.alive and not agent.has_begun:
                with interrupts.deferred():
                    agent.advance(0)
            if not agent.has_begun:
                told = " ".join([f"{agent.halted()}, and took no env step that rlterm can follow.", *agent.notices()])
                raise Error(f"{told} It follows `step` of a gymnasium.Env, or of a vector env.")
            self.show()  # whatever that loads must not count as the script's time
        except UserCodeError as error:
            self.failure = str(error)
        except BaseException:
            agent.close()
            raise

    @classmethod
    def _saved(cls, state: State) -> "Script":
        session, agent = object.__new__(cls), SavedScript(state)
        session._begin(agent.name, agent)
        return session

    @property
    def variables(self) -> Mapping[str, Any]:
        return self.agent.variables

    @property
    def is_irreplaceable(self) -> bool:
        return isinstance(self.agent, LiveScript) and self.agent.is_irreplaceable

    @property
    def q(self) -> Any:
        """The script's own object, in whatever layout it has."""
        values, learned = self.agent.values(), self.agent.learned
        return None if values is not None and values.ndim == 1 else learned.tables.get(learned.q_name)

    def use(self, name: str | None = None, gamma: float | None = None) -> None:
        """Make this table `q`, or this module `net`. `gamma` is the discount, where no variable holds it."""
        agent = self.agent
        if name is not None:
            agent.learned.choose(name, agent.variables.everything() if isinstance(agent, LiveScript) else {})
        if gamma is not None:
            agent.learned.choose_gamma(real("gamma", gamma, 0, 1))
        agent.review_table()
        self.revision += 1

    def show(self, panel: str | None = None, *args: object) -> View:
        return self.plot(str(args[0])) if panel == "chart" and len(args) == 1 else super().show(panel, *args)

    def plot(self, expression: str) -> View:
        """A number gets a curve over the run's steps. A list of numbers is drawn as it is."""
        agent, expression = self.agent, expression.strip()
        own = {"return", "length", TEST_RETURN, TEST_RETURN.replace(" ", "-"), self.task.score, "distance"}
        if expression in own and expression not in self.variables:
            return View(panels.chart(self, {"return": self.task.score}.get(expression, expression).replace(" ", "-")))
        if not isinstance(agent, LiveScript):
            expression = find(expression, agent.samples, "number")
        elif (value := agent.follow(expression)) is not None and as_number(value) is None:
            return View(_as_chart(expression, value))
        if expression not in agent.plotted:
            agent.recording.forget(expression)
            agent.plotted.append(expression)
            agent.recording.plot_samples(expression, agent.samples[expression])
            self.revision += 1
        return View(Chart([agent.recording.curve(expression)], panels.marks(self), title=expression))

    # What differs from other runs

    def advance(self, steps: int, action: Any = None, by_hand: bool = False, episodes: int | None = None) -> str:
        if isinstance(self.agent, LiveScript):
            self.agent.stops_at = self.steps + steps
        return super().advance(steps, action, by_hand, episodes)

    def expect_edits(self) -> None:
        self.agent.review_step()
        super().expect_edits()

    def on_resuming(self) -> str:
        return self.agent.where()

    def records(self, count: int) -> list[Record]:
        """Of a vector env, the first copy's, or at a breakpoint, that of the copy which met it."""
        rows, hit = self.agent.recording.latest(count), self.steps - self.agent.copy_at_breakpoint * self.at_breakpoint
        return [
            Record(row, self.agent)
            for row in rows
            if row.step.step == hit or not (row.step["copy"] or row.step.step > hit)
        ]

    def why(self) -> Record:
        return self.records(self.agent.copy_at_breakpoint + 1)[-1] if self.at_breakpoint else super().why()

    def require_sound(self) -> None:
        if not self.agent.alive:
            again = f" `{self.agent.command}` starts it afresh." * isinstance(self.agent, LiveScript)
            raise Error(f"{self.agent.halted()}.{again}")

    def _require_possible(self, condition: str) -> None:
        """A script may have a variable of any name, and may go on to an env with other states."""

    def set_breakpoints(self, breakpoints: tuple[str, ...]) -> None:
        if isinstance(self.agent, LiveScript):
            self.agent.set_breakpoints(breakpoints)
        self.agent.recording.resume()
        self.breakpoints, self.revision = breakpoints, self.revision + 1

    def tune(self, **variables: Any) -> None:
        """Give new values to the script's variables."""
        if not self.agent.alive:
            raise Error(f"{self.agent.halted()}, so there is nothing to tune.")
        super().tune(**variables)

    def _refuse(self, what: str) -> NoReturn:
        raise Error(f"a script cannot {what}. `{self.agent.command}` starts it afresh.")

    def back(self, count: int = 1) -> NoReturn:
        self._refuse("go back: Python cannot undo what it has run")

    def fork(self) -> NoReturn:
        self._refuse("fork: Python cannot copy a running program")

    def act(self, action: object) -> NoReturn:
        raise Error("a script chooses its own actions. `play` lets you move in a copy of its env.")

    def check(self, rule: str = "") -> NoReturn:
        raise Error("`check` is for an agent class. For a script, `step` shows each update, and `doctor` its mistakes.")

    def timeline(self) -> Timeline:
        return _RecordedTimeline(self.agent)

    def doctor(self) -> reports.Diagnosis:
        return _ScriptDiagnosis(self)


files.KINDS[ABOUT] = Script._saved


def _as_chart(name: str, value: Any) -> Figure:
    try:
        values = np.array(
            value if type(next(iter(value), 0.0)) in (int, float, np.float64) else [*map(as_number, value)], float
        )
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if len(values) and not np.isfinite(values).any():
        raise Error(f"{name} is neither a number nor a list of numbers.")
    places = np.flatnonzero(np.isfinite(values))
    return Chart([Series(name, places + 1, values[places], np.ones(len(places)))], unit="entries", title=name)


class _RecordedTimeline(Timeline):
    """From the tape, since a script cannot be replayed. Of a vector env, the first copy's episode."""

    def __init__(self, agent: ScriptAgent) -> None:
        self.agent, self._script, self._pages = agent, agent, {}
        self._rows: list[Row] = []
        for row in reversed(agent.recording.latest(ROWS)):
            if not row.step["copy"]:
                if self._rows and row.step.t != self._rows[0].step.t - 1:
                    break
                self._rows.insert(0, row)
        self._rows = [row for row in self._rows if row.step.t] or self._rows
        if not self._rows:
            raise Error("there is no step to look back on. Take one first.")

    def __len__(self) -> int:
        return len(self._rows)

    def _replay(self, page: int) -> list[Moment]:
        agent, rows = self._script, self._rows[page * self.page_size :][: self.page_size]
        return [
            Moment(agent.scene_before(row.step), agent.values_before(row.step)[0], Record(row, agent)) for row in rows
        ]

    def figure(self, index: int = -1) -> Figure:
        board = super().figure(index)
        assert isinstance(board, Dashboard)
        world, values, steps = board.top
        if not self._script.values_before(self._rows[index].step)[1]:
            values = dataclasses.replace(values, title=f"{values.title} now")
        return dataclasses.replace(board, top=[world, values, steps])


class _ScriptDiagnosis(reports.Diagnosis):
    """A script has no budget and no settings, so only the checks that need neither apply."""

    def __init__(self, session: Script) -> None:
        agent = session.agent
        facts = _ScriptFacts(agent, "")
        general = {doctor.goal_out_of_reach: "a larger max_episode_steps", doctor.dead_units: "a smaller step size"}
        self += agent.findings()
        self += [dataclasses.replace(each, fix=fix) for check, fix in general.items() for each in check(facts)]
        quiet = not self
        self.doing_well, self._standing = doctor.standing(facts) if quiet else (False, "")
        self.too_early = quiet and agent.alive and (not self.doing_well or session.episodes < _EARLY_EPISODES)
        self._so_far = plural(session.steps, "step")


class _ScriptFacts(RunFacts):
    @property
    def exact_score(self) -> float | None:
        try:
            return super().exact_score
        except NoPolicyError:
            return None
