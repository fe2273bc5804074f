"""Help, drawn from the command table, the catalog and the open session."""

import pydoc

from rlterm import catalog
from rlterm.commands.table import COMMANDS, GROUPS, command
from rlterm.commands.viewer import Viewer
from rlterm.core.errors import find
from rlterm.core.figures import Figure, Note, Phrase, Sheet, Stack
from rlterm.core.tape import TRANSITION, UPDATE
from rlterm.envs.registry import SHORT_NAMES
from rlterm.session import panels
from rlterm.views import Shown, View


def _glossary(entries: dict[str, str]) -> Sheet:
    return Sheet([], [[(name, "cool"), meaning] for name, meaning in entries.items()])


def _overview(viewer: Viewer) -> Figure:
    rows: list[list[Phrase]] = [
        [(f"{each.name} {each.usage}", "cool"), (each.key if viewer.kind == "app" else "", "accent"), each.summary]
        for group in GROUPS
        for each in COMMANDS.values()
        if each.group == group
    ]
    python = "Anything else is Python, with session, agent, env, q, v, net and np in scope."
    keys = ["Also: tab next panel, c chart, o sessions, : console, ctrl+p palette."] * (viewer.kind == "app")
    return Stack([Note([(line, "dim") for line in (python, *keys)]), Sheet([], rows)])


def _appendix(viewer: Viewer, name: str) -> list[Figure]:
    """The words that may follow a command."""
    if name == "new":
        envs = Note([f"Environments: {', '.join(SHORT_NAMES)}, or any Gymnasium id."])
        return [envs, _glossary({name: entry.summary for name, entry in catalog.ALGORITHMS.items()})]
    if (session := viewer.workspace.current) is None:
        return []
    if name == "show":
        return [_glossary({name: panels.summary(panel) for name, panel in panels.available(session).items()})]
    if name == "break":
        return [_glossary({name: (TRANSITION | UPDATE).get(name, "") for name in session.columns()})]
    if name == "act":
        return [Note([f"Actions: {', '.join(f'{a} {name}' for a, name in enumerate(session.task.actions))}"])]
    return [panels.settings(session)] if name == "tune" else []


@command("help", "[NAME]", key="?")
def help_(viewer: Viewer, topic: str | None = None) -> Shown | None:
    """Explain a command or a setting."""
    if topic is None:
        return View(_overview(viewer))
    topic = getattr(topic, "command", topic)
    if not isinstance(topic, str):
        return View(Note(pydoc.plain(pydoc.render_doc(topic)).splitlines()))
    rules = viewer.workspace.current.settings.rules() if viewer.workspace.current else {}
    name = find(topic, [*COMMANDS, *rules], "topic")
    if name not in COMMANDS:
        value, rule = viewer.session.settings.values()[name], rules[name]
        return View(Note([[(f"{name}={value}", "cool"), f"  {rule.help}", (f"  {rule.range}", "dim")]]))
    paragraphs = [" ".join(paragraph.split()) for paragraph in COMMANDS[name].help.split("\n\n")]
    return View(Stack([Note([(f"{name} {COMMANDS[name].usage}", "cool"), *paragraphs]), *_appendix(viewer, name)]))


@command("help", key="q")
def quit_(viewer: Viewer) -> None:
    """Leave. Training goes on."""
    raise SystemExit
