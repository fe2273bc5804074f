"""One front end's seat at the workspace: its size, and what it is looking at."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from rlterm.agents.base import Agent
from rlterm.commands.workspace import Workspace
from rlterm.core.figures import Figure
from rlterm.envs.task import Task
from rlterm.session import Session
from rlterm.session.game import Game
from rlterm.session.timeline import Timeline
from rlterm.views import Room, Shown
from rlterm.views.canvas import Spot

Kind = Literal["app", "repl", "script"]

_PAUSE_AT_END = 1.0
_KEY_HOLD = 0.18  # terminals report no key releases, so a press counts for this long
FRAME_SECONDS = 1 / 60


class Redirect(BaseException):
    """This viewer must go to another host: the live one at `path`, or a new one that is to run `text`."""

    def __init__(self, path: str = "", text: str = "") -> None:
        self.path, self.text = path, text


@dataclass
class Panel:
    name: str
    args: tuple[object, ...]


@dataclass
class Comparing:
    figure: Figure
    agent: Agent


@dataclass
class Scrubbing:
    timeline: Timeline
    index: int
    revision: int

    def move(self, count: int) -> None:
        self.index = min(max(self.index + count, 0), len(self.timeline) - 1)


@dataclass
class Playing:
    game: Game
    speed: float
    by_user: bool
    due: float = field(default_factory=time.monotonic)
    pressed: Any = None
    pressed_at: float = 0.0

    @property
    def moving(self) -> bool:
        return not self.by_user or (self.game.task.real_time and self.pressed is not None)

    def catch_up(self) -> None:
        """Make the moves that have come due. A slow machine or link drops frames, and then slows the game."""
        game, now = self.game, time.monotonic()
        self.due = max(self.due, now - 0.25)
        while self.moving and self.due <= now and time.monotonic() < now + FRAME_SECONDS:
            idle = game.task.actions.rest is not None and self.due > self.pressed_at + _KEY_HOLD
            game.move((game.task.actions.rest if idle else self.pressed) if self.by_user else None)
            self.due += max(1 / self.speed, _PAUSE_AT_END * bool(game.ending) * min(1, game.task.pace / self.speed))
            if game.ending:
                self.pressed = None


Mode = Panel | Comparing | Scrubbing | Playing | None  # None is the main screen


@dataclass
class Viewer:
    workspace: Workspace
    kind: Kind = "script"
    room: Room = field(default_factory=lambda: Room(80, 24))
    screen: Room = field(default_factory=lambda: Room(80, 18))  # that the panes had when they were last drawn
    task: Task | None = None  # that was last on show: a panel and the cursor stay for a fork, but not for another run
    mode: Mode = None
    focus: int | None = None  # the pane that the cursor, scrolling and maximising are for
    cursor: Spot | None = None
    maximised: bool = False
    axes: dict[str, dict[str, Any]] = field(default_factory=dict)  # what the user has set of each chart, by its title
    mouse: bool | None = None  # None leaves it to the front end
    pan: tuple[int, int] = (0, 0)
    zoomed: bool = False
    busy: str = ""  # what a long command is doing
    waiting: bool = False
    may_leave: bool = True  # False amid Python code, whose later lines could not follow to another host
    tour: int | None = None
    tour_line: str = ""  # what the tour last suggested
    frame_cost: float = 0.0  # seconds that it lately took to draw
    say: Callable[[Shown], None] = lambda result: None

    @property
    def session(self) -> Session:
        return self.workspace.session

    @property
    def viewport(self) -> Room:
        """The screen, with where in it this viewer is looking."""
        return self.screen._replace(pan=self.pan, zoomed=self.zoomed, cursor=self.cursor)

    def look_at(self, mode: Mode) -> None:
        self.task = self.workspace.current.task if self.workspace.current else None
        if isinstance(self.mode, Playing) and mode is not self.mode:
            self.mode.game.env.close()
        self.mode, self.pan, self.focus, self.cursor, self.maximised = mode, (0, 0), None, None, False

    def close_panel(self) -> None:
        if isinstance(self.mode, Panel):
            self.look_at(None)

    def take_over(self) -> Session:
        """The session, paused and on show, for a command that moves it by hand."""
        self.workspace.pause()
        if self.mode and not isinstance(self.mode, Panel):
            self.look_at(None)
        return self.session
