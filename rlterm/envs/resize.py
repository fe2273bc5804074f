"""Pictures made small and grey. Each new pixel is its area's mean, so a ball's place shows to within part of one."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from rlterm.core.arrays import Array
from rlterm.core.compiled import compiled

LUMA = (77, 150, 29)  # the weights of red, green and blue, in 256ths


class Resize(NamedTuple):
    """The rows from `top` to `bottom` of a picture become `height` by `width` grey pixels."""

    top: int
    bottom: int
    height: int
    width: int

    def apply(self, picture: Array) -> Array:
        """From RGB bytes, with channels last, to one flat row."""
        rows, columns, _ = picture.shape
        sums, out = np.empty(columns + 1, np.int64), np.empty(self.height * self.width, np.uint8)
        areas(self, columns).shrink(RgbRows(np.ascontiguousarray(picture)), np.ones(rows, bool), sums, out)
        return out


@compiled
class RgbRows(NamedTuple):
    picture: Array

    def add_luma(self, row: int, sums: Array) -> None:
        line = self.picture[row]
        for x in range(len(sums)):
            sums[x] += LUMA[0] * line[x, 0] + LUMA[1] * line[x, 1] + LUMA[2] * line[x, 2]


@compiled
class Areas(NamedTuple):
    """For each new row and column, the old one at which it starts and the one before which it stops."""

    row_spans: Array
    column_spans: Array

    def shrink(self, source: Any, redrawn: Array, sums: Array, out: Array) -> None:
        """Update what the `redrawn` rows of `source` show in `out`. `sums` is scratch, one longer than a row."""
        width = len(self.column_spans)
        for y in range(len(self.row_spans)):
            top, bottom = self.row_spans[y, 0], self.row_spans[y, 1]
            if not redrawn[top:bottom].any():
                continue
            sums[:] = 0
            for row in range(top, bottom):
                source.add_luma(row, sums[1:])
            running = 0
            for x in range(len(sums)):
                sums[x] = running = running + sums[x]
            line = out[y * width :]
            for x in range(width):
                left, right = self.column_spans[x, 0], self.column_spans[x, 1]
                line[x] = (sums[right] - sums[left]) / (256 * (right - left) * (bottom - top))


@cache
def areas(resize: Resize, columns: int) -> Areas:
    def spans(start: int, stop: int, count: int) -> Array:
        edges = start + np.arange(count + 1) * (stop - start) // count
        return np.stack([edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)], axis=1).astype(np.uint32)

    return Areas(spans(resize.top, resize.bottom, resize.height), spans(0, columns, resize.width))
