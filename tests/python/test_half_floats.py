"""float16 and bfloat16 are stored as such and computed in float32. Autocast works as in torch."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import test_operations
import tiga as tg
from kernels import DST, GRAPH, SRC, kernel_of, randn, summed


@pytest.fixture(params=[torch.float16, torch.bfloat16], ids=str)
def dtype(request):
    return request.param


@pytest.fixture
def product_error(request):
    """Products with half weights run on a GPU's tensor cores, whose factors have 11 bits."""
    return 2e-5 if request.config.getoption("device") == "cpu" else 2**-10


def assert_rounded_once(actual, exact, dtype, error=2e-5):
    """Within half a unit in the last place, and what float32 loses."""
    assert actual.dtype is dtype
    slack = error * float(exact.detach().abs().max())
    assert_close(actual.double(), exact.double(), rtol=torch.finfo(dtype).eps / 2, atol=slack)


def each(function, x):
    """`function` of each row, as a kernel."""
    ids = torch.zeros(len(x), dtype=torch.int64)
    kernel = kernel_of(lambda src, dst, edge: function(edge.x), reducer=tg.per_edge())
    return kernel(tg.Graph.from_coo(ids, ids), edge={"x": x})


def assert_same_bits(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(actual.signbit() | actual.isnan(), expected.signbit() | expected.isnan())


@pytest.mark.parametrize("row", [(), (32,)])
def test_every_value_through_the_casts(dtype, row):
    halves = torch.arange(-(2**15), 2**15).short().view(dtype).view(-1, *row)
    assert_same_bits(each(lambda x: x.float(), halves), halves.float())
    # Each value, each tie between two, and the float32 on either side of those.
    ordered = halves.double().unique()
    marks = torch.cat([ordered, ordered[:-1] + ordered.diff() / 2, torch.tensor([65520.0])]).float()
    near = [marks.nextafter(torch.tensor(limit)) for limit in (-torch.inf, torch.inf)]
    singles = F.pad(torch.cat([marks, *near]), (0, -3 * len(marks) % 32)).view(-1, *row)
    assert_same_bits(each(lambda x: x.to(dtype), singles), singles.to(dtype))
    rounded = each(lambda x: x.type(dtype).double(), singles.double())
    assert_same_bits(rounded, singles.to(dtype).double())


@pytest.mark.parametrize("width", [1, 3, 45])
@pytest.mark.parametrize("reducer", [tg.sum(), tg.max(), tg.std(), tg.edge_softmax()], ids=repr)
def test_values_and_gradients_are_rounded_once(dtype, reducer, width):
    src, dst = torch.randint(20, (2, 600), generator=torch.Generator().manual_seed(0))
    graph = tg.Graph.from_coo(src, dst, num_src=21, num_dst=21)
    shapes = [(21, width), (600,), (width,)]
    halves = [randn(*shape).detach().to(dtype).requires_grad_() for shape in shapes]

    def derivatives(method, x, c, w):
        def edge(src, dst, edge):
            return (src.x * w + dst.x[:, :1]).sin() * edge.c[:, None]

        result = getattr(kernel_of(edge, reducer=reducer), method)(
            graph, ndata={"x": x}, edge={"c": c}
        )
        seed = randn(*result.shape, seed=1).detach().to(dtype).to(x.dtype)
        return result, *torch.autograd.grad(result, (x, c, w), seed)

    exact = derivatives("reference", *(x.detach().double().requires_grad_() for x in halves))
    for actual, expected in zip(derivatives("forward", *halves), exact, strict=True):
        assert_rounded_once(actual, expected, dtype)


def test_a_network_and_a_table_to_second_order(dtype, product_error):
    def derivatives(method, x, w, table):
        def edge(src, dst, edge):
            return F.linear(torch.cat([src.x, dst.x - src.x], 1), w).tanh() * table[edge.kind]

        kernel = kernel_of(edge, lambda dst, total: total * dst.x)
        kinds = {"kind": torch.tensor([0, 1, 1, 0, 2])}
        result = getattr(kernel, method)(GRAPH, ndata={"x": x}, edge=kinds)
        first = torch.autograd.grad(result.sum(), (x, w, table), create_graph=True)
        return result, *first, *torch.autograd.grad(first[0].sum(), (x, w, table))

    halves = [(randn(*shape) / 3).detach().to(dtype) for shape in [(4, 16), (16, 32), (3, 16)]]
    exact = derivatives("reference", *(x.double().requires_grad_() for x in halves))
    actual = derivatives("forward", *(x.requires_grad_() for x in halves))
    for got, expected in zip(actual[:4], exact, strict=False):
        assert_rounded_once(got, expected, dtype, product_error)
    for got, expected in zip(actual[4:], exact[4:], strict=True):  # torch adds two halves here
        assert_close(got.double(), expected, rtol=0, atol=2 * torch.finfo(dtype).eps)


def test_long_sums_do_not_stall(dtype):
    ids = torch.zeros(4096, dtype=torch.int64)
    x, w = (torch.ones(shape, dtype=dtype, requires_grad=True) for shape in [(1,), ()])
    kernel = kernel_of(lambda src, dst, edge: (src.x.float() * w).to(dtype))
    total = kernel(tg.Graph.from_coo(ids, ids), src={"x": x})
    assert [y.item() for y in (total, *torch.autograd.grad(total, (x, w)))] == [4096] * 3


def test_two_byte_rows_are_gathered_with_no_copy(dtype):
    kernel = kernel_of(lambda src, dst, edge: src.x[:, 8:] * dst.x[:, :24])
    x = randn(4, 32).detach().to(dtype)
    exact = summed(x.double()[SRC, 8:] * x.double()[DST, :24])
    assert_rounded_once(kernel(GRAPH, ndata={"x": x}), exact, dtype)
    assert len({node.step for node in kernel.dataflow()} - {None}) == 1


def test_a_cast_that_moves_to_the_nodes(dtype):
    x = randn(4, 32).float()
    kernel = kernel_of(lambda src, dst, edge: src.x.exp().to(dtype), reducer=tg.per_edge())
    result = kernel(GRAPH, src={"x": x})
    assert_close(result, x[SRC].exp().to(dtype))
    (first,) = torch.autograd.grad(result.float().square().sum(), x, create_graph=True)
    (second,) = torch.autograd.grad(first.sum(), x)
    expected = torch.bincount(SRC, minlength=4)[:, None] * 4 * (2 * x).exp()
    assert_close(second, expected, rtol=4 * torch.finfo(dtype).eps, atol=0)


def test_numbers_are_rounded_only_to_be_compared(dtype):
    x = torch.tensor([0.1, 0.2, 3], dtype=dtype)
    assert each(lambda x: x == 0.1, x).tolist() == [True, False, False]
    assert_close(each(lambda x: x * 1e6 / 1e6, x), x)


def test_random_values_stay_below_one(dtype):
    assert each(torch.rand_like, torch.ones(2000, 32, dtype=dtype)).max() < 1


def narrowed_fields(dtype):
    values = test_operations.fields()
    return {
        name: x.detach().to(dtype) if x.is_floating_point() else x for name, x in values.items()
    }


@pytest.mark.parametrize("group", ["arithmetic", "tails", "activations", "reductions", "layers"])
def test_operations_keep_the_dtype(dtype, group):
    texts = test_operations.expressions(test_operations.SMOOTH[group])
    halves = narrowed_fields(dtype)
    wide = {name: x.float() if x.dtype is dtype else x for name, x in halves.items()}
    actual = test_operations.compiled(texts, halves)
    for text, got, wanted in zip(texts, actual, test_operations.evaluate(texts, wide), strict=True):
        loose = 2 * torch.finfo(dtype).eps
        assert_close(got, wanted.to(dtype), rtol=loose, atol=loose, msg=text)


UNDER_AUTOCAST = """
    F.linear(x, rows); F.linear(h, rows, rows[:, 0]); x @ w; x @ rows.T; x.mm(rows.T); m @ m.mT
    m.bmm(m.mT); x.mv(w); torch.addmv(s, x, w); torch.addmm(x, x, rows[:6]); torch.inner(x, rows)
    torch.baddbmm(s[:, None, None], m, m.mT); torch.tensordot(x, rows.T, 1); torch.outer(s, w)
    torch.linalg.vecdot(x, y); torch.einsum("ei,oi->eo", x, rows); torch.einsum("ei,ei->ei", x, h)
    torch.einsum("ei,ei->e", x, y); torch.einsum("eij->ei", m); F.prelu(x, w); F.prelu(h, w)
    h.prod(1); h.sum(1); h.softmax(1); h + x; h * 2; torch.cat([h, x], 1); h.norm(dim=1); h.exp()
    F.layer_norm(h, (6,), w, w); F.rms_norm(h / 64, (6,)); F.group_norm(h, 2, w, w)
    F.batch_norm(h, w, w.exp()); F.linear(x.double(), rows.double()); F.embedding(j % 9, rows)
    F.bilinear(x[:, :2], y[:, :3], rows.view(9, 2, 3)); gru(x, y); gru(h, h); lstm(x, (y, p))[0]
    lstm(x)[1]; rnn(x, y)
"""


def test_autocast_gives_torchs_dtypes(dtype):
    torch.manual_seed(0)
    texts, values = test_operations.expressions(UNDER_AUTOCAST), narrowed_fields(torch.float32)
    values["h"] = values["y"].to(dtype)
    cells = {"gru": nn.GRUCell(6, 6), "lstm": nn.LSTMCell(6, 6), "rnn": nn.RNNCell(6, 6)}
    bound = {name: x for name, x in values.items() if name not in ("w", "rows")}

    def node(dst, total):
        return test_operations.evaluate(texts, values | cells | {name: dst[name] for name in bound})

    kernel = kernel_of(lambda src, dst, edge: src.s, node)
    with torch.autocast("cpu", dtype), torch.no_grad():
        actual = kernel(test_operations.NO_EDGES, ndata=bound)
        expected = kernel.reference(test_operations.NO_EDGES, ndata=bound)
    assert "eagerly" not in kernel.explain()
    loose = 16 * torch.finfo(dtype).eps
    for text, got, wanted in zip(texts, actual, expected, strict=True):
        assert got.dtype is wanted.dtype, text
        assert_close(got, wanted, rtol=loose, atol=loose, msg=text)


def test_autocast_is_part_of_every_key():
    kernel = kernel_of(lambda src, dst, edge: src.m @ dst.m)
    m = randn(4, 2, 2).float()
    for dtype in [torch.float32, torch.bfloat16, torch.float16, torch.float32]:
        with torch.autocast("cpu", dtype, enabled=dtype is not torch.float32):
            assert {kernel(GRAPH, ndata={"m": m}).dtype for _ in range(4)} == {dtype}


def test_training_under_autocast_gives_float32_gradients(product_error):
    torch.manual_seed(0)
    network, x = nn.Sequential(nn.Linear(8, 16), nn.SiLU(), nn.Linear(16, 8)), randn(4, 8).float()
    kernel = kernel_of(lambda src, dst, edge: network(src.x * dst.x))
    with torch.autocast("cpu"):
        result = kernel(GRAPH, ndata={"x": x})
    expected = summed(network(x[SRC] * x[DST]))
    assert_rounded_once(result, expected, torch.bfloat16, product_error)
    gradients = (
        torch.autograd.grad(y.sum(), [x, *network.parameters()]) for y in (result, expected)
    )
    for actual, exact in zip(*gradients, strict=True):
        assert_rounded_once(actual, exact, torch.float32, product_error)
