"""Which way implicit graphs go on a GPU, and the values at sizes that fill several tiles."""

import re

import pytest
import torch

import gpus
import implicit_graphs as implicit
import tiga as tg
from kernels import kernel_of, randn
from test_cuda_driver import switched
from test_implicit_kernels import Attention, compare

pytestmark = pytest.mark.once


@pytest.fixture
def gpu():
    return gpus.emulated_gpu()


def launches_of(kernel, graph):
    """Of a warm call, which must not wait."""
    x = {"x": torch.ones(graph.num_src)}
    assert torch.equal(kernel(graph, src=x), graph.in_degree().float())
    with switched("capturing", 1), switched("launches", 0) as launches:
        kernel(graph, src=x)
        return launches.value


def test_only_graphs_that_do_not_suit_bands_are_listed(device):
    """Listing takes a launch for each window, and at least one more to run it."""
    kernel = kernel_of(lambda src, dst, edge: src.x)
    for graph in (tg.Graph.stencil(300), tg.Graph.stencil((3, 4, 5), periodic=True)):
        assert launches_of(kernel, graph) == 1
    assert launches_of(kernel, tg.Graph.stencil((2, 3, 2, 3))) == 2
    # Windows of rows this long would wait for the device.
    long = tg.Graph.dense(9000, 2)
    assert launches_of(kernel, long) == 2
    with pytest.raises(tg.UnsupportedError, match="cannot be captured"):
        launches_of(kernel, tg.Graph.cat([tg.Graph.dense(9000, 1)] * 20))


def test_attention_whose_heads_are_shared_among_lanes(device):
    kernel, pair = Attention(), implicit.packed([75, 0, 6], causal=True)
    heads = {"src": {"k": (2, 64), "v": (2, 64)}, "dst": {"q": (2, 64)}}
    compare(kernel, [pair], dtype=torch.float32, **heads)
    assert "all pairs by bands: heads 2, parts 4" in kernel.code()


def test_rows_of_several_pieces_and_segments(device):
    def edge(src, dst, edge, a):
        message = a * src.x * dst.x
        return message, message.round()

    kernel = kernel_of(edge, reducer=(tg.sum(), tg.argmax()))
    # The emulated card has room for eight pieces, and a segment has 512 turns.
    pairs = [implicit.dense(4500, 2), implicit.transposed(implicit.dense(2, 700))]
    a = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    compare(kernel, pairs, params={"a": a}, src={"x": ()}, dst={"x": ()})


def test_a_stencil_of_three_axes_and_wide_features(device):
    offsets = [(1, 0, -1), (0, 0, 0), (-1, 1, 0), (0, -1, 3)]
    pair = implicit.stencil((3, 6, 13), offsets, (False, True, False))
    kernel = kernel_of(
        lambda src, dst, edge: (src.x * dst.x).sum(-1, keepdim=True) * src.x * edge.w
    )
    compare(kernel, [pair], src={"x": (24,)}, dst={"x": (24,)}, edge={"w": (1,)})
    assert "a stencil by bands" in kernel.code()


@pytest.mark.parametrize("width", [24, 64, 80])
def test_a_score_has_the_same_bits_however_lanes_share_it(width, device):
    def score(src, dst, edge):
        return (dst.x * src.x).sum(-1)

    alone = kernel_of(score, reducer=tg.per_edge())
    crowded = kernel_of(
        lambda src, dst, edge: (score(src, dst, edge), src.x, src.x * src.x),
        reducer=(tg.per_edge(), tg.sum(), tg.sum()),
    )
    pair = implicit.triangular(20)
    fields = {"x": randn(20, width).detach().float()}
    scores = alone(graph=pair[0], ndata=fields)
    expected = alone.reference(graph=pair[1], ndata={"x": fields["x"].double()})
    torch.testing.assert_close(scores, expected.float())
    assert torch.equal(crowded(graph=pair[0], ndata=fields)[0], scores)
    assert len({re.search(r"parts \d+", k.code())[0] for k in (alone, crowded)}) == 2
    assert torch.equal(alone(graph=implicit.tuned(pair, window=64)[0], ndata=fields), scores)
