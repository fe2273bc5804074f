"""A run: an agent at work, with its history, its breakpoints, and a watch on the user's edits."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlterm.agents.base import Agent
from rlterm.agents.own.agent import OwnAgent
from rlterm.core import conditions
from rlterm.core.arrays import Array
from rlterm.core.compiled import clock
from rlterm.core.errors import Error
from rlterm.core.settings import Tunable, whole
from rlterm.core.tape import NO_ACTION
from rlterm.core.words import plural
from rlterm.envs.task import Task
from rlterm.session import interrupts
from rlterm.session.blocks import fingerprint
from rlterm.session.history import Change, History
from rlterm.session.records import Record
from rlterm.session.setup import prepare

_OPERANDS = {"td_error", "bootstrap", "rewards", "alpha", "gamma"}  # that only a built-in rule writes down


class Run(Tunable):
    """What `Session` is made of. The rest of this package works on one of these."""

    slice_seconds = 0.005  # of training in a host: a key press waits for one slice at most

    def __init__(
        self, env: Any, algo: Any, seed: int = 0, env_args: Mapping[str, Any] | None = None, **settings: Any
    ) -> None:
        seed = whole("seed", seed, 0, 2**64)
        algo, cls, task, chosen = prepare(env, algo, env_args or {}, settings)
        self._begin(algo, cls(task, chosen, seed))

    def _begin(self, algo: str, agent: Agent) -> None:
        self.algo, self.agent, self.seed = algo, agent, agent.seed
        self.history = History(self.agent)
        self.breakpoints: tuple[str, ...] = ()
        self.seconds = 0.0  # spent learning
        self.revision = 0  # rises with every change to what a save would hold
        self.stamps: dict[Path, object] = {}  # of the files that hold this session, which it may write again
        self._seen: list[bytes] | None = self._fingerprint()
        self._sound = False

    def __repr__(self) -> str:
        return f"<Session {self.task.title} {self.algo}, {plural(self.steps, self.unit)}>"

    @property
    def task(self) -> Task:
        return self.agent.task

    @property
    def variables(self) -> Mapping[str, Any]:
        """Those of the user's script, if the run is one."""
        return {}

    @property
    def is_irreplaceable(self) -> bool:
        """Whether closing would lose what no file can hold."""
        return False

    @property
    def steps(self) -> int:
        return self.agent.steps

    @property
    def episodes(self) -> int:
        return int(self.agent.tape.clock.episodes)

    @property
    def unit(self) -> str:
        """What `steps` counts."""
        return self.agent.layout.unit

    @property
    def returns(self) -> Array:
        """Of each finished training episode. Past two million, of the latest."""
        return self.agent.recording.episodes()[0]

    @property
    def lengths(self) -> Array:
        return self.agent.recording.episodes()[1]

    @property
    def settings(self) -> Any:
        return self.agent.settings

    @property
    def changes(self) -> tuple[Change, ...]:
        """Each `tune`: its step and its new values."""
        return self.history.changes

    @property
    def task_now(self) -> Task:
        """The task as it stands, for one that changes during the run."""
        return self.task.current(self.agent.parts().world)

    @property
    def notices(self) -> list[str]:
        """What was assumed about the user's env and agent, or left out."""
        return [*self.task.notices, *self.agent.parts().notices]

    @property
    def q(self) -> Any:
        if isinstance(self.agent, OwnAgent):  # as the user's code has it, with the entries that panels leave out
            return self.agent.holdings.q()
        return (tables := self.agent.parts().tables) and tables().q

    @property
    def v(self) -> Any:
        return (tables := self.agent.parts().tables) and tables().v

    @property
    def net(self) -> Any:
        return (network := self.agent.parts().network) and network.live()

    @property
    def reach(self) -> int:
        """How many steps `back` can undo."""
        return 0 if self.agent.parts().inexact() else self.steps - self.history.earliest

    @property
    def at_breakpoint(self) -> bool:
        return bool(self.agent.tape.stop.breakpoint >= 0)

    def on_resuming(self) -> str:
        """What to know about carrying on with a run that has just been opened, if anything."""
        parts = self.agent.parts()
        return f"A new episode begins: {reason}." if (reason := parts.restarted or parts.inexact()) else ""

    def why(self) -> Record:
        """The latest step."""
        if not self.steps:
            raise Error("there is no update to explain yet. Take a step first.")
        return self.records(1)[0]

    def records(self, count: int) -> list[Record]:
        return [Record(row, self.agent) for row in self.agent.recording.latest(count)]

    # Learning

    def advance(self, steps: int, action: Any = None, by_hand: bool = False, episodes: int | None = None) -> str:
        """Take steps in one go, and return why the run must stop here, if it must. Then call `expect_edits`."""
        self.require_sound()
        self._seen, self.revision, start = None, self.revision + 1, clock()
        with interrupts.deferred():
            self.history.advance(steps, action, by_hand, episodes)
            self.seconds += clock() - start
        if self.at_breakpoint:
            return f"stopped at step {self.steps:,}, where {self.breakpoints[self.agent.tape.stop.breakpoint]}"
        return self.agent.halted()

    def tune(self, **settings: Any) -> None:
        """Change settings from this step on."""
        self.notice_edits()
        if settings and (changed := self.agent.tune(settings)):
            self.history.changes += ((self.steps, changed),)
            self._commit_change()

    # Edits. The user writes straight into live arrays, so they are found by comparing hashes.

    def _fingerprint(self) -> list[bytes]:
        parts = self.agent.parts()
        return fingerprint((parts.editable or parts.parameters)())

    def expect_edits(self) -> None:
        """Call after learning, before the user's code can run."""
        if self._seen is None:
            self._seen = self._fingerprint()

    def notice_edits(self) -> None:
        if self._seen is not None and self._seen != self._fingerprint():
            self._sound = False
            self.agent.tune({})
            self._commit_change()

    def note_restored(self) -> None:
        self._seen, self._sound, self.revision = self._fingerprint(), False, self.revision + 1

    def _commit_change(self) -> None:
        self.history.remember()
        self._seen, self.revision = self._fingerprint(), self.revision + 1

    def require_sound(self) -> None:
        """Take in any edit, and refuse to learn from one that is no number."""
        self.notice_edits()
        allowed = self.task.allowed
        for name, array in () if self._sound else self.agent.parts().parameters().items():
            wrong = ~np.isfinite(array)
            if allowed is not None and allowed.shape == array.shape:
                wrong &= allowed | (array != -np.inf)
            if wrong.any():
                place = np.argwhere(wrong)[0].tolist()
                raise Error(
                    f"{name}{place} is {array[tuple(place)]}, which would spread. Give it a number, or go back."
                )
        self._sound = True

    # Breakpoints

    def columns(self) -> dict[str, int]:
        """The names that a breakpoint may use, with their places on the tape."""
        places = self.agent.recording.places()
        named = {name: places[f"state[{i}]"] for i, name in enumerate(self.task.variables) if f"state[{i}]" in places}
        hidden = {"earlier_updates", *(() if self.task.states else ("state", "next_state"))}
        return {name: place for name, place in (named | places).items() if name not in hidden}

    def break_when(self, condition: str) -> None:
        """Stop on any step for which the condition holds, such as `reward > 0`."""
        self._require_possible(text := str(condition).strip())
        self.set_breakpoints(tuple(dict.fromkeys((*self.breakpoints, text))))

    def _require_possible(self, condition: str) -> None:
        """Only of a new one: a saved session opens with whatever it has."""
        unknown = set(re.findall(r"\w+", condition)) & _OPERANDS
        if unknown and self.agent.parts().by_user:
            raise Error(f"rlterm cannot see {min(unknown)} inside your own code. Break on `after - before`.")
        self._assemble([condition])
        states, actions = self.task.states, 0 if self.task.actions.size else len(self.task.actions)
        ranges = dict.fromkeys(("state", "next_state"), range(states)) | {"action": range(actions)}
        ranges |= dict.fromkeys(("updated_state", "bootstrap_state"), range(-1, states)) if states else {}
        ranges |= dict.fromkeys(("next_action", "updated_action"), range(NO_ACTION, actions)) if actions else {}
        conditions.require_possible(condition, ranges)

    def _assemble(self, breakpoints: Sequence[str]) -> Array:
        actions = {} if self.task.actions.size else {n: a for a, n in enumerate(self.task.actions) if n.isidentifier()}
        return conditions.assemble(breakpoints, self.columns(), actions)

    def unbreak(self, number: int | None = None) -> None:
        """Remove one breakpoint, counting from 1, or all of them."""
        if number is not None and not self.breakpoints:
            raise Error("there are no breakpoints.")
        gone = number is not None and whole("the breakpoint's number", number, 1, len(self.breakpoints))
        self.set_breakpoints(tuple(text for i, text in enumerate(self.breakpoints, 1) if gone and i != gone))

    def set_breakpoints(self, breakpoints: tuple[str, ...]) -> None:
        self.agent.recording.set_program(self._assemble(breakpoints))
        self.agent.recording.resume()
        self.breakpoints, self.revision = breakpoints, self.revision + 1
