"""A script's env as a task. It is described by plain data, so that a saved session needs none of the script's code.

No env of the user's own is stepped to learn about it: it may share variables with the script.
"""

import contextlib
import io
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import FrozenLakeEnv

from rlterm.agents.script.streams import HARMLESS, Stream
from rlterm.core.arrays import Array
from rlterm.core.errors import Error, UserCodeError, require
from rlterm.core.figures import Board, Figure, Note
from rlterm.envs import layout, sources
from rlterm.envs.actions import Actions, ContinuousActions, actions_of
from rlterm.envs.construction import copied
from rlterm.envs.grid import Grid
from rlterm.envs.gym_world import Env
from rlterm.envs.lake import LEGEND
from rlterm.envs.minigrid import MiniGrid
from rlterm.envs.model import Model, model_from_table
from rlterm.envs.observations import Observations, States, observations_of
from rlterm.envs.registry import make_task
from rlterm.envs.rendering import rendering
from rlterm.envs.survey import Play
from rlterm.envs.task import Task

Description = dict[str, Any]
NO_ENV: Description = {"title": "no env yet", "observations": None, "actions": None}
_LIBRARIES = (*sources.LIBRARIES, "stable_baselines3.", "minigrid.", "minatar.")
_MOST_IN_P = 20_000  # pairs of a state and an action
_MOST_ACTIONS = 2**16
_ARROW_STEPS = 200  # that show which way each action goes


def describe(stream: Stream) -> Description:
    layers = stream.layers()
    env, core = layers[0], layers[-1]
    observations, actions = (getattr(env, f"single_{name}_space", None) or getattr(env, f"{name}_space", None)
                             for name in ("observation", "action"))  # fmt: skip
    limits = [each._max_episode_steps for each in layers if isinstance(each, gym.wrappers.TimeLimit)]
    spec = getattr(core, "spec", None)
    about: Description = {
        "title": stream.remote_id or getattr(spec, "id", type(core).__name__),
        "observations": _space_as_data(observations),
        "actions": _space_as_data(actions),
        "limit": int(min(limits)) if limits else None,
        "wrappers": [name for name in stream.wrappers if name not in HARMLESS],
    }
    if known := _registered(core, about["limit"]):
        return about | {"known": known, "as_registered": stream.is_plain}
    if not isinstance(core, gym.Env):  # its arguments are out of sight, so only what no argument changes is drawn
        is_drawable = stream.is_plain and isinstance(observations, spaces.Box) and _is_librarys(about["title"])
        return about | ({"known": [about["title"], {}]} if is_drawable else {})
    if type(core).__module__.startswith("gymnasium.envs.classic_control") and spec:
        about["known"] = [spec.id, {}]
    with contextlib.suppress(Error):
        states = observations_of(_space_from(about["observations"]))
        if isinstance(states, States) and observations == core.observation_space:
            if shape := layout.grid_shape(core, states):
                board: Any = layout.scene(core, shape, 0, "", is_live=False)
                about["tiles"] = ["".join(row) for row in board.tiles]
            if stream.is_plain and isinstance(actions, spaces.Discrete) and states.states * actions.n <= _MOST_IN_P:
                about |= _table_of(core, states.states, int(actions.n), stream.observation)
    return about


def _is_librarys(env_id: str) -> bool:
    return env_id in gym.registry and str(gym.registry[env_id].entry_point).startswith(sources.LIBRARIES)


def _registered(core: Any, limit: int | None) -> list[Any] | None:
    """The id and arguments that make this very env, if it is one of Gymnasium's and nothing in it was changed."""
    if not (getattr(core, "spec", None) and _is_librarys(core.spec.id)):
        return None
    if type(core).__name__ == "CartPoleVectorEnv":
        return [core.spec.id, {"max_episode_steps": core.max_episode_steps}]
    if not isinstance(core, gym.Env):
        return None
    with contextlib.suppress(Error, TypeError):
        core = _without_drawings(core)
        name, _, args = sources.from_object(gym.wrappers.TimeLimit(core, limit) if limit else core)
        if isinstance(core, FrozenLakeEnv) and ("desc" in args or args.get("map_name", "") is None):
            args = {key: value for key, value in args.items() if key != "map_name"}
            args["desc"] = ["".join(row) for row in np.asarray(core.desc).astype(str)]
        return None if sources.is_object(name) else [name, json.loads(json.dumps(args))]
    return None


def _without_drawings(core: Any) -> Any:
    """An env that has been rendered holds pygame's objects, which say nothing of what env it is."""

    def is_pygames(value: Any) -> bool:
        return type(value[0] if isinstance(value, list) and value else value).__module__.startswith("pygame")

    if hasattr(core, "__del__"):  # a twin would close what the two share
        return core
    twin = object.__new__(type(core))
    vars(twin).update({name: None if is_pygames(value) else value for name, value in vars(core).items()})
    return twin


def _table_of(core: Any, states: int, actions: int, first: Any) -> Description:
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
        table = [[np.array(core.P[s][a], float).tolist() for a in range(actions)] for s in range(states)]
        start = getattr(core, "initial_state_distrib", np.arange(states) == first)
        return {"P": table, "start": np.array(start, float).reshape(states).tolist()}
    return {}


def _space_as_data(space: Any) -> Any:
    if isinstance(space, spaces.Discrete):
        return {"Discrete": [int(space.n), int(space.start)]}
    if isinstance(space, spaces.MultiDiscrete):
        return {"MultiDiscrete": [space.nvec.tolist(), space.start.tolist()]}
    if isinstance(space, spaces.MultiBinary):
        return {"MultiBinary": list(space.shape)}
    if isinstance(space, spaces.Box):
        ends = [(end.flat[0] if (end == end.flat[0]).all() else end).tolist() for end in (space.low, space.high)]
        return {"Box": [*ends, space.shape, str(space.dtype)]}
    if isinstance(space, spaces.Tuple):
        return {"Tuple": list(map(_space_as_data, space))}
    if isinstance(space, spaces.Dict):
        return {"Dict": [[key, _space_as_data(part)] for key, part in space.items()]}
    return None


def _space_from(data: Any) -> gym.Space[Any]:
    match data:
        case {"Discrete": [size, start]}:
            return spaces.Discrete(size, start=start)
        case {"MultiDiscrete": [sizes, starts]}:
            return spaces.MultiDiscrete(sizes, start=starts)
        case {"MultiBinary": shape}:
            return spaces.MultiBinary(shape)
        case {"Box": [low, high, shape, dtype]}:
            require(np.prod(shape, dtype=float) < 2**26, "the size of a space")
            return spaces.Box(np.full(shape, low, dtype), np.full(shape, high, dtype), dtype=dtype)
        case {"Tuple": parts}:
            return spaces.Tuple(map(_space_from, parts))
        case {"Dict": parts}:
            return spaces.Dict([(key, _space_from(part)) for key, part in parts])
    return gym.Space()


class ScriptTask(Task):
    """The spaces are those that the script sees. Under its wrappers there may be a task that rlterm knows."""

    def __init__(self, about: Description, stream: Stream | None = None) -> None:
        self.about, self._stream, self._notices = about, stream, list[str]()
        self.known: Task | None = None
        self.script_is_running = stream is not None
        if "known" in about:
            env_id, args = about["known"]
            require(not sources.runs_code(env_id) and "map" not in args, "the env")
            with contextlib.suppress(Error):
                self.known = make_task(env_id, args)
        self.observation_space, self.action_space = _space_from(about["observations"]), _space_from(about["actions"])
        self._same = self.known if about.get("as_registered") else None
        spec = self._same.spec if self._same else EnvSpec("script", max_episode_steps=about.get("limit"))
        super().__init__(str(about["title"]), spec, self._same.args if self._same else {})
        if self._same:
            for name in ("score", "rewards", "episodes", "baselines", "limit", "model", "possible_states", "given"):
                setattr(self, name, getattr(self._same, name))
        if self.known:
            self.pace, self.real_time = self.known.pace, self.known.real_time
            if self.known.action_space == self.action_space:
                self.actions = self.known.actions
            if self._sees_as_known():
                self.variables, self.describe = self.known.variables, self.known.describe  # type: ignore[method-assign]
                self.meaning, self.axis = self.known.meaning, self.known.axis  # type: ignore[method-assign]
                self.grid, self.grids = self.known.grid, self.known.grids  # type: ignore[method-assign]
                self.bounds = self.known.bounds if self.variables else (np.zeros(0), np.zeros(0))

    def _sees_as_known(self) -> bool:
        return self.known is not None and self.known.observation_space == self.observation_space

    @property
    def title(self) -> str:
        return self.name

    def make(self, **overrides: Any) -> Env:
        if self._same:
            return self._same.make(**overrides)
        layers = self._stream.layers() if self._stream and self._stream.env() is not None else []
        first = next((i for i, each in enumerate(layers) if isinstance(each, gym.Env)), None)
        if first is None or not HARMLESS.issuperset(type(each).__name__ for each in layers[:first]):
            raise Error(f"rlterm cannot make a copy of {self.title} to play in: only the script knows how.")
        if self.script_is_running and any(not type(each).__module__.startswith(_LIBRARIES) for each in layers):
            raise Error(
                f"a copy of {self.title} may share variables with the script, so it is played only after the end."
            )
        while type(layers[first]).__name__ in HARMLESS - {"TimeLimit"}:  # they may write to the script's files
            first += 1
        env = copied(layers[first])
        env.unwrapped.render_mode = None
        return gym.wrappers.TimeLimit(env, self.limit)

    @cached_property
    def observations(self) -> Observations:
        try:
            return observations_of(self.observation_space, stacked="FrameStackObservation" in self.about["wrappers"])
        except (Error, KeyError):
            self._notices += [f"The observations of {self.title} are not shown: they are no fixed set of numbers."]
            return observations_of(spaces.Discrete(1))

    @cached_property
    def actions(self) -> Actions:
        space = self.action_space
        try:
            require(not isinstance(space, spaces.Discrete) or space.n <= _MOST_ACTIONS, "the number of actions")
            actions = actions_of(space)
        except Error:
            if not space.shape:
                self._notices += [f"The actions of {self.title} are not shown: they are too many, or no plain numbers."]
                return Actions(("?",))
            box = spaces.Box(-np.inf, np.inf, space.shape)
            return ContinuousActions(tuple(f"a{i}" for i in range(box.low.size)), space=box)
        glyphs = self.about.get("glyphs", "0123456789"[: len(actions)].ljust(len(actions), "+"))
        return Actions(actions.names, glyphs, first=actions.first) if type(actions) is Actions else actions

    @cached_property
    def model(self) -> Model | None:
        with contextlib.suppress(Error, KeyError):
            return model_from_table(self.about["P"], np.array(self.about["start"]), len(self.actions))
        return None

    @property
    def learns_from_steps(self) -> bool:
        return "P" in self.about or ("tiles" in self.about and "glyphs" not in self.about)

    def learn_from(self, steps: Array) -> None:
        """Hold the env's P against steps that the script took, and see from them which way each action goes."""
        s, a, to = (steps[name].astype(int) for name in ("state", "action", "next_state"))
        if "P" in self.about and (model := self.model) is not None:
            fits = (model.next_state[s, a] == to[:, None]) & np.isclose(model.reward[s, a], steps["reward"][:, None])
            fits &= (model.successor[s, a] == self.states) == (steps["terminated"][:, None] > 0)
            for i in np.flatnonzero(~(fits & (model.probability[s, a] > 0)).any(axis=1))[:1]:
                del self.about["P"]
                self.model = self.possible_states = None
                self.about["why_no_model"] = f"it does not allow step {steps['step'][i]:,.0f}"
        if "tiles" in self.about and "glyphs" not in self.about and len(steps) >= _ARROW_STEPS and not self.continuous:
            play = Play(s[:, None], a, steps["reward"], to[:, None], steps["terminated"])
            self.actions = layout.with_arrows(self.actions, self._tiles.shape, play)
            self.about["glyphs"] = self.actions.glyphs

    # What the user sees

    @cached_property
    def _tiles(self) -> Array:
        tiles = np.array([list(row) for row in self.about["tiles"]])
        require(tiles.size == self.states, "the map")
        return tiles

    def grid(self, state: int) -> Grid | None:
        if "tiles" not in self.about:
            return None
        live = np.arange(self.states) if self.possible_states is None else self.possible_states
        closed = ~np.isin(np.arange(self.states), live).reshape(self._tiles.shape)
        return Grid(self._tiles.shape, blocked=np.where(closed, self._tiles, ""))

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        if self.known and self._sees_as_known() and not self.about["wrappers"]:
            return self.known.scene(observation, env)
        if env is not None and (drawn := self._drawn_by(env)):
            return drawn
        if "tiles" in self.about:
            state = int(observation[0])
            return Board(
                self._tiles, divmod(state, self._tiles.shape[1]), LEGEND | {"·": ("·", "dim")}, self.describe(state)
            )
        return self.observations.figure(observation)

    def _drawn_by(self, env: Env) -> Figure | None:
        """Its own text goes before a map, and a map before its own picture."""
        if any(cls.__name__ == "MiniGridEnv" for cls in type(env.unwrapped).__mro__):
            return MiniGrid.scene(self, np.zeros(0), env)  # type: ignore[arg-type]
        if isinstance(env.unwrapped, FrozenLakeEnv) and "tiles" in self.about:
            return None
        with contextlib.suppress(UserCodeError), contextlib.redirect_stdout(io.StringIO()) as printed:
            drawn = rendering(env, "ansi") or (None if "tiles" in self.about else rendering(env, "rgb_array"))
            return drawn or (Note(printed.getvalue().splitlines()) if printed.getvalue() else None)
        return None

    def facts(self) -> str:
        return "script"

    @property
    def notices(self) -> list[str]:
        notices: Sequence[str] = self._notices if self.about is not NO_ENV else ()
        if "P" in self.about:
            return [*notices, "The env's P is taken as its model, for as long as the steps on the tape agree with it."]
        if why := self.about.get("why_no_model"):
            return [*notices, f"The env's P is not used: {why}."]
        return list(notices)
