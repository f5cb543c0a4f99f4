"""tiga.scatter on known answers, among them those that other libraries miss, and on bad input."""

import inspect
from math import inf, nan

import pytest
import torch
from torch import tensor

import tiga.scatter as ts
from tiga import _core
from tiga._host import llvm
from tiga.scatter import _topology

SRC = torch.arange(1.0, 11).view(2, 5)


def same(got, want):
    torch.testing.assert_close(got, tensor(want, dtype=got.dtype), equal_nan=True)


def gradient(function, values, *args):
    src = tensor(values, requires_grad=True)
    return torch.autograd.grad(function(src, *args).sum(), src)[0]


def test_plain_writes():
    index = tensor([[0, 1, 2, 0]])
    down = [[1, 0, 0, 4, 0], [0, 2, 0, 0, 0], [0, 0, 3, 0, 0]]
    same(ts.scatter_(torch.zeros(3, 5), 0, index, SRC), down)
    same(ts.scatter_(torch.zeros(3, 5), 1, index, SRC)[0], [4, 2, 3, 0, 0])
    same(ts.scatter_(torch.ones(1, 4), 1, index, 2.5), [[2.5, 2.5, 2.5, 1]])
    same(ts.scatter_add_(torch.ones(1, 4), -1, index, SRC), [[6, 3, 4, 1]])
    same(ts.scatter_(tensor(1.0), 0, tensor(0), tensor(3.0), "add"), 4)


def test_sums_along_either_axis():
    index = tensor([[0, 1, 2, 0, 3], [0, 1, 1, 2, 2]])
    same(ts.scatter_add(SRC, index), [[5, 2, 3, 5], [6, 15, 19, 0]])
    down = [[7, 0, 0, 4, 0], [0, 9, 8, 0, 0], [0, 0, 3, 9, 10], [0, 0, 0, 0, 5]]
    same(ts.scatter_add(SRC, index, dim=0), down)
    edge_index = tensor([[0, 2], [1, 0], [2, 2]]).T
    same(ts.scatter_add(tensor([0.5, 1, 2]), edge_index[1], dim=0), [1, 0, 2.5])


def test_signatures_are_those_of_torch_scatter():
    def signature(name):
        parameters = inspect.signature(getattr(ts, name)).parameters.values()
        return ", ".join(str(p.replace(annotation=p.empty)) for p in parameters)

    families = {
        "scatter{}": "src, index, dim=-1, out=None, dim_size=None",
        "segment{}_coo": "src, index, out=None, dim_size=None",
        "segment{}_csr": "src, indptr, out=None",
    }
    for pattern, arguments in families.items():
        assert signature(pattern.format("")) == f"{arguments}, reduce='sum'"
        for name in ("_sum", "_add", "_mean", "_min", "_max"):
            assert signature(pattern.format(name)) == arguments
    assert signature("scatter_std") == families["scatter{}"] + ", unbiased=True"
    assert signature("scatter_logsumexp") == families["scatter{}"] + ", eps=1e-12"
    assert signature("scatter_softmax") == "src, index, dim=-1, dim_size=None"
    assert signature("scatter_log_softmax") == "src, index, dim=-1, eps=1e-12, dim_size=None"


def test_fill_values_and_data_are_never_confused():
    values, positions = ts.scatter_max(tensor([-3.0, -1, -2]), tensor([0, 2, 0]), dim_size=4)
    same(values, [-2, 0, -1, 0])
    assert positions.tolist() == [2, 3, 1, 3]
    src, index = tensor([inf, inf, 2]), tensor([0, 0, 1])
    same(ts.scatter(src, index, dim_size=3, reduce="min"), [inf, 2, 0])
    same(ts.scatter_min(src, index, dim_size=3)[1], [0, 2, 3])
    same(ts.scatter_logsumexp(-src, index, dim_size=3), [-inf, -2, 0])


def test_nan_wins_a_maximum():
    src, index = tensor([1, nan, 3, 2, 4]), tensor([0, 0, 0, 1, 2])
    values, positions = ts.scatter_max(src, index, out=tensor([5, nan, 4]))
    same(values, [nan, nan, 4])
    assert positions.tolist() == [1, 5, 5]


def test_gradients_at_ties_and_zeros():
    one_slot = tensor([0, 0, 0])
    same(gradient(lambda x: ts.scatter_max(x, one_slot)[0], [5.0, 5, 1]), [1, 0, 0])
    same(gradient(ts.scatter_mul, [0.0, 3, 4], one_slot), [12, 0, 0])
    same(gradient(ts.scatter_std, [2.0, 2, 2], one_slot), [0, 0, 0])


def test_second_derivatives_of_segments():
    def loss(x):
        return ts.segment_csr(x, tensor([0, 2, 3])).square().sum()

    hessian = torch.autograd.functional.hessian(loss, tensor([1.0, 2, 4]))
    same(hessian, [[2, 2, 0], [2, 2, 0], [0, 0, 2]])


def test_accumulators_are_wide_enough():
    one_slot = torch.zeros(5000, dtype=torch.int64)
    same(ts.scatter_sum(torch.ones(5000, dtype=torch.float16), one_slot), [5000])
    same(ts.scatter_mean(torch.full((5000,), 200, dtype=torch.uint8), one_slot), [200])
    same(ts.scatter_std(tensor([1e7, 1e7 + 1, 1e7 + 2]), one_slot[:3]), [1])


def test_softmax_of_groups_at_different_scales():
    src, index = tensor([0, 1, -inf, 60, -130, -120]), tensor([0, 0, 1, 1, 2, 2])
    same(ts.scatter_softmax(src, index), [0.268941, 0.731059, 0, 1, 4.53979e-5, 0.999955])
    logs = [-1.313262, -0.313262, -inf, 0, -10.000045, -4.53989e-5]
    same(ts.scatter_log_softmax(src + 1e6, index), logs)
    same(ts.scatter_softmax(tensor([-inf, -inf]), index[:2]), [0, 0])


def test_out_takes_part_in_logsumexp_and_keeps_its_other_slots():
    out = tensor([-7.0, -7])
    assert ts.scatter_logsumexp(tensor([1.0, 2]), tensor([0, 0]), out=out) is out
    same(out, [2.313352, -7])
    assert out[1] == -7


def test_no_elements():
    src, index = torch.zeros(0, 2, requires_grad=True), tensor([], dtype=torch.int64)
    result = ts.scatter_sum(src, index, 0, dim_size=3)
    same(result, [[0, 0]] * 3)
    assert torch.autograd.grad(result.sum(), src)[0].shape == (0, 2)
    assert ts.scatter_sum(src, tensor([]), 0).shape == (0, 2)
    assert ts.segment_csr(src, index).shape == ts.gather_csr(src, index).shape == (0, 2)


def test_integers_stay_exact():
    src = tensor([16777216, 16777217, -5], dtype=torch.int32)
    values, _ = ts.scatter_max(src, tensor([0, 0, 2]))
    assert (values.dtype, values.tolist()) == (torch.int32, [16777217, 0, -5])
    same(ts.scatter_mean(tensor([-1, -2]), tensor([0, 0])), [-2])
    same(ts.segment_mean_csr(tensor([-1, -2]), tensor([0, 2])), [-1])
    same(ts.scatter_std(tensor([1, 2, 3]), tensor([0, 0, 0])), [1.0])


def test_complex_sums():
    src, index = tensor([1 + 2j, 3j, 4]).conj(), tensor([1, 0, 1])
    same(ts.scatter_sum(src, index), [-3j, 5 - 2j])
    same(ts.scatter_add_(tensor([1j, 1]), 0, index, src), [-2j, 6 - 2j])


def test_offsets_beyond_32_bits():
    """Rows that lie 2**31 elements apart, of which only the pages that are written exist."""
    memory = torch.empty((1 << 31) + 40, dtype=torch.uint8)
    src = memory.as_strided((3, 20), (1 << 30, 1)).copy_(tensor([[1], [2], [4]]))
    same(ts.scatter_sum(src, tensor([0, 1, 0]), 0), [[5] * 20, [2] * 20])


def test_an_index_that_changes_before_the_backward_pass():
    src, index = tensor([1.0, 2, 4], requires_grad=True), tensor([0, 1, 0])
    result = ts.scatter_sum(src, index).relu_()
    index.fill_(10**9)
    same(torch.autograd.grad(result, src, tensor([3.0, 5]))[0], [3, 5, 3])


def test_new_sizes_do_not_compile():
    ts.scatter_sum(torch.ones(2, 3, 4), tensor([0, 1, 0]), 1)
    before = llvm.kernel_cache().compiles
    same(ts.scatter_sum(torch.ones(5, 2, 4), tensor([1, 1]), 1), [[[0] * 4, [2] * 4]] * 5)
    assert llvm.kernel_cache().compiles == before


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ([0, -1, 1], r"index\[1\] is -1, but an index cannot be negative"),
        ([0, 1, 2], r"index\[2\] is 2, but there are 2 slots"),
        ([0, 1 << 32, -1], r"index\[1\] is 4294967296, but there are 2 slots"),
        ([[0, 1, 0], [1, 1, -4]], r"index\[1, 2\] is -4, but an index cannot be negative"),
        ([[0, 1, 0], [2, 1, 0]], r"index\[1, 0\] is 2, but there are 2 slots"),
    ],
)
def test_an_index_out_of_range_leaves_out_untouched(index, message):
    index = tensor(index)
    src, out = torch.ones(index.shape), torch.full((*index.shape[:-1], 2), 7.0)
    for call in (
        lambda: ts.scatter_max(src, index, out=out),
        lambda: ts.scatter_sum(src, index, dim_size=2),
        lambda: ts.scatter_(out, -1, index, src),
        lambda: ts.gather_coo(out, index),
    ):
        with pytest.raises(IndexError, match=message):
            call()
    assert (out == 7).all()


def test_a_fault_far_into_a_long_index():
    index = torch.arange(200_000) // 4
    index[65_536] -= 2
    with pytest.raises(ValueError, match=r"index\[65536\] is 16382, but index\[65535\] is 16383"):
        ts.segment_coo(torch.ones(200_000), index)
    index[150_001] = -3
    with pytest.raises(IndexError, match=r"index\[150001\] is -3"):
        ts.scatter_sum(torch.ones(200_000), index)


@pytest.mark.parametrize(
    ("function", "ids", "error", "message"),
    [
        (ts.segment_coo, [0, 1, 0], ValueError, r"index\[2\] is 0, but index\[1\] is 1; sort"),
        (ts.segment_coo, [[0, 1, 1], [1, 0, 1]], ValueError, r"index\[1, 1\] is 0, but"),
        (ts.segment_csr, [0, 4, 3], ValueError, r"indptr\[2\] is 3, but indptr\[1\] is 4"),
        (ts.segment_csr, [0, (1 << 32) + 1, 3], ValueError, r"indptr\[1\] is 4294967297"),
        (ts.segment_csr, [[0, 1, 3], [2, 1, 3]], ValueError, r"indptr\[1, 1\] is 1, but"),
        (ts.segment_csr, [0, 1, 4], IndexError, r"indptr\[2\] is 4, but the length is 3"),
        (ts.segment_csr, [-1, 1, 3], IndexError, r"indptr\[0\] is -1, but the length is 3"),
    ],
)
def test_segments_out_of_order(function, ids, error, message):
    ids = tensor(ids)
    out = torch.full((*ids.shape[:-1], 2), 7.0)
    with pytest.raises(error, match=message):
        function(torch.ones(*ids.shape[:-1], 3), ids, out)
    assert (out == 7).all()


X, IDS = torch.ones(3), tensor([0, 1, 1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ts.scatter([1.0], IDS), TypeError, "src is a list"),
        (lambda: ts.scatter(X, [0, 1, 1]), TypeError, "index is a list"),
        (lambda: ts.scatter(X, X), TypeError, "index has dtype torch.float32"),
        (lambda: ts.scatter(X.to_sparse(), IDS), TypeError, "src is a sparse"),
        (lambda: ts.scatter(X, IDS.to("meta")), ValueError, "src is on cpu but index is on meta"),
        (lambda: ts.scatter(X, IDS, 1), IndexError, r"dim is 1, but the shape is \(3,\)"),
        (lambda: ts.scatter(X[0], IDS[0]), ValueError, "src has no axes"),
        (lambda: ts.scatter(torch.ones(3, 2), IDS), ValueError, r"\(3, 2\) along dim 1"),
        (lambda: ts.scatter(X, IDS[None]), ValueError, r"index has shape \(1, 3\)"),
        (lambda: ts.scatter(X, IDS, dim_size=-1), ValueError, "dim_size is -1"),
        (lambda: ts.scatter(X, IDS, dim_size=2.0), TypeError, "dim_size is 2.0"),
        (lambda: ts.scatter(X, IDS * 10**12), MemoryError, "index.* 100000000000[01]"),
        (lambda: ts.scatter(X[None], IDS[None] * 10**12), MemoryError, "1000000000001 slots"),
        (lambda: ts.scatter(X, IDS, dim_size=10**15), MemoryError, "needs"),
        (lambda: ts.scatter(X, IDS, reduce="amax"), ValueError, "reduce is 'amax'; pass one of"),
        (lambda: ts.scatter(X, IDS, out=IDS), TypeError, "out has dtype torch.int64"),
        (lambda: ts.scatter(X, IDS, out=X[None]), ValueError, r"out has shape \(1, 3\)"),
        (lambda: ts.scatter_softmax(IDS, IDS), ValueError, "softmax needs floats"),
        (lambda: ts.scatter_max(X * 1j, IDS), TypeError, "src has dtype torch.complex64"),
        (lambda: ts.segment_csr(X, IDS[None]), ValueError, r"indptr has shape \(1, 3\)"),
        (lambda: ts.segment_csr(X, IDS, X), ValueError, r"but the result has \(2,\)"),
        (lambda: ts.gather_csr(X, IDS), ValueError, "indptr bounds 2 runs but src has 3"),
        (lambda: ts.scatter_(X.clone(), 0, IDS, X[:2]), ValueError, r"but src has \(2,\)"),
        (lambda: ts.scatter_(X.clone(), 0, IDS, IDS), TypeError, "src has torch.int64"),
        (lambda: ts.scatter_(X.clone(), 0, IDS, X, "sum"), ValueError, "reduce is 'sum'"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.once
def test_on_a_gpu(device):
    src = torch.arange(10.0, device=device).view(5, 2).requires_grad_()
    index, indptr = (tensor(ids, device=device) for ids in ([2, 0, 2, 0, 0], [0, 2, 2, 5]))
    assert isinstance(_topology.of_index(index, 3), _core.DeviceGraph)
    values, positions = ts.scatter_max(src, index, 0)
    same(values.cpu(), [[8, 9], [0, 0], [4, 5]])
    same(positions.cpu(), [[4, 4], [5, 5], [2, 2]])
    same(torch.autograd.grad(values.sum(), src)[0][:, 0].cpu(), [0, 0, 1, 0, 1])
    same(ts.segment_csr(src, indptr).cpu(), [[2, 4], [0, 0], [18, 21]])
    with pytest.raises(IndexError, match=r"index\[0\] is 2, but there are 2 slots"):
        ts.scatter_sum(src, index, 0, dim_size=2)


@pytest.mark.once
def test_under_torch_compile():
    def centred(x, index):
        return x - ts.gather_coo(ts.scatter_mean(2 * x, index, 0), index) / 2

    same(torch.compile(centred, backend="eager")(tensor([1.0, 2, 4]), IDS), [0, -1, 1])


@pytest.mark.once
def test_functions_can_be_imported_from_the_modules_that_torch_scatter_has():
    from tiga.scatter.scatter import scatter
    from tiga.scatter.segment_coo import segment_coo
    from tiga.scatter.segment_csr import segment_csr

    assert (scatter, segment_coo, segment_csr) == (ts.scatter, ts.segment_coo, ts.segment_csr)
