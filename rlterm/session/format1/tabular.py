"""The planners and the tabular learners."""

import numpy as np

from rlterm.agents.base import Agent
from rlterm.core.arrays import State
from rlterm.core.tape import NO_ACTION
from rlterm.session.format1.tape import OldTape
from rlterm.store.manifest import Manifest

_PLANNERS = ("value-iteration", "policy-iteration")
_MONTE_CARLO = ("monte-carlo", "mc-prediction")
ALGORITHMS = ("q-learning", "sarsa", "expected-sarsa", *_MONTE_CARLO, *_PLANNERS)


def prepare(manifest: Manifest, arrays: State) -> None:
    if manifest["algo"] == "mc-prediction":
        manifest["settings"] |= {"alpha": 1, "alpha_visits": 1}  # it took the plain mean of the returns
    for old, new in (("first_state", "updated_state"), ("first_action", "updated_action"), ("first_return", "rewards")):
        manifest["breakpoints"] = [condition.replace(old, new) for condition in manifest["breakpoints"]]


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    algo = manifest["algo"]
    if algo in _PLANNERS:
        _planner(arrays, agent).write()
    elif algo in _MONTE_CARLO:
        _monte_carlo(arrays, predicts=algo == "mc-prediction").write()
    else:
        OldTape(arrays, ("next_action", "next_choice") * (algo == "sarsa"), ["distance"]).write()


def _monte_carlo(arrays: State, predicts: bool) -> OldTape:
    """Of an episode's updates, only the last was written down."""
    tape = OldTape(arrays, ("first_state", "first_action", "first_return", "count"), ["distance"])
    steps, cells = tape.steps, tape.steps["step"] * 0
    steps["updated_action"] = cells + NO_ACTION if predicts else steps["first_action"]
    steps |= {"updated_state": steps["first_state"], "rewards": steps["first_return"], "bootstrap": cells}
    steps["updates"] = steps["count"] * tape.ended()
    return tape


def _planner(arrays: State, agent: Agent) -> OldTape:
    model = agent.task.model
    assert model is not None
    terms = [f"v{k}" for k in range(model.successor.shape[2])]
    tape = OldTape(arrays, ["improving", "old_action", *terms], ["V(start)", "distance"])
    tape.curves["change"] = tape.curves.pop("error")
    steps = tape.steps
    pair = steps["state"].astype(int), steps["action"].astype(int)
    steps["bootstrap"] = (model.probability[pair] * np.column_stack([steps[name] for name in terms])).sum(axis=1)
    steps |= {"rewards": model.expected_reward[pair], "updated_action": steps["next_action"]}
    return tape
