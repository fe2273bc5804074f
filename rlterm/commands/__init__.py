"""The commands of the app and the REPL, and the workspace that they act on."""

from rlterm.commands import debugging, files, helping, looking, running, tour  # noqa: F401  (each fills the table)
