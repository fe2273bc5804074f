"""A user's own agent: a plain Python class with `act` and `learn`, given everything a built-in one has."""

import contextlib
import copy
import dataclasses
import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from rlterm.agents.interaction import Interacting
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import Policy, TablePolicy
from rlterm.agents.story import story
from rlterm.core import freeze
from rlterm.core.arrays import Array, State, nested, part, read_only
from rlterm.core.compiled import kernel
from rlterm.core.errors import Error, UnsuitableError, find
from rlterm.core.figures import Explanation
from rlterm.core.random import derive
from rlterm.core.recording import Row
from rlterm.core.settings import Settings, setting
from rlterm.core.tape import BY_USER, EXPLORING, GIVEN, GREEDY, Tape
from rlterm.core.usercode import blamed, load_class, own_classes
from rlterm.core.words import number
from rlterm.envs.task import Task
from rlterm.envs.worlds import GymWorld

# What a constructor may ask for, by naming it.
_OFFERED = ("n_states", "n_actions", "n_inputs", "rng")
_TRANSITION = ("state", "action", "reward", "next_state", "terminated", "truncated")


class Custom(Interacting):
    """The user's object is `agent.own`. Its attributes are its state."""

    user_class: ClassVar[type]

    def __init__(self, task: Task, settings: Settings, seed: int) -> None:
        super().__init__(task, settings, seed)
        self._classes = own_classes(self.user_class.__module__)
        self._random = freeze.GlobalRandom(derive(seed, "agent"))
        self.own = self._build()
        taken = list(inspect.signature(self.own.learn).parameters)
        if not 4 <= len(taken) <= len(_TRANSITION):
            raise Error(f"learn must take ({', '.join(_TRANSITION)}), not ({', '.join(taken)}).")
        self._learn_size, self._wants_done = len(taken), taken[4:] == ["done"]  # `done` means either kind of end
        self._visits = np.zeros((task.states, len(task.actions)), np.int64)
        self.visits = self._visits if task.states else None
        self.memory()  # refuse at once an agent that could not be saved

    def _build(self) -> Any:
        task = self.task
        rng = np.random.default_rng(derive(self.seed, "rng"))
        sizes = task.states, len(task.actions), len(task.variables)
        given = dict(zip(_OFFERED, (*sizes, rng), strict=True))
        given |= self.settings.values()
        parameters = inspect.signature(self.user_class).parameters
        for name, parameter in parameters.items():
            if name not in given and parameter.default is parameter.empty and "VAR" not in parameter.kind.name:
                offered = ", ".join(_OFFERED)
                raise Error(f"{self.user_class.__name__} asks for {name!r}. Give it a default, or ask for {offered}.")
        with self.running():
            return self.user_class(**{name: given[name] for name in parameters if name in given})

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with blamed(self.user_class.__name__), self._random.installed():
            yield

    @property
    def _table(self) -> Any:
        return getattr(self.own, "q", getattr(self.own, "Q", None))

    @property
    def q(self) -> Array | None:
        """The agent's table, if it keeps one as `q` or `Q`. A dict or a list is read into a copy."""
        table, shape = self._table, self._visits.shape
        if isinstance(table, dict | list) and self.task.states:
            try:
                table = read_only(_as_array(table, shape))
            except (IndexError, ValueError, TypeError):
                return None
        return table if isinstance(table, np.ndarray) and table.shape == shape else None

    @property
    def v(self) -> Array | None:
        return None if (q := self.q) is None else read_only(q.max(axis=1))

    @classmethod
    def accept(cls, task: Task) -> Task:
        if not (task.states or task.variables):
            raise UnsuitableError(f"needs discrete or vector observations, and {task.title} gives images")
        return task

    def learner(self) -> Any:
        return self.own

    def entry(self, state: int, action: int) -> float:
        """One value, without reading a whole dict or adding to a defaultdict."""
        table = self._table
        try:
            if isinstance(table, dict) and state not in table:
                return float(table.get((state, action), 0))
            return float(row.get(action, 0) if isinstance(row := table[state], dict) else row[action])
        except (LookupError, TypeError):
            return 0.0

    def set_entry(self, state: int, action: int, value: float) -> None:
        table = self._table
        if not isinstance(table, dict):
            table[state][action] = value
        elif isinstance(next(iter(table), None), tuple):
            table[state, action] = value
        else:
            row: Any = table.setdefault(state, copy.copy(next(iter(table.values()))))
            row[action] = value

    # Learning

    def advance(self, steps: int, action: Any = None) -> None:
        """`interact`, in Python. The tape is written only after the user's code has returned."""
        world, task, tabular = self.world, self.task, bool(self.task.states)
        with world.running() if isinstance(world, GymWorld) else contextlib.nullcontext(), self.running():
            for _ in range(steps):
                state = self.seen(world.observation)
                a, choice = self.ask(self.own, state), GIVEN
                values = self._row(state) if tabular else [0.0] * len(task.actions)
                if action is not None:
                    a, choice = action, BY_USER
                elif max(values) > min(values):
                    choice = GREEDY if values[a] == max(values) else EXPLORING
                reward, terminated, truncated = world.step(a)
                next_state = self.seen(world.observation)
                self.teach(state, a, reward, next_state, terminated, truncated)
                if tabular:
                    self._visits[state, a] += 1
                    update = state, next_state, values[a], *self._update(state, a, values[a])
                else:
                    self.tape.variables[:], update = state[: len(self.tape.variables)], (0, 0, 0.0, 0.0, 0.0)
                if terminated or truncated:
                    world.reset()
                if _write(self.tape, a, choice, reward, terminated, truncated, update):
                    break

    def _row(self, state: int) -> list[float]:
        table = self._table
        if isinstance(table, np.ndarray) and table.shape == self._visits.shape:
            return list(table[state].tolist())
        return [self.entry(state, a) for a in range(len(self.task.actions))]

    def _update(self, state: int, action: int, before: float) -> tuple[float, float]:
        """The entry's new value, and the error that would explain it."""
        after, alpha = self.entry(state, action), getattr(self.own, "alpha", 1)
        if not math.isfinite(after):
            raise Error(f"learn made Q({state},{action}) {after}. The step was undone.")
        return after, (after - before) / (alpha if isinstance(alpha, float) and alpha else 1)

    def seen(self, observation: Array) -> Any:
        return int(observation[0]) if self.task.states else observation.copy()

    def ask(self, own: Any, state: Any) -> int:
        """The action that the user's `act` returns, checked."""
        action = own.act(state)
        if isinstance(action, int | np.integer) and 0 <= action < len(self.task.actions):
            return int(action)
        raise Error(f"act returned {action!r:.60}, not a whole number from 0 to {len(self.task.actions) - 1}.")

    def teach(self, *transition: Any) -> None:
        """Call the user's `learn` with a state, action, reward, next state, terminated and truncated."""
        given = (*transition[:4], transition[4] or transition[5]) if self._wants_done else transition
        self.own.learn(*given[: self._learn_size])

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        """A setting is compared with its attribute, which the agent may have moved, as when it lets ε decay."""
        names = {find(name, self.settings.rules(), "setting") for name in given} - {"budget"}
        if absent := [name for name in names if not hasattr(self.own, name)]:
            raise Error(f"{self.user_class.__name__} has no self.{absent[0]} for `tune` to set.")
        changed = super().tune(given)
        for name, value in self.settings.values().items():
            if name in names and getattr(self.own, name) != value:
                setattr(self.own, name, changed.setdefault(name, value))
        return changed

    # State

    def state(self) -> State:
        return self.memory() | nested("world", self.world.state())

    def restore(self, state: State) -> None:
        self.world.restore(part("world", state))
        self.load_memory(state)
        if self._restarted():
            self.tape.now.truncated = 1

    def memory(self) -> State:
        fields = freeze.fields(self.own)
        for name, value in fields.items():
            try:
                fields[name] = freeze.freeze(value, self._classes)
            except (freeze.UnfreezableError, RecursionError) as error:
                allowed = "numbers, text, arrays, lists, dicts, random generators and your own classes"
                raise Error(f"self.{name} holds {error}, which cannot be saved. An agent may keep {allowed}.") from None
        return {"own": freeze.to_bytes([{"dict": list(fields.items())}, self._random.frozen()]), "visits": self._visits}

    def load_memory(self, state: State) -> None:
        fields, random = freeze.from_bytes(state["own"])
        freeze.refill(self.own, fields, self._classes)
        self._random.thaw(random)
        self._visits[:] = state["visits"]

    def parameters(self) -> State:
        return {
            name: value
            for name, value in vars(self.own).items()
            if isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        }

    def watched(self) -> State:
        with contextlib.suppress(Error):  # an agent that cannot be saved is refused at its next step or save
            return self.memory()
        return {}

    # Showing

    def parts(self) -> Parts:
        here = int(self.world.observation[0])
        tabular = self._table is not None and self.task.states
        return dataclasses.replace(
            super().parts(),
            tables=(lambda: Tables(here=here, q=self.q, visits=self._visits)) if tabular else None,
            action_values=lambda: None if (table := self.q) is None else np.array(table[here]),
            parameters=self.parameters,
            editable=self.watched,
            curves=("return", "error", "distance"),
            by_user=True,
            roles={"discount": "gamma"} if hasattr(self.settings, "gamma") else {},
        )

    def policy(self, latest: bool = False) -> Policy:
        if (q := self.q) is not None:
            return TablePolicy(self.task, q)
        twin = type(self)(self.task, self.settings, self.seed)
        twin.load_memory(self.memory())
        return _OwnPolicy(twin)

    def explain(self, row: Row) -> Explanation:
        step, name = row.step, self.user_class.__name__
        if self.q is None:
            return Explanation(
                story(self.task, step), notes=[f"{name} keeps no table named q, so its update cannot be shown."]
            )
        entry = f"Q({self.task.describe(int(step.state))},{self.task.actions.label(int(step.action))})"
        if row.update.after == row.update.before:
            return Explanation(story(self.task, step), f"{name}.learn left {entry} at {number(row.update.after, 5)}")
        return Explanation(
            story(self.task, step),
            f"{name}.learn moved {entry} from {number(row.update.before, 5)} to {number(row.update.after, 5)}",
        )


def _as_array(entries: dict[Any, Any] | list[Any], shape: tuple[int, ...]) -> Array:
    """From rows by state, each a sequence or a dict, or from values by (state, action)."""
    table = np.zeros(shape)
    for key, value in entries.items() if isinstance(entries, dict) else enumerate(entries):
        if isinstance(value, dict):
            table[key, list(value)] = list(value.values())
        elif np.shape(value) == table[key].shape:
            table[key] = value
        else:
            raise ValueError(key)
    return table


class _OwnPolicy(Policy):
    """A copy of the user's agent that does not learn, with its `epsilon`, if it has one, at zero."""

    label = "the agent's own act"

    def __init__(self, twin: Custom) -> None:
        super().__init__(twin.task)
        self._twin = twin
        if hasattr(twin.own, "epsilon"):
            twin.own.epsilon = 0.0

    def decide(self, observation: Any) -> int:
        with self._twin.running():
            return self._twin.ask(self._twin.own, self._twin.seen(self.task.encode(observation)))

    def chances(self) -> None:
        """Unknown: `act` may be random."""


@kernel
def _write(tape: Tape, action: int, choice: int, reward: float, terminated: bool, truncated: bool, update: Any) -> bool:
    tape.begin()
    now = tape.now
    now.action, now.choice, now.reward, now.terminated, now.truncated = action, choice, reward, terminated, truncated
    now.state, now.next_state, before, after, error = update
    tape.record(int(now.state), action, before, after, 0.0, error, reward, 0.0, 0.0)
    return tape.commit()


def custom_agent(name: str) -> tuple[str, type[Custom]]:
    """The agent for `file.py:Class`. The constructor's simple defaults become its settings."""
    user_class, full_name = load_class(name, ("act", "learn"))
    fields: list[Any] = [("budget", int, setting(50_000, Settings.rules()["budget"].help, 1, 10**15))]
    for key, parameter in inspect.signature(user_class).parameters.items():
        if type(default := parameter.default) in (bool, int, float, str) and key not in (*_OFFERED, "budget", "seed"):
            default = (
                float(default) if key in ("alpha", "gamma", "epsilon") and not isinstance(default, str) else default
            )
            fields.append((key, type(default), setting(default, f"passed to {user_class.__name__}")))
    settings_class = dataclasses.make_dataclass("OwnSettings", fields, bases=(Settings,), frozen=True)
    return full_name, type(user_class.__name__, (Custom,), {"user_class": user_class, "settings_class": settings_class})
