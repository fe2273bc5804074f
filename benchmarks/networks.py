"""The compiled networks beside torch: a forward pass, a backward pass and a step of Adam, on one core."""

import numpy as np
import torch

from benchmarks._timing import timed
from rlterm import Session
from rlterm.networks.adam import adam
from rlterm.networks.layers import plan
from rlterm.networks.native import NativeNetwork


def compare(name, network, inputs, repeats=100):
    module, tensor = network.new_module(), torch.tensor(inputs)
    ours, theirs = adam(network.weights, network.gradient), torch.optim.AdamW(module.parameters(), 0, fused=True)
    network.write(inputs)

    def compiled():
        network.passes.forward(len(inputs), True)
        network.passes.slopes[:, : network.outputs] = 1
        network.passes.backward(len(inputs))
        ours.descend(0.0, 1e-8, 0.0, 1.0)

    def by_torch():
        theirs.zero_grad()
        module(tensor).sum().backward()
        theirs.step()

    fast, slow = (
        timed(lambda step=step: [step() for _ in range(repeats)])[0] / repeats for step in (compiled, by_torch)
    )
    print(f"{name}, batch {len(inputs)}: {fast * 1e6:,.0f} µs; torch {slow * 1e6:,.0f} µs, {slow / fast:.1f}x")


def main():
    torch.set_num_threads(1)
    dense = NativeNetwork((3,), plan((3,), 1, "64,64", activation="tanh"), 256).initialise(0)
    compare("3-64-64-1 with tanh", dense, np.random.default_rng(0).normal(size=(256, 3)).astype(np.float32))
    for game in "pong", "ms-pacman":
        session = Session(game, "dqn")
        session.train(10_000)
        compare(game, session.agent.network.twin(64), session.agent.parts().network.inputs(64))


if __name__ == "__main__":
    main()
