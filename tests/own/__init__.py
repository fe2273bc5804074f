"""Users' agents for tests to load, as they are or with a mistake put in."""

from pathlib import Path

# Edits to the manual's example, which make its table a dict and its generators the global ones.
AS_DICT = (
    ("import numpy as np", "import random\nfrom collections import defaultdict\nimport numpy as np"),
    ("np.zeros((n_states, n_actions))", "defaultdict(lambda: np.zeros(n_actions))"),
    ("self.q[state, action]", "self.q[state][action]"),
    ("self.rng.random()", "random.random()"),
    ("self.rng.integers", "np.random.randint"),
)


def agent(name, *edits):
    """A copy of `file.py:Class` in the working folder, with each (old, new) replaced."""
    file = name.partition(":")[0]
    source = (Path(__file__).parent / file).read_text("utf-8")
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    Path(file).write_text(source, "utf-8")
    return name
