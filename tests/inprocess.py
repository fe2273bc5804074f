"""The shell and the prompt in the test's own process, which spares it a second or more of imports."""

import contextlib
import io
import json
import sys
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from rlterm import cli
from rlterm.commands.interpreter import Interpreter
from rlterm.commands.viewer import Viewer
from rlterm.commands.workspace import Workspace


def shell(*words, status=0):
    """`rlterm WORDS`. One that trains still starts a host."""
    with (
        patch.multiple(sys, argv=["rlterm", *map(str, words)], path=sys.path.copy()),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    assert (ended.value.code or 0) == status, stdout.getvalue() + stderr.getvalue()
    return SimpleNamespace(stdout=stdout.getvalue(), stderr=stderr.getvalue())


def shell_json(*words):
    return json.loads(shell(*words, "--json").stdout)


def run(*lines):
    """Commands with no host. Returns what they showed, on one line."""
    workspace, interpreter, said = Workspace(), Interpreter(), []
    try:
        for line in lines:
            interpreter.run(Viewer(workspace, say=lambda result: said.extend(str(result).split())), line)
    finally:
        workspace.close()
    return " ".join(said)
