"""Kernels on implicit graphs, against eager PyTorch on the same edges as a list."""

import pytest
import torch
import torch.nn.functional as F

import implicit_graphs as implicit
import tiga as tg
from kernels import assert_same_to_second_order, kernel_of, randn
from tiga._host import devices

OFFSETS = [(0, 1), (-1, 0), (0, 0), (1, -2), (0, 1), (-4, 3)]


def blocks():
    """One program serves them all. The first ones go by bands, the rest by lists."""
    sequences = implicit.packed([70, 0, 3, 29], causal=True)
    return [
        sequences,
        implicit.transposed(sequences),
        implicit.dense(53, 35),
        implicit.packed([20, 31], causal=False),
        implicit.tuned(implicit.transposed(implicit.triangular(9)), window=16),
        implicit.dense(0, 2),
        implicit.dense(2, 0),
    ]


def stencils():
    mixed = implicit.stencil((3, 37), OFFSETS, (True, False))
    return [
        mixed,
        implicit.transposed(mixed),
        implicit.transposed(implicit.stencil((4, 21), OFFSETS, (False, True))),
        implicit.stencil((2, 2), OFFSETS, (True, True)),
        implicit.tuned(
            implicit.transposed(implicit.stencil((3, 9), OFFSETS, (True, True))), window=50
        ),
        implicit.stencil((1, 3), [(1, 0)], (False, False)),
    ]


KINDS = pytest.mark.parametrize("kind", [blocks, stencils])


def compare(kernel, pairs, *, order=1, dtype=torch.float64, params=None, **shapes):
    """`shapes` gives each role's fields, by name."""
    params = params or {}
    for graph, coo in pairs:
        rows = {"src": graph.num_src, "dst": graph.num_dst, "edge": graph.num_edges}
        seeds = iter(range(100))
        fields = {
            role: {k: randn(rows[role], *v, seed=next(seeds)) for k, v in named.items()}
            for role, named in shapes.items()
        }
        leaves = [x for named in [*fields.values(), params] for x in named.values()]
        given = {role: {k: x.to(dtype) for k, x in named.items()} for role, named in fields.items()}
        actual = kernel(graph=graph, **given, **params)
        fields["edge"] = fields.get("edge", {}) | coo.edata
        expected = kernel.reference(graph=coo, **fields, **params)
        if order == 2:
            assert_same_to_second_order(actual, expected, leaves)
            continue
        tolerance = {torch.float64: 1e-9, torch.float32: 2e-4, torch.bfloat16: 0.1}[dtype]
        found = [[x] if isinstance(x, torch.Tensor) else list(x) for x in (actual, expected)]
        for results in found if order == 1 else ():
            floats = [x for x in results if x.is_floating_point()]
            total = sum((x * randn(*x.shape).detach()).nan_to_num(0, 0, 0).sum() for x in floats)
            results.extend(torch.autograd.grad(total, leaves, materialize_grads=True))
        torch.testing.assert_close(*found, rtol=tolerance, atol=tolerance, check_dtype=False)


class Attention(tg.MessagePassing):
    reducer = tg.online_softmax()

    def edge(self, src, dst, edge):
        return (dst.q * src.k).sum(-1) * 0.3, src.v


HEADS = {"src": {"k": (2, 7), "v": (2, 9)}, "dst": {"q": (2, 7)}}


def test_attention():
    compare(Attention(), blocks(), dtype=torch.float32, **HEADS)


@pytest.mark.once
@pytest.mark.parametrize("vector_bytes", [16, 32])
def test_bands_of_other_processors(vector_bytes, monkeypatch):
    monkeypatch.setattr(devices.overrides, "vector_bytes", vector_bytes)
    compare(Attention(), blocks()[:2], order=0, **HEADS)
    flux = kernel_of(lambda src, dst, edge: src.x - dst.x)
    compare(flux, stencils()[:1], order=0, src={"x": (3,)}, dst={"x": (3,)})


@pytest.mark.once
@KINDS
def test_second_derivatives_with_a_parameter(kind):
    kernel = kernel_of(lambda src, dst, edge, a: a * src.x * src.x * dst.y)
    params = {"a": randn()}
    compare(kernel, kind()[:2], order=2, params=params, src={"x": ()}, dst={"y": ()})


@KINDS
def test_extremes_ids_and_edge_fields(kind):
    def edge(src, dst, edge):
        message = src.x * edge.w
        return message, message.round(), message, message[:, 0] + 1

    kernel = kernel_of(edge, reducer=(tg.max(), tg.argmin(), tg.mean(), tg.per_edge()))
    compare(kernel, kind(), src={"x": (2,)}, edge={"w": (1,)})


@pytest.mark.once
@KINDS
def test_reducers_of_several_sweeps(kind):
    reducers = (tg.logsumexp(), tg.var(), tg.edge_softmax())
    kernel = kernel_of(lambda src, dst, edge: (src.x,) * 3, reducer=reducers)
    compare(kernel, kind()[:2], order=0, src={"x": ()})


class Decay(tg.Reducer):
    """It depends on the order of a row's edges."""

    def identity(self):
        return 0.0

    def combine(self, left, right):
        return 0.5 * left.tanh() + right


def test_a_fold_goes_in_edge_order_and_scatters_its_gradient():
    kernel = kernel_of(lambda src, dst, edge: src.x, reducer=Decay())
    compare(kernel, [*blocks()[4:], *stencils()[2:5]], src={"x": ()})


@pytest.mark.once
def test_a_network_on_the_edges_and_a_product():
    def edge(src, dst, edge, w):
        hidden = (src.x * dst.x).tanh() @ w
        return hidden.sin(), 1 + hidden[:, 0] / 9

    kernel = kernel_of(edge, reducer=(tg.sum(), tg.prod()))
    pairs = [blocks()[4], stencils()[4]]
    compare(kernel, pairs, params={"w": randn(6, 5)}, src={"x": (6,)}, dst={"x": (6,)})


def test_edge_offset_picks_weights():
    def edge(src, dst, edge, table):
        return table[edge.offset[:, 1] + 3] * (src.x - dst.x) * edge.offset

    kernel = kernel_of(edge, lambda dst, total: total + dst.x)
    shapes = {"src": {"x": (2,)}, "dst": {"x": (2,)}}
    compare(kernel, stencils(), order=0, params={"table": randn(7, 1)}, **shapes)
    wide = implicit.tuned(stencils()[1], wide=True)
    compare(kernel, [wide], params={"table": randn(7, 1)}, **shapes)


@pytest.mark.once
def test_edge_offset_is_a_field_like_any_other():
    graph, coo = implicit.stencil((3, 20), OFFSETS, (True, False))
    kernel = kernel_of(lambda src, dst, edge: edge.offset, reducer=tg.per_edge())
    for _ in range(3):  # traced, by a shortcut, and repeated
        assert torch.equal(kernel(graph=graph), coo.edata["offset"])
    assert torch.equal(kernel.reference(graph=graph), coo.edata["offset"])
    assert kernel(graph=tg.Graph.stencil(2)).tolist() == [[0], [1], [-1], [0]]
    own = torch.rand(graph.num_edges)
    assert torch.equal(kernel(graph=graph, edge={"offset": own}), own)
    with pytest.raises(ValueError, match=r"holds it as graph\.edata\['offset'\]"):
        kernel(graph=graph.add_self_loops())
    for other in (coo, tg.Graph.dense(2)):
        with pytest.raises(ValueError, match=r"edge\.offset is not bound"):
            kernel(graph=other)


@pytest.mark.once
def test_a_bad_index_is_reported_only_where_there_is_an_edge():
    kernel = kernel_of(lambda src, dst, edge, table: table[dst.i - src.i])
    fields, table = {"i": torch.arange(40)}, torch.arange(40.0)
    result = kernel(graph=tg.Graph.triangular(40), ndata=fields, table=table)
    assert torch.equal(result, table.cumsum(0))
    with pytest.raises(IndexError, match="39"):
        kernel(graph=tg.Graph.triangular(40), ndata=fields, table=table[:39].clone())


@pytest.mark.once
def test_a_later_token_cannot_spoil_an_earlier_one():
    q, k, v = (randn(40, 2, n, seed=i).detach().float() for i, n in enumerate((7, 7, 9)))
    by_head = (x.transpose(0, 1) for x in (q, k, v))
    expected = F.scaled_dot_product_attention(*by_head, is_causal=True, scale=0.3).transpose(0, 1)
    k[30], v[31] = torch.nan, torch.inf
    result = Attention()(graph=tg.Graph.triangular(40), src={"k": k, "v": v}, dst={"q": q})
    torch.testing.assert_close(result[:30], expected[:30])
    assert result[30:].isnan().all()


@pytest.mark.once
def test_dropout_has_the_mask_of_the_same_edges_in_a_list():
    kernel = kernel_of(lambda src, dst, edge: F.dropout(src.x * dst.x, 0.4))
    for pair in [*blocks()[:2], *stencils()[:2]]:
        x, found = randn(pair[0].num_dst, 2), []
        for graph in pair:
            torch.manual_seed(0)
            result = kernel(graph=graph, ndata={"x": x})
            found.append([result, *torch.autograd.grad(result.square().sum(), x)])
        torch.testing.assert_close(*found)


@pytest.mark.once
def test_half_floats():
    kernel = kernel_of(lambda src, dst, edge: src.x * dst.x, reducer=tg.mean())
    pairs = [blocks()[0], stencils()[0]]
    compare(kernel, pairs, order=0, dtype=torch.bfloat16, src={"x": (3,)}, dst={"x": (3,)})


@pytest.mark.once
def test_scores_are_recomputed_rather_than_stored():
    kernel = Attention()
    q = torch.ones(3, 1, 64)
    for graph, stores in zip(implicit.triangular(3), (False, True), strict=True):
        kernel(graph=graph, src={"k": q, "v": q}, dst={"q": q})
        lines = kernel.ir("plan").splitlines()
        on_edges = {line.split(":")[0].strip() for line in lines if ": edge " in line}
        written = {x.strip(",") for line in lines if "write" in line for x in line.split()}
        assert bool(on_edges & written) == stores


@pytest.mark.once
def test_threads_change_no_bit():
    kernel = kernel_of(lambda src, dst, edge, a: a * src.x * src.x * dst.y)
    before, found = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        found.append([])
        for graph in (tg.Graph.triangular(700), tg.Graph.stencil((200, 150))):
            x, y, a = randn(graph.num_src), randn(graph.num_dst, seed=1), randn()
            result = kernel(graph=graph, src={"x": x}, dst={"y": y}, a=a)
            found[-1] += [result, *torch.autograd.grad(result, (x, y, a), y)]
    torch.set_num_threads(before)
    torch.testing.assert_close(*found, rtol=0, atol=0)


@pytest.mark.once
def test_wide_stencils_list_a_chunk_at_a_time():
    def edge(src, dst, edge, a):
        message = a * src.x * edge.w + dst.x * edge.offset[:, 1:]
        return message, message

    kernel = kernel_of(edge, reducer=(tg.sum(), tg.argmax()))
    several = implicit.stencil((9, 90), OFFSETS, (False, True))
    pairs = [
        several,
        implicit.transposed(several),
        *stencils()[3:],
        implicit.stencil((0, 2), [], (0, 0)),
    ]
    shapes = {"src": {"x": (5,)}, "dst": {"x": (5,)}, "edge": {"w": (1,)}}
    compare(kernel, pairs, params={"a": randn()}, **shapes)


def test_a_flux_whose_gradient_counts_degrees():
    kernel = kernel_of(lambda src, dst, edge: src.u - dst.u, lambda dst, flow: dst.u + 0.2 * flow)
    lonely = implicit.stencil((2, 200), [(1, 1), (1, 0)], (False, False))
    for graph, coo in (lonely, implicit.packed([5, 3], causal=True)):
        u = randn(graph.num_dst)
        expected = kernel.reference(graph=coo, ndata={"u": u})
        assert_same_to_second_order(kernel(graph=graph, ndata={"u": u}), expected, [u])


@pytest.mark.once
def test_a_row_with_no_edges_sums_nothing_of_its_own_infinity():
    kernel = kernel_of(lambda src, dst, edge: -dst.x)
    x = torch.tensor([1, 2, torch.inf])
    assert kernel(graph=tg.Graph.stencil(3, [1, 2]), dst={"x": x}).tolist() == [-2, -2, 0]


@pytest.mark.once
def test_every_thread_flushes_denormals_if_the_caller_does():
    kernel = kernel_of(lambda src, dst, edge: (src.x + dst.x).exp())
    graph, fields = tg.Graph.dense(2000), {"x": torch.full((2000,), -48.0)}
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert kernel(graph=graph, ndata=fields).all()
        if not torch.set_flush_denormal(True):
            pytest.skip("this processor has no such mode")
        assert not kernel(graph=graph, ndata=fields).any()
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


@pytest.mark.once
def test_light_kernels_on_lines_of_several_whole_tiles():
    pair = implicit.stencil((3, 211), OFFSETS[:4], (True, False))
    pairs = [pair, implicit.transposed(pair)]
    weighted = kernel_of(lambda src, dst, edge, a: a * src.x * edge.w)
    compare(weighted, pairs, params={"a": randn()}, src={"x": ()}, edge={"w": ()})
    largest = kernel_of(lambda src, dst, edge: src.x, reducer=tg.max())
    compare(largest, pairs, dtype=torch.float32, src={"x": ()})


@pytest.mark.once
def test_a_geometry_leaves_a_stencil_implicit():
    graph, coo = implicit.stencil((3, 20), OFFSETS, (True, False))
    kernel = kernel_of(lambda src, dst, edge: edge.distance * edge.offset[:, 1])
    points = randn(60, 2)
    bent = graph.with_geometry(points)
    assert "no stored edges" in bent.explain()
    expected = kernel.reference(graph=coo.with_geometry(points), edge=coo.edata)
    assert_same_to_second_order(kernel(graph=bent), expected, [points])
