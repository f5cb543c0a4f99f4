"""The built-in reducers, compiled and in `reference`, against known answers and a plain loop."""

import math
from math import inf, nan

import pytest
import torch

import tiga as tg
from kernels import kernel_of


@pytest.fixture(params=["__call__", "reference"])
def reduce(request):
    def run(reducer, messages, dst, size):
        graph = tg.Graph.from_coo([0] * len(dst), dst, num_src=1, num_dst=size)
        kernel = kernel_of(lambda src, dst, edge: edge.m, reducer=reducer)
        return getattr(kernel, request.param)(graph=graph, edge={"m": torch.as_tensor(messages)})

    return run


def assert_same(actual, expected, dtype=None):
    expected = torch.tensor(expected, dtype=dtype)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("reducer", "messages", "dst", "expected"),
    [
        (tg.max(), [-3.0, -1.0, -2.0], [0, 2, 0], [-2.0, 0.0, -1.0, 0.0]),
        (tg.argmax(), [-3.0, -1.0, -2.0], [0, 2, 0], [2, -1, 1, -1]),
        (tg.min(), [inf, inf, 2.0], [0, 0, 1], [inf, 2.0, 0.0]),
        (tg.min(empty=inf), [4.0, 3.0], [1, 1], [inf, 3.0]),
        (tg.max(), [1.0, nan, 2.0, -inf], [0, 0, 0, 1], [nan, -inf]),
        (tg.argmin(), [1.0, nan, nan, inf, inf], [0, 0, 0, 1, 1], [1, 3]),
        (tg.argmax(), [5, 7, 7], [0, 0, 0], [1, -1]),
        (tg.sum(identity=10), [1.0, 2.0], [0, 0], [13.0, 10.0]),
        (tg.sum(deterministic=False), [True, True, False], [0, 0, 1], [2, 0]),
        (tg.mean(empty=-1), [1, 2], [1, 1], [-1.0, 1.5]),
        (tg.prod(), [2, 3, 4], [0, 0, 0], [24, 1]),
        (tg.max(), [False, True, False], [0, 0, 1], [True, False, False]),
        (tg.per_edge(), [1.0, 2.0, 3.0], [2, 0, 1], [1.0, 2.0, 3.0]),
    ],
)
def test_known_answers(reduce, reducer, messages, dst, expected):
    assert_same(reduce(reducer, messages, dst, len(expected)), expected)


def test_integers_never_pass_through_floats(reduce):
    messages = torch.tensor([16777216, 16777217, -5], dtype=torch.int32)
    assert_same(reduce(tg.max(), messages, [0, 0, 2], 3), [16777217, 0, -5], torch.int32)
    assert_same(reduce(tg.sum(), [2**60, 1], [0, 0], 1), [2**60 + 1])


@pytest.mark.parametrize(
    ("reducer", "messages", "gradient"),
    [
        (tg.max(), [5.0, 5.0, 1.0], [1.0, 0.0, 0.0]),
        (tg.min(), [5.0, 1.0, 1.0], [0.0, 1.0, 0.0]),
        (tg.prod(), [0.0, 3.0, 4.0], [12.0, 0.0, 0.0]),
        (tg.prod(), [0.0, 0.0, 4.0], [0.0, 0.0, 0.0]),
    ],
)
def test_gradients_at_ties_and_zeros(reduce, reducer, messages, gradient):
    messages = torch.tensor(messages, requires_grad=True)
    reduce(reducer, messages, [0, 0, 0], 2).sum().backward()
    assert_same(messages.grad, gradient)


def test_second_derivatives(reduce):
    hessian = torch.autograd.functional.hessian
    squares = hessian(
        lambda m: reduce(tg.sum(), m, [0, 0, 1], 2).square().sum(), torch.tensor([1.0, 2.0, 4.0])
    )
    assert_same(squares, [[2.0, 2.0, 0.0], [2.0, 2.0, 0.0], [0.0, 0.0, 2.0]])
    product = hessian(lambda m: reduce(tg.prod(), m, [0, 0, 0], 1).sum(), torch.tensor([0.0, 0, 4]))
    assert_same(product, [[0.0, 4.0, 0.0], [4.0, 0.0, 0.0], [0.0, 0.0, 0.0]])


@pytest.mark.parametrize("size", [3, 0])
@pytest.mark.parametrize(
    ("reducer", "fill"), [(tg.sum(), 0.0), (tg.mean(), 0.0), (tg.max(), 0.0), (tg.prod(), 1.0)]
)
def test_no_edges(reduce, reducer, fill, size):
    messages = torch.empty(0, 2, requires_grad=True)
    result = reduce(reducer, messages, [], size)
    assert torch.equal(result, torch.full((size, 2), fill))
    result.sum().backward()
    assert messages.grad.shape == (0, 2)


@pytest.mark.parametrize(
    ("reducer", "row"),
    [
        (tg.sum(0.5), lambda values, ids: 0.5 + sum(values)),
        (tg.mean(7), lambda values, ids: sum(values) / len(values) if values else 7),
        (tg.prod(), lambda values, ids: math.prod(values)),
        (tg.max(-9), lambda values, ids: max(values, default=-9)),
        (tg.argmin(), lambda values, ids: ids[values.index(min(values))] if values else -1),
    ],
)
def test_random_rows_against_a_loop(reduce, reducer, row):
    generator = torch.Generator().manual_seed(0)
    dst = (torch.rand(120, generator=generator) ** 3 * 30).long().tolist()
    messages = torch.randint(1, 9, (120, 3), generator=generator).double() / 4
    rows = [[edge for edge, end in enumerate(dst) if end == node] for node in range(31)]
    expected = [[row(column[ids].tolist(), ids) for column in messages.T] for ids in rows]
    actual = reduce(reducer, messages, dst, 31)
    torch.testing.assert_close(actual, torch.tensor(expected, dtype=actual.dtype))


@pytest.mark.parametrize(
    ("reducer", "dtype", "message"),
    [
        (tg.min(empty=inf), torch.int64, "empty is inf, which torch.int64 messages cannot hold"),
        (tg.max(empty=-1), torch.uint8, "empty is -1, which torch.uint8"),
        (tg.max(empty=1e300), torch.float32, r"empty is 1e\+300, which torch.float32"),
        (tg.sum(identity=0.5), torch.int32, "identity is 0.5, which torch.int32"),
    ],
)
def test_a_setting_that_the_dtype_cannot_hold(reduce, reducer, dtype, message):
    with pytest.raises(ValueError, match=message):
        reduce(reducer, torch.ones(1, dtype=dtype), [0], 2)


def test_a_setting_that_is_no_number():
    with pytest.raises(TypeError, match="empty is 'inf'; pass a Python number"):
        tg.min(empty="inf")
