"""Format 1's form for Python objects: JSON, with arrays in base64."""

import base64
import collections
import inspect
import random
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlterm.core.freeze import Generators

_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def own_classes(module: str) -> dict[str, type]:
    """Those that a module defines: the only ones whose objects could be saved."""
    members = vars(sys.modules[module]).values()
    return {cls.__name__: cls for cls in members if inspect.isclass(cls) and cls.__module__ == module}


def thaw_generators(data: Any, generators: Generators) -> None:
    python, numpy = thaw(data, {})
    state = {
        "python": np.array(python[1], np.uint32),
        "numpy": np.append(numpy["state"]["key"], np.uint32(numpy["state"]["pos"])),
        "spare_normals": np.array([np.inf if python[2] is None else python[2], np.inf]),
    }
    generators.restore(generators.state() | state)


def fields(owner: object) -> dict[str, Any]:
    """An object's data: its attributes, less the code among them."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not (inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value))
    }


def thaw(data: Any, classes: Mapping[str, type], like: Any = None) -> Any:
    """`like` is the value being replaced, which lends what data cannot hold."""
    if isinstance(data, list):
        models = like if isinstance(like, list) and len(like) == len(data) else [None] * len(data)
        return [thaw(item, classes, model) for item, model in zip(data, models, strict=True)]
    if not isinstance(data, dict):
        return data
    ((kind, body),) = data.items()
    match kind:
        case "array" | "scalar":
            array = np.frombuffer(base64.b64decode(body[2]), body[0]).reshape(body[1]).copy()
            return array if kind == "array" else array[()]
        case "deque":
            return collections.deque(thaw(body[0], classes), body[1])
        case "dict":
            return _thaw_dict(body, classes, like)
        case "generator":
            state = thaw(body, classes)
            source = {cls.__name__: cls for cls in np.random.BitGenerator.__subclasses__()}
            generator = like or np.random.Generator(source[state["bit_generator"]]())
            generator.bit_generator.state = state
            return generator
        case "random_state":
            legacy = like or np.random.RandomState()
            legacy.set_state(thaw(body, classes))
            return legacy
        case "random":
            plain = like or random.Random()
            plain.setstate(thaw(body, classes))
            return plain
        case "object":
            cls: Any = classes[body[0]]
            if issubclass(cls, tuple):
                return cls._make(thaw(body[1], classes))
            return refill(like if type(like) is cls else cls.__new__(cls), body[1], classes)
    return _SEQUENCES[kind](thaw(body, classes))


def _thaw_dict(pairs: list[Any], classes: Mapping[str, type], like: Any) -> dict[Any, Any]:
    old = like if isinstance(like, dict) else {}
    new = old.copy()  # keeps a defaultdict's factory, or a Counter's class
    new.clear()
    factory = getattr(old, "default_factory", None)
    for frozen_key, item in pairs:
        key = thaw(frozen_key, classes)
        new[key] = thaw(item, classes, factory() if factory else old.get(key))
    return new


def refill(owner: Any, data: Any, classes: Mapping[str, type]) -> Any:
    """Replace an object's data with the frozen `fields` of one like it."""
    old = fields(owner)
    new = thaw(data, classes, old)
    for name in old.keys() - new.keys():
        del vars(owner)[name]
    vars(owner).update(new)
    return owner
