"""Code that cannot be compiled gives torch's answer, and says so once."""

import types
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import tiga as tg
from kernels import DST, GRAPH, SRC, kernel_of, randn, summed


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, grad):
        return -grad


class RoundThrough(Reverse):
    @staticmethod
    def forward(ctx, x):
        return x.round()


def scripted(x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        unit = torch.jit.CompilationUnit("def double(x):\n    return x * 2\n")
    return unit.double(x)


def swallowing(x):
    try:
        return x - x.mean(0)
    except Exception:
        return x


def through_an_einsum(x):
    y = x * 1
    torch.einsum("ei->ei", y).mul_(2)
    return y


def through_a_view(x):
    m = x * 1
    m.view(-1, 3, 1).mul_(2)
    return m


def changing_a_weight(x):
    w = torch.ones(3)
    m = x.detach() * w
    w += 1
    return m * x


def filling_a_buffer(x):
    m = torch.zeros(5, 3, dtype=x.dtype)
    m[:, 0] = x[:, 1]
    return m


CAUSES = [
    (lambda x: x - x.mean(0), "Tensor.mean .* across the edge axis"),
    (lambda x: x / x.sum(), "Tensor.sum .* across the edge axis"),
    (lambda x: x.flip(0), "Tensor.flip"),
    (lambda x: x * x[0], "Tensor.__getitem__"),
    (lambda x: x.view(-1).view(-1, 3), "Tensor.view"),
    (lambda x: F.batch_norm(x, None, None, training=True), "F.batch_norm"),
    (lambda x: x / x.size(0), "the edge count"),
    (lambda x: x * x.shape[0] ** 0.5, "the edge count"),
    (lambda x: x * len(range(x.size(0))), "the edge count"),
    (lambda x: x * torch.arange(x.size(0))[:, None], "the edge count"),
    (lambda x: x * len(x), r"len\(\) .* use x.size\(0\)"),
    (lambda x: x.sort(1).values, "Tensor.sort .* not compiled"),
    (lambda x: x.lgamma(), "Tensor.lgamma"),
    (lambda x: x.diff(prepend=x), r"arguments \(\.\.\., prepend=\)"),
    (lambda x: F.pad(x, (1, 1), mode="reflect"), "mode='reflect'"),
    (lambda x: x.to(torch.complex128).abs(), "complex128 values are not compiled"),
    (lambda x: x * x.detach().numpy().max(), "Tensor.numpy"),
    (Reverse.apply, "custom autograd.Function"),
    (RoundThrough.apply, "custom autograd.Function"),
    (scripted, "TorchScript"),
    (swallowing, "Tensor.mean"),
    (through_a_view, "changed in place through another view"),
    (through_an_einsum, "changed in place through another view"),
    (changing_a_weight, "changes a tensor in place"),
    (filling_a_buffer, "writes to a tensor that is not traced"),
]


@pytest.mark.parametrize(("function", "cause"), CAUSES)
def test_fallback(monkeypatch, function, cause):
    kernel, x = kernel_of(lambda src, dst, edge: function(src.x)), randn(4, 3)
    with pytest.raises(tg.UnsupportedError, match=f"(?=.*{cause}).*TIGA_STRICT"):
        kernel(GRAPH, src={"x": x})

    monkeypatch.setenv("TIGA_STRICT", "0")
    with pytest.warns(tg.FallbackWarning, match=cause) as caught:
        kernel(GRAPH, src={"x": x})
        actual = kernel(GRAPH, src={"x": x})
    assert [warning.filename for warning in caught] == [__file__]
    expected = summed(function(x[SRC]))
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(y.square().sum(), x) for y in (actual, expected)))


def test_the_warning_names_the_users_line(lenient):
    def edge(src, dst, edge):
        return nn.BatchNorm1d(3)(src.x)

    kernel, line = kernel_of(edge), edge.__code__.co_firstlineno + 1
    with pytest.warns(tg.FallbackWarning, match=f"F.batch_norm at .*test_fallback.py:{line}:"):
        kernel(GRAPH, src={"x": torch.ones(4, 3)})
    assert "F.batch_norm" in kernel.explain()
    assert kernel.cache_info["variants"] == 0
    with pytest.raises(ValueError, match="compiled nothing: .* F.batch_norm"):
        kernel.ir()


def test_writing_to_a_bound_field_is_left_to_torch():
    kernel = kernel_of(lambda src, dst, edge: edge.w.mul_(2))
    with pytest.raises(tg.UnsupportedError, match=r"writes to a bound field .* clone\(\)"):
        kernel(GRAPH, edge={"w": torch.ones(5)})


def test_a_kernel_compiles_inside_a_custom_function():
    kernel = kernel_of(lambda src, dst, edge: src.x.exp())

    class Outer(Reverse):
        @staticmethod
        def forward(ctx, x):
            return kernel(GRAPH, src={"x": x})

    x = randn(4)
    assert_close(Outer.apply(x), summed(x[SRC].exp()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "node",
    [
        lambda dst, total: total - total.mean(0) + dst.x,
        lambda dst, total: total.mul_(2).sum(),
        lambda dst, total: (total, 3),
        lambda dst, total: Reverse.apply(total),
    ],
)
def test_a_node_that_cannot_be_compiled_runs_after_the_traversal(node):
    kernel, x = kernel_of(lambda src, dst, edge: src.x * dst.x, node), randn(4, 3)
    expected = node(types.SimpleNamespace(x=x), summed(x[SRC] * x[DST]))
    assert_close(kernel(GRAPH, ndata={"x": x}), expected)
    assert "node() ran eagerly" in kernel.explain()
    assert kernel.cache_info["variants"] == 1


def test_batch_norm_in_node_trains_eagerly_and_evaluates_compiled():
    ours, theirs = (nn.BatchNorm1d(3, momentum=None, dtype=torch.float64) for _ in range(2))
    kernel = kernel_of(lambda src, dst, edge: src.x, lambda dst, total: ours(total))
    for seed, training in enumerate([True, True, False]):
        x = randn(4, 3, seed=seed)
        ours.train(training)
        assert_close(kernel(GRAPH, src={"x": x}), theirs.train(training)(summed(x[SRC])))
        assert_close(ours.state_dict(), theirs.state_dict())
        assert ("node() ran eagerly" in kernel.explain()) == training


def test_a_kernel_inside_node():
    inner = kernel_of(lambda src, dst, edge: src.x)
    outer = kernel_of(inner.edge, lambda dst, total: inner(GRAPH, src={"x": total}))
    x = randn(4)
    assert_close(outer(GRAPH, src={"x": x}), summed(summed(x[SRC])[SRC]))
