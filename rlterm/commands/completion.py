"""What may come next in a line."""

import glob
import re
import rlcompleter
from collections.abc import Iterable

from rlterm import catalog
from rlterm.commands.helping import topics
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.table import COMMANDS, recognise
from rlterm.commands.viewer import Viewer
from rlterm.core.errors import Error, spelling
from rlterm.envs.registry import SHORT_NAMES
from rlterm.session import panels
from rlterm.store import places


def complete(interpreter: Interpreter, viewer: Viewer, text: str) -> tuple[int, list[str]]:
    """How many of the last characters to replace, and what with."""
    line = text.rpartition("\n")[2]
    found = recognise(line)
    if found and " " in line.lstrip():
        word = re.split(r"[\s(]", line)[-1]
        try:
            options = _arguments(viewer, found[0].name, found[1].removesuffix(word).split(), word)
        except Error:
            options = []
        return len(word), [option for option in options if spelling(option).startswith(spelling(word))]
    word = re.split(r"[^\w.]", line)[-1]
    commands = [name for name in COMMANDS if name.startswith(word)] if word == line.lstrip() else []
    interpreter.scope.viewer, root = viewer, word.partition(".")[0]
    names = {"np": interpreter.scope["np"], **dict.fromkeys(interpreter.live_names), **interpreter.variables}
    if (
        "." in word
        and root in interpreter.live_names
        and root not in interpreter.variables
        and viewer.workspace.current
    ):
        names[root] = interpreter.scope[root]
    completer = rlcompleter.Completer(names)
    matches = completer.attr_matches(word) if "." in word else completer.global_matches(word) if word else []
    return len(word), list(dict.fromkeys(commands + [match.rstrip("(): ") for match in matches]))


def _arguments(viewer: Viewer, name: str, earlier: list[str], word: str) -> Iterable[str]:
    files = glob.glob(f"{glob.escape(word)}*") if word else []  # noqa: PTH207
    if name == "new":
        if len(earlier) < 2:
            return [*(catalog.ALGORITHMS if earlier else SHORT_NAMES), *(f for f in files if f.endswith(".py"))]
        built_in = spelling(earlier[1]) in catalog.ALGORITHMS
        settings = catalog.algorithm(earlier[1])[1].settings_class.declarations() if built_in else ()
        return [f"{setting}=" for setting in (*settings, "seed", "name", "env.map", "env.size", "env.is_slippery")]
    if name == "run":
        return glob.glob(f"{glob.escape(word)}*")  # noqa: PTH207
    if name in ("open", "compare"):
        return [*places.saved(), *places.examples(), *(file for file in files if file.endswith(places.SUFFIX))]
    if name in ("help", "check"):
        return topics(viewer) if name == "help" else catalog.ALGORITHMS
    session = viewer.session
    options: dict[str, Iterable[str]] = {
        "show": () if earlier else panels.available(session),
        "tune": [f"{setting}=" for setting, declared in session.settings.declarations().items() if not declared.fixed],
        "act": () if session.task.continuous else session.task.actions,
        "break": [*session.columns(), *session.variables],
        "plot": session.variables,
        "use": session.variables,
        "export": files,
    }
    return options.get(name, ())
