"""A script's variables, as its own code would see them where it waits."""

import argparse
import contextlib
import ctypes
import io
import numbers
import re
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from types import CodeType, FrameType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from rlterm.agents.own.names import is_spelt
from rlterm.agents.own.tables import could_be_table, is_module, walk
from rlterm.agents.script import source
from rlterm.core.errors import Error, find
from rlterm.core.usercode import is_users

_SB3_NUMBERS = ("gamma", "exploration_rate", "learning_starts", "n_steps", "target_update_interval")
_SB3_NETWORKS = ("q_net", "q_net_target", "actor", "actor_target", "critic", "critic_target")
_SMALL = 64  # entries of a container that is looked into


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


@lru_cache(maxsize=1024)
def _is_users_file(module: str, file: object) -> bool:
    return module == "__main__" or is_users(SimpleNamespace(__file__=file))


def users_frames(frame: FrameType | None) -> list[FrameType]:
    """From this one outwards, those that run the user's own code."""
    return [f for f in _outwards(frame) if _is_users_file(f.f_globals.get("__name__"), f.f_globals.get("__file__"))]


def _may_leave_a_file_open(frame: FrameType) -> bool:
    """Python closes such a file when the function returns, but not while someone holds on to its variables."""
    code = frame.f_code
    return "open" in code.co_names and bool(re.search(r"=.*\bopen\(", source.text_of(code.co_filename)))


def _is_sb3_model(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("stable_baselines3.common.base_class"), "BaseAlgorithm", ()))


@lru_cache(maxsize=1024)
def compiled(expression: str) -> CodeType:
    return compile(expression, "<expression>", "eval")


@lru_cache(maxsize=4096)
def has_role(path: str, pattern: str) -> bool:
    """Whether the last name in `agent.epsilon` or `config['gamma']` is spelt so."""
    return is_spelt(re.findall(r"\w+", path)[-1], pattern)


def as_number(value: Any) -> float | None:
    if isinstance(value, numbers.Real | np.bool_):
        return float(value)
    is_array = isinstance(value, np.ndarray) or type(value).__name__ in ("Tensor", "Parameter")
    return float(value.item()) if is_array and np.prod(value.shape) == 1 and "float" in str(value.dtype) else None


class Variables(Mapping[str, Any]):
    """The innermost function's first, then its callers', then the globals, then those of functions that are over."""

    def __init__(self, main: ModuleType) -> None:
        self._main = main
        self.frames: list[FrameType] = []
        self._earlier: dict[CodeType, FrameType] = {}
        self._model: dict[str, Any] = {}
        self._scopes: list[tuple[Mapping[str, Any], FrameType | None]] | None = None

    def look(self, frame: FrameType | None, remember: bool = False) -> None:
        """Stand at this frame. If `remember`, its functions' variables can still be read once they have returned."""
        self.frames, self._scopes = users_frames(frame), None
        if not remember:
            return
        functions = [each for each in self.frames if each.f_locals is not each.f_globals]
        if functions:
            self._earlier = {} if any(map(_may_leave_a_file_open, functions)) else {f.f_code: f for f in functions}
        if "stable_baselines3" in sys.modules:  # `model = PPO(...).learn(...)` has no name until it is over
            selves = (f.f_locals.get("self") for f in _outwards(frame) if f.f_code.co_name == "learn")
            self._model = next(({"model": each} for each in selves if _is_sb3_model(each)), self._model)

    def look_at_error(self, error: BaseException) -> None:
        frames, traceback = list[FrameType](), error.__traceback__
        while traceback:
            frames, traceback = [traceback.tb_frame, *frames], traceback.tb_next
        self.frames, self._scopes = [each for each in frames if users_frames(each)[:1] == [each]], None

    def leave(self) -> None:
        """The script runs on, and frees what it would have."""
        self.frames, self._scopes = [], None

    def _open_scopes(self) -> list[tuple[Mapping[str, Any], FrameType | None]]:
        if self._scopes is None:
            self._scopes = [(each.f_locals, each) for each in self.frames if each.f_locals is not each.f_globals]
            self._scopes += [(vars(self._main), None), *((each.f_globals, None) for each in self.frames)]
            self._scopes += [(each.f_locals, each) for each in self._earlier.values() if each not in self.frames]
            self._scopes.append((self._model, None))
        return self._scopes

    def __getitem__(self, name: str) -> Any:
        for scope, _ in self._open_scopes():
            if name in scope:
                return scope[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter({name: None for scope, _ in self._open_scopes() for name in scope if not name.startswith("__")})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def evaluate(self, expression: str) -> Any:
        return eval(compiled(expression), {"np": np}, self)

    def assign(self, path: str, value: Any) -> None:
        owner, _, name = path.rpartition(".")
        if owner:
            try:
                getattr(holder := self.evaluate(owner), name)
                setattr(holder, name, value)
            except (NameError, AttributeError, SyntaxError) as error:
                raise Error(f"cannot set {path}: {error}.") from None
            return
        name = find(name, self, "variable")
        scope, frame = next(each for each in self._open_scopes() if name in each[0])
        scope[name] = value  # type: ignore[index]
        if frame and sys.version_info < (3, 13):  # where a function's variables are read through a copy
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)

    def everything(self) -> dict[str, Any]:
        """Each by the expression that reaches it, with what objects, settings and small containers hold."""
        named: dict[str, Any] = {}
        for scope, _ in self._open_scopes():
            named |= {name: value for name, value in scope.items() if name not in named and name[:2] != "__"}
        if "self" in named:  # last, so that an object goes by the name that others know it by
            named["self"] = named.pop("self")
        outer, sys.modules["__main__"] = sys.modules["__main__"], self._main  # where its classes say they are from
        try:
            found = dict(walk(named))
        finally:
            sys.modules["__main__"] = outer
        for path, value in list(found.items()):
            found |= {path + part: each for part, each in _parts(value).items()}
        return found

    def flush_files(self) -> None:
        """As Python does on its way out."""
        for value in self.everything().values():
            if isinstance(value, io.IOBase):
                with contextlib.suppress(OSError, ValueError):
                    value.flush()


def _parts(value: Any) -> dict[str, Any]:
    if _is_sb3_model(value):
        parts = {f".{name}": vars(value)[name] for name in _SB3_NUMBERS if name in vars(value)}
        policy = vars(value).get("policy")
        networks = {f".policy.{name}": getattr(policy, name) for name in _SB3_NETWORKS if hasattr(policy, name)}
        return parts | (networks or {".policy": policy})
    if isinstance(value, argparse.Namespace | SimpleNamespace):
        return {f".{name}": each for name, each in vars(value).items()}
    if isinstance(value, ModuleType) and is_users(value):
        members = {f".{name}": each for name, each in vars(value).items() if not name.startswith("__")}
        return {
            key: each for key, each in members.items() if is_module(each) or could_be_table(each) or type(each) is float
        }
    if is_module(value):
        return {f".{name}": each for name, each in vars(value).items() if type(each) is float}
    if type(value) is dict and len(value) <= _SMALL:
        named = {f"[{key!r}]": each for key, each in value.items() if isinstance(key, str) and key.isidentifier()}
        return {key: each for key, each in named.items() if is_module(each) or isinstance(each, float | int)}
    if isinstance(value, list | tuple) and len(value) <= _SMALL:
        return {f"[{i}]": each for i, each in enumerate(value) if is_module(each)}
    return {}
