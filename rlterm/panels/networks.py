"""Looking inside a DQN. No panel changes the run."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rlterm.agents.parts import DQNParts
from rlterm.core.arrays import Array
from rlterm.core.errors import find
from rlterm.core.figures import Bars, Field, Figure, HeatMap, Note, Phrase, Picture, Series, Sheet, Stack
from rlterm.core.settings import whole
from rlterm.core.words import brief, compact, number, plural
from rlterm.panels.display import Display, Panels, display
from rlterm.panels.value_map import value_map

_RISE = np.array(list(" ▁▂▃▄▅▆▇█"))
_MOST_BARS = 16
_GALLERY = 24, 76  # the pixels that a panel has on the smallest screen


@display.register(DQNParts)
class NetworkDisplay(Display):
    def panels(self) -> Panels:
        shown = {"net": net, "weights": weights, "activations": activations, "gradients": gradients}
        shown |= {"input": network_input, "saliency": saliency, "replay": replay}
        panels: Panels = {name: partial(panel, self.agent) for name, panel in shown.items()}
        if len(self.task.variables) > 1:
            panels["map"] = partial(variable_map, self.agent)
        if self.task.states and self.task.grid(0):
            panels["map"] = partial(state_map, self.agent)
        return panels

    def featured(self) -> tuple[str, ...]:
        return "values", "map" if len(self.task.variables) > 1 else "input", "activations"

    def curves(self) -> list[Series]:
        agent = self.part.agent
        span = 64 * agent.stride
        timed = [(min(agent.steps, (i + 1) * span), *sums) for i, sums in agent.pace.items() if i * span < agent.steps]
        steps, taken, seconds = np.array(sorted(timed)).reshape(-1, 3).T
        return [Series("steps/s", steps, taken / seconds, seconds)]


def net(agent: Any) -> Figure:
    """The layers, their shapes and their parameter counts."""
    rows: list[list[Phrase | int | float]] = [[("input", "cool"), "", _shape(agent.senses.shape), 0]]
    for layer, module in zip(agent.online.layers, agent.net, strict=False):
        kind = type(module).__name__
        if kind == "Conv2d":
            kind += f" {_shape(module.kernel_size)} stride {module.stride[0]}"
        elif layer.name == "head":
            kind = f"{agent.settings.value_scale:g}·{'(V + A − mean A)' if agent.settings.dueling else 'out'}"
        rows.append([(layer.name, "cool"), kind, _shape(layer.shape), layer.weights])
    total = plural(len(agent.online.weights), "parameter")
    where = f"{agent.online.weights.device.type}, {str(agent.dtype).removeprefix('torch.')}"
    best = f"Best weights: step {agent.facts.best_step:,.0f}, trial score {number(agent.facts.best_score)}"
    facts = Note([[(total, "strong"), f" on {where}"], best if agent.facts.best_step else ("No trial yet", "dim")])
    return Stack([Sheet(["layer", "kind", "output", "parameters"], rows), facts], title="net")


def weights(agent: Any, layer: object = None, page: object = 1) -> Figure:
    """Each layer's statistics and histogram, or one layer as a picture: `show weights conv1 [PAGE]`."""
    arrays = agent.parameters()
    if layer is None:
        hint = Note([(f"`show weights {_owners(arrays)[0]}` draws one layer.", "dim")])
        return Stack([_statistics(arrays), hint], title="weights")
    name = str(layer) if str(layer) in arrays else f"{find(str(layer), _owners(arrays), 'layer')}.weight"
    array = np.array(arrays[name])
    if array.ndim == 4 and name.startswith("conv1."):
        picture = _gallery(np.concatenate(list(array.swapaxes(0, 1)), axis=2), page, "filters, newest frame first,")
    else:
        picture = HeatMap(array.reshape(len(array) if array.ndim > 1 else 1, -1), caption="↓ unit  → input")
    return Stack([_statistics({name: array}), picture], title=f"weights of {name}, {_shape(array.shape)}")


def activations(agent: Any, layer: object = None, page: object = 1) -> Figure:
    """What each layer makes of the present input, or one layer as a picture: `show activations conv1 [PAGE]`."""
    outputs = {name: each[0] for name, each in agent.outputs(_present(agent)).items()}
    if layer is not None:
        output = outputs[name := find(str(layer), outputs, "layer")]
        picture = _gallery(output, page, "filters") if output.ndim == 3 else HeatMap(_folded(output))
        return replace(picture, title=f"activations of {name}, {_shape(output.shape)}")
    dead = agent.dead_units()
    rows: list[list[Phrase | int | float]] = [
        [(name, "cool"), f"{np.mean(each != 0):.0%}", f"{dead[name]:.0%}" if name in dead else "", *_spread(each)]
        for name, each in outputs.items()
    ]
    return Sheet(["layer", "active", "dead", "least", "histogram", "most"], rows, title="activations")


def gradients(agent: Any) -> Figure:
    """The size of each layer's recent gradients, and of its steps beside its weights."""
    if not (count := float(agent.adam.count)):
        return Note([("There has been no update yet.", "dim")], title="gradients")
    mean, root = agent.adam.mean / (1 - 0.9**count), (agent.adam.square / (1 - 0.999**count)).sqrt()
    step = agent.recording.last_update().alpha * mean / (root + agent.settings.adam_epsilon)
    split = [agent.online.split(flat.cpu()) for flat in (mean, root, step, agent.online.weights)]
    rows: list[list[Phrase | int | float]] = []
    for name in split[0]:
        means, roots, steps, values = (each[name].numpy() for each in split)
        sizes = (compact(size, 6) for size in (_rms(roots), _rms(steps) / (_rms(values) or np.inf)))
        rows.append([(name, "cool"), *sizes, *_spread(means)])
    source = Note([("From Adam: rms over about 1,000 updates, the histogram over about 10.", "dim")])
    headers = ["layer", "rms", "step/weight", "least", "histogram", "most"]
    return Stack([Sheet(headers, rows), source], title="gradients")


def network_input(agent: Any) -> Figure:
    """What the network really sees."""
    seen = _present(agent)[0].numpy()
    if seen.ndim == 3:
        caption = f"{plural(len(seen), 'frame')} of {_shape(seen.shape[1:])}, newest first"
        grey = np.nan_to_num(
            np.abs(_tiled(seen, min(len(seen), 4))) * (255 / (np.abs(seen).max() or 1)), nan=60
        ).astype(np.uint8)
        return Picture(np.repeat(grey[..., None], 3, axis=2), caption, title="input")
    return _by_input(agent, seen, "input")


def saliency(agent: Any) -> Figure:
    """Which parts of the input most favour the chosen action over the others."""
    import torch

    from rlterm.agents.deep.network import computing

    with computing(), torch.enable_grad():
        seen = _present(agent).requires_grad_()
        q = agent.online(seen)[0]
        (slope,) = torch.autograd.grad(q.max() - q.mean(), seen)
    if not agent.task.gives_pixels:
        return _by_input(agent, slope[0].numpy(), "saliency: ∂(max Q − mean Q)/∂input")
    heat = np.nan_to_num((slope * seen).detach().abs().sum(dim=(0, 1)).numpy())  # what moves, times how much it matters
    screen, lens = agent.senses.rgb(agent.copies.observations()[0]), agent.senses.lens
    rows, columns = (np.arange(length) * lens.size // length for length in (lens.bottom - lens.top, lens.width))
    glow = np.zeros((*screen.shape[:2], 1))
    glow[lens.top : lens.bottom, :, 0] = np.round(4 * np.sqrt(heat / (heat.max() or 1)))[rows][:, columns] / 4
    dimmed = screen.mean(axis=2, keepdims=True) / 2
    pixels = np.where(glow > 0.25, np.concatenate([0 * glow + 255, 510 * glow - 255, 0 * glow], axis=2), dimmed)
    return Picture(pixels.astype(np.uint8), "yellow matters most, then red", 1.0, title="saliency")


def replay(agent: Any) -> Figure:
    """What replay holds, and which samples it draws most."""
    buffer, task = agent.replay, agent.task
    priorities, megabytes = buffer.priorities(), sum(array.nbytes for array in buffer.state().values()) / 1e6
    slots = np.flatnonzero(priorities)
    lines: list[Phrase | list[Phrase]] = [
        [(f"{len(slots):,}", "strong"), f" samples in {len(priorities):,} slots, {number(megabytes)} MB"]
    ]
    if not len(slots):
        return Note(lines, title="replay")
    chances, rewards = priorities[slots] / priorities.sum(), buffer.rewards[slots]
    kinds = {"reward > 0": rewards > 0, "reward < 0": rewards < 0, "episode's last": buffer.endings[slots] > 0}
    kinds |= {f"action {task.actions[a]}": buffer.actions[slots] == i for i, a in enumerate(agent.player.actions)}
    rows: list[list[Phrase | int | float]] = [
        [(name, "cool"), int(chosen.sum()), f"{chosen.mean():6.1%}", f"{chances[chosen].sum():6.1%}"]
        for name, chosen in kinds.items()
    ]
    lines.append(f"{brief(agent.facts.updates)} updates of {agent.settings.batch} samples so far")
    if agent.settings.priority:
        lines.append(["priorities ", " ".join(map(str, _spread(priorities[slots])))])
    return Stack([Note(lines), Sheet(["", "samples", "  held", " drawn"], rows)], title="replay")


def variable_map(agent: Any, x: object = None, y: object = None) -> Figure:
    """Value and policy over two variables: `show map angle spin`."""
    return value_map(agent.task, partial(_values_of, agent), agent.recent.stacks[0, 0], x, y)


def state_map(agent: Any) -> Figure:
    """The network's values on the map."""
    here = int(agent.recent.stacks[0, 0, 0])
    grid, q = agent.task.grid(here), _values_of(agent, np.arange(agent.task.states)[:, None])
    assert grid
    return Field(grid.of(q), agent.task.actions.glyphs, grid.blocked, None, grid.place(here), title="Q(s,a)")


def _values_of(agent: Any, observations: Array) -> Array:
    """As if each observation had lasted. An action that the network lacks gets less than any other."""
    rows = np.repeat(np.arange(len(observations))[:, None], agent.settings.frames, axis=1)
    from rlterm.agents.deep.network import computing

    with computing():
        values = agent.online(agent.senses.inputs(agent.senses.frames(observations), rows)).cpu().numpy()
    return np.asarray(np.nan_to_num(agent.player.by_task_action(values), nan=values.min() - 1e-3))


def _present(agent: Any) -> Any:
    return agent.senses.inputs(agent.recent.frames, agent.recent.rows[:1])


def _by_input(agent: Any, values: Array, title: str) -> Figure:
    """A number for each entry of a flat input. Of many, those of the states present, or else the largest."""
    task, ages = agent.task, [f" −{k}" if k else "" for k in range(agent.settings.frames)]
    if task.states:
        places = np.flatnonzero(_present(agent)[0].numpy()).tolist()
        labels = [f"state {task.describe(i % task.states)}{ages[i // task.states]}" for i in places]
    else:
        places = np.sort(np.argsort(-np.abs(values))[:_MOST_BARS]).tolist()
        labels = [f"{task.variables[i // len(ages)]}{ages[i % len(ages)]}" for i in places]
    return Bars(labels, values[places], title=title)


def _owners(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name.partition(".")[0] for name in names))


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
    rows: list[list[Phrase | int | float]] = [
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
