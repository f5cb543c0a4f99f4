"""Random functions have the same values, gradients and side effects with and without `tg.jit`."""

import pytest
import torch

import tiga as tg
from kernels import randn
from random_functions import Captured, Eager, graphs_for, random_function, tensors_for
from seed_range import seeds

TOLERANCE = {"rtol": 1e-7, "atol": 1e-8}
# With the first a jump turns on rounding, and the second is chaotic.
UNSTABLE_SEEDS = (1798789974, 1798790228)


def observed(function, seed, scale=1.0):
    order = 2 if seed % 4 == 0 else 1
    torch.manual_seed(seed)
    tensors = [(x.detach() * scale).requires_grad_(x.requires_grad) for x in tensors_for(seed)]
    latest = function(graphs_for(seed), *tensors)
    found = [*latest, tensors[2], torch.rand(())]
    leaves = [x for x in tensors if x.requires_grad]
    for _ in range(order):
        loss = sum((x.sin() * randn(*x.shape).detach()).sum() for x in [*latest, leaves[0]])
        latest = torch.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        found += latest
    return found


def is_stable(seed):
    """Whether the plain function agrees with itself when its inputs move by a rounding error."""
    step = torch.finfo(torch.float64).eps
    plain = random_function(seed, Eager)
    expected = observed(plain, seed)
    return all(
        torch.allclose(moved, still, equal_nan=True, **TOLERANCE)
        for steps in (-2, -1, 1, 2)
        for moved, still in zip(observed(plain, seed, 1 + steps * step), expected, strict=True)
    )


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.once] * (n % 4 != 1)) for n in seeds(8)]
)
def test_a_captured_function_does_what_the_plain_one_does(seed):
    expected = observed(random_function(seed, Eager), seed)
    actual = observed(tg.jit(random_function(seed, Captured)), seed)
    try:
        torch.testing.assert_close(actual, expected, **TOLERANCE)
    except AssertionError:
        if is_stable(seed):
            raise
        pytest.skip("rounding alone changes the plain function's results")


@pytest.mark.once
def test_only_unstable_functions_are_passed_over():
    assert [seed for seed in (*range(8), *UNSTABLE_SEEDS) if is_stable(seed)] == [*range(8)]
