"""One object of a user's class, called as a hand-written training loop would call it."""

import contextlib
import io
import operator
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from rlterm.agents.own import spaces, tables
from rlterm.agents.own.calls import SETTING, TRANSITION, WHOLE_EPISODE, Call
from rlterm.agents.own.env_view import EnvView
from rlterm.agents.own.interface import Interface
from rlterm.agents.own.names import ACTION_VALUES, is_spelt
from rlterm.core.arrays import Array
from rlterm.core.errors import Error
from rlterm.core.freeze import Memory
from rlterm.core.freeze.kinds import attributes
from rlterm.core.random import derive
from rlterm.core.usercode import blamed
from rlterm.envs.task import Task

_WHOLE = (int, np.int64)
Bound = tuple[Callable[..., Any], Callable[[tuple[Any, ...]], Any]]  # a method, and what picks its arguments


class Driver:
    """Call `begin`, then `act` and `learn` in turn, inside `running()`. `loop` holds the loop's own variables."""

    def __init__(
        self,
        interface: Interface,
        task: Task,
        settings: Mapping[str, Any],
        seed: int,
        reading: spaces.Reading,
        own: Any = None,
    ) -> None:
        self.interface, self.task, self.seed, self.reading = interface, task, seed, reading
        self.form = form = reading.form
        self.state_of = spaces.state_maker(task, form)
        self._read_action = spaces.action_reader(task, form, interface.act.method)
        self._is_raw = task.continuous or (form == spaces.RAW and task.action_space != Discrete(len(task.actions)))
        self.numbers_actions = not (self._is_raw or hasattr(task.actions, "values"))  # from 0, as worlds do
        self._count, self._has_states = len(task.actions) * self.numbers_actions, bool(task.states)
        self._wants_extras = interface.wants("log_prob", "log_probs", "value")
        self._counts_episodes = interface.wants("episode")
        self._plans, self._keeps_episode = interface.wants("next_action"), interface.wants(*WHOLE_EPISODE)
        self._is_plain = not (self._keeps_episode or interface.keeps_rewards or interface.wants("step"))
        self.env = EnvView(task)
        named = (name for name in dir(interface.cls) if is_spelt(name, ACTION_VALUES))
        self._table_properties = [name for name in named if isinstance(getattr(interface.cls, name), property)]
        self.loop = SimpleNamespace(state=None, action=None, planned=None, extra=None, episode=0, step=0, steps=[])
        self.loop.settings = {name: settings[name] for name in interface.settings if name in settings}
        self.memory = Memory(interface.cls, derive(seed, "agent"), fixed=[self.env])
        with blamed(interface.name), self.memory.running():
            self.own = self._build() if own is None else own
        self.memory.hold(self.own, beside=[self.loop, self.env.observation_space, self.env.action_space])
        self.env.is_running = True
        self.lists = self._find_lists() if interface.keeps_rewards else {}
        self.shape = spaces.table_shape(task, form)

    def _build(self) -> Any:
        interface, seed = self.interface, derive(self.seed, "rng")
        self.env.action_space.seed(seed >> 33), self.env.observation_space.seed(seed >> 34)
        given = {
            name: spaces.offer(role, self.task, interface.asks_for, self.reading, self.env, seed)
            for name, role in interface.offers.items()
        }
        given |= {name: value for name, value in self.loop.settings.items() if name in interface.constructor}
        return interface.cls(**given)

    def twin(self) -> "Driver":
        """A copy to experiment on, whose constructor's output is not shown again."""
        made = self.interface, self.task, self.loop.settings, self.seed, self.reading
        state = self.memory.state(lenient=object)
        if self.memory.left_out:  # a second call of the constructor might, say, empty the log that it opens
            return Driver(*made, own=self.memory.copy_sharing_the_rest())
        with contextlib.redirect_stdout(io.StringIO()):
            twin = Driver(*made)
        twin.memory.restore(state)
        return twin

    def variables(self) -> dict[str, Any]:
        """The object's attributes, then the variables of its class and module."""
        own = {"self": self.own} if tables.is_module(self.own) else {}
        own |= attributes(self.own)
        with contextlib.suppress(Exception):  # as a property may fail before the first step
            own |= {name: getattr(self.own, name) for name in self._table_properties}
        shared = {name.rpartition(" ")[2]: value for name, value in self.memory.variables(with_constants=True).items()}
        return own | {name: value for name, value in shared.items() if name and name not in own}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with blamed(self.interface.name), self.memory.running():
            self._act = self.bound(self.interface.act)
            self._each_step = list(map(self._picking, self.interface.each_step))
            yield

    # Arguments

    def bound(self, call: Call, **overrides: Any) -> Callable[[Any], Any]:
        """A method that acts, as a function of the state alone."""
        if list(call.roles.values()) == ["state"] and call.by_position and not overrides:
            return getattr(self.own, call.method)  # type: ignore[no-any-return]
        return lambda state: self._call(call, (state,), overrides)

    def _picking(self, call: Call) -> Bound:
        roles = list(call.roles.values())
        if call.by_position and len(roles) > 1 and set(roles) <= set(TRANSITION):
            return getattr(self.own, call.method), operator.itemgetter(*map(TRANSITION.index, roles))
        return self._call, lambda transition: (call, transition)

    def _call(self, call: Call, transition: tuple[Any, ...] = (), overrides: Mapping[str, Any] = {}) -> Any:
        given = {name: self._argument(name, role, transition) for name, role in call.roles.items()}
        method = getattr(self.own, call.method)
        if call.is_packed:
            return method(tuple(given.values()))
        if call.by_position:
            rest = {name: value for name, value in overrides.items() if name not in given}
            return method(*(overrides.get(name, value) for name, value in given.items()), **rest)
        return method(**given | dict(overrides))

    def _argument(self, name: str, role: str, transition: tuple[Any, ...]) -> Any:
        loop = self.loop
        if role in TRANSITION:
            return transition[TRANSITION.index(role)]
        if role == "trajectory":
            return [step[:3] for step in loop.steps]
        if role in WHOLE_EPISODE:
            return [step[WHOLE_EPISODE.index(role)] for step in loop.steps]
        if role == SETTING:
            is_kept = name in self.interface.constructor  # and then perhaps lowered, as ε is
            return getattr(self.own, name, loop.settings[name]) if is_kept else loop.settings[name]
        return self.env if role == "env" else loop.extra[role] if role in self.interface.extras else getattr(loop, role)

    # The loop

    def state_in(self, observation: Array) -> Any:
        """A world's observation, as the agent is given it."""
        return self.state_of(int(observation[0]) if self._has_states else observation)

    def begin(self, state: Any) -> None:
        self.loop.state, self.loop.planned = state, None
        for call in self.interface.at_start:
            self._call(call)

    def act(self) -> Any:
        """The action's number, or its vector."""
        loop = self.loop
        action = self._act(loop.state) if loop.planned is None else loop.planned
        if type(action) in _WHOLE and not self._wants_extras and 0 <= action < self._count:
            loop.action = read = operator.index(action)
        else:
            read, loop.action, loop.extra = self.read(action)
        return read

    def read(self, returned: Any) -> tuple[Any, Any, Any]:
        """What `act` returned: the action for the world, the action for `learn`, and the rest by role."""
        extra = {}
        if isinstance(returned, tuple) and not (hasattr(self.task.actions, "values") or _all_floats(returned)):
            extra = {
                role: returned[i] for role, i in self.interface.extras.items() if self.interface.wants(role, f"{role}s")
            }
            returned = returned[0]
        elif self._wants_extras:
            raise Error(f"{self.interface.act.method} returns the action alone, and learning asks for more from it.")
        action = self._read_action(returned)
        return action, returned if self.task.continuous else self.as_given(action), extra or None

    def as_given(self, action: Any) -> Any:
        """An action of the world's, as the agent knows it."""
        return self.task.actions.to_env(action) if self._is_raw else action

    def learn(self, reward: float, next_state: Any, terminated: bool, truncated: bool) -> None:
        loop, done, next_action = self.loop, terminated or truncated, None
        if self._plans:
            loop.planned = self._act(next_state)
            next_action = self.read(loop.planned)[1]
        transition = loop.state, loop.action, reward, next_state, terminated, truncated, done, next_action
        if not self._is_plain:
            self._keep(reward, done)
        for method, pick in self._each_step:
            method(*pick(transition))
        loop.state = next_state
        if done:
            for call in self.interface.at_end:
                self._call(call)
            loop.episode += self._counts_episodes
            loop.steps, loop.planned, loop.extra = [], None, None

    def _keep(self, reward: float, done: bool) -> None:
        loop = self.loop
        loop.step += 1
        if self._keeps_episode:
            loop.steps.append((loop.state, loop.action, reward, loop.extra and loop.extra.get("log_prob")))
        for path, is_reward in self.lists.items():
            operator.attrgetter(path)(self.own).append(reward if is_reward else done)

    def _find_lists(self) -> dict[str, bool]:
        """Those that its loop must fill: the rewards, and beside them perhaps the ends."""
        owners = {"": self.own} | {
            f"{name}.": each for name, each in vars(self.own).items() if hasattr(each, "__dict__")
        }
        owners |= {f"{name}.": each for name, each in getattr(self.own, "_modules", {}).items()}
        for prefix, owner in owners.items():
            if isinstance(getattr(owner, "rewards", None), list):
                ends = [
                    name
                    for name in ("dones", "is_terminals", "terminals")
                    if isinstance(getattr(owner, name, None), list)
                ]
                return {f"{prefix}rewards": True} | {prefix + name: False for name in ends}
        raise Error(
            f"{self.interface.name} has no method that is given the reward, and no list of `rewards` to add it to."
        )


def _all_floats(values: tuple[Any, ...]) -> bool:
    return all(isinstance(value, float) for value in values)
