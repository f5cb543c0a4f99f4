"""Subclasses of `tg.Reducer`, compiled and in `reference`, against loops over each row."""

import copy
import pickle
from math import inf
from typing import NamedTuple

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import tiga as tg
from kernels import DST, GRAPH, SRC, kernel_of, randn, summed
from rows import assert_same_derivatives, by_rows, reducing, unsorted_dst


@pytest.fixture(params=["__call__", "reference"])
def method(request):
    return request.param


def reducer_of(identity, combine, **others):
    """A reducer whose methods are these functions, which take no `self`."""
    methods = {"identity": lambda: identity, "combine": combine, **others}
    return type("Own", (tg.Reducer,), {k: staticmethod(f) for k, f in methods.items()})()


class Welford(tg.Reducer):
    associative = commutative = True

    def identity(self):
        return 0, 0, 0

    def lift(self, x):
        return 1, x, 0

    def combine(self, left, right):
        (m, mean, squares), (n, other_mean, other_squares) = left, right
        delta, share = other_mean - mean, n / (m + n)
        return m + n, mean + delta * share, squares + other_squares + delta * delta * m * share

    def finalize(self, state):
        count, _, squares = state
        return squares / count.clamp(min=1)


class TopTwo(tg.Reducer):
    def identity(self):
        return -inf, -inf

    def lift(self, x):
        return x, -inf

    def combine(self, left, right):
        loser = torch.minimum(left[0], right[0])
        return torch.maximum(left[0], right[0]), loser.maximum(left[1].maximum(right[1]))

    def finalize(self, state):
        return torch.stack(state, -1)


class Affine(tg.Reducer):
    """Composes the maps h -> a * h + b, and applies the whole to a learned start."""

    def __init__(self):
        super().__init__()
        self.start = nn.Parameter(randn(2, seed=5).detach())

    def identity(self):
        return 1, 0

    def combine(self, left, right):
        return left[0] * right[0], left[1] * right[0] + right[1]

    def finalize(self, state):
        return state[0] * self.start + state[1]


class Recurrent(tg.Reducer):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(3, 4, dtype=torch.float64)
        self.start = nn.Parameter(randn(4).detach())

    def identity(self):
        return self.start

    def combine(self, hidden, message):
        return self.cell(message, hidden)


class Decay(tg.Reducer):
    def __init__(self, rate=0.5):
        super().__init__()
        self.rate = nn.Parameter(torch.tensor(rate))

    def identity(self):
        return 0

    def combine(self, left, right):
        return self.rate * left + right


class Decaying(tg.MessagePassing):
    def __init__(self, reducer):
        super().__init__()
        self.reducer = reducer

    def edge(self, src, dst, edge):
        return self.reducer(src.x) if isinstance(self.reducer, Decay) else (src.x, src.x)


def test_rows_fold_in_edge_order(method):
    graph = tg.Graph.from_coo([3, 1, 0, 2], [0, 1, 0, 0])
    digits = reducer_of(0, lambda left, right: 10 * left + right)
    run = getattr(kernel_of(lambda src, dst, edge: edge.m, reducer=digits), method)
    messages = torch.tensor([1.0, 2, 3, 4], requires_grad=True)
    result = run(graph, edge={"m": messages})
    result.sum().backward()
    assert (result.tolist(), messages.grad.tolist()) == ([134, 2, 0, 0], [100, 1, 10, 1])
    assert_close(run(graph, edge={"m": messages.long()}), torch.tensor([134, 2, 0, 0]))


def hub_for(method):
    """Eager folds take a step of torch calls for each edge of the hub, and split no row."""
    return 4200 if method == "__call__" else 20


def test_welford(method):
    dst = unsorted_dst(hub_for(method))
    x = randn(len(dst), 2)
    expected = by_rows(lambda m: m.var(0, correction=0) if len(m) else m.sum(0), dst, 12, x)
    assert_same_derivatives(reducing(Welford(), dst, 12, method)(x), expected, [x])


def test_top_two(method):
    def row(m):
        return torch.cat([m, m.new_full((2, 2), -inf)]).topk(2, dim=0).values.T

    dst = unsorted_dst(hub_for(method))
    x = randn(len(dst), 2)
    actual = reducing(TopTwo(), dst, 12, method)(x)
    assert_same_derivatives(actual, by_rows(row, dst, 12, x), [x])


def test_affine_recurrence(method):
    def row(a, b):
        state = reducer.start
        for factor, term in zip(a, b, strict=True):
            state = factor * state + term
        return state

    reducer, dst = Affine(), unsorted_dst(hub_for(method))
    a, b = randn(len(dst), 1), randn(len(dst), 2, seed=1)
    gate = 1 - a.sigmoid() / 500  # so near 1 that the hub's first edge still counts
    actual = reducing(reducer, dst, 12, method)(gate, b)
    assert_same_derivatives(actual, by_rows(row, dst, 12, gate, b), [a, b, reducer.start])


def test_gru_cell(method):
    def row(messages):
        hidden = reducer.start
        for message in messages:
            hidden = reducer.cell(message, hidden)
        return hidden

    torch.manual_seed(0)
    reducer, dst = Recurrent(), unsorted_dst(hub=20)
    x = randn(len(dst), 3)
    actual = reducing(reducer, dst, 12, method)(x)
    assert_same_derivatives(actual, by_rows(row, dst, 12, x), [x, *reducer.parameters()])


def test_componentwise_states_become_plain_reductions():
    reducer = reducer_of(
        (0, -inf),
        lambda left, right: (left[0] + right[0], torch.maximum(left[1], right[1])),
    )
    kernel, x = kernel_of(lambda src, dst, edge: (src.x, src.x), reducer=reducer), randn(4, 3)
    total, largest = kernel(GRAPH, src={"x": x})
    assert_close(total, summed(x[SRC]))
    assert_close(largest[:3], by_rows(lambda m: m.amax(0), DST, 3, x[SRC]))
    assert "scan" not in {node.op for node in kernel.dataflow()}


@pytest.mark.parametrize("size", [3, 0])
def test_no_edges_give_the_finalized_identity(method, size):
    reducer = reducer_of(2, lambda left, right: left * left + right, finalize=lambda s: s + 1)
    messages = torch.empty(0, 2, requires_grad=True)
    result = reducing(reducer, [], size, method)(messages)
    assert torch.equal(result, torch.full((size, 2), 3.0))
    result.sum().backward()
    assert messages.grad.shape == (0, 2)


class Weighted(NamedTuple):
    total: object
    weight: object


def test_the_first_combine_may_widen_and_promote_the_state(method):
    def combine(left, right):
        return Weighted(left.total + right.total * right.weight, left.weight + right.weight)

    run = reducing(reducer_of(Weighted(0, 0), combine), [0, 0], 2, method)
    result = run([[1], [2]], [[0.5, 1], [2, 3]])
    assert_close(result.total, torch.tensor([[4.5, 7], [0, 0]]))


def test_a_count_and_writes_in_place(method):
    count = reducer_of(0, lambda left, right: left.add_(right), lift=lambda m: 1)
    messages = torch.zeros(301, dtype=torch.uint8)
    assert reducing(count, [1] * 300 + [0], 3, method)(messages).tolist() == [1, 300, 0]


def test_a_state_of_mixed_types(method):
    def combine(left, right):
        wins = right[0] > left[0]
        return right[0].where(wins, left[0]), right[1].where(wins, left[1]), left[2] | right[2]

    labelled = reducer_of((-inf, -1, False), combine, lift=lambda x, label: (x, label, True))
    x, labels = torch.tensor([1.0, 7, 3, 2], requires_grad=True), [10, 20, 30, 40]
    best, label, seen = reducing(labelled, [0, 1, 0, 0], 3, method)(x, labels)
    assert (label.tolist(), seen.tolist()) == ([30, 20, -1], [True, True, False])
    best.sum().backward()
    assert (best.tolist(), x.grad.tolist()) == ([3, 7, -inf], [0, 1, 1, 0])


def test_parts_of_different_ranks(method):
    def combine(left, right):
        shift = torch.maximum(left[0], right[0])
        old, new = (left[0] - shift).exp(), (right[0] - shift).exp()
        total = old.unsqueeze(-1) * left[2] + new.unsqueeze(-1) * right[2]
        return shift, old * left[1] + new * right[1], total

    softmax = reducer_of(
        (-inf, 0, 0),
        combine,
        lift=lambda score, value: (score, 1, value),
        finalize=lambda state: state[2] / state[1].where(state[1] > 0, 1).unsqueeze(-1),
    )
    dst = unsorted_dst(hub=20)
    inputs = [randn(len(dst), 2), randn(len(dst), 2, 3, seed=1)]
    expected = by_rows(lambda s, v: (s.softmax(0).unsqueeze(-1) * v).sum(0), dst, 12, *inputs)
    assert_same_derivatives(reducing(softmax, dst, 12, method)(*inputs), expected, inputs)


@pytest.mark.parametrize("in_tuple", [False, True])
def test_a_reducer_is_a_registered_module(in_tuple):
    def run(kernel, **state):
        result = torch.func.functional_call(kernel, state, GRAPH, {"src": {"x": torch.ones(4)}})
        return (result[1] if in_tuple else result).tolist()

    key = "reducer.1.rate" if in_tuple else "reducer.rate"
    kernel = Decaying((tg.sum(), Decay()) if in_tuple else Decay())
    assert list(kernel.state_dict()) == [key]
    assert run(kernel) == run(kernel) == [1.5, 1, 1.5, 0]
    assert run(kernel, **{key: torch.tensor(2.0)}) == [3, 1, 3, 0]
    for other in (copy.deepcopy(kernel), pickle.loads(pickle.dumps(kernel))):
        other.load_state_dict({key: torch.tensor(3.0)})
        assert (run(other), run(kernel)) == ([4, 1, 4, 0], [1.5, 1, 1.5, 0])

    kernel.reducer = tg.max()
    assert not kernel.state_dict()
    kernel.reducer = Decay()
    del kernel.reducer
    assert (kernel.reducer, kernel.state_dict()) == (tg.sum(), {})


def test_the_weights_of_a_class_attribute_are_found():
    kernel = kernel_of(lambda src, dst, edge: src.x, reducer=Decay())
    kernel(GRAPH, src={"x": torch.ones(4)}).sum().backward()
    assert [weight.grad.item() for weight in kernel.parameters()] == [2]


def test_a_changed_setting_is_never_stale():
    rate = 2
    run = reducing(reducer_of(0, lambda left, right: rate * left + right), [0, 0], 1)
    assert [run([1, 1]).item() for _ in range(3)] == [3] * 3
    rate = 5
    assert run([1, 1]).item() == 6


@pytest.mark.parametrize("place", ["lift", "combine", "finalize"])
def test_a_method_that_cannot_be_compiled_falls_back(place, monkeypatch):
    methods = {"combine": lambda left, right: left + right}
    methods[place] = lambda *states: sum(states).conj_physical()
    run = reducing(reducer_of(0, **methods), [0, 0], 2)
    with pytest.raises(tg.UnsupportedError, match="conj_physical at .*test_custom_reducers.py"):
        run([1.0, 2.0])
    monkeypatch.delenv("TIGA_STRICT")
    with pytest.warns(tg.FallbackWarning, match="The reducer of Kernel cannot be compiled"):
        assert run([1.0, 2.0]).tolist() == [3, 0]


def unstable_dtype(left, right):
    return left.double() if left.dtype is torch.float32 else left.float()


@pytest.mark.parametrize(
    ("reducer", "error", "message"),
    [
        (reducer_of(0, lambda a, b: torch.cat([a, b], -1)), ValueError, r"changes shape, from \("),
        (reducer_of(0, lambda a, b: (a + b).sum(-1)), ValueError, r"from \(E, 2\) to \(E,\)"),
        (reducer_of(0, unstable_dtype), ValueError, "the state of Own changes dtype, from torch"),
        (reducer_of(0, lambda a, b: (a, b)), ValueError, r"1 in identity\(\) to 2 in combine\(\)"),
        (reducer_of((0, 0), lambda a, b: a), ValueError, r"2 in identity\(\) to 1 in lift\(\)"),
        (reducer_of(None, lambda a, b: a), TypeError, r"Own.identity\(\) gave a NoneType as state"),
        (reducer_of(0, lambda a, b: torch.ones(7)), ValueError, r"returned shape \(7,\)"),
        (reducer_of(0, torch.add, finalize=lambda s: 1), TypeError, r"finalize\(\) returned a int"),
        (reducer_of(0, lambda a, b: a if a > b else b), TypeError, "use torch.where"),
        (tg.Reducer(), TypeError, r"Reducer.identity is None; define identity\(self\)"),
    ],
)
def test_mistakes(method, reducer, error, message):
    with pytest.raises(error, match=message):
        reducing(reducer, [0, 0, 0], 2, method)(torch.ones(3, 2))


def test_a_state_that_changes_in_a_fallback(lenient, recwarn):
    growing = reducer_of(0, lambda left, right: torch.cat([left, right.conj_physical()], -1))
    with pytest.raises(ValueError, match=r"changes shape, from \(E, 2\) to \(E, 3\)"):
        reducing(growing, [0], 1)(torch.ones(1, 1))


def test_a_module_over_a_method():
    with pytest.raises(TypeError, match=r"self.lift cannot be a module, because Decay.lift"):
        Decay().lift = nn.Linear(2, 2)


def test_gradients_reach_both_ends_of_an_edge():
    def row(messages):
        state = messages.new_zeros(3)
        for message in messages:
            state = combine(state, message)
        return state

    def combine(left, right):
        return (left * right).tanh() + right

    dst = unsorted_dst(hub=200)
    src = torch.randint(0, 12, dst.shape, generator=torch.Generator().manual_seed(1))
    kernel = kernel_of(lambda src, dst, edge: src.x * dst.x, reducer=reducer_of(0, combine))
    x = randn(12, 3)
    actual = kernel(tg.Graph.from_coo(src, dst, num_src=12, num_dst=12), ndata={"x": x / 2})
    assert_same_derivatives(actual, by_rows(row, dst, 12, x[src] * x[dst] / 4), [x])
