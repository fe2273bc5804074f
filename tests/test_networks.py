"""Both back ends against plain torch."""

import numpy as np
import pytest
import torch
from torch import nn

from rlterm import Error
from rlterm.core.compiled import kernel
from rlterm.networks.adam import adam, blend, clipping
from rlterm.networks.layers import Layer, plan
from rlterm.networks.native import NativeNetwork
from rlterm.networks.torch_backend import TorchNetwork

MIXED = Layer("head", "fixed", (2,), matrix=np.arange(6.0).reshape(3, 2) - 2)
NETWORKS = {
    "linear": ((5,), False, plan((5,), 3, "none")),
    "tanh": ((3,), False, plan((3,), 1, "64,64", activation="tanh")),
    "two outputs": ((5,), False, plan((5,), 2, "100")),
    "odd widths": ((21,), False, [*plan((21,), 3, "150,7,56", layer_norm=True), MIXED]),
    "one-hot": ((40,), True, plan((40,), 4, "64")),
    "screen": ((4, 24, 24), True, plan((4, 24, 24), 4, "256", "32x4/4,64x4/2", layer_norm=True)),
    "overlaps": ((3, 23, 19), True, plan((3, 23, 19), 5, "20", "9x5/2,40x3/2,16x2/1", conv_bias=True)),
    "gaps": ((2, 11, 9), True, plan((2, 11, 9), 2, "none", "16x2/3")),
}


def network(name, batch=13):
    shape, sparse, layers = NETWORKS[name]
    made = NativeNetwork(shape, layers, batch, sparse).initialise(0)
    for array in made.split(made.weights).values():
        array += np.random.default_rng(1).normal(0, 0.1, array.shape)
    return made


def examples(made, count, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(0, 3, (count, *made.shape)).astype(np.float32)
    if made.sparse:  # from blank to full
        inputs *= (np.linspace(0, 1, count) ** 4 > rng.random(inputs.shape).T).T
    return inputs, rng.normal(size=(count, made.outputs)).astype(np.float32)


@kernel
def both_ways(passes, count, slopes):
    passes.forward(count, True)
    for i in range(count):
        for j in range(slopes.shape[1]):
            passes.slopes[i, j] = slopes[i, j]
    passes.backward(count)


def accumulate(made, inputs, slopes):
    made.write(inputs)
    both_ways(made.passes, len(inputs), slopes)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("back_end", ["native", "torch"])
def test_outputs_and_gradients_are_torchs(name, back_end):
    made = network(name)
    reference = made.new_module().double()
    if back_end == "torch":
        made = TorchNetwork(made.shape, made.new_module(), made.batch, made.sparse)
    for count in 13, 5:  # a smaller batch must not see what the larger left behind
        inputs, slopes = examples(made, count, count)
        expected = reference(torch.from_numpy(inputs).double())
        expected.backward(torch.from_numpy(slopes).double())
        np.testing.assert_allclose(made(inputs), expected.detach(), rtol=1e-4, atol=1e-4)
        accumulate(made, inputs, slopes)
    gradients = made.split(made.gradient)
    for key, parameter in reference.named_parameters():
        if parameter.requires_grad:
            np.testing.assert_allclose(gradients[key], parameter.grad, atol=1e-4 * parameter.grad.abs().max())
        else:
            assert not np.any(gradients.get(key))
    assert np.count_nonzero(made.gradient) == sum(map(np.count_nonzero, gradients.values())), "padding must stay 0"


@pytest.mark.parametrize("name", NETWORKS)
def test_an_output_does_not_depend_on_the_rest_of_its_batch(name):
    made = network(name)
    inputs, _ = examples(made, 30)
    assert np.array_equal(made(inputs), made.twin(1)(inputs))


def test_active_units_are_the_inputs_of_sparse_layers_that_are_not_zero():
    made = network("screen")
    inputs, _ = examples(made, 7)
    made(inputs)
    module, tensor = made.new_module(), torch.from_numpy(inputs)
    assert made.passes.active_units(7) == sum(int(module[:depth](tensor).count_nonzero()) for depth in (0, 2, 4))


@pytest.mark.parametrize("name", ["tanh", "screen"])
def test_a_weight_that_is_not_a_number_reaches_the_outputs(name):
    made = network(name)
    next(iter(made.split(made.weights).values()))[0] = np.nan
    assert np.isnan(made(np.ones((1, *made.shape)))).all()


def test_adam_with_clipping_is_torchs():
    made = network("odd widths")
    reference, ours = made.new_module(), adam(made.weights, made.gradient)
    theirs = torch.optim.AdamW(reference.parameters(), 0.01, eps=1e-3, weight_decay=0.2)
    for seed in range(5):
        inputs, slopes = examples(made, 13, seed)
        accumulate(made, inputs, slopes)
        ours.descend(0.01, 1e-3, 0.2, clipping(ours.squared_norm(), 0.5))
        theirs.zero_grad()
        reference(torch.from_numpy(inputs)).backward(torch.from_numpy(slopes))
        assert nn.utils.clip_grad_norm_(reference.parameters(), 0.5) > 0.5
        theirs.step()
    for key, array in made.split(made.weights).items():
        np.testing.assert_allclose(array, reference.state_dict()[key], atol=1e-5)


def test_blending_moves_part_of_the_way_or_copies():
    average, weights = np.full(16, 2, np.float32), np.full(16, 6, np.float32)
    blend(average, weights, 0.25)
    assert (average == 3).all()
    average[0] = np.nan
    blend(average, weights, 1.0)
    assert (average == 6).all()


def test_edits_to_the_modules_weights_take_effect():
    made = network("screen")
    inputs, _ = examples(made, 4)
    made.module.conv2.weight.data[3] *= -1
    made.module.out.bias = nn.Parameter(torch.arange(4.0))
    made.module.fc1 = nn.Linear(256, 256)
    expected = made.module(torch.from_numpy(inputs)).detach()
    made.adopt_edits()
    np.testing.assert_allclose(made(inputs), expected, atol=1e-4)
    made.weights[:] = 0
    assert not any(parameter.any() for parameter in made.module.parameters())


@pytest.mark.parametrize(
    "edit",
    [
        "net.fc1_relu = nn.Tanh()",
        "net.append(nn.Tanh())",
        "net.fc1.requires_grad_(False)",
        "net.double()",
        "net.head.matrix *= 2",
        "net.norm.eps = 1",
    ],
)
def test_other_edits_are_undone_and_refused(edit):
    made = network("odd widths")
    net, before = made.module, repr(made.module)
    exec(edit, {"net": net, "nn": nn})
    with pytest.raises(Error, match="not its layers"):
        made.adopt_edits()
    made.adopt_edits()
    inputs, _ = examples(made, 4)
    assert repr(net) == before
    np.testing.assert_allclose(made(inputs), net(torch.from_numpy(inputs)).detach(), atol=1e-4)


def test_a_module_with_dropout_and_batch_norm_repeats_exactly_and_leaves_the_users_generator():
    module = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
    first, second = (TorchNetwork((3,), module, 8) for _ in range(2))
    for made in first, second:
        generator = torch.manual_seed(id(made)).get_state()
        accumulate(made, *examples(made, 8))
        adam(made.weights, made.gradient).descend(0.1, 1e-8, 0.0, 1.0)
        assert torch.equal(generator, torch.get_rng_state())
    assert np.array_equal(first.weights, second.weights)
    assert first.split(first.weights)["1.running_mean"].any() and not module[1].running_mean.any()
