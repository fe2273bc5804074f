from typing import NamedTuple

from rlterm import Session


class Case(NamedTuple):
    env: str
    algo: str
    steps: int  # enough to cross episodes, and to be learning
    settings: dict = {}  # noqa: RUF012
    env_args: dict = {}  # noqa: RUF012

    def start(self, seed=3):
        return Session(self.env, self.algo, seed, self.env_args, **self.settings)

    def __str__(self):
        return f"{self.env}-{self.algo}"
