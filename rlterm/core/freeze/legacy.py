"""Plain Python objects as JSON and back, without pickle: the state of users' agents and of Gymnasium envs."""

import base64
import collections
import contextlib
import inspect
import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from rlterm.core.freeze.scope import UnfreezableError

_SEQUENCES: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def fields(owner: object) -> dict[str, Any]:
    """An object's data: its attributes, less the code among them."""
    return {
        name: value
        for name, value in vars(owner).items()
        if not (inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value))
    }


def freeze(value: Any, classes: Mapping[str, type]) -> Any:
    """`value` as JSON data. Objects are allowed only of the given classes."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [freeze(item, classes) for item in value]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufSU":
        data = base64.b64encode(value.tobytes()).decode()
        return {"array" if isinstance(value, np.ndarray) else "scalar": [value.dtype.str, value.shape, data]}
    if kind in (set, frozenset):
        return {kind.__name__: sorted((freeze(item, classes) for item in value), key=repr)}
    if kind is tuple:
        return {"tuple": freeze(list(value), classes)}
    if kind is collections.deque:
        return {"deque": [freeze(list(value), classes), value.maxlen]}
    if isinstance(value, dict):
        return {"dict": [[freeze(key, classes), freeze(item, classes)] for key, item in value.items()]}
    if kind is np.random.Generator:
        return {"generator": freeze(value.bit_generator.state, classes)}
    if kind is np.random.RandomState:
        return {"random_state": freeze(value.get_state(), classes)}
    if kind is random.Random:
        return {"random": freeze(value.getstate(), classes)}
    if classes.get(kind.__name__) is kind and (isinstance(value, tuple) or hasattr(value, "__dict__")):
        contents = list(value) if isinstance(value, tuple) else fields(value)
        return {"object": [kind.__name__, freeze(contents, classes)]}
    raise UnfreezableError(f"a {kind.__module__}.{kind.__qualname__}")


def thaw(data: Any, classes: Mapping[str, type], like: Any = None) -> Any:
    """The inverse of `freeze`. `like` is the value being replaced, which lends what data cannot hold."""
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


class GlobalRandom:
    """A run's own copy of `random` and `np.random`, which users' code often draws from."""

    def __init__(self, seed: int) -> None:
        self.python, self.numpy = random.Random(seed).getstate(), np.random.MT19937(seed)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        python, numpy = random.getstate(), np.random.mtrand.get_bit_generator()
        random.setstate(self.python)
        np.random.mtrand.set_bit_generator(self.numpy)
        try:
            yield
        finally:
            self.python = random.getstate()
            random.setstate(python)
            np.random.mtrand.set_bit_generator(numpy)

    def frozen(self) -> Any:
        return freeze((self.python, self.numpy.state), {})

    def thaw(self, data: Any) -> None:
        self.python, self.numpy.state = thaw(data, {})
