"""All that a user's env or agent remembers, wherever it keeps it."""

import contextlib
import copy
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from gymnasium import Space

from rlterm.core.arrays import State, nested, part
from rlterm.core.errors import DamagedError
from rlterm.core.freeze.freezer import Freezer
from rlterm.core.freeze.generators import Generators
from rlterm.core.freeze.kinds import Skip
from rlterm.core.freeze.pool import from_bytes, to_bytes
from rlterm.core.freeze.scope import Scope, UnfreezableError
from rlterm.core.freeze.thawer import Thawer
from rlterm.core.random import derive

_ROOT = "self"
# Copies of one class share its module's variables, so they take turns. This says whose values are in place.
_HOLDERS: "weakref.WeakValueDictionary[int, Memory]" = weakref.WeakValueDictionary()
_SEEDED_HERE: "weakref.WeakValueDictionary[int, Space[Any]]" = weakref.WeakValueDictionary()


class Memory:
    """An object's attributes, the module-level and class-level variables of its code, and the global generators.

    Make this first, build the object inside `running()`, and then `hold` it.
    """

    def __init__(self, code: object, seed: int, fixed: Iterable[object] = (), skip: Skip | None = None) -> None:
        """`code` is the class or factory. `fixed` objects, and attributes that `skip` picks, are left alone."""
        self.generators, self._seed = Generators(seed), seed
        self.has_graphs = False  # whether the last `state` met tensors that can still be differentiated
        self.left_out: list[str] = []  # and why it left out what it did
        self._code, self._scope, self._skip = code, Scope(code, fixed), skip
        self._root: dict[str, object] = {}
        self._parked: Callable[[Memory], None] | None = None  # what puts its variables back
        self.claim()
        self._survey()

    def hold(self, owner: object, fixed: Iterable[object] = (), beside: Iterable[object] = ()) -> None:
        """Only the classes and functions that are held or named by now can ever be restored."""
        self._root = {_ROOT: owner} | {f"beside {i}": each for i, each in enumerate(beside)}
        self._scope.fix(fixed)
        self._survey()

    def _survey(self) -> None:
        self._scope.is_learning, known = True, None
        while known != (known := self._values().keys()):  # an object's class may bring more variables
            freezer = Freezer(self._scope, self._skip, lenient=object)
            with contextlib.suppress(RecursionError):
                freezer.fields(values := self._values(), ([value] for value in values.values()))
        self._scope.is_learning = False
        for i, space in enumerate(each for each in freezer.met if isinstance(each, Space)):
            if vars(space).get("_np_random") is None or id(space) in _SEEDED_HERE:  # or it would seed itself by chance
                Space.seed(space, derive(self._seed, f"space {i}") >> 33)
                _SEEDED_HERE[id(space)] = space

    def _values(self) -> dict[str, Any]:
        return self._root | self._scope.variables()

    def claim(self) -> None:
        """Put this copy's variables in place, and keep those of the copy that ran last."""
        if (holder := _HOLDERS.get(id(self._code))) is self:
            return
        if holder is not None:
            holder._park()
        _HOLDERS[id(self._code)] = self
        if self._parked is not None:
            self._parked(self)
            self._parked = None

    def _park(self) -> None:
        variables = self._scope.variables()
        if all(type(value) in (type(None), bool, int, float, str) for value in variables.values()):
            self._parked = lambda memory: memory._scope.assign(dict(variables))
        else:
            state = self._freeze(variables, lenient=object)
            self._parked = lambda memory: memory._thaw(state, keep_graphs=False)

    def variables(self, with_constants: bool = False) -> dict[str, Any]:
        """Those of the code's classes and modules, each under "owner name". Constants are as the source has them."""
        self.claim()
        return self._scope.variables(with_constants)

    def assign(self, variables: dict[str, Any]) -> None:
        self.claim()
        self._scope.assign(variables)

    def names(self, package: str) -> bool:
        """Whether the code uses anything from a package."""
        return self._scope.names(package)

    def glance(self) -> State:
        """Enough of the state to tell whether it was edited, without the contents of long buffers."""
        self.claim()
        freezer = Freezer(self._scope, self._skip, object, longest=1000)
        with contextlib.suppress(RecursionError):
            nodes = freezer.fields(values := self._values(), ([value] for value in values.values()))
            self.has_graphs, self.left_out = freezer.has_graphs, freezer.left_out
            return {"objects": to_bytes(nodes), **freezer.pool.arrays()}
        return {}

    def copy_sharing_the_rest(self) -> Any:
        """A copy of the object, made without its constructor, that shares with it whatever cannot be saved."""
        freezer = Freezer(self._scope, self._skip, lenient=object)
        freezer.column([self._root[_ROOT]])
        shared = {id(each): each for each in (*freezer.unsaved, *self._scope.fixed_objects)}
        shared |= {id(each): each.detach().clone() for each in freezer.met if getattr(each, "grad_fn", None)}
        return copy.deepcopy(self._root[_ROOT], shared)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Around the user's code. It costs tens of microseconds, so put it around a loop."""
        self.claim()
        with self.generators.installed():
            yield

    def obstacle(self) -> str:
        """Why the state cannot be saved now, or nothing if it can."""
        try:
            self.state()
        except UnfreezableError as error:
            return str(error)
        return ""

    def state(self, lenient: type | None = None) -> State:
        """A copy, or an `UnfreezableError`.

        With `lenient`, a variable that cannot be saved is left out, as is such an attribute of an object of that class.
        """
        self.claim()
        return self._freeze(self._values(), lenient) | nested("random", self.generators.state())

    def restore(self, state: State, keep_graphs: bool = False) -> None:
        """No graph can be saved. With `keep_graphs`, tensors that had one keep the one that they have now."""
        self.claim()
        try:
            self._thaw(state, keep_graphs)
            self.generators.restore(part("random", state))
        except (LookupError, TypeError, ValueError, AttributeError, RuntimeError, StopIteration) as error:
            raise DamagedError(f"its saved objects do not fit the code ({type(error).__name__}: {error})") from error

    def _freeze(self, values: dict[str, Any], lenient: type | None) -> State:
        freezer = Freezer(self._scope, self._skip, lenient)
        try:
            nodes = freezer.fields(values, ([value] for value in values.values()))
        except RecursionError:
            raise UnfreezableError(None, "very deep nest of containers") from None
        self.has_graphs, self.left_out = freezer.has_graphs, freezer.left_out
        state = {"objects": to_bytes(nodes), **nested("data", freezer.pool.arrays())}
        return state if (links := freezer.links()) is None else state | {"links": to_bytes(links)}

    def _thaw(self, state: State, keep_graphs: bool) -> None:
        nodes, old = from_bytes(state["objects"]), self._values()
        links = from_bytes(state["links"]) if "links" in state else []
        for borrows in (True, False):
            thawer = Thawer(part("data", state), links, self._scope, self._skip, keep_graphs, borrows)
            new = {name: thawer.column(node, [old.get(name)])[0] for name, node in nodes.items()}
            thawer.finish()
            if "links" not in state or not thawer.has_refilled_twice():  # with none saved, the present ones hold
                break
        if any(new.pop(name, root) is not root and not isinstance(root, tuple) for name, root in self._root.items()):
            raise TypeError("another class was saved")
        self._scope.assign(new)
