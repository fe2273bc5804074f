"""Blackjack (example 5.1): Gymnasium's env, and a compiled twin of it to learn on."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled, kernel
from rlterm.core.figures import Figure, Note
from rlterm.core.random import Random
from rlterm.envs.actions import Actions
from rlterm.envs.book.base import checked_starts
from rlterm.envs.grid import Grid
from rlterm.envs.task import Task
from rlterm.envs.worlds import Env, World, simulator

SHAPE = (32, 11, 2)  # of an observation: the player's sum, the dealer's card, and whether an ace counts as 11
STICK, HIT = range(2)


@kernel
def _card(rng: Random) -> int:
    return min(1 + rng.below(13), 10)


@kernel
def _add(total: int, soft: int, card: int) -> tuple[int, int]:
    """A hand after one more card. It is soft while an ace counts as 11."""
    hard = total - 10 * soft + card
    return (hard + 10, 1) if (soft or card == 1) and hard <= 11 else (hard, 0)


@compiled
class Cards(NamedTuple):
    """The body is the observation's three parts, and whether the hand is a natural: 21 in two cards.

    The deck is endless, so the dealer's hidden card can be drawn when it is turned over.
    """

    naturals_win: bool  # against any other 21
    natural_payout: float
    starts: Array  # the states that an episode may begin in, or none to deal

    def reset(self, body: Array, rng: Random) -> None:
        if len(self.starts):
            state = self.starts[rng.below(len(self.starts))]
            body[0], body[1], body[2], body[3] = state // 22, state // 2 % 11, state % 2, 0
        else:
            total, soft = _add(0, 0, _card(rng))
            total, soft = _add(total, soft, _card(rng))
            body[0], body[1], body[2], body[3] = total, _card(rng), soft, total == 21

    def move(self, body: Array, action: int, rng: Random) -> tuple[float, bool]:
        if action == HIT:
            body[0], body[2] = _add(body[0], body[2], _card(rng))
            body[3] = 0
            return -1.0 if body[0] > 21 else 0.0, body[0] > 21
        dealer, soft = _add(0, 0, body[1])
        dealer, soft = _add(dealer, soft, _card(rng))
        if body[3] and self.naturals_win and dealer < 21:
            return 1.0, True
        while dealer < 17:
            dealer, soft = _add(dealer, soft, _card(rng))
        if dealer > 21 or body[0] > dealer:
            return self.natural_payout if body[3] else 1.0, True
        return -1.0 if body[0] < dealer else 0.0, True

    def observe(self, body: Array, observation: Array) -> None:
        observation[0] = (body[0] * 11 + body[1]) * 2 + body[2]


def _name(card: int) -> str:
    return "A" if card == 1 else str(card)


class Blackjack(Task):
    actions = Actions(("stick", "hit"), "SH", ("left", "right"))
    compiled = True
    gamma = 1.0
    pace = 1.5
    why_no_model = "an observation does not tell a natural from another 21"
    episodes = 10_000
    rewards = (-1, 1.5)

    @cached_property
    def possible_states(self) -> Array:
        total, dealer, soft = np.indices(SHAPE)
        return np.flatnonzero((total >= np.where(soft, 12, 4)) & (total <= 21) & (dealer > 0))

    def world(self, seed: int, starts: Array | None = None) -> World:
        rules = {**self.spec.kwargs, **self.args}
        payout = 1.5 if rules.get("natural") and not rules.get("sab") else 1.0
        cards = Cards(
            bool(rules.get("sab")), payout, np.zeros(0, np.int64) if starts is None else checked_starts(self, starts)
        )
        return simulator(cards, np.zeros(4, np.int64), np.zeros(1, np.int64), self.limit, seed)

    def describe(self, state: int) -> str:
        total, dealer, soft = np.unravel_index(state, SHAPE)
        return f"{'soft ' if soft else ''}{total} v {_name(int(dealer))}"

    def layout(self, soft: bool, highest: int = 21) -> Grid:
        """Ten sums against the dealer's cards."""
        totals = np.arange(highest, highest - 10, -1)
        return Grid(
            (10, 10),
            np.ravel(np.ravel_multi_index((totals[:, None], np.arange(1, 11), int(soft)), SHAPE)),
            row_labels=[str(total) for total in totals],
            column_labels=[_name(card) for card in range(1, 11)],
            caption=f"{'usable' if soft else 'no usable'} ace",
        )

    def grid(self, state: int) -> Grid:
        total, _, soft = np.unravel_index(state, SHAPE)
        return self.layout(bool(soft), 21 if soft or total > 11 else 13)

    def grids(self, state: int) -> list[Grid]:
        """The hands where there is a choice to make, with a usable ace and without."""
        return [self.layout(soft=True), self.layout(soft=False)]

    def scene(self, observation: Array, env: Env | None = None) -> Figure:
        total, dealer, soft = np.unravel_index(int(observation[0]), SHAPE)
        return Note(
            [
                [("dealer ", "dim"), f"{_name(int(dealer))} ?"],
                "",
                [("you    ", "dim"), (str(total), "bad" if total > 21 else "strong")],
                ("with an ace as 11" if soft else "", "dim"),
            ]
        )

    def facts(self) -> str:
        return ""
