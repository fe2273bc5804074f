"""The commands of the app and the REPL, and the workspace that they act on. Each module fills the table."""

from rlterm.commands import debugging, editing, files, helping, legend, looking, pointing, running, scripts, tour  # noqa: F401
