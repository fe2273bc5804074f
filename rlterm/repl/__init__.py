"""The line REPL, and scripts piped into it."""
