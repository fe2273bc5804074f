"""Record the real app as docs/demo.gif. From the repository's root: python -m docs.record

It needs the test extras and the font DejaVu Sans Mono.
"""

import os
import tempfile
from pathlib import Path

from PIL import Image

from docs.picture import picture
from tests.terminal import DOWN, ENTER, ESCAPE, RIGHT, Terminal

SIZE = 116, 33
FRAME_SECONDS = 0.12


class Film:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal, self.frames, self.seconds = terminal, list[Image.Image](), list[float]()

    def hold(self, seconds: float, *awaited: str) -> None:
        """Show the screen for so long, once it has these words and is still."""
        self.terminal.expect(*awaited)
        while self.terminal.listen(0.3):
            pass
        self._keep(seconds)

    def roll(self, most: int, until: str = "\0") -> None:
        for _ in range(most):
            self.terminal.listen(FRAME_SECONDS)
            while self.terminal.read(0.004):  # the rest of a frame
                pass
            self._keep(FRAME_SECONDS)
            if until in self.terminal.text:
                return

    def _keep(self, seconds: float) -> None:
        self.frames.append(picture(self.terminal.screen))
        self.seconds.append(seconds)

    def save(self, path: Path) -> None:
        """One palette for all, so that each frame need only hold what changed."""
        width, height = self.frames[0].size
        sample = self.frames[::4]
        strip = Image.new("RGB", (width, height * len(sample)))
        for i, frame in enumerate(sample):
            strip.paste(frame, (0, i * height))
        palette = strip.quantize(128, Image.Quantize.FASTOCTREE)
        first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in self.frames)
        first.save(path, save_all=True, append_images=rest, duration=[1000 * s for s in self.seconds], loop=0)


def lake(film: Film) -> None:
    app = film.terminal
    app.command("new frozenlake q-learning").command("break reward > 0").press("t")
    film.hold(3, "reward 1, the end")
    app.command("unbreak").command("train 2m")
    film.roll(25, until="Trained 2")
    film.hold(1.5, "Trained 2")
    for _ in range(3):
        app.press("s")
        film.hold(1.2)
    for key in (DOWN, DOWN, RIGHT):
        app.press(key)
        film.hold(1)


def maze(film: Film) -> None:
    app = film.terminal
    app.press(ESCAPE).expect("why").command("new maze value-iteration synchronous=true").press("f")
    film.roll(40, until="converged")
    film.hold(1, "converged")
    app.click("46▇")
    film.hold(1, "state 46")
    app.press("G")
    film.hold(1, "edited")
    app.press(ESCAPE).expect("why").press("f").expect("training")
    film.roll(30, until="paused")
    film.hold(1.5, "paused")


def pong(film: Film) -> None:
    film.terminal.press(f":open example-pong{ENTER}watch{ENTER}").expect("Step 4")
    film.roll(36)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RLTERM_SESSIONS"] = folder
        with Terminal(size=SIZE, COLORTERM="truecolor") as terminal:
            terminal.expect("guided tour").press(ESCAPE).expect("no session")
            film = Film(terminal)
            for scene in (lake, maze, pong):
                scene(film)
            terminal.press("q").listen(2)
    film.save(Path(__file__).with_name("demo.gif"))


if __name__ == "__main__":
    main()
