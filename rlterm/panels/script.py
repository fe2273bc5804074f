"""A user's script: where it stands, what it prints, its variables, and a table in a layout of its own."""

import reprlib
from collections.abc import Sequence

import numpy as np

from rlterm.agents.own import tables
from rlterm.agents.script.agent import ScriptAgent
from rlterm.agents.script.variables import as_number
from rlterm.core.figures import Figure, HeatMap, Note, Phrase, Rows, Sheet, Stack
from rlterm.core.words import number, plural, printable
from rlterm.panels.display import Display, Panels, display

_LISTED = 200


@display.register(ScriptAgent)
class ScriptDisplay(Display):
    part: ScriptAgent

    def panels(self) -> Panels:
        panels: Panels = {"script": self.script, "output": self.output, "variables": self.variables}
        return panels | ({"table": self.table} if self.part.learned.tables else {})

    def featured(self) -> Sequence[str]:
        unlaid = self.part.learned.tables and not self.part.has_table
        return ["table"] * bool(unlaid) + ["variables", "output"]

    def script(self) -> Figure:
        """Where the script stands, which of its loops train, and which variables are `q` and `net`."""
        script, learned = self.part, self.part.learned
        roles = {learned.q_name: "q", learned.net_name: "net"}
        found = ", ".join(f"{name} ({roles[name]})" if name in roles else name for name in learned.things)
        lines: list[Phrase] = [printable(script.where()), f"Found: {found or 'no table or torch module'}."]
        rows: Rows = [
            [
                ("training" if loop.trains else "test", "cool"),
                loop.steps,
                loop.episodes,
                printable(loop.line.partition("  ")[0]),
            ]
            for loop in script.loops()
        ]
        notices = Note([(printable(notice), "dim") for notice in (*self.task.notices, *script.notices())])
        return Stack([Note(lines), Sheet(["loop", "steps", "episodes", "at"], rows), notices], title=script.name)

    def output(self) -> Figure:
        """The latest lines that the script has printed, while nobody was attached too."""
        lines = self.part.output()
        if not lines:
            return Note([("The script has printed nothing yet.", "dim")], title="output")
        return Sheet([""], [[printable(line)] for line in lines], len(lines) - 1, title="output")

    def variables(self) -> Figure:
        """The script's variables, the innermost function's first."""
        described = ((name, _described(value)) for name, value in self.part.variables.items())
        rows: Rows = [[(printable(name), "cool"), text] for name, text in described if text and name != "_"]
        return Sheet([], rows[:_LISTED], title="variables")

    def table(self) -> Figure:
        """The table as the script lays it out. With three axes or more, the best over all but the first two."""
        learned = self.part.learned
        name = learned.q_name or next(iter(learned.tables))
        array = tables.numbers_of(learned.tables[name])
        if array is not None and array.ndim > 2:
            caption = f"{'×'.join(map(str, array.shape))}  ↓ axis 0  → axis 1"
            return HeatMap(array.max(axis=tuple(range(2, array.ndim))).astype(float), caption=caption, title=name)
        entries = tables.entries(learned.tables[name]) or tables.Entries([], np.zeros(0))
        keys, values = entries if array is None else ([(i,) for i in range(array.size)], np.atleast_1d(array))
        rows: Rows = [
            [printable(", ".join(map(_key, key))), *np.ravel(row)[:12].astype(float).tolist()]
            for key, row in zip(keys[:_LISTED], values, strict=False)
        ]
        return Sheet([], rows, title=f"{name}, {plural(len(values), 'row')}")


def _key(key: object) -> str:
    return f"({', '.join(map(_key, key))})" if isinstance(key, tuple) else str(key)


def _described(value: object) -> str:
    """Nothing for a module, a class or a function. Only the reprs of built-in types are run."""
    if isinstance(value, bool | np.bool_ | int | np.integer | str | None):
        return printable(reprlib.repr(value) if isinstance(value, str) else str(value))
    if (scalar := as_number(value)) is not None:
        return number(scalar, 5)
    kind = type(value).__name__
    if (array := tables.numbers_of(value)) is not None:
        few = " ".join(number(each) for each in array.ravel().tolist()) if array.size <= 4 else ""
        return f"[{few}]" if few else f"{kind} {'×'.join(map(str, array.shape))}"
    if isinstance(value, np.ndarray):
        return str(value) if value.dtype == bool and value.size <= 4 else f"{kind} {'×'.join(map(str, value.shape))}"
    if isinstance(value, list | tuple | dict | set) or kind == "deque":
        return f"{kind} of {len(value):,}"  # type: ignore[arg-type]
    return "" if kind == "module" or (callable(value) and not tables.is_module(value)) else kind
