"""Commands for the user's own training scripts."""

from pathlib import Path

from rlterm.commands.files import make_room, require_unused
from rlterm.commands.table import command
from rlterm.commands.viewer import Panel, Viewer
from rlterm.core.errors import Error, UserCodeError
from rlterm.core.figures import Note, Phrase
from rlterm.session import Script
from rlterm.views import Shown, View


@command("sessions", "SCRIPT [ARGS...]")
def run(viewer: Viewer, script: str, *args: str) -> Shown:
    """Debug your own script or notebook, unchanged.

    It waits at its first env step. `step` shows each transition and what it changed, and `train` runs it to its end.
    `run name=mine SCRIPT` names the session, and `run example` runs one that comes with rlterm.
    """
    workspace, words, name = viewer.workspace, [str(script), *map(str, args)], None
    if args and words[0].startswith("name="):
        name = words[0].removeprefix("name=")
    current, (script, *arguments) = workspace.current, words[name is not None :]
    is_again = isinstance(current, Script) and current.agent.name == Path(script).name
    make_room(viewer, "run", *words, may_end_script=is_again)
    require_unused(name)
    session = Script(script, *arguments)
    try:
        workspace.take(session, *workspace.reserve(name, Path(script).stem))
    except BaseException:
        session.close()
        raise
    if session.failure:
        raise UserCodeError(session.failure)
    learned = session.agent.learned
    roles = [f"{role} is {name}" for role, name in (("q", learned.q_name), ("net", learned.net_name)) if name]
    told = f"{workspace.path.stem}: {', '.join([f'{session.algo} on {session.task.title}', *roles])}"
    lines: list[Phrase] = [told, session.agent.where(), *((notice, "dim") for notice in session.notices)]
    return View(Note(lines))


@command("look", "EXPRESSION")
def plot(viewer: Viewer, expression: str) -> Shown | None:
    """Plot a script's variable, or an expression.

    As in `plot epsilon`: a number gets a curve over the run. A list of numbers is drawn as it is.
    In any other run, give the name of a curve.
    """
    session = viewer.session
    if not expression:
        raise Error("usage: plot EXPRESSION")
    view = session.show("chart", expression)
    if viewer.kind != "app":
        return view
    viewer.look_at(Panel("chart", (expression,)))
    return None


@command("look", "[NAME] [gamma=G]")
def use(viewer: Viewer, name: str | None = None, *, gamma: float | None = None) -> Shown:
    """Choose a script's table as `q`, or its module as `net`.

    Alone, it lists those that were found. `gamma` gives the discount for the true values, if no variable holds it.
    """
    if not isinstance(session := viewer.session, Script):
        raise Error("`use` chooses among a script's tables and networks. Start one with `run SCRIPT`.")
    session.use(name, gamma)
    return session.show("script")
