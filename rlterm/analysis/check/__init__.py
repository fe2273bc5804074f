"""Checking a user's updates against the book's, on made-up transitions.

A fault is named only if it explains every update that the agent made, and only with numbers that are in its code.
"""

from rlterm.agents.base import Agent
from rlterm.agents.own.agent import OwnAgent
from rlterm.analysis.check import dqn, dyna, tabular
from rlterm.analysis.check.subject import Subject
from rlterm.analysis.check.verdict import Verdict
from rlterm.core.errors import Error, find

_OTHER_GRADERS = {"dyna-q": dyna.grade, "dqn": dqn.grade}
RULES = (*tabular.TARGETS, *_OTHER_GRADERS)


def check(agent: Agent, rule: str) -> Verdict:
    if not isinstance(agent, OwnAgent):
        raise Error("`check` tests your own agent. Start it first, as in `new frozenlake my_agent.py:MyAgent`.")
    rule = find(rule, RULES, "rule to check")
    if agent.task.continuous:
        raise Error(f"{rule} needs discrete actions, and {agent.task.title} has none.")
    subject = Subject(agent)
    try:
        return tabular.grade(subject, rule) if rule in tabular.TARGETS else _OTHER_GRADERS[rule](subject)
    finally:
        agent.driver.memory.claim()
