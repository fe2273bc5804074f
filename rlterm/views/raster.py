"""A world as an image, for GIFs."""

import numpy as np
from PIL import Image, ImageDraw

from rlterm.core.figures import Board, Figure, Picture, Sketch
from rlterm.views.canvas import Room, draw

_SIZE = 400
_PAPER = "#16181d"
_INKS = {"dim": "#6e7686", "accent": "#e5c07b", "good": "#7ac379", "bad": "#e06c75", "cool": "#3d7dd8"}
_INKS |= {"": "#d7dae0", "violet": "#c678dd", "warn": "#e5c07b", "marked": "#e5c07b", "strong": "#ffffff"}


def raster(figure: Figure) -> Image.Image:
    if isinstance(figure, Picture):
        height, width = figure.pixels.shape[:2]
        scale = max(1, round(_SIZE / height))
        size = round((figure.aspect or width / height) * height * scale), height * scale
        return Image.fromarray(np.ascontiguousarray(figure.pixels)).resize(size, Image.Resampling.NEAREST)
    if isinstance(figure, Board):
        return _board(figure)
    return _sketch(figure) if isinstance(figure, Sketch) else _text(figure)


def _board(board: Board) -> Image.Image:
    letters, places = np.unique(board.tiles, return_inverse=True)
    tones = [board.legend.get(str(letter), ("", ""))[1] for letter in letters]
    colors = np.array(
        [list(bytes.fromhex(("#2a2e38" if tone == "dim" else _INKS[tone])[1:])) for tone in tones], np.uint8
    )
    cell = max(1, _SIZE // max(board.tiles.shape))
    pixels = colors[places.reshape(board.tiles.shape)].repeat(cell, axis=0).repeat(cell, axis=1)
    if cell > 5:
        pixels[::cell] = pixels[:, ::cell] = 0
    image = Image.fromarray(pixels)
    if board.agent:
        y, x = ((place + 0.5) * cell for place in board.agent)
        ImageDraw.Draw(image).circle((x, y), max(3, cell * 0.35), _INKS["marked"], _PAPER)
    return image


def _sketch(sketch: Sketch) -> Image.Image:
    left, right, bottom, top = sketch.bounds
    scale, margin = _SIZE / (right - left), 12
    image = Image.new("RGB", (_SIZE + 2 * margin, round(scale * (top - bottom)) + 2 * margin), _PAPER)
    for points, tone in sketch.strokes:
        path = [(margin + scale * (x - left), margin + scale * (top - y)) for x, y in points]
        ImageDraw.Draw(image).line(path, _INKS[tone], width=4, joint="curve")
    return image


def _text(figure: Figure) -> Image.Image:
    room, cell = Room(40, 12, colors=0), (11, 20)
    image = Image.new("RGB", (room.width * cell[0], room.height * cell[1]), _PAPER)
    pen = ImageDraw.Draw(image)
    for row, line in enumerate(draw(figure, room)):
        for column, letter in enumerate("".join(text for text, _ in line)):
            plain = letter if letter.isascii() else {"│": "|", "→": ">", "█": "#", "▸": ">"}.get(letter, ".")
            pen.text((column * cell[0], row * cell[1]), plain, _INKS[""], font_size=16)
    return image
