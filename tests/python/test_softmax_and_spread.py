"""Softmax, logsumexp, variance and tuples of reducers, compiled and in `reference`."""

from math import inf

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import tiga as tg
from kernels import DST, GRAPH, SRC, kernel_of, randn, summed
from rows import assert_same_derivatives, by_rows, derivatives, reducing, unsorted_dst
from tiga._kernel import message_passing as _message_passing


@pytest.fixture(params=["__call__", "reference"])
def method(request):
    return request.param


def attend(score, value):
    return (score.softmax(0).unsqueeze(-1) * value).sum(0)


@pytest.mark.parametrize(
    ("reducer", "row"),
    [
        (tg.logsumexp(), lambda m: m.logsumexp(0)),
        (tg.var(), lambda m: m.var(0, correction=0) if len(m) > 1 else 0 * m.sum(0)),
        (tg.var(unbiased=True), lambda m: m.var(0) if len(m) > 1 else 0 * m.sum(0)),
        (tg.std(), lambda m: m.std(0, correction=0) if len(m) > 1 else 0 * m.sum(0)),
        (tg.std(True), lambda m: m.std(0) if len(m) > 1 else 0 * m.sum(0)),
    ],
)
def test_against_a_loop(method, reducer, row):
    dst = unsorted_dst(hub=4500)
    messages = randn(len(dst), 3)
    actual = reducing(reducer, dst, 12, method)(messages)
    assert_same_derivatives(actual, by_rows(row, dst, 12, messages), [messages])


@pytest.mark.parametrize("score_shape", [(2,), (2, 1)])
def test_online_softmax_against_a_loop(method, score_shape):
    dst = unsorted_dst(hub=4500)
    score, value = randn(len(dst), *score_shape), randn(len(dst), 2, 5, seed=1)
    actual = reducing(tg.online_softmax(), dst, 12, method)(score, value)
    expected = by_rows(attend, dst, 12, score.view(-1, 2), value)
    assert_same_derivatives(actual, expected, [score, value])


def test_edge_softmax_against_a_loop(method):
    dst = unsorted_dst(hub=4500)
    score = randn(len(dst), 3)
    expected = torch.zeros_like(score)
    for node in range(12):
        expected[dst == node] = score[dst == node].softmax(0)
    actual = reducing(tg.edge_softmax(), dst, 12, method)(score)
    assert_same_derivatives(actual, expected, [score])


def test_groups_at_different_scales(method):
    weights = reducing(tg.edge_softmax(), [0, 0, 1, 1, 2, 2], 3, method)
    expected = torch.tensor([0.268941, 0.731059, 0, 1, 4.53979e-5, 0.999955])
    assert_close(weights([0, 1, -inf, 60, -130, -120]), expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("reducer", "expected"),
    [
        (tg.online_softmax(), [1.5, 0, 6, 0]),
        (tg.edge_softmax(), [0.5, 0.5, 0, 0, 0, 1]),
        (tg.logsumexp(), [1e4 + 0.69314718, -inf, -1e4, -inf]),
    ],
)
def test_huge_scores_masked_rows_and_empty_rows(method, reducer, expected, dtype):
    score = torch.tensor([1e4, 1e4, -inf, -inf, -inf, -1e4], dtype=dtype, requires_grad=True)
    value = torch.arange(1, 7, dtype=dtype, requires_grad=True)
    inputs = [score, value] if reducer == tg.online_softmax() else [score]
    result = reducing(reducer, [0, 0, 1, 1, 2, 2], 4, method)(*inputs)
    assert_close(result, torch.tensor(expected, dtype=dtype))
    _, first, second = derivatives(result, inputs)
    for gradient in (*first, *second):
        assert gradient.isfinite().all()
        assert not gradient[2:5].any()


def test_spread_about_a_large_mean_and_at_zero(method):
    messages = torch.tensor([1e6, 1e6 + 1, 1e6 + 2, *[0.1] * 7], requires_grad=True)
    result = reducing(tg.std(unbiased=True), [0] * 3 + [1] * 7, 3, method)(messages)
    assert result.tolist() == [1, 0, 0]
    result.sum().backward()
    assert messages.grad.tolist() == [-0.5, 0, 0.5, *[0] * 7]


@pytest.mark.parametrize(
    ("reducer", "count", "fill"),
    [(tg.logsumexp(), 1, -inf), (tg.std(), 1, 0.0), (tg.online_softmax(), 2, 0.0)],
)
def test_no_edges(method, reducer, count, fill):
    messages = torch.empty(0, 2, requires_grad=True)
    result = reducing(reducer, [], 3, method)(*[messages] * count)
    assert torch.equal(result, torch.full((3, 2), fill))
    result.sum().backward()
    assert messages.grad.shape == (0, 2)


def test_messages_are_promoted(method):
    assert_close(reducing(tg.var(), [0, 0], 1, method)([1, 4]), torch.tensor([2.25]))
    attention = reducing(tg.online_softmax(), [0, 0], 1, method)
    assert_close(attention([3, 3], [1, 2]), torch.tensor([1.5]))
    assert attention([3.0, 3.0], randn(2)).dtype is torch.float64


def test_half_floats_accumulate_in_float32(method):
    total = reducing(tg.sum(), [0] * 5000, 1, method)(torch.ones(5000, dtype=torch.float16))
    assert_close(total, torch.tensor([5000], dtype=torch.float16), rtol=0, atol=0)


def test_attention_is_not_traced_again(monkeypatch):
    scale = 0.5

    class Attention(tg.MessagePassing):
        reducer = tg.online_softmax()

        def edge(self, src, dst, edge):
            return self.reducer(F.leaky_relu((src.x * dst.x).sum(dim=-1) * scale, 0.2), src.x)

    kernel, x = Attention(), randn(4, 2, 3)
    score = F.leaky_relu((x[SRC] * x[DST]).sum(-1) * scale, 0.2)
    kernel(GRAPH, ndata={"x": x})
    monkeypatch.delattr(_message_passing, "record")
    assert_same_derivatives(
        kernel(GRAPH, ndata={"x": x}), by_rows(attend, DST, 4, score, x[SRC]), [x]
    )


MIXED = (tg.edge_softmax(), tg.sum(), tg.online_softmax(), tg.per_edge())


def mixed_messages(src, dst, edge):
    return edge.s, src.x, (edge.s, src.x), edge.s * 2


def test_a_tuple_gives_its_results_in_order(method):
    x, s = randn(4, 3), randn(5, seed=1)
    run = getattr(kernel_of(mixed_messages, reducer=MIXED), method)
    weights, total, attention, doubled = run(GRAPH, src={"x": x}, edge={"s": s})
    assert_close((total, doubled), (summed(x[SRC]), 2 * s))
    assert_close(weights, s.exp() / summed(s.exp())[DST])
    assert_same_derivatives(attention, by_rows(attend, DST, 4, s, x[SRC]), [x, s])


@pytest.mark.parametrize("across_rows", [False, True])
def test_node_gets_the_reduced_results_and_the_others_follow(method, across_rows):
    def node(dst, aggregate):
        total, attention = aggregate
        return total, (attention.flip(0) if across_rows else attention)

    fields = {"src": {"x": randn(4, 3)}, "edge": {"s": randn(5, seed=1)}}
    weights, *reduced, doubled = kernel_of(mixed_messages, reducer=MIXED)(GRAPH, **fields)
    result = getattr(kernel_of(mixed_messages, node, MIXED), method)(GRAPH, **fields)
    assert_close(result, (node(None, reduced), weights, doubled))


def test_one_reduced_result_reaches_node_alone(method):
    def run(reducer, node, *messages):
        return reducing(reducer, [0, 0], 1, method, node)(*messages)

    first, second = run((tg.per_edge(), tg.sum()), lambda dst, total: -total, [1, 2], [3, 4])
    assert (first.tolist(), second.tolist()) == ([-7], [1, 2])
    alone = run((tg.min(), tg.max()), lambda dst, ends: ends[1] - ends[0], [1, 2], [3, 4])
    assert alone.tolist() == [3]


def test_equal_results_share_no_memory(method):
    kernel = kernel_of(lambda src, dst, edge: (src.x, src.x), reducer=(tg.sum(), tg.sum()))
    first, second = getattr(kernel, method)(GRAPH, src={"x": torch.ones(4)})
    first.zero_()
    assert second.tolist() == [2, 1, 2, 0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_weights_get_finite_gradients_from_masked_and_empty_rows(method, dtype):
    layer = torch.nn.Linear(3, 3, dtype=dtype)

    def edge(src, dst, edge):
        score = 1e4 * layer(src.x + dst.x).sum(-1)
        return score.masked_fill(edge.hidden, -inf), layer(src.x)

    run = getattr(kernel_of(edge, reducer=tg.online_softmax()), method)
    result = run(GRAPH, ndata={"x": randn(4, 3).to(dtype)}, edge={"hidden": DST == 2})
    _, first, second = derivatives(result, list(layer.parameters()))
    assert not result[2:].any()
    assert all(tensor.isfinite().all() for tensor in (result, *first, *second))


def test_a_tuple_is_one_traversal():
    reducer = (tg.mean(), tg.max(), tg.min(), tg.sum())
    kernel = kernel_of(lambda src, dst, edge: [src.x] * 4, reducer=reducer)
    kernel(GRAPH, src={"x": torch.ones(4, 8)})
    assert len({node.step for node in kernel.dataflow() if node.op == "reduce"}) == 1


@pytest.mark.parametrize(
    ("reducer", "shapes", "error", "message"),
    [
        (tg.online_softmax(), [(3,)], TypeError, r"one tensor for its .*return \(score, value\)"),
        (tg.online_softmax(), [(3,), (2, 3)], ValueError, r"score of shape \(E, 3\) and a value"),
        (tg.online_softmax(), [(2, 3), (2,)], ValueError, "return the score first"),
        ((tg.sum(), tg.max()), [()], TypeError, "one tensor, but its reducer is a tuple of 2"),
        ((tg.sum(), tg.online_softmax()), [(), ()], TypeError, r"one tensor for reducer\[1\]"),
        ((tg.sum(), "max"), [(), ()], TypeError, r"reducer\[1\] is 'max'; set it to a reducer"),
    ],
)
def test_messages_that_do_not_fit(method, reducer, shapes, error, message):
    with pytest.raises(error, match=message):
        reducing(reducer, [0, 0], 1, method)(*(torch.ones(2, *shape) for shape in shapes))


def test_unbiased_is_a_bool():
    with pytest.raises(TypeError, match="unbiased is 'no'; pass True or False"):
        tg.std("no")
