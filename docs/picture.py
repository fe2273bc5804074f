"""An emulated terminal's screen as an image. Blocks, lines and dots are drawn as shapes, as terminals draw them."""

from functools import cache

import pyte
from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 8, 16  # of a cell
PAPER, INK = "#14161b", "#d7dae0"
_NAMED = {"black": "#14161b", "red": "#e06c75", "green": "#7ac379", "brown": "#e5c07b", "blue": "#3d7dd8"}
_NAMED |= {"magenta": "#c678dd", "cyan": "#56b6c2", "white": INK, "brightblack": "#7d8596", "brightwhite": "#ffffff"}
_NAMED |= {"brightblue": "#61afef", "brightred": "#ff7b86"}
_QUARTERS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
_ARMS = {"─": "lr", "│": "ud", "┃": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu", "└": "ru", "┤": "lud"}
_ARMS |= {"┬": "lrd", "┼": "lrud"}


def _color(name: str, default: str) -> str:
    if name == "default":
        return default
    return _NAMED.get(name) or _NAMED.get(name.removeprefix("bright").removeprefix("bfight")) or f"#{name}"


@cache
def _glyph(letter: str, ink: str, paper: str, bold: bool) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), paper)
    pen, x, y, code = ImageDraw.Draw(image), WIDTH // 2, HEIGHT // 2, ord(letter[:1] or " ")
    if letter in _QUARTERS:
        for bit in range(4):
            if _QUARTERS.index(letter) >> bit & 1:
                pen.rectangle((bit % 2 * x, bit // 2 * y, bit % 2 * x + x - 1, bit // 2 * y + y - 1), ink)
    elif letter in "▁▂▃▅▆▇":
        pen.rectangle((0, HEIGHT - (code - 0x2580) * HEIGHT // 8, WIDTH, HEIGHT), ink)
    elif letter in "▉▊▋▍▎▏":
        pen.rectangle((0, 0, (0x2590 - code) * WIDTH // 8 - 1, HEIGHT), ink)
    elif letter in _ARMS:
        ends = {"l": (0, y), "r": (WIDTH, y), "u": (x, 0), "d": (x, HEIGHT)}
        for arm in _ARMS[letter]:
            pen.line([(x, y), ends[arm]], ink, 3 if letter == "┃" else 1)
    elif 0x2800 <= code <= 0x28FF:
        for bit, (column, row) in enumerate([(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]):
            if code >> bit & 1:
                pen.rectangle((1 + x * column, 1 + 4 * row, 2 + x * column, 2 + 4 * row), ink)
    else:
        pen.text((0, 0), letter, ink, _font(bold))
    return image


@cache
def _font(bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"DejaVuSansMono{'-Bold' * bold}.ttf", 13)


def picture(screen: pyte.Screen) -> Image.Image:
    image = Image.new("RGB", (screen.columns * WIDTH, screen.lines * HEIGHT), PAPER)
    for y in range(screen.lines):
        for x in range(screen.columns):
            cell = screen.buffer[y][x]
            colors = _color(cell.fg, INK), _color(cell.bg, PAPER)
            ink, paper = colors[::-1] if cell.reverse else colors
            image.paste(_glyph(cell.data or " ", ink, paper, cell.bold), (x * WIDTH, y * HEIGHT))
    return image
