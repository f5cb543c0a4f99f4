"""Dropout and random values: their statistics, their seeds, and the mask in backward.

Every test is seeded, and allows five standard errors.
"""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import tiga as tg
from kernels import kernel_of, randn

NODES, EDGES, WIDTH = 50, 4000, 12
SRC, DST = torch.randint(NODES, (2, EDGES), generator=torch.Generator().manual_seed(0))
GRAPH = tg.Graph.from_coo(SRC, DST, num_src=NODES, num_dst=NODES)
ONES = torch.ones(NODES, WIDTH)


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def on_edges(function):
    kernel = kernel_of(lambda src, dst, edge: function(src.x), reducer=tg.per_edge())
    return lambda x=ONES: kernel(GRAPH, src={"x": x})


def assert_moments(x, mean, variance):
    x = x.double().flatten()
    for power, expected in ((x, mean), ((x - mean) ** 2, variance)):
        assert abs(power.mean() - expected) <= 5 * power.std() / math.sqrt(len(x)) + 1e-6


def assert_uncorrelated(a, b):
    pair = torch.stack([a.flatten(), b.flatten()])
    assert abs(torch.corrcoef(pair)[0, 1]) < 5 / math.sqrt(a.numel())


@pytest.mark.parametrize("p", [0.1, 0.5, 0.9])
def test_masks_are_independent_across_edges_features_uses_and_calls(p):
    run = on_edges(lambda x: torch.stack([F.dropout(x, p), nn.Dropout(p)(x)], 1))
    first, second = run(), run()
    assert_close(first.unique(), torch.tensor([0, 1 / (1 - p)]))
    assert_moments(first, 1, p / (1 - p))
    same_source = first[SRC.argsort()]
    assert_uncorrelated(same_source[1:], same_source[:-1])
    assert_uncorrelated(first[1:], first[:-1])
    assert_uncorrelated(first[..., 1:], first[..., :-1])
    assert_uncorrelated(first[:, 0], first[:, 1])
    assert_uncorrelated(first, second)


def test_torchs_seed_decides_every_call():
    kernel = kernel_of(lambda src, dst, edge: F.dropout(src.x))
    runs = []
    for _ in range(2):
        torch.manual_seed(7)
        runs.append(torch.stack([kernel(GRAPH, src={"x": ONES}) for _ in range(4)]))
    assert torch.equal(*runs)
    assert len(runs[0].unique(dim=0)) == 4
    assert kernel.cache_info["variants"] == 1


def test_a_draw_outside_the_program_is_repeated_on_every_call():
    kernel = kernel_of(lambda src, dst, edge: src.x * float(torch.rand(())))
    assert len({kernel(GRAPH, src={"x": ONES}).sum().item() for _ in range(4)}) == 4


def test_the_ends_of_the_range_and_evaluation():
    layer = nn.Dropout(1.0, inplace=True)
    run = on_edges(
        lambda x: torch.cat([F.dropout(x, 0.0), layer(x * 1), F.alpha_dropout(x, 1.0)], 1)
    )
    assert run()[:, ::WIDTH].unique(dim=0).tolist() == [[1, 0, 1]]
    layer.eval()
    state = torch.get_rng_state()
    assert run().unique().tolist() == [1]
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(ValueError, match=r"p is 1\.5; pass a probability"):
        on_edges(lambda x: F.dropout(x, 1.5))()


def test_backward_has_the_same_masks_to_second_order():
    x, w = randn(NODES, WIDTH), randn(WIDTH, WIDTH, seed=1)
    kernel = kernel_of(
        lambda src, dst, edge: F.dropout((src.x * dst.x) @ w, 0.3).sin(),
        lambda dst, total: F.dropout(total, 0.4),
    )

    def run(x, _):
        torch.manual_seed(3)
        return kernel(GRAPH, ndata={"x": x})

    assert 0.3 < (run(x, w) == 0).double().mean() < 0.5
    assert torch.autograd.gradcheck(run, (x, w), fast_mode=True)
    assert torch.autograd.gradgradcheck(run, (x, w), fast_mode=True)


def test_tracing_draws_nothing(lenient):
    def edge(src, dst, edge):
        message = F.dropout(src.x)
        return message - message.mean(0)

    kernel = kernel_of(edge, reducer=tg.per_edge())
    expected = F.dropout(ONES[SRC])
    expected -= expected.mean(0)
    torch.manual_seed(0)
    assert_close(kernel.reference(GRAPH, src={"x": ONES}), expected)
    torch.manual_seed(0)
    with pytest.warns(tg.FallbackWarning):
        assert_close(kernel(GRAPH, src={"x": ONES}), expected)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.AlphaDropout(0.3), (12,)),
        (nn.FeatureAlphaDropout(0.3), (3, 4)),
        (nn.Dropout1d(0.3), (12,)),
        (nn.Dropout1d(0.3), (3, 4)),
        (nn.Dropout2d(0.3), (2, 3, 2)),
        (nn.Dropout3d(0.3), (2, 3, 2)),
    ],
)
def test_other_kinds_have_torchs_values_and_masks(layer, shape):
    actual = on_edges(lambda x: layer(x.view(-1, *shape)))().flatten(1)
    expected = layer(ONES[SRC].view(-1, *shape)).flatten(1)
    assert_close(actual.unique(), expected.unique())
    assert_moments(actual[:, 0] == actual.min(), 0.3, 0.21)
    assert torch.equal(*((x == x[:, :1]).all(0) for x in (actual, expected)))


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (torch.rand_like, 0.5, 1 / 12),
        (lambda x: torch.rand(x.size(0), 3), 0.5, 1 / 12),
        (lambda x: torch.randn_like(x, dtype=torch.float64), 0, 1),
        (lambda x: torch.randn(x.shape) ** 2, 1, 2),
        (lambda x: torch.bernoulli(x / 4), 0.25, 0.1875),
        (lambda x: x.clone().bernoulli_(), 0.5, 0.25),
        (lambda x: torch.empty_like(x).uniform_(-1, 5), 2, 3),
        (lambda x: torch.empty_like(x).normal_(3, 2), 3, 4),
        (lambda x: torch.randint_like(x, 4), 1.5, 1.25),
        (lambda x: torch.randint_like(x, -3, high=2, dtype=torch.int32), -1, 2),
    ],
)
def test_random_values(draw, mean, variance):
    values = on_edges(draw)()
    assert values.dtype is draw(ONES).dtype
    assert_moments(values, mean, variance)
    assert_uncorrelated(values[1:], values[:-1])


@pytest.mark.once
@pytest.mark.parametrize(("dtype", "high"), [(torch.bfloat16, 512), (torch.int8, 1000)])
def test_integers_that_the_dtype_cannot_hold_are_not_compiled(dtype, high):
    kernel = kernel_of(lambda src, dst, edge: torch.randint_like(src.x, high, dtype=dtype))
    with pytest.raises(tg.UnsupportedError, match=f"every integer from 0 to {high - 1}"):
        kernel(graph=tg.Graph.from_coo([0], [0]), src={"x": torch.ones(1)})
