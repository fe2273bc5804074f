"""Looking inside a neural network, and the replay buffer that feeds it. torch is imported once a panel is drawn."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rlterm.agents.network_part import Gradient, Network, ReplayBuffer, Speed
from rlterm.core.arrays import Array, State
from rlterm.core.errors import Error, find
from rlterm.core.figures import Bars, Figure, HeatMap, Note, Phrase, Picture, Plot, Rows, Series, Sheet, Stack
from rlterm.core.settings import whole
from rlterm.core.words import compact, number, plural
from rlterm.panels.display import MOST_BARS, Display, Panels, display
from rlterm.panels.marks import field
from rlterm.panels.value_map import value_map

_RISE = np.array(list(" ▁▂▃▄▅▆▇█"))
_LATEST_STEPS = 200
_GALLERY = 24, 76  # the pixels that a panel has on the smallest screen


@display.register(Network)
class NetworkDisplay(Display):
    part: Network

    def panels(self) -> Panels:
        panels: Panels = {"net": self.net, "weights": self.weights, "gradients": self.gradients}
        if self.part.inputs:
            panels |= {"activations": self.activations, "input": self.input, "saliency": self.saliency}
        if self.part.values_of and self._has_plane():
            panels["map"] = self.variable_map
        if self.part.values_of and self.task.states and self.task.grid(0):
            panels["map"] = self.state_map
        return panels | ({"value": self.value} if "value" in self.agent.layout.columns else {})

    def featured(self) -> Sequence[str]:
        if not self.part.inputs:
            return "values", "weights"
        value = ["value"] * ("value" in self.agent.layout.columns)
        if self.part.screen:
            return "values", *value, "input", "saliency"
        return "values", "map" if self.part.values_of and self._has_plane() else "input", *value, "activations"

    def _has_plane(self) -> bool:
        return len(self.task.variables) > 1 and self.task.observations.kind != "planes"

    def _present(self) -> Array:
        """As a batch of one."""
        if (inputs := self.part.inputs(1) if self.part.inputs else None) is None:
            raise Error("the network has had no input yet. Take a step first.")
        return inputs

    def _parameters(self) -> State:
        return {name: each.detach().cpu().float().numpy() for name, each in self.part.live().named_parameters()}

    def value(self) -> Figure:
        """What the network expected at each of the latest steps. It rises as a reward nears."""
        steps = self.agent.recording.steps(_LATEST_STEPS)
        steps = steps[np.logical_or.accumulate(steps["value"] != 0)]  # an older file has zeros, for want of values
        values = Series("value", steps["step"] - self.agent.steps, steps["value"], np.ones(len(steps)))
        return Plot([values], unit="steps from now", title="value over time")

    def net(self) -> Figure:
        """The layers, their shapes and their parameter counts."""
        from rlterm.networks.probes import traces

        module, inputs = self.part.live(), self.part.inputs(1) if self.part.inputs else None
        shapes = {} if inputs is None else {each.name: each.output.shape[1:] for each in traces(module, inputs)[0]}
        rows: Rows = [] if inputs is None else [[("input", "cool"), "", _shape(inputs.shape[1:]), 0]]
        for name, layer in module.named_modules():
            kind, count = type(layer).__name__, sum(each.numel() for each in layer.parameters(recurse=False))
            if kind == "Conv2d":
                kind += f" {_shape(layer.kernel_size)} stride {layer.stride[0]}"
            if count or name in shapes or not [*layer.children()]:
                rows.append([(name, "cool"), kind, _shape(shapes.get(name, ())), count])
        total = plural(sum(each.numel() for each in module.parameters()), "parameter")
        facts = Note([(total, "strong"), *self.part.notes()])
        return Stack([Sheet(["layer", "kind", "output", "parameters"], rows), facts], title="net")

    def weights(self, layer: object = None, page: object = 1) -> Figure:
        """Each layer's statistics and histogram, or one layer as a picture: `show weights conv1 [PAGE]`."""
        arrays = self._parameters()
        owners = {name.rpartition(".")[0] or name: name for name in reversed(arrays)}
        if layer is None:
            hint = Note([(f"`show weights {[*owners][-1]}` draws one layer.", "dim")])
            return Stack([_statistics(arrays), hint], title="weights")
        name = str(layer) if str(layer) in arrays else owners[find(str(layer), owners, "layer")]
        array = np.array(arrays[name])
        if array.ndim == 4 and name == next(iter(arrays)):
            picture = _gallery(np.concatenate(list(array.swapaxes(0, 1)), axis=2), page, "filters, channel by channel,")
        else:
            picture = HeatMap(array.reshape(len(array) if array.ndim > 1 else 1, -1), caption="↓ unit  → input")
        return Stack([_statistics({name: array}), picture], title=f"weights of {name}, {_shape(array.shape)}")

    def activations(self, layer: object = None, page: object = 1) -> Figure:
        """What each layer makes of the present input, or one layer as a picture: `show activations conv1 [PAGE]`."""
        from rlterm.networks.probes import traces

        layers, last = traces(self.part.live(), self._present())
        outputs = {each.name: each.activation[0] for each in layers if each.activation is not None}
        outputs[self.part.output] = np.atleast_1d(last[0])
        if layer is not None:
            output = outputs[name := find(str(layer), outputs, "layer")]
            picture = _gallery(output, page, "filters") if output.ndim == 3 else HeatMap(_folded(output.ravel()))
            return replace(picture, title=f"activations of {name}, {_shape(output.shape)}")
        dead = self.part.dead_units()
        rows: Rows = [
            [(name, "cool"), f"{np.mean(each != 0):.0%}", f"{dead[name]:.0%}" if name in dead else "", *_spread(each)]
            for name, each in outputs.items()
        ]
        return Sheet(["layer", "active", "dead", "least", "histogram", "most"], rows, title="activations")

    def gradients(self) -> Figure:
        """The size of each layer's recent gradients, and of its steps beside its weights."""
        if self.part.gradients:
            gradients = self.part.gradients()
        else:
            named = self.part.live().named_parameters()
            gradients = {
                name: Gradient(each.grad.cpu().float().numpy()) for name, each in named if each.grad is not None
            }
        if not gradients:
            return Note([("There has been no update yet.", "dim")], title="gradients")
        weights, rows = self._parameters(), Rows()
        for name, (recent, rms, step) in gradients.items():
            share = "" if step is None else compact(_rms(step) / (_rms(weights[name]) or np.inf), 6)
            rows.append([(name, "cool"), compact(_rms(recent if rms is None else rms), 6), share, *_spread(recent)])
        headers = ["layer", "rms", "step/weight", "least", "histogram", "most"]
        return Stack([Sheet(headers, rows), Note([(self.part.gradients_note, "dim")])], title="gradients")

    def input(self) -> Figure:
        """What the network really sees."""
        seen = self._present()[0]
        if seen.ndim != 3:
            return self._by_input(seen, "input")
        sizes = np.abs(_tiled(seen, math.ceil(math.sqrt(len(seen)))))
        grey = np.nan_to_num(sizes * (255 / (np.abs(seen).max() or 1)), nan=60).astype(np.uint8)
        caption = f"{plural(len(seen), 'channel')} of {_shape(seen.shape[1:])}"
        return Picture(np.repeat(grey[..., None], 3, axis=2), caption, title="input")

    def saliency(self) -> Figure:
        """Which parts of the input most favour the chosen action over the others."""
        from rlterm.networks.probes import saliency

        seen, output = self._present()[0], self.part.output
        slope = saliency(self.part.live(), seen)
        if seen.ndim != 3:
            of = output if len(self.task.actions) == 1 else f"(max {output} − mean {output})"
            return self._by_input(slope, f"saliency: ∂{of}/∂input")
        heat = np.nan_to_num(np.abs(slope * seen).sum(axis=0))  # what stands out, times how much it matters
        if not self.part.screen:
            return HeatMap(heat, title="saliency")
        screen, top, bottom = self.part.screen()
        rows, columns = (
            np.arange(n) * size // n for n, size in zip((bottom - top, screen.shape[1]), heat.shape, strict=True)
        )
        glow = np.zeros((*screen.shape[:2], 1))
        glow[top:bottom, :, 0] = np.round(4 * np.sqrt(heat / (heat.max() or 1)))[rows][:, columns] / 4
        dimmed = screen.mean(axis=2, keepdims=True) / 2
        pixels = np.where(glow > 0.25, np.concatenate([0 * glow + 255, 510 * glow - 255, 0 * glow], axis=2), dimmed)
        return Picture(pixels.astype(np.uint8), "yellow matters most, then red", 1.0, title="saliency")

    def _by_input(self, values: Array, title: str) -> Figure:
        """A number for each entry of a flat input. Of many, those of the states present, or else the largest."""
        values = values.ravel()
        largest = np.sort(np.argsort(-np.abs(values))[:MOST_BARS])
        places = np.flatnonzero(self._present())[:MOST_BARS] if self.task.states and len(values) > 1 else largest
        return Bars([self.part.input_name(place) for place in places.tolist()], values[places], title=title)

    def variable_map(self, x: object = None, y: object = None) -> Figure:
        """Value and policy over two variables: `show map angle spin`."""
        assert self.part.values_of and self.part.here
        return value_map(self.task, self.part.values_of, self.part.here(), x, y)

    def state_map(self) -> Figure:
        """The network's values on the map."""
        assert self.part.values_of and self.part.here
        here = int(self.part.here()[0])
        grid, q = self.task.grid(here), self.part.values_of(np.arange(self.task.states)[:, None])
        assert grid
        return field(self.task, grid, q, marked=grid.place(here), title=f"{self.part.output}(s,a)")


@display.register(ReplayBuffer)
class ReplayDisplay(Display):
    part: ReplayBuffer

    def panels(self) -> Panels:
        return {"replay": self.replay}

    def replay(self) -> Figure:
        """What replay holds, and which samples it draws most."""
        priorities, rewards = self.part.priorities.astype(float), self.part.rewards
        held, megabytes = priorities > 0, number(self.part.size() / 1e6)
        lines: list[Phrase | list[Phrase]] = [
            [(f"{held.sum():,}", "strong"), f" samples in {len(priorities):,} slots, {megabytes} MB"]
        ]
        if not held.any():
            return Note(lines, title="replay")
        chances, kinds = priorities / priorities.sum(), {"reward > 0": rewards > 0, "reward < 0": rewards < 0}
        rows: Rows = [
            [(name, "cool"), int(chosen[held].sum()), f"{chosen[held].mean():6.1%}", f"{chances[chosen].sum():6.1%}"]
            for name, chosen in (kinds | self.part.kinds()).items()
        ]
        lines.append(self.part.note)
        if np.ptp(priorities[held]):
            lines.append(["priorities ", " ".join(map(str, _spread(priorities[held])))])
        return Stack([Note(lines), Sheet(["", "samples", "  held", " drawn"], rows)], title="replay")


@display.register(Speed)
class SpeedDisplay(Display):
    part: Speed

    def curves(self) -> Sequence[Series]:
        span, now = self.part.span, self.agent.steps
        timed = [(min(now, (i + 1) * span), *sums) for i, sums in self.part.sums.items() if i * span < now and sums[1]]
        steps, taken, seconds = np.array(sorted(timed)).reshape(-1, 3).T
        return [Series("steps/s", steps, taken / seconds, seconds)]


def _shape(shape: Iterable[int]) -> str:
    return "×".join(map(str, shape))


def _rms(array: Array) -> float:
    return float(np.sqrt(np.mean(np.square(array, dtype=float))))


def _spread(array: Array, bins: int = 15) -> list[Phrase]:
    """The least value, a histogram in one line, and the greatest."""
    finite = array[np.isfinite(array)].astype(float)
    if not finite.size:
        return ["nan", "", "nan"]
    counts, _ = np.histogram(finite, bins)
    rise = np.ceil(8 * np.sqrt(counts / counts.max())).astype(int)
    return [compact(finite.min(), 6), "".join(_RISE[rise]), compact(finite.max(), 6)]


def _statistics(arrays: dict[str, Array]) -> Figure:
    rows: Rows = [
        [(name, "cool"), each.size, f"{compact(each.mean(), 6):>6}", compact(each.std(), 6), *_spread(each)]
        for name, each in arrays.items()
    ]
    return Sheet(["layer", "count", "  mean", "std", "least", "histogram", "most"], rows)


def _tiled(images: Array, across: int) -> Array:
    """Images in a grid, with NaN between them."""
    tiles = np.pad(images.astype(float), ((0, -len(images) % across), (0, 1), (0, 1)), constant_values=np.nan)
    _, height, width = tiles.shape
    return tiles.reshape(-1, across, height, width).swapaxes(1, 2).reshape(-1, across * width)[:-1, :-1]


def _gallery(images: Array, page: object, what: str) -> HeatMap:
    """As many images as can be shown whole."""
    down, across = (max(1, (room + 1) // (side + 1)) for room, side in zip(_GALLERY, images.shape[1:], strict=True))
    pages = -(-len(images) // (down * across))
    shown = whole("the page", page, 1, pages)
    chosen = images[(shown - 1) * down * across :][: down * across]
    return HeatMap(_tiled(chosen, min(across, len(chosen))), caption=f"{what} page {shown} of {pages}")


def _folded(vector: Array) -> Array:
    across = min(len(vector), 32)
    return np.pad(vector, (0, -len(vector) % across), constant_values=np.nan).reshape(-1, across)
