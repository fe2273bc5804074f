"""The agent-environment loop (Sutton and Barto, figure 3.1), for every agent that learns step by step."""

from abc import abstractmethod
from typing import Any

from rlterm.agents.base import NO_ACTION, Agent
from rlterm.agents.exploration import PLAN
from rlterm.core.arrays import Array, State, fill, nested, part, require_indices
from rlterm.core.compiled import interpreted, kernel
from rlterm.core.figures import Figure
from rlterm.core.tape import BY_USER, CHOICES, Tape
from rlterm.envs.task import Task
from rlterm.envs.worlds import GymWorld, World


@kernel
def interact(steps: int, forced: int, world: World, learner: Any, tape: Tape) -> None:
    """Compiled for each world and learner. With a Gymnasium world it runs as it stands, around the two below."""
    for _ in range(steps):
        reward, terminated, truncated = world.step(_choose(learner, world.observation, forced, tape))
        stop = _learn(learner, world.observation, reward, terminated, truncated, tape)
        if terminated or truncated:
            world.reset()
        if stop:
            break


@kernel
def _choose(learner: Any, observation: Array, forced: int, tape: Tape) -> int:
    tape.begin()
    tape.now.state = observation[0]
    action: int = learner.choose(observation, tape)
    if forced != NO_ACTION:
        action, tape.now.choice = forced, BY_USER
    tape.now.action = action
    return action


@kernel
def _learn(learner: Any, observation: Array, reward: float, terminated: bool, truncated: bool, tape: Tape) -> bool:
    now = tape.now
    now.reward, now.next_state, now.terminated, now.truncated = reward, observation[0], terminated, truncated
    learner.learn(observation, tape)
    return tape.commit()


class Interacting(Agent):
    """An agent made of one world and a learner that has `choose` and `learn`."""

    def __init__(self, task: Task, settings: Any, seed: int) -> None:
        super().__init__(task, settings, seed)
        self.world = task.world(seed)

    def learner(self) -> Any:
        """The compiled learner for the current settings, over this agent's arrays."""
        raise NotImplementedError

    @abstractmethod
    def memory(self) -> State:
        """Those arrays."""

    def run(self, steps: int, action: int) -> None:
        if isinstance(self.world, GymWorld):
            with self.world.running():
                interpreted(interact)(steps, action, self.world, self.learner(), self.tape)
        else:
            interact(steps, action, self.world, self.learner(), self.tape)

    def arrays(self) -> State:
        return {**self.memory(), **nested("world", self.world.state())}

    def load(self, state: State) -> None:
        self.world.restore(part("world", state))
        self.load_memory(state)
        if self.task.states:
            require_indices(self.world.observation, self.task.states, "the observation")
        if self.operands[:2] == PLAN:
            require_indices(self.tape.extra[:2], (len(self.task.actions), len(CHOICES)), "the planned action")
        if self.obstacle():  # the world has begun a new episode
            self.tape.now.truncated = 1

    def load_memory(self, state: State) -> None:
        fill(self.memory(), state)

    def here(self) -> int:
        return int(self.world.observation[0])

    def obstacle(self) -> str:
        return self.world.obstacle() if isinstance(self.world, GymWorld) else ""

    def scene(self) -> Figure:
        env = self.world.env if isinstance(self.world, GymWorld) else None
        return self.task.scene(self.world.observation.copy(), env)
