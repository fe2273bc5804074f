"""Format 1's tape, whose rows each held one transition and one update, in columns known only by their places."""

from collections.abc import Sequence

import numpy as np

from rlterm.core.arrays import Array, State, names_of, nested
from rlterm.core.tape import CURVES, NO_ACTION, ROWS, UPDATE

_COLUMNS = ("step", "episode", "t", "state", "action", "choice", "reward", "next_state", "terminated", "truncated")
_COLUMNS += ("episode_return", "epsilon", "alpha", "gamma", "before", "bootstrap", "after", "td_error")  # type: ignore[assignment]
_CLOCK = ("steps", "episodes", "rows", "stride", "shift")


class OldTape:
    """`steps` holds a column under each name: the latest steps, oldest first, and then the one under way.

    As it starts, every step made one update, to the entry that it acted on. Change what differs, then `write`.
    """

    def __init__(self, arrays: State, own_columns: Sequence[str] = (), own_curves: Sequence[str] = ()) -> None:
        """Columns beyond those named are the variables of the observation."""
        self._arrays, self._clock = arrays, dict(zip(_CLOCK, arrays.pop("tape.clock").tolist(), strict=True))
        self._order = np.arange(max(0, self._clock["rows"] - ROWS), self._clock["rows"]) % ROWS
        table = np.vstack([arrays.pop("tape.rows")[self._order], arrays.pop("tape.now")])
        names = [*_COLUMNS, *own_columns]
        names += [f"state[{i}]" for i in range(table.shape[1] - len(names))]
        self.steps: State = dict(zip(names, table.T, strict=True))
        self.curves: State = dict(zip((*CURVES, *own_curves), arrays.pop("tape.curves").swapaxes(0, 1), strict=True))
        steps, ones = self.steps, np.ones(len(table))
        steps |= {"updated_state": steps["state"], "updated_action": steps["action"], "updates": ones, "factor": ones}
        steps |= {"rewards": steps["reward"], "bootstrap_state": steps["next_state"]}
        steps.setdefault("next_action", NO_ACTION * ones)

    def ended(self) -> Array:
        return np.asarray(self.steps["terminated"] + self.steps["truncated"] > 0)

    def write(self) -> None:
        """Put it back among the arrays. The returns of earlier episodes were not kept, so the log of those is empty."""
        steps, clock = self.steps, self._clock
        made = steps["updates"][:-1] > 0
        earlier: Array = np.cumsum(made) - made
        steps["earlier_updates"] = np.append(earlier, earlier[-1] if len(earlier) else 0)
        transition = {name: column for name, column in steps.items() if name not in UPDATE}
        update = {name: column[:-1][made] for name, column in steps.items() if name in UPDATE}
        table, ring = np.column_stack(list(transition.values())), np.argsort(self._order)
        curves = np.stack(list(self.curves.values()), axis=1)[: (clock["steps"] >> clock["shift"]) + 1]
        clock["updates"] = int(made.sum())
        tables = {
            "clock": (np.array([list(clock.values())]), clock),
            "now": (table[-1:], transition),
            "steps": (table[:-1][ring], transition),
            "updates": (np.column_stack(list(update.values())), update),
            "curves": (curves, self.curves),
        }
        for key, (array, names) in tables.items():
            self._arrays |= nested("tape", {key: array, f"{key}.names": names_of(names)})
