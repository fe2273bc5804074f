"""Running what the user typed: a command, or Python with the commands and the session in scope."""

import ast
import builtins
import itertools
import keyword
import linecache
import re
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from rlterm.commands.table import COMMANDS, recognise
from rlterm.commands.viewer import Viewer
from rlterm.core.errors import Error, nearest
from rlterm.store import places
from rlterm.views import Shown, message

LIVE_NAMES = ("session", "agent", "env", "q", "v", "net")
_MOST_CHARACTERS = 20_000


class Scope(dict[str, Any]):
    """Python's built-ins, and behind them the session's live objects, looked up afresh at each use."""

    viewer: Viewer
    called: Collection[str] = ()  # the commands that the statement calls

    def __getitem__(self, name: str) -> Any:
        """A script's variable goes first, unless it would hide a call of a command, or `session`, `q` or `net`."""
        session = self.viewer.workspace.current if hasattr(self, "viewer") else None
        if session and name in session.variables and name not in (*self.called, "session"):
            return (
                found
                if name in ("q", "net") and (found := getattr(session, name)) is not None
                else session.variables[name]
            )
        return super().__getitem__(name)

    def __missing__(self, name: str) -> Any:
        if name not in LIVE_NAMES:
            raise KeyError(name)
        return self.viewer.session if name == "session" else getattr(self.viewer.session, name)


class Interpreter:
    def __init__(self) -> None:
        self.scope = Scope(vars(builtins), np=np)
        self.variables: dict[str, Any] = {"__builtins__": self.scope, "__name__": "__main__"}
        for name in COMMANDS:
            self.scope[name] = call = partial(self._call, name)
            vars(call).update(command=name, __doc__=COMMANDS[name].help)
        self.scope |= {"break_when": self.scope["break"], "exit": _exit, "input": _no_input, "open": self._open}
        self.scope["__command__"] = lambda line: self._display(self._command(line))
        self._inputs = itertools.count(1)

    @property
    def live_names(self) -> set[str]:
        session = self.scope.viewer.workspace.current
        return {*LIVE_NAMES, *(session.variables if session else ())}

    def run(self, viewer: Viewer, text: str) -> None:
        outer, self.scope.viewer = getattr(self.scope, "viewer", viewer), viewer
        shadowed = set(self.variables)
        try:
            viewer.may_leave = True
            self._display(self._command(text) if recognise(text) else self._python(text))
        finally:
            if new := self.variables.keys() - shadowed - {"_"}:
                self._explain_shadowing(new & self.live_names)
                self._explain_settings(new - self.live_names)
            self.scope.viewer = outer

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return COMMANDS[name](self.scope.viewer, *args, **kwargs)

    def _open(self, file: Any, *args: Any, **kwargs: Any) -> Any:
        """The command for a session, and Python's own `open` for any other file."""
        known = isinstance(file, str) and (file.endswith(places.SUFFIX) or file in places.saved() | places.examples())
        if known and kwargs.keys() <= {"trust"} and args in ((), ("trust",), (True,)):
            return self._call("open", file, *args, **kwargs)
        return open(file, *args, **kwargs)  # noqa: PTH123

    def _command(self, line: str) -> Any:
        found = recognise(line)
        assert found
        args, kwargs = found[0].arguments(found[1], self.variables)
        return self._call(found[0].name, *args, **kwargs)

    def _python(self, text: str) -> Any:
        """Run the statements, and return the value of a last one that is an expression."""
        file = f"<input {next(self._inputs)}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        tree = self._parse(text, file)
        calls = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
        self.scope.called = {call.id for call in calls if isinstance(call, ast.Name)} & COMMANDS.keys()
        last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else ast.Constant(None)
        lone_call = not tree.body and isinstance(last, ast.Call) and ast.unparse(last.func) in COMMANDS
        self.scope.viewer.may_leave = lone_call
        try:
            exec(compile(tree, file, "exec"), self.variables)
            return eval(compile(ast.fix_missing_locations(ast.Expression(last)), file, "eval"), self.variables)
        except NameError:
            if text.strip().isidentifier() and (near := nearest(text, [*COMMANDS, *self.variables, *self.live_names])):
                raise Error(f"unknown name {text.strip()!r}. Did you mean {near}?") from None
            raise

    def _parse(self, text: str, file: str) -> Any:
        """Commands may stand on lines of their own inside a loop or a function."""
        lines = text.splitlines()

        def rewrite(number: int) -> bool:
            line = lines[number - 1]
            if not recognise(line):
                return False
            lines[number - 1] = f"{line[: len(line) - len(line.lstrip())]}__command__({line.strip()!r})"
            return True

        while True:
            try:
                tree: Any = compile("\n".join(lines), file, "exec", ast.PyCF_ONLY_AST)
            except SyntaxError as error:
                if error.lineno and error.lineno <= len(lines) and rewrite(error.lineno):
                    continue
                word = re.match(r"([A-Za-z]+) +[\w\"'./-]", text)
                if word and not keyword.iskeyword(word[1]) and (near := nearest(word[1], COMMANDS)):
                    raise Error(f"unknown command {word[1]!r}. Did you mean {near}?") from None
                raise error from None
            bare = [node for node in ast.walk(tree) if isinstance(node, ast.Expr) and isinstance(node.value, ast.Name)]
            if not any(rewrite(node.lineno) for node in bare):
                return tree

    def _display(self, value: Any) -> None:
        viewer = self.scope.viewer
        if value is None:
            return
        self.variables["_"] = value
        if isinstance(value, Shown):
            viewer.say(value)
            return
        with np.printoptions(precision=4, suppress=True, linewidth=viewer.room.width - 2):
            text = repr(value)
        cut = len(text) > _MOST_CHARACTERS and viewer.kind != "script"
        print(f"{text[:_MOST_CHARACTERS]}... ({len(text):,} characters)" if cut else text)

    def _explain_shadowing(self, names: set[str]) -> None:
        viewer = self.scope.viewer
        for name in names if viewer.workspace.current else ():
            if name in viewer.session.variables and name not in ("q", "net"):
                if self.variables[name] is viewer.session.variables[name]:  # as after `table *= 2`, or `import gym`
                    del self.variables[name]
                elif viewer.kind != "script":
                    told = f"{name} is now your own variable, and the script's is unchanged. `del {name}` undoes that."
                    viewer.say(message(f"{told} `tune {name}=...` changes the script's.", "accent"))
            elif self.variables[name] is self.scope[name]:  # as after `q *= 2`
                del self.variables[name]
            elif self.scope[name] is not None and viewer.kind != "script":
                edit = f" `{name}[:] = ...` edits the agent's." if name in ("q", "v") else ""
                told = f"{name} is now your own variable; the run is unchanged. `del {name}` undoes that."
                viewer.say(message(told + edit, "accent"))

    def _explain_settings(self, names: set[str]) -> None:
        viewer = self.scope.viewer
        if viewer.workspace.current and viewer.kind != "script":
            for name in sorted(names & viewer.session.settings.declarations().keys()):
                viewer.say(message(f"{name} is your own variable. `tune {name}=...` changes the run's.", "accent"))


def _exit(code: object = None) -> None:
    raise SystemExit(code)


def _no_input(prompt: object = "") -> str:
    raise Error("input() has no keyboard here: code runs in the session's own process.")
