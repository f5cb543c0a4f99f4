"""tiga.scatter against a plain loop, over seeded random shapes, axes, layouts and dtypes."""

import itertools
import random

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import tiga.scatter as ts
from scatter_loop import loop, members_of
from tiga.scatter import _topology

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
INTEGERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8]
COMPOSITE = ["std", "logsumexp", "softmax", "log_softmax"]
NAMES = ["sum", "mul", "mean", "min", "max", *COMPOSITE]


def numbers(rng, shape, dtype):
    """Few distinct values, so that ties and zeros are common, with the axes in any order."""
    order = rng.sample(range(len(shape)), len(shape))
    values = torch.randint(0 if dtype == torch.uint8 else -3, 4, [shape[axis] for axis in order])
    values = values.permute([order.index(axis) for axis in range(len(shape))])
    return (values / 2 if dtype.is_floating_point else values).to(dtype)


def random_shape(rng):
    """Extents are few, since each shape of features is a kernel."""
    shape = [rng.choice([2, 2, 2, 2, 2, 1, 0]) for _ in range(rng.randint(1, 3))]
    dim = rng.randrange(len(shape))
    shape[dim] = rng.choice([0, 1, 4, 7, 7])
    return shape, dim


def random_index(rng, shape, dim, size):
    if rng.random() < 0.3:
        sizes = [shape[dim]]
    else:
        sizes = [
            rng.choice([n, n, 1]) for n in shape[: rng.randint(min(2, len(shape)), len(shape))]
        ]
    index = torch.randint(size, sizes, dtype=rng.choice([torch.int64, torch.int32]))
    full = ts.utils.broadcast(index, torch.empty(shape), dim)
    return rng.choice([index, index, full]), full


def assert_same(got, want, dtype):
    tolerances = {"rtol": 1e-2, "atol": 1e-2} if dtype in FLOATS[2:] else {}
    torch.testing.assert_close(got, want.to(dtype), **tolerances)


def check(result, expected, out, dtype):
    values, positions = result if isinstance(result, tuple) else (result, None)
    assert out is None or values is out
    assert_same(values, expected[0], dtype)
    assert positions is None or torch.equal(positions, expected[1])


def cases(name, rounds):
    """Each function gets one dtype a seed, and all the functions together get every dtype."""
    rng = random.Random(name)
    torch.manual_seed(rng.randrange(1 << 30))
    dtypes = FLOATS if name in COMPOSITE else FLOATS + INTEGERS
    dtype = dtypes[sum(name.encode()) % len(dtypes)]
    return ((rng, dtype) for _ in range(rounds))


@pytest.mark.parametrize("name", NAMES)
def test_scatter_in_any_layout(name):
    for rng, dtype in cases(name, 25):
        (shape, dim), size = random_shape(rng), rng.randint(1, 5)
        src, (index, full) = numbers(rng, shape, dtype), random_index(rng, shape, dim, size)
        options = rng.choice([{}, {"dim_size": size}, {"out": None}])
        if "out" in options and not name.endswith("softmax"):
            options["out"] = numbers(rng, [*shape[:dim], size, *shape[dim + 1 :]], dtype).abs()
        elif "dim_size" not in options:
            options, size = {}, int(index.max()) + 1 if index.numel() else 0
        expected = loop(name, src, members_of(full, dim), dim, size, options.get("out"))
        axis = rng.choice([dim, dim - len(shape)])
        result = getattr(ts, f"scatter_{name}")(src, index, axis, **options)
        check(result, expected, options.get("out"), dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, torch.bool], ids=str)
def test_every_dtype(dtype):
    rng = random.Random(0)
    torch.manual_seed(0)
    src, index = numbers(rng, [40], dtype), torch.randint(5, (40,))
    for name in ("sum", "mean", "max") if dtype != torch.bool else ("sum", "mul", "min"):
        expected = loop(name, src, members_of(index, 0), 0, 6)
        check(getattr(ts, f"scatter_{name}")(src, index, dim_size=6), expected, None, dtype)


def leading_axes(rng, shape, dim):
    return [rng.choice([n, 1]) for n in shape[:dim]]


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
def test_segments_by_sorted_index(name):
    for rng, dtype in cases(name, 15):
        (shape, dim), size = random_shape(rng), rng.randint(1, 5)
        src = numbers(rng, shape, dtype)
        index = torch.randint(size, [*leading_axes(rng, shape, dim), shape[dim]]).sort().values
        full = ts.utils.broadcast(index, src, dim)
        out = rng.choice([None, numbers(rng, [*shape[:dim], size, *shape[dim + 1 :]], dtype)])
        expected = loop(name, src, members_of(full, dim), dim, size, out, rounding="trunc")
        check(getattr(ts, f"segment_{name}_coo")(src, index, out, size), expected, out, dtype)
        slots = expected[0].to(dtype)
        assert torch.equal(ts.gather_coo(slots, index), slots.gather(dim, full))


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max"])
def test_segments_by_pointer(name):
    for rng, dtype in cases(name, 12):
        (shape, dim), size = random_shape(rng), rng.randint(0, 4)
        src = numbers(rng, shape, dtype)
        indptr = torch.randint(shape[dim] + 1, [*leading_axes(rng, shape, dim), size + 1])
        indptr = indptr.sort().values
        if size > 0 and rng.random() < 0.5:
            indptr[..., 0], indptr[..., -1] = 0, shape[dim]
        runs = (torch.arange(shape[dim]) >= indptr[..., None]).sum(-2) - 1  # -1 or size if in none
        full = ts.utils.broadcast(runs, src, dim)
        expected = loop(name, src, members_of(full, dim), dim, size, rounding="trunc")
        out = rng.choice([None, numbers(rng, expected[0].shape, dtype)])
        check(getattr(ts, f"segment_{name}_csr")(src, indptr, out), expected, out, dtype)

        slots, want = expected[0].to(dtype), src.clone()
        for slot, group in members_of(full, dim).items():
            for at in group if 0 <= slot[dim] < size else ():
                want[at] = slots[slot]
        assert torch.equal(ts.gather_csr(slots, indptr, src), want)


@pytest.mark.parametrize("reduce", [None, "add", "multiply"])
def test_the_tensor_methods(reduce):
    for rng, _ in cases(str(reduce), 15):
        (shape, dim), size = random_shape(rng), rng.randint(1, 4)
        index = random_index(rng, shape, dim, size)[1]
        src = numbers(rng, [n + rng.randint(0, 1) for n in shape], torch.float64)
        extents = [size if axis == dim else n + rng.randint(0, 1) for axis, n in enumerate(shape)]
        target = numbers(rng, extents, torch.float64)
        want = target.clone()
        for slot, group in members_of(index, dim).items():
            for x in (src[at] for at in group):
                want[slot] = {None: x, "add": want[slot] + x, "multiply": want[slot] * x}[reduce]
        assert ts.scatter_(target, dim, index, src, reduce) is target
        assert torch.equal(target, want)


def first(result):
    return result[0] if isinstance(result, tuple) else result


def derivatives(function, inputs):
    """Of a loss that is not linear, and then of the size of those gradients."""
    inputs = [x.clone().requires_grad_() for x in inputs]
    result = function(*inputs)
    once = torch.autograd.grad(result.sin().sum(), inputs, create_graph=True)
    return result, once, torch.autograd.grad(sum(g.square().sum() for g in once), inputs)


@pytest.mark.parametrize("name", NAMES)
def test_two_orders_of_gradients(name):
    torch.manual_seed(0)
    src, start = torch.randn(2, 7, dtype=torch.float64), torch.rand(2, 5, dtype=torch.float64) + 0.5
    src[0, 0] = src[0, 2] = src[1, 0] = 0  # a tie, and products with one zero and with two
    index = torch.tensor([1, 0, 1, 3, 1, 0, 1])
    members = members_of(index.expand(2, 7), 1)
    function = getattr(ts, f"scatter_{name}")
    got = derivatives(lambda x: first(function(x, index, dim_size=5)), [src])
    torch.testing.assert_close(got, derivatives(lambda x: loop(name, x, members, 1, 5)[0], [src]))
    if name in ("mul", "max", "std", "logsumexp"):
        got = derivatives(lambda x, y: first(function(x, index, out=y.clone())), [src, start])
        want = derivatives(lambda x, y: loop(name, x, members, 1, 5, y)[0], [src, start])
        torch.testing.assert_close(got, want)


def test_gradients_through_pointers_and_plain_writes():
    torch.manual_seed(0)
    src, slots = (torch.randn(2, n, dtype=torch.float64, requires_grad=True) for n in (5, 2))
    indptr, index = torch.tensor([[1, 3, 4], [0, 0, 5]]), torch.tensor([[0, 0, 0], [1, 0, 1]])

    def everything(src, slots):
        written = ts.scatter_(slots.clone(), 1, index, src)
        return ts.segment_mean_csr(src, indptr), ts.gather_csr(slots, indptr), written

    assert gradcheck(everything, (src, slots), fast_mode=True)
    assert gradgradcheck(everything, (src, slots), fast_mode=True)


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


# Sizes at which the threads take copies, own their slots, and go by row.
@pytest.mark.cpu_only("it is about the CPU's schedules")
@pytest.mark.parametrize(
    ("size", "features"), [(50, ()), (30_000, ()), (50, (19,)), (70_000, (19,))]
)
def test_large_calls_are_right_on_any_number_of_threads(size, features, threads):
    torch.manual_seed(size)
    src = torch.randint(-99, 99, (140_000, *features)) / 7
    unsorted = torch.randint(size, (len(src),))
    for index in (unsorted, unsorted.sort().values):
        results = []
        for count in (1, 3):
            threads(count)
            results.append([ts.scatter_mean(src, index, 0, None, size)])
            results[-1] += ts.scatter_max(src, index, 0, None, size)
        assert all(itertools.starmap(torch.equal, zip(*results, strict=True)))

        mean, best, winners = results[0]
        full = ts.utils.broadcast(index, src, 0)
        zeros = torch.zeros(size, *features, dtype=torch.float64)
        for got, how in ((mean, "mean"), (best, "amax")):
            want = zeros.scatter_reduce(0, full, src.double(), how, include_self=False)
            torch.testing.assert_close(got, want.float())
        ids = ts.utils.broadcast(torch.arange(len(src)), src, 0).where(src == best[index], len(src))
        earliest = torch.full_like(winners, len(src)).scatter_reduce(0, full, ids, "amin")
        assert torch.equal(winners, earliest)


def test_a_large_out_of_which_few_slots_are_named(monkeypatch):
    torch.manual_seed(0)
    src = torch.randn(6, 2, dtype=torch.float64, requires_grad=True)
    index, out = torch.tensor([7, 39_999, 7, 0, 0, 7]), torch.rand(40_000, 2, dtype=torch.float64)
    want = out.index_add(0, index, src)
    slots = []

    def of_index(index, size, build=_topology.of_index):
        slots.append(size)
        return build(index, size)

    monkeypatch.setattr(_topology, "of_index", of_index)
    assert ts.scatter_sum(src, index, 0, out) is out
    assert slots[-1] == 3
    torch.testing.assert_close(out, want)
    grads = (torch.autograd.grad(x.square().sum(), src) for x in (out, want))
    torch.testing.assert_close(*grads)
