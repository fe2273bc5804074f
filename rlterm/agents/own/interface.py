"""Reading a user's class: which methods a training loop would call, when, and with what."""

import inspect
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from inspect import Parameter
from typing import Any

from rlterm.agents.own.calls import SETTING, TRANSITION, WHOLE_EPISODE, Call, transition_roles
from rlterm.agents.own.names import (
    EPSILON,
    LEARNED,
    METHODS,
    OFFERS,
    PARAMETERS,
    SETTINGS,
    is_spelt,
    role_of,
    snake,
)
from rlterm.agents.own.source import (
    calls_on_self,
    is_required,
    is_starred,
    methods_of,
    names_in,
    parameters_of,
    returned_by,
    unpacked_from,
)
from rlterm.core.errors import Error

SIZES = ("n_states", "n_inputs", "state_size", "n_actions")
_ALWAYS_OFFERED = ("n_states", "n_inputs", "n_actions", "seed")
_COUNTS = ("episode", "step", "env")
_USUAL = ("state", "action", "reward", "next_state", "done")
_SAMPLING = {"sample", "choice", "choices", "randint", "integers", "randrange", "sample_batch", "sample_buffer"}


class Interface:
    """What cannot be placed is refused, all in one message."""

    def __init__(self, cls: type) -> None:
        self.cls, self.name, self.methods = cls, cls.__name__, methods_of(cls)
        self.settings: dict[str, Any] = {}  # with their defaults, or `Parameter.empty`
        self.offers: dict[str, str] = {}  # the constructor's parameters that rlterm fills, with their roles
        self.sizes: dict[str, str] = {}  # settings whose default is the task's, likewise
        self.extras: dict[str, int] = {}  # the places of other things that `act` returns, by role
        self.assumed: list[str] = []
        self.each_step: list[Call] = []
        self.at_start: list[Call] = []
        self.at_end: list[Call] = []
        self.keeps_rewards = False  # whether its loop is expected to append each reward to its list of `rewards`
        self._faults: list[str] = []
        self._read_constructor()
        self.constructor = list(self.settings)  # those of the settings that it takes
        self.act = self._read_act()
        self._read_learning()
        self._read_hooks()
        self._read_extras()
        if self._faults:
            raise Error(f"{self.name} cannot be run as it is: {'; '.join(self._faults)}.")

    @property
    def calls(self) -> list[Call]:
        return [*self.at_start, self.act, *self.each_step, *self.at_end]

    @property
    def asks_for(self) -> set[str]:
        return {*self.offers.values(), *self.sizes.values()}

    @property
    def is_plain(self) -> bool:
        """Whether a step is one call of `act` with the state, and one of `learn` with parts of the transition."""
        roles = {role for call in self.each_step for role in call.roles.values()}
        is_one_call = len(self.each_step) == 1 and self.each_step[0].by_position and not self.keeps_rewards
        return is_one_call and roles <= set(TRANSITION[:-1]) and not self.wants("episode", "step", *WHOLE_EPISODE)

    def wants(self, *roles: str) -> bool:
        return any(role in call.roles.values() for call in self.calls for role in roles)

    def names_used(self, method: str) -> set[str]:
        return {name for each in (method, *self.reached_from([method])) for name in names_in(self.methods[each])}

    @cached_property
    def minimises(self) -> bool:
        """Whether its table holds costs, so that the least is the best."""
        used = self.names_used(self.act.method)
        return bool(used & {"argmin", "idxmin", "min", "amin"}) and not any(
            "max" in name or "sort" in name for name in used
        )

    def expects_counts(self) -> bool:
        """Whether a parameter such as `action_space` is more likely to be a number than what it says."""
        used = {name for method in self.methods.values() for name in names_in(method)}
        is_list = bool({"actions", "states"} & set(self.offers.values())) and bool(used & {"len", "choice"})
        return not (is_list or "state_shape" in self.offers.values() or used & {"n", "sample", "shape", "high"})

    def greedy_calls(self) -> list[Call]:
        """Methods beside `act` that may give the best action for a state."""
        names = [name for name in self._named("greedy") if sum(map(is_required, parameters_of(self.cls, name))) == 1]
        return [Call(name, {parameters_of(self.cls, name)[0].name: "state"}, True) for name in names]

    def sentences(self, lists: Mapping[str, bool]) -> list[str]:
        def listed(calls: Iterable[Call]) -> str:
            return " and ".join(map(str, calls))

        learning = [f"{path}.append({'reward' if is_reward else 'done'})" for path, is_reward in lists.items()]
        learning += map(str, self.each_step)
        told = [f"{self.name} acts with {self.act}"]
        told += [f"learns at each step with {' and '.join(learning)}"] * bool(learning)
        told += [f"begins each episode with {listed(self.at_start)}"] * bool(self.at_start)
        told += [f"ends each episode with {listed(self.at_end)}"] * bool(self.at_end)
        return ["; ".join(told) + ".", *self.assumed]

    def reached_from(self, methods: Iterable[str]) -> set[str]:
        """The methods that these call, directly or not."""
        reached, waiting = set[str](), list(methods)
        while waiting:
            name = waiting.pop()
            versions = [getattr(base, name) for base in self.cls.__mro__ if name in vars(base)]
            called = {each for version in versions if inspect.isfunction(version) for each in calls_on_self(version)}
            waiting += (new := (called & self.methods.keys()) - reached - {name})
            reached |= new
        return reached

    def _named(self, kind: str) -> list[str]:
        """Public methods of a kind, with the plainest names first."""
        plainest = METHODS[kind].split("|")
        fitting = [name for name in self.methods if name[0] != "_" and is_spelt(name, METHODS[kind])]
        return sorted(fitting, key=lambda name: (snake(name) != plainest[0], snake(name) not in plainest[:3]))

    def _outermost(self, names: list[str]) -> list[str]:
        return [name for name in names if name not in self.reached_from(set(names) - {name})] or names

    # The constructor

    def _read_constructor(self) -> None:
        for parameter in parameters_of(self.cls, "__init__"):
            role = role_of(parameter.name, OFFERS)
            is_given = type(parameter.default) in (int, float, str) and parameter.name not in _ALWAYS_OFFERED
            if role and not is_given:
                self.offers[parameter.name] = role
            elif is_required(parameter) or _is_plain(parameter.default):
                self.settings[parameter.name] = parameter.default
                self.sizes |= {parameter.name: role} if role in SIZES else {}

    # Acting

    def _read_act(self) -> Call:
        names = [name for name in self._named("act") if parameters_of(self.cls, name) or snake(name) != "sample"]
        if not names:
            self._faults.append("it has no act method, such as act(state), choose_action(state) or get_action(state)")
            return Call("act", {}, True)
        method = "act" if "act" in names else min(self._outermost(names), key=lambda name: "action" not in snake(name))
        return self._acting_call(method)

    def _acting_call(self, method: str) -> Call:
        parameters = parameters_of(self.cls, method)
        roles = {each.name: role_of(each.name, PARAMETERS) for each in parameters}
        roles = {name: role if role in ("state", *_COUNTS) else "" for name, role in roles.items()}
        if parameters and "state" not in roles.values() and not role_of(parameters[0].name, SETTINGS):
            roles[parameters[0].name] = roles[parameters[0].name] or "state"
        return self._call(method, parameters, roles, "state, episode, step or epsilon", starred=["state"])

    def _call(
        self,
        method: str,
        parameters: list[Parameter],
        roles: dict[str, str],
        known: str,
        starred: Iterable[str] = _USUAL,
    ) -> Call:
        """`known` lists the roles for a message. A method that takes only *args is given the `starred` ones."""
        given: dict[str, str] = {}
        for each in parameters:
            is_number = type(each.default) in (int, float) or is_required(each)
            if each.kind is each.VAR_POSITIONAL and not given:
                return Call(method, {role: role for role in starred}, by_position=True)
            if roles.get(each.name) and not is_starred(each):
                given[each.name] = roles[each.name]
            elif is_number and (role_of(each.name, SETTINGS) or each.name == "batch_size"):
                given[each.name] = SETTING
                self.settings.setdefault(each.name, each.default)
            elif is_required(each):
                self._faults.append(f"{method} takes `{each.name}`, which is no usual name for {known}")
        leading = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY][: len(given)]
        return Call(method, given, list(given) == leading)

    # Learning

    def _packed(self, method: str) -> list[str]:
        """The parts of a transition that it takes as one tuple, if it does."""
        required = [each.name for each in parameters_of(self.cls, method) if is_required(each)]
        parts = unpacked_from(self.methods[method], required[0]) if len(required) == 1 else []
        return parts if set(transition_roles(parts).values()) <= set(TRANSITION) else []

    def _transition_roles(self, method: str) -> dict[str, str]:
        return transition_roles(
            self._packed(method) or [each.name for each in parameters_of(self.cls, method) if not is_starred(each)]
        )

    def _learning_call(self, method: str) -> Call:
        roles = self._transition_roles(method)
        for role in {role for role in roles.values() if role and list(roles.values()).count(role) > 1}:
            same = " and ".join(f"`{name}`" for name in roles if roles[name] == role)
            self._faults.append(f"{method} takes {same}, which both read as {role}")
        if self._packed(method):
            return Call(method, roles, by_position=False, is_packed=True)
        call = self._call(method, parameters := parameters_of(self.cls, method), roles, ", ".join(TRANSITION))
        left = [each.name for each in parameters if each.name not in call.roles and not is_starred(each)]
        self.assumed += [f"{method} is never given {' or '.join(left)}."] * bool(left)
        return call

    def _read_extras(self) -> None:
        """What `act` returns beside the action, for `learn` to be given."""
        returned = returned_by(self.methods[self.act.method]) if self.act.method in self.methods else []
        for role, words in (("log_prob", "prob|logp|log_p"), ("value", "val|\\bv\\b")):
            places = [i for i, text in enumerate(returned) if i and re.search(words, text.lower())]
            if len(places) == 1 or (role == "log_prob" and len(returned) <= 2):
                self.extras[role] = places[0] if places else 1
            elif self.wants(role, f"{role}s"):
                self._faults.append(f"it is unclear which of the things that {self.act.method} returns is the {role}")

    def _is_fed(self, method: str) -> bool:
        """Whether it takes what happened, and so is no helper that works on a batch."""
        roles, parameters = self._transition_roles(method), parameters_of(self.cls, method)
        is_batch = "rewards" in roles.values() and any(name.startswith("next") for name in roles)
        is_open = bool(parameters) and parameters[0].kind is Parameter.VAR_POSITIONAL
        return is_open or (bool({"reward", "rewards", "trajectory"} & set(roles.values())) and not is_batch)

    def _needs_nothing(self, method: str) -> bool:
        required = [each.name for each in parameters_of(self.cls, method) if is_required(each)]
        return all(
            role_of(name, PARAMETERS) in ("episode", "step") or role_of(name, SETTINGS) or name == "batch_size"
            for name in required
        )

    def _steps_an_env(self, method: str) -> bool:
        """Whether it is the class's own training loop."""
        return {"reset", "step"} <= names_in(self.methods[method]) and any(
            "env" in name for name in (*names_in(self.methods[method]), *self._transition_roles(method))
        )

    def _read_learning(self) -> None:
        hooks = {*self._named("end"), *self._named("store"), *self.reached_from([self.act.method])}
        learners = [name for name in self._named("learn") if name not in hooks and not self._steps_an_env(name)]
        stores = [name for name in self._named("store") if self._is_fed(name)]
        fed = self._outermost([name for name in learners if self._is_fed(name)] + stores)
        fed = ["learn"] if "learn" in learners and self._is_fed("learn") and "step" not in fed and not stores else fed
        updates = [name for name in fed if name not in stores]
        if len(updates) > 1 and not any(snake(name) in ("learn", "update") for name in updates):
            self._faults.append(f"it could learn with {' or '.join(updates)}; name one of them learn")
        chosen = [name for name in fed if name in stores][:1] + updates[:1]
        for call in map(self._learning_call, chosen):
            (self.at_end if set(call.roles.values()) & set(WHOLE_EPISODE) else self.each_step).append(call)
        self.each_step += [
            self._counting_call(name)
            for name in self._named("plan")[:1]
            if name not in self.reached_from(chosen) and self._needs_nothing(name)
        ]
        if self.wants("trajectory"):
            self.assumed.append("An episode is given as a list of (state, action, reward).")
        reached = self.reached_from(chosen)
        if not (updates or reached & set(learners)):
            self._read_update([name for name in learners if name not in reached], bool(chosen))

    def _read_update(self, learners: list[str], is_stored: bool) -> None:
        """A method that learns from what was stored: at each step if it samples, and otherwise after each episode."""
        ready = self._outermost([name for name in learners if self._needs_nothing(name)])
        ending = [name for name in self._named("end") if "episode" in snake(name)]
        self.keeps_rewards = not is_stored and any("rewards" in self.names_used(name) for name in ready + ending)
        if not (is_stored or self.keeps_rewards) or not (ready or ending):
            example = "learn(state, action, reward, next_state, terminated)"
            taken = ", ".join(each.name for each in parameters_of(self.cls, learners[0])) if learners else ""
            self._faults.append(
                f"{learners[0]}({taken}) is not given a transition, as {example} is"
                if learners
                else f"it has no learn method, such as {example} or update(...)"
            )
        elif ready and ready[0] not in self.reached_from(ending):
            used = self.names_used(ready[0])
            samples = self.wants("next_state") and any(name in _SAMPLING or "sample" in name for name in used)
            (self.each_step if samples else self.at_end).append(self._counting_call(ready[0]))

    def _counting_call(self, method: str) -> Call:
        parameters = parameters_of(self.cls, method)
        roles = {each.name: role for each in parameters if (role := role_of(each.name, PARAMETERS)) in _COUNTS}
        return self._call(method, parameters if any(map(is_required, parameters)) else [], roles, "episode or step")

    def _read_hooks(self) -> None:
        """Methods that the class does not call itself are left for its loop to call."""
        called = self.reached_from(call.method for call in self.calls) | {call.method for call in self.calls}
        hooks = [name for name in self._named("begin") + self._named("end") if name not in called]
        for name in self._outermost(hooks):
            if not self._needs_nothing(name) or (snake(name) == "reset" and self._forgets(name)):
                self.assumed.append(f"{name} is never called.")
            elif name in self._named("begin"):
                self.at_start.append(self._counting_call(name))
            else:
                (self.each_step if "soft" in name else self.at_end).append(self._counting_call(name))
        called |= self.reached_from(call.method for call in self.calls) | {call.method for call in self.calls}
        idle = [
            name for kind in ("learn", "store", "plan") for name in self._named(kind) if name not in called | set(hooks)
        ]
        self.assumed += [f"{name} is never called." for name in dict.fromkeys(idle)]
        for parameter in parameters_of(self.cls, self.act.method) if self.act.method in self.methods else ():
            if self.act.roles.get(parameter.name) == SETTING and self.settings[parameter.name] == 0:
                self.assumed.append(f"{self.act.method} is given {parameter.name}=0 unless you set {parameter.name}.")

    def _forgets(self, method: str) -> bool:
        """A bare `reset` may begin an episode, or begin all over again, as it does if it sets what was learned."""
        used = self.names_used(method)
        return "__init__" in used or any(is_spelt(name, f"{LEARNED}|{EPSILON}") for name in used)


def _is_plain(value: object) -> bool:
    """Whether a default is one that could be typed at the prompt."""
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
