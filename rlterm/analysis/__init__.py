"""Questions about a run, answered without changing it."""
