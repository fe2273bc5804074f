"""Help, drawn from the command table, the glossary, the catalog and the open session."""

import pydoc

from rlterm import catalog
from rlterm.commands.glossary import SYMBOLS, TERMS, terms_in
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
    rows: list[list[Phrase]] = []
    for group in GROUPS:
        rows.append([(group, "strong"), "", ""])
        for each in (each for each in COMMANDS.values() if each.group == group):
            usage = each.usage if len(each.name + each.usage) < 26 else f"{each.usage.partition(' [')[0]} …"
            rows.append(
                [(f"  {each.name} {usage}", "cool"), (each.key * (viewer.kind == "app"), "accent"), each.summary]
            )
    python = "Anything else is Python, with session, agent, env, q, v, net and np in scope."
    words = "`help WORD` explains a command, a setting or a term, and `help terms` all terms."
    return Stack([Sheet([], rows), Note([(python, "dim"), (words, "dim")])])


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
        return [Note([f"Actions: {session.task.actions.summary()}"])]
    return [panels.settings(session)] if name == "tune" else []


def topics(viewer: Viewer) -> list[str]:
    session = viewer.workspace.current
    own = [*session.settings.declarations(), *panels.available(session)] if session else []
    return [*COMMANDS, *TERMS, "terms", *catalog.ALGORITHMS, *own]


def _meaning(viewer: Viewer, name: str) -> list[Phrase | list[Phrase]]:
    """What a word means as a term, an algorithm, and a setting or a panel of this run."""
    terms = [term for term in TERMS if term.lower() == name.lower()]
    lines: list[Phrase | list[Phrase]] = [[(term, "cool"), f"  {TERMS[term]}"] for term in terms]
    if name in catalog.ALGORITHMS:
        entry = catalog.ALGORITHMS[name]
        lines += [[(name, "cool"), f"  {entry.summary}"], (f"Try it with `new {entry.envs[0]} {name}`.", "dim")]
    if (session := viewer.workspace.current) and (declared := session.settings.declarations().get(name)):
        lines.append(
            [
                (f"{name}={session.settings.values()[name]}", "cool"),
                f"  {declared.help}",
                (f"  {declared.range}", "dim"),
            ]
        )
    if session and (panel := panels.available(session).get(name)):
        lines.append([(f"show {name}", "cool"), f"  {panels.summary(panel)}"])
    return lines


@command("help", "[WORD]")
def help_(viewer: Viewer, topic: str | None = None, *more: str) -> Shown | None:
    """Explain a command, a setting or a term."""
    if topic is None:
        return View(_overview(viewer))
    topic = getattr(topic, "command", topic)
    if not isinstance(topic, str):
        return View(Note(pydoc.plain(pydoc.render_doc(topic)).splitlines()))
    topic = " ".join([SYMBOLS.get(topic, topic), *more])
    if len(terms := terms_in(topic)) > 1 and more:  # the name of a curve
        return View(_glossary({term: TERMS[term] for term in terms}))
    name = topic if topic in topics(viewer) else find(topic, topics(viewer), "topic")
    if name == "terms":
        return View(_glossary(TERMS))
    if name not in COMMANDS:
        return View(Note(_meaning(viewer, name)))
    paragraphs = [" ".join(paragraph.split()) for paragraph in COMMANDS[name].help.split("\n\n")]
    return View(
        Stack(
            [
                Note([(f"{name} {COMMANDS[name].usage}", "cool"), *paragraphs, *_meaning(viewer, name)]),
                *_appendix(viewer, name),
            ]
        )
    )


@command("help", key="q")
def quit_(viewer: Viewer) -> None:
    """Leave. Training goes on."""
    raise SystemExit
