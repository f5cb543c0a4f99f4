"""Random functions have the same values, gradients and side effects with and without `tg.jit`."""

import pytest
import torch

import tiga as tg
from kernels import randn
from random_functions import Captured, Eager, graphs_for, random_function, tensors_for
from seed_range import seeds


def observed(function, seed, order):
    torch.manual_seed(seed)
    tensors = tensors_for(seed)
    latest = function(graphs_for(seed), *tensors)
    found = [*latest, tensors[2], torch.rand(())]
    leaves = [x for x in tensors if x.requires_grad]
    for _ in range(order):
        loss = sum((x.sin() * randn(*x.shape).detach()).sum() for x in [*latest, leaves[0]])
        latest = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        found += latest
    return found


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.once] * (n % 4 != 1)) for n in seeds(8)]
)
def test_a_captured_function_does_what_the_plain_one_does(seed):
    order = 2 if seed % 4 == 0 else 1
    expected = observed(random_function(seed, Eager), seed, order)
    actual = observed(tg.jit(random_function(seed, Captured)), seed, order)
    torch.testing.assert_close(actual, expected, rtol=1e-7, atol=1e-8)
