"""The policy of an agent that keeps no table of it, found by asking the agent in every state."""

from collections.abc import Sequence

from rlterm.agents.own.part import AskedPolicy
from rlterm.agents.parts import Tables
from rlterm.core.figures import Figure, Note
from rlterm.panels.actions import ActionDisplay
from rlterm.panels.display import Display, Panels, display
from rlterm.panels.tables import TableDisplay


@display.register(AskedPolicy)
class PolicyDisplay(Display):
    part: AskedPolicy

    def panels(self) -> Panels:
        """With no values to put on the map, the policy takes their place."""
        if (parts := self.agent.parts()).tables:
            return {"policy": self.policy}
        return {"policy": self.policy, "values": self.policy, "actions": ActionDisplay(parts, self.agent).values}

    def featured(self) -> Sequence[str]:
        return ("policy",) if self.agent.parts().tables else ("values", "actions")

    def policy(self) -> Figure:
        """The chance of each action in each state."""
        if (pi := self.part.chances()) is None:
            return Note([("The agent could not be asked about every state.", "dim")], title="policy")
        return TableDisplay(lambda: Tables(here=self.part.here, pi=pi), self.agent).policy()
