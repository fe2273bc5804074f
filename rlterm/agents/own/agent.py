"""The agent that runs a user's class."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from rlterm.agents.exploration import FORBIDDEN
from rlterm.agents.interaction import Interacting
from rlterm.agents.network_part import Network
from rlterm.agents.own import spaces
from rlterm.agents.own.bridge import Bridge
from rlterm.agents.own.driver import Driver
from rlterm.agents.own.greedy import GreedyTwin, OwnPolicy
from rlterm.agents.own.holdings import Holdings
from rlterm.agents.own.interface import Interface
from rlterm.agents.own.learner import VectorActions, interact_in_python
from rlterm.agents.own.names import SETTINGS, role_of
from rlterm.agents.own.part import AskedPolicy
from rlterm.agents.own.portrait import Portrait
from rlterm.agents.own.settings import places_of, require_given
from rlterm.agents.own.trial import reading_for
from rlterm.agents.own.why import Witness
from rlterm.agents.parts import Parts, Tables
from rlterm.agents.policy import Policy, TablePolicy
from rlterm.agents.tabular.table import GreedyOnTable
from rlterm.core.arrays import Array, State, nested, part, read_only
from rlterm.core.compiled import clock
from rlterm.core.errors import find
from rlterm.core.figures import Explanation
from rlterm.core.recording import Layout, Row
from rlterm.envs.task import Task

_MOST_BY_HAND = 64
_FAMILIAR = 8  # visits to a state for each action, after which even a random agent has tried them all


class OwnAgent(Interacting):
    """The user's object is `agent.own`."""

    interface: ClassVar[Interface]
    layout = Layout(curves=("change",))
    takes_vector_actions = True

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        interface, values = self.interface, settings.values()
        require_given(interface, values)
        super().__init__(task, settings, seed)
        self.driver = driver = Driver(interface, task, values, seed, reading_for(interface, task, values, seed))
        self.own, self.holdings, self._portrait = driver.own, Holdings(driver), Portrait(driver)
        names, rows = self.holdings.table_names, task.states * self.holdings.has_states
        self._visits = self.keep("visits", np.zeros((rows, len(task.actions)), np.int64))
        self._witness = Witness(driver, self.tape.now, names)
        self._bridge = Bridge(driver, self.world.observation, self.tape, names, self._witness.watching)
        self._why_inexact = ""
        self._editable()
        reading = " ".join([f"A state is given {spaces.FORMS[driver.form]}.", *self.holdings.sentences()])
        lost = f"The run cannot go back or fork, and resuming it is not exact: {self._why_inexact}."
        self._notices = [*interface.sentences(driver.lists), reading, *[lost] * bool(self._why_inexact)]

    @classmethod
    def accept(cls, task: Task) -> Task:
        return task.as_vector() if cls.interface.asks_for & {"n_inputs", "n_states"} == {"n_inputs"} else task

    @classmethod
    def defaults(cls, task: Task) -> dict[str, Any]:
        return {name: spaces.size_for(role, task, cls.interface.asks_for) for name, role in cls.interface.sizes.items()}

    # Learning

    def learner(self) -> Any:
        """It works only while the bridge is connected."""
        return self._bridge.learner(self._visits, self._watch_from)

    def advance(self, steps: int, action: Any = None) -> None:
        by_hand = self.by_hand and steps <= _MOST_BY_HAND  # more is a replay
        start, self._watch_from, tape = clock(), self.steps + (1 if by_hand else steps), self.tape
        self._witness.prepare(by_hand)
        with (
            self.world.running() as world,
            self._bridge.connected(action, getattr(self.world, "draws_globally", False)),
        ):
            if self.task.continuous:
                world = VectorActions(world, world.observation, self._bridge.chosen, tape)
                tape = tape._replace(vector_action=tape.vector_action[:0])
            forced = 0 if action is None or self.task.continuous else action
            interact_in_python(steps, world, self.encoder(), self.learner(), tape, action is not None, forced)
        self._witness.conclude()
        self._portrait.outdate(np.inf if by_hand else clock() - start)

    def tune(self, given: Mapping[str, object]) -> dict[str, Any]:
        """A setting is compared with its attribute, which the agent may have moved, as when it lets ε decay."""
        names = {find(name, self.settings.declarations(), "setting") for name in given} - {"budget"}
        places = {name: places_of(self.interface, self.own, name) for name in names}
        changed = super().tune(given)
        for name, found in places.items():
            self.driver.loop.settings[name] = value = getattr(self.settings, name)
            for holder, key in found:
                if not np.array_equal(holder[key], value):
                    holder[key] = changed[name] = value
        if self._bridge.journal and (changed or not given):
            self._bridge.journal.mark()
        self._portrait.outdate()
        return changed

    # State

    def state(self) -> State:
        own, journal = self.driver.memory.state(lenient=object), self._bridge.journal.state()
        self._note_if_inexact()
        if journal and self.driver.memory.has_graphs:
            journal["is_needed"] = np.ones(1, bool)
        return super().state() | nested("own", own) | nested("journal", journal) | {"why": self._witness.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._bridge.journal.restore(part("journal", state))
        if is_replayed := "journal.is_needed" in state:
            self._bridge.journal.replay(self._bridge.repeat)
        self.driver.memory.restore(part("own", state), keep_graphs=is_replayed)
        self._witness.restore(state["why"])
        self._portrait.outdate()

    def _editable(self) -> State:
        """This is read after each command, so it also finds out whether the agent can still be saved."""
        seen = self.holdings.editable()
        self._note_if_inexact()
        return seen

    def _note_if_inexact(self) -> None:
        """One that has gone again still counts, since a snapshot may have been taken meanwhile."""
        memory, name = self.driver.memory, self.interface.name
        is_late = memory.has_graphs and not self._bridge.journal
        late = f"{name} keeps tensors with graphs, which it did not in its first steps" * is_late
        self._why_inexact = self._why_inexact or (f"in {name}, {memory.left_out[0]}" if memory.left_out else late)

    # What it has

    def policy(self, latest: bool = False) -> Policy:
        if (q := self.holdings.q()) is not None:
            return TablePolicy(self.task, q, self._greedy_actions(q))
        return OwnPolicy(GreedyTwin(self.driver))

    def _greedy_actions(self, q: Array) -> Array:
        """The table's best. If the agent never takes those in a state that it knows well, it is asked instead.

        It may mask actions, or give a missing entry a value of its own.
        """
        actions = self.holdings.greedy_actions(q)
        if states := self._states_with_best_avoided(q):
            actions[states] = GreedyTwin(self.driver).usual_choices(states)
        return actions

    def _states_with_best_avoided(self, q: Array) -> list[int]:
        """Those where it has never taken the table's best action, if it knows at least one of them well."""
        states = np.flatnonzero(self._visits.any(axis=1))
        q, visits = q[states], self._visits[states]
        is_best = q == np.take_along_axis(q, self.holdings.greedy_actions(q)[:, None], axis=1)
        avoided = ~(is_best & (visits > 0)).any(axis=1)
        return states[avoided].tolist() if (visits[avoided].sum(axis=1) >= _FAMILIAR * q.shape[1]).any() else []

    def _shown_q(self) -> Array | None:
        """An agent that avoids its table's best has no value for an action that it has never taken."""
        q = self.holdings.q()
        if q is None or self.interface.minimises or not self._states_with_best_avoided(q):
            return q
        untaken = (self._visits == 0) & self._visits.any(axis=1, keepdims=True)
        initial = np.median(q[untaken])  # an entry that the user has edited still shows
        return read_only(np.where(untaken & (q == initial), FORBIDDEN, q))

    def explain(self, row: Row) -> Explanation:
        return self._witness.explain(row)

    def _tables(self) -> Tables:
        q, here = self._shown_q(), int(self.world.observation[0])
        v = self.holdings.v() if q is None else None
        gamma, costs = self.holdings.gamma(), self.interface.minimises
        return Tables(here=here, q=q, own_v=v, visits=self._visits, gamma=gamma, costs=costs)

    def _action_values(self) -> Array | None:
        q, observation = self._shown_q(), self.world.observation
        if q is None:
            return self._portrait.values(observation)
        return np.where(q[observation[0]] == FORBIDDEN, np.nan, q[observation[0]])

    def _greedy_return(self, steps: int) -> float | None:
        q = self.holdings.q()
        return None if q is None else self.trial(GreedyOnTable(self._greedy_actions(q)), steps)

    def parts(self) -> Parts:
        parts, held = super().parts(), self.holdings
        roles = {
            role_of(name, SETTINGS): name
            for name, usual in self.settings.defaults.items()
            if type(usual) in (int, float)
        }
        asks = held.has_states and not held.has_q
        return dataclasses.replace(
            parts,
            action_values=self._action_values,
            action_title="Q(s,·)" if held.has_q else self._portrait.title,
            tables=self._tables if held.has_q or held.has_v else None,
            network=Network(live=held.network, played=lambda _: held.network()) if held.has_network else None,
            others=[AskedPolicy(int(self.world.observation[0]), self._portrait.policy)] if asks else [],
            curves=(
                "return",
                *["epsilon"] * bool(self._bridge.epsilon),
                *(("change", "distance") if held.has_q else ("length",)),
            ),
            labels={"change": "|ΔQ|"},
            greedy_return=self._greedy_return if held.has_q else None,
            parameters=held.parameters,
            editable=self._editable,
            inexact=lambda: self._why_inexact or parts.inexact(),
            notices=self._notices,
            by_user=True,
            roles={role: name for role, name in roles.items() if role},
        )
