"""What search methods have: a belief and a tree, or Go-Explore's archive."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rlterm.agents.search.base import Search
from rlterm.agents.search.go_explore.archive import ArchivePart
from rlterm.agents.search.tree import ROOT
from rlterm.core.figures import Field, Figure, Note, Phrase, Sheet, Stack
from rlterm.core.settings import whole
from rlterm.core.words import brief, number, plural
from rlterm.envs import montezuma
from rlterm.envs.hidden.pomdp import Hidden, true_state
from rlterm.panels.actions import bars
from rlterm.panels.display import Display, Gauge, Panels, display

_BRANCHES = 2  # actions, and observations of each, that the outline of the tree follows
_MOST_ROWS = 500


@display.register(Search)
class SearchDisplay(Display):
    part: Search

    def panels(self) -> Panels:
        return {"belief": self.belief, "tree": self.tree, "values": self.values}

    def featured(self) -> Sequence[str]:
        return *(("belief", "tree") if isinstance(self.task, Hidden) else ("tree", "belief")), "curves", "values"

    def values(self) -> Figure:
        """The value of each action that has been tried at the root of the search."""
        tree, values = self.part.planner.tree, self.part.planner.values()
        if values is None:
            return bars(self.agent, None)
        return bars(self.agent, np.where(tree.tries[ROOT] > 0, values, -np.inf), tree.best_action())

    def belief(self) -> Figure:
        """What the particles say, beside the truth."""
        belief, world = self.part.planner.belief, self.agent.parts().world
        if isinstance(self.task, Hidden):
            shown = self.task.belief(belief.particles, true_state(world.env))
            shown = dataclasses.replace(shown, bounds=(0, 1)) if isinstance(shown, Field) else shown
            return dataclasses.replace(shown, title="belief")
        where, actions = [montezuma.ROOM, montezuma.X, montezuma.Y], self.task.actions
        rows = [["truth", *world.ale.getRAM()[where].tolist(), actions[world.now.held]]]
        rows += [[f"{one.weight:.1%}", *belief.ram(one)[where].tolist(), actions[one.held]] for one in belief.particles]
        return Sheet(["", "room", "x", "y", "held"], rows, title="belief")

    def tree(self, levels: object = 3) -> Figure:
        """The search tree with its visits and values, some moves deep: `show tree 5`."""
        planner, depth = self.part.planner, whole("the number of levels", levels, 1, 50)
        if not (size := int(planner.tree.size[0])):
            return Note([("The search grows a tree here.", "dim")], title="tree")
        rows = list(itertools.islice(self._outline(ROOT, 0, depth), _MOST_ROWS))
        title = f"tree · {'last' if planner.spent[0] else 'next'} move · {plural(size, 'node')}"
        return Sheet(["", "n", "Q", " bonus", *["P"] * self.part.policy.puct], rows, title=title)

    def _outline(self, node: int, level: int, levels: int) -> Iterator[list[Any]]:
        """Every action at the root, and below the most tried ones their likeliest continuations."""
        task, tree, policy = self.task, self.part.planner.tree, self.part.policy
        tries, scale, indent = tree.tries[node], tree.bonus_scale(node, policy), "  " * level
        tried = sorted(tries.nonzero()[0].tolist(), key=lambda a: -tries[a])
        for rank, a in enumerate(tried[: _BRANCHES if level else None]):
            name = (indent + task.actions[a], "" if rank else "strong")
            bonus, prior = f" {number(tree.bonus_of(node, a, scale, policy), 2)}", f"{tree.priors[node, a]:.2f}"
            yield [name, int(tries[a]), float(tree.q[node, a]), bonus, *[prior] * policy.puct]
            if rank or level + 1 == levels:
                continue
            children = sorted(tree.children(node, a), key=lambda child: -tree.visits[child])
            for child in children[:_BRANCHES]:
                if len(children) > 1:
                    seen = task.describe(int(tree.observation[child]) % task.states) if task.states else "a frame"
                    yield [(f"{indent} if {seen}", "cool"), int(tree.visits[child]), *[""] * (2 + policy.puct)]
                yield from self._outline(child, level + 1, levels)


@display.register(ArchivePart)
class ArchiveDisplay(Display):
    part: ArchivePart

    def panels(self) -> Panels:
        return {"archive": self.archive, "rooms": self.rooms}

    def featured(self) -> Sequence[str]:
        return ("archive",)

    def gauges(self) -> Sequence[Gauge]:
        return [Gauge(self._counts, 1)]

    def _counts(self) -> dict[str, float]:
        cells = self.part.archive.cells
        return {"score found": cells["score"].max(), "cells": cells.size, "rooms": len(np.unique(cells["room"]))}

    def archive(self) -> Figure:
        """The best route found, and the size of the archive."""
        cells, best = self.part.archive.cells, self.part.archive.best_cell()
        rooms = f"; {plural(int(self._counts()['rooms']), 'room')} found" * self.part.has_rooms
        lines: list[Phrase | list[Phrase]] = [
            [(f"{cells['score'][best]:,.0f}", "strong"), f" in {plural(int(cells['length'][best]), 'move')}", rooms],
            ("a search result, not a learned policy", "dim"),
            f"{plural(cells.size, 'cell')} from {'RAM: uses game knowledge' if self.part.from_ram else 'pixels'}",
        ]
        return Stack([Note(lines), *self._level_maps()[:1]], title=f"archive · {brief(self.part.moves)} moves tried")

    def rooms(self) -> Figure:
        """The cells found in each room of Montezuma's Revenge, with the best route's end marked."""
        absent = Note([("Only Montezuma's Revenge has a map of rooms.", "dim")])
        return Stack(self._level_maps() or [absent], title="rooms")

    def _level_maps(self) -> list[Figure]:
        """The latest level first."""
        levels, rooms = np.divmod(self.part.archive.cells["room"], montezuma.ROOMS)
        best, maps = self.part.archive.best_cell(), list[Figure]()
        for level in np.unique(levels)[::-1] if self.part.has_rooms else ():
            counts, blocked = np.zeros((4, 9), np.int64), np.full((4, 9), " ")
            pyramid = tuple(np.transpose(montezuma.PYRAMID))
            counts[pyramid] = np.bincount(rooms[levels == level], minlength=montezuma.ROOMS)
            blocked[pyramid] = np.where(counts[pyramid], "", "·")
            marked = montezuma.PYRAMID[rooms[best]] if levels[best] == level else None
            caption = f"level {level + 1}: cells in {plural(int(np.count_nonzero(counts)), 'room')}"
            maps.append(Field(counts, blocked=blocked, marked=marked, caption=caption))
        return maps
