"""Users' own agents, whose attributes were saved as JSON."""

from rlterm.agents.base import Agent
from rlterm.agents.own.agent import OwnAgent
from rlterm.core.arrays import State, nested, part
from rlterm.core.freeze import from_bytes, to_bytes
from rlterm.session.format1.frozen import own_classes, refill, thaw_generators
from rlterm.session.format1.tape import OldTape
from rlterm.store.manifest import Manifest


def convert(manifest: Manifest, arrays: State, agent: Agent) -> None:
    assert isinstance(agent, OwnAgent)
    driver, (fields, generators) = agent.driver, from_bytes(arrays.pop("own"))
    refill(agent.own, fields, own_classes(type(agent.own).__module__))
    thaw_generators(generators, driver.memory.generators)
    agent.world.restore(part("world", arrays))
    driver.loop.state = driver.state_in(agent.world.observation)
    arrays |= nested("own", driver.memory.state(lenient=object)) | {"why": to_bytes(None)}
    tape = OldTape(arrays, own_curves=["distance"])
    tape.steps["updates"] = tape.steps["updates"] * (agent.holdings.q() is not None)
    tape.write()
